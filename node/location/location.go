// Package location gives tasks their inputs and takes their outputs, wherever these lie.
//
// Errors are worded for the user. One with code [wire.Conflict] or [wire.Invalid] means that no retry can help.
// Errors from a [Local] pass through wrapped, so that its owner can tell the node's faults from the job's.
package location

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location/s3store"
)

// File is an input file as a plan fixed it.
type File struct {
	Feed     int    `msgpack:"feed"` // which of [wire.Job.Feeds] named it
	Name     string `msgpack:"name"`
	Size     int64  `msgpack:"size"`
	Ends     uint64 `msgpack:"ends,omitempty"`     // for a file that could change: a hash of both its ends
	Modified int64  `msgpack:"modified,omitempty"` // and, unless it is being written, when it last changed, in nanoseconds
	Start    int64  `msgpack:"start,omitempty"`    // for a file in chunks: where it begins in its pack
	Pack     int    `msgpack:"pack,omitempty"`     // and which pack that is
	Inode    uint64 `msgpack:"inode,omitempty"`    // for a node's own file, which is found by this if it is renamed
	ETag     string `msgpack:"etag,omitempty"`     // for an object in S3
	Whole    bool   `msgpack:"whole,omitempty"`    // it can only be read from its start, so no split ends inside it

	Unfinished bool `msgpack:"-"` // Size leaves out a last record that was still being written
	Unverified bool `msgpack:"-"` // Size takes in a last record that may have been
}

// Sum sums up a list of files.
func Sum(list []File) wire.Listing {
	sum := wire.Listing{Listed: true, Files: len(list)}
	for _, f := range list {
		if sum.Bytes += f.Size; f.Unfinished {
			sum.Unfinished++
		}
		if f.Unverified {
			sum.Unverified++
		}
	}
	return sum
}

// Stamp hashes what tells a list of files from another, or from the same after an edit.
func Stamp(list []File) uint64 {
	sum := xxh3.New()
	for _, f := range list {
		fmt.Fprintf(sum, "%q %d %d %d %q\n", f.Name, f.Size, f.Ends, f.Modified, f.ETag)
	}
	return sum.Sum64()
}

// Input is one of a job's inputs. It serves one attempt, and is not safe for concurrent use.
type Input interface {
	// List fixes the input's files, in order. It calls pulse as it goes, from any goroutine.
	List(ctx context.Context, pulse func()) ([]File, error)
	// Open gives the open file that holds a byte of f, and where it does. That stays open until the next call.
	Open(ctx context.Context, f File, offset int64) (*os.File, taskwire.Extent, error)
	// Close fails if a file changed while it was open.
	Close() error
}

// Hidden is [files.Sieve.Hidden] for an input that has been listed.
func Hidden(input Input) int {
	switch in := input.(type) {
	case *fileInput:
		return in.sieve.Hidden()
	case *s3Input:
		return in.sieve.Hidden()
	}
	return 0
}

// ReadWhole fills content, which has f's size, with f. For a small file that costs far less than to hand it over open.
func ReadWhole(ctx context.Context, input Input, f File, content []byte) error {
	if direct, ok := input.(*fileInput); ok {
		return direct.readWhole(f, content)
	}
	if chunked, ok := input.(*chunkInput); ok {
		if held, err := chunked.readInline(ctx, f, content); held || err != nil {
			return err
		}
	}
	for offset := int64(0); offset < f.Size; {
		file, extent, err := input.Open(ctx, f, offset)
		if err != nil {
			return err
		}
		end := min(extent.Offset+extent.Length, f.Size)
		if _, err := file.ReadAt(content[offset:end], extent.At+offset-extent.Offset); err != nil {
			return wire.Errorf(wire.DiskFault, "cannot read this node's copy of input %q: %v", f.Name, err)
		}
		offset = end
	}
	return nil
}

// Striped is an [Input] that lies in the chunk store, so that its maps are best run where a copy is.
type Striped interface {
	// Stripe says which stripe holds a byte of a file that List gave, and how many bytes from there on it has room for.
	Stripe(f File, offset int64) (owner wire.Owner, room int64)
}

// Remote is an [Input] that may have to be fetched, and wants to know what will be read.
type Remote interface {
	// Expect names the next range that a task will read. All calls come before the first Open.
	Expect(f File, offset, length int64)
}

// Live is an [Input] whose files may still be being written, so that List leaves out their unfinished records.
type Live interface {
	// SetFormat comes before List. Without it, records are taken to be lines.
	SetFormat(Format)
}

// Format is how a job's program reads files.
type Format interface {
	Division(ctx context.Context) (taskwire.Division, error)
	// FindEnd is as [taskwire.Task.FindEnd].
	FindEnd(ctx context.Context, f File) (int64, error)
}

// Output is where a job's parts go. Each method is safe to repeat, on any node.
type Output interface {
	// Stage makes ready for parts.
	Stage(ctx context.Context) error
	// Create begins one attempt's version of a part.
	Create(ctx context.Context, order PartOrder) (PartWriter, error)
	// Publish makes the parts that m lists the job's output, all at once.
	Publish(ctx context.Context, m wire.Manifest) error
	// Discard removes whatever was staged.
	Discard(ctx context.Context) error
}

// PartOrder asks for a part or an extra.
type PartOrder struct {
	Name     string
	Attempt  wire.AttemptID
	OrChunks bool // if this node cannot write to the output, the part is left in chunks for the publisher
}

// PartWriter is a part that is being written.
type PartWriter interface {
	// File is what the task writes to.
	File() (*os.File, taskwire.Created)
	// Commit makes the part durable, and adds to part whatever is needed to find it.
	Commit(ctx context.Context, part *wire.Part) error
	// Abort gives the part up. After Commit it does nothing.
	Abort()
}

// Local is what the node does for a job whose data is in the chunk store.
type Local interface {
	// Packs describes a dataset that the job reads, or all of its uploaded input.
	Packs(ctx context.Context, l wire.Location) (wire.Owner, []wire.Pack, error)
	// OpenChunk opens a checked chunk of that input, of which share bytes count as the task's own.
	OpenChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, share int64) (*os.File, error)
	// Spool gives a file that goes when it is closed. Any goroutine may call it.
	Spool() (*os.File, error)
	// Keep stores a spooled part in chunks, and notes them in it.
	Keep(ctx context.Context, part *wire.Part, spool *os.File) error
	// CopyPart gives the bytes of a part that is [wire.Part.Chunked].
	CopyPart(ctx context.Context, part wire.Part, w io.Writer) error
	// KeepIndex stores the index of the dataset that the job makes.
	KeepIndex(ctx context.Context, index blob.Index) error
	// Pulse shows, from any goroutine, that a transfer is moving.
	Pulse()
}

// Access is what one node may reach.
type Access struct {
	Node, Cluster     string   // their names
	Dir               string   // the node's own directory, absolute and with no link in it
	Scratch           []string // likewise, its directories on other disks
	Allow, AllowWrite []string // absolute
	Secrets           []string // files that no job may read
	Embedded          bool
	S3                *s3store.Store
	Staged            *Staged // may be nil
	Proxy             *Proxy  // if set, reads every input that is not in chunks
}

// Input gives one of [wire.Job.Feeds], and index is its place among those.
func (a Access) Input(job *wire.Job, index int, feed wire.Feed, local Local) (Input, error) {
	l := feed.Location
	switch {
	case a.Proxy != nil && !l.Scheme.InChunks():
		return &proxyInput{proxy: a.Proxy, location: l, local: local}, nil
	case l.Scheme == wire.S3:
		return &s3Input{index, l.Path, files.NewSieve(job.Spec.Settings), a.S3, a.S3.NewReader(local)}, nil
	case feed.Input < 0 && a.Embedded:
		return a.stageInput(job, index, l)
	case l.Scheme.InChunks():
		return &chunkInput{index: index, feed: feed, local: local, expected: map[chunkAt]int64{}}, nil
	}
	tree, err := a.tree(l, a.Allow, "--allow")
	return &fileInput{
		index: index, pattern: l.Path, sieve: files.NewSieve(job.Spec.Settings), tree: tree, opener: opener{tree: tree},
		own: l.Scheme == wire.Each, node: a.Node, askWriters: askWriters, blindWatch: blindWatch,
		unended: job.Spec.Settings.Unended, recordLimit: int64(job.Spec.Settings.Format.RecordLimit()),
	}, err
}

// Output gives the output of a job, or of a stage.
func (a Access) Output(job *wire.Job, local Local) (Output, error) {
	switch l := job.Spec.Output; {
	case l.Scheme == wire.S3:
		return s3Output{s3store.Output{Store: a.S3, Path: l.Path, Cluster: a.Cluster, Job: job.ID}, local, a.Staged}, nil
	case !job.Last() && a.Embedded:
		return a.stageOutput(job.ID, local), nil
	case l.Scheme.InChunks():
		return chunkOutput{a.Cluster, job, local}, nil
	}
	output, err := a.fileOutput(job)
	return fileOutput{output, local, a.Staged}, err
}

// Check reports why a job could not read its inputs or make its output from this node.
// It creates nothing, and leaves what is on the client to the client.
func (a Access) Check(spec wire.JobSpec) error {
	if spec.Uses(wire.S3) {
		if err := a.S3.Check(spec); err != nil {
			return err
		}
	}
	for _, l := range spec.Inputs {
		if l.Scheme == wire.S3 || l.Scheme.InChunks() || l.Scheme == wire.Each { // each node's list task looks at its own
			continue
		}
		tree, err := a.tree(l, a.Allow, "--allow")
		if err == nil {
			err = checkInput(tree, l.Path, files.NewSieve(spec.Settings))
		}
		if err != nil {
			return err
		}
	}
	if spec.Output.Scheme.InChunks() || spec.Output.Scheme == wire.S3 {
		return nil
	}
	output, err := a.fileOutput(&wire.Job{Spec: spec})
	if err != nil {
		return err
	}
	return output.Check()
}

func (a Access) fileOutput(job *wire.Job) (files.Output, error) {
	if job.Spec.Output.Scheme == wire.Each {
		return files.Output{}, wire.Errorf(wire.Invalid, "%q cannot be an output", job.Spec.Output).Fix("each: only names inputs.")
	}
	tree, err := a.tree(job.Spec.Output, a.AllowWrite, "--allow-write")
	return files.Output{Tree: tree, Path: job.Spec.Output.Path, Cluster: a.Cluster, Job: job.ID}, err
}

func (a Access) tree(l wire.Location, roots []string, flag string) (files.Tree, error) {
	switch {
	case (l.Scheme == wire.InPlace || l.Scheme == wire.Each) && a.Embedded:
		return files.OS{}, nil
	case l.Scheme == wire.Shared || l.Scheme == wire.Each:
		return confined{
			node: a.Node, own: append([]string{a.Dir}, a.Scratch...), roots: roots, flag: flag,
			secrets: findSecrets(a.Secrets), optional: l.Scheme == wire.Each,
		}, nil
	case l.Scheme == wire.InPlace:
		return nil, wire.Errorf(wire.Invalid, "node %s cannot use %q in place: only an embedded node does that", a.Node, l.Path).
			Fix("Write it as shared:PATH, or send it from the client.")
	}
	return nil, wire.Errorf(wire.Invalid, "node %s does not know the kind of place that %q is in", a.Node, l.Path).
		Fix("Run the same release of mrnode on the client and the nodes.")
}
