package stream

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// A conversion gives the value of one of mrnode's settings for a property that is set, or nothing to leave it alone.
type conversion func(c *configuration, property string) string

// conversions are applied in order.
var conversions = []struct {
	property, setting string
	convert           conversion
}{
	{"mapreduce.job.queuename", "pool", queue},
	{"mapreduce.job.priority", "priority", priority},
	{"mapreduce.map.maxattempts", "map-attempts", within(1, 100, "")},
	{"mapreduce.reduce.maxattempts", "reduce-attempts", within(1, 100, "")},
	{"mapreduce.task.timeout", "timeout", within(0, math.MaxInt64/1_000_000, "ms")},
	{"mapreduce.map.failures.maxpercent", "tolerate-maps", within(0, 100, "%")},
	{"mapreduce.reduce.failures.maxpercent", "tolerate-reduces", within(0, 100, "%")},
	{"mapreduce.map.speculative", "speculate", onlyOff},
	{"mapreduce.reduce.speculative", "speculate", onlyOff},
	{"mapreduce.map.skip.maxrecords", "skip-records", skipping},
	{"mapreduce.reduce.skip.maxgroups", "skip-records", skipping},
	{"mapreduce.job.running.map.limit", "max-slots", taskLimit},
	{"mapreduce.job.running.reduce.limit", "max-slots", taskLimit},
	{"mapreduce.task.io.sort.mb", "sort-buffer", within(1, 1024, "MiB")},
	{"mapreduce.map.sort.spill.percent", "spill-threshold", percent(10)},
	{"mapreduce.task.io.sort.factor", "merge-factor", within(2, 4096, "")},
	{"mapreduce.map.combine.minspills", "combine-spills", within(2, 1_000_000, "")},
	{"mapreduce.reduce.shuffle.parallelcopies", "parallel-copies", within(1, 256, "")},
	{"mapreduce.reduce.shuffle.input.buffer.percent", "shuffle-memory", percent(0)},
	{"mapreduce.map.output.compress", "shuffle-compress", onOrOff},
}

func (c *configuration) settings() wire.Settings {
	settings := wire.DefaultSettings()
	for _, row := range conversions {
		if !c.has(row.property) {
			continue
		}
		if value := row.convert(c, row.property); value != "" {
			if err := settings.Set(row.setting, value); err != nil {
				c.fail(fmt.Errorf("%s: %w", row.property, err))
			}
		}
	}
	settings.Format.Compress = c.compression()
	return settings
}

// within moves a number into the range that the setting allows, since tuning should not stop a job from moving over.
func within(least, most int64, unit string) conversion {
	return func(c *configuration, property string) string {
		return strconv.FormatInt(min(max(c.number(property, least), least), most), 10) + unit
	}
}

func percent(least float64) conversion {
	return func(c *configuration, property string) string {
		return fmt.Sprintf("%.0f%%", max(100*c.fraction(property), least))
	}
}

func onOrOff(c *configuration, property string) string {
	return strconv.FormatBool(c.flag(property, false))
}

// onlyOff lets either of two properties turn off the one setting that they share.
func onlyOff(c *configuration, property string) string {
	if c.flag(property, true) {
		return ""
	}
	return "false"
}

// taskLimit is the lower of the limits on maps and on reduces, since one setting holds for both.
func taskLimit(c *configuration, _ string) string {
	const none = 1_000_000
	least := int64(none)
	for _, property := range []string{"mapreduce.job.running.map.limit", "mapreduce.job.running.reduce.limit"} {
		if limit := c.number(property, 0); limit > 0 {
			least = min(least, limit)
		}
	}
	if least == none {
		return ""
	}
	return strconv.FormatInt(least, 10)
}

// skipping has no budget for the job: Hadoop's number only bounds the good records that are lost around each bad one.
func skipping(c *configuration, property string) string {
	if c.number(property, 0) <= 0 {
		return ""
	}
	if c.has("mapreduce.job.skip.outdir") {
		c.refuse("Leave it out: skipped records are listed under _logs/skip in the output.", "mapreduce.job.skip.outdir is not supported")
	}
	c.note("%s lets the job leave out any number of bad ones, and list them under _logs/skip", property)
	return "1000000000"
}

func queue(c *configuration, property string) string {
	if name := c.word(property); name != "default" {
		return name
	}
	return ""
}

func priority(c *configuration, property string) string {
	name := strings.ToLower(c.word(property))
	switch n, err := strconv.Atoi(name); {
	case name == "default" || name == "0":
		return ""
	case err == nil:
		return wire.PriorityName(min(max(n, 1), 5) - 3)
	}
	return strings.ReplaceAll(name, "_", "-")
}

func (c *configuration) compression() wire.Compression {
	const codecs = "org.apache.hadoop.io.compress."
	codec := c.word("mapreduce.output.fileoutputformat.compress.codec")
	if !c.flag("mapreduce.output.fileoutputformat.compress", false) {
		return ""
	}
	switch codec {
	case "", codecs + "DefaultCodec", codecs + "DeflateCodec":
		return wire.Deflate
	case codecs + "GzipCodec":
		return wire.Gzip
	case codecs + "BZip2Codec":
		return wire.Bzip2
	case codecs + "ZStandardCodec":
		return wire.Zstd
	}
	c.refuse("Give GzipCodec, BZip2Codec, ZStandardCodec or DefaultCodec, after "+codecs, "the codec %.200s is not supported", codec)
	return ""
}
