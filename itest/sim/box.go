package sim

import (
	"fmt"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

const (
	platform   = "linux/amd64"
	sharedDir  = "/shared"
	slotMemory = 100
)

// rare is a label that only some boxes have.
var rare = wire.Label{Key: "gpu", Value: "yes"}

// box is a machine. It outlasts its processes, and a wipe gives it a new node ID.
type box struct {
	w        *world
	index    int
	profile  raftfsm.Profile
	skew     time.Duration
	slowness int  // how many times as long its tasks take
	flaky    bool // tasks fail here that would not elsewhere
	scrapped bool // it never starts again

	disk    disk
	process *process // nil while it is down
}

// disk is what a box keeps between processes.
type disk struct {
	full     bool
	snapshot []byte
	outputs  []storedOutput
	markers  []wire.Attempt // of the attempts that an unclean stop cut short
}

func (w *world) newBox(index, zones int, founder bool) *box {
	slots := 1 + w.IntN(3)
	b := &box{w: w, index: index, slowness: 1, profile: raftfsm.Profile{
		Name: fmt.Sprintf("n%d", index+1), Platform: platform, Slots: slots, TaskMemory: int64(slots) * slotMemory,
		Labels:     []wire.Label{{Key: "zone", Value: fmt.Sprint(w.IntN(zones))}},
		AllowWrite: []string{sharedDir}, NoVote: !founder && w.chance(10),
	}}
	if index == 0 || w.chance(30) {
		b.profile.Labels = append(b.profile.Labels, rare)
	}
	if w.chance(30) {
		b.skew = w.upTo(2000*time.Hour) - 1000*time.Hour
	}
	b.wipe()
	w.boxes = append(w.boxes, b)
	return b
}

// boxOf returns the box that has that node's directory, or nil if it has been wiped.
func (w *world) boxOf(id wire.NodeID) *box {
	for _, b := range w.boxes {
		if b.profile.ID == id {
			return b
		}
	}
	return nil
}

func (b *box) String() string { return string(b.profile.ID) }

func (b *box) awake() bool { return b.process != nil && !b.process.frozen }

func (b *box) clock() time.Time { return time.Unix(1_800_000_000, 0).Add(b.skew + b.w.now) }

// wipe empties the directory of a box that is down.
func (b *box) wipe() {
	b.w.minted++
	b.profile.ID, b.disk = wire.NodeID(fmt.Sprintf("%s.%d", b.profile.Name, b.w.minted)), disk{}
}

// A demise is a way for a process to end.
type demise string

const (
	shutDown  demise = "shuts down"
	crash     demise = "crashes"
	powerLoss demise = "loses power" // no peer is told, and what was not synced is gone
)

// stop ends the box's process, if it has one, and starts another after a while.
func (b *box) stop(how demise, downFor time.Duration) {
	p := b.process
	if p == nil {
		return
	}
	b.w.note("%s %s", b, how)
	for _, t := range p.tasks {
		t.interrupted = true
		if how == crash && t.Task.Kind <= wire.ReduceTask {
			b.disk.markers = append(b.disk.markers, t.Attempt)
		}
	}
	if how == powerLoss {
		b.disk.outputs = slices.DeleteFunc(b.disk.outputs, func(storedOutput) bool { return b.w.chance(80) })
	} else {
		p.relink(nil)
		p.stepDown()
	}
	b.process = nil
	b.w.after(downFor, b.start)
}
