package itest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// The stories of logs, which [TestLookingIntoFailures] tells.

type loggedAttempt struct {
	Task, Attempt, Node, State string
	Stdout                     int  `json:"stdout_bytes"`
	Remnant                    bool `json:"last_lines_only"`
}

func (a loggedAttempt) prefix() string { return a.Task + " " + a.Attempt + " " + a.Node + ": " }

func (r *rig) loggedAttempts(args ...string) (attempts []loggedAttempt) {
	r.Helper()
	r.must(json.Unmarshal([]byte(r.mrnode(append([]string{"logs", "--json"}, args...)...)), &attempts))
	return attempts
}

// The first attempt of the map on n2 fails, and the second succeeds.
func logsOfAJob(r *rig) {
	r.must(os.WriteFile(r.own("n1", "logs.txt"), []byte("steady\n"), 0o644))
	r.must(os.WriteFile(r.own("n2", "logs.txt"), []byte("shaky\n"), 0o644))
	script := fmt.Sprintf(`read word; if [ $word = shaky ] && mkdir %s/tried 2>/dev/null; then echo oops >&2; exit 1; fi; printf 'one\r\n%%s' $word >&2`, r.board)
	id := strings.TrimSpace(r.mrnode("run", "--detach", "--set=speculate=false", "-i", "each:"+ownDir+"/logs.txt", "--map", script))
	r.mrnode("wait", id)

	list := r.loggedAttempts(id)
	if len(list) != 3 || list[0].Node != "n1" || list[1].State != "failed" || list[2].State != "succeeded" {
		r.Fatalf("the attempts are %+v", list)
	}
	for _, n := range r.Nodes {
		r.sameText(r.begin(n.CLI(), "logs", id, "--stderr").succeeds(), list[0].prefix()+"one\r\n"+list[0].prefix()+"steady\n"+
			list[1].prefix()+"oops\n"+list[2].prefix()+"one\r\n"+list[2].prefix()+"shaky\n")
	}
	stdout, stderr := r.outcome(0, "logs", id, "map-0")
	r.sameText(stdout+"|"+stderr, "|one\r\nsteady")
	r.sameText(r.mrnode("logs", id, "map-1", "--stderr"), "oops\n")
	r.sameText(r.mrnode("logs", id, "map-1", "--stderr", "--attempt", list[2].Attempt), "one\r\nshaky")
	r.mentions(r.mrnode("logs", id, "map-1", "--stderr", "--attempt=all"), list[1].prefix(), list[2].prefix())
	r.mentions(r.mrnode("logs", id, "--list"), list[1].Attempt, "failed")

	_, stderr = r.outcome(0, "logs", id, "--stdout")
	r.mentions(stderr, "printed nothing")
	r.mentions(r.fails("logs", id, "map-2"), "no task map-2")
	r.mentions(r.fails("logs", id, "map-0", "--attempt=9.9.9"), "9.9.9", "--list")
}

// A follower gets what a running attempt prints, even beyond the part of a log that is on disk while it runs.
func logsFollowed(r *rig) {
	const flood, kept = 300_000 * 8, 512 << 10
	gates := []string{filepath.Join(r.board, "first"), filepath.Join(r.board, "second")}
	dir := r.writeTree("followed", tree{"in": fmt.Sprintf("hello\nwait %s\nflood\nwait %s\ncontrol\n", gates[0], gates[1])})
	id := strings.TrimSpace(r.mrnode("run", "--detach", binaries.Path("noisy"), "--set=speculate=false", "--on=id=n2", "-i", dir+"/in", "-o", "mr:followed"))
	follower := r.Node("n1").CLI().Command(r.ctx, "logs", "-f", id, "map-0")
	pipe, err := follower.StdoutPipe()
	r.must(err)
	r.must(follower.Start())
	lines := bufio.NewReader(pipe)
	hello, err := lines.ReadString('\n')
	r.must(err)
	r.mentions(hello, "hello from map-0")
	r.open("first")
	for line := ""; line != "0299999\n"; {
		line, err = lines.ReadString('\n')
		r.must(err)
	}
	r.open("second")
	const control = "\x1b[2Jcafé\t\xff"
	rest, _ := io.ReadAll(lines)
	r.must(follower.Wait())
	r.sameText(string(rest), control)
	r.mrnode("wait", id)

	var printed strings.Builder
	printed.WriteString(hello)
	for i := range flood / 8 {
		fmt.Fprintf(&printed, "%07d\n", i)
	}
	all := printed.String() + control
	stdout, stderr := r.outcome(0, "logs", id, "map-0")
	r.sameText(stdout, all[:kept]+all[len(all)-kept:])
	r.mentions(strings.ReplaceAll(stderr, ",", ""), fmt.Sprint(len(all)-2*kept, " bytes of the stdout of map-0"))

	shown := r.onTerminal("logs", id)
	if !strings.HasSuffix(shown, `n2: \x1b[2Jcafé`+"\t"+`\xff`+"\r\n") || strings.Contains(shown, "\x1b") {
		r.Errorf("a terminal was sent %q", shown[max(len(shown)-100, 0):])
	}
}

func afterNodeHasGone(r *rig) {
	gone := r.others(r.leader())[0]
	failed := map[string]string{}
	for _, action := range []string{"error", "panic", "exit"} {
		r.must(os.WriteFile(r.own(gone.Name, action), []byte("hello\n"+action+"\n"), 0o644))
		failed[action], _ = r.failing(binaries.Path("noisy"), "-i", "each:"+ownDir+"/"+action, "--on=id="+gone.Name)
	}
	dir := r.writeTree("gone", tree{"in": "poison\n"})
	poisoned, _ := r.failing(binaries.Path("noisy"), "-i", dir+"/in", "--on=id="+gone.Name)
	gone.Kill()
	r.awaitRoster(func(list roster) bool { return list.of(gone).State != "alive" })

	for action, id := range failed {
		stdout, stderr := r.outcome(0, "logs", id, "map-0")
		r.mentions(stdout, "hello from map-0 on "+gone.Name)
		r.mentions(stderr, "cannot reach "+gone.Name, "only the last lines", "\nabout to "+strings.Replace(action, "error", "fail", 1)+"\n")
	}
	r.mentions(r.fails("replay", failed["error"]), "files of node "+gone.Name+", which is away")
	r.mentions(r.fails("replay", poisoned), "output of map-0, which only "+gone.Name+" held")
}
