//go:build !linux

package itest

func (r *rig) onTerminal(...string) string {
	r.Skip("pseudo-terminals are opened only on Linux")
	return ""
}
