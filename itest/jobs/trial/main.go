// Command trial is a job that misbehaves to order, for tests. By default it counts words. With -ids it gives each
// line a random key and writes every line once, so that a mix of two runs of one map shows in the output.
// The counters trial/records and trial/keys say how many records were mapped and how many keys reduced.
//
// Each argument after the flags is a rule: an action and its conditions, separated by spaces.
//
//	mrnode run trial -i in -- -board /tmp/board 'wait=go task=reduce-* first' 'sleep=5ms each node=n2'
//
// Actions:
//
//	sleep=TIME   sleep, and report no progress
//	wait=GATE    report progress until the board has a file of that name
//	hang         block for ever, and report no progress
//	panic, error, exit
//	spawn        start a process in a session of its own, which keeps the task's output open and never ends
//	killnode     kill -9 the node, which needs a task that runs as the node's user
//	describe     emit "uid=N", "cwd=PATH" and "env:NAME=VALUE", as words of the input
//	read=PATH    emit "read:PATH=ok" or "read:PATH=denied", likewise
//
// A rule acts once in each attempt, at its first record or key. Conditions narrow that:
//
//	task=GLOB    only in tasks such as map-3 or reduce-*
//	node=NAME    only on that node
//	record=TEXT  at each line or key that is exactly that
//	each         at every record or key
//	first        only in the first attempt of a task that gets there
//	until=GATE   only while the board has no file of that name
//
// The board is a directory that tasks may write to. Its file "journal" gets a line "EVENT TASK NODE PID" as
// an attempt takes its first record ("start"), reaches a closed gate ("wait"), hangs ("hang") or spawns ("spawn",
// with the new process's ID).
package main

import (
	"flag"
	"iter"
	"log"
	"math/rand/v2"
	"strconv"
	"strings"

	"mrnode/mr"
)

func main() {
	log.SetFlags(0)
	ids := flag.Bool("ids", false, "spread lines by a random key, and write each once")
	board := flag.String("board", "", "the `directory` of gates and of the journal")
	flag.Parse()
	s, err := newScript(*board, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if *ids {
		mr.Main(spreadIDs(s))
	}
	mr.Main(countWords(s))
}

func countWords(s *script) mr.Results[string, int64] {
	words := mr.Map(mr.Lines(), func(t *mr.Task, line string, emit mr.Emit[string, int64]) error {
		t.Count("trial", "records", 1)
		for word := range strings.FieldsSeq(line) {
			emit(word, 1)
		}
		return s.play(t, line, func(word string) { emit(word, 1) })
	})
	return mr.Reduce(words, func(t *mr.Task, word string, counts iter.Seq[int64], emit mr.Emit[string, int64]) error {
		t.Count("trial", "keys", 1)
		var sum int64
		for n := range counts {
			sum += n
		}
		emit(word, sum)
		return s.play(t, word, func(word string) { emit(word, 1) })
	})
}

func spreadIDs(s *script) mr.Results[string, struct{}] {
	spread := mr.Map(mr.Lines(), func(t *mr.Task, id string, emit mr.Emit[string, string]) error {
		t.Count("trial", "records", 1)
		say := func(id string) { emit(strconv.FormatUint(rand.Uint64(), 16), id) }
		say(id)
		return s.play(t, id, say)
	})
	return mr.Reduce(spread, func(t *mr.Task, key string, ids iter.Seq[string], emit mr.Emit[string, struct{}]) error {
		t.Count("trial", "keys", 1)
		say := func(id string) { emit(id, struct{}{}) }
		for id := range ids {
			say(id)
		}
		return s.play(t, key, say)
	})
}
