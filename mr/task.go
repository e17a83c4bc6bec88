package mr

import "mrnode/mr/internal/engine"

// Task is the attempt that a function is running in.
type Task struct {
	attempt   *engine.Attempt
	combining bool
	subject   string // the line or the key that is being tried, so that pieces of it are staged without a copy
}

// Name gives the task's name, such as "map-7" or "reduce-0". It is "plan" or "list-0" and so on while the input is sampled.
func (t *Task) Name() string { return t.attempt.Task.Attempt.Task.String() }

// Node gives the name of the node that runs the task.
func (t *Task) Node() string { return t.attempt.Task.Node }

// Position gives the file of the record that is being mapped, and the offset in bytes at which it starts.
// In a reducer the file is empty.
func (t *Task) Position() (file string, offset int64) { return t.attempt.Position() }

// Count adds n to a counter. A job's counters sum the one attempt of each task whose output counts.
// A job may have 224, whose groups and names have 1 to 128 bytes; the group "mrnode" is reserved.
// Breaking a limit fails the task.
func (t *Task) Count(group, name string, n int64) {
	if err := t.attempt.Count(group, name, n); err != nil {
		panic(err)
	}
}

// Alive keeps the task from timing out during long work on one record. Taking a record or a value does so too.
// It is safe for concurrent use.
func (t *Task) Alive() { t.attempt.Alive() }

// Status says what the task is doing, for "mrnode status" to show. It is safe for concurrent use.
func (t *Task) Status(text string) { t.attempt.Status(text) }

// Progress says what share of its work the task has done, from 0 to 1, for a task whose work is not in proportion
// to the input that it has read. It keeps the task alive, and is safe for concurrent use.
func (t *Task) Progress(share float64) { t.attempt.Progress(share) }
