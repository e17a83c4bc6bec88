package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Problem Severity = "problem" // something is broken, or one more loss would stop the cluster that it should bear
	Warning Severity = "warning"
	OK      Severity = "ok"
)

// Finding is one result of a check. Its keys in JSON are kept stable.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Nodes    []string `json:"nodes"` // those to look at
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"`
}

// A disk is low when it has both less than this share and less than this much free.
const (
	lowShare = 0.1
	lowBytes = 10 << 30
)

// maxNamed is how many nodes a sentence names.
const maxNamed = 6

// patient is a node, and its checkup if it gave one.
type patient struct {
	wire.NodeStatus
	checkup *wire.Checkup
}

type diagnosis struct {
	cluster       wire.ClusterStatus
	all, examined []patient // by name
	found         []Finding
}

// Diagnose gives at least one finding for each check.
func Diagnose(cluster wire.ClusterStatus, checkups []wire.Checkup) (findings []Finding) {
	d := diagnosis{cluster: cluster}
	for _, node := range cluster.Nodes {
		p := patient{NodeStatus: node}
		if i := slices.IndexFunc(checkups, func(c wire.Checkup) bool { return c.Node == node.ID }); i >= 0 {
			p.checkup = &checkups[i]
			d.examined = append(d.examined, p)
		}
		d.all = append(d.all, p)
	}
	for _, check := range []struct {
		name string
		run  func() (allWell string)
	}{
		{"quorum", d.quorum}, {"nodes", d.nodes}, {"tcp", d.tcp}, {"udp", d.udp}, {"versions", d.versions},
		{"patience", d.patience}, {"tokens", d.tokens}, {"disk", d.disks}, {"data", d.data},
	} {
		d.found = nil
		if allWell := check.run(); d.found == nil {
			d.report(OK, []string{}, "", "%s", allWell)
		}
		for _, finding := range d.found {
			finding.Check = check.name
			findings = append(findings, finding)
		}
	}
	return findings
}

func (d *diagnosis) report(severity Severity, nodes []string, remedy, format string, args ...any) {
	d.found = append(d.found, Finding{Severity: severity, Nodes: nodes, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func named(patients []patient, matches func(patient) bool) []string {
	names := []string{}
	for _, p := range patients {
		if matches(p) {
			names = append(names, p.Name)
		}
	}
	return names
}

func list(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func (p patient) votes() bool { return p.Role == wire.Leader || p.Role == wire.Voter }

// away goes by the checkup too, which is fresher than the leader's word.
func (p patient) away() bool {
	return p.checkup == nil || p.State == wire.NodeDead || p.State == wire.NodeSuspect
}

func (d *diagnosis) quorum() string {
	voters := named(d.all, patient.votes)
	away := named(d.all, func(p patient) bool { return p.votes() && p.away() })
	spare := len(voters) - len(away) - (len(voters)/2 + 1)
	switch headless := d.cluster.Headless; {
	case headless != nil:
		d.report(Problem, away, headless.Remedy, "%s", headless.Message)
	case spare < 1 && len(away) > 0:
		d.report(Problem, away, "Bring a node back, or join another.", "with %s away, the loss of one more voter stops the cluster", list(away))
	case spare < 1:
		d.report(Warning, voters, "Have three nodes that may vote, which bear the loss of any one.", "the cluster stops without %s", list(voters))
	}
	return fmt.Sprintf("the cluster bears the loss of %d of its %d live voters", spare, len(voters)-len(away))
}

func (d *diagnosis) nodes() string {
	for _, p := range d.all {
		switch {
		case p.checkup == nil:
			remedy := fmt.Sprintf(`Start it, or open its port for TCP and UDP. If it is gone for good, run "mrnode remove %s".`, p.Name)
			d.report(Problem, []string{p.Name}, remedy, "%s does not answer%s", p.Name, d.symptom(p))
		case p.away():
			d.report(Problem, []string{p.Name}, "Mend its connections. If they are sound, read its log.", "%s runs, but counts as %s", p.Name, p.State)
		case p.State == wire.NodeDraining:
			d.report(Warning, []string{p.Name}, fmt.Sprintf(`Stop it, or run "mrnode drain --undo %s".`, p.Name), "%s is draining, and takes no work", p.Name)
		case len(p.Notes) > 0 && p.checkup.Trouble == "":
			d.report(Warning, []string{p.Name}, "Check that machine, and read its log.", "%s: %s", p.Name, strings.Join(p.Notes, "; "))
		}
	}
	return fmt.Sprintf("%d of %d answer", len(d.examined), len(d.all))
}

// symptom says what the others found when they tried a node that gave no checkup.
func (d *diagnosis) symptom(to patient) string {
	for _, from := range d.examined {
		switch link, tried := from.link(to); {
		case !tried:
		case link.TCPFault == "":
			return ", though it takes connections: it is overloaded, or runs another release"
		case link.UDP:
			return " over TCP, though it does over UDP: " + link.TCPFault
		default:
			return ": " + link.TCPFault
		}
	}
	return ""
}

func (p patient) link(to patient) (wire.Link, bool) {
	i := slices.IndexFunc(p.checkup.Links, func(link wire.Link) bool { return link.To == to.ID })
	if i < 0 {
		return wire.Link{}, false
	}
	return p.checkup.Links[i], true
}

func (d *diagnosis) tcp() string {
	for _, to := range d.examined {
		var fault string
		sources := named(d.examined, func(from patient) bool {
			link, _ := from.link(to)
			fault = cmp.Or(fault, link.TCPFault)
			return link.TCPFault != ""
		})
		if len(sources) > 0 {
			remedy := fmt.Sprintf("Let TCP through to %s, or restart %s with an --advertise that every node can reach.", to.Addr, to.Name)
			d.report(Problem, append([]string{to.Name}, sources...), remedy, "%s cannot connect to %s: %s", list(sources), to.Name, fault)
		}
	}
	return d.pairs("connects both ways")
}

// udp blames the fewest nodes that explain the failures. A probe is a round trip, so it cannot tell which way is blocked.
func (d *diagnosis) udp() string {
	blocked := func(from, to patient) bool {
		link, tried := from.link(to)
		return tried && !link.UDP
	}
	for rest := slices.Clone(d.examined); len(rest) > 0; {
		var worst int
		var others []string
		for i, p := range rest {
			if names := named(rest, func(other patient) bool { return blocked(p, other) || blocked(other, p) }); len(names) > len(others) {
				worst, others = i, names
			}
		}
		if others == nil {
			break
		}
		p := rest[worst]
		remedy := fmt.Sprintf("Let UDP through to and from %s. Until then gossip is slow, and may take live nodes for dead.", p.Addr)
		d.report(Problem, append([]string{p.Name}, others...), remedy, "packets do not pass between %s and %s", p.Name, list(others))
		rest = slices.Delete(rest, worst, worst+1)
	}
	return d.pairs("trades packets")
}

func (d *diagnosis) pairs(verb string) string {
	if len(d.examined) < 2 {
		return "there is no pair of nodes to try"
	}
	return fmt.Sprintf("every pair of %d nodes %s", len(d.examined), verb)
}

// agreed gives the value that all the nodes have, or else warns of who has which.
func (d *diagnosis) agreed(what, remedy string, value func(*wire.Checkup) string) string {
	holders := map[string][]string{}
	for _, p := range d.examined {
		holders[value(p.checkup)] = append(holders[value(p.checkup)], p.Name)
	}
	values := slices.Sorted(maps.Keys(holders))
	if len(values) > 1 {
		var groups, nodes []string
		for _, v := range values {
			groups, nodes = append(groups, v+" on "+list(holders[v])), append(nodes, holders[v]...)
		}
		d.report(Warning, nodes, remedy, "%s: %s", what, strings.Join(groups, "; "))
	}
	return strings.Join(values, "") + " on every node that answers"
}

func (d *diagnosis) versions() string {
	return d.agreed("releases differ", "Finish the upgrade, one node at a time.", func(c *wire.Checkup) string { return c.Version })
}

func (d *diagnosis) patience() string {
	return d.agreed("--patience differs", "Give every node the same, or the hasty ones will give up on the others.",
		func(c *wire.Checkup) string { return c.Patience.String() })
}

func (d *diagnosis) tokens() string {
	same := d.agreed("tokens differ", "Give every node the same token file and send it SIGHUP, before the next step of a rotation.",
		func(c *wire.Checkup) string { return strings.Join(c.Tokens, "+") })
	if several := named(d.examined, func(p patient) bool { return len(p.checkup.Tokens) > 1 }); d.found == nil && len(several) > 0 {
		d.report(Warning, several, "Take its next step: put the new token first, or if it is first, drop the old.", "a rotation is under way: %s", same)
	}
	return same
}

func (d *diagnosis) disks() string {
	const makeRoom = `Free space there, or remove datasets ("mrnode ls") and failed jobs' work ("mrnode kill JOB --discard").`
	for _, p := range d.examined {
		if p.checkup.Trouble != "" {
			d.report(Problem, []string{p.Name}, makeRoom+" If the disk is failing, drain the node.", "%s takes no work: %s", p.Name, p.checkup.Trouble)
			continue
		}
		for _, disk := range p.checkup.Disks {
			switch free, total := disk.Space.Free, disk.Space.Total; {
			case total == 0:
				d.report(Warning, []string{p.Name}, "Mount or repair it, and the node takes it back.", "%s cannot use %s", p.Name, disk.Path)
			case free < lowBytes && float64(free) < lowShare*float64(total):
				d.report(Warning, []string{p.Name}, makeRoom, "%s has %s of %s free in %s", p.Name, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(total)), disk.Path)
			}
		}
	}
	return "every node that answers has room"
}

func (d *diagnosis) data() string {
	short := named(d.examined, func(p patient) bool { return p.checkup.Short })
	unfit := named(d.all, func(p patient) bool { return p.away() || p.checkup.Trouble != "" })
	switch {
	case d.cluster.Headless != nil:
		d.report(Warning, unfit, "Restore the majority first.", "without a leader, copies are neither counted nor made")
	case len(unfit) >= wire.Copies:
		d.report(Problem, unfit, "Bring them back before you empty or remove any.", "some data may have all its copies on %s, which are away or full", list(unfit))
	case len(short) > 0 && len(unfit) > 0:
		d.report(Problem, short, fmt.Sprintf("Mend %s, or wait a minute for the others to make new copies. Stop no other node meanwhile.", list(unfit)),
			"data on %s lacks copies", list(short))
	case len(short) > 0:
		d.report(Warning, short, "Stop no node until that is done. If it lasts, their logs say why.", "data on %s is still being copied", list(short))
	}
	return fmt.Sprintf("stored data has its copies, %d of each", min(wire.Copies, len(d.all)-len(unfit)))
}
