package shell

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

func engineFor(t *testing.T, s Spec) taskwire.Engine {
	t.Helper()
	job, err := s.job()
	if err != nil {
		t.Fatal(err)
	}
	job.PerFile = job.PerFile || asksForFile(s.Map)
	e := job.Engine()
	t.Cleanup(e.Close)
	return e.Run
}

func planOf(reducers int, splitSize int64) memhost.Plan {
	return memhost.Plan{SplitSize: splitSize, Reducers: reducers, SortBuffer: 128 << 10, MergeFactor: 4, Memory: 64 << 20}
}

func partsOf(t *testing.T, s Spec, plan memhost.Plan, input string) []string {
	t.Helper()
	outcome := memhost.Run(engineFor(t, s), plan, memhost.File{Name: "in", Text: input})
	if outcome.Failure != nil {
		t.Fatalf("%+v: %+v", s, outcome.Failure)
	}
	return outcome.Parts
}

// mapFiles runs one map-only task over whole files.
func mapFiles(t *testing.T, s Spec, skipping taskwire.Skipping, files ...memhost.File) (taskwire.Result, *memhost.Host) {
	t.Helper()
	task, host := taskwire.Task{MapOnly: true, Node: "n1", Skipping: skipping}, &memhost.Host{}
	task.Attempt.Task = wire.TaskID{Kind: wire.MapTask, Index: 7}
	for _, f := range files {
		size := int64(len(f.Text))
		task.Pieces, host.Texts = append(task.Pieces, taskwire.Piece{Name: f.Name, FileSize: size, Length: size}), append(host.Texts, f.Text)
	}
	return engineFor(t, s)(task, host), host
}

func TestResults(t *testing.T) {
	t.Chdir(t.TempDir())
	const addUp = `awk -F'\t' '{ n[$1] += $2 } END { for (k in n) print k "\t" n[k] }'`
	for _, c := range []struct {
		spec        Spec
		input, want string
	}{
		{Spec{Map: "cat", Reduce: "cat"}, "b\t\n\na\tz\nb\n\xff\x00\na\x01\na\ta\r\r\na", "\na\na\ta\r\na\tz\na\x01\nb\nb\t\n\xff\x00\n"},
		{Spec{Reduce: "cat"}, "\uFEFFb\r\na\r\n", "a\nb\n"},
		{Spec{Map: "cat", Reduce: "cat", KeepCR: true}, "b\r\na\r\n", "a\r\nb\r\n"},
		{Spec{Reduce: "cat", Stable: true}, "k\t3\na\t9\nk\t1\nk\nk\t2\n", "a\t9\nk\t3\nk\t1\nk\nk\t2\n"},
		{Spec{Reduce: "cat", GroupBy: "2nr", Delimiter: ","}, "a,9\nb,10\nc,-1\nd,1e3\ne\n", "d,1e3\nb,10\na,9\ne\nc,-1\n"},
		{Spec{Reduce: "cat", SortBy: "3n,2r"}, "k\ta\t10\nk\tb\t9\nk\tc\t10\nj\n", "j\nk\tb\t9\nk\tc\t10\nk\ta\t10\n"},
		{Spec{Reduce: "cat", GroupBy: "1nr", Delimiter: "blank", Stable: true}, "  2 z\n 10 b\n  2 a\n", " 10 b\n  2 z\n  2 a\n"},
		{Spec{Reduce: "cat", GroupBy: "2-", Delimiter: "::"}, "1::b::a\n2::a::z\n", "2::a::z\n1::b::a\n"},
		{Spec{Combine: addUp, Reduce: addUp + " | sort"}, "x\t1\ny\t2\nz\t3\nx\t4\ny\t5\nw\t1\n", "w\t1\nx\t5\ny\t7\nz\t3\n"},
		{Spec{Reduce: "wc -l | tr -d ' '"}, "", "0\n"},
		{Spec{Reduce: "@count"}, "a\nb\t1\na\t2\n\x01\n", "\x01\t1\na\t2\nb\t1\n"},
		{Spec{Reduce: "@uniq"}, "a\t2\nb\na\t1\na\t2\nb\n", "a\t1\na\t2\nb\n"},
		{Spec{Reduce: "@sum"}, "a\t0.1\nb\t9223372036854775807\na\t0.20\nb\t1\nc\t-1e-2\n", "a\t0.30\nb\t9223372036854775808\nc\t-0.01\n"},
		{Spec{Reduce: "@sum", GroupBy: "3,1nr", Delimiter: ","}, "9,1,x\n10,2,x\n9,3,x\n", "x,10,2\nx,9,4\n"},
		{Spec{Reduce: "@min", Value: "3"}, "a\tx\t10\na\tx\t9.50\na\tx\t9.5\n", "a\t9.50\n"},
		{Spec{Reduce: "@max"}, "a\t-10\na\t -9\n \t\na\t-9.1\n\n", "a\t-9\n"},
	} {
		for _, splitSize := range []int64{7, 1000} {
			if got := partsOf(t, c.spec, planOf(1, splitSize), c.input)[0]; got != c.want {
				t.Errorf("%+v in splits of %d: got %q, want %q", c.spec, splitSize, got, c.want)
			}
		}
	}
}

func TestEachKeyGoesToOneReducer(t *testing.T) {
	t.Chdir(t.TempDir())
	var input strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&input, "%d\t%d\r\n", i*7919%101, i%1000)
	}
	for _, s := range []Spec{{}, {SortBy: "2nr"}, {TotalOrder: true}, {TotalOrder: true, GroupBy: "1n", Stable: true}} {
		s.Map, s.Reduce = "cat", "cut -f1 | uniq -c"
		parts := partsOf(t, s, planOf(3, 300_000), input.String())
		var keys []string
		var total int
		for line := range strings.Lines(strings.Join(parts, "")) {
			var count, key int
			if _, err := fmt.Sscan(line, &count, &key); err != nil {
				t.Fatal(err)
			}
			format := map[string]string{"": "%d", "1n": "%03d"}[s.GroupBy]
			keys, total = append(keys, fmt.Sprintf(format, key)), total+count
		}
		if len(keys) != 101 || total != 40_000 || slices.Contains(parts, "") || slices.IsSorted(keys) != s.TotalOrder {
			t.Errorf("%+v: got %d lines under the keys %v", s, total, keys)
		}
	}
}

func TestAMapperKnowsItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	files := []memhost.File{{Name: "a", Text: "1\n2"}, {Name: "b", Text: strings.Repeat("3\n", 500_000)}, {Name: "c", Text: "4\n"}}
	check := func(s Spec, want string) {
		t.Helper()
		if result, host := mapFiles(t, s, taskwire.Skipping{}, files...); result.Failure != nil || host.Part.String() != want {
			t.Errorf("%s: got %q and %+v, want %q", s.Map, host.Part.String(), result.Failure, want)
		}
	}
	check(Spec{Map: `awk 'END { print NR }'; echo $MRNODE_TASK $MRNODE_NODE $LC_ALL $X`, Env: []string{"X=a=b"}}, "500003\nmap-7 n1 C a=b\n")
	check(Spec{Map: `awk 'END { print NR }'`, PerFile: true}, "2\n500000\n1\n")
	check(Spec{Map: `head -n 1 | sed "s/^/$MRNODE_INPUT_FILE:/"`}, "a:1\nb:3\nc:4\n")
	check(Spec{Map: `head -n 1`}, "1\n")
	if err := os.WriteFile("name", []byte("#!/bin/sh\necho $MRNODE_INPUT_FILE\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	check(Spec{Map: "name"}, "a\nb\nc\n")
}

func TestARawMapperGetsEachFilesBytes(t *testing.T) {
	s := Spec{Raw: true, Map: `echo $MRNODE_INPUT_FILE $(head -c 4 | od -An -tx1)`}
	files := []memhost.File{
		{Name: "a", Text: "\uFEFF"}, {Name: "b.gz", Text: "x\r\n"}, {Name: "c"}, {Name: "d", Text: "PK\x03\x04" + strings.Repeat("x", 1<<20)}, {Name: "e", Text: "y"},
	}
	const want = "a ef bb bf\nb.gz 78 0d 0a\nc\nd 50 4b 03 04\ne 79\n"
	if result, host := mapFiles(t, s, taskwire.Skipping{}, files...); result.Failure != nil || host.Part.String() != want {
		t.Errorf("got %q and %+v", host.Part.String(), result.Failure)
	}
	s.Map = "wc -c | tr -d ' '"
	result, host := mapFiles(t, s, taskwire.Skipping{Budget: 1, Known: []taskwire.Culprit{{Ordinal: 1}}}, files...)
	if result.Failure != nil || host.Part.String() != "3\n0\n1048580\n1\n" {
		t.Errorf("without the second file, got %q and %+v", host.Part.String(), result.Failure)
	}
}

func TestUnreadableInputFailsWhateverTheCommandSays(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	for i := range 10_000 {
		fmt.Fprintln(w, i)
	}
	w.Close()
	result, _ := mapFiles(t, Spec{Map: "wc -l"}, taskwire.Skipping{}, memhost.File{Name: "cut.gz", Text: packed.String()[:packed.Len()/2]})
	if f := result.Failure; f == nil || !strings.HasPrefix(f.At, "cut.gz") || strings.Contains(f.Message, "wc") {
		t.Errorf("got %+v", f)
	}
}

// tellingHost makes a file named after each progress that is reported, which a command can wait for.
type tellingHost struct{ *memhost.Host }

func (tellingHost) Progress(done int64) {
	_ = os.WriteFile(fmt.Sprint(done), nil, 0o644) // or else the command gives up
}

func TestAMapsProgressFollowsItsCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = `await() { for i in {1..6000}; do [ -e $1 ] && return 0; sleep 0.01; done; exit 9; }; read -r a; await 100; read -r b; await 198; [ ! -e 200 ]`
	host := tellingHost{&memhost.Host{Texts: []string{strings.Repeat(strings.Repeat("x", 99)+"\n", 2)}}}
	task := taskwire.Task{MapOnly: true, Pieces: []taskwire.Piece{{FileSize: 200, Length: 200}}}
	task.Attempt.Task.Kind = wire.MapTask
	if result := engineFor(t, Spec{Map: line})(task, host); result.Failure != nil {
		t.Errorf("got %+v", result.Failure)
	}
}

// brokenShuffle fails once its blocks have run out, where a sound one would end.
type brokenShuffle struct{ *memhost.Host }

func (h brokenShuffle) NextBlock(run int) ([]byte, error) {
	if len(h.Blocks[run]) == 0 {
		return nil, errors.New("the peer has gone")
	}
	return h.Host.NextBlock(run)
}

func TestABrokenShuffleFailsWhateverTheReducerSays(t *testing.T) {
	e, text := engineFor(t, Spec{Reduce: "wc -l"}), "a\nb\nc\n"
	task := taskwire.Task{Reducers: 1, SortBuffer: 128 << 10, Memory: 64 << 20, Pieces: []taskwire.Piece{{FileSize: 6, Length: 6}}}
	task.Attempt.Task.Kind = wire.MapTask
	host := &memhost.Host{Texts: []string{text}, Blocks: make([][][]byte, 1)}
	if result := e(task, host); result.Failure != nil {
		t.Fatal(result.Failure)
	}
	task.Attempt.Task.Kind, task.Pieces = wire.ReduceTask, nil
	task.Runs = slices.Grow(task.Runs, 1)[:1]
	result := e(task, brokenShuffle{host})
	if f := result.Failure; f == nil || !strings.Contains(f.Message, "the peer has gone") || host.Part.Len() > 0 {
		t.Errorf("got %q and %+v", host.Part.String(), f)
	}
}

func TestAMappersBadLineCanBeFoundAndSkipped(t *testing.T) {
	s, file := Spec{Map: `awk '/bad/ { print "cannot take it" > "/dev/stderr"; exit 3 } 1'`}, memhost.File{Name: "in", Text: "a\nb\nbad\nc\n"}
	result, _ := mapFiles(t, s, taskwire.Skipping{Budget: 1}, file)
	want := wire.Failure{Message: "the mapper `" + s.Map + "`: awk exited with status 3", Detail: "cannot take it"}
	if result.Ending != wire.Failed || !result.Bisect || *result.Failure != want {
		t.Errorf("got %+v with %+v", result, result.Failure)
	}
	for trial, fails := range map[taskwire.Range]bool{{From: 0, To: 2}: false, {From: 2, To: 3}: true, {From: 3, To: 4}: false} {
		if result, _ := mapFiles(t, s, taskwire.Skipping{Budget: 1, Trial: &trial}, file); result.Bisect != fails {
			t.Errorf("%v: got %+v", trial, result.Failure)
		}
	}
	result, host := mapFiles(t, s, taskwire.Skipping{Budget: 1, Known: []taskwire.Culprit{{Ordinal: 2}}}, file)
	if result.Failure != nil || host.Part.String() != "a\nb\nc\n" {
		t.Errorf("got %q and %+v", host.Part.String(), result.Failure)
	}
	if result, _ := mapFiles(t, Spec{Map: "no-such-program"}, taskwire.Skipping{Budget: 1}, file); result.Failure == nil || result.Bisect {
		t.Errorf("a missing program gave %+v", result)
	}
}

func TestAValueThatIsNoNumberIsNamed(t *testing.T) {
	for _, s := range []Spec{{Reduce: "@sum"}, {Map: "cat", Reduce: "@max"}} {
		outcome := memhost.Run(engineFor(t, s), planOf(1, 1000), memhost.File{Name: "in", Text: "a\t1\na\t1,5\n"})
		if f := outcome.Failure; f == nil || !strings.Contains(f.Message, `needs a number in field 2, and the line "a\t1,5" has "1,5" there`) || f.Remedy == "" {
			t.Errorf("%+v: got %+v", s, f)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, s := range map[string]Spec{
		"--raw needs --map":              {Raw: true, Reduce: "cat"},
		"--raw does not go":              {Raw: true, Map: "cat", KeepCR: true},
		"--map cannot run: it uses":      {Map: "time cat"},
		"has no command":                 {PerFile: true},
		"--map is not a shell line: 1:5": {Map: "awk '{"},
		"no command in it":               {Map: "cat", Reduce: "# nothing"},
		"would run a program":            {Reduce: "sum"},
		"no built-in reducer":            {Reduce: "@sum | sort"},
		"only --reduce takes":            {Combine: "@sum", Reduce: "cat"},
		"--combine does not go with":     {Combine: "cat", Reduce: "@sum"},
		"--value does not go with":       {Reduce: "cat", Value: "2"},
		"--group-by needs --reduce":      {Map: "cat", GroupBy: "2"},
		`--group-by cannot be "0"`:       {Reduce: "cat", GroupBy: "0"},
		`--sort-by cannot be "3-2"`:      {Reduce: "cat", SortBy: "3-2"},
		"names a field twice":            {Reduce: "cat", SortBy: "2,2n"},
		"leaves no field":                {Reduce: "@sum", GroupBy: "1-"},
		`--value cannot be "2-3"`:        {Reduce: "@sum", Value: "2-3"},
		`--env cannot be "TZ"`:           {Map: "cat", Env: []string{"TZ"}},
	} {
		if _, err := s.Script(); !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", s, err, want)
		}
	}
	if _, err := Open(wire.Marshal(Spec{Version: specVersion + 1, Map: "cat"})); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("another version gave %v", err)
	}
}
