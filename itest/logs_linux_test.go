package itest

import "io"

// onTerminal gives what a command that must succeed sends to a terminal as its standard output.
func (r *rig) onTerminal(args ...string) string {
	r.Helper()
	screen, device := r.openTerminal()
	cmd := r.CLI().Command(r.ctx, args...)
	cmd.Stdout = device
	r.must(cmd.Start())
	device.Close()
	shown, _ := io.ReadAll(screen) // it ends in an error when the command does
	r.must(cmd.Wait())
	return string(shown)
}
