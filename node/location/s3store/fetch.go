package s3store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/minio/minio-go/v7"

	"mrnode/mr/wire"
)

// fruitlessTries is how many replies in a row may break off before their first byte.
// The library retries a request only until its reply begins.
const fruitlessTries = 5

// fetch copies a range into a file. A reply that breaks off is resumed where it did.
func (s *Store) fetch(ctx context.Context, r Range, host Host) (_ *os.File, err error) {
	b, key, err := s.open(r.Path, s.patient)
	if err != nil {
		return nil, err
	}
	file, err := host.Spool()
	if err != nil {
		return nil, s.noRoom(err)
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	for fruitless := 0; ; {
		body, err := b.get(ctx, key, r)
		if err != nil {
			return nil, err
		}
		n, err := io.CopyN(file, pulsingReader{body, host.Pulse}, r.Length)
		body.Close()
		if _, local := errors.AsType[*fs.PathError](err); local {
			return nil, s.noRoom(err)
		} else if err == nil {
			return file, nil
		}
		if n > 0 {
			r.Offset, r.Length, fruitless = r.Offset+n, r.Length-n, 0
		} else if fruitless++; fruitless == fruitlessTries {
			return nil, b.explain(err, "read", key)
		}
	}
}

// get asks for a range of one version of an object. It checks the reply too, since a store may ignore a header.
func (b bucket) get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", r.Offset, r.end()-1))
	_ = options.SetMatchETag(r.ETag) // it sets nothing if the store gave none
	body, info, header, err := b.client.GetObject(ctx, b.name, key, options)
	switch {
	case hasCode(err, minio.NoSuchKey, minio.PreconditionFailed, minio.InvalidRange):
		return nil, changed(r.Path)
	case err != nil:
		return nil, b.explain(err, "read", key)
	}
	first, last, size := int64(0), info.Size-1, info.Size
	if text := header.Get("Content-Range"); text != "" {
		_, err = fmt.Sscanf(text, "bytes %d-%d/%d", &first, &last, &size)
	}
	switch {
	case err == nil && size != r.Size, r.ETag != "" && info.ETag != r.ETag:
		err = changed(r.Path)
	case err != nil || first != r.Offset || last < r.end()-1:
		err = wire.Errorf(wire.Invalid, "%s did not give the range of %q that was asked for", b.store.endpoint(), address(r.Path)).
			Fix("Use a store, and any proxy before it, that honours the Range header.")
	default:
		return body, nil
	}
	body.Close()
	return nil, err
}

func changed(path string) error {
	return wire.Errorf(wire.Conflict, "input %q was replaced or deleted after the job was planned", address(path)).
		Fix("Run the job again, on objects that stay as they are while it runs.")
}

func (s *Store) noRoom(err error) error {
	return fault(wire.Errorf(wire.DiskFault, "node %s has no room for input from S3: %v", s.node, err))
}

type pulsingReader struct {
	io.Reader
	pulse func()
}

func (r pulsingReader) Read(p []byte) (int, error) {
	r.pulse()
	return r.Reader.Read(p)
}
