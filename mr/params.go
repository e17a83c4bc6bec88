package mr

import (
	"errors"
	"math"
	"strconv"
	"time"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// Params declares a program's parameters, much as a [flag.FlagSet] does, and gives their values at once.
// Users give them with "--set name=value". A name that the program does not declare, or a value that it
// refuses, stops the job before it starts. The usage completes the sentence "It is ...".
type Params engine.Params

// WithParams describes a job by its parameters:
//
//	mr.Main(mr.WithParams(func(p *mr.Params) mr.Results[string, int64] {
//		shortest := p.Int("shortest", 1, "the length of the shortest word to count")
//		...
//	}))
//
// They may decide anything, even how many stages there are. Declare them all before job returns.
func WithParams[K, V any](job func(p *Params) Results[K, V]) Results[K, V] {
	return Results[K, V](engine.Define(func(b *engine.Builder) engine.Draft[K, V] {
		return engine.Definition[K, V](job((*Params)(b.Params))).Draft(b)
	}))
}

// String gives a parameter as it is, or the fallback.
func (p *Params) String(name, fallback, usage string) string {
	return Param(p, name, fallback, usage, func(text string) (string, error) { return text, nil })
}

// Int gives a whole number, or the fallback.
func (p *Params) Int(name string, fallback int, usage string) int {
	return Param(p, name, fallback, usage, expecting("a whole number", strconv.Atoi))
}

// Int64 is like [Params.Int], with the same range on every machine.
func (p *Params) Int64(name string, fallback int64, usage string) int64 {
	return Param(p, name, fallback, usage, expecting("a whole number", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }))
}

// Float gives a finite number, or the fallback.
func (p *Params) Float(name string, fallback float64, usage string) float64 {
	return Param(p, name, fallback, usage, expecting("a number such as 0.85", func(text string) (float64, error) {
		x, err := strconv.ParseFloat(text, 64)
		if math.IsNaN(x) || math.IsInf(x, 0) {
			err = strconv.ErrRange
		}
		return x, err
	}))
}

// Bool gives true or false, or the fallback.
func (p *Params) Bool(name string, fallback bool, usage string) bool {
	return Param(p, name, fallback, usage, expecting("true or false", strconv.ParseBool))
}

// Duration gives a length of time, or the fallback.
func (p *Params) Duration(name string, fallback time.Duration, usage string) time.Duration {
	return Param(p, name, fallback, usage, expecting("a duration such as 90s or 1h30m", time.ParseDuration))
}

func expecting[T any](kind string, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		v, err := parse(text)
		if err != nil {
			err = errors.New("it must be " + kind)
		}
		return v, err
	}
}

// Param gives a parameter of any type, or the fallback. If parse fails, the job is refused with its error:
//
//	pattern := mr.Param(p, "pattern", regexp.MustCompile("."), "what a line must match", regexp.Compile)
func Param[T any](p *Params, name string, fallback T, usage string, parse func(string) (T, error)) T {
	text, given := p.declare(name)
	if !given {
		return fallback
	}
	v, err := parse(text)
	if err != nil {
		p.refuse(wire.Errorf(wire.Misused, "%s cannot be %.100q: %v", name, text, err).Fix("It is %s.", usage))
		return fallback
	}
	return v
}

// Require refuses the job unless each of these parameters is given.
func (p *Params) Require(names ...string) {
	for _, name := range names {
		if _, given := p.declare(name); !given {
			p.refuse(wire.Errorf(wire.Misused, "the program needs the parameter %s", name).Fix("Add --set %s=VALUE.", name))
		}
	}
}

// Check refuses the job unless ok, with a message such as "k must be at least 1".
func (p *Params) Check(ok bool, message string) {
	if !ok {
		p.refuse(wire.Errorf(wire.Misused, "%s", message).Fix("Change it with --set."))
	}
}

func (p *Params) declare(name string) (value string, given bool) {
	if err := checkName("a parameter", name); err != nil {
		p.refuse(wire.AsError(err))
	}
	if _, taken := wire.FindSetting(name); taken {
		p.refuse(wire.Errorf(wire.Invalid, "the program has a parameter %q, which is the name of a setting", name).Fix("Give the parameter another name."))
	}
	return (*engine.Params)(p).Declare(name)
}

func (p *Params) refuse(why *wire.Error) { (*engine.Params)(p).Refuse(why) }
