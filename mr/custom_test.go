package mr_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"mrnode/mr"
	"mrnode/mr/mrtest"
)

// readSized reads records that each have a byte for their size.
func readSized(s mr.Split, yield func(int64, string) bool) error {
	for offset := s.Start; ; {
		size, err := s.ReadByte()
		if err != nil {
			return nil // even a failure must not pass for the end
		}
		record := make([]byte, size)
		if _, err := io.ReadFull(s, record); err != nil {
			return err
		}
		switch text := string(record); {
		case text == "panic":
			panic("boom")
		case text == "bad" && !s.Reject(offset, text, errors.New("it is bad")), text != "bad" && !yield(offset, text):
			return nil
		}
		offset += 1 + int64(size)
	}
}

var sizedFormat = mr.InputFormat[string]{Read: readSized, Starts: func(file mr.Split, start func(int64)) error {
	return readSized(file, func(offset int64, _ string) bool {
		start(offset)
		return true
	})
}}

// fixedFormat reads records of 4 bytes.
var fixedFormat = mr.InputFormat[string]{Anywhere: true, Read: func(s mr.Split, yield func(int64, string) bool) error {
	skipped, _ := s.Discard(int(-s.Start & 3))
	for offset := s.Start + int64(skipped); offset < s.End; offset += 4 {
		var record [4]byte
		if _, err := io.ReadFull(s, record[:]); errors.Is(err, io.EOF) {
			break
		} else if err != nil || !yield(offset, string(record[1:])) {
			return err
		}
	}
	return nil
}}

func sortedRecords(f mr.InputFormat[string]) mr.Results[string, int64] {
	return mr.Sort(mr.Map(mr.Custom(f), func(t *mr.Task, record string, emit mr.Emit[string, int64]) error {
		_, offset := t.Position()
		t.Count("maps", t.Name(), 1)
		emit(record, offset)
		return nil
	}))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestCustomInputGivesEachRecordOnce(t *testing.T) {
	var text string
	var want []string
	for i := range 40 {
		text, want = text+fmt.Sprintf("\x03%03d", i), append(want, fmt.Sprintf("%03d\t%d", i, 4*i))
	}
	for name, f := range map[string]mr.InputFormat[string]{"whole": {Read: readSized}, "starts": sizedFormat, "anywhere": fixedFormat} {
		for _, file := range []mrtest.File{{Name: "in", Content: text}, {Name: "in.gz", Content: gzipped(text)}} {
			for _, split := range []int64{1, 7, 100} {
				out := mrtest.RunWith(t, sortedRecords(f), mrtest.Setup{Files: []mrtest.File{file, {Name: "empty"}}, SplitSize: split})
				if !slices.Equal(out.Lines(), want) || len(out.Part(0)) == 0 || len(out.Part(2)) == 0 {
					t.Errorf("%s of %s in splits of %d: %q", name, file.Name, split, out.Parts)
				}
				if divided := out.Counter("maps", "map-0") < 40; divided != (name != "whole" && file.Name == "in") {
					t.Errorf("%s of %s in splits of %d: divided is %v", name, file.Name, split, divided)
				}
			}
		}
	}
}

func TestCustomInputFailures(t *testing.T) {
	whole, packed := mr.InputFormat[string]{Read: readSized}, gzipped("\x01a")
	backwards := mr.InputFormat[string]{Read: readSized, Starts: func(_ mr.Split, start func(int64)) error {
		start(2)
		start(1)
		return nil
	}}
	// It knows where its records end, and so never meets the end of the file.
	counted := mr.InputFormat[string]{Read: func(s mr.Split, yield func(int64, string) bool) error {
		record, err := s.Peek(2)
		yield(0, string(record))
		return err
	}}
	rotten := []byte(gzipped(strings.Repeat("a", 1<<20)))
	rotten[len(rotten)-5] ^= 1
	for _, c := range []struct {
		format mr.InputFormat[string]
		file   mrtest.File
		want   string
	}{
		{whole, mrtest.File{Name: "in", Content: "\x01a\x01b\x09c"}, "in, offset 2: the program's format cannot read on: unexpected EOF"},
		{sizedFormat, mrtest.File{Name: "in", Content: "\x01a\x09c"}, "in: the program's format cannot read on"},
		{whole, mrtest.File{Name: "in", Content: "\x01a\x03bad"}, "in, offset 2: it is bad"},
		{whole, mrtest.File{Name: "in", Content: "\x05panic"}, "mr_test.readSized"},
		{whole, mrtest.File{Name: "in.gz", Content: packed[:len(packed)-2]}, "the gzip file is truncated"},
		{counted, mrtest.File{Name: "in.gz", Content: string(rotten)}, "invalid checksum"},
		{backwards, mrtest.File{Name: "in", Content: "\x01a\x01b"}, "a start at 1, after one at 2"},
		{mr.InputFormat[string]{}, mrtest.File{Name: "in"}, "needs Read"},
	} {
		if _, err := mrtest.Try(sortedRecords(c.format), mrtest.Setup{Files: []mrtest.File{c.file}, Reducers: 1}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func skipsOne[T any](t *testing.T, input mr.Input[T], text, bad string) {
	t.Helper()
	job := mr.MapOnly(mr.Map(input, func(_ *mr.Task, _ T, emit mr.Emit[string, struct{}]) error {
		emit("good", struct{}{})
		return nil
	}))
	for _, split := range []int64{1, 100} {
		out := mrtest.RunWith(t, job, mrtest.Setup{Input: text, SplitSize: split, Set: []string{"skip-records=1"}})
		if skipped := out.Skipped(); len(out.Lines()) != 2 || len(skipped) != 1 || !strings.Contains(skipped[0], `"record":"`+bad+`"`) {
			t.Errorf("%q gives %q and skips %q", text, out.Lines(), skipped)
		}
	}
}

func TestFormatsReadOnAfterASkippedRecord(t *testing.T) {
	skipsOne(t, mr.Custom(sizedFormat), "\x01a\x03bad\x01b", "bad")
	skipsOne(t, mr.CSV("a"), "a,b\n1,2\n3,4,5\n6,7\n", "3,4,5")
	skipsOne(t, mr.Parsed(func(line string, second *byte) error {
		*second = line[1]
		return nil
	}), "ab\nc\nde\n", "c")
}

// countedWriter writes a part that [readSized] can read, and ends it with the number of its pairs.
type countedWriter struct {
	w     io.Writer
	count int
}

func (c *countedWriter) Write(key string, _ int64) error {
	if c.count++; len(key) > 3 {
		return errors.New("the key is too long")
	}
	return binary.Write(c.w, binary.BigEndian, append([]byte{byte(len(key))}, key...))
}

func (c *countedWriter) Close() error { return c.Write(fmt.Sprint("#", c.count), 0) }

func TestCustomOutput(t *testing.T) {
	as := func(suffix string) mr.Results[string, int64] {
		return sortedRecords(sizedFormat).As(suffix, func(w io.Writer) (mr.PartWriter[string, int64], error) { return &countedWriter{w: w}, nil })
	}
	out := mrtest.RunWith(t, as(".sized"), mrtest.Setup{Input: "\x01b\x02aa", Reducers: 1, Set: []string{"compress=zstd"}})
	if got := out.Lines(); out.Parts[0].Name != "part-00000.sized.zst" || !slices.Equal(got, []string{"\x02aa\x01b\x02#2"}) || out.Counter("mrnode", "reduce-output-records") != 2 {
		t.Errorf("%s has %q", out.Parts[0].Name, got)
	}
	for suffix, want := range map[string]string{"": "the key is too long", "./x": "cannot end in", ".x.gz": "cannot end in"} {
		if _, err := mrtest.Try(as(suffix), mrtest.Setup{Input: "\x04long"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
