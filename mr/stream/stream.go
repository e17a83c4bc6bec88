// Package stream runs Hadoop Streaming's jobs, so that they write the part files that Hadoop would.
//
// [Parse] turns a command line into a job's spec on the client, and [Open] turns the script in that spec into
// a job of package shell in each task. All of Hadoop's quirks are here, and none is in the engine.
package stream

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// ErrHelp is how [Parse] says that the command line asks for help.
var ErrHelp = errors.New("help was asked for")

// Caller is what [Parse] needs of the command that calls it.
type Caller struct {
	Locate func(text string) (wire.Location, error)
	// OwnFlag is given the rest of the command line at a word that is none of Hadoop's flags.
	// It says how many words it takes, which is none if it does not know that one either.
	OwnFlag func(args []string) (taken int, err error)
}

// Submission is a job that is ready to submit.
type Submission struct {
	Spec            wire.JobSpec
	Files, Archives []string // on this machine, as PATH or PATH#NAME
	Background      bool
	Notes           []string // on what was asked for and has no effect, or another than one might think
	Listing         []string // with -verbose, each property as NAME=VALUE
}

// Parse reads a command line, and the files that -conf names. It lists the inputs that are on this machine,
// and if they cannot be read as they are named the error is [wire.NotFound], [wire.Denied] or [wire.Conflict].
func Parse(args []string, caller Caller) (Submission, error) {
	f, err := parseFlags(args, caller.OwnFlag)
	switch {
	case err != nil:
		return Submission{}, err
	case f.has("help") || f.has("info"):
		return Submission{}, ErrHelp
	case !f.has("input"):
		return Submission{}, wire.Errorf(wire.Invalid, "the job has no input").Fix("Name a file, directory or glob with -input.")
	case !f.has("output"):
		return Submission{}, wire.Errorf(wire.Invalid, "the job has no output").Fix("Name a new directory with -output.")
	}
	c, err := configure(f)
	if err != nil {
		return Submission{}, err
	}
	job := Submission{Background: f.has("background")}
	job.Files = c.shipments(globbed(f["file"]), f["files"], f["cacheFile"], []string{c.word("mapreduce.job.cache.files"), c.word("tmpfiles")})
	job.Archives = c.shipments(f["archives"], f["cacheArchive"], []string{c.word("mapreduce.job.cache.archives"), c.word("tmparchives")})
	reducers := c.reducers()
	s := c.script(f, job.Files, reducers == 0)
	job.Spec = wire.JobSpec{Name: c.text("mapreduce.job.name", ""), Reducers: reducers, MapOnly: reducers == 0, Settings: c.settings()}
	inputs := c.text("mapreduce.input.fileinputformat.inputdir", "")
	output := c.text("mapreduce.output.fileoutputformat.outputdir", "")
	recursive := c.flag("mapreduce.input.fileinputformat.input.dir.recursive", false)
	if c.judge(f); c.err != nil {
		return Submission{}, c.err
	}
	if job.Spec.Output, err = caller.locate(output); err != nil {
		return Submission{}, err
	}
	if job.Spec.Output.Scheme == wire.Each {
		return Submission{}, wire.Errorf(wire.Invalid, "%s cannot be an output", output).Fix("each: names only inputs: a job's output is in one place.")
	}
	if job.Spec.Inputs, err = caller.inputs(inputs, recursive); err != nil {
		return Submission{}, err
	}
	if s.Dir, err = os.Getwd(); err != nil {
		return Submission{}, err
	}
	job.Spec.Script, job.Notes = &wire.Script{Kind: Kind, Body: wire.Marshal(s)}, c.notes
	if f.has("verbose") {
		for _, name := range c.names() {
			job.Listing = append(job.Listing, name+"="+c.properties[name])
		}
	}
	return job, nil
}

// configure gathers the properties, with those that flags stand for and the defaults that scripts may read.
func configure(f flags) (*configuration, error) {
	p, err := f.properties()
	if err != nil {
		return nil, err
	}
	defaults := properties{"mapreduce.job.name": "streamjob", "mapreduce.job.reduces": "1"}
	if current, err := user.Current(); err == nil {
		defaults["mapreduce.job.user.name"] = current.Username
	}
	for name, value := range defaults {
		p.set(name, cmp.Or(p[name], value))
	}
	inputs := f["input"]
	if earlier := p["mapreduce.input.fileinputformat.inputdir"]; earlier != "" {
		inputs = slices.Concat([]string{earlier}, inputs)
	}
	p.set("mapreduce.input.fileinputformat.inputdir", strings.Join(inputs, ","))
	p.set("mapreduce.output.fileoutputformat.outputdir", f.first("output"))
	if f.first("reducer") == "NONE" {
		p.set("mapreduce.job.reduces", "0")
	} else if f.has("numReduceTasks") {
		p.set("mapreduce.job.reduces", f.first("numReduceTasks"))
	}
	p, err = p.expand()
	return &configuration{properties: p, used: map[string]bool{"mapreduce.job.user.name": true}}, err
}

func (c *configuration) reducers() int {
	text := c.word("mapreduce.job.reduces")
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > wire.MaxReducers {
		c.refuse(fmt.Sprintf("Give -numReduceTasks from 0 to %d.", wire.MaxReducers), "a job cannot have %.100q reducers", text)
	}
	return n
}

// judge refuses or notes whatever was given and has had no effect.
func (c *configuration) judge(f flags) {
	if f.has("inputreader") {
		c.refuse("For records that end in a fixed text, set textinputformat.record.delimiter.", "-inputreader %.200s is not supported", f.first("inputreader"))
	}
	if f.has("io") && !strings.EqualFold(f.first("io"), "text") {
		c.refuse("Commands read and write lines of text.", "-io %.100s is not supported", f.first("io"))
	}
	idle := c.judgeUnused()
	for _, name := range []string{"libjars", "jt", "tokenCacheFile", "mapdebug", "reducedebug", "debug"} {
		if f.has(name) {
			idle = append(idle, "-"+name)
		}
	}
	const shown = 12 // a cluster's own -conf has hundreds
	if len(idle) > shown {
		idle = append(idle[:shown], fmt.Sprintf("and %d more", len(idle)-shown))
	}
	if len(idle) > 0 {
		c.note("accepted, but of no effect outside Hadoop: %s", strings.Join(idle, ", "))
	}
	for _, name := range f.repeats() {
		c.note("-%s is given more than once, and only the first counts, as in Hadoop", name)
	}
}

// shipments gives the paths in comma lists of files for the tasks, each once.
func (c *configuration) shipments(lists ...[]string) (paths []string) {
	for item := range strings.SplitSeq(strings.Join(slices.Concat(lists...), ","), ",") {
		path, err := respell(strings.TrimSpace(item))
		switch {
		case err != nil || strings.Contains(path, "://"):
			c.refuse(`Copy it to this machine, as with "hadoop fs -get", and give that path.`, "a file for the tasks cannot come from %.200s", item)
		case path != "" && !slices.Contains(paths, path):
			paths = append(paths, path)
		}
	}
	return paths
}

// globbed replaces each pattern with its matches. One that has none stays, to be reported as a missing file.
func globbed(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		matches, err := glob(pattern)
		if err != nil || len(matches) == 0 {
			matches = []string{pattern}
		}
		paths = append(paths, matches...)
	}
	return paths
}

// shippedAs gives the name in a task's directory of a program that is one of the files, by its path or by that name.
func shippedAs(program string, files []string) (name string, shipped bool) {
	absolute := func(path string) string {
		path, _ = filepath.Abs(path) // Parse reports a working directory that is gone
		return path
	}
	for _, file := range files {
		path, link, _ := strings.Cut(file, "#")
		if program == cmp.Or(link, filepath.Base(path)) {
			return program, true
		}
		if link == "" && absolute(path) == absolute(program) {
			name, shipped = filepath.Base(path), true
		}
	}
	return name, shipped
}
