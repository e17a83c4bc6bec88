package raftfsm

import "mrnode/mr/wire"

// Entry is one entry of the log: a batch of commands, applied in order.
type Entry struct {
	UnixNano int64     `msgpack:"unix_nano"` // the leader's clock, which is shown to users and decides nothing
	Commands []Command `msgpack:"commands"`
}

// Command is one change to the state. Exactly one field is set.
type Command struct {
	Elected *Elected     `msgpack:"elected,omitempty"`
	Admit   *Profile     `msgpack:"admit,omitempty"`
	Drain   *Drain       `msgpack:"drain,omitempty"`
	Remove  *wire.NodeID `msgpack:"remove,omitempty"`

	Reserve *wire.JobSpec `msgpack:"reserve,omitempty"`
	Abandon *wire.JobID   `msgpack:"abandon,omitempty"`
	Submit  *Submit       `msgpack:"submit,omitempty"`
	Stop    *Stop         `msgpack:"stop,omitempty"`
	Retry   *Run          `msgpack:"retry,omitempty"`
	Set     *Set          `msgpack:"set,omitempty"`
	Release *Run          `msgpack:"release,omitempty"`
	Skip    *Skip         `msgpack:"skip,omitempty"`

	SetPool    *SetPool `msgpack:"set_pool,omitempty"`
	RemovePool *string  `msgpack:"remove_pool,omitempty"`

	FinishPut     *FinishPut  `msgpack:"finish_put,omitempty"`
	RemoveDataset *wire.JobID `msgpack:"remove_dataset,omitempty"`

	Outcome *wire.Outcome `msgpack:"outcome,omitempty"`
	Lose    *Lose         `msgpack:"lose,omitempty"`
	Hold    *Hold         `msgpack:"hold,omitempty"`
	Witness *Witness      `msgpack:"witness,omitempty"`
}

// Elected is a leader's first command. Once it is applied, so is everything before it.
type Elected struct {
	Epoch  uint64      `msgpack:"epoch"`
	Raft   uint64      `msgpack:"raft"` // Raft's term
	Leader wire.NodeID `msgpack:"leader"`
}

// Drain starts or ends a member's drain.
type Drain struct {
	Node     wire.NodeID `msgpack:"node"`
	Draining bool        `msgpack:"draining"`
}

// Submit queues a job whose uploads are complete.
type Submit struct {
	Job       wire.JobID     `msgpack:"job"`
	Payload   wire.Payload   `msgpack:"payload"`
	Blueprint wire.Blueprint `msgpack:"blueprint"`
}

// Run names a job between two retries, so that a command that comes late leaves the next run alone.
type Run struct {
	Job   wire.JobID `msgpack:"job"`
	Retry int        `msgpack:"retry"`
}

// Stop fails a job with Error, or kills it if there is none.
type Stop struct {
	Run   Run         `msgpack:"run"`
	Error *wire.Error `msgpack:"error,omitempty"`
	// Sealed says that it is publishing that fails. Any other stop comes too late for a sealed job.
	Sealed bool `msgpack:"sealed,omitempty"`
}

// Set changes a job's live settings.
type Set struct {
	Job     wire.JobID   `msgpack:"job"`
	Changes []wire.Param `msgpack:"changes"`
}

// Lose strikes a holder off a map's output. With no holder left, the map runs again.
type Lose struct {
	ID       wire.AttemptID    `msgpack:"id,omitempty"` // issued like an attempt's, so that a loss is blamed once
	Failure  wire.FetchFailure `msgpack:"failure"`
	Reporter wire.NodeID       `msgpack:"reporter"`
	Blame    bool              `msgpack:"blame"` // the holder was up, so the loss counts toward a limit
}

// Hold adds a holder of a map's output.
type Hold struct {
	Output wire.MapOutput `msgpack:"output"`
	Node   wire.NodeID    `msgpack:"node"`
}

// Result is what came of a command. A command that is refused changes nothing.
type Result struct {
	Job     wire.JobID // the job that a Reserve made or found
	Refusal *wire.Error
}

// Apply applies the entry at a log index. It returns a result for each command, and what they changed.
func (s *State) Apply(index uint64, entry Entry) ([]Result, []Change) {
	s.Index = index
	results := make([]Result, len(entry.Commands))
	for i, command := range entry.Commands {
		results[i] = s.apply(command, entry.UnixNano)
	}
	changes := s.changes
	s.changes = nil
	return results, changes
}

func (s *State) apply(c Command, now int64) Result {
	var result Result
	switch {
	case c.Elected != nil:
		s.chronicleElection(*c.Elected, now)
		s.elected(*c.Elected)
	case c.Admit != nil:
		s.admit(*c.Admit)
	case c.Drain != nil:
		s.drain(*c.Drain)
	case c.Remove != nil:
		s.remove(*c.Remove)
	case c.Reserve != nil:
		result.Job, result.Refusal = s.reserve(*c.Reserve, now)
	case c.Abandon != nil:
		s.abandon(*c.Abandon)
	case c.Submit != nil:
		result.Refusal = s.submit(*c.Submit, now)
	case c.Stop != nil:
		s.stop(*c.Stop, now)
	case c.Retry != nil:
		result.Refusal = s.retry(*c.Retry)
	case c.Set != nil:
		result.Refusal = s.set(*c.Set)
	case c.Release != nil:
		s.release(*c.Release)
	case c.Skip != nil:
		s.skip(*c.Skip, now)
	case c.SetPool != nil:
		result.Refusal = s.setPool(*c.SetPool)
	case c.RemovePool != nil:
		s.setPools(s.Pools.Without(*c.RemovePool))
	case c.FinishPut != nil:
		result.Refusal = s.finishPut(*c.FinishPut, now)
	case c.RemoveDataset != nil:
		s.removeDataset(*c.RemoveDataset)
	case c.Outcome != nil:
		s.record(*c.Outcome, now)
	case c.Lose != nil:
		s.lose(*c.Lose, now)
	case c.Hold != nil:
		s.hold(*c.Hold)
	case c.Witness != nil:
		s.witness(*c.Witness, now)
	}
	return result
}
