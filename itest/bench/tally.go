package main

import (
	"bytes"
	"strconv"

	"github.com/zeebo/xxh3"
)

// tally identifies a multiset of facts, such as the occurrences of words. A right output has the same facts as its
// input, so it can be checked where no peer has run the job.
type tally struct{ facts, sum uint64 }

func (t *tally) add(hash, times uint64) {
	t.facts += times
	t.sum += times * hash
}

// addInput counts the facts in a line of the job's input.
func (t *tally) addInput(job string, line []byte) {
	if job != "wordcount" {
		t.addOutput(job, line)
		return
	}
	start := 0
	for i, c := range line {
		if c == ' ' || c == '\t' || c == '\n' {
			if i > start {
				t.add(xxh3.Hash(line[start:i]), 1)
			}
			start = i + 1
		}
	}
}

// addOutput counts the facts in a line of the job's output.
func (t *tally) addOutput(job string, line []byte) {
	if job != "wordcount" && job != "secondary" {
		t.add(xxh3.Hash(line), 1)
		return
	}
	tab := max(bytes.LastIndexByte(line, '\t'), 0)
	key, value := xxh3.Hash(line[:tab]), bytes.TrimSuffix(line[tab+1:], []byte("\n"))
	if job == "wordcount" {
		count, _ := strconv.ParseUint(string(value), 10, 64) // one that is no number goes missing
		t.add(key, count)
		return
	}
	for temperature := range bytes.SplitSeq(value, []byte(",")) {
		t.add(xxh3.HashSeed(temperature, key), 1)
	}
}
