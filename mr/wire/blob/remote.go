package blob

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Endpoint is the path under which a [Store] is served. A request's path names the chunk. A put's body is
// the chunk itself, and a get's reply is a header and the chunk. Each hop is guarded by a checksum.
type Endpoint string

// Cluster is where any node serves the whole cluster's chunks. One that is put here for [wire.ForControl] is also
// checked against its hash, since other jobs may reuse it by that name. Others are not, for it costs ten times
// as much as the checksum, which ties the bytes to their name on every hop and on disk.
const Cluster Endpoint = "/chunks"

// Copies asks a node how many copies of a chunk of data the cluster can keep at present.
const Copies rpc.Method[rpc.None, int] = "/chunks/copies"

// Reuser is a [Store] that can give one job the chunks that it has for another.
type Reuser interface {
	Store
	// ReuseChunk is PutChunk without the bytes, for [wire.ForControl]. If it fails, they have to be put.
	ReuseChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) error
}

// Remote is a user's view of a cluster's chunks, through one node.
func Remote(c *rpc.Client, host string) Reuser { return Cluster.On(c, host) }

// On gives the store that host serves at e.
func (e Endpoint) On(c *rpc.Client, host string) Reuser { return remote{e, c, host} }

type remote struct {
	endpoint Endpoint
	client   *rpc.Client
	host     string
}

// header describes the bytes of a chunk in transit.
type header struct {
	Size uint32
	Sum  uint64
}

func checksum(hash wire.Hash, data []byte) uint64 { return xxh3.HashSeed(data, xxh3.Hash(hash[:])) }

func (r remote) request(ctx context.Context, verb string, owner wire.Owner, hash wire.Hash, data []byte) (io.ReadCloser, error) {
	path := fmt.Sprintf("%s/%s/"+nameFormat, r.endpoint, verb, owner.Job, owner.Purpose, owner.Stripe, hash[:], checksum(hash, data))
	return r.client.Stream(ctx, r.host, path, data)
}

// nameFormat ends a request's path: the owner's job, purpose and stripe, the hash, and the body's checksum.
const nameFormat = "%d-%d-%d-%x-%d"

func (r remote) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	return acknowledged(r.request(ctx, "put", owner, hash, data))
}

func (r remote) ReuseChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) error {
	return acknowledged(r.request(ctx, "reuse", owner, hash, nil))
}

func acknowledged(reply io.Closer, err error) error {
	if err != nil {
		return err
	}
	return reply.Close()
}

func (r remote) GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	reply, err := r.request(ctx, "get", owner, hash, nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	var h header
	if err := binary.Read(reply, binary.BigEndian, &h); err != nil {
		return nil, damaged(hash, err.Error())
	}
	if h.Size > wire.ChunkSize {
		return nil, damaged(hash, "its length is impossible")
	}
	return receive(reply, h, hash)
}

func receive(body io.Reader, h header, hash wire.Hash) ([]byte, error) {
	data := make([]byte, h.Size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, damaged(hash, err.Error())
	}
	if checksum(hash, data) != h.Sum {
		return nil, damaged(hash, "it fails its checksum")
	}
	return data, nil
}

func damaged(hash wire.Hash, cause string) error {
	return wire.Errorf(wire.Unavailable, "chunk %.12s did not arrive intact: %s", hash, cause)
}

// name is what a request's path says.
type name struct {
	owner wire.Owner
	hash  wire.Hash
	sum   uint64
}

// Serve has mux answer for store at e.
func (e Endpoint) Serve(mux *http.ServeMux, store Reuser) {
	handle := func(verb string, answer func(http.ResponseWriter, *http.Request, name) error) {
		mux.HandleFunc("POST "+string(e)+"/"+verb+"/{name}", func(w http.ResponseWriter, r *http.Request) {
			n, err := parseName(r.PathValue("name"))
			if err == nil {
				err = answer(w, r, n)
			}
			if err != nil {
				rpc.Refuse(w, err)
			}
		})
	}
	handle("put", func(_ http.ResponseWriter, r *http.Request, n name) error {
		if r.ContentLength < 0 || r.ContentLength > wire.ChunkSize {
			return wire.Errorf(wire.Invalid, "a chunk must state its length, of at most %d bytes", wire.ChunkSize)
		}
		data, err := receive(r.Body, header{uint32(r.ContentLength), n.sum}, n.hash)
		if err != nil {
			return err
		}
		if e == Cluster && n.owner.Purpose == wire.ForControl && sha256.Sum256(data) != n.hash {
			return damaged(n.hash, "its bytes do not match its hash")
		}
		return store.PutChunk(r.Context(), n.owner, n.hash, data)
	})
	handle("reuse", func(_ http.ResponseWriter, r *http.Request, n name) error {
		return store.ReuseChunk(r.Context(), n.owner, n.hash)
	})
	handle("get", func(w http.ResponseWriter, r *http.Request, n name) error {
		data, err := store.GetChunk(r.Context(), n.owner, n.hash)
		if err != nil {
			return err
		}
		h := header{uint32(len(data)), checksum(n.hash, data)}
		w.Header().Set("Content-Length", strconv.Itoa(binary.Size(h)+len(data)))
		// A write fails only if the caller has gone.
		_ = binary.Write(w, binary.BigEndian, h)
		_, _ = w.Write(data)
		return nil
	})
}

func parseName(text string) (n name, err error) {
	var hash []byte
	_, err = fmt.Sscanf(text, nameFormat, &n.owner.Job, &n.owner.Purpose, &n.owner.Stripe, &hash, &n.sum)
	if err != nil || n.owner.Job == 0 || len(hash) != len(n.hash) {
		return n, wire.Errorf(wire.Invalid, "%q does not name a chunk", text)
	}
	n.hash = wire.Hash(hash)
	return n, nil
}
