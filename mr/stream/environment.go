package stream

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// environment is what a job adds to that of its commands. Variables are NAME=VALUE, and a later one wins.
type environment struct {
	Pairs    []string `msgpack:"pairs"`    // the properties, in order so that a job always has the same spec
	Truncate int64    `msgpack:"truncate"` // the longest value of a property; negative for any
	Map      []string `msgpack:"map"`      // these two may refer to the node's variables
	Reduce   []string `msgpack:"reduce"`
	Command  []string `msgpack:"command"`
}

// maxVariable is a little under the length at which Linux refuses to start a program.
const maxVariable = 127 << 10

func (c *configuration) environment(cmdenv []string) environment {
	e := environment{Truncate: c.number("stream.jobconf.truncate.limit", -1), Map: c.taskVariables("map"), Reduce: c.taskVariables("reduce")}
	for _, name := range c.names() {
		value := c.properties[name]
		if e.Truncate < 0 && len(name)+len(value) > maxVariable {
			c.refuse("Shorten it, or add -D stream.jobconf.truncate.limit=20000.", "%.100s is too long for a command's environment", name)
		}
		e.Pairs = append(e.Pairs, name, value)
	}
	for _, variable := range cmdenv {
		for word := range strings.SplitSeq(variable, " ") {
			if strings.Index(word, "=") > 0 {
				e.Command = append(e.Command, word)
			} else if word != "" {
				c.note("-cmdenv %.100q loses %.100q, as in Hadoop, which cuts it at spaces and keeps each NAME=VALUE", variable, word)
				break
			}
		}
	}
	return e
}

// taskVariables reads mapreduce.map.env=A=x,B=y and mapreduce.map.env.C=z, or the same for reduces.
func (c *configuration) taskVariables(side string) (variables []string) {
	property := "mapreduce." + side + ".env"
	for item := range strings.SplitSeq(c.text(property, c.text("mapred.child.env", "")), ",") {
		if item = strings.TrimSpace(item); strings.Index(item, "=") > 0 {
			variables = append(variables, item)
		}
	}
	for _, name := range c.names() {
		if variable, ok := strings.CutPrefix(name, property+"."); ok {
			variables = append(variables, variable+"="+c.text(name, ""))
		}
	}
	return variables
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]`)

// variables gives those of one task, whose own properties outrank the job's.
func (e *environment) variables(kind wire.TaskKind, own properties) []string {
	all := properties{}
	for i := 0; i+1 < len(e.Pairs); i += 2 {
		all[e.Pairs[i]] = e.Pairs[i+1]
	}
	maps.Copy(all, own)
	if expanded, err := all.expand(); err == nil { // the job's may refer to the task's
		all = expanded
	}
	inherited := e.Map
	if kind == wire.ReduceTask {
		inherited = e.Reduce
	}
	var variables []string
	for _, variable := range inherited {
		variables = append(variables, os.ExpandEnv(variable))
	}
	for _, name := range all.names() {
		value := all[name]
		if e.Truncate >= 0 {
			value = value[:min(int64(len(value)), e.Truncate)]
		}
		variables = append(variables, notInName.ReplaceAllString(name, "_")+"="+value)
		if old, ok := renamed[name]; ok {
			variables = append(variables, notInName.ReplaceAllString(old, "_")+"="+value)
		}
	}
	return append(variables, e.Command...)
}

// taskProperties are those that Hadoop sets for a task. Its split is nil unless it is a map.
func (s *script) taskProperties(task taskwire.Task, split *taskwire.Piece, outputDir string) properties {
	id, attempt := task.Attempt.Task, task.Attempt.ID
	job := fmt.Sprintf("mrnode_%04d", uint64(task.Root))
	name := fmt.Sprintf("%s_%.1s_%06d", job, id.Kind, id.Index)
	p := properties{
		"mapreduce.job.id":   "job_" + job,
		"mapreduce.job.maps": strconv.Itoa(task.Maps),
		"mapreduce.task.id":  "task_" + name,
		// Each leader counts its attempts from the start.
		"mapreduce.task.attempt.id": fmt.Sprintf("attempt_%s_%d%06d", name, attempt.Term.Raft, attempt.Seq),
		"mapreduce.task.partition":  strconv.Itoa(id.Index),
		"mapreduce.task.ismap":      strconv.FormatBool(id.Kind != wire.ReduceTask),
		"mapreduce.task.output.dir": "file:" + outputDir,
	}
	if split != nil {
		p["mapreduce.map.input.file"] = s.uri(split.Name)
		p["mapreduce.map.input.start"] = strconv.FormatInt(split.Offset, 10)
		p["mapreduce.map.input.length"] = strconv.FormatInt(split.Length, 10)
	}
	return p
}

// uri gives an input file's name with a scheme. Like Hadoop, it escapes nothing.
func (s *script) uri(name string) string {
	switch {
	case hasPrefix(name, wire.S3.Prefix(), wire.Stored.Prefix(), wire.Shared.Prefix(), wire.Each.Prefix()):
		return name
	case path.IsAbs(name):
		return "file:" + path.Clean(name)
	}
	return "file:" + path.Join(s.Dir, name)
}
