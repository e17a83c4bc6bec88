package wire

import (
	"fmt"
	"strings"
)

// ManifestName is the file whose presence marks an output as whole.
const ManifestName = "_SUCCESS"

// ManifestVersion is the version of the format of [ManifestName].
const ManifestVersion = 1

// Manifest lists a job's output. As JSON, it is the content of [ManifestName].
type Manifest struct {
	Version int        `msgpack:"version" json:"version"`
	Cluster string     `msgpack:"cluster" json:"cluster"`
	Job     JobID      `msgpack:"job"     json:"job,string"`
	Name    string     `msgpack:"name"    json:"name"`
	Parts   []Part     `msgpack:"parts"   json:"parts"`
	Omitted []Omission `msgpack:"omitted" json:"omitted,omitempty"`
	Nodes   []Coverage `msgpack:"nodes" json:"nodes,omitempty"` // whose own files were read, and who was skipped

	Skipped int64 `msgpack:"skipped" json:"skipped,omitempty"` // records and key groups, each listed under [SkipDir]
}

// Part is a file of a job's output.
type Part struct {
	Name    string    `msgpack:"name"    json:"name"`
	Size    int64     `msgpack:"size"    json:"size"`
	XXH3    string    `msgpack:"xxh3"    json:"xxh3"`       // 64 bits, as 16 hex digits
	Attempt AttemptID `msgpack:"attempt" json:"-"`          // whose staged file it is
	Blob    Blob      `msgpack:"blob"    json:"-"`          // its bytes, if Chunked
	Upload  string    `msgpack:"upload,omitempty" json:"-"` // the open multipart upload that holds its bytes, if the output is on [S3]

	// Chunked is set if its bytes are in the chunk store: because the output is, or for the publisher to copy,
	// when its task could not reach the output. An extra's chunks belong to [Job.Root]. A tiny one may ride in the log, inline.
	Chunked bool `msgpack:"chunked,omitempty" json:"-"`
}

// SkipDir is the directory of an output that lists the records that were skipped.
const SkipDir = "_logs/skip"

// IsExtra reports whether a part is a side output or a log. Those lie in directories whose names
// begin with an underscore, so a job that reads the output passes over them.
func (p Part) IsExtra() bool { return strings.HasPrefix(p.Name, "_") }

// PartName gives the file name of a partition's part.
func PartName(partition int) string { return fmt.Sprintf("part-%05d", partition) }

// Omission is a task whose failure the user chose to tolerate.
type Omission struct {
	Task  string `msgpack:"task"  json:"task"`
	Input string `msgpack:"input" json:"input,omitempty"`
	Cause string `msgpack:"cause" json:"cause"`
}
