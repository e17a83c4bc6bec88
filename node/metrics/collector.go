package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/node/words"
	"mrnode/node/worker"
)

// Reading is a node's figures at one moment. Nothing is measured between scrapes.
type Reading struct {
	wire.Checkup
	Name         string
	Slots        int
	Tally        worker.Tally
	Peers        []gossip.Peer
	HasLeader    bool
	ReloadFailed bool

	Cluster *wire.ClusterStatus // with Jobs, only on the leader
	Jobs    []wire.JobStatus
}

// maxJobs bounds the running jobs that have series of their own.
const maxJobs = 100

type collector struct{ server *Server }

// Describe names nothing ahead, since what there is depends on whether the node leads.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	source := c.server.source.Load()
	if source == nil {
		return
	}
	r := (*source).Read()
	if sink(out).node(r); r.Cluster != nil {
		sink(out).cluster(*r.Cluster)
		sink(out).jobs(r.Jobs)
	}
}

type sink chan<- prometheus.Metric

// put sends one sample. Its labels are names and values in turn.
func (s sink) put(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = words.Printable(labels[i+1]) // the library lets control characters through, and metrics are read with curl too
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("mrnode_"+name, help, nil, named), kind, value)
}

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s.put(prometheus.GaugeValue, name, help, value, labels...)
}

func (s sink) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(name, help, value)
}

func count[T any](items []T, matches func(T) bool) (n float64) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

func (s sink) node(r Reading) {
	s.gauge("info", "The node's name, ID and release.", 1, "name", r.Name, "id", string(r.Node), "version", r.Version)
	s.flag("has_leader", "Whether a leader is in touch with this node.", r.HasLeader)
	s.flag("is_leader", "Whether this node leads.", r.Cluster != nil)
	s.flag("disk_trouble", "Whether a full or failing disk keeps this node from work.", r.Trouble != "")
	s.flag("data_short", "Whether some chunk on this node lacks a copy.", r.Short)
	s.flag("reload_failed", "Whether the last SIGHUP was refused.", r.ReloadFailed)
	s.gauge("tokens", "Tokens that this node accepts.", float64(len(r.Tokens)))
	s.gauge("slots", "Tasks that this node can run at once.", float64(r.Slots))
	s.gauge("attempts_running", "Attempts that this node is running.", float64(r.Tally.Running))
	for ending, name := range [len(r.Tally.Ended)]string{
		wire.Succeeded: "succeeded", wire.Failed: "failed", wire.Hopeless: "hopeless", wire.Faulted: "faulted",
		wire.Starved: "starved", wire.Killed: "killed",
	} {
		if name != "" { // the others are a leader's verdicts
			s.put(prometheus.CounterValue, "attempts_ended_total", "Attempts that have ended on this node.", float64(r.Tally.Ended[ending]), "ending", name)
		}
	}
	for state, alive := range map[string]bool{"alive": true, "dead": false} {
		s.gauge("peers", "Nodes that gossip knows of, this one included.", count(r.Peers, func(p gossip.Peer) bool { return p.Alive == alive }), "state", state)
	}
	for _, disk := range r.Disks {
		s.gauge("disk_free_bytes", "Free space for a directory of the node.", float64(disk.Space.Free), "path", disk.Path)
		s.gauge("disk_size_bytes", "Size of the file system of a directory of the node.", float64(disk.Space.Total), "path", disk.Path)
	}
}

func (s sink) cluster(c wire.ClusterStatus) {
	for _, state := range []wire.NodeState{wire.NodeAlive, wire.NodeSuspect, wire.NodeDead, wire.NodeDraining} {
		s.gauge("cluster_nodes", "Members, as the leader sees them.", count(c.Nodes, func(n wire.NodeStatus) bool { return n.State == state }), "state", string(state))
	}
	voters, up := 0, 0
	for _, n := range c.Nodes {
		if n.Role == wire.Leader || n.Role == wire.Voter {
			if voters++; n.State == wire.NodeAlive || n.State == wire.NodeDraining {
				up++
			}
		}
	}
	s.gauge("cluster_quorum_margin", "Voters that can be lost before the cluster stops.", float64(up-(voters/2+1)))
	s.gauge("cluster_term", "Raft's term, which rises with each election.", float64(c.Term.Raft))
}

func (s sink) jobs(jobs []wire.JobStatus) {
	for _, state := range []wire.JobState{wire.JobQueued, wire.JobRunning, wire.JobSucceeded, wire.JobFailed, wire.JobKilled} {
		s.gauge("cluster_jobs", "Jobs that the cluster remembers.", count(jobs, func(j wire.JobStatus) bool { return j.State == state }), "state", string(state))
	}
	shown := 0
	for _, job := range jobs {
		if job.State != wire.JobRunning || shown == maxJobs {
			continue
		}
		shown++
		for name, phase := range map[string]wire.PhaseStatus{"map": job.Maps, "reduce": job.Reduces} {
			s.gauge("job_progress_ratio", "How much of a running job's phase is done.", phase.Fraction, "id", job.ID.String(), "name", job.Name, "pool", job.Pool, "phase", name)
		}
	}
}
