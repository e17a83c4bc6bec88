package archive

import (
	"archive/tar"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

// The kinds of input: entries to put in a tar or a zip file, so that their checksums are right, or a file as it is.
const (
	asTar = iota
	asZip
	asItIs
	inputKinds
)

func FuzzUnpack(f *testing.F) {
	f.Add(uint8(asTar), "a/b\nlib>a\nlib/c\nhard=a/b")
	f.Add(uint8(asZip), "a\\b\nup>..\nup/c")
	f.Add(uint8(asItIs), "PK\x05\x06"+strings.Repeat("\x00", 18))
	f.Add(uint8(asItIs), "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00")
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		data := []byte(text)
		if kind %= inputKinds; kind != asItIs {
			if len(text) > 1000 || strings.Contains(text, "\x00") || strings.Count(text, "..") > 1 {
				return
			}
			data = []func(*testing.T, ...tar.Header) []byte{tarOf, zipOf}[kind](t, entriesOf(text)...)
		}
		found, err := unpack(t, Target{Limits: Limits{Bytes: 1 << 16, Entries: 20}}, data)
		if err != nil && !wire.HasCode(err, wire.Invalid) {
			t.Errorf("the archive is not blamed for %v", err)
		}
		for name := range found {
			if !strings.HasPrefix(name, "in/") {
				t.Errorf("%q was written outside", name)
			}
		}
	})
}

// entriesOf reads lines of NAME, NAME>TARGET for a symbolic link, or NAME=TARGET for a hard one.
// With at most one "..", none leads out of the directory that unpack looks through, even if a check is broken.
func entriesOf(text string) (entries []tar.Header) {
	for line := range strings.SplitSeq(text, "\n") {
		h := file(line, 0o644)
		if name, target, ok := strings.Cut(line, ">"); ok {
			h = link(tar.TypeSymlink, name, target)
		} else if name, target, ok := strings.Cut(line, "="); ok {
			h = link(tar.TypeLink, name, target)
		}
		if h.Name != "" && !strings.HasSuffix(h.Name, "/") && !isRooted(h.Name) && !isRooted(h.Linkname) {
			entries = append(entries, h)
		}
	}
	return entries
}

func isRooted(name string) bool { return strings.IndexAny(name, `/\`) == 0 }
