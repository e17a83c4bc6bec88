package location

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// logs is a directory of a node's own files.
type logs struct {
	*testing.T
	dir string
}

func newLogs(t *testing.T) logs {
	t.Parallel()
	return logs{t, tempDir(t)}
}

func (l logs) path(name string) string { return filepath.Join(l.dir, name) }

// write makes a file that was last written long ago.
func (l logs) write(name, content string) {
	l.Helper()
	must(l.T, errors.Join(os.MkdirAll(filepath.Dir(l.path(name)), 0o777), os.WriteFile(l.path(name), []byte(content), 0o666),
		os.Chtimes(l.path(name), time.Time{}, time.Now().Add(-time.Hour))))
}

func (l logs) append(name, content string) {
	file, err := os.OpenFile(l.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.WriteString(content)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		l.Error(err)
	}
}

func (l logs) rename(from, to string) { must(l.T, os.Rename(l.path(from), l.path(to))) }

func (l logs) input(pattern string) Input {
	feed := wire.Feed{Location: wire.Location{Scheme: wire.Each, Path: l.dir + "/" + pattern}}
	input, err := Access{Node: "n7", Dir: "/nowhere", Allow: []string{l.dir, l.path("unmade")}}.Input(&wire.Job{}, 0, feed, nil)
	must(l.T, err)
	l.Cleanup(func() { _ = input.Close() })
	return input
}

func (l logs) list(pattern string) []File {
	l.Helper()
	list, err := l.input(pattern).List(l.Context(), func() {})
	must(l.T, err)
	return list
}

// read reads files as a new attempt would, in both the ways that there are.
func (l logs) read(pattern string, list []File) (contents []string, err error) {
	for _, f := range list {
		content := make([]byte, f.Size)
		wholeErr := ReadWhole(l.Context(), l.input(pattern), f, content)
		file, extent, err := l.input(pattern).Open(l.Context(), f, 0)
		if fmt.Sprint(err) != fmt.Sprint(wholeErr) {
			l.Errorf("read whole: %v, but opened: %v", wholeErr, err)
		}
		if err != nil {
			return nil, err
		}
		if opened, _ := io.ReadAll(io.NewSectionReader(file, 0, extent.Length)); string(opened) != string(content) {
			l.Errorf("read whole: %q, but opened: %q", content, opened)
		}
		contents = append(contents, string(content))
	}
	return contents, nil
}

func (l logs) expect(pattern string, list []File, want ...string) {
	l.Helper()
	if got, err := l.read(pattern, list); err != nil || !slices.Equal(got, want) {
		l.Errorf("read %q and %v, want %q", got, err, want)
	}
}

func TestOwnFilesAreReadAsTheyWereOrRefused(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(logs)
		refusal string
	}{
		"grown":  {change: func(l logs) { l.append("app.log", "more\n") }},
		"joined": {change: func(l logs) { l.write("app.log.0", "other\n") }},
		"rotated within the glob": {change: func(l logs) {
			l.rename("app.log.1", "app.log.2")
			l.rename("app.log", "app.log.1")
			l.write("app.log", "new\n") // the same bytes under the same name, and yet another file
			l.append("app.log.1", "late\n")
		}},
		"rotated out of the glob":     {change: func(l logs) { l.rename("app.log", "2027.txt") }},
		"rotated into a subdirectory": {change: func(l logs) { l.write("old/x", ""); l.rename("app.log", "old/app.log") }},
		"truncated":                   {func(l logs) { l.write("app.log", "") }, "truncated"},
		"truncated and refilled":      {func(l logs) { l.write("app.log", "longer than before\n") }, "rewritten"},
		"replaced by its like":        {func(l logs) { l.write("x", "new\n"); l.rename("x", "app.log") }, "replaced"},
		"deleted":                     {func(l logs) { must(l.T, os.Remove(l.path("app.log"))) }, "deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogs(t)
			l.write("app.log", "new\n")
			l.write("app.log.1", "old\n")
			list := l.list("app.log*")
			if c.change(l); c.refusal == "" {
				l.expect("app.log*", list, "new\n", "old\n")
			} else if _, err := l.read("app.log*", list); !wire.HasCode(err, wire.Conflict) || !strings.Contains(err.Error(), `app.log" on node n7 was `+c.refusal) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestARotationInMidListingHidesNothing(t *testing.T) {
	l := newLogs(t)
	l.write("app.log", "b\n")
	l.write("app.log.1", "a\n")
	list, err := l.input("app.log*").List(t.Context(), sync.OnceFunc(func() { // just after the first file
		l.rename("app.log.1", "app.log.2")
		l.rename("app.log", "app.log.1")
		l.write("app.log", "c\n")
	}))
	must(t, err)
	l.expect("app.log*", list, "c\n", "b\n", "a\n")
}

func TestAFileWithSeveralNamesIsListedOnce(t *testing.T) {
	l := newLogs(t)
	l.write("2027.log", "a\n")
	must(t, errors.Join(os.Symlink(l.path("2027.log"), l.path("current.log")), os.Link(l.path("2027.log"), l.path("hard.log"))))
	l.expect("*.log", l.list("*.log"), "a\n")
	l.expect("current.log", l.list("current.log"), "a\n")
}

func TestToHaveNoFileIsNoError(t *testing.T) {
	l := newLogs(t)
	for _, pattern := range []string{"*.log", "absent", "absent/*", "unmade/*"} {
		l.expect(pattern, l.list(pattern))
	}
}

func TestAPipeAmongOwnFilesIsRefusedByNodeAndName(t *testing.T) {
	l := newLogs(t)
	must(t, syscall.Mkfifo(l.path("pipe"), 0o666))
	if _, err := l.input("*").List(t.Context(), func() {}); !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), `on node n7, input "`+l.path("pipe")) {
		t.Errorf("got %v", err)
	}
}

func TestOwnFilesStayWithinWhatIsAllowed(t *testing.T) {
	l, private := newLogs(t), logs{t, tempDir(t)}
	private.write("key", "secret\n")
	l.write("swapped", "plain\n")
	list := l.list("swapped")
	must(t, errors.Join(os.Remove(l.path("swapped")), os.Symlink(private.path("key"), l.path("swapped")), os.Symlink(private.dir, l.path("dir"))))
	_, afterListing := l.read("swapped", list)
	errs := []error{afterListing}
	for _, pattern := range []string{"swapped", "sw*", "dir", "dir/*", "d*/key", "../" + filepath.Base(private.dir) + "/key"} {
		_, err := l.input(pattern).List(t.Context(), func() {})
		errs = append(errs, err)
	}
	for i, err := range errs {
		if !wire.HasCode(err, wire.Denied) || !strings.Contains(err.Error(), "node n7") || !strings.Contains(wire.AsError(err).Remedy, "--allow") {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func TestALastLineCountsUnlessItIsBeingWritten(t *testing.T) {
	const wide = "\xff\xfea\x00\n\x00"
	long := strings.Repeat("x", 200<<10)
	for name, c := range map[string]struct {
		content, want string
		flags         int // with which the file is held open
	}{
		"quiet":            {"a\nb", "a\nb", os.O_RDONLY},
		"being written":    {"a\nb", "a\n", os.O_WRONLY},
		"finished":         {"a\nb\n", "a\nb\n", os.O_WRONLY},
		"only half":        {"a", "", os.O_RDWR},
		"long":             {"a\n" + long, "a\n", os.O_WRONLY},
		"UTF-16":           {wide + "\n\x01b", wide, os.O_WRONLY},
		"UTF-16, finished": {wide, wide, os.O_WRONLY},
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux shows who has a file open")
			}
			l := newLogs(t)
			l.write("log", c.content)
			file, err := os.OpenFile(l.path("log"), c.flags, 0)
			must(t, errors.Join(err, os.Symlink("log", l.path("link"))))
			defer file.Close()
			for _, pattern := range []string{"log", "link"} {
				list := l.list(pattern)
				if l.expect(pattern, list, c.want); (Sum(list).Unfinished == 1) != (c.want != c.content) {
					t.Errorf("summed up as %+v", Sum(list))
				}
			}
		})
	}
}

func TestAHalfWrittenLineIsLeftOutUpToTheRecordLimit(t *testing.T) {
	text := "a\n" + strings.Repeat("x", 200<<10)
	for limit, want := range map[int64]int{1 << 20: 2, 100: len(text)} {
		if got, err := wholeLines(strings.NewReader(text), int64(len(text)), limit); got != int64(want) || err != nil {
			t.Errorf("with a limit of %d, got %d and %v", limit, got, err)
		}
	}
}

func TestAWriterThatCannotBeSeenShowsByTheFileGrowing(t *testing.T) {
	l := newLogs(t)
	l.append("busy", "a\nb")
	l.append("fresh", "c\nd")
	// Each file is pulsed when it is fixed and again when that is confirmed. The line goes on after the last of those.
	pulses := 0
	list, err := l.input("*").List(t.Context(), func() {
		if pulses++; pulses == 4 {
			time.AfterFunc(watch/10, func() { l.append("busy", "bb\n") })
		}
	})
	must(t, err)
	l.expect("*", list, "a\n", "c\nd")
}

// asLines is the format of a job that reads lines.
type asLines struct{ Format }

func (asLines) Division(context.Context) (taskwire.Division, error) { return taskwire.Division{}, nil }

func TestALastLineWhoseWriterCannotBeRuledOut(t *testing.T) {
	const year = 365 * 24 * time.Hour
	buffered := "a\n" + strings.Repeat("b", 4<<10-2)
	for name, c := range map[string]struct {
		content, want   string // the job is refused if want is empty
		age             time.Duration
		unended         wire.Unended
		resumes, viewed bool
		listing         wire.Listing
	}{
		"the writer pauses":  {content: "a\nb", want: "a\n", resumes: true, listing: wire.Listing{Unfinished: 1}},
		"still for an hour":  {content: "a\nb", age: time.Hour},
		"still for a year":   {content: buffered, age: year},
		"ends with its line": {content: "a\n", want: "a\n"},
		"told to read":       {content: buffered, want: buffered, age: time.Hour, unended: wire.ReadUnended, listing: wire.Listing{Unverified: 1}},
		"told to skip":       {content: "a\nb", want: "a\n", age: year, unended: wire.SkipUnended, listing: wire.Listing{Unfinished: 1}},
		"only viewed":        {content: "a\nb", want: "a\nb", age: time.Hour, viewed: true, listing: wire.Listing{Unverified: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogs(t)
			l.write("log", c.content)
			must(t, os.Chtimes(l.path("log"), time.Time{}, time.Now().Add(-c.age)))
			input := l.input("log").(*fileInput)
			if input.unended = c.unended; !c.viewed {
				input.SetFormat(asLines{})
			}
			var asked time.Time
			input.blindWatch, input.askWriters = time.Hour, func(int) writers { asked = time.Now(); return unknownWriters }
			list, err := input.List(t.Context(), func() {
				if c.resumes && !asked.IsZero() && time.Since(asked) > watch+2*watchStep {
					l.append("log", "b\n")
				}
			})
			if c.want == "" {
				if !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), `log" on node n7`) || !strings.Contains(wire.AsError(err).Remedy, "unended=") {
					t.Errorf("got %v", err)
				}
				return
			}
			must(t, err)
			if l.expect("log", list, c.want); Sum(list).Unfinished != c.listing.Unfinished || Sum(list).Unverified != c.listing.Unverified {
				t.Errorf("summed up as %+v", Sum(list))
			}
		})
	}
}

func TestTheKernelTellsAFilesOwnerOfAnyWriter(t *testing.T) {
	l := newLogs(t)
	l.write("log", "a")
	reader, err := os.Open(l.path("log"))
	must(t, err)
	defer reader.Close()
	if askWriters(int(reader.Fd())) != noWriter {
		t.Skip("this file system gives no leases")
	}
	writer, err := os.OpenFile(l.path("log"), os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails if the lease was kept
	must(t, err)
	defer writer.Close()
	if got := askWriters(int(reader.Fd())); got != someWriter {
		t.Errorf("got %d", got)
	}
}
