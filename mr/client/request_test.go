package client

import (
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"mrnode/mr/wire"
)

func TestInputNames(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("date=2024", 0o755))
	for text, want := range map[string]wire.Location{
		"sites=sites.csv":       {Name: "sites", Path: "sites.csv"},
		"sites=mr:a=b":          {Name: "sites", Scheme: wire.Stored, Path: "a=b"},
		"logs=each:/var/a=b":    {Name: "logs", Scheme: wire.Each, Path: "/var/a=b"},
		"logs=date=2024":        {Name: "logs", Path: "date=2024"},
		"logs=-":                {Name: "logs", Path: StandardInput},
		"date=2024/":            {Path: "date=2024/"},
		"date=2024/absent*.csv": {Path: "date=2024/absent*.csv"},
		"date=20*/a.csv":        {Path: "date=20*/a.csv"},
		"./date=2025":           {Path: "./date=2025"},
		"=odd":                  {Path: "=odd"},
		"s3://logs/date=2025":   {Scheme: wire.S3, Path: "logs/date=2025"},
		"mr:date=2025":          {Scheme: wire.Stored, Path: "date=2025"},
	} {
		if got, err := parseInput(text); err != nil || got != want {
			t.Errorf("%s is %+v, %v", text, got, err)
		}
	}
}

func TestPrinterDropsOnlyRepeatedHeaders(t *testing.T) {
	const header = "\"two\nlines\",n\r\n"
	var got strings.Builder
	printer := Printer{W: &got}
	for _, file := range [][2]string{
		{"out/part-00000.csv", ""},
		{"out/part-00001.csv", header + "a,1\n"},
		{"out/part-00002.csv", header},
		{"out/part-00003.csv", header + header},
		{"other/part-00000.csv", "k,v\nb,2\n"},
		{"other/notes.csv", "k,v\n"},
		{"last/part-00000.csv", "k,v"},
	} {
		check(t, printer.Print(file[0], iotest.OneByteReader(strings.NewReader(file[1]))))
	}
	if want := header + "a,1\n" + header + "k,v\nb,2\nk,v\nk,v"; got.String() != want {
		t.Errorf("got %q, want %q", &got, want)
	}
}
