// Package viewer sends a user the files at a location that only a node can reach.
package viewer

import (
	"context"
	"io"
	"net/http"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

const excerptSize = 256 << 10

// Server answers [rpc.ViewPath].
type Server struct {
	Self  wire.NodeID
	Peers *rpc.Client
	Read  func(context.Context, wire.Location, func(name string, content io.Reader) error) error // from here
}

// Register adds the call to mux.
func (s Server) Register(mux *http.ServeMux) {
	mux.HandleFunc("POST "+rpc.ViewPath, func(w http.ResponseWriter, r *http.Request) {
		request, err := rpc.ReadRequest[rpc.ViewRequest](w, r)
		switch {
		case err != nil:
			rpc.Refuse(w, err)
		case request.Node == s.Self:
			end(w, s.send(r.Context(), w, request.Location))
		default:
			s.relay(r.Context(), w, request)
		}
	})
}

func (s Server) send(ctx context.Context, w io.Writer, l wire.Location) error {
	buffer := make([]byte, excerptSize)
	return s.Read(ctx, l, func(name string, content io.Reader) error {
		if err := wire.WriteFrame(w, rpc.Excerpt{Name: name}); err != nil {
			return err
		}
		_, err := io.CopyBuffer(excerpts{w}, content, buffer)
		return err
	})
}

type excerpts struct{ io.Writer }

func (w excerpts) Write(data []byte) (int, error) {
	return len(data), wire.WriteFrame(w.Writer, rpc.Excerpt{Data: data})
}

func (s Server) relay(ctx context.Context, w io.Writer, request rpc.ViewRequest) {
	reply, err := s.Peers.Stream(ctx, string(request.Node), rpc.ViewPath, wire.Marshal(request))
	if err != nil {
		end(w, err)
		return
	}
	defer reply.Close()
	_, _ = io.Copy(w, reply) // the user notices a reply that lacks its end
}

func end(w io.Writer, err error) {
	last := rpc.Excerpt{End: true}
	if err != nil {
		last.Error = wire.AsError(err)
	}
	_ = wire.WriteFrame(w, last) // the caller has gone
}
