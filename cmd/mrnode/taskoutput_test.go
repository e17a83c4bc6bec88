package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTaskOutputIsTextOnATerminalWhereverWritesEnd(t *testing.T) {
	const printed = "é\t日本😀\n\x1b]0;x\a\u009b\u202e\xff\r\xe6\x97"
	for size := 1; size <= len(printed); size++ {
		for escape, want := range map[bool]string{false: printed, true: "é\t日本😀\n" + `\x1b]0;x\a\u009b\u202e\xff\r\xe6\x97` + "\n"} {
			var got strings.Builder
			out := &taskOutput{w: &got, escape: escape}
			for piece := range slices.Chunk([]byte(printed), size) {
				if n, err := out.Write(piece); n != len(piece) || err != nil {
					t.Fatal(n, err)
				}
			}
			if out.finish(); got.String() != want {
				t.Errorf("in writes of %d: got %q, want %q", size, &got, want)
			}
		}
	}
}
