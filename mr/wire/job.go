package wire

import (
	"path"
	"slices"
	"strings"
)

// Scheme says where a [Location] lies.
type Scheme uint8

// The places that data can be.
const (
	Client  Scheme = iota // the submitter's machine: input is uploaded, output is kept in chunks until collected
	Shared                // a file system that the nodes share, within their --allow paths
	InPlace               // the embedded node's own machine; any other node refuses it
	Each                  // every selected node's own files, within its --allow paths; never an output
	Stored                // a [Dataset], whose name is the path
	S3                    // an S3-compatible store; the path is "bucket/prefix"
)

// Location is an input or an output. A [Client] output with no path goes to standard output.
type Location struct {
	Scheme Scheme `msgpack:"scheme"`
	Path   string `msgpack:"path"`           // clean and absolute if Shared or Each
	Name   string `msgpack:"name,omitempty"` // by which a program with several inputs asks for this one
}

// Spelling gives an input as it follows -i.
func (l Location) Spelling() string {
	if l.Name == "" {
		return l.String()
	}
	return l.Name + "=" + l.String()
}

// String gives the location as a user writes it.
func (l Location) String() string {
	return l.Scheme.Prefix() + l.Path
}

// InChunks reports whether data of this scheme lies in the cluster's chunk store while a job runs.
func (s Scheme) InChunks() bool { return s == Client || s == Stored }

// Prefix gives what users write before a path of this scheme.
func (s Scheme) Prefix() string {
	return map[Scheme]string{Shared: "shared:", Each: "each:", Stored: "mr:", S3: "s3://"}[s]
}

// Within reports whether name is dir or lies under it, going by the text of the two alone.
func Within(name, dir string) bool {
	name, dir = path.Clean(name), path.Clean(dir)
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// Label is a fact about a node that jobs can select by.
type Label struct {
	Key   string `msgpack:"key"`
	Value string `msgpack:"value"`
}

func (l Label) String() string { return l.Key + "=" + l.Value }

// Lacks gives the first label of on that a node does not have. Every node has name=NAME besides its own.
func Lacks(name string, labels, on []Label) (Label, bool) {
	for _, label := range on {
		if label != (Label{Key: "name", Value: name}) && !slices.Contains(labels, label) {
			return label, true
		}
	}
	return Label{}, false
}

// JobSpec is what the user asked for.
type JobSpec struct {
	Name      string     `msgpack:"name"`
	Key       string     `msgpack:"key"` // makes submitting safe to repeat; random unless the user gave one
	Args      []string   `msgpack:"args"`
	User      string     `msgpack:"user"`      // a label, which anyone with the token can choose
	Platforms []string   `msgpack:"platforms"` // that the program is built for, as "linux/amd64"; none with a Script
	Script    *Script    `msgpack:"script,omitempty"`
	Params    []Param    `msgpack:"params,omitempty"`   // by name
	MapOnly   bool       `msgpack:"map_only,omitempty"` // the last stage's maps write the output, even if it has a reducer
	Inputs    []Location `msgpack:"inputs"`
	Output    Location   `msgpack:"output"`
	On        []Label    `msgpack:"on"`         // only nodes with all of these run the job
	Reducers  int        `msgpack:"reducers"`   // 0 leaves it to the plan
	SplitSize int64      `msgpack:"split_size"` // 0 leaves it to the plan
	Missing   Missing    `msgpack:"missing"`
	Settings  Settings   `msgpack:"settings"`
}

// Script describes a job of commands. Its program is each node's own executable, which alone reads the body.
type Script struct {
	Kind string `msgpack:"kind"`
	Body []byte `msgpack:"body"`
}

// RunsOn reports whether a node of that platform has a program for the job.
func (s *JobSpec) RunsOn(platform string) bool {
	return s.Script != nil || slices.Contains(s.Platforms, platform)
}

// Reads reports whether any input has that scheme.
func (s *JobSpec) Reads(scheme Scheme) bool {
	return slices.ContainsFunc(s.Inputs, func(l Location) bool { return l.Scheme == scheme })
}

// Uses reports whether the output or any input has that scheme.
func (s *JobSpec) Uses(scheme Scheme) bool { return s.Output.Scheme == scheme || s.Reads(scheme) }

// Limits on a job's shape, which keep its state in the log small.
const (
	MaxMaps     = 1_000_000
	MaxReducers = 10_000
	MaxSpecSize = 256 << 10
)

// MaxUnfinished is how many jobs and stages a cluster may have uploading, queued or running before it refuses the next.
const MaxUnfinished = 10_000

// Payload is what a client uploaded for a job. The blobs belong to [Job.Root], [ForControl].
type Payload struct {
	Programs  []Blob     `msgpack:"programs"` // for each of [JobSpec.Platforms]
	Resources []Resource `msgpack:"resources,omitempty"`
	Upload    Blob       `msgpack:"upload"`           // an encoded [Pack] whose data is [ForInput]; empty if no input is on the client
	Hidden    int        `msgpack:"hidden,omitempty"` // as [Listing.Hidden], of the inputs on the client
}

// Resource is a file that appears in the directory of each of a job's attempts.
type Resource struct {
	Name       string `msgpack:"name"`
	Executable bool   `msgpack:"executable"`
	Archive    bool   `msgpack:"archive,omitempty"` // it appears unpacked, as a directory; zip, tar or compressed tar, told by its content
	Data       Blob   `msgpack:"data"`
}

// CheckResourceName refuses a name that is not that of an entry in a directory.
func CheckResourceName(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return Errorf(Invalid, "%q cannot name a file in a task's directory", name)
	}
	return nil
}

// Limits on a job's resources, which the log names chunk by chunk and every voter keeps.
const (
	MaxResources     = 256
	MaxResourceBytes = 4 << 30
)

// Pack is files that lie end to end in one blob, so that small ones share chunks.
type Pack struct {
	Data  Blob         `msgpack:"data"`
	Files []PackedFile `msgpack:"files"`
}

// PackedFile is one file of a [Pack].
type PackedFile struct {
	Input int    `msgpack:"input,omitempty"` // in an upload, which of the job's inputs named it
	Name  string `msgpack:"name"`
	Size  int64  `msgpack:"size"`
}

// Plan fixes everything that decides a job's output bytes. It is made once.
type Plan struct {
	Maps       int   `msgpack:"maps"`
	Reducers   int   `msgpack:"reducers"` // 0 if the maps write the parts
	InputBytes int64 `msgpack:"input_bytes"`
	TaskMemory int64 `msgpack:"task_memory"`      // what a running map or reduce counts against its node's budget
	Detail     Blob  `msgpack:"detail"`           // files, splits and range cuts, which only workers read; [ForControl]
	Hidden     int   `msgpack:"hidden,omitempty"` // as [Listing.Hidden], of the inputs that the plan task listed

	Places []Place `msgpack:"places"` // rising; maps before the first may run anywhere
}

// Job is what a worker needs to know to run one stage. Each stage of a pipeline is a job with an ID of its own.
// They have the same spec and payload, except that the output of all but the last is a [StageOutput].
type Job struct {
	ID      JobID   `msgpack:"id"`
	Root    JobID   `msgpack:"root"` // the ID that users know, which is that of the last stage
	Stage   Stage   `msgpack:"stage"`
	Spec    JobSpec `msgpack:"spec"`
	Payload Payload `msgpack:"payload"`
	Plan    *Plan   `msgpack:"plan"` // nil until the plan task is done

	// Datasets are those that its inputs named when it was submitted, and the outputs of the stages that it reads.
	// Their chunks stay for as long as it may run.
	Datasets []Dataset `msgpack:"datasets"`
}
