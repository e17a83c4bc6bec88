package itest

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal gives the two ends of a pseudo-terminal.
func (r *rig) openTerminal() (screen, device *os.File) {
	r.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		r.Skip("no pseudo-terminal:", err)
	}
	r.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	r.must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	r.must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	r.must(err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	return screen, device
}

func TestTerminalShowsProgressBars(t *testing.T) {
	r := newCluster(t, 1)
	j := r.prepare(trial{maps: 4, reducers: 2, rules: []string{"wait=go task=map-3"}})
	screen, device := r.openTerminal()
	client := r.CLI().Command(r.ctx, j.run()...)
	client.Stderr, client.Env = device, append(client.Env, "TERM=xterm")
	r.must(client.Start())
	device.Close()

	bars := regexp.MustCompile(`(?s)map +\[=+>-+\].* 3/4.*reduce +\[-+\].* 0/2`)
	var shown []byte
	for buffer := make([]byte, 4096); ; {
		n, err := screen.Read(buffer)
		if err != nil { // the command has ended
			break
		}
		if shown = append(shown, buffer[:n]...); bars.Match(shown) {
			r.open("go")
		}
	}
	if err := client.Wait(); err != nil {
		t.Fatalf("%v, after showing %q", err, shown)
	}
	r.mentions(string(shown), "succeeded")
	j.checkOutput()
}
