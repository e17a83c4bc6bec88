// Package s3store reads a job's input from an S3-compatible store, and writes its output to one.
//
// A path is "bucket/key". Errors are worded for the user, and never hold a credential. One with code
// [wire.Conflict] or [wire.Invalid] means that no retry can help, and a [Fault] that another node may do better.
package s3store

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// Time limits, in multiples of the node's patience.
const (
	stallPatience   = 20 // for a connection that carries no byte either way
	checkPatience   = 10 // for all the checks of a submission; less than the leader waits for them
	partingPatience = 4  // for a killed attempt to remove its upload
)

// How often a request is sent. The library pauses for a random time of up to a second in between.
const (
	taskTries  = 15
	checkTries = 3
)

// Host is what a transfer needs of the attempt that it serves. Any goroutine may call it.
type Host interface {
	// Spool gives a file that goes when it is closed.
	Spool() (*os.File, error)
	// Pulse shows that bytes are moving.
	Pulse()
}

// Store is one node's way to S3. It is safe for concurrent use, and holds nothing until it is used.
type Store struct {
	config   Config
	node     string
	patience time.Duration

	patient, hasty func() (*minio.Core, error)
}

// New makes the store of the named node.
func New(config Config, node string, patience time.Duration) *Store {
	s := &Store{config: config, node: node, patience: patience}
	s.patient = sync.OnceValues(func() (*minio.Core, error) { return s.connect(taskTries) })
	s.hasty = sync.OnceValues(func() (*minio.Core, error) { return s.connect(checkTries) })
	return s
}

func (s *Store) endpoint() *url.URL {
	return cmp.Or(s.config.endpoint, &url.URL{Scheme: "https", Host: "s3.amazonaws.com"})
}

func (s *Store) connect(tries int) (*minio.Core, error) {
	if problem := s.config.Unusable(); problem != nil {
		return nil, fault(wire.Errorf(wire.Denied, "node %s %s", s.node, problem.Message).Fix("%s", problem.Remedy))
	}
	endpoint, keys, region := s.endpoint(), s.config.keys, s.config.region
	// With no region the library asks each bucket for its own, which only Amazon needs.
	if !s3utils.IsAmazonEndpoint(*endpoint) {
		region = cmp.Or(region, "us-east-1")
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(keys.id, keys.secret, keys.session), Secure: endpoint.Scheme == "https", Region: region,
		Transport: newTransport(stallPatience * s.patience), MaxRetries: tries,
	})
	if err != nil {
		return nil, fault(wire.Errorf(wire.Denied, "node %s cannot use its S3 endpoint: %v", s.node, err).Fix(checkEndpoint))
	}
	client.SetS3EnableDualstack(false) // as in Amazon's own tools
	return client, nil
}

// bucket is a client and the bucket that it works in.
type bucket struct {
	client *minio.Core
	store  *Store
	name   string
}

// open gives the bucket and the key of a path.
func (s *Store) open(path string, client func() (*minio.Core, error)) (b bucket, key string, err error) {
	name, key, _ := strings.Cut(path, "/")
	b = bucket{store: s, name: name}
	if err := cmp.Or(s3utils.CheckValidBucketName(name), s3utils.CheckValidObjectNamePrefix(key)); err != nil {
		return b, "", wire.Errorf(wire.Invalid, "%q is not a place in S3: %v", address(path), err).Fix("Write it as s3://BUCKET/PREFIX.")
	}
	b.client, err = client()
	return b, key, err
}

func address(path string) string { return wire.S3.Prefix() + path }

// address gives a key as a user writes it.
func (b bucket) address(key string) string { return address(b.name + "/" + key) }

// Check reports, within seconds, why a job could not read or write its places in S3 from this node. It creates nothing.
func (s *Store) Check(spec wire.JobSpec) error {
	ctx, cancel := context.WithTimeout(context.Background(), checkPatience*s.patience)
	defer cancel()
	answered := false
	err := s.check(ctx, spec, func() { answered = true })
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case answered: // there is much to look through, and the plan has the time for it
		return nil
	}
	return s.unreachable(errors.New("no answer in " + (checkPatience * s.patience).String()))
}

func (s *Store) check(ctx context.Context, spec wire.JobSpec, answered func()) error {
	if spec.Output.Scheme == wire.S3 {
		p, err := s.openPrefix(spec.Output.Path, s.hasty)
		if err == nil {
			err = p.checkVacant(ctx)
		}
		if err != nil {
			return err
		}
		answered()
	}
	for _, input := range spec.Inputs {
		if input.Scheme == wire.S3 {
			if err := s.checkInput(ctx, input.Path, files.NewSieve(spec.Settings), answered); err != nil {
				return err
			}
			answered()
		}
	}
	return nil
}

// entries calls visit for the keys that begin with prefix, a page at a time. Unless deep is set, a directory
// comes as one key that ends in a slash.
func (b bucket) entries(ctx context.Context, prefix string, deep bool, visit func(minio.ObjectInfo) error) error {
	for entry := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: deep, FetchOwner: new(false)}) {
		if entry.Err != nil {
			return b.explain(entry.Err, "list", prefix)
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return ctx.Err() // the library ends a cancelled listing as if it were whole
}

// stat describes an object, or gives nil if there is none.
func (b bucket) stat(ctx context.Context, key string) (*minio.ObjectInfo, error) {
	info, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	switch {
	case err == nil:
		return &info, nil
	case hasCode(err, minio.NoSuchKey):
		return nil, nil
	}
	return nil, b.explain(err, "read", key)
}

// isFolder reports whether an entry is only what some tools and stores make to stand for a directory.
func isFolder(entry minio.ObjectInfo) bool {
	return entry.Size == 0 && strings.HasSuffix(entry.Key, "/")
}
