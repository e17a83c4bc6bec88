package stream

import (
	"slices"
	"strings"
)

// renamed has the old name of each property that matters here and has two, or that scripts look for.
var renamed = map[string]string{
	"mapreduce.job.name":      "mapred.job.name",
	"mapreduce.job.id":        "mapred.job.id",
	"mapreduce.job.user.name": "user.name",
	"mapreduce.job.maps":      "mapred.map.tasks",
	"mapreduce.job.reduces":   "mapred.reduce.tasks",
	"mapreduce.job.queuename": "mapred.job.queue.name",
	"mapreduce.job.priority":  "mapred.job.priority",

	"mapreduce.task.id":          "mapred.tip.id",
	"mapreduce.task.attempt.id":  "mapred.task.id",
	"mapreduce.task.partition":   "mapred.task.partition",
	"mapreduce.task.ismap":       "mapred.task.is.map",
	"mapreduce.task.output.dir":  "mapred.work.output.dir",
	"mapreduce.map.input.file":   "map.input.file",
	"mapreduce.map.input.start":  "map.input.start",
	"mapreduce.map.input.length": "map.input.length",

	"mapreduce.job.cache.files":    "mapred.cache.files",
	"mapreduce.job.cache.archives": "mapred.cache.archives",
	"mapreduce.map.env":            "mapred.map.child.env",
	"mapreduce.reduce.env":         "mapred.reduce.child.env",

	"mapreduce.map.maxattempts":                 "mapred.map.max.attempts",
	"mapreduce.reduce.maxattempts":              "mapred.reduce.max.attempts",
	"mapreduce.task.timeout":                    "mapred.task.timeout",
	"mapreduce.map.failures.maxpercent":         "mapred.max.map.failures.percent",
	"mapreduce.reduce.failures.maxpercent":      "mapred.max.reduce.failures.percent",
	"mapreduce.map.speculative":                 "mapred.map.tasks.speculative.execution",
	"mapreduce.reduce.speculative":              "mapred.reduce.tasks.speculative.execution",
	"mapreduce.task.skip.start.attempts":        "mapred.skip.attempts.to.start.skipping",
	"mapreduce.map.skip.maxrecords":             "mapred.skip.map.max.skip.records",
	"mapreduce.reduce.skip.maxgroups":           "mapred.skip.reduce.max.skip.groups",
	"mapreduce.job.skip.outdir":                 "mapred.skip.out.dir",
	"mapreduce.job.maxtaskfailures.per.tracker": "mapred.max.tracker.failures",

	"mapreduce.job.reduce.slowstart.completedmaps":  "mapred.reduce.slowstart.completed.maps",
	"mapreduce.task.io.sort.mb":                     "io.sort.mb",
	"mapreduce.task.io.sort.factor":                 "io.sort.factor",
	"mapreduce.map.sort.spill.percent":              "io.sort.spill.percent",
	"mapreduce.map.combine.minspills":               "min.num.spills.for.combine",
	"mapreduce.reduce.shuffle.parallelcopies":       "mapred.reduce.parallel.copies",
	"mapreduce.reduce.shuffle.input.buffer.percent": "mapred.job.shuffle.input.buffer.percent",
	"mapreduce.reduce.shuffle.merge.percent":        "mapred.job.shuffle.merge.percent",
	"mapreduce.reduce.input.buffer.percent":         "mapred.job.reduce.input.buffer.percent",
	"mapreduce.map.output.compress":                 "mapred.compress.map.output",
	"mapreduce.map.output.compress.codec":           "mapred.map.output.compression.codec",

	"mapreduce.output.fileoutputformat.outputdir":      "mapred.output.dir",
	"mapreduce.output.fileoutputformat.compress":       "mapred.output.compress",
	"mapreduce.output.fileoutputformat.compress.codec": "mapred.output.compression.codec",
	"mapreduce.output.textoutputformat.separator":      "mapred.textoutputformat.separator",

	"mapreduce.input.fileinputformat.inputdir":                     "mapred.input.dir",
	"mapreduce.input.fileinputformat.split.minsize":                "mapred.min.split.size",
	"mapreduce.input.fileinputformat.split.maxsize":                "mapred.max.split.size",
	"mapreduce.input.fileinputformat.input.dir.recursive":          "mapred.input.dir.recursive",
	"mapreduce.input.lineinputformat.linespermap":                  "mapred.line.input.format.linespermap",
	"mapreduce.input.keyvaluelinerecordreader.key.value.separator": "key.value.separator.in.input.line",
	"mapreduce.input.linerecordreader.line.maxlength":              "mapred.linerecordreader.maxlength",

	"mapreduce.job.output.key.comparator.class":   "mapred.output.key.comparator.class",
	"mapreduce.job.output.group.comparator.class": "mapred.output.value.groupfn.class",
	"mapreduce.partition.keycomparator.options":   "mapred.text.key.comparator.options",
	"mapreduce.partition.keypartitioner.options":  "mapred.text.key.partitioner.options",
	"mapreduce.map.output.key.field.separator":    "map.output.key.field.separator",
	"mapreduce.map.output.key.class":              "mapred.mapoutput.key.class",
	"mapreduce.map.output.value.class":            "mapred.mapoutput.value.class",
	"mapreduce.job.output.key.class":              "mapred.output.key.class",
	"mapreduce.job.output.value.class":            "mapred.output.value.class",
}

var presentNames = func() map[string]string {
	names := make(map[string]string, len(renamed))
	for present, old := range renamed {
		names[old] = present
	}
	return names
}()

func presentName(name string) string {
	name = strings.TrimSpace(name)
	if present, ok := presentNames[name]; ok {
		return present
	}
	return name
}

// onlyValues has the properties that would change the result, for which only Hadoop's default is implemented.
var onlyValues = map[string]string{
	"stream.map.input":               "text",
	"stream.map.output":              "text",
	"stream.reduce.input":            "text",
	"stream.reduce.output":           "text",
	"stream.map.streamprocessor":     "",
	"stream.combine.streamprocessor": "",
	"stream.reduce.streamprocessor":  "",
	"mapred.mapper.new-api":          "false",
	"mapred.reducer.new-api":         "false",

	"mapreduce.fileoutputcommitter.marksuccessfuljobs":                      "true",
	"mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs": "false",
}

// typeNames are overruled by a command's output, and otherwise can only make Hadoop fail.
var typeNames = []string{"mapreduce.map.output.key.class", "mapreduce.map.output.value.class", "mapreduce.job.output.key.class", "mapreduce.job.output.value.class"}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// judgeUnused refuses those of the properties that nothing has read that would change the result,
// and gives the others of Hadoop's. The rest are the user's own.
func (c *configuration) judgeUnused() (idle []string) {
	for _, name := range c.names() {
		value := strings.TrimSpace(c.properties[name])
		only, fixed := onlyValues[name]
		ofJobs := hasPrefix(name, "mapreduce.", "mapred.", "stream.")
		switch {
		case c.used[name], fixed && strings.EqualFold(value, only):
		case fixed:
			c.refuse("Leave it out: it would change the result.", "%s=%.100s is not supported", name, value)
		case (name == "fs.defaultFS" || name == "fs.default.name") && !isLocal(value):
			c.refuse(kindsOfPlace, "%s=%.100s is not supported: it would change what paths mean", name, value)
		case ofJobs && strings.HasSuffix(name, ".class") && !slices.Contains(typeNames, name):
			c.refuse("Leave it out: mrnode runs no Java.", "%s=%.200s is not supported", name, value)
		case ofJobs || hasPrefix(name, "yarn.", "hadoop.", "dfs.", "fs.", "io.", "ipc.", "tmpjars"):
			idle = append(idle, name)
		}
	}
	return idle
}
