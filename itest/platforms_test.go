package itest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// emulate is a shell script that runs its arguments from the second on, with the first as the interpreter of arm64
// executables. It must be root in user and mount namespaces of its own, to which alone the registration then applies.
// The command runs as another user: as root, a node would give its tasks an account that is not mapped.
const emulate = `set -e
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
printf '%s' ':arm64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00::'"$1:OPF" >/proc/sys/fs/binfmt_misc/register
shift
exec unshare --user --map-user=1000 --map-group=1000 "$@"`

// arm64Prefix gives a command that replaces itself with its arguments, which may then execute arm64 programs.
func arm64Prefix(t *testing.T) []string {
	if runtime.GOARCH == "arm64" {
		t.Skip("this machine is arm64, so an arm64 node would not make a mixed fleet")
	}
	qemu, err := exec.LookPath("qemu-aarch64-static")
	if err != nil {
		t.Skip("qemu-aarch64-static is not in PATH; Debian's qemu-user-static has it")
	}
	prefix := []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", emulate, "sh", qemu}
	if output, err := exec.CommandContext(t.Context(), prefix[0], append(prefix[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot mount binfmt_misc in a user namespace, which takes Linux 6.7: %v: %s", err, output)
	}
	return prefix
}

func TestMixedFleet(t *testing.T) {
	prefix := arm64Prefix(t)
	r := newRig(t, steady) // an emulated node is slow to answer
	// With a cold cache this takes minutes, so the rig's deadline starts after it. "make cross" fills the same cache.
	foreign, err := fleet.Variant{Env: []string{"GOARCH=arm64"}}.Build(t.Context(), t.TempDir(), "mrnode/cmd/examples/wordcount")
	r.must(err)
	r.startClock()

	r.join("--label", "cpu=native")
	input := filepath.Join(r.shared, "words.txt")
	r.must(os.WriteFile(input, []byte(strings.Repeat("to be or not to be that is the question\n", 1000)), 0o644))
	r.mentions(r.fails("run", foreign.Path("wordcount"), "-i", input), "no node can run the job", "built for linux/arm64")

	arm := r.add("--label", "cpu=arm", "--no-vote")
	arm.Prefix = slices.Concat(prefix, []string{"sh", "-c", `shift; exec "$0" "$@"`, foreign.Mrnode()})
	r.start(arm)
	r.awaitRoster(func(list roster) bool { return len(list) == 2 && list.allAlive() })
	r.mentions(r.mrnode("nodes"), "linux/arm64", "linux/"+runtime.GOARCH)

	// Each node must map its own files. If the two hashed keys differently, a word would come out twice.
	native := binaries.Path("wordcount")
	want := r.mrnode("run", native, "-i", input, "-i", input, "--reducers=4")
	if got := r.mrnode("run", "../cmd/examples/wordcount", "-i", "each:"+input, "--reducers=4"); got != want || !strings.Contains(got, "be\t4000\n") {
		t.Errorf("the two platforms together counted\n%sand one alone\n%s", got, want)
	}
	if got := r.mrnode("run", foreign.Path("wordcount"), "-i", input, "-i", input, "--reducers=4"); got != want {
		t.Errorf("arm64 alone counted\n%sand not\n%s", got, want)
	}

	// A binary is never left to fail on a node that cannot run it, nor are that node's files left out.
	r.mentions(r.fails("run", native, "-i", "each:"+input), "node n2 is linux/arm64")
	r.mentions(r.fails("run", native, "-i", input, "--on", "cpu=arm"), "no node can run the job", "n2 is linux/arm64")
	jobs := r.jobs()
	for _, listed := range jobs {
		if job, err := r.CLI().Status(r.ctx, listed.ID); err != nil || len(job.Failures) > 0 {
			t.Errorf("got %v and %+v", err, job)
		}
	}
}
