package wire

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Pool is a set of jobs with one share of the cluster's slots.
type Pool struct {
	Name         string        `msgpack:"name"`
	Weight       float64       `msgpack:"weight"`
	Min          Quota         `msgpack:"min"`
	Max          Quota         `msgpack:"max"` // zero for no limit
	FIFO         bool          `msgpack:"fifo"`
	MaxJobs      int           `msgpack:"max_jobs"`      // 0 for no limit
	PreemptAfter time.Duration `msgpack:"preempt_after"` // 0 for never
	Default      bool          `msgpack:"default"`       // it takes the jobs that name no pool
}

// AnyPool names the settings of every pool that has none of its own.
const AnyPool = "*"

// maxPools bounds the pools that have settings of their own.
const maxPools = 1000

// Quota is a number of slots, or a percentage of the cluster's.
type Quota struct {
	Amount  float64 `msgpack:"amount"`
	Percent bool    `msgpack:"percent"`
}

// Of gives the quota in a cluster of so many slots.
func (q Quota) Of(slots int) float64 {
	if q.Percent {
		return q.Amount * float64(slots) / 100
	}
	return q.Amount
}

func (q Quota) String() string {
	text := strconv.FormatFloat(q.Amount, 'f', -1, 64)
	if q.Percent {
		return text + "%"
	}
	return text
}

// PoolSetting is one thing that "mrnode pools set" can change.
type PoolSetting struct {
	Name, Default, Help string
	parse               func(p *Pool, value string) error
}

// PoolSettings is the one table behind pools' defaults, validation and help.
var PoolSettings = []PoolSetting{
	{"weight", "1", "its share against that of other pools", (*Pool).parseWeight},
	{"min", "0", "slots, or a percentage of all, that it gets before weights count; lent out while it does not use them",
		func(p *Pool, v string) error { return p.Min.parse(v) }},
	{"max", "all", "slots, or a percentage of all, that it never exceeds", (*Pool).parseMax},
	{"order", "fair", "how its jobs share its slots: fair, or fifo by priority and then arrival", (*Pool).parseOrder},
	{"max-jobs", "all", "most jobs that it runs at once",
		func(p *Pool, v string) error { return parseIntOr(&p.MaxJobs, v, "all", 1_000_000) }},
	{"preempt-after", "30s", "how long it, or a job in it, stays below its share before it takes slots from others; or never", (*Pool).parsePreemptAfter},
	{"default", "false", "whether jobs that name no pool go here, and not to one for each user",
		func(p *Pool, v string) error { return parseBool(&p.Default, v) }},
}

// Set changes the setting of that name.
func (p *Pool) Set(name, value string) *Error {
	var names []string
	for _, setting := range PoolSettings {
		if setting.Name != name {
			names = append(names, setting.Name)
			continue
		}
		if err := setting.parse(p, value); err != nil {
			return Errorf(Invalid, "%s cannot be %.100q", name, value).Fix("Give %v.", err)
		}
		return nil
	}
	return Errorf(Invalid, "pools have no setting %.100q", name).Fix(`Did you mean %s? "mrnode pools set --help" lists them.`, Nearest(name, names))
}

func (p *Pool) parseWeight(text string) error {
	weight, err := strconv.ParseFloat(text, 64)
	if inRange := weight >= 0.001 && weight <= 1e6; err != nil || !inRange {
		return errors.New("a number from 0.001 to 1000000")
	}
	p.Weight = weight
	return nil
}

func (q *Quota) parse(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(number, 64)
	if valid := n >= 0 && (percent && n <= 100 || !percent && n <= 1e6 && n == math.Trunc(n)); err != nil || !valid {
		return errors.New("a whole number of slots, or a percentage up to 100%")
	}
	*q = Quota{Amount: math.Abs(n), Percent: percent && n > 0}
	return nil
}

func (p *Pool) parseMax(text string) error {
	var quota Quota
	if text != "all" && (quota.parse(text) != nil || quota.Amount == 0) {
		return errors.New("all, a whole number of slots from 1, or a percentage above 0% and up to 100%")
	}
	p.Max = quota
	return nil
}

func (p *Pool) parseOrder(text string) error {
	fifo := strings.EqualFold(text, "fifo")
	if !fifo && !strings.EqualFold(text, "fair") {
		return errors.New("fair or fifo")
	}
	p.FIFO = fifo
	return nil
}

func (p *Pool) parsePreemptAfter(text string) error {
	var after time.Duration
	if text != "never" && (parseDuration(&after, text) != nil || after == 0) {
		return errors.New("never, or a duration above zero such as 10s or 5m")
	}
	p.PreemptAfter = after
	return nil
}

// Pools is the pools that have settings of their own, by name. It is never changed in place.
type Pools []Pool

func (ps Pools) find(name string) (int, bool) {
	return slices.BinarySearchFunc(ps, name, func(p Pool, name string) int { return strings.Compare(p.Name, name) })
}

// Has reports whether the pool of that name has settings of its own.
func (ps Pools) Has(name string) bool {
	_, found := ps.find(name)
	return found
}

// Named gives the settings of any pool.
func (ps Pools) Named(name string) Pool {
	if i, found := ps.find(name); found {
		return ps[i]
	}
	var pool Pool
	if i, found := ps.find(AnyPool); found {
		pool = ps[i]
	} else {
		for _, setting := range PoolSettings {
			if err := setting.parse(&pool, setting.Default); err != nil {
				panic(err)
			}
		}
	}
	pool.Name = name
	return pool
}

// fallback names the pool that takes the jobs that name none, if there is one.
func (ps Pools) fallback() string {
	if i := slices.IndexFunc(ps, func(p Pool) bool { return p.Default }); i >= 0 {
		return ps[i].Name
	}
	return ""
}

// For names the pool of a job.
func (ps Pools) For(spec *JobSpec) string {
	if ps.Has(spec.Settings.Pool) {
		return spec.Settings.Pool
	}
	return cmp.Or(ps.fallback(), spec.Settings.Pool, spec.User, "anonymous")
}

// Admit refuses a job's setting of pool if that can't be obeyed. With a default pool, a name makes no new one.
func (ps Pools) Admit(name string) *Error {
	switch {
	case name == AnyPool:
		return Errorf(Invalid, "%s stands for every pool without settings, so no job can be in it", AnyPool).Fix(`"mrnode pools" lists the pools.`)
	case name != "" && !ps.Has(name) && ps.fallback() != "":
		return UnknownPool(name).Fix(`Leave it out to use %s, or make it with "mrnode pools set %s".`, ps.fallback(), name)
	}
	return nil
}

// UnknownPool is the error for a name that has no settings.
func UnknownPool(name string) *Error {
	return Errorf(NotFound, "no pool %.100q has been set up", name).Fix(`"mrnode pools" lists the pools.`)
}

// Without gives the pools but for one.
func (ps Pools) Without(name string) Pools {
	return slices.DeleteFunc(slices.Clone(ps), func(p Pool) bool { return p.Name == name })
}

// With gives the pools with one made or changed, or says why a cluster of so many slots could not honour that.
func (ps Pools) With(name string, changes []Param, slots int) (Pools, *Error) {
	if !IsPoolName(name) {
		return nil, Errorf(Invalid, "%.100q cannot name a pool", name).Fix("Give a name of up to %d bytes, other than auto, without spaces or =.", maxPoolName)
	}
	old := ps.Named(name)
	pool, others := old, ps.Without(name)
	for _, change := range changes {
		if err := pool.Set(change.Name, change.Value); err != nil {
			return nil, err
		}
	}
	// Minimums that no longer fit because nodes have left must not stand in the way of other changes.
	sameQuotas := pool.Min == old.Min && pool.Max == old.Max
	switch {
	case len(others) >= maxPools:
		return nil, Errorf(Invalid, "there are %d pools already, which is the limit", maxPools).Fix(`Remove one with "mrnode pools rm".`)
	case name == AnyPool && (pool.Default || pool.Min.Amount > 0):
		return nil, Errorf(Invalid, "%s stands for any number of pools, so it can have no minimum and cannot be the default", AnyPool).Fix("Name one pool.")
	case pool.Default && others.fallback() != "":
		return nil, Errorf(Conflict, "%s is the default pool already", others.fallback()).Fix(`Run "mrnode pools set %s default=false" first.`, others.fallback())
	case !sameQuotas && pool.Max.Amount > 0 && pool.Min.Of(slots) > pool.Max.Of(slots):
		return nil, Errorf(Invalid, "the minimum of %s, %s, would be above its maximum, %s, in this cluster of %d slots", name, pool.Min, pool.Max, slots).
			Fix("Change both at once.")
	}
	i, _ := others.find(name)
	changed := slices.Insert(others, i, pool)
	if pool.Min.Of(slots) > old.Min.Of(slots) {
		return changed, changed.checkMinimums(slots)
	}
	return changed, nil
}

func (ps Pools) checkMinimums(slots int) *Error {
	var sum float64
	var parts []string
	for _, p := range ps {
		if p.Min.Amount > 0 {
			sum, parts = sum+p.Min.Of(slots), append(parts, p.Name+" "+p.Min.String())
		}
	}
	const roundingError = 1e-6
	if sum <= float64(slots)+roundingError {
		return nil
	}
	return Errorf(Invalid, "the minimums (%.500s) would add up to %.4g%% of the cluster's %d slots", strings.Join(parts, ", "), 100*sum/float64(slots), slots).
		Fix("Lower one of them, or join more nodes.")
}

// Sharing is how the cluster is shared at the moment.
type Sharing struct {
	Slots int          `msgpack:"slots"` // on the nodes that take work
	Pools []PoolStatus `msgpack:"pools"` // by name: those that have settings or jobs
}

// PoolStatus is a pool as users see it.
type PoolStatus struct {
	Pool       `msgpack:",inline"`
	Configured bool    `msgpack:"configured"` // it has settings of its own
	Share      float64 `msgpack:"share"`      // the slots that are its due, given every pool's demand
	Running    int     `msgpack:"running"`
	Demand     int     `msgpack:"demand"` // the slots that its jobs could use now
	Jobs       int     `msgpack:"jobs"`
	Held       int     `msgpack:"held"` // those of its jobs that are paused, or beyond its limit
}
