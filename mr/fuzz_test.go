package mr

import (
	"slices"
	"testing"

	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
)

// refusedOrRead fails the test if a file broke the reader, and reports whether it was read.
func refusedOrRead(t *testing.T, outcome memhost.Outcome) (read bool) {
	if failure := outcome.Failure; failure != nil && (outcome.Ending != wire.Hopeless || failure.Detail != "") {
		t.Fatalf("the file was not refused in words: %v, %+v", outcome.Ending, failure)
	}
	return outcome.Failure == nil
}

func FuzzCSVAtAnySplitSize(f *testing.F) {
	f.Add("id,note\n1,\"x\n2,y\n\"\n3,z\n", uint8(3))
	f.Add("\xef\xbb\xbfid;note\r\n1;\"a\"\"b\"\r\n\r\n2;\r\n", uint8(5))
	f.Add("note\tid\rx\t1\r", uint8(1))
	f.Fuzz(func(t *testing.T, text string, split uint8) {
		whole, outcome := readCSV(tablePlan(1<<20), csvFile(text), "id", "note")
		read := refusedOrRead(t, outcome)
		pieces, outcome := readCSV(tablePlan(1+int(split)+len(text)/16), csvFile(text), "id", "note")
		if refusedOrRead(t, outcome) && (!read || !sameRows(pieces, whole)) {
			t.Errorf("in splits it is %q, and whole it is %q (read: %v)", pieces, whole, read)
		}
	})
}

func FuzzLinesAtAnySplitSize(f *testing.F) {
	names := []string{"in.txt", "in.gz", "in.zst"}
	f.Add("a\r\nbb\n\nc", uint8(0), uint8(1))
	f.Add("\xff\xfea\x00\n\x00b\x00", uint8(0), uint8(2))
	f.Add(packed(wire.Gzip, "a\n", "b\n"), uint8(1), uint8(9))
	f.Add(packed(wire.Zstd, "a\nb\n"), uint8(2), uint8(9))
	f.Fuzz(func(t *testing.T, text string, name, split uint8) {
		file := memhost.File{Name: names[int(name)%len(names)], Text: text}
		whole, outcome := recordsOf(Lines(), 1<<20, wire.Format{}, file)
		read := refusedOrRead(t, outcome)
		pieces, outcome := recordsOf(Lines(), 1+int(split)+len(text)/16, wire.Format{}, file)
		if refusedOrRead(t, outcome) && (!read || !slices.Equal(pieces, whole)) {
			t.Errorf("in splits it is %q, and whole it is %q (read: %v)", pieces, whole, read)
		}
	})
}
