package wire

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Format is the settings that say how a job's files are read and written. Its zero value has the defaults.
type Format struct {
	MaxRecord    int         `msgpack:"max_record,omitempty"`    // see [Format.RecordLimit]
	MaxMultiline int         `msgpack:"max_multiline,omitempty"` // see [Format.MultilineLimit]
	Compress     Compression `msgpack:"compress,omitempty"`      // of the output
	Separator    string      `msgpack:"separator,omitempty"`     // of a table's fields: one character, or empty to find it in the header
	SkipLines    int         `msgpack:"skip_lines,omitempty"`    // above a table's header
	DecimalComma bool        `msgpack:"decimal_comma,omitempty"`
	DecimalPoint bool        `msgpack:"decimal_point,omitempty"` // the user has said so; with neither, it is a point where that is beyond doubt
	Thousands    string      `msgpack:"thousands,omitempty"`     // the name of the mark between groups of digits, or empty
	NoQuotes     bool        `msgpack:"no_quotes,omitempty"`     // quotes in a table are plain text
}

const (
	defaultMaxRecord    = 64 << 20
	defaultMaxMultiline = 2 << 20
	// LargestRecordLimit is the most that [Format.RecordLimit] can be set to.
	LargestRecordLimit = 1 << 30
)

// RecordLimit is the size in bytes of the longest record of input.
func (f Format) RecordLimit() int { return cmp.Or(f.MaxRecord, defaultMaxRecord) }

// MultilineLimit is the size in bytes of the longest row of a table that spans lines.
// It is also how far a map may have to read back to learn whether it starts within one.
func (f Format) MultilineLimit() int {
	return min(cmp.Or(f.MaxMultiline, defaultMaxMultiline), f.RecordLimit())
}

// Compression is a way in which a file is compressed, by its name. The empty one is none.
type Compression string

// Input may have any of these, and output all but the last.
const (
	Gzip    Compression = "gzip"
	Zstd    Compression = "zstd"
	Deflate Compression = "deflate" // in the framing of zlib, as Hadoop writes it
	Bzip2   Compression = "bzip2"
)

// Expansion is how many bytes of text a compressed byte is taken to stand for when work is divided.
const Expansion = 5

// TextSize is how much text so many bytes of a file are taken to hold.
func TextSize(name string, stored int64) int64 {
	if CompressionOf(name) != "" {
		return stored * Expansion
	}
	return stored
}

var compressionSuffixes = map[Compression][]string{
	Gzip: {".gz", ".gzip"}, Zstd: {".zst", ".zstd"}, Deflate: {".deflate"}, Bzip2: {".bz2", ".bzip2"},
}

// CompressionOf tells a file's compression by its suffix, in any letter case.
func CompressionOf(name string) Compression {
	suffix := strings.ToLower(name[max(strings.LastIndexByte(name, '.'), 0):])
	for _, c := range []Compression{Gzip, Zstd, Deflate, Bzip2} {
		if slices.Contains(compressionSuffixes[c], suffix) {
			return c
		}
	}
	return ""
}

// Suffix is what the name of a file so compressed ends in.
func (c Compression) Suffix() string {
	if c == "" {
		return ""
	}
	return compressionSuffixes[c][0]
}

func (f *Format) parseMaxRecord(text string) error { return parseRecordSize(&f.MaxRecord, text) }

func (f *Format) parseMaxMultiline(text string) error { return parseRecordSize(&f.MaxMultiline, text) }

func parseRecordSize(size *int, text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1 || n > LargestRecordLimit {
		return errors.New("a size of at most 1GiB")
	}
	*size = int(n)
	return nil
}

func (f *Format) parseCompress(text string) error {
	switch c := Compression(text); c {
	case "none":
		f.Compress = ""
	case Gzip, Zstd, Deflate:
		f.Compress = c
	default:
		return errors.New("none, gzip, zstd or deflate")
	}
	return nil
}

func (f *Format) parseSeparator(text string) error {
	switch {
	case text == "auto":
		f.Separator = ""
	case text == "tab" || text == `\t`:
		f.Separator = "\t"
	case len(text) == 1 && text[0] < utf8.RuneSelf && !strings.ContainsAny(text, "\"\r\n"):
		f.Separator = text
	default:
		return errors.New("auto, tab, or one ASCII character other than a quote")
	}
	return nil
}

func (f *Format) parseThousands(text string) error {
	switch text {
	case "none":
		f.Thousands = ""
	case "comma", "point", "space", "apostrophe":
		f.Thousands = text
	default:
		return errors.New("none, comma, point, space or apostrophe")
	}
	return nil
}

func (f *Format) parseQuotes(text string) error {
	var quotes bool
	if err := parseBool(&quotes, text); err != nil {
		return err
	}
	f.NoQuotes = !quotes
	return nil
}

func (f *Format) parseDecimal(text string) error {
	if text != "auto" && text != "point" && text != "comma" {
		return errors.New("auto, point or comma")
	}
	f.DecimalComma, f.DecimalPoint = text == "comma", text == "point"
	return nil
}
