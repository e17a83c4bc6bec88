package sim

import (
	"encoding/json"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

var endingNames = map[wire.Ending]string{
	wire.Succeeded: "succeeded", wire.Failed: "failed", wire.Hopeless: "hopeless", wire.Faulted: "faulted",
	wire.Starved: "starved", wire.Killed: "killed", wire.Interrupted: "interrupted", wire.Preempted: "preempted",
}

// noteEntry traces the entry that has just been committed.
func (w *world) noteEntry(entry raftfsm.Entry) {
	if w.trace == nil {
		return
	}
	for _, command := range entry.Commands {
		if o := command.Outcome; o != nil {
			w.note("log %d: attempt %s at %s of job %s %s on %s", w.raft.state.Index, o.Attempt.ID, o.Attempt.Task, o.Attempt.Job, endingNames[o.Ending], o.Node)
			continue
		}
		// In its own encoding, a command is a map of only the field that is set.
		text, _ := json.Marshal(decode[map[string]any](wire.Marshal(command)))
		w.note("log %d: %s", w.raft.state.Index, text)
	}
}
