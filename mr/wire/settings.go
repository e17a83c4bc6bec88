package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Settings tune one job. Start from [DefaultSettings].
type Settings struct {
	SortBuffer      int64         `msgpack:"sort_buffer"` // 0 leaves it to the plan
	MergeFactor     int           `msgpack:"merge_factor"`
	Attempts        int           `msgpack:"attempts"`
	Timeout         time.Duration `msgpack:"timeout"`
	Speculate       bool          `msgpack:"speculate"`
	TolerateMaps    int           `msgpack:"tolerate_maps"`    // percent
	TolerateReduces int           `msgpack:"tolerate_reduces"` // percent
	Keep            time.Duration `msgpack:"keep"`
	Await           time.Duration `msgpack:"await"`
	Format          Format        `msgpack:"format"`
}

// Setting is one thing that "--set NAME=VALUE" can change.
type Setting struct {
	Name, Default, Help string
	parse               func(s *Settings, value string) error
}

// AllSettings is the one table behind defaults, validation and help.
var AllSettings = []Setting{
	{"sort-buffer", "auto", "memory in which a map sorts its output before it spills to disk",
		func(s *Settings, v string) error { return parseSortBuffer(&s.SortBuffer, v) }},
	{"merge-factor", "128", "most sorted runs that are merged in one pass",
		func(s *Settings, v string) error { return parseInt(&s.MergeFactor, v, 2, 4096) }},
	{"attempts", "4", "failed attempts after which a task is given up",
		func(s *Settings, v string) error { return parseInt(&s.Attempts, v, 1, 100) }},
	{"timeout", "10m", "time without progress after which an attempt fails; 0 for never",
		func(s *Settings, v string) error { return parseDuration(&s.Timeout, v) }},
	{"speculate", "true", "whether slow attempts get a backup on another node",
		func(s *Settings, v string) error { return parseBool(&s.Speculate, v) }},
	{"tolerate-maps", "0%", "share of the maps that may be given up without failing the job",
		func(s *Settings, v string) error { return parsePercent(&s.TolerateMaps, v) }},
	{"tolerate-reduces", "0%", "share of the reduces that may be given up without failing the job",
		func(s *Settings, v string) error { return parsePercent(&s.TolerateReduces, v) }},
	{"keep", "1h", `how long a failed or killed job's finished work is kept for "mrnode retry"`,
		func(s *Settings, v string) error { return parseDuration(&s.Keep, v) }},
	{"await", "10m", `how long "--missing wait" waits for a node whose own files are needed; 0 for ever`,
		func(s *Settings, v string) error { return parseDuration(&s.Await, v) }},
	{"max-record", "64MiB", "size of the longest line, row or whole file that is read as one record",
		func(s *Settings, v string) error { return s.Format.parseMaxRecord(v) }},
	{"compress", "none", "how the parts of the output are compressed: none, gzip or zstd",
		func(s *Settings, v string) error { return s.Format.parseCompress(v) }},
	{"separator", "auto", "character between the fields of CSV, or tab; auto finds it in the header",
		func(s *Settings, v string) error { return s.Format.parseSeparator(v) }},
	{"skip-lines", "0", "lines above the header of each CSV file",
		func(s *Settings, v string) error { return parseInt(&s.Format.SkipLines, v, 0, 1_000_000) }},
	{"decimal", "auto", "what numbers in CSV have before their fraction: point or comma; auto is point, but refuses 1.234 between semicolons",
		func(s *Settings, v string) error { return s.Format.parseDecimal(v) }},
	{"thousands", "none", "what numbers in CSV have between groups of digits: none, comma, point, space or apostrophe",
		func(s *Settings, v string) error { return s.Format.parseThousands(v) }},
	{"quotes", "true", "whether fields of CSV may be quoted; false reads quotes as plain text",
		func(s *Settings, v string) error { return s.Format.parseQuotes(v) }},
}

// DefaultSettings gives each setting its default.
func DefaultSettings() Settings {
	var s Settings
	for _, setting := range AllSettings {
		if err := setting.parse(&s, setting.Default); err != nil {
			panic(err)
		}
	}
	return s
}

// Set changes the setting of that name.
func (s *Settings) Set(name, value string) error {
	var names []string
	for _, setting := range AllSettings {
		names = append(names, setting.Name)
		if setting.Name != name {
			continue
		}
		if err := setting.parse(s, value); err != nil {
			return Errorf(Invalid, "%s cannot be %q", name, value).Fix("Give %v.", err)
		}
		return nil
	}
	return Errorf(Invalid, "there is no setting %q", name).Fix("The settings are %s.", strings.Join(names, ", "))
}

// The errors of these parsers say what was wanted.

func parseInt(dst *int, text string, least, most int) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return fmt.Errorf("a whole number from %d to %d", least, most)
	}
	*dst = n
	return nil
}

func parsePercent(dst *int, text string) error {
	return parseInt(dst, strings.TrimSuffix(text, "%"), 0, 100)
}

func parseBool(dst *bool, text string) error {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("true or false")
	}
	*dst = b
	return nil
}

func parseDuration(dst *time.Duration, text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("a duration such as 90s or 2h")
	}
	*dst = d
	return nil
}

func parseSortBuffer(dst *int64, text string) error {
	if text == "auto" {
		*dst = 0
		return nil
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 64<<10 || n > 1<<30 {
		return errors.New("auto, or a size from 64KiB to 1GiB")
	}
	*dst = int64(n)
	return nil
}
