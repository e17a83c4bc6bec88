package main

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mrnode/mr/shell"
	"mrnode/mr/wire"
)

// shellFlags describe a job of commands.
type shellFlags struct {
	spec shell.Spec
	set  *pflag.FlagSet
}

func (f *shellFlags) add(cmd *cobra.Command) {
	s, flags := &f.spec, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&s.Map, "map", "", "pipe the input's lines through the shell line `CMD`")
	flags.StringVar(&s.Combine, "combine", "", "pipe each map's sorted lines through `CMD`, to send the reducers fewer")
	flags.StringVar(&s.Reduce, "reduce", "", "pipe the lines, sorted by key, through `CMD`; or @sum, @count, @min, @max or @uniq (default: the maps write the output)")
	flags.StringVarP(&s.Delimiter, "delimiter", "d", "", "`TEXT` between the fields of a mapped line, or blank for runs of spaces and tabs (default: tab)")
	flags.StringVar(&s.GroupBy, "group-by", "", "the `FIELDS` that are a line's key, as for cut; add n for numeric order and r for reverse, as in 1,3nr (default: 1)")
	flags.StringVar(&s.SortBy, "sort-by", "", "order the lines of one key by these `FIELDS`, and only then by their bytes")
	flags.BoolVar(&s.Stable, "stable", false, "leave lines that tie in the order of the input")
	flags.BoolVar(&s.TotalOrder, "total-order", false, "give each reducer a range of keys, so that the output is sorted as a whole")
	flags.StringVar(&s.Value, "value", "", "the `FIELD` that @sum, @min and @max read (default: the first that is not in the key)")
	flags.BoolVar(&s.PerFile, "per-file", false, "run the mapper once for each file, on all of it")
	flags.BoolVar(&s.Raw, "raw", false, "as --per-file, but the mapper gets the file's exact bytes: nothing is decompressed or converted")
	flags.IntVar(&s.LinesPerTask, "lines-per-task", 0, "give each map `N` lines, for lines that each stand for much work")
	flags.BoolVar(&s.KeepCR, "keep-cr", false, "leave the CR of CRLF on the input's lines")
	flags.StringArrayVar(&s.Env, "env", nil, "set a variable for the commands, as `NAME=VALUE` (repeatable)")
	f.set = flags
	cmd.Flags().AddFlagSet(flags)
}

// changed lists those of the flags that were given.
func (f *shellFlags) changed() (flags []*pflag.Flag) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			flags = append(flags, flag)
		}
	})
	return flags
}

// given reports whether any of the flags is, so that the job takes no PROGRAM.
func (f *shellFlags) given() bool { return len(f.changed()) > 0 }

// describe gives spec its name and its script. Any error is one of usage.
func (f *shellFlags) describe(spec *wire.JobSpec) (err error) {
	for _, flag := range f.changed() {
		// An unset variable in the user's own shell must not make another job of this one.
		if value := flag.Value.String(); value == "" || flag.Value.Type() == "int" && value == "0" {
			return misuse("Give it a value, or leave it out.", "--%s cannot be %q", flag.Name, value)
		}
	}
	if spec.Script, err = f.spec.Script(); err != nil {
		return err
	}
	if f.spec.Reduce == "" && spec.Reducers > 0 {
		return misuse("--reduce cat sorts the lines and does no more.", "--reducers %d needs --reduce", spec.Reducers)
	}
	spec.Name = cmp.Or(programIn(f.spec.Map), programIn(f.spec.Reduce), shell.Kind)
	return nil
}

// programIn gives the name of the program that a shell line begins with, if it does.
func programIn(line string) string {
	firstWord := regexp.MustCompile(`^\s*(?:\w+=[\w.,:/@+-]*\s+)*(?:\S*/)?([\w.@+-]{1,40})(?:\s|;|$)`)
	match := firstWord.FindStringSubmatch(line)
	if match == nil || slices.Contains([]string{"for", "if", "while", "until", "case"}, match[1]) {
		return ""
	}
	return match[1]
}
