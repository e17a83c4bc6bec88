package blob

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Endpoint is the path under which a [Store] is served. A request's path names the chunk. A put's body is
// the chunk itself, and a get's reply is the chunk after its length. Whoever receives a chunk checks its hash.
type Endpoint string

// Cluster is where any node serves the whole cluster's chunks.
const Cluster Endpoint = "/chunks"

// Remote is a user's view of a cluster's chunks, through one node.
func Remote(c *rpc.Client, host string) Store { return Cluster.On(c, host) }

// On gives the store that host serves at e.
func (e Endpoint) On(c *rpc.Client, host string) Store { return remote{e, c, host} }

type remote struct {
	endpoint Endpoint
	client   *rpc.Client
	host     string
}

func (r remote) path(verb string, owner wire.Owner, hash wire.Hash) string {
	return fmt.Sprintf("%s/%s/%d/%d/%s", r.endpoint, verb, owner.Job, owner.Purpose, hash)
}

func (r remote) PutChunk(ctx context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	reply, err := r.client.Stream(ctx, r.host, r.path("put", owner, hash), data)
	if err != nil {
		return err
	}
	return reply.Close()
}

func (r remote) GetChunk(ctx context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	reply, err := r.client.Stream(ctx, r.host, r.path("get", owner, hash), nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	var size uint32
	if err := binary.Read(reply, binary.BigEndian, &size); err != nil {
		return nil, damaged(hash, err.Error())
	}
	if size > wire.ChunkSize {
		return nil, damaged(hash, "its length is impossible")
	}
	return receive(reply, int64(size), hash)
}

func receive(body io.Reader, size int64, hash wire.Hash) ([]byte, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, damaged(hash, err.Error())
	}
	if sha256.Sum256(data) != hash {
		return nil, damaged(hash, "its bytes do not match its hash")
	}
	return data, nil
}

func damaged(hash wire.Hash, cause string) error {
	return wire.Errorf(wire.Unavailable, "chunk %.12s did not arrive intact: %s", hash, cause)
}

// Serve has mux answer for store at e.
func (e Endpoint) Serve(mux *http.ServeMux, store Store) {
	handle := func(verb string, answer func(http.ResponseWriter, *http.Request, wire.Owner, wire.Hash) error) {
		mux.HandleFunc("POST "+string(e)+"/"+verb+"/{job}/{purpose}/{hash}", func(w http.ResponseWriter, r *http.Request) {
			owner, hash, err := parsePath(r)
			if err == nil {
				err = answer(w, r, owner, hash)
			}
			if err != nil {
				rpc.Refuse(w, err)
			}
		})
	}
	handle("put", func(_ http.ResponseWriter, r *http.Request, owner wire.Owner, hash wire.Hash) error {
		if r.ContentLength < 0 || r.ContentLength > wire.ChunkSize {
			return wire.Errorf(wire.Invalid, "a chunk must state its length, of at most %d bytes", wire.ChunkSize)
		}
		data, err := receive(r.Body, r.ContentLength, hash)
		if err != nil {
			return err
		}
		return store.PutChunk(r.Context(), owner, hash, data)
	})
	handle("get", func(w http.ResponseWriter, r *http.Request, owner wire.Owner, hash wire.Hash) error {
		data, err := store.GetChunk(r.Context(), owner, hash)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Length", strconv.Itoa(4+len(data)))
		// A write fails only if the caller has gone.
		_ = binary.Write(w, binary.BigEndian, uint32(len(data)))
		_, _ = w.Write(data)
		return nil
	})
}

func parsePath(r *http.Request) (wire.Owner, wire.Hash, error) {
	job, jobErr := wire.ParseJobID(r.PathValue("job"))
	purpose, purposeErr := strconv.ParseUint(r.PathValue("purpose"), 10, 8)
	hash, hashErr := hex.DecodeString(r.PathValue("hash"))
	if jobErr != nil || purposeErr != nil || hashErr != nil || len(hash) != len(wire.Hash{}) {
		return wire.Owner{}, wire.Hash{}, wire.Errorf(wire.Invalid, "%q does not name a chunk", r.URL.Path)
	}
	return wire.Owner{Job: job, Purpose: wire.Purpose(purpose)}, wire.Hash(hash), nil
}
