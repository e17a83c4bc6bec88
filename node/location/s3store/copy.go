package s3store

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"

	"mrnode/mr/wire"
)

// maxPut is the size up to which a part that is copied goes through memory, in one request.
const maxPut = 1 << 20

// Source gives a publisher the parts that are [wire.Part.Chunked].
type Source interface {
	Host
	CopyPart(ctx context.Context, part wire.Part, w io.Writer) error
}

// copy makes a part visible whose task could not upload it.
func (p prefix) copy(ctx context.Context, part wire.Part, source Source) error {
	if part.Size <= maxPut {
		var data bytes.Buffer
		if err := source.CopyPart(ctx, part, &data); err != nil {
			return err
		}
		return p.explainWrite(p.put(ctx, p.dir+part.Name, data.Bytes(), ifFree(p.writer(part))), part.Name)
	}
	spool, err := source.Spool()
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := source.CopyPart(ctx, part, spool); err != nil {
		return err
	}
	// Under a marker of its own, since another publisher may be doing the same.
	if err := p.upload(ctx, &part, p.marker(rand.Text(), part.Name), spool, source.Pulse); err != nil {
		return err
	}
	return p.complete(ctx, part)
}
