package wire

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Spellings gives the value of each setting, by name, as a user would write it.
func (s *Settings) Spellings() map[string]string {
	number, flag := strconv.Itoa, strconv.FormatBool
	percent := func(n int) string { return number(n) + "%" }
	decimal := "auto"
	if s.Format.DecimalComma {
		decimal = "comma"
	} else if s.Format.DecimalPoint {
		decimal = "point"
	}
	hidden := "skip"
	if s.ReadHidden {
		hidden = "read"
	}
	return map[string]string{
		"sort-buffer": spellSize(s.SortBuffer), "spill-threshold": percent(s.SpillThreshold), "merge-factor": number(s.MergeFactor),
		"combine-spills": number(s.CombineSpills), "task-memory": spellSize(s.TaskMemory),
		"parallel-copies": number(s.ParallelCopies), "shuffle-memory": percent(s.ShuffleMemory), "shuffle-compress": flag(s.ShuffleCompress),
		"attempts": number(s.Attempts), "map-attempts": spellIntOr(s.MapAttempts, "auto"), "reduce-attempts": spellIntOr(s.ReduceAttempts, "auto"),
		"timeout": spellDuration(s.Timeout), "reuse": flag(s.Reuse), "speculate": flag(s.Speculate), "skip-records": number(s.SkipRecords),
		"tolerate-maps": percent(s.TolerateMaps), "tolerate-reduces": percent(s.TolerateReduces),
		"keep": spellDuration(s.Keep), "await": spellDuration(s.Await), "unended": s.Unended.String(), "hidden": hidden,
		"pool": cmp.Or(s.Pool, "auto"), "priority": PriorityName(s.Priority), "max-slots": spellIntOr(s.MaxSlots, "all"), "paused": flag(s.Paused),
		"max-record": spellSize(int64(s.Format.RecordLimit())), "max-multiline": spellSize(int64(cmp.Or(s.Format.MaxMultiline, defaultMaxMultiline))),
		"compress": cmp.Or(string(s.Format.Compress), "none"), "separator": cmp.Or(strings.ReplaceAll(s.Format.Separator, "\t", "tab"), "auto"),
		"skip-lines": number(s.Format.SkipLines), "decimal": decimal, "thousands": cmp.Or(s.Format.Thousands, "none"), "quotes": flag(!s.Format.NoQuotes),
	}
}

func spellIntOr(n int, zero string) string {
	if n == 0 {
		return zero
	}
	return strconv.Itoa(n)
}

// spellSize uses a unit only where that is exact.
func spellSize(n int64) string {
	if n == 0 {
		return "auto"
	}
	text := strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(n)))
	if parsed, err := humanize.ParseBytes(text); err != nil || parsed != uint64(n) {
		return strconv.FormatInt(n, 10)
	}
	return text
}

func spellDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
