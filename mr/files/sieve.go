package files

import (
	"path/filepath"
	"strings"

	"mrnode/mr/wire"
)

// RoundsSuffix ends the name of the hidden directory in which a driver keeps its rounds beside its output.
const RoundsSuffix = ".mrnode-rounds"

// IsHidden reports whether a name is by default left out of its directory's files.
func IsHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// isWorkInProgress knows the names of staging directories, of their like in S3, and of a driver's rounds.
func isWorkInProgress(hidden string) bool {
	const hashDigits = 16
	rest, ours := strings.CutPrefix(hidden[1:], "mrnode-")
	return ours && strings.IndexByte(rest, '-') == hashDigits || strings.HasSuffix(hidden, RoundsSuffix)
}

// Sieve decides about the hidden names that a listing meets. A nil one leaves them out and keeps no count.
//
// Those in a job's output are not its data, so only a pattern that spells them out takes them in. Nor are they counted.
type Sieve struct {
	read    bool
	outputs map[string]bool // by directory: whether it is a job's output
	left    map[Entry]bool  // false for a name that the pattern spells out, though another part of it passed over that
}

// Entry is a name in a directory.
type Entry struct{ Dir, Name string }

// NewSieve gives the sieve for one input of a job.
func NewSieve(settings wire.Settings) *Sieve {
	return &Sieve{read: settings.ReadHidden, outputs: map[string]bool{}, left: map[Entry]bool{}}
}

// Admits reports whether an entry matches one element of a glob, which for a whole directory is "*".
// isOutput says whether the entry's directory has a [wire.ManifestName], and is asked at most once for each.
func (s *Sieve) Admits(element string, e Entry, isOutput func() bool) bool {
	if element != "*" {
		if ok, _ := filepath.Match(element, e.Name); !ok {
			return false
		}
	}
	switch {
	case !IsHidden(e.Name):
		return true
	case isWorkInProgress(e.Name):
		return false
	case s == nil:
		return IsHidden(element)
	}
	e.Dir = filepath.Clean(e.Dir)
	if IsHidden(element) {
		s.left[e] = false
		return true
	}
	if _, known := s.outputs[e.Dir]; !known {
		s.outputs[e.Dir] = e.Name == wire.ManifestName || isOutput()
	}
	if s.outputs[e.Dir] {
		return false
	}
	if _, met := s.left[e]; !met && !s.read {
		s.left[e] = true
	}
	return s.read
}

// Hidden counts the names that were left out and that the setting "hidden" would take in. A directory is one name.
func (s *Sieve) Hidden() (n int) {
	if s == nil {
		return 0
	}
	for _, left := range s.left {
		if left {
			n++
		}
	}
	return n
}
