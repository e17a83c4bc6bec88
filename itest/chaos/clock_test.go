//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// skewedNow stands in for the start of time.Now. It adds the seconds that a file holds to the wall clock alone.
const skewedNow = `
var skew atomic.Int64

func init() {
	path, _ := syscall.Getenv("CLOCK_FILE")
	read := func() {
		if text, err := readFile(path); err == nil {
			if d, err := ParseDuration(string(text)); err == nil {
				skew.Store(int64(d / Second))
			}
		}
	}
	read()
	go func() {
		for {
			Sleep(20 * Millisecond)
			read()
		}
	}()
}

func Now() Time {
	sec, nsec, mono := runtimeNow()
	sec += skew.Load()
`

// buildWithSkew builds mrnode against a changed package time. Linux has no namespace for the wall clock,
// and Go reads it without the C library, so there is no other way to give one process a wrong one.
func buildWithSkew(t *testing.T) fleet.Binaries {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	original := filepath.Join(strings.TrimSpace(string(root)), "src", "time", "time.go")
	source, err := os.ReadFile(original)
	must(t, err)
	const now = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	if !strings.Contains(string(source), now) {
		t.Fatal("this Go's time.Now is not the one that is to be changed")
	}
	changed := strings.NewReplacer(now, skewedNow, "import (", "import (\n\"sync/atomic\"\n\"syscall\"").Replace(string(source))

	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: filepath.Join(dir, "time.go")}})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "time.go"), []byte(changed), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))
	binaries, err := fleet.Variant{Flags: []string{"-overlay", filepath.Join(dir, "overlay.json")}}.Build(t.Context(), dir)
	must(t, err)
	return binaries
}

func TestWrongClocks(t *testing.T) {
	if !*long {
		t.Skip("it builds mrnode anew, down to the standard library; give -long")
	}
	const decade = 10 * 365 * 24 * time.Hour
	epoch := time.Until(time.Unix(3600, 0))
	binaries := buildWithSkew(t)
	for name, skews := range map[string][]time.Duration{
		"founded in 1970":        {epoch, 0, decade},
		"founded a decade ahead": {decade, epoch, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clocks := t.TempDir()
			set := func(h *lab.Host, skew time.Duration) {
				must(t, os.WriteFile(filepath.Join(clocks, h.Name), fmt.Append(nil, skew), 0o644))
			}
			prepared := 0
			c := start(t, lab.Shape{Nodes: 3, Binaries: binaries, Prepare: func(h *lab.Host) {
				h.Prefix = []string{"env", "CLOCK_FILE=" + filepath.Join(clocks, h.Name)}
				set(h, skews[prepared])
				prepared++
			}})
			for _, h := range c.Others(c.Leader()) {
				awaitNode(t, c, h, func(n wire.NodeStatus) bool { return notes(n, "clock") || n.Role == wire.Leader })
			}

			// Neither a timeout nor the keeping of a killed job's work may go by the wall clock.
			input := newInput(t, c, 100)
			kept := newJob(t, c, input, "wait=end task=reduce-0").submit()
			_, err := c.Client.Kill(kept.ctx, kept.id)
			must(t, err)
			j := newJob(t, c, input, "sleep=200ms").uploadInput().shareOutput()
			j.Spec.Settings.Attempts = 1
			j.submit()
			for step, by := range []time.Duration{2 * time.Hour, -2 * time.Hour, 0} {
				j.awaitBegun(6 * (step + 1))
				for i, h := range c.Hosts {
					set(h, max(epoch, skews[i]+by))
				}
			}
			j.finish()

			// Each node restarts with another's clock.
			lab.Kill(c.Hosts...)
			for i, h := range c.Hosts {
				set(h, skews[(i+1)%len(skews)])
			}
			must(t, lab.Boot(c.Hosts...))
			newJob(t, c, input).submit().finish()
			must(t, kept.board.Open("end"))
			_, err = c.Client.Retry(kept.ctx, kept.id)
			must(t, err)
			kept.finish()
			awaitRest(t, c)
		})
	}
}
