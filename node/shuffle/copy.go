package shuffle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// A request for a mirror is a [wire.MapSource]. The reply is a [mirrorNews] frame every Patience, and one at the end.
const mirrorPath = "/shuffle/v1/mirror"

// syncStall is how long a mirror that still answers may go without receiving, in multiples of Patience. It covers its sync.
const syncStall = 120

type mirrorNews struct {
	Received int64       `msgpack:"received"`
	Done     bool        `msgpack:"done"`
	Error    *wire.Error `msgpack:"error"`
}

// Mirror has the first of the candidates that can take a synced copy of an output that is held here, and says which did.
// It calls pulse whenever a copy gets further.
func (s *Service) Mirror(ctx context.Context, output wire.MapOutput, candidates []wire.NodeID, pulse func()) (wire.NodeID, error) {
	err := errors.New("there is none")
	for _, candidate := range candidates {
		pulse()
		if err = s.askToMirror(ctx, candidate, output, pulse); err == nil {
			return candidate, nil
		} else if ctx.Err() != nil {
			return "", ctx.Err()
		}
		s.config.Log.Debug("cannot mirror map output", "job", output.Job, "map", output.Map, "mirror", candidate, "cause", err)
	}
	return "", wire.Errorf(wire.Unavailable, "no other node took it (%d tried): %v", len(candidates), err).
		Fix(`Check with "mrnode nodes" that another node is up and has room on its disk.`)
}

func (s *Service) askToMirror(ctx context.Context, candidate wire.NodeID, output wire.MapOutput, pulse func()) error {
	source := wire.MapSource{Output: output, Holders: []wire.NodeID{s.config.Self}}
	reply, err := s.call(ctx, candidate, mirrorPath, wire.Marshal(source), new(atomic.Int64))
	if err != nil {
		return err
	}
	defer reply.close()
	var received int64
	for advanced := time.Now(); time.Since(advanced) < syncStall*s.config.Patience; {
		switch news, err := wire.ReadFrame[mirrorNews](reply); {
		case context.Cause(reply.ctx) != nil:
			return errors.New("it stopped answering")
		case err != nil:
			return fmt.Errorf("its reply was cut short: %w", err)
		case news.Error != nil:
			return news.Error
		case news.Done:
			reply.finish()
			return nil
		case news.Received > received:
			received, advanced = news.Received, time.Now()
			pulse()
		}
	}
	return errors.New("it did not finish syncing its copy")
}

func (s *Service) serveMirror(w http.ResponseWriter, r *http.Request) {
	source, err := rpc.ReadRequest[wire.MapSource](w, r)
	if err != nil {
		rpc.Refuse(w, err)
		return
	}
	var received atomic.Int64
	copied := make(chan error, 1)
	go func() { copied <- s.copy(r.Context(), source, &received) }()
	beat := time.NewTicker(s.config.Patience)
	defer beat.Stop()
	for news := (mirrorNews{}); !news.Done; {
		select {
		case <-beat.C:
		case err := <-copied:
			if news.Done = true; err != nil {
				news.Error = wire.AsError(err)
			}
		}
		news.Received = received.Load()
		// If the caller has gone, the request's context ends the copy.
		_ = wire.WriteFrame(w, news)
		_ = http.NewResponseController(w).Flush()
	}
}

// Copy pulls a whole map output into this node's store and syncs it, which makes the node a holder
// that a power cut does not rob. It does not call Failed.
func (s *Service) Copy(ctx context.Context, source wire.MapSource) error {
	return s.copy(ctx, source, new(atomic.Int64))
}

func (s *Service) copy(ctx context.Context, source wire.MapSource, received *atomic.Int64) error {
	if err := s.config.Store.Sync(source.Output); !wire.HasCode(err, wire.NotFound) {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := errNoHolder
	for _, holder := range source.Holders {
		for try := 0; try < maxStrikes && holder != s.config.Self; try++ {
			sleep(ctx, time.Duration(try)*s.retryDelay())
			err = s.copyFrom(ctx, holder, source.Output, received)
			if _, local := errors.AsType[storeError](err); local || err == nil || ctx.Err() != nil {
				return err
			}
			if !worthRetrying(err) {
				break
			}
		}
	}
	return wire.Errorf(wire.Unavailable, "cannot copy the output of map %d of job %s: %v", source.Output.Map, source.Output.Job, err)
}

func (s *Service) copyFrom(ctx context.Context, holder wire.NodeID, output wire.MapOutput, received *atomic.Int64) error {
	writer, err := s.config.Store.CreateMap(output.Job, output.Map)
	if err != nil {
		return storeError{err}
	}
	defer writer.Abort()
	whole := want{Output: output, All: true}
	reply, err := s.request(ctx, holder, []want{whole}, received)
	if err != nil {
		return err
	}
	defer reply.close()
	blocks, err := reply.header(whole)
	if err != nil {
		return err
	}
	if err := reply.blocks(blocks, writer.Copy); err != nil {
		return err
	}
	reply.finish()
	if writer.Digest() != output.Digest {
		return errGarbled
	}
	if _, err = writer.Commit(); err == nil {
		err = s.config.Store.Sync(output)
	}
	if err != nil {
		return storeError{err}
	}
	return nil
}
