package mr

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
)

// tablePlan takes settings as NAME=VALUE.
func tablePlan(splitSize int, settings ...string) memhost.Plan {
	s := wire.DefaultSettings()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if err := s.Set(name, value); err != nil {
			panic(err)
		}
	}
	return memhost.Plan{SplitSize: int64(splitSize), Reducers: 1, SortBuffer: 64 << 10, MergeFactor: 4096, Memory: 64 << 20, Format: s.Format}
}

// readCSV gives the rows that the maps saw. They are looked at only afterwards, since they must stay valid.
func readCSV(plan memhost.Plan, file memhost.File, columns ...string) (cells [][]string, outcome memhost.Outcome) {
	var rows []Row
	e := engine.New(engine.Definition[int, int](Fold(Map(CSV(columns...), func(_ *Task, row Row, _ Emit[int, int]) error {
		rows = append(rows, row)
		return nil
	}), func(a, _ int) int { return a })))
	defer e.Close()
	outcome = memhost.Run(e.Run, plan, file)
	for _, row := range rows {
		cells = append(cells, convert(columns, row.Text))
	}
	return cells, outcome
}

func csvFile(text string) memhost.File { return memhost.File{Name: "in.csv", Text: text} }

func sameRows(a, b [][]string) bool { return slices.EqualFunc(a, b, slices.Equal) }

func TestCSVAsPeopleSaveItAtEverySplitSize(t *testing.T) {
	const clean = "id,note\n1,\"x\n2,y\n\"\n3,z\n"
	want := [][]string{{"1", "x\n2,y\n"}, {"3", "z"}}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(clean))
	_ = w.Close()
	for _, c := range []struct {
		file     memhost.File
		settings []string
	}{
		{file: csvFile(clean)},
		{file: csvFile(wide)},
		{file: memhost.File{Name: "in.csv.gz", Text: zipped.String()}},
		{file: csvFile("\xef\xbb\xbf" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\r\n"))},
		{file: csvFile("\n;;\n NOTE ;a,b;Id\n\n\"x\n2,y\n\";5\" disk;1\n;;\nz;;3\n\n")},
		{file: csvFile("\"two\nlines\"\tid\tnote\n\t1\t\"x\n2,y\n\"\n\t3\tz\n")},
		{file: csvFile("id   , note\n1    , \"x\n2,y\n\"\n3    , z\n")},
		{file: csvFile("sep=|\nid|note\n1| \"x\n2,y\n\" \n3|z\n")},
		{csvFile("A \"title\n\nid:note\n1:\"x\n2,y\n\"\n3:z\n"), []string{"skip-lines=1", "separator=:"}},
	} {
		for size := 1; size <= len(c.file.Text); size++ {
			if got, outcome := readCSV(tablePlan(size, c.settings...), c.file, "id", "note"); !sameRows(got, want) || outcome.Failure != nil {
				t.Fatalf("%q in splits of %d gives %q and %+v", c.file.Text, size, got, outcome.Failure)
			}
		}
	}
}

func TestCSVDropsSpacesOnlyWhereTheHeaderShowsThemToBePadding(t *testing.T) {
	for text, want := range map[string][]string{
		"a, b\nlong enough, x y \n":          {"long enough", "x y"},
		"a; b\n\" 1\"; \" 2 \"\n":            {" 1", " 2 "},
		"a,b\nlong enough, x y \n":           {"long enough", " x y "},
		"a,b,\"c, d\"\nlong enough, x y ,\n": {"long enough", " x y "},
	} {
		if got, outcome := readCSV(tablePlan(100), csvFile(text), "a", "b"); !sameRows(got, [][]string{want}) {
			t.Errorf("%q gives %q and %+v, want %q", text, got, outcome.Failure, want)
		}
	}
}

func TestCSVAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		field := rapid.StringOfN(rapid.RuneFrom([]rune("a\"\"\n\n,; ")), 0, 5, -1)
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.RuneFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "CRLF")
		_ = w.WriteAll(append([][]string{{"a", "b"}}, rapid.SliceOfN(rapid.SliceOfN(field, 2, 2), 0, 8).Draw(t, "rows")...))
		reference := csv.NewReader(strings.NewReader(text.String()))
		reference.Comma = w.Comma
		want, err := reference.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		want = slices.DeleteFunc(want[1:], func(row []string) bool { return strings.TrimSpace(row[0]+row[1]) == "" })
		plan := tablePlan(rapid.IntRange(1, 30).Draw(t, "split"), "max-record=40")
		if got, outcome := readCSV(plan, csvFile(text.String()), "a", "b"); !sameRows(got, want) || outcome.Failure != nil {
			t.Fatalf("%q gives %q and %+v, want %q", text.String(), got, outcome.Failure, want)
		}
	})
}

func TestCSVSplitsNeverDisagreeAboutStrayQuotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		field := rapid.SampledFrom([]string{``, `a`, `5"`, `a""`, `a "b`, `"`, `""`, ` "a" `, "\"\n\"", "\",\n,\"", "\"\"\"\n\"", "\"a\nb\"", "\" \r\n \""})
		text := "a,b\n"
		for _, row := range rapid.SliceOfN(rapid.SliceOfN(field, 2, 2), 1, 8).Draw(t, "rows") {
			text += strings.Join(row, ",") + "\n"
		}
		limit := fmt.Sprint("max-record=", rapid.IntRange(10, 40).Draw(t, "limit"))
		want, whole := readCSV(tablePlan(len(text), limit), csvFile(text), "a", "b")
		got, split := readCSV(tablePlan(rapid.IntRange(1, 20).Draw(t, "split"), limit), csvFile(text), "a", "b")
		if !sameRows(got, want) || fmt.Sprint(split.Failure) != fmt.Sprint(whole.Failure) {
			t.Fatalf("%q gives %q and %+v, but read whole %q and %+v", text, got, split.Failure, want, whole.Failure)
		}
	})
}

func TestCSVFindsAQuoteFarBack(t *testing.T) {
	note := strings.Repeat("2,\"\"\n", 1000) + strings.Repeat("2,y\n", 10_000)
	got, _ := readCSV(tablePlan(3001), csvFile("id,note\n1,\""+note+"\"\n3,z\n"), "id")
	if !sameRows(got, [][]string{{"1"}, {"3"}}) {
		t.Errorf("got %d rows", len(got))
	}
}

func TestCSVRefusesALongRowOfManyLinesAtAnySplitSize(t *testing.T) {
	file := csvFile("id,note\n1,\"" + strings.Repeat("2,y\n", 100) + "\"\n3," + strings.Repeat("z", 500))
	for _, split := range []int{7, 100, 1000} {
		plan := tablePlan(split)
		plan.Format.MaxMultiline = 300
		_, outcome := readCSV(plan, file, "id")
		expectRefusal(t, outcome, "line 2", "longer than 300 B", "--set max-multiline=SIZE.")
		plan.Format.MaxMultiline = 410
		if got, _ := readCSV(plan, file, "id"); !sameRows(got, [][]string{{"1"}, {"3"}}) {
			t.Errorf("with a higher limit, splits of %d give %d rows", split, len(got))
		}
	}
}

func sumOfN() Results[string, float64] {
	return Fold(Map(CSV("k", "n"), func(_ *Task, row Row, emit Emit[string, float64]) error {
		n, err := row.Float("n")
		emit(row.Text("k"), n)
		return err
	}), func(a, b float64) float64 { return a + b })
}

func TestCSVRefusalsNameTheLineAndTheCure(t *testing.T) {
	for _, c := range []struct {
		text, message, remedy string
		cure                  []string // with which the file gives 1234.5
	}{
		{"Sales\n\nk,n\na,1234.5\n", `line 1: there is no column "k" in the header "Sales"`, "skip-lines=2", []string{"skip-lines=2"}},
		{"k|n\na|1234.5\n", "line 1: there is no column", "separator=|", []string{"separator=|"}},
		{"k;n\na;0\n\na;1234,5\n", `line 4: column "n" has "1234,5"`, "decimal=comma", []string{"decimal=comma"}},
		{"k,n\na,\"1,234.5\"\n", "line 2", "thousands=comma", []string{"thousands=comma"}},
		{"k;n\na;1.234,5\n", "line 2", "decimal=comma --set thousands=point", []string{"decimal=comma", "thousands=point"}},
		{"k;n\na;1\u00a0234,5\n", "line 2", "thousands=space", []string{"decimal=comma", "thousands=space"}},
		{"k\tn\tx\na\t1234.5\t\"Hi\" there\n", "line 2: text follows", "quotes=false", []string{"quotes=false"}},
		{"k,n,x\na,0,\na,1234.5,\"open\n", "line 3: a quote is never closed", "quotes=false", []string{"quotes=false"}},
		{"k;n\na;1233.375\na;1.125\n", `line 3: column "n" has "1.125"`, "decimal=point", []string{"decimal=point"}},
		{"k;n\na;1.234\na;0,5\n", `line 2: column "n" has "1.234"`, "decimal=comma --set thousands=point", []string{"decimal=comma", "thousands=point"}},
		{"k;n\na;1,234\n", "line 2", "as 1.234, or --set thousands=comma to read it as 1234", nil},
		{"k,n\n\"a\nb\",1\na,NaN\n", `line 4: column "n" has "NaN"`, "Correct", nil},
		{"k,n\na,\n", `line 2: column "n" is empty`, "Correct", nil},
		{"k,n\na,1\na,1,5\n", `line 3: the header has 2 fields, but the row "a,1,5" has 3`, "quotes", nil},
		{"k,n\na,1\nTotal\n", `line 3: the header has 2 fields, but the row "Total" has 1`, "Complete", nil},
		{"k,N, n\n", `columns 2 and 3 are both named "n"`, "Rename", nil},
		{"k,m\n", `no column "n"`, "Check", nil},
		{"k,n,x\ra,1,2\r", "line 1", "CR alone", nil},
	} {
		for _, size := range []int{3, 1000} {
			got := execute(sumOfN(), tablePlan(size), c.text)
			if f := got.Failure; got.Ending != wire.Hopeless || !strings.Contains(f.Message, c.message) ||
				!strings.Contains(f.Remedy, c.remedy) || !strings.HasPrefix(f.At, "in.txt") {
				t.Errorf("%q gives ending %d and %+v", c.text, got.Ending, f)
			}
			if c.cure == nil {
				continue
			}
			if got := execute(sumOfN(), tablePlan(size, c.cure...), c.text); strings.Join(got.Parts, "") != "a\t1234.5\n" {
				t.Errorf("%q with %v gives %q and %+v", c.text, c.cure, got.Parts, got.Failure)
			}
		}
	}
}

func TestAPointThatCannotMarkThousandsNeedsNoSetting(t *testing.T) {
	for _, text := range []string{"k,n\na,1.125\n", "k\tn\na\t1.125\n", "k;n\na;0.125\na;1.00\na;0.0e1\na;1.0e1\na;-10\n"} {
		if got := execute(sumOfN(), tablePlan(1000), text); strings.Join(got.Parts, "") != "a\t1.125\n" {
			t.Errorf("%q gives %q and %+v", text, got.Parts, got.Failure)
		}
	}
}

type point struct {
	X  int8
	Y  float64
	ok bool
	N  int
}

// emitting sorts whatever f emits.
func emitting[K, V any](f func(Emit[K, V])) Results[K, V] {
	return Sort(Map(Lines(), func(_ *Task, _ string, emit Emit[K, V]) error {
		f(emit)
		return nil
	}))
}

func TestStructsSortByFieldAndFold(t *testing.T) {
	job := Fold(Map(Lines(), func(_ *Task, _ string, emit Emit[point, point]) error {
		for _, p := range []point{{1, 0, true, -7}, {-1, 2.5, false, 3}, {1, math.Copysign(0, -1), true, -7}, {-1, -2.5, true, 0}} {
			emit(p, p)
		}
		return nil
	}), func(a, b point) point { return point{a.X + b.X, a.Y + b.Y, a.ok, a.N + b.N} })
	want := "-1 -2.5 true 0 -2 -5 true 0\n-1 2.5 false 3 -2 5 false 6\n1 0 true -7 4 0 true -28\n"
	if got := execute(job, tablePlan(2), "x\nx\n"); strings.Join(got.Parts, "") != strings.ReplaceAll(want, " ", "\t") {
		t.Errorf("got %q and %+v", got.Parts, got.Failure)
	}
}

func TestCSVOutput(t *testing.T) {
	job := emitting(func(emit Emit[string, point]) {
		emit("a,\"b\"\n", point{1, 2.5, true, 3})
		emit("c.d", point{})
	})
	named := job.AsCSV("key; name", "x", "y", "ok", "n")
	for want, settings := range map[string][]string{
		"key; name,x,y,ok,n\n\"a,\"\"b\"\"\n\",1,2.5,true,3\nc.d,0,0,false,0\n":     nil,
		"\"key; name\";x;y;ok;n\n\"a,\"\"b\"\"\n\";1;2,5;true;3\nc.d;0;0;false;0\n": {"separator=;", "decimal=comma"},
	} {
		if got := execute(named, tablePlan(9, settings...), "x"); !slices.Equal(got.Parts, []string{want}) {
			t.Errorf("got %q and %+v, want %q", got.Parts, got.Failure, want)
		}
	}
	plan := tablePlan(9)
	plan.Reducers = 2
	if got := execute(sumOfN().AsCSV("k", "n"), plan, "k,n\n"); !slices.Equal(got.Parts, []string{"k,n\n", "k,n\n"}) {
		t.Errorf("empty parts are %q", got.Parts)
	}
	if got := execute(job.AsCSV("key"), plan, "x"); got.Ending != wire.Hopeless || !strings.Contains(got.Failure.Message, "5 columns") {
		t.Errorf("too few names give %+v", got.Failure)
	}
}
