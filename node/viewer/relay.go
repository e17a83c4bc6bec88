package viewer

import (
	"io"
	"net/http"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Relay has mux answer [rpc.RelayPath], so that a user who can reach one node can call any.
func Relay(mux *http.ServeMux, peers *rpc.Client) {
	mux.HandleFunc("POST "+rpc.RelayPath+"{node}/{path...}", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxMessage))
		if err != nil {
			rpc.Refuse(w, err)
			return
		}
		reply, err := peers.Stream(r.Context(), r.PathValue("node"), "/"+r.PathValue("path"), body)
		if err != nil {
			refusal := wire.AsError(err)
			if refusal.Code == wire.Unavailable {
				refusal.Code = wire.NotFound
			}
			rpc.Refuse(w, refusal)
			return
		}
		defer reply.Close()
		if _, err := io.Copy(w, reply); err != nil {
			panic(http.ErrAbortHandler) // so that half a reply does not pass for a whole one
		}
	})
}
