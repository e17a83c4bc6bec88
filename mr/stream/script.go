package stream

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"mrnode/mr/wire"
)

// Kind is the [wire.Script.Kind] of these jobs.
const Kind = "stream"

const scriptVersion = 1

// script is what tasks are told of a job. The client has settled all that it could.
type script struct {
	Version int `msgpack:"version"`

	Input   input     `msgpack:"input"`
	Splits  splitting `msgpack:"splits"`
	Map     step      `msgpack:"map"`
	Combine step      `msgpack:"combine"`
	Reduce  step      `msgpack:"reduce"`
	Keys    keying    `msgpack:"keys"`

	MapOutput       cutting `msgpack:"map_output"`
	ReduceSeparator string  `msgpack:"reduce_separator"` // of its input, and a combiner's
	ReduceOutput    cutting `msgpack:"reduce_output"`    // and a combiner's
	PartSeparator   string  `msgpack:"part_separator"`
	LazyOutput      bool    `msgpack:"lazy_output"`
	IgnoreStatus    bool    `msgpack:"ignore_status"`
	Reporter        string  `msgpack:"reporter"`

	// A job has one budget for skipping, but Hadoop allows it to maps and reduces apart.
	StrictMaps    bool `msgpack:"strict_maps"`
	StrictReduces bool `msgpack:"strict_reduces"`

	Env environment `msgpack:"env"`
	Dir string      `msgpack:"dir"` // the client's, where relative inputs are
}

// step is a mapper, combiner or reducer. The zero value passes its pairs on.
type step struct {
	Argv      []string `msgpack:"argv"`
	Aggregate bool     `msgpack:"aggregate"`
}

func (s step) isCommand() bool  { return len(s.Argv) > 0 }
func (s step) isIdentity() bool { return !s.isCommand() && !s.Aggregate }

func decodeScript(body []byte) (*script, error) {
	header, err := wire.Unmarshal[struct {
		Version int `msgpack:"version"`
	}](body)
	if err != nil {
		return nil, err
	}
	if header.Version != scriptVersion {
		return nil, wire.Errorf(wire.Invalid, "the streaming job is in format %d, and this node reads format %d", header.Version, scriptVersion).
			Fix("Run the same version of mrnode on the client and the nodes.")
	}
	s, err := wire.Unmarshal[script](body)
	return &s, err
}

// The packages of the classes that have a counterpart here.
const (
	mapred    = "org.apache.hadoop.mapred."
	mapredLib = mapred + "lib."
)

func (c *configuration) script(f flags, files []string, mapOnly bool) *script {
	// A flag outranks the property that would name a class for the same purpose.
	chosen := func(flag, property string) string { return cmp.Or(f.first(flag), c.word(property)) }
	s := &script{
		Version:         scriptVersion,
		Input:           c.input(chosen("inputformat", "mapred.input.format.class")),
		Splits:          splitting{c.number("mapreduce.job.maps", 2), c.number("mapreduce.input.fileinputformat.split.minsize", 0)},
		Map:             c.step("mapper", chosen("mapper", "mapred.mapper.class"), files),
		MapOutput:       c.cutting("map"),
		ReduceSeparator: c.text("stream.reduce.input.field.separator", "\t"),
		ReduceOutput:    c.cutting("reduce"),
		PartSeparator:   c.text("mapreduce.output.textoutputformat.separator", "\t"),
		LazyOutput:      f.has("lazyOutput"),
		IgnoreStatus:    !c.flag("stream.non.zero.exit.is.failure", true),
		Reporter:        c.text("stream.stderr.reporter.prefix", ""),
		Env:             c.environment(f["cmdenv"]),
	}
	skipsRecords, skipsGroups := c.number("mapreduce.map.skip.maxrecords", 0) > 0, c.number("mapreduce.reduce.skip.maxgroups", 0) > 0
	s.StrictMaps, s.StrictReduces = skipsGroups && !skipsRecords, skipsRecords && !skipsGroups
	if format := chosen("outputformat", "mapred.output.format.class"); format != "" && strings.TrimPrefix(format, mapred) != "TextOutputFormat" {
		c.refuse("Leave it out: parts are written as by TextOutputFormat.", "the output format %.200s is not supported", format)
	}
	combiner, reducer := chosen("combiner", "mapred.combiner.class"), chosen("reducer", "mapred.reducer.class")
	partitioner, comparator := chosen("partitioner", "mapred.partitioner.class"), c.word("mapreduce.job.output.key.comparator.class")
	if mapOnly {
		return s
	}
	if strings.EqualFold(reducer, "aggregate") {
		s.Combine.Aggregate, s.Reduce.Aggregate = true, true
	} else {
		s.Combine, s.Reduce = c.step("combiner", combiner, files), c.step("reducer", reducer, files)
	}
	s.Keys = c.keying(partitioner, comparator)
	s.Keys.Offsets = s.Map.isIdentity() && s.Input.KeySeparator == ""
	declared := strings.HasSuffix(c.word("mapreduce.map.output.key.class"), ".LongWritable") && !s.Reduce.Aggregate
	if s.Keys.Offsets && (len(s.Keys.Order) > 0 || !s.Combine.isIdentity() || !s.Reduce.isIdentity() && !declared) {
		c.refuse("Give -mapper cat to pass on the lines themselves.",
			"without a command as the mapper the keys are byte offsets, which Hadoop cannot give to this reducer, combiner or comparator")
	}
	return s
}

// javaClass matches the name of a class in a package, but not that of a script such as map.R.
var javaClass = regexp.MustCompile(`^([a-z][a-z0-9_]*\.)+[A-Z][\w$]{2,}$`)

func (c *configuration) step(role, command string, files []string) step {
	argv := splitCommand(command)
	switch {
	case command == "",
		command == mapredLib+"IdentityMapper" && role == "mapper",
		command == mapredLib+"IdentityReducer" && role != "mapper":
		return step{}
	case command == mapredLib+"aggregate.ValueAggregatorCombiner" && role == "combiner",
		command == mapredLib+"aggregate.ValueAggregatorReducer" && role == "reducer":
		return step{Aggregate: true}
	case len(argv) == 0:
		c.refuse("Give a program and its arguments.", "the %s %q is no command", role, command)
		return step{}
	}
	if name, shipped := shippedAs(argv[0], files); shipped {
		argv[0] = name
	} else if javaClass.MatchString(command) {
		c.refuse(fmt.Sprintf("mrnode runs no Java. Give a command, as in -%s cat.", role), "the class %.200s is not supported as a %s", command, role)
	}
	return step{Argv: argv}
}

func (c *configuration) cutting(side string) cutting {
	return cutting{
		Separator: c.text("stream."+side+".output.field.separator", "\t"),
		Fields:    c.number("stream.num."+side+".output.key.fields", 1),
	}
}

func (c *configuration) input(format string) input {
	in := input{MaxLength: c.number("mapreduce.input.linerecordreader.line.maxlength", 0), Separator: c.text("stream.map.input.field.separator", "\t")}
	plain := false
	switch strings.TrimPrefix(format, mapred) {
	case "", "TextInputFormat":
		plain, in.Delimiter = true, c.text("textinputformat.record.delimiter", "")
	case "KeyValueTextInputFormat":
		first := []rune(c.text("mapreduce.input.keyvaluelinerecordreader.key.value.separator", "\t"))[0]
		in.KeySeparator = string([]byte{byte(first)}) // Hadoop casts the character to a byte
	case "lib.NLineInputFormat":
		if in.Lines = c.number("mapreduce.input.lineinputformat.linespermap", 1); in.Lines < 1 {
			c.refuse("Give 1 or more.", "mapreduce.input.lineinputformat.linespermap cannot be %d", in.Lines)
		}
	default:
		c.refuse("Give TextInputFormat, KeyValueTextInputFormat or "+mapredLib+"NLineInputFormat.", "the input format %.200s is not supported", format)
	}
	in.IgnoreKey = c.flag("stream.map.input.ignoreKey", plain)
	return in
}

func (c *configuration) keying(partitioner, comparator string) keying {
	k := keying{Separator: c.text("mapreduce.map.output.key.field.separator", "\t")}
	order := c.keySpecs("mapreduce.partition.keycomparator.options")
	switch comparator {
	case mapredLib + "KeyFieldBasedComparator", "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator":
		k.Order = order
	case "", "org.apache.hadoop.io.Text$Comparator":
		if len(order) > 0 {
			c.note("the options for sorting have no effect, as in Hadoop, without -D mapreduce.job.output.key.comparator.class=%sKeyFieldBasedComparator", mapredLib)
		}
	default:
		c.refuse("Give "+mapredLib+"KeyFieldBasedComparator, or none.", "the comparator %.200s is not supported", comparator)
	}
	parts := c.keySpecs("mapreduce.partition.keypartitioner.options")
	if c.has("num.key.fields.for.partition") {
		if parts = nil; c.number("num.key.fields.for.partition", 0) > 0 {
			parts = []keySpec{{Field: 1, Char: 1, EndField: int(c.number("num.key.fields.for.partition", 0))}}
		}
	}
	switch partitioner {
	case mapredLib + "KeyFieldBasedPartitioner":
		k.ByFields, k.Partition = true, parts
	case "", mapredLib + "HashPartitioner":
		if len(parts) > 0 {
			c.note("the options for partitioning have no effect, as in Hadoop, without -partitioner %sKeyFieldBasedPartitioner", mapredLib)
		}
	default:
		c.refuse("Give "+mapredLib+"KeyFieldBasedPartitioner, or none.", "the partitioner %.200s is not supported", partitioner)
	}
	return k
}

func (c *configuration) keySpecs(property string) []keySpec {
	specs, ignored, err := parseKeySpecs(c.text(property, ""))
	if err != nil {
		c.fail(fmt.Errorf("%s: %w", property, err))
	}
	if len(ignored) > 0 {
		c.note("%q in %s is passed over, as in Hadoop, which takes only -k, -n, -r and -nr", strings.Join(ignored, " "), property)
	}
	return specs
}
