package main

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// sizeFlag is a positive number of bytes, or 0 if the flag was not given.
type sizeFlag int64

func (s *sizeFlag) Type() string { return "SIZE" }

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return words.Size(int64(*s))
}

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New("give a size such as 64KiB or 2GiB")
	}
	*s = sizeFlag(n)
	return nil
}

// rateFlag is a positive number of bytes a second, or 0 if the flag was not given.
type rateFlag int64

func (r *rateFlag) Type() string   { return "RATE" }
func (r *rateFlag) String() string { return (*sizeFlag)(r).String() }

func (r *rateFlag) Set(text string) error {
	amount, inBits := strings.CutSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/s"), "bit")
	// People write 100Mb for bits and 100mb for bytes.
	if strings.HasSuffix(amount, "b") || (*sizeFlag)(r).Set(amount) != nil {
		return errors.New("give bytes or bits, as in 10MB/s or 100Mbit/s")
	}
	if inBits {
		*r = max(*r/8, 1)
	}
	return nil
}

// labelsFlag collects K=V pairs, each key once.
type labelsFlag []wire.Label

func (l *labelsFlag) Type() string   { return "K=V" }
func (l *labelsFlag) String() string { return strings.Join(each(*l, wire.Label.String), ",") }

func (l *labelsFlag) Set(text string) error {
	key, value, _ := strings.Cut(text, "=")
	if key == "" || value == "" {
		return errors.New("give a key and a value, such as zone=east")
	}
	for _, label := range *l {
		if label.Key == key {
			return errors.New("that key is given twice")
		}
	}
	*l = append(*l, wire.Label{Key: key, Value: value})
	return nil
}

// missingFlag is --missing.
type missingFlag wire.Missing

// missingNames are in the order of [wire.Missing].
var missingNames = []string{"wait", "fail", "skip"}

func (m *missingFlag) Type() string { return strings.Join(missingNames, "|") }

func (m *missingFlag) String() string { return missingNames[*m] }

func (m *missingFlag) Set(text string) error {
	i := slices.Index(missingNames, text)
	if i < 0 {
		return errors.New("give wait, fail or skip")
	}
	*m = missingFlag(i)
	return nil
}

// logFormat is how a node writes its log.
type logFormat struct{ json bool }

func (l *logFormat) Type() string { return "FORMAT" }

func (l *logFormat) String() string {
	if l.json {
		return "json"
	}
	return "text"
}

func (l *logFormat) Set(text string) error {
	if l.json = strings.EqualFold(text, "json"); !l.json && !strings.EqualFold(text, "text") {
		return errors.New("give text or json")
	}
	return nil
}

func (l *logFormat) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if l.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// capacityFlags size a node, embedded or not.
type capacityFlags struct {
	slots  int
	memory sizeFlag
}

func (f *capacityFlags) add(cmd *cobra.Command, whose string) {
	cmd.Flags().IntVar(&f.slots, "slots", 0, whose+" runs `N` tasks at once (default: one for each CPU that it may use)")
	cmd.Flags().Var(&f.memory, "memory", whose+" and its tasks use at most this much memory (default: a share of the machine's)")
}

func (f *capacityFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("slots") && f.slots < 1 {
		return misuse("Give 1 or more.", "--slots cannot be %d", f.slots)
	}
	return nil
}

// arguments checks a command's arguments against their names. "[NAME]" is optional and "NAME..." repeats.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return misuse("", "%s needs %s", cmd.Name(), names[len(args)])
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...")) {
			return misuse("", "%s does not take the argument %q", cmd.Name(), args[len(names)])
		}
		return nil
	}
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// isPlainPath reports whether an argument is a path on this machine.
func isPlainPath(text string) bool {
	location, err := client.ParseLocation(text)
	return err == nil && location.Scheme == wire.Client
}
