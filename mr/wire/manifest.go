package wire

import "fmt"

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
}

// Part is one reducer's output.
type Part struct {
	Name    string    `msgpack:"name"    json:"name"`
	Size    int64     `msgpack:"size"    json:"size"`
	XXH3    string    `msgpack:"xxh3"    json:"xxh3"`       // 64 bits, as 16 hex digits
	Attempt AttemptID `msgpack:"attempt" json:"-"`          // whose staged file it is
	Blob    Blob      `msgpack:"blob"    json:"-"`          // its bytes, if the output goes to the [Client]
	Upload  string    `msgpack:"upload,omitempty" json:"-"` // the open multipart upload that holds its bytes, if the output is on [S3]
}

// PartName gives the file name of a partition's part.
func PartName(partition int) string { return fmt.Sprintf("part-%05d", partition) }

// Omission is a task whose failure the user chose to tolerate.
type Omission struct {
	Task  string `msgpack:"task"  json:"task"`
	Input string `msgpack:"input" json:"input,omitempty"`
	Cause string `msgpack:"cause" json:"cause"`
}
