package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func output(t *testing.T, parts ...string) string {
	dir := t.TempDir()
	for i, part := range parts {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("part-", i)), []byte(part), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDigestSeesContentButNotArrangement(t *testing.T) {
	want, err := digestOutput(output(t, "a\na\nb\n"), anyOrder)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		parts []string
		same  bool
	}{
		{[]string{"b\na\n", "", "a\n"}, true},
		{[]string{"a\nb\n"}, false},
		{[]string{"c\nc\nb\n"}, false},
		{[]string{"a\na\nb"}, false},
		{[]string{"a\r\na\nb\n"}, false},
	} {
		got, err := digestOutput(output(t, test.parts...), anyOrder)
		if err != nil || (got == want) != test.same {
			t.Errorf("%q gives %v, %v; the reference gives %v", test.parts, got, err, want)
		}
	}
}

func TestOrderIsCheckedAsPromised(t *testing.T) {
	for _, test := range []struct {
		job   string
		parts []string
		ok    bool
	}{
		{"sort", []string{"a\na\tb\n", "", "b\n"}, true},
		{"sort", []string{"b\n", "", "a\n"}, false},
		{"wordcount", []string{"b\n", "a\n"}, true},
		{"wordcount", []string{"b\na\n"}, false},
		{"secondary", []string{"b\na\n"}, false},
		{"secondary", nil, false},
	} {
		if _, err := digestOutput(output(t, test.parts...), promisedOrder(test.job)); (err == nil) != test.ok {
			t.Errorf("%s with %q: %v", test.job, test.parts, err)
		}
	}
}

func TestTallyTellsARightOutputFromItsInput(t *testing.T) {
	for _, test := range []struct {
		job, input, output string
		right              bool
	}{
		{"wordcount", "a b\n\n\ta\n", "b\t1\na\t2\n", true},
		{"wordcount", "a b\n\n\ta\n", "b\t2\na\t1\n", false},
		{"wordcount", "a\n", "\n", false},
		{"secondary", "s\t1\t5\ns\t2\t7\ns\t1\t-3\n", "s\t1\t-3,5\ns\t2\t7\n", true},
		{"secondary", "s\t1\t5\ns\t2\t7\ns\t1\t-3\n", "s\t1\t-3,7\ns\t2\t5\n", false},
		{"sort", "b\na\n", "a\nb\n", true},
		{"sort", "b\na\n", "a\na\n", false},
	} {
		var in, out tally
		for line := range bytes.Lines([]byte(test.input)) {
			in.addInput(test.job, line)
		}
		for line := range bytes.Lines([]byte(test.output)) {
			out.addOutput(test.job, line)
		}
		if (in == out) != test.right {
			t.Errorf("%s of %q as %q: %v and %v", test.job, test.input, test.output, in, out)
		}
	}
}
