package node

import (
	"cmp"
	"log/slog"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/location/s3store"
	"mrnode/node/membership"
)

// DefaultPatience suits a LAN, or a VPN with round trips of some tens of milliseconds.
const DefaultPatience = 500 * time.Millisecond

// MinPatience is the least [Config.Patience].
const MinPatience = 50 * time.Millisecond

// Limits on a node's settings.
const (
	minMemory    = 64 << 20
	maxSlots     = 1024
	minQuota     = 32 << 20
	minFree      = 16 << 20 // what Raft and a closing database need
	minBandwidth = 64 << 10

	// These go into the log, with the node's profile.
	maxLabels = 64
	maxLabel  = 512  // bytes of a key and its value
	maxPaths  = 1024 // of one flag
)

// Config is a node's settings. A zero field takes its default.
type Config struct {
	Dir               string
	Listen, Advertise string
	Name              string
	Tokens            []trust.Token // the first is used and all are accepted; by default those in Dir, or a new one for a new cluster
	TokenFile         string        // where they came from, if from a file

	Found  bool     // start a new cluster if Dir belongs to none
	Seeds  []string // or else join through these,
	Expect int      // founding one with them if that many empty nodes meet
	NoVote bool

	Labels            []wire.Label
	Slots             int   // by default one for each core that the cgroup allows, as far as Memory goes
	Memory            int64 // for tasks and fetched blocks; by default half of the machine's
	Allow, AllowWrite []string
	S3                s3store.Config

	Scratch   []string // for map output and attempts' files, in turn; by default Dir
	DiskQuota int64    // for those and chunks together; by default none
	MinFree   int64    // left free on each disk; by default a fiftieth of it, from 24 to 512 MiB
	Bandwidth int64    // bytes a second each way, for map output and chunks together; by default no cap

	Patience time.Duration // Raft's election timeout, of which every network timeout is a multiple
	Version  string        // of the release, for show
	Log      *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Patience = cmp.Or(c.Patience, DefaultPatience)
	c.Memory = cmp.Or(c.Memory, max(minMemory, min(machineMemory(), addressable)/2))
	c.Slots = cmp.Or(c.Slots, int(max(min(int64(runtime.GOMAXPROCS(0)), (c.Memory-c.shuffleMemory())/wire.MinTaskMemory, maxSlots), 1)))
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	switch {
	case c.Patience < MinPatience:
		return c, wire.Errorf(wire.Invalid, "a patience of %s is too short", c.Patience).Fix("Give --patience %s or more.", MinPatience)
	case c.Slots < 1 || c.Slots > maxSlots:
		return c, wire.Errorf(wire.Invalid, "a node cannot have %d slots", c.Slots).Fix("Give --slots from 1 to %d.", maxSlots)
	case c.Memory < minMemory:
		return c, wire.Errorf(wire.Invalid, "%s of memory is too little to run a task", humanize.IBytes(uint64(max(c.Memory, 0)))).
			Fix("Give --memory %s or more.", humanize.IBytes(minMemory))
	case len(c.Labels) > maxLabels:
		return c, wire.Errorf(wire.Invalid, "a node cannot have %d labels", len(c.Labels)).Fix("Give --label at most %d times.", maxLabels)
	}
	for _, label := range c.Labels {
		if len(label.Key)+len(label.Value) > maxLabel {
			return c, wire.Errorf(wire.Invalid, "the --label %.40q is too long", label.Key).Fix("Keep a key and its value within %d bytes.", maxLabel)
		}
	}
	err := cmp.Or(atLeast("--disk-quota", c.DiskQuota, minQuota), atLeast("--min-free", c.MinFree, minFree), atLeast("--bandwidth", c.Bandwidth, minBandwidth))
	if err != nil {
		return c, err
	}
	if c.Scratch, err = absoluteDirs("--scratch", c.Scratch); err != nil {
		return c, err
	}
	c.Scratch = slices.Compact(slices.Sorted(slices.Values(c.Scratch)))
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return c, err
	}
	if c.Allow, err = absoluteDirs("--allow", c.Allow); err != nil {
		return c, err
	}
	c.AllowWrite, err = absoluteDirs("--allow-write", c.AllowWrite)
	return c, err
}

// atLeast checks a size that may be left out.
func atLeast(flag string, size, least int64) error {
	if size == 0 || size >= least {
		return nil
	}
	return wire.Errorf(wire.Invalid, "%s cannot be as little as %s", flag, humanize.IBytes(uint64(max(size, 0)))).
		Fix("Give %s or more.", humanize.IBytes(uint64(least)))
}

func absoluteDirs(flag string, paths []string) ([]string, error) {
	if len(paths) > maxPaths {
		return nil, wire.Errorf(wire.Invalid, "%s has %d paths, and the limit is %d", flag, len(paths), maxPaths).Fix("Name fewer directories.")
	}
	var dirs []string
	for _, given := range paths {
		if given == "" {
			return nil, wire.Errorf(wire.Invalid, "%s has an empty path", flag).Fix("Name a directory.")
		}
		dir, err := filepath.Abs(given)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// secrets gives the files that hold the node's token and keys.
func (c Config) secrets() []string {
	return append([]string{c.TokenFile, membership.TokenPath(stateDir(c.Dir))}, c.S3.Files()...)
}

// shuffleMemory is the share of the budget for blocks that are fetched ahead. Tasks have the rest.
func (c Config) shuffleMemory() int64 { return c.Memory / 4 }

// linger is how long a node keeps a program that no job uses, so that the next job of a series need not send it.
func (c Config) linger() time.Duration { return 20 * c.Patience }

// scratchDirs gives the node a directory of its own in each of Scratch, which several nodes may share.
func (c Config) scratchDirs(id wire.NodeID) []string {
	var dirs []string
	for _, dir := range c.Scratch {
		dirs = append(dirs, filepath.Join(dir, "mrnode-"+string(id)))
	}
	return dirs
}

// addressable is as much memory as a process can use, which on 32 bits may be less than its machine has.
const addressable int64 = math.MaxInt

// machineMemory gives the memory that this process's machine, container or service has.
func machineMemory() int64 {
	total, _ := memlimit.FromSystem() // without it the budget is the least there can be
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
}
