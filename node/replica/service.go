// Package replica keeps chunks on several nodes.
//
// Nothing records who holds what. A chunk's stripe and the [Layout] say where it belongs, and every
// node that holds a chunk sees to it that those nodes have it too.
package replica

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
	"mrnode/node/pace"
	"mrnode/store"
)

// Times, in multiples of Patience. Those about a transfer count from its latest byte.
const (
	hedgeAfter    = 1   // a get asks a further node
	stallAfter    = 4   // a put passes over a node
	layoutWait    = 6   // a request waits for the first layout
	missedFor     = 4   // a put holds out for a member that has vanished, as all do when the leader changes
	putLimit      = 20  // a put stops asking again those that fail it
	repairGrace   = 120 // a member that is away has its chunks copied to others
	suspectFor    = 20  // a node that stalled is not waited for
	transferLimit = 60  // a chunk on its way to or from a node is given up
)

// maxStragglers bounds the puts that have returned while some copy is still on its way.
const maxStragglers = 8

// peerChunks serves the chunks of one node alone.
const peerChunks blob.Endpoint = "/replica"

// Config is what a [Service] needs.
type Config struct {
	Self     wire.NodeID
	Store    *store.Store
	NameOf   func(wire.NodeID) string // for errors, since users know nodes by name
	Peers    *rpc.Client              // reaches a node by its ID
	Cap      *pace.Cap                // for what peers ask of this node; Peers sees to the rest
	Patience time.Duration
	Log      *slog.Logger
}

// Service is the cluster's chunks as one node sees them. It is a [blob.Store].
type Service struct {
	config     Config
	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	fetches    singleflight.Group
	stragglers chan struct{}
	informed   chan struct{} // closed by the first layout
	wake       chan struct{} // for the repair loop
	trimming   sync.RWMutex  // held from the check of the layout until a surplus copy is gone

	mu       sync.Mutex
	layout   Layout
	moved    chan struct{}             // closed and replaced when the layout's nodes change
	away     map[wire.NodeID]time.Time // since when each member has not been a keeper
	suspects map[wire.NodeID]time.Time // when each last stalled
	upkeep
}

// New starts a service.
func New(config Config) *Service {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Service{
		config:     config,
		stragglers: make(chan struct{}, maxStragglers),
		informed:   make(chan struct{}),
		wake:       make(chan struct{}, 1),
		moved:      make(chan struct{}),
		suspects:   map[wire.NodeID]time.Time{},
		upkeep:     upkeep{putting: map[store.Chunk]int{}},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	config.Store.OnDamage(s.damaged)
	s.background.Go(s.repairLoop)
	s.background.Go(s.scrubLoop)
	return s
}

// Register has mux answer peers, and users of [blob.Remote].
func (s *Service) Register(mux *http.ServeMux) {
	blob.Cluster.Serve(mux, s)
	capped := http.NewServeMux()
	peerChunks.Serve(capped, local{s})
	mux.Handle(string(peerChunks)+"/", s.config.Cap.Handler(capped))
	offerChunks.Handle(mux, s.answerOffer)
	blob.Copies.Handle(mux, func(ctx context.Context, _ rpc.None) (int, error) {
		layout, err := s.currentLayout(ctx)
		return min(wire.Copies, len(layout.Keepers)), err
	})
}

// Close ends all transfers.
func (s *Service) Close() {
	s.stop()
	s.background.Wait()
}

// SetLayout replaces the layout. It never blocks.
func (s *Service) SetLayout(layout Layout) {
	layout = layout.normalized()
	s.mu.Lock()
	defer s.mu.Unlock()
	moved := !layout.sameNodes(s.layout)
	select {
	case <-s.informed:
	default:
		close(s.informed)
		moved = true
	}
	s.layout = layout
	if moved {
		s.noteAbsences()
		close(s.moved)
		s.moved = make(chan struct{})
		s.startOver()
	} else if !s.unsettled {
		s.settled = layout.Version
	}
}

// noteAbsences brings s.away up to date. The caller holds s.mu.
func (s *Service) noteAbsences() {
	away := map[wire.NodeID]time.Time{}
	for _, node := range s.layout.Roster {
		if !slices.Contains(s.layout.Keepers, node) {
			away[node] = cmp.Or(s.away[node], time.Now())
		}
	}
	s.away = away
}

// awayWithin gives the members that ceased to be keepers less than some patiences ago, and
// how soon the first of them will have been away for longer. The caller holds s.mu.
func (s *Service) awayWithin(patiences int) (nodes []wire.NodeID, soonest time.Duration) {
	limit := time.Duration(patiences) * s.config.Patience
	soonest = limit
	for node, since := range s.away {
		if left := limit - time.Since(since); left > 0 {
			nodes, soonest = append(nodes, node), min(soonest, left)
		}
	}
	return nodes, soonest
}

func (s *Service) currentLayout(ctx context.Context) (Layout, error) {
	select {
	case <-s.informed:
	case <-ctx.Done():
		return Layout{}, ctx.Err()
	case <-time.After(layoutWait * s.config.Patience):
		return Layout{}, wire.Errorf(wire.Unavailable, "this node has not yet heard from a leader where chunks are kept").
			Fix(`Try again shortly. "mrnode nodes" shows whether there is a leader.`)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.layout, nil
}

// on gives one node's own chunks.
func (s *Service) on(node wire.NodeID) blob.Reuser {
	if node == s.config.Self {
		return local{s}
	}
	return peerChunks.On(s.config.Peers, string(node))
}

// untilStalled gives a context for a transfer, which ends if that stands still.
func (s *Service) untilStalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, motion := pace.Watch(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	go motion.OnStall(ctx, transferLimit*s.config.Patience, func() { cancel(errStalled) })
	return ctx, func() { cancel(nil) }
}

var errStalled = errors.New("it stopped answering")

// local is this node's own chunks.
type local struct{ s *Service }

func (l local) PutChunk(_ context.Context, owner wire.Owner, hash wire.Hash, data []byte) error {
	c := store.Chunk{Owner: owner, Hash: hash}
	return l.stored(c, l.s.config.Store.PutChunk(c, data))
}

func (l local) ReuseChunk(_ context.Context, owner wire.Owner, hash wire.Hash) error {
	c := store.Chunk{Owner: owner, Hash: hash}
	return l.stored(c, l.s.config.Store.ReuseChunk(c))
}

func (l local) stored(c store.Chunk, err error) error {
	if err == nil {
		l.s.arrived(c)
	}
	return err
}

func (l local) GetChunk(_ context.Context, owner wire.Owner, hash wire.Hash) ([]byte, error) {
	return l.s.config.Store.ReadChunk(store.Chunk{Owner: owner, Hash: hash})
}

func (s *Service) setSuspect(node wire.NodeID, suspect bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if suspect {
		s.suspects[node] = time.Now()
	} else {
		delete(s.suspects, node)
	}
}

func (s *Service) isSuspect(node wire.NodeID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.suspects[node]) < suspectFor*s.config.Patience
}
