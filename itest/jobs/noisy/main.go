// Command noisy counts lines, and prints as it goes. It acts on some lines:
//
//	hello      print the task, its node, the arguments, the parameter greeting and the file motto
//	control    print what a terminal would obey, and no newline
//	flood      print 300,000 numbered lines to standard output
//	wait PATH  wait until that file exists
//	error, panic, exit
//
// Its reducer panics at the key "poison".
package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"mrnode/mr"
)

func main() { mr.Main(mr.WithParams(job)) }

func job(p *mr.Params) mr.Results[string, int64] {
	greeting := p.String("greeting", "hello", "what to print")
	lines := mr.Map(mr.Lines(), func(t *mr.Task, line string, emit mr.Emit[string, int64]) error {
		emit(line, 1)
		return act(t, line, greeting)
	})
	return mr.Reduce(lines, func(_ *mr.Task, line string, counts iter.Seq[int64], emit mr.Emit[string, int64]) error {
		var sum int64
		for n := range counts {
			sum += n
		}
		if emit(line, sum); line == "poison" {
			panic(fmt.Sprint("poisoned ", sum, " times"))
		}
		return nil
	})
}

func act(t *mr.Task, line, greeting string) error {
	switch action, path, _ := strings.Cut(line, " "); action {
	case "hello":
		motto, _ := os.ReadFile("motto")
		fmt.Printf("%s from %s on %s with %q and %q\n", greeting, t.Name(), t.Node(), os.Args[1:], motto)
	case "control":
		fmt.Print("\x1b[2Jcafé\t\xff")
	case "flood":
		out := bufio.NewWriter(os.Stdout)
		for i := range 300_000 {
			fmt.Fprintf(out, "%07d\n", i)
		}
		return out.Flush()
	case "wait":
		for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
			t.Alive()
			time.Sleep(10 * time.Millisecond)
		}
	case "error":
		fmt.Fprintln(os.Stderr, "about to fail")
		return errors.New("told to fail")
	case "panic":
		fmt.Fprintln(os.Stderr, "about to panic")
		panic("told to")
	case "exit":
		fmt.Fprintln(os.Stderr, "about to exit")
		os.Exit(3)
	}
	return nil
}
