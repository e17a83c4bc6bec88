package raftfsm

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

const patience = 500 * time.Millisecond

// pipes is a listener in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipes() *pipes { return &pipes{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (p *pipes) Addr() net.Addr { return nodeAddr("") }
func (p *pipes) Close() error   { p.once.Do(func() { close(p.closed) }); return nil }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// standby is a follower that keeps nothing but how far it has come, and the link to it.
type standby struct {
	away, frozen atomic.Bool
	refusals     atomic.Int32 // of the next batches, each after a pause
	perByte      atomic.Int64 // the link's nanoseconds

	last  atomic.Uint64
	beats atomic.Int32
}

// link is the leader's end of a connection to a standby.
type link struct {
	net.Conn
	to *standby
}

func (l link) Write(p []byte) (int, error) {
	if l.to.away.Load() {
		return 0, io.ErrClosedPipe
	}
	time.Sleep(time.Duration(int64(len(p)) * l.to.perByte.Load()))
	return l.Conn.Write(p)
}

func (s *standby) answer(call raft.RPC) {
	request := call.Command.(*raft.AppendEntriesRequest)
	reply := &raft.AppendEntriesResponse{Term: request.Term, LastLog: s.last.Load(), Success: request.PrevLogEntry <= s.last.Load(), NoRetryBackoff: true}
	switch n := len(request.Entries); {
	case s.frozen.Load():
		return
	case n == 0 && request.PrevLogEntry == 0:
		s.beats.Add(1)
	case n == 0 || !reply.Success:
	case s.refusals.Add(-1) >= 0:
		time.Sleep(patience / 10)
		reply.Success = false
	default:
		s.last.Store(request.Entries[n-1].Index)
	}
	call.Respond(reply, nil)
}

// withStandby runs a test on virtual time, with a sole voter whose standby has caught up.
func withStandby(t *testing.T, test func(*testing.T, *Log, *standby, <-chan error)) {
	synctest.Test(t, func(t *testing.T) {
		s, incoming, broken := &standby{}, newPipes(), make(chan error, 1)
		far := raft.NewNetworkTransport(network{LogConfig{Listener: incoming}, t.Context()}, 1, time.Hour, io.Discard)
		defer far.Close()
		go func() {
			for {
				select {
				case call := <-far.Consumer():
					s.answer(call)
				case <-t.Context().Done():
					return
				}
			}
		}()
		dial := func(context.Context, wire.NodeID) (net.Conn, error) {
			if s.away.Load() {
				return nil, errors.New("away")
			}
			near, other := net.Pipe()
			incoming.conns <- other
			return link{near, s}, nil
		}
		log, err := OpenLog(LogConfig{ID: "a", Founders: []wire.NodeID{"a"}, Patience: patience, Logger: quiet, Listener: newPipes(), Dial: dial},
			NewMachine(func(err error) { broken <- err }))
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		<-log.Leading()
		if err := log.ChangeSeat(t.Context(), SeatChange{AddStandby, "b"}); err != nil {
			t.Fatal(err)
		}
		s.catchesUp(t, log, 10*patience)
		test(t, log, s, broken)
	})
}

func (s *standby) catchesUp(t *testing.T, log *Log, within time.Duration) {
	t.Helper()
	if time.Sleep(within); s.last.Load() != log.raft.LastIndex() {
		t.Fatalf("after %s the standby has %d entries of %d", within, s.last.Load(), log.raft.LastIndex())
	}
}

// commit appends an entry of about that size.
func commit(t *testing.T, log *Log, size int) {
	t.Helper()
	if _, err := log.Commit(t.Context(), Command{RemovePool: new(strings.Repeat("x", size))}); err != nil {
		t.Fatal(err)
	}
}

func TestAFollowerThatRefusedABatchIsSentTheNext(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, _ <-chan error) {
		for range 20 {
			s.refusals.Store(1)
			for range 5 {
				commit(t, log, 1)
				synctest.Wait()
			}
			s.catchesUp(t, log, 10*patience)
		}
	})
}

func TestAFollowerThatWasLongAwayCatchesUpAtOnce(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, _ <-chan error) {
		for range 3 {
			s.away.Store(true)
			commit(t, log, 1)
			time.Sleep(time.Minute)
			s.away.Store(false)
			s.catchesUp(t, log, patience)
		}
	})
}

func TestALargeBatchCrossesASlowLink(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, _ <-chan error) {
		s.perByte.Store(int64(time.Second / 100_000))
		for range 8 {
			commit(t, log, wire.MaxSpecSize)
		}
		s.catchesUp(t, log, 30*time.Second)
	})
}

func TestAnIdleLeaderBeatsLessOften(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, _ <-chan error) {
		count := func() int32 {
			s.beats.Store(0)
			time.Sleep(20 * patience)
			return s.beats.Load()
		}
		time.Sleep(idlePatiences * patience)
		idle := count()
		commit(t, log, 1)
		if busy := count(); idle < 2*20 || idle > 3*busy/5 {
			t.Errorf("in 20 patiences it beat %d times while idle, and %d times after an entry", idle, busy)
		}
	})
}

func TestALeaderStopsAndDoesNotSendARottedEntry(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, broken <-chan error) {
		had := s.last.Load()
		s.away.Store(true)
		commit(t, log, 1)
		synctest.Wait()
		commit(t, log, 1)
		var entry raft.Log
		if err := log.storage.log.GetLog(log.raft.LastIndex(), &entry); err != nil {
			t.Fatal(err)
		}
		entry.Data[headerSize] ^= 1
		s.away.Store(false)
		if err := <-broken; !wire.HasCode(err, wire.DiskFault) || s.last.Load() > had+1 {
			t.Errorf("it stopped with %v, and the standby went from entry %d to %d", err, had, s.last.Load())
		}
	})
}

func TestClosingDoesNotWaitForAFrozenFollower(t *testing.T) {
	withStandby(t, func(t *testing.T, log *Log, s *standby, _ <-chan error) {
		s.frozen.Store(true)
		time.Sleep(patience)
		began := time.Now()
		if err := log.Close(); err != nil || time.Since(began) > 0 {
			t.Errorf("it took %s: %v", time.Since(began), err)
		}
	})
}

func TestAVoteIsAskedOfAPeerThatHasRestartedSinceTheLastCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		incoming, opened := newPipes(), make(chan net.Conn, 100)
		far := raft.NewNetworkTransport(network{LogConfig{Listener: incoming}, t.Context()}, 1, time.Hour, io.Discard)
		defer far.Close()
		var away atomic.Bool
		var dials atomic.Int32
		c := newCourier(t.Context(), LogConfig{Patience: patience, Listener: newPipes(), Dial: func(context.Context, wire.NodeID) (net.Conn, error) {
			if dials.Add(1); away.Load() {
				return nil, errors.New("away")
			}
			near, other := net.Pipe()
			incoming.conns <- other
			opened <- other
			return near, nil
		}}, nil, io.Discard)
		defer c.Close()
		for _, ask := range []func() error{
			func() error { return c.RequestVote("b", "b", &raft.RequestVoteRequest{}, &raft.RequestVoteResponse{}) },
			func() error {
				return c.RequestPreVote("b", "b", &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{})
			},
		} {
			askAtOnce := func(calls int) {
				for range calls {
					go func() {
						if err := ask(); err != nil {
							t.Error(err)
						}
					}()
				}
				synctest.Wait()
				for range calls {
					select {
					case call := <-far.Consumer():
						call.Respond(struct{}{}, nil)
					default:
					}
					synctest.Wait()
				}
			}
			restart := func() {
				for len(opened) > 0 {
					(<-opened).Close()
				}
			}
			askAtOnce(pooled)
			restart()
			askAtOnce(1)

			restart()
			away.Store(true)
			if dials.Store(0); ask() == nil || dials.Load() != 1 {
				t.Errorf("a peer that is away was dialed %d times", dials.Load())
			}
			away.Store(false)
		}
	})
}
