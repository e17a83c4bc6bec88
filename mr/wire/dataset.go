package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on datasets, which keep the state in the log small.
const (
	MaxDatasets    = 10_000
	maxDatasetName = 255 // bytes
)

// Dataset is a set of files that the cluster keeps. It never changes.
type Dataset struct {
	Name     string `msgpack:"name"`
	ID       JobID  `msgpack:"id"`      // of the job or the put that made it, which owns its chunks, all [ForOutput]
	Created  int64  `msgpack:"created"` // Unix nanoseconds by the leader's clock: for show only
	Contents `msgpack:",inline"`
}

// Contents sums up a dataset's files.
type Contents struct {
	Files int   `msgpack:"files"`
	Bytes int64 `msgpack:"bytes"`
	Index Blob  `msgpack:"index"` // names the files and their chunks; never inline, since the log keeps this
}

// CheckDatasetName refuses a name that would be hard to type or could be taken for a pattern.
func CheckDatasetName(name string) error {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`*?[\`, r) }
	if name == "" || len(name) > maxDatasetName || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) || name != strings.Trim(name, " /") {
		return Errorf(Invalid, "%q cannot name a dataset", name).
			Fix(`Give up to %d bytes of text without * ? [ or \, and with no space or slash at either end.`, maxDatasetName)
	}
	return nil
}
