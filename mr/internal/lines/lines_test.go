package lines

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dsnet/compress/bzip2"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

func readAll(text string, split int, o Options) (lines []string, offset int64, err error) {
	return readNamed("", text, split, o)
}

func readNamed(name, text string, split int, o Options) (lines []string, offset int64, err error) {
	for start := 0; start < len(text); start += split {
		r := Open(strings.NewReader(text), taskwire.Piece{Name: name, FileSize: int64(len(text)), Offset: int64(start), Length: int64(split)}, o)
		inBlocks := split%2 == 0 // so each test covers both ways to read
		if inBlocks {
			r.Recycle()
		}
		for line, ok := r.Next(); ok; line, ok = r.Next() {
			if lines = append(lines, line); inBlocks {
				lines[len(lines)-1] = strings.Clone(line)
				for line := range strings.Lines(strings.Clone(r.Block())) {
					lines = append(lines, line[:len(line)-1])
				}
			}
		}
		if r.Close(); r.Err() != nil {
			return nil, r.Offset, r.Err()
		}
	}
	return lines, 0, nil
}

func TestEachLineOnce(t *testing.T) {
	long := strings.Repeat("x", 3*readSize)
	for text, want := range map[string][]string{
		"a\n\nbb\r\nccc":                        {"a", "", "bb", "ccc"},
		"a\rb\nc\rd":                            {"a\rb", "c\rd"},
		"\n\xe9\xff\n":                          {"", "\xe9\xff"},
		"\xef\xbb\xbfa\nb\n":                    {"a", "b"},
		"\xef\xbb\xbf\nb":                       {"", "b"},
		"\xef\xbb\xbf":                          nil,
		"\xff\xfe\xe9\x00\r\x00\n\x00\n\x01":    {"é", "Ċ"},
		"\xfe\xff\xd8\x3d\xde\x00\x00\n\x00b":   {"😀", "b"},
		"a\n" + long + "\r\n" + long + "y\nb\n": {"a", long, long + "y", "b"},
	} {
		for split := 1 + len(text)/20; split <= len(text)+1; split += 1 + len(text)/20 {
			if got, _, err := readAll(text, split, Options{}); err != nil || !slices.Equal(got, want) {
				t.Errorf("%.20q in splits of %d: got %.20q, %v", text, split, got, err)
			}
		}
	}
}

func TestLoneCR(t *testing.T) {
	texts := map[string][]string{
		"a\rb\r\r\nc\n\rd\r":                    {"a", "b", "", "c", "", "d"},
		"\xff\xfea\x00\r\x00\r\x01\r\x00\n\x00": {"a", "č"},
	}
	for size := overhang - 2; size < overhang+5; size++ { // so that a read ends at each CR
		long := strings.Repeat("x", size)
		texts["\n"+long+"\r\r\ny"] = []string{"", long, "", "y"}
	}
	for text, want := range texts {
		for _, split := range []int{1, 2, 3, len(text)} {
			if got, _, err := readAll(text, split, Options{LoneCR: true}); err != nil || !slices.Equal(got, want) {
				t.Errorf("%.20q in splits of %d: got %.20q, %v", text, split, got, err)
			}
		}
	}
}

func TestABzip2FileOfSeveralBlocksIsReadOnceAtAnySplitSize(t *testing.T) {
	var text, packed bytes.Buffer
	for i := 0; text.Len() < 250_000; i++ { // a block holds 100,000 bytes
		fmt.Fprintln(&text, i)
	}
	w, _ := bzip2.NewWriter(&packed, &bzip2.WriterConfig{Level: bzip2.BestSpeed})
	if _, err := w.Write(text.Bytes()); err != nil || w.Close() != nil {
		t.Fatal("cannot compress", err)
	}
	for _, split := range []int{1000, 1001} {
		got, _, err := readNamed("a.bz2", packed.String(), split, Options{})
		if err != nil || strings.Join(got, "\n")+"\n" != text.String() {
			t.Errorf("in splits of %d: got %d lines and %v", split, len(got), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	if _, offset, err := readAll("ab\n"+strings.Repeat("x", taskwire.MaxRecord+1), 1<<20, Options{}); !wire.HasCode(err, wire.Invalid) || offset != 3 {
		t.Errorf("a long line: got %v at %d", err, offset)
	}
	for format, start := range map[string]string{
		"gzip": "\x1f\x8b\x08\x00", "bzip2": "BZh11AY&SY", "Parquet": "PAR1\x15\x04", "tar": "a.txt" + strings.Repeat("\x00", 252) + "ustar  \x00",
	} {
		if _, _, err := readAll(start, 2, Options{}); err == nil || !strings.Contains(err.Error(), format) {
			t.Errorf("%s: got %v", format, err)
		}
	}
	for _, split := range []int{1, 100} {
		if _, _, err := readAll("\ufeffa\rb\r", split, Options{}); err == nil || !strings.Contains(err.Error(), "CR alone") {
			t.Errorf("CR: got %v", err)
		}
	}
	r := Open(strings.NewReader("a line that was cut"), taskwire.Piece{FileSize: 100, Length: 100}, Options{})
	if line, ok := r.Next(); ok || r.Err() == nil {
		t.Errorf("a shortened file: got %q, %v", line, r.Err())
	}
}
