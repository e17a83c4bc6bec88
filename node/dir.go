package node

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/membership"
	"mrnode/raftfsm"
)

func stateDir(dir string) string { return filepath.Join(dir, "state") }
func raftDir(dir string) string  { return filepath.Join(stateDir(dir), "raft") }

// checkDirIsOurs keeps a new node from taking someone's folders for its own, and sweeping them.
func checkDirIsOurs(dir string) error {
	if _, err := os.Stat(raftDir(dir)); err == nil {
		return nil
	}
	if membership.HoldsMember(stateDir(dir)) {
		return nil // it stopped between joining and opening its log
	}
	for _, name := range []string{"chunks", "shuffle", "logs", "work"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return wire.Errorf(wire.Conflict, "%q is not a node's directory, yet has a %q that a node would delete from", dir, name).
				Fix("Give --dir a new or empty directory.")
		}
	}
	return nil
}

// Recovery is what [Recover] found.
type Recovery struct {
	Name    string
	Epoch   uint64
	Jobs    int
	LastJob wire.JobID // whatever came after it is lost
	Dropped []string   // the other members, which must be emptied before they join again
}

// Recover makes the stopped node in dir the only member of its cluster, at a new epoch that refuses the old members.
func Recover(dir string, log *slog.Logger) (Recovery, error) {
	var state *raftfsm.State
	identity, err := membership.RaiseEpoch(stateDir(dir), func(old membership.Identity) (err error) {
		state, err = raftfsm.Recover(raftDir(dir), old.ID, log)
		return err
	})
	if err != nil {
		return Recovery{}, err
	}
	recovery := Recovery{Name: identity.Name, Epoch: identity.Epoch, Jobs: len(state.Jobs), LastJob: state.LastJob}
	for _, member := range state.Members {
		if member.ID != identity.ID {
			recovery.Dropped = append(recovery.Dropped, member.Name)
		}
	}
	slices.Sort(recovery.Dropped)
	return recovery, nil
}
