package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Job is what a user submitted: all the stages of a pipeline share one. Call [Cluster.SetJobs] after changing a field.
type Job struct {
	ID       wire.JobID
	Pool     string
	Priority int // from -2 to 2
	MaxSlots int // 0 for no limit
	Paused   bool
	Begun    bool // it keeps its place among the jobs that its pool lets run
	Ended    bool // it only has to be cleaned up, which no limit on jobs holds back, and which is worth no preemption
	Stages   []*Stage

	account
	pool     *pool
	weight   float64
	held     bool       // it is paused, or beyond its pool's limit on jobs
	attempts []*Attempt // oldest first
	claims   int
	waited   bool   // it has sat out its pool's timeout, which it need not do again
	passed   uint64 // the last round in which it could use no slot
}

// account is what a pool or a job has, and has had.
type account struct {
	running int // attempts that have not been told to stop, and claims: what counts toward its share
	holding int // all attempts, and claims: what counts toward its limit

	served  time.Duration // slot time, up to newcomerTime
	turn    uint64        // when it last got a slot
	starved time.Time     // since when it has been below its share; zero if it is not
}

// newcomerTime is the slot time within which a job or a pool may yet prove to be small.
const newcomerTime = 30 * time.Second

type pool struct {
	wire.Pool
	account
	jobs  []*Job // by priority, then arrival
	floor float64
	limit int
	need  int     // its demand, when that was last counted
	fair  float64 // its weight times the cluster's level
}

func (j *Job) count(running, holding int) {
	j.running, j.holding = j.running+running, j.holding+holding
	if p := j.pool; p != nil {
		p.running, p.holding = p.running+running, p.holding+holding
	}
}

// SetJobs says which jobs there are, and the settings of their pools.
func (c *Cluster) SetJobs(jobs []*Job, settings wire.Pools) {
	pools := map[string]*pool{}
	for _, p := range c.pools {
		for _, job := range p.jobs {
			job.pool = nil
		}
		pools[p.Name], p.jobs, p.running, p.holding = p, nil, 0, 0
	}
	for _, job := range jobs {
		p := pools[job.Pool]
		if p == nil {
			p = &pool{account: account{turn: c.turns}}
			pools[job.Pool] = p
		}
		if len(p.jobs) == 0 {
			p.Pool = settings.Named(job.Pool)
		}
		job.pool, job.weight, job.turn = p, math.Ldexp(1, job.Priority), cmp.Or(job.turn, c.turns)
		p.jobs, p.running, p.holding = append(p.jobs, job), p.running+job.running, p.holding+job.holding
	}
	c.pools = nil
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if p := pools[name]; len(p.jobs) > 0 {
			p.admit()
			c.pools = append(c.pools, p)
		}
	}
	c.resolveQuotas()
}

// admit puts the pool's jobs in order, and holds back those that may not run.
func (p *pool) admit() {
	slices.SortFunc(p.jobs, func(a, b *Job) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID)) })
	places := cmp.Or(p.MaxJobs, len(p.jobs))
	for _, job := range slices.SortedStableFunc(slices.Values(p.jobs), func(a, b *Job) int { return b.seniority() - a.seniority() }) {
		if job.held = !job.Ended && (job.Paused || places == 0); !job.held && !job.Ended {
			places--
		}
	}
}

// seniority keeps a job's place under a limit on jobs from going to a more urgent one that has yet to begin.
func (j *Job) seniority() int {
	switch {
	case j.holding > 0:
		return 2
	case j.Begun:
		return 1
	}
	return 0
}

// resolveQuotas turns the pools' settings into slots. Minimums that no longer fit shrink in proportion.
func (c *Cluster) resolveQuotas() {
	var sum float64
	for _, p := range c.pools {
		p.limit, p.fair = math.MaxInt, p.Weight*c.level
		if p.Max.Amount > 0 {
			p.limit = max(1, int(p.Max.Of(c.slots)))
		}
		p.floor = min(p.Min.Of(c.slots), float64(p.limit))
		sum += p.floor
	}
	if sum > float64(c.slots) {
		for _, p := range c.pools {
			p.floor *= float64(c.slots) / sum
		}
	}
}

// standing is how well off a pool or a job is. The lowest gets the next slot.
type standing struct {
	tier tier
	load float64
}

type tier uint8

const (
	belowMinimum tier = iota
	// owed has no slot, or a whole one less than its share. By load alone each light pool's share would be
	// rounded up, and a heavy pool would pay for them all.
	owed
	served
)

func (s standing) compare(other standing) int {
	if s.tier != other.tier {
		return cmp.Compare(s.tier, other.tier)
	}
	return cmp.Compare(s.load, other.load)
}

// standing gives the pool's, were it to run so many fewer tasks.
func (p *pool) standing(fewer int) standing {
	const roundingError = 1e-6
	switch running := float64(p.running - fewer); {
	case running < p.floor:
		return standing{belowMinimum, running / p.floor}
	case running <= 0 || running+1 <= p.fair+roundingError:
		return standing{owed, running / p.Weight}
	default:
		return standing{served, running / p.Weight}
	}
}

func (j *Job) standing(fewer int) standing {
	return standing{served, float64(j.running-fewer) / j.weight}
}

// before decides between two of equal standing. They take turns, so that none starves when there are more of them
// than slots, except that a newcomer with nothing goes first: it may be done before the other has ended one task.
func (a *account) before(other *account) bool {
	if a.running == 0 && a.served != other.served {
		return a.served < other.served
	}
	return a.turn < other.turn
}

// next returns the job whose turn it is, among those that have not been passed over in this round and are so.
func (c *Cluster) next(so func(*Job) bool) *Job {
	var first *Job
	var lowest standing
	for _, p := range c.pools {
		s := p.standing(0)
		if order := s.compare(lowest); first != nil && (order > 0 || order == 0 && !p.before(&first.pool.account)) {
			continue
		}
		if job := p.next(c.round, so); job != nil {
			first, lowest = job, s
		}
	}
	return first
}

func (p *pool) next(round uint64, so func(*Job) bool) *Job {
	var first *Job
	for _, job := range p.jobs {
		if first != nil {
			if order := job.standing(0).compare(first.standing(0)); order > 0 || order == 0 && !job.before(&first.account) {
				continue
			}
		}
		if job.passed != round && so(job) {
			if first = job; p.FIFO {
				break
			}
		}
	}
	return first
}

// Held reports whether the job is paused, or beyond its pool's limit on jobs.
func (j *Job) Held() bool { return j.held }

// Waiting counts the job's tasks that could start, were there slots.
func (j *Job) Waiting() int {
	n := 0
	for _, stage := range j.Stages {
		n += stage.Queue.Len()
	}
	return n
}

// mayGrow reports whether the job's own limits let it have another slot.
func (j *Job) mayGrow() bool { return !j.held && (j.MaxSlots == 0 || j.holding < j.MaxSlots) }

// wants reports whether the job would take another slot, whatever its pool's limit.
func (j *Job) wants() bool { return j.mayGrow() && j.Waiting() > j.claims }

func (p *pool) mayGrow() bool { return p.holding < p.limit }
