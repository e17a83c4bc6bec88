package mr

import "mrnode/mr/internal/engine"

// hooks are a user's functions for the start and the end of a task. Either may be nil.
type hooks[K, V any] struct {
	setup   func(*Task) error
	cleanup func(*Task, Emit[K, V]) error
}

func (h hooks[K, V]) around(t *Task, emit Emit[K, V], work func() error) error {
	if h.setup != nil {
		if err := engine.Call("set-up", func() error { return h.setup(t) }); err != nil {
			return err
		}
	}
	if err := work(); err != nil || h.cleanup == nil {
		return err
	}
	return engine.Call("clean-up", func() error { return h.cleanup(t, emit) })
}

// Once makes a set-up function that calls f only in the first task of each process, as to load a table
// that later tasks can use too:
//
//	pairs.Setup(mr.Once(loadCities))
func Once(f func(t *Task) error) func(*Task) error {
	once := &engine.Once{Do: func(a *engine.Attempt) error { return f(&Task{attempt: a}) }}
	return func(t *Task) error { return t.attempt.Once(once) }
}
