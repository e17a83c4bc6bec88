package wire

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Settings tune one job. Start from [DefaultSettings].
type Settings struct {
	SortBuffer     int64 `msgpack:"sort_buffer"`     // 0 leaves it to the plan
	SpillThreshold int   `msgpack:"spill_threshold"` // percent
	MergeFactor    int   `msgpack:"merge_factor"`
	CombineSpills  int   `msgpack:"combine_spills"`
	TaskMemory     int64 `msgpack:"task_memory"` // 0 leaves it to the plan

	ParallelCopies  int  `msgpack:"parallel_copies"`
	ShuffleMemory   int  `msgpack:"shuffle_memory"` // percent
	ShuffleCompress bool `msgpack:"shuffle_compress"`

	Attempts        int           `msgpack:"attempts"`
	MapAttempts     int           `msgpack:"map_attempts"`    // 0 leaves it to Attempts
	ReduceAttempts  int           `msgpack:"reduce_attempts"` // 0 leaves it to Attempts
	Timeout         time.Duration `msgpack:"timeout"`
	Reuse           bool          `msgpack:"reuse"`
	Speculate       bool          `msgpack:"speculate"`
	SkipRecords     int           `msgpack:"skip_records"`
	TolerateMaps    int           `msgpack:"tolerate_maps"`    // percent
	TolerateReduces int           `msgpack:"tolerate_reduces"` // percent
	Keep            time.Duration `msgpack:"keep"`
	Await           time.Duration `msgpack:"await"`
	Unended         Unended       `msgpack:"unended"`
	ReadHidden      bool          `msgpack:"read_hidden"`

	Pool     string `msgpack:"pool"` // empty for that of [JobSpec.User]
	Priority int    `msgpack:"priority"`
	MaxSlots int    `msgpack:"max_slots"` // 0 for no limit
	Paused   bool   `msgpack:"paused"`

	Format Format `msgpack:"format"`
}

// AttemptsFor gives how many attempts at a task of that kind may fail.
func (s *Settings) AttemptsFor(kind TaskKind) int {
	switch kind {
	case MapTask:
		return cmp.Or(s.MapAttempts, s.Attempts)
	case ReduceTask:
		return cmp.Or(s.ReduceAttempts, s.Attempts)
	}
	return s.Attempts
}

// Setting is one thing that "--set NAME=VALUE" can change.
type Setting struct {
	Name, Default string
	Live          bool // "mrnode set" may change it while the job runs, since it does not decide the output's bytes
	Help          string
	parse         func(s *Settings, value string) error
}

const (
	fixed = false
	live  = true
)

// MinTaskMemory is the least in which the engine keeps its own buffers with room to spare for a job's.
const MinTaskMemory = 48 << 20

// AllSettings is the one table behind defaults, validation and help.
var AllSettings = []Setting{
	{"sort-buffer", "auto", fixed, "memory in which a map sorts its output before it spills to disk",
		func(s *Settings, v string) error { return parseSize(&s.SortBuffer, v, 64<<10, 1<<30) }},
	{"spill-threshold", "100%", fixed, "how full the sort buffer gets before it spills",
		func(s *Settings, v string) error { return parsePercent(&s.SpillThreshold, v, 10) }},
	{"merge-factor", "128", fixed, "most sorted runs that are merged in one pass",
		func(s *Settings, v string) error { return parseInt(&s.MergeFactor, v, 2, 4096) }},
	{"combine-spills", "2", fixed, "spills that a map must have for their merge to combine again",
		func(s *Settings, v string) error { return parseInt(&s.CombineSpills, v, 2, 1_000_000) }},
	{"task-memory", "auto", fixed, "memory that each map or reduce may take; auto is a slot's share",
		func(s *Settings, v string) error { return parseSize(&s.TaskMemory, v, MinTaskMemory, 1<<40) }},
	{"parallel-copies", "8", fixed, "most nodes from which one node pulls the job's map output at once",
		func(s *Settings, v string) error { return parseInt(&s.ParallelCopies, v, 1, 256) }},
	{"shuffle-memory", "100%", fixed, "share of a node's memory for pulled map output that the job may fill",
		func(s *Settings, v string) error { return parsePercent(&s.ShuffleMemory, v, 0) }},
	{"shuffle-compress", "false", fixed, "whether map output is compressed between nodes, which pays on links below 1 Gbit/s",
		func(s *Settings, v string) error { return parseBool(&s.ShuffleCompress, v) }},
	{"attempts", "4", live, "failed attempts after which a task is given up",
		func(s *Settings, v string) error { return parseInt(&s.Attempts, v, 1, 100) }},
	{"map-attempts", "auto", live, "the same for maps alone",
		func(s *Settings, v string) error { return parseIntOr(&s.MapAttempts, v, "auto", 100) }},
	{"reduce-attempts", "auto", live, "the same for reduces alone",
		func(s *Settings, v string) error { return parseIntOr(&s.ReduceAttempts, v, "auto", 100) }},
	{"timeout", "10m", live, "time without progress after which an attempt fails; 0 for never",
		func(s *Settings, v string) error { return parseDuration(&s.Timeout, v) }},
	{"reuse", "true", live, "whether a task process goes on to run more of the job's tasks",
		func(s *Settings, v string) error { return parseBool(&s.Reuse, v) }},
	{"speculate", "true", live, "whether slow attempts get a backup on another node",
		func(s *Settings, v string) error { return parseBool(&s.Speculate, v) }},
	{"skip-records", "0", fixed, "bad records and key groups that the job may leave out, and list under _logs/skip",
		func(s *Settings, v string) error { return parseInt(&s.SkipRecords, v, 0, 1_000_000_000) }},
	{"tolerate-maps", "0%", live, "share of the maps that may be given up without failing the job",
		func(s *Settings, v string) error { return parsePercent(&s.TolerateMaps, v, 0) }},
	{"tolerate-reduces", "0%", live, "share of the reduces that may be given up without failing the job",
		func(s *Settings, v string) error { return parsePercent(&s.TolerateReduces, v, 0) }},
	{"keep", "1h", live, `how long a failed or killed job's finished work is kept for "mrnode retry" and "mrnode replay"`,
		func(s *Settings, v string) error { return parseDuration(&s.Keep, v) }},
	{"await", "10m", live, `how long "--missing wait" waits for a node whose own files are needed; 0 for ever`,
		func(s *Settings, v string) error { return parseDuration(&s.Await, v) }},
	{"unended", "refuse", fixed, "what becomes of a last line with no newline in an each: file, if its node cannot tell whether it is still being written: refuse, read or skip",
		func(s *Settings, v string) error { return s.Unended.parse(v) }},
	{"hidden", "skip", fixed, "what becomes of the files and directories of an input whose names begin with _ or .: skip or read",
		func(s *Settings, v string) error { return parseHidden(&s.ReadHidden, v) }},
	{"pool", "auto", live, "the pool whose share the job uses; auto is the one named after the user",
		func(s *Settings, v string) error { return parsePool(&s.Pool, v) }},
	{"priority", "normal", live, "the job's rank in its pool: very-low, low, normal, high or very-high",
		func(s *Settings, v string) error { return parsePriority(&s.Priority, v) }},
	{"max-slots", "all", live, "most tasks that the job runs at once",
		func(s *Settings, v string) error { return parseIntOr(&s.MaxSlots, v, "all", 1_000_000) }},
	{"paused", "false", live, "whether the job holds back the tasks that have not started",
		func(s *Settings, v string) error { return parseBool(&s.Paused, v) }},
	{"max-record", "64MiB", fixed, "size of the longest line, row or whole file that is read as one record",
		func(s *Settings, v string) error { return s.Format.parseMaxRecord(v) }},
	{"max-multiline", "2MiB", fixed, "size of the longest row of CSV that spans lines, which is also how far a map may read back for a quote",
		func(s *Settings, v string) error { return s.Format.parseMaxMultiline(v) }},
	{"compress", "none", fixed, "how the parts of the output are compressed: none, gzip, zstd or deflate",
		func(s *Settings, v string) error { return s.Format.parseCompress(v) }},
	{"separator", "auto", fixed, "character between the fields of CSV, or tab; auto finds it in the header",
		func(s *Settings, v string) error { return s.Format.parseSeparator(v) }},
	{"skip-lines", "0", fixed, "lines above the header of each CSV file",
		func(s *Settings, v string) error { return parseInt(&s.Format.SkipLines, v, 0, 1_000_000) }},
	{"decimal", "auto", fixed, "what numbers in CSV have before their fraction: point or comma; auto is point, but refuses 1.234 between semicolons",
		func(s *Settings, v string) error { return s.Format.parseDecimal(v) }},
	{"thousands", "none", fixed, "what numbers in CSV have between groups of digits: none, comma, point, space or apostrophe",
		func(s *Settings, v string) error { return s.Format.parseThousands(v) }},
	{"quotes", "true", fixed, "whether fields of CSV may be quoted; false reads quotes as plain text",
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

// FindSetting gives the setting of that name.
func FindSetting(name string) (Setting, bool) {
	i := slices.IndexFunc(AllSettings, func(s Setting) bool { return s.Name == name })
	if i < 0 {
		return Setting{}, false
	}
	return AllSettings[i], true
}

// Set changes the setting of that name.
func (s *Settings) Set(name, value string) error {
	setting, found := FindSetting(name)
	if !found {
		return unknownSetting(name, nil)
	}
	if err := setting.parse(s, value); err != nil {
		return Errorf(Misused, "%s cannot be %q", name, value).Fix("Give %v.", err)
	}
	return nil
}

// Change is [Settings.Set] for a job that has been submitted.
func (s *Settings) Change(name, value string) error {
	if setting, found := FindSetting(name); found && !setting.Live {
		return Errorf(Misused, "%s cannot change once a job is submitted", name).Fix("Submit the job again with --set %s=VALUE.", name)
	}
	return s.Set(name, value)
}

// Param is a value for the job's program, or a change to a setting, as the user wrote it.
type Param struct {
	Name  string `msgpack:"name"`
	Value string `msgpack:"value"`
}

// Set changes a setting, or else a parameter of the program, whose name [Blueprint.Check] will judge.
func (s *JobSpec) Set(name, value string) error {
	if _, found := FindSetting(name); found {
		return s.Settings.Set(name, value)
	}
	s.Params = append(slices.DeleteFunc(s.Params, func(p Param) bool { return p.Name == name }), Param{name, value})
	slices.SortFunc(s.Params, func(a, b Param) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func unknownSetting(name string, params []string) *Error {
	names := slices.Clone(params)
	for _, setting := range AllSettings {
		names = append(names, setting.Name)
	}
	remedy := `"mrnode run --help" lists the settings and flags.`
	if nearest := Nearest(name, names); distance(name, nearest) <= max(2, len(nearest)/2) {
		remedy = "Did you mean " + nearest + "? " + remedy
	}
	return Errorf(Misused, "there is no setting or parameter %.100q", name).Fix("%s", remedy)
}

// Nearest gives the name that a misspelt one is most like. There must be some.
func Nearest(name string, names []string) string {
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(name, a), distance(name, b)) })
}

func distance(typed, name string) int {
	return levenshtein.ComputeDistance(strings.ToLower(typed[:min(len(typed), 100)]), strings.ToLower(name))
}
