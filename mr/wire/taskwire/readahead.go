package taskwire

const (
	noRun        = -1
	maxDepth     = 8 // blocks that one run is read ahead
	minReadAhead = 2 * slabSize
	maxReadAhead = 16 << 20
)

// readAhead decides which of a reduce's blocks to ask for before the engine needs them,
// and keeps those that have come. It does no I/O.
type readAhead struct {
	runs   []runState
	depth  int   // blocks to stay ahead in each run
	budget int64 // bounds held
	held   int64 // estimated bytes that were asked for and not yet taken
	owed   int   // blocks that were asked for and have not come

	drawn     []int // runs that the engine took a block from, and that are to be topped up
	untouched int   // the first run that was not yet read ahead; merges open their runs in order
}

type runState struct {
	unasked   int
	ahead     int   // blocks that were asked for and not yet taken
	blockSize int64 // on average
	arrived   [][]byte
}

func newReadAhead(runs []Run, memory int64) readAhead {
	r := readAhead{runs: make([]runState, len(runs)), budget: min(max(memory/16, minReadAhead), maxReadAhead)}
	r.depth = min(max(int(r.budget/2/BlockSize)/max(len(runs), 1), 1), maxDepth)
	for i, run := range runs {
		r.runs[i] = runState{unasked: run.Blocks, blockSize: fragmentHeader + run.Bytes/int64(max(run.Blocks, 1))}
	}
	return r
}

func (r *readAhead) finished(run int) bool { return r.runs[run].unasked+r.runs[run].ahead == 0 }

func (r *readAhead) has(run int) bool { return len(r.runs[run].arrived) > 0 }

// ask lists a run for each block to ask for now. The needed run comes first, whatever the budget.
func (r *readAhead) ask(needed int) []int {
	var list []int
	askOne := func(run int) {
		s := &r.runs[run]
		s.unasked--
		s.ahead++
		r.held += s.blockSize
		r.owed++
		list = append(list, run)
	}
	// topUp reports whether the run got its due. Huge blocks wait until they are needed, and hold up no others.
	topUp := func(run int, budget int64) bool {
		for s := &r.runs[run]; s.unasked > 0 && s.ahead < r.depth && s.blockSize <= r.budget/4; askOne(run) {
			if r.held+s.blockSize > budget {
				return false
			}
		}
		return true
	}
	if needed != noRun && r.runs[needed].ahead == 0 {
		askOne(needed)
	}
	for len(r.drawn) > 0 && topUp(r.drawn[0], r.budget) {
		r.drawn = r.drawn[1:]
	}
	// Runs that a later pass will merge leave half the budget to those being merged now.
	budget := r.budget / 2
	if needed >= r.untouched {
		r.untouched, budget = needed, r.budget
	}
	for r.untouched < len(r.runs) && topUp(r.untouched, budget) {
		r.untouched++
	}
	return list
}

func (r *readAhead) arrive(run int, block []byte) {
	r.runs[run].arrived = append(r.runs[run].arrived, block)
	r.owed--
}

func (r *readAhead) take(run int) []byte {
	s := &r.runs[run]
	block := s.arrived[0]
	s.arrived[0] = nil
	s.arrived = s.arrived[1:]
	s.ahead--
	r.held -= s.blockSize
	r.drawn = append(r.drawn, run)
	return block
}
