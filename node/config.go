package node

import (
	"cmp"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/location/s3store"
)

// DefaultPatience suits a LAN, or a VPN with round trips of some tens of milliseconds.
const DefaultPatience = 500 * time.Millisecond

// MinPatience is the least [Config.Patience].
const MinPatience = 50 * time.Millisecond

// Limits on a node's settings.
const (
	minMemory = 64 << 20
	maxSlots  = 1024
)

// Config is a node's settings. A zero field takes its default.
type Config struct {
	Dir               string
	Listen, Advertise string
	Name              string
	Token             *trust.Token // by default the one in Dir, or a new one for a new cluster

	Found  bool     // start a new cluster if Dir belongs to none
	Seeds  []string // or else join through these,
	Expect int      // founding one with them if that many empty nodes meet
	NoVote bool

	Labels            []wire.Label
	Slots             int   // by default one for each core
	Memory            int64 // for tasks and fetched blocks; by default half of the machine's
	Allow, AllowWrite []string
	S3                s3store.Config

	Patience time.Duration // Raft's election timeout, of which every network timeout is a multiple
	Log      *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Patience = cmp.Or(c.Patience, DefaultPatience)
	c.Slots = cmp.Or(c.Slots, runtime.GOMAXPROCS(0))
	c.Memory = cmp.Or(c.Memory, max(minMemory, machineMemory()/2))
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	switch {
	case c.Patience < MinPatience:
		return c, wire.Errorf(wire.Invalid, "a patience of %s is too short", c.Patience).Fix("Give --patience %s or more.", MinPatience)
	case c.Slots < 1 || c.Slots > maxSlots:
		return c, wire.Errorf(wire.Invalid, "a node cannot have %d slots", c.Slots).Fix("Give --slots from 1 to %d.", maxSlots)
	case c.Memory < minMemory:
		return c, wire.Errorf(wire.Invalid, "%s of memory is too little to run a task", humanize.IBytes(uint64(max(c.Memory, 0)))).
			Fix("Give --memory %s or more.", humanize.IBytes(minMemory))
	}
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return c, err
	}
	if c.Allow, err = allowedDirs("--allow", c.Allow); err != nil {
		return c, err
	}
	c.AllowWrite, err = allowedDirs("--allow-write", c.AllowWrite)
	return c, err
}

func allowedDirs(flag string, paths []string) ([]string, error) {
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

// shuffleMemory is the share of the budget for blocks that are fetched ahead. Tasks have the rest.
func (c Config) shuffleMemory() int64 { return c.Memory / 4 }

// linger is how long a node keeps a program that no job uses, so that the next job of a series need not send it.
func (c Config) linger() time.Duration { return 20 * c.Patience }

// machineMemory gives the memory that this process's machine, container or service has.
func machineMemory() int64 {
	total := min(physicalMemory(), cgroupLimit(os.DirFS("/")))
	if strconv.IntSize == 32 {
		total = min(total, 2<<30) // the address space would run out first
	}
	return total
}

// cgroupLimit gives the tightest limit on the memory of this process's control group and those above it, in either version.
func cgroupLimit(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // a system without it sets no limit
	for line := range strings.Lines(string(groups)) {
		_, entry, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(entry, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for dir := path.Join(mount, group); wire.Within(dir, mount); dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(dir, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				least = min(least, limit)
			}
		}
	}
	return least
}
