package s3store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
)

// Limits on the pieces that a part is uploaded in. S3 itself calls these parts.
const (
	minPieceSize   = 8 << 20
	maxPieces      = 10_000
	piecesInFlight = 4
)

const (
	// markerStart begins the names of all jobs' markers. They are hidden, and do not make an output exist.
	markerStart = "_mrnode-"
	// writerKey is the metadata that says which job, and which of its attempts, wrote an object.
	writerKey = "Mrnode-Writer"
)

// Output is a job's output on its way into a bucket.
//
// An attempt uploads its part under the final key and leaves the upload open, which no reader can see.
// Publishing completes the winners' uploads, and then writes the manifest.
//
// A store does not say whose an open upload is, and some cannot list them by prefix. So each has a
// marker beside it, a small object that holds its ID. One more marker stands for the job while it takes parts.
type Output struct {
	Store   *Store
	Path    string
	Cluster string
	Job     wire.JobID
}

// prefix is the directory of an output.
type prefix struct {
	bucket
	dir string // empty, or ending in a slash
	job string // tells the job from any other, of any cluster
}

func (s *Store) openPrefix(path string, client func() (*minio.Core, error)) (prefix, error) {
	b, dir, err := s.open(path, client)
	if dir = strings.TrimRight(dir, "/"); dir != "" {
		dir += "/"
	}
	return prefix{bucket: b, dir: dir}, err
}

func (o Output) open() (prefix, error) {
	p, err := o.Store.openPrefix(o.Path, o.Store.patient)
	p.job = fmt.Sprintf("%016x-%s", xxh3.HashString(o.Cluster), o.Job)
	return p, err
}

// markers is how the keys of the job's markers begin.
func (p prefix) markers() string { return p.dir + markerStart + p.job + "." }

func (p prefix) jobMarker() string { return p.markers() + "open" }

func (p prefix) partMarker(part wire.Part) string {
	return p.marker(part.Attempt.String(), part.Name)
}

// marker names that of one uploader's version of a part. There must be no underscore in uploader.
func (p prefix) marker(uploader, name string) string { return p.markers() + uploader + "_" + name }

func (p prefix) writer(part wire.Part) string { return p.job + "." + part.Attempt.String() }

// Stage makes ready for parts, and so shows that the output can be written. It is safe to repeat.
func (o Output) Stage(ctx context.Context) error {
	p, err := o.open()
	if err != nil {
		return err
	}
	if err := p.checkVacant(ctx); err != nil {
		return err
	}
	return p.explain(p.put(ctx, p.jobMarker(), nil, minio.PutObjectOptions{}), "write", p.dir)
}

// Unstage undoes Stage alone.
func (o Output) Unstage(ctx context.Context) error {
	p, err := o.open()
	if err != nil {
		return err
	}
	return p.remove(ctx, p.jobMarker())
}

func (p prefix) checkVacant(ctx context.Context) error {
	if err := p.contents(ctx, p.exists); err != nil || p.dir == "" {
		return err
	}
	// Keys may lie under the name of an object, but no reader would look for them there.
	// Credentials that reach only what is under the prefix cannot tell, and need not.
	if object, _ := p.stat(ctx, strings.TrimSuffix(p.dir, "/")); object != nil && object.Size > 0 {
		return wire.Errorf(wire.Conflict, "output %q already exists", p).Fix(neverReplaced)
	}
	return ctx.Err()
}

// contents calls visit with the name of each object in the output, markers aside.
func (p prefix) contents(ctx context.Context, visit func(name string) error) error {
	return p.entries(ctx, p.dir, true, func(entry minio.ObjectInfo) error {
		if name := strings.TrimPrefix(entry.Key, p.dir); !isFolder(entry) && !strings.HasPrefix(name, markerStart) {
			return visit(name)
		}
		return nil
	})
}

// Upload stages an attempt's part, and sets its Upload. An empty part needs none. On failure it leaves nothing.
func (o Output) Upload(ctx context.Context, part *wire.Part, data io.ReaderAt, pulse func()) error {
	p, err := o.open()
	if err != nil || part.Size == 0 {
		return err
	}
	return p.upload(ctx, part, p.partMarker(*part), data, pulse)
}

func (p prefix) upload(ctx context.Context, part *wire.Part, marker string, data io.ReaderAt, pulse func()) (err error) {
	key := p.dir + part.Name
	// Cutting these two short would leave an upload or a marker that nobody knows of, and so would cutting short their undoing.
	lasting, stop := p.store.outlast(ctx)
	defer stop()
	id, err := p.client.NewMultipartUpload(lasting, p.name, key, minio.PutObjectOptions{UserMetadata: map[string]string{writerKey: p.writer(*part)}})
	if err != nil {
		return p.explain(err, "write", key)
	}
	defer func() {
		if err != nil {
			_ = p.abort(lasting, key, id, marker) // at worst it goes when the job ends
		}
	}()
	if err := p.put(lasting, marker, []byte(id), minio.PutObjectOptions{}); err != nil {
		return p.explain(err, "write", key)
	}
	// A sweep removes the job's marker and then lists the others: either it sees this one, or this sees that the job is over.
	if err := p.checkOpen(ctx); err != nil {
		return err
	}
	if err := p.uploadPieces(ctx, key, id, io.NewSectionReader(data, 0, part.Size), pulse); err != nil {
		return err
	}
	part.Upload = id
	return nil
}

// outlast gives a context that ends a little after ctx does.
func (s *Store) outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(partingPatience*s.patience, cancel) })
	return lasting, func() { stop(); cancel() }
}

func (p prefix) checkOpen(ctx context.Context) error {
	marker, err := p.stat(ctx, p.jobMarker())
	if marker == nil && err == nil {
		return p.lost("its marker " + p.address(p.jobMarker()))
	}
	return err
}

func (p prefix) uploadPieces(ctx context.Context, key, id string, data *io.SectionReader, pulse func()) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(piecesInFlight)
	size := pieceSize(data.Size())
	for offset := int64(0); offset < data.Size() && groupCtx.Err() == nil; offset += size {
		piece := io.NewSectionReader(pulsingFile{data, pulse}, offset, min(size, data.Size()-offset))
		group.Go(func() error {
			sum, err := contentMD5(piece)
			if err != nil {
				return fault(wire.Errorf(wire.DiskFault, "node %s cannot read back the part that it wrote: %v", p.store.node, err))
			}
			options := minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true}
			_, err = p.client.PutObjectPart(groupCtx, p.name, key, id, int(offset/size)+1, piece, piece.Size(), options)
			return p.explain(err, "write", key)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func pieceSize(total int64) int64 { return max(minPieceSize, (total+maxPieces-1)/maxPieces) }

// contentMD5 gives the checksum by which every store checks what it receives. It is signed with the request.
func contentMD5(data io.Reader) (string, error) {
	hash := md5.New()
	_, err := io.Copy(hash, data)
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)), err
}

// put writes a small object. Its error is not yet worded.
func (p prefix) put(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) error {
	sum, _ := contentMD5(bytes.NewReader(data))
	options.DisableContentSha256 = true
	_, err := p.client.PutObject(ctx, p.name, key, bytes.NewReader(data), int64(len(data)), sum, "", options)
	return err
}

type pulsingFile struct {
	io.ReaderAt
	pulse func()
}

func (f pulsingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.pulse()
	return f.ReaderAt.ReadAt(p, offset)
}

// String gives the output as a user writes it.
func (p prefix) String() string { return strings.TrimSuffix(p.address(p.dir), "/") }

const neverReplaced = "An output is never replaced. Remove it, or choose another."

func (p prefix) exists(name string) error {
	return wire.Errorf(wire.Conflict, "output %q already exists: it holds %q", p, name).Fix(neverReplaced)
}

func (p prefix) lost(what string) error {
	return wire.Errorf(wire.Conflict, "output %q has lost %s", p, what).
		Fix("Run the job again. Until it ends, nothing may remove keys or abort unfinished uploads under that prefix, and every node must use the same store.")
}
