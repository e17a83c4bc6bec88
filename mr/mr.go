// Package mr is what a MapReduce job's program imports. The program describes one job and hands it to [Main]:
//
//	func main() {
//		words := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int64]) error {
//			for word := range strings.FieldsSeq(line) {
//				emit(word, 1)
//			}
//			return nil
//		})
//		mr.Main(mr.Fold(words, func(a, b int64) int64 { return a + b }))
//	}
//
// and "mrnode run" runs it, on one machine or on many.
//
// A job is a chain of values. An [Input] is mapped to [Pairs], whose methods say how they are combined, ordered,
// grouped and partitioned. [Reduce], [Fold], [Sort], [Join] or [MapOnly] makes [Results] of those, whose methods say how
// they are written. [From] makes results the input of a further stage.
//
// Keys and values may have any ordinary type: numbers, strings, bytes, times, and arrays, slices and structs of those.
// One that cannot work, such as a map as a key, is refused by name before the job starts. Keys sort in their natural
// order, field by field; -0 and 0 are one key, and all NaNs are one key, which sorts first.
// Whatever a function is given stays valid for as long as it is kept, and whatever it emits is copied at once.
//
// A function may run more than once for the same input, on any node, so it should have no effects
// beyond what it emits and counts. Within a process, functions are called one at a time.
package mr

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire/taskwire"
)

// Emit passes on one key with one value. It is not safe for concurrent use, and must not be called
// after the function that was given it has returned.
type Emit[K, V any] func(key K, value V)

// Main runs the tasks that a node gives this process, and then exits. The program starts anew in each task
// process, with the arguments that follow "--" on mrnode's command line, and must describe the same job each time.
// Run by hand, it says how to run it and exits with status 2.
func Main[K, V any](results Results[K, V]) {
	err := taskwire.Serve(engine.New(engine.Definition[K, V](results)).RunAlone)
	switch {
	case errors.Is(err, taskwire.ErrNotATask):
		program := os.Args[0]
		if strings.Contains(program, "go-build") { // "go run" deletes it
			program = "."
		}
		fmt.Fprintf(os.Stderr, "This program is a MapReduce job. Run it with mrnode:\n\n"+
			"    mrnode run %q -i INPUT [-o OUTPUT] [-- ARGUMENTS]\n", program)
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "mr:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
