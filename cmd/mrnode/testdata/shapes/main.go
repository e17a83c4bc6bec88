// Command shapes is a job whose parameter "shape" chooses what it is:
//
//	count   counts lines, as CSV; the line "bad" is an error
//	sides   the same, and copies each line to the side output "copies"
//	pair    a pipeline that counts the lines of the inputs left and right, and adds them up;
//	        its first maps wait while the file that is its argument exists
package main

import (
	"errors"
	"os"
	"time"

	"mrnode/mr"
)

func add(a, b int64) int64 { return a + b }

var copies = mr.NewSide[string, struct{}]("copies")

func count(input mr.Input[string], also func(*mr.Task, string)) mr.Results[string, int64] {
	return mr.Fold(mr.Map(input, func(t *mr.Task, line string, emit mr.Emit[string, int64]) error {
		if line == "bad" {
			return errors.New("a bad \x1b[31mline")
		}
		also(t, line)
		emit(line, 1)
		return nil
	}), add)
}

func hold(t *mr.Task, _ string) {
	t.Status("held \x1b[31mup")
	for _, err := os.Stat(os.Args[1]); err == nil; _, err = os.Stat(os.Args[1]) {
		time.Sleep(5 * time.Millisecond)
	}
}

func main() {
	mr.Main(mr.WithParams(func(p *mr.Params) mr.Results[string, int64] {
		switch shape := p.String("shape", "count", "count, sides or pair"); shape {
		case "sides":
			return count(mr.Lines(), func(t *mr.Task, line string) { copies.Emit(t, line, struct{}{}) }).Sides(copies)
		case "pair":
			left, right := count(mr.Lines().Named("left"), hold).Named("left"), count(mr.Lines().Named("right"), hold).Named("right")
			return mr.Fold(mr.Union(left.Pairs(), right.Pairs()), add).Named("sum")
		default:
			p.Check(shape == "count", "there is no such shape")
			return count(mr.Lines(), func(*mr.Task, string) {}).AsCSV("line", "count")
		}
	}))
}
