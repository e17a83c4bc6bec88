package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

// LogConfig says how a node takes part in Raft.
type LogConfig struct {
	ID       wire.NodeID
	Founders []wire.NodeID // the first voters, if this node is one; used only while the log is empty
	Patience time.Duration // the election timeout
	Logger   *slog.Logger

	// Without these the log is in memory and has no peers.
	Dir      string
	Listener net.Listener
	Dial     func(context.Context, wire.NodeID) (net.Conn, error)
}

// Log is this node's Raft. Every node has one, and it is idle until the leader gives the node a seat.
type Log struct {
	raft     *raft.Raft
	storage  *storage
	patience time.Duration
	hangUp   context.CancelFunc
}

// OpenLog starts Raft, which applies committed entries to machine.
func OpenLog(config LogConfig, machine *Machine) (*Log, error) {
	output := debugOutput(config.Logger)
	storage, err := openStorage(config.Dir, output)
	if err != nil {
		return nil, err
	}
	open, hangUp := context.WithCancel(context.Background())
	var transport interface {
		raft.Transport
		raft.WithClose
	}
	if config.Listener == nil {
		_, transport = raft.NewInmemTransport(raft.ServerAddress(config.ID))
	} else {
		transport = newCourier(open, config, machine, output)
	}
	settings := raftSettings(config.ID, config.Patience, output)
	if len(config.Founders) > 0 {
		err = raft.BootstrapCluster(settings, storage.log, founding{storage.stable}, storage.snapshots, transport, votersOnly(config.Founders))
	}
	log := &Log{storage: storage, patience: config.Patience, hangUp: hangUp}
	if err == nil || errors.Is(err, raft.ErrCantBootstrap) {
		log.raft, err = raft.NewRaft(settings, machine, storage.log, storage, storage.snapshots, transport)
	}
	if err != nil {
		hangUp()
		return nil, errors.Join(fmt.Errorf("start Raft: %w", err), transport.Close(), storage.close())
	}
	if c, ok := transport.(*courier); ok {
		c.raft.Store(log.raft)
	}
	if voters, _ := log.Seats(); slices.Equal(voters, []wire.NodeID{config.ID}) {
		log.campaign()
	}
	return log, nil
}

// founding lets a bootstrap that was cut short be done again. Raft saves term 1 before the first entry,
// and would take that term alone for a cluster: one with no voters, which never elects anyone.
type founding struct{ raft.StableStore }

func (f founding) GetUint64(key []byte) (uint64, error) {
	term, err := f.StableStore.GetUint64(key)
	if term == 1 {
		term = 0
	}
	return term, err
}

// debugOutput takes Raft's own messages. It reports each failed heartbeat as an error, so they are all for debugging.
func debugOutput(logger *slog.Logger) io.Writer {
	return slog.NewLogLogger(logger.Handler(), slog.LevelDebug).Writer()
}

func raftLogger(output io.Writer) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Output: output, Level: hclog.Info})
}

func raftSettings(id wire.NodeID, patience time.Duration, output io.Writer) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(id)
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = patience, patience, patience
	settings.CommitTimeout = 2 * patience // only the leader reads the state, so followers may learn of commits late
	settings.ShutdownOnRemove = false
	settings.BatchApplyCh = true
	settings.SnapshotInterval, settings.SnapshotThreshold, settings.TrailingLogs = 5*time.Second, 2048, 1024
	settings.Logger = raftLogger(output)
	return settings
}

func votersOnly(ids []wire.NodeID) raft.Configuration {
	var configuration raft.Configuration
	for _, id := range ids {
		configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return configuration
}

// campaign spares a sole voter its election timeout: lowering that fires the follower's timer at once.
func (l *Log) campaign() {
	usual := l.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout += time.Millisecond
	longer.ElectionTimeout += time.Millisecond
	_ = l.raft.ReloadConfig(longer) // both are valid, and a failure would only cost the timeout
	_ = l.raft.ReloadConfig(usual)
}

// Close stops Raft and closes its files.
func (l *Log) Close() error {
	l.storage.stopRetrying()
	stopped := l.raft.Shutdown()
	l.hangUp()
	return errors.Join(stopped.Error(), l.storage.close())
}

// Leading yields true each time that this node is elected, and false when it steps down. It has one reader.
func (l *Log) Leading() <-chan bool { return l.raft.LeaderCh() }

// Term gives the current term, and whether this node leads in it.
func (l *Log) Term() (term uint64, leading bool) {
	term = l.raft.CurrentTerm()
	return term, l.raft.State() == raft.Leader && l.raft.CurrentTerm() == term
}

// Followed gives the index of the last entry here, or zero if no leader is sending any.
func (l *Log) Followed() uint64 {
	if l.raft.State() != raft.Leader && time.Since(l.raft.LastContact()) > 2*l.patience {
		return 0
	}
	return l.raft.LastIndex()
}

// Commit appends commands as one entry and returns their results. After an error they may or may not take effect.
func (l *Log) Commit(ctx context.Context, commands ...Command) ([]Result, error) {
	entry := seal(Entry{UnixNano: time.Now().UnixNano(), Commands: commands})
	future := l.raft.Apply(entry, 10*l.patience)
	if err := await(ctx, future); err != nil {
		return nil, err
	}
	results, ok := future.Response().([]Result)
	if !ok {
		return nil, errors.New("the state machine has halted")
	}
	return results, nil
}

// Barrier returns once this node has proved that it leads, and has applied all that was committed before the call.
func (l *Log) Barrier(ctx context.Context) error {
	return await(ctx, l.raft.Barrier(10*l.patience))
}

// await adds a deadline to a future, which has none once it is queued.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return wire.Errorf(wire.Unavailable, "the log could not be written: %v", err)
	}
	return nil
}
