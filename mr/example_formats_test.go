package mr_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"html"
	"io"

	"mrnode/mr"
	"mrnode/mr/jsonl"
	"mrnode/mr/mrtest"
)

func ExampleCSV() {
	sales := mr.Map(mr.CSV("city", "amount"), func(_ *mr.Task, row mr.Row, emit mr.Emit[string, float64]) error {
		amount, err := row.Float("amount")
		emit(row.Text("city"), amount)
		return err
	})
	totals := mr.Fold(sales, func(a, b float64) float64 { return a + b })
	show(totals.AsCSV("city", "total"), mrtest.Setup{Input: "Amount;City\r\n2;Oslo\r\n5;Oslo\r\n"})
	// Output:
	// city,total
	// Oslo,7
}

func ExampleResults_AsJSONLines() {
	type sale struct {
		City string   `json:"city"`
		Tags []string `json:"tags,omitempty"`
	}
	tags := mr.Map(jsonl.Input[sale](), func(_ *mr.Task, s sale, emit mr.Emit[string, []string]) error {
		emit(s.City, s.Tags)
		return nil
	})
	all := mr.Fold(tags, func(a, b []string) []string { return append(a, b...) })
	show(all.AsJSONLines("city", "tags"), mrtest.Setup{Input: `{"city":"Oslo","tags":["new"]}` + "\n" + `{"city":"Oslo"}`})
	// Output: {"city":"Oslo","tags":["new"]}
}

func ExampleBinary() {
	first, _ := mrtest.Try(mr.Fold(words(), add).AsBinary(), mrtest.Setup{Input: "b a b"})
	next := mr.Map(mr.Binary[string, int](), func(_ *mr.Task, p mr.Pair[string, int], emit mr.Emit[int, string]) error {
		emit(p.Value, p.Key)
		return nil
	})
	show(mr.Sort(next), mrtest.Setup{Files: first.Parts})
	// Output:
	// 1	a
	// 2	b
}

func ExampleCustom() {
	type point struct{ X, Y int16 }
	const size = 4
	points := mr.Custom(mr.InputFormat[point]{
		Anywhere: true,
		Read: func(s mr.Split, yield func(int64, point) bool) error {
			first := (s.Start + size - 1) / size * size
			_, _ = s.Discard(int(first - s.Start)) // if the file ends here, no record is left
			for offset := first; offset < s.End; offset += size {
				var p point
				if err := binary.Read(s, binary.BigEndian, &p); errors.Is(err, io.EOF) {
					break
				} else if err != nil || !yield(offset, p) {
					return err
				}
			}
			return nil
		},
	})
	visits := mr.Map(points, func(_ *mr.Task, p point, emit mr.Emit[point, int]) error {
		emit(p, 1)
		return nil
	})
	show(mr.Fold(visits, add), mrtest.Setup{Input: "\x00\x01\x00\x02" + "\xff\xff\x00\x09" + "\x00\x01\x00\x02"})
	// Output:
	// -1	9	1
	// 1	2	2
}

type xmlPart struct{ w io.Writer }

func (x xmlPart) Write(word string, count int) error {
	_, err := fmt.Fprintf(x.w, `<word count="%d">%s</word>`, count, html.EscapeString(word))
	return err
}

func (x xmlPart) Close() error {
	_, err := io.WriteString(x.w, "</words>\n")
	return err
}

func ExampleResults_As() {
	job := mr.Fold(words(), add).As(".xml", func(w io.Writer) (mr.PartWriter[string, int], error) {
		_, err := io.WriteString(w, "<words>")
		return xmlPart{w}, err
	})
	show(job, mrtest.Setup{Input: "R&D R&D"})
	// Output: <words><word count="2">R&amp;D</word></words>
}
