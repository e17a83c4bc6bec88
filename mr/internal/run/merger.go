package run

import (
	"math"
	"math/bits"
	"strings"
)

// parked is the prefix of a run that has nothing more in the current partition. No key has it.
const parked Prefix = math.MaxUint64

// undecided is the prefix of every key under an [Order], so that each match is a tie.
const undecided Prefix = PrefixSize + 1

// Merger reads runs as one, key by key. A key's values come in the order of the runs.
// What it returns stays valid, since it points into memory that never changes.
type Merger struct {
	// Partition and Key are set by [Merger.NextKey].
	Partition int
	Key       string

	width   Width
	cursors []cursor
	tree    []contender // a loser tree: the winner at 0, and the leaf of run i at len(tree)+i
	heads   Table       // each run's key, or nil if bytes order them
	more    bool        // the winner has the current key
	err     error
}

type contender struct {
	prefix Prefix
	run    int
}

// NewMerger starts to read runs whose keys are in the order of their bytes. The caller closes them.
func NewMerger(width Width, runs []Run) *Merger {
	m := &Merger{width: width, cursors: make([]cursor, 0, len(runs))}
	for i := 0; i < len(runs) && m.err == nil; i++ {
		m.cursors, m.err = appendCursors(m.cursors, runs[i])
	}
	m.tree = make([]contender, max(len(m.cursors), 1))
	m.tree[0].prefix = parked
	return m
}

// Err says why the keys or values ended early, if they did.
func (m *Merger) Err() error { return m.err }

// NextKey moves to the next key, past any values that were not read.
func (m *Merger) NextKey() bool {
	for m.more {
		m.NextValues()
	}
	if m.tree[0].prefix == parked && !m.nextPartition() || m.err != nil {
		return false
	}
	m.Key, m.more = m.cursors[m.tree[0].run].key, true
	return true
}

// StartGroup makes the key that [Merger.NextKey] has just given the first of a group. It needs [Merging.Grouped].
func (m *Merger) StartGroup() { m.heads.StartGroup(m.tree[0].run) }

// InGroup reports whether the key that [Merger.NextKey] has just given belongs to that group.
func (m *Merger) InGroup() bool { return m.heads.InGroup(m.tree[0].run) }

// More reports whether the current key has values that were not read.
func (m *Merger) More() bool { return m.more }

// NextValues gives more of the current key's values, and none after the last.
func (m *Merger) NextValues() Values {
	if !m.more {
		return Values{}
	}
	last := m.tree[0]
	values := m.cursors[last.run].values
	winner := m.advance(last.run)
	for node := (len(m.tree) + last.run) / 2; node > 0; node /= 2 {
		rival := m.tree[node]
		_, wins := bits.Sub64(uint64(rival.prefix), uint64(winner.prefix), 0)
		if rival.prefix == winner.prefix && m.winsTie(rival, winner) {
			wins = 1
		}
		// They are swapped without a branch, which would be mispredicted every other time.
		prefixes, runs := (rival.prefix^winner.prefix)&-Prefix(wins), (rival.run^winner.run)&-int(wins)
		m.tree[node] = contender{rival.prefix ^ prefixes, rival.run ^ runs}
		winner = contender{winner.prefix ^ prefixes, winner.run ^ runs}
	}
	m.tree[0] = winner
	m.more = winner.prefix == last.prefix && (last.prefix.Whole() || m.cursors[winner.run].key == m.Key) && m.err == nil
	return values
}

// advance moves a run to its next group within the partition.
func (m *Merger) advance(run int) contender {
	c := &m.cursors[run]
	if c.rest == "" && c.partition == m.Partition && m.err == nil {
		m.err = c.fetch()
	}
	if c.partition != m.Partition || m.err != nil {
		return contender{parked, run}
	}
	prefix, ok := c.parse(m.width)
	c.prefetch()
	if !ok {
		m.err, prefix = errMalformed, parked
	} else if m.heads != nil {
		m.heads.Set(run, c.key)
		prefix = undecided
	}
	return contender{prefix, run}
}

// winsTie reports whether a comes before b, which has the same prefix.
func (m *Merger) winsTie(a, b contender) bool {
	if !a.prefix.Whole() && a.prefix != parked {
		if m.heads != nil {
			if order := m.heads.Compare(a.run, b.run); order != 0 {
				return order < 0
			}
		}
		if order := strings.Compare(m.cursors[a.run].key, m.cursors[b.run].key); order != 0 {
			return order < 0
		}
	}
	return a.run < b.run
}

func (m *Merger) nextPartition() bool {
	m.Partition = ended
	for i := range m.cursors {
		m.Partition = min(m.Partition, m.cursors[i].partition)
	}
	if m.Partition == ended || m.err != nil {
		return false
	}
	m.tree[0] = m.play(1)
	return true
}

// play fills the tree below node, and returns its winner.
func (m *Merger) play(node int) contender {
	if node >= len(m.tree) {
		return m.advance(node - len(m.tree))
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && m.winsTie(loser, winner) {
		winner, loser = loser, winner
	}
	m.tree[node] = loser
	return winner
}
