package mr

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"mrnode/mr/format"
	"mrnode/mr/internal/compress"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/internal/pairfile"
	"mrnode/mr/wire"
)

func runOver[K, V any](job Results[K, V], split int, f wire.Format, files ...memhost.File) memhost.Outcome {
	e := engine.New(definition(job))
	defer e.Close()
	plan := memhost.Plan{SplitSize: int64(split), Reducers: 1, SortBuffer: 8 << 20, MergeFactor: 128, Memory: 128 << 20, Format: f}
	return memhost.Run(e.Run, plan, files...)
}

// recordsOf gives what a job's maps are given, in order.
func recordsOf[T any](input Input[T], split int, f wire.Format, files ...memhost.File) (records []T, outcome memhost.Outcome) {
	outcome = runOver(list(Map(input, func(_ *Task, record T, _ Emit[string, int]) error {
		records = append(records, record)
		return nil
	}), 0), split, f, files...)
	return records, outcome
}

func expectRecords[T comparable](t rapid.TB, input Input[T], split int, file memhost.File, want []T) {
	t.Helper()
	if got, outcome := recordsOf(input, split, wire.Format{}, file); outcome.Failure != nil || !slices.Equal(got, want) {
		t.Fatalf("%s %.200q in splits of %d: got %.500s, want %.500s; %+v", file.Name, file.Text, split, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want), outcome.Failure)
	}
}

func expectRefusal(t *testing.T, outcome memhost.Outcome, words ...string) {
	t.Helper()
	if outcome.Ending != wire.Hopeless {
		t.Fatalf("wanted a refusal with %q, and got %v, %+v", words, outcome.Ending, outcome.Failure)
	}
	for _, word := range words {
		if f := outcome.Failure; !strings.Contains(f.At+": "+f.Message+" "+f.Remedy, word) {
			t.Errorf("%+v lacks %q", *f, word)
		}
	}
}

// packed compresses each of some texts, and joins the streams.
func packed(c wire.Compression, texts ...string) string {
	var all bytes.Buffer
	for _, text := range texts {
		w, _ := compress.NewWriter(c, &all)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
	}
	return all.String()
}

// stored draws a way to compress content, in two streams, or not to.
func stored(t *rapid.T, content string) memhost.File {
	name := rapid.SampledFrom([]string{"in", "in", "in.GZ", "in.zst"}).Draw(t, "name")
	if c := wire.CompressionOf(name); c != "" {
		cut := rapid.IntRange(0, len(content)).Draw(t, "cut")
		content = packed(c, content[:cut], content[cut:])
	}
	return memhost.File{Name: name, Text: content}
}

// saved draws a way in which an editor might save text.
func saved(t *rapid.T, text string, crlf bool) memhost.File {
	if crlf && rapid.Bool().Draw(t, "crlf") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	switch rapid.IntRange(0, 4).Draw(t, "encoding") {
	case 2:
		text = "\ufeff" + text
	case 3:
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	case 4:
		text, _ = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	}
	return stored(t, text)
}

func terminated(text, delimiter string) []string {
	records := strings.Split(text, delimiter)
	if last := len(records) - 1; records[last] == "" {
		return records[:last]
	}
	return records
}

func TestAnySplitSizeGivesTheSameText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "\n", "\n\n", "=", "é", "😀", "\u0a0a"}), 0, 25).Draw(t, "text"), "")
		split, lines := rapid.IntRange(1, 30).Draw(t, "split"), terminated(text, "\n")
		file := saved(t, text, true)
		expectRecords(t, Lines(), split, file, lines)

		var pairs []Pair[string, string]
		for _, line := range lines {
			key, value, _ := strings.Cut(line, "=")
			pairs = append(pairs, Pair[string, string]{key, value})
		}
		expectRecords(t, KeyValues("="), split, file, pairs)
		if n := rapid.IntRange(1, 4).Draw(t, "n"); file.Name == "in" || len(lines) <= n {
			expectRecords(t, NLines(n), split, file, lines)
		}
		delimiter := rapid.SampledFrom([]string{"=", "ab", "aba", "\n\n", "=\n", "é", "😀b"}).Draw(t, "delimiter")
		expectRecords(t, Delimited(delimiter), split, saved(t, text, strings.Contains(delimiter, "\n")), terminated(text, delimiter))

		files, outcome := recordsOf(WholeFiles(), split, wire.Format{}, stored(t, text))
		if len(files) != 1 || string(files[0].Data) != text {
			t.Fatalf("whole: got %q, %+v", files, outcome.Failure)
		}
	})
}

func TestRecordsLongerThanBlocksAndSplits(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var want []string
	for _, size := range []int{0, 1 << 9, 400 << 10, 3, 128 << 10, 0, 5} {
		record := make([]byte, size)
		for i := range record {
			record[i] = byte(rng.Uint32())
		}
		want = append(want, hex.EncodeToString(record))
	}
	for _, delimiter := range []string{"\n", "<->"} {
		text := strings.Join(want, delimiter)
		for _, file := range []memhost.File{{Name: "in", Text: text}, {Name: "in.gz", Text: packed(wire.Gzip, text)}, {Name: "in.zst", Text: packed(wire.Zstd, text)}} {
			expectRecords(t, Delimited(delimiter), 100_001, file, want)
		}
	}
}

// pairsFile is the binary part that a job writes for pairs, whose keys rise.
func pairsFile[K, V any](pairs ...Pair[K, V]) memhost.File {
	outcome := runOver(Sort(Map(Lines(), func(_ *Task, _ string, emit Emit[K, V]) error {
		for _, p := range pairs {
			emit(p.Key, p.Value)
		}
		return nil
	})).AsBinary(), 100, wire.Format{}, memhost.File{Text: "x"})
	return memhost.File{Name: "part" + outcome.Suffix, Text: outcome.Parts[0]}
}

func TestAnySplitSizeGivesTheSamePairs(t *testing.T) {
	const room = pairfile.PageSize - 26 - 4 - 3 // of a value that fills a page, less its header, key and size
	sizes := rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(room-8, room+8), rapid.IntRange(0, 4*pairfile.PageSize))
	rapid.Check(t, func(t *rapid.T) {
		var want []Pair[int32, string]
		for i, size := range rapid.SliceOfN(sizes, 0, 6).Draw(t, "sizes") {
			want = append(want, Pair[int32, string]{int32(i - 2), strings.Repeat(pairfile.Signature, size)[:size]})
		}
		file := stored(t, pairsFile(want...).Text)
		split := rapid.OneOf(rapid.Just(pairfile.PageSize), rapid.IntRange(len(file.Text)/30+1, len(file.Text)+1)).Draw(t, "split")
		expectRecords(t, Binary[int32, string](), split, file, want)
	})
}

func TestBinaryKeepsTypes(t *testing.T) {
	type tally struct {
		N    uint8
		Sum  float32
		Even bool
	}
	want := []Pair[float64, tally]{{math.Inf(-1), tally{1, -2.5, true}}, {0.1, tally{255, 0, false}}}
	file := pairsFile(want...)
	expectRecords(t, Binary[float64, tally](), 1, file, want)
	nothing := make([]Pair[struct{}, struct{}], 3)
	expectRecords(t, Binary[struct{}, struct{}](), 1, pairsFile(nothing...), nothing)

	var text strings.Builder
	if err := format.CopyAsText(&text, "part.mrb.zst", strings.NewReader(packed(wire.Zstd, file.Text))); err != nil || text.String() != "-Inf\t1\t-2.5\ttrue\n0.1\t255\t0\tfalse\n" {
		t.Errorf("as text: %q, %v", text.String(), err)
	}
	_, outcome := recordsOf(Binary[string, int](), 100, wire.Format{}, file)
	expectRefusal(t, outcome, "part.mrb", "float64", "struct{N uint8; Sum float32; Even bool}", "string, int64")
	_, outcome = recordsOf(Lines(), 100, wire.Format{}, file)
	expectRefusal(t, outcome, "mr.Binary")
	_, outcome = recordsOf(Binary[string, int](), 100, wire.Format{}, memhost.File{Text: "text\n"})
	expectRefusal(t, outcome, "not in mrnode's binary format")

	// Files that are already written must stay readable.
	small := pairsFile(Pair[string, int16]{"k", -2})
	if got := hex.EncodeToString([]byte(small.Text)); got != "894d52420101001aaf3328f80005000500000000000402000000016b7ffe" {
		t.Errorf("the format has changed: %s", got)
	}
	small.Text = small.Text[:4] + "\x02" + small.Text[5:]
	_, outcome = recordsOf(Binary[string, int16](), 100, wire.Format{}, small)
	expectRefusal(t, outcome, "version 2")
}

func TestDamagedBinaryIsRefusedAtAnySplitSize(t *testing.T) {
	const page = pairfile.PageSize
	whole := pairsFile(Pair[int, string]{1, "a"}, Pair[int, string]{2, strings.Repeat("b", 3*page)}, Pair[int, string]{3, "c"}).Text
	for _, text := range []string{
		whole[:3], whole[:page], whole[:page+5], whole[:2*page], whole[:len(whole)-1], whole + whole,
		whole[:page+100] + "x" + whole[page+101:], whole[:page] + whole[2*page:],
	} {
		for _, split := range []int{5000, page, 1 << 20} {
			_, outcome := recordsOf(Binary[int, string](), split, wire.Format{}, memhost.File{Name: "bad.mrb", Text: text})
			expectRefusal(t, outcome, "bad.mrb")
		}
	}
}

func TestDamagedCompressedFilesAreRefused(t *testing.T) {
	bzipped, _ := hex.DecodeString("425a6839314159265359a7142b77000002c180001002018480200021800c0238f51b8bb9229c2848538a15bb80")
	for name, stream := range map[string]string{"a.gz": packed(wire.Gzip, "one\ntwo\n"), "a.zst": packed(wire.Zstd, "one\ntwo\n"), "a.deflate": packed(wire.Deflate, "one\ntwo\n"), "a.Bz2": string(bzipped)} {
		twice := stream + stream
		expectRecords(t, Lines(), 7, memhost.File{Name: name, Text: twice}, []string{"one", "two", "one", "two"})
		flipped := []byte(stream)
		flipped[len(flipped)-12] ^= 0x10
		damaged := []string{string(flipped), "plain text\n", stream + "more"}
		for size := range len(twice) {
			if size != len(stream) {
				damaged = append(damaged, twice[:size])
			}
		}
		for _, text := range damaged {
			if _, outcome := recordsOf(Lines(), 1<<20, wire.Format{}, memhost.File{Name: name, Text: text}); outcome.Ending != wire.Hopeless || !strings.Contains(outcome.Failure.At, name) {
				t.Errorf("%s of %d bytes out of %d: %v, %+v", name, len(text), len(twice), outcome.Ending, outcome.Failure)
			}
			if err := format.CopyAsText(new(bytes.Buffer), name, strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s of %d bytes as text: %v", name, len(text), err)
			}
		}
	}
}

func TestRecordLimit(t *testing.T) {
	limit, text := wire.Format{MaxRecord: 4}, "abcd\r\nabcde\n"
	for _, file := range []memhost.File{{Name: "in", Text: text}, {Name: "in.gz", Text: packed(wire.Gzip, text)}} {
		_, outcome := recordsOf(Lines(), 100, limit, file)
		expectRefusal(t, outcome, file.Name+", offset 6", "max-record")
		_, outcome = recordsOf(WholeFiles(), 100, limit, file)
		expectRefusal(t, outcome, file.Name+", offset 0", "max-record")
	}
	_, outcome := recordsOf(Binary[string, string](), 100, limit, pairsFile(Pair[string, string]{"abc", "de"}))
	expectRefusal(t, outcome, "max-record")
}

func TestNLinesToATask(t *testing.T) {
	job := Sort(Map(NLines(2), func(t *Task, line string, emit Emit[string, string]) error {
		emit(line, t.Name())
		return nil
	}))
	outcome := runOver(job, 100, wire.Format{}, memhost.File{Text: "a\nb\nc\n"}, memhost.File{}, memhost.File{Text: "d\ne\n"})
	if want := []string{"a\tmap-0\nb\tmap-0\nc\tmap-1\nd\tmap-2\ne\tmap-2\n"}; !slices.Equal(outcome.Parts, want) {
		t.Errorf("got %q, %+v", outcome.Parts, outcome.Failure)
	}
	expectRefusal(t, runOver(job, 100, wire.Format{}, memhost.File{Name: "in.gz", Text: packed(wire.Gzip, "a\nb\nc\n")}), "in.gz", "Decompress")
}

func TestCompressedPartsAreValidEvenIfEmpty(t *testing.T) {
	for c, suffix := range map[wire.Compression]string{wire.Gzip: ".gz", wire.Zstd: ".zst"} {
		for input, want := range map[string]string{"": "", "b=2\na=1\n": "a\t1\nb\t2\n"} {
			outcome := runOver(Sort(fields(asText)), 100, wire.Format{Compress: c}, memhost.File{Text: input})
			var text strings.Builder
			if err := format.CopyAsText(&text, "part"+suffix, strings.NewReader(outcome.Parts[0])); err != nil || text.String() != want || outcome.Suffix != suffix {
				t.Errorf("%s of %q: got %q in %q, %v", c, input, text.String(), outcome.Suffix, err)
			}
		}
	}
}
