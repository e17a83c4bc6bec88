package location

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/mr/wire/taskwire"
)

// proxyExtent is how much of a file one call brings.
const proxyExtent = 4 << 20

// readExtent has a node read for a [Proxy], under the rules for a job's input.
const readExtent rpc.Method[extentRequest, []byte] = "/locations/extent"

type extentRequest struct {
	Location wire.Location `msgpack:"location"`
	File     File          `msgpack:"file"`
	Offset   int64         `msgpack:"offset"`
}

// Register has mux answer proxies.
func Register(mux *http.ServeMux, access func() *Access) {
	readExtent.Handle(mux, func(ctx context.Context, r extentRequest) ([]byte, error) { return access().readExtent(ctx, r) })
}

func (a Access) readExtent(ctx context.Context, r extentRequest) ([]byte, error) {
	if r.Offset < 0 || r.Offset >= r.File.Size {
		return nil, wire.Errorf(wire.Invalid, "%q has no offset %d", r.File.Name, r.Offset)
	}
	input, err := a.outsideTask(r.Location)
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(proxyExtent, r.File.Size-r.Offset))
	if remote, ok := input.(Remote); ok {
		remote.Expect(r.File, r.Offset, int64(len(data)))
	}
	_, err = io.ReadFull(&fileReader{ctx: ctx, input: input, file: r.File, offset: r.Offset}, data)
	return data, cmp.Or(input.Close(), err) // a file that changed explains a failed read
}

// Proxy has nodes read inputs for a task that runs outside the cluster.
type Proxy struct {
	Peers *rpc.Client
	Nodes []wire.NodeID // in the order in which to try them
}

// read asks one node after another, since what is forbidden or missing on one may not be on the next.
func (p *Proxy) read(ctx context.Context, request extentRequest) ([]byte, error) {
	var first error
	for i, node := range p.Nodes {
		data, err := readExtent.Call(ctx, p.Peers, string(node), request)
		if err == nil {
			p.Nodes[0], p.Nodes[i] = node, p.Nodes[0]
			return data, nil
		}
		if wire.HasCode(err, wire.Conflict) { // the file has changed
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	if first == nil {
		first = wire.Errorf(wire.Unavailable, "no node that could read %s is up", request.Location).Fix(`"mrnode nodes" shows which are.`)
	}
	return nil, first
}

// proxyInput fetches an extent only when it is read, since a format may read anywhere in a file that is far larger than its split.
type proxyInput struct {
	proxy    *Proxy
	location wire.Location
	local    Local

	spool   *os.File // has the extents end to end
	end     int64
	fetched map[extentRequest]taskwire.Extent
}

func (in *proxyInput) List(context.Context, func()) ([]File, error) {
	return nil, wire.Errorf(wire.Invalid, "only a node can list %s", in.location)
}

func (in *proxyInput) Open(ctx context.Context, f File, offset int64) (_ *os.File, extent taskwire.Extent, err error) {
	request := extentRequest{in.location, f, offset - offset%proxyExtent}
	if extent, ok := in.fetched[request]; ok {
		return in.spool, extent, nil
	}
	if in.spool == nil {
		if in.spool, err = in.local.Spool(); err != nil {
			return nil, extent, err
		}
		in.fetched = map[extentRequest]taskwire.Extent{}
	}
	data, err := in.proxy.read(ctx, request)
	if err != nil {
		return nil, extent, proxyFault{err}
	}
	extent = taskwire.Extent{Offset: request.Offset, Length: min(proxyExtent, f.Size-request.Offset), At: in.end}
	if int64(len(data)) != extent.Length {
		return nil, extent, proxyFault{wire.Errorf(wire.Internal, "a node sent %d bytes of %q for %d", len(data), f.Name, extent.Length)}
	}
	if _, err := in.spool.WriteAt(data, in.end); err != nil {
		return nil, extent, proxyFault{err}
	}
	in.end, in.fetched[request] = in.end+extent.Length, extent
	return in.spool, extent, nil
}

func (in *proxyInput) Close() error {
	in.spool.Close()
	return nil
}

// proxyFault is a failure to bring input, which says nothing about the task.
type proxyFault struct{ error }

func (f proxyFault) Unwrap() error { return f.error }
