package stream

import (
	"maps"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

type flagKind uint8

const (
	generic  flagKind = iota // takes a word, and comes before all other kinds
	single                   // takes a word; only the first use counts
	repeated                 // takes a word
	several                  // takes all words up to the next flag
	bare
)

var flagKinds = map[string]flagKind{
	"D": generic, "conf": generic, "files": generic, "archives": generic, "libjars": generic,
	"fs": generic, "jt": generic, "tokenCacheFile": generic,

	"input": several, "file": several,
	"output": single, "mapper": single, "combiner": single, "reducer": single, "numReduceTasks": single,
	"partitioner": single, "inputformat": single, "outputformat": single, "inputreader": single, "io": single,
	"mapdebug": single, "reducedebug": single, "dfs": single,
	"cmdenv": repeated, "jobconf": repeated, "cacheFile": repeated, "cacheArchive": repeated, "additionalconfspec": repeated,
	"lazyOutput": bare, "background": bare, "verbose": bare, "debug": bare, "info": bare, "help": bare,
}

// flags has the words that followed each flag, and an empty one for each use of a bare flag.
type flags map[string][]string

func (f flags) has(name string) bool { return len(f[name]) > 0 }

func (f flags) first(name string) string {
	if !f.has(name) {
		return ""
	}
	return f[name][0]
}

// parseFlags leaves to own the flags that are not Hadoop's. It is as [Caller.OwnFlag].
func parseFlags(args []string, own func([]string) (int, error)) (flags, error) {
	parsed, firstLate := flags{}, ""
	for len(args) > 0 {
		name, values := splitFlag(args[0])
		kind, known := flagKinds[name]
		switch {
		case !known:
			taken, err := own(args)
			if err != nil {
				return nil, err
			}
			if taken == 0 {
				return nil, unknownFlag(args[0])
			}
			args = args[taken:]
			continue
		case kind == generic && firstLate != "":
			return nil, wire.Errorf(wire.Invalid, "-%s comes after -%s", name, firstLate).
				Fix("As in Hadoop, -D, -conf, -files, -archives and -libjars come before all other flags.")
		case kind != generic && firstLate == "":
			firstLate = name
		}
		for args = args[1:]; kind != bare && len(args) > 0 && (len(values) == 0 || kind == several); args = args[1:] {
			if next, _ := splitFlag(args[0]); isFlag(next) || len(values) > 0 && strings.HasPrefix(args[0], "-") {
				break
			}
			values = append(values, args[0])
		}
		if kind == bare {
			values = []string{""}
		} else if len(values) == 0 || kind == single && values[0] == "" {
			return nil, wire.Errorf(wire.Invalid, "-%s needs a value", name)
		}
		parsed[name] = append(parsed[name], values...)
	}
	return parsed, nil
}

func isFlag(name string) bool {
	_, known := flagKinds[name]
	return known
}

// splitFlag gives the name in -name, --name or --name=VALUE, and a value that is attached to it, as in -Dk=v.
func splitFlag(word string) (name string, attached []string) {
	name, dashed := strings.CutPrefix(word, "-")
	if !dashed {
		return "", nil
	}
	if property, ok := strings.CutPrefix(name, "D"); ok && property != "" {
		return "D", []string{property}
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(name, "-"), "=")
	if hasValue && flagKinds[name] == bare {
		return "", nil
	} else if hasValue {
		attached = []string{value}
	}
	return name, attached
}

func unknownFlag(word string) error {
	if word == "jar" {
		return wire.Errorf(wire.Invalid, "mrnode runs no jar").Fix(`Leave out "jar" and the jar's name: "mrnode stream" stands for all three words.`)
	}
	if !strings.HasPrefix(word, "-") {
		return wire.Errorf(wire.Invalid, "%.100q belongs to no flag", word).
			Fix(`Quote a command that has arguments, as in -mapper "cut -f 2", and join the paths of -files with commas.`)
	}
	return wire.Errorf(wire.Invalid, "there is no flag %.100s", word).
		Fix(`Did you mean -%s? "mrnode stream -help" lists the flags.`, wire.Nearest(strings.TrimLeft(word, "-"), slices.Sorted(maps.Keys(flagKinds))))
}

// properties gives those of -conf, under those of -D, under those of -jobconf.
func (f flags) properties() (properties, error) {
	all, err := readConfs(slices.Concat(f["conf"], f["additionalconfspec"]))
	if err != nil {
		return nil, err
	}
	for _, fs := range slices.Concat(f["fs"], f["dfs"]) {
		all.set("fs.defaultFS", fs)
	}
	for _, pair := range slices.Concat(f["D"], f["jobconf"]) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || strings.TrimSpace(name) == "" {
			return nil, wire.Errorf(wire.Invalid, "%.100q does not set a property", pair).Fix("Write it as NAME=VALUE, with no space around the =.")
		}
		all.set(name, value)
	}
	return all, nil
}

// splitCommand cuts a command at spaces and at quotes, which protect what they enclose.
func splitCommand(command string) (argv []string) {
	for command != "" {
		ends := ` '"`
		if quote := command[:1]; quote == "'" || quote == `"` {
			ends, command = quote, command[1:]
		}
		end := strings.IndexAny(command, ends)
		if end < 0 {
			end = len(command)
		}
		if end > 0 {
			argv = append(argv, command[:end])
		}
		if end < len(command) && (len(ends) == 1 || command[end] == ' ') {
			end++
		}
		command = command[end:]
	}
	return argv
}

// repeats gives the flags that take one value and were given others too.
func (f flags) repeats() (names []string) {
	for name, values := range f {
		if flagKinds[name] == single && len(slices.Compact(slices.Clone(values))) > 1 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
