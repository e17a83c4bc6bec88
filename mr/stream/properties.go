package stream

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mrnode/mr/wire"
)

// properties are a job's configuration, by their present names. None is empty.
type properties map[string]string

// set takes an old name or a new one. An empty value unsets.
func (p properties) set(name, value string) {
	if name = presentName(name); value == "" {
		delete(p, name)
	} else {
		p[name] = value
	}
}

func (p properties) names() []string { return slices.Sorted(maps.Keys(p)) }

// maxSubstitutions bounds the work on one value, and so ends a cycle. Hadoop has the same limit.
const maxSubstitutions = 20

var reference = regexp.MustCompile(`\$\{([^{}$ ]+)\}`)

// expand replaces each ${name} in the values. As in Hadoop, one that is not set stays, with all that follows it.
func (p properties) expand() (properties, error) {
	expanded := properties{}
	for _, name := range p.names() {
		value := p[name]
		for count := 0; ; count++ {
			at := reference.FindStringSubmatchIndex(value)
			if at == nil {
				break
			}
			text, found := p.lookup(value[at[2]:at[3]])
			if !found || strings.Contains(text, value[at[0]:at[1]]) {
				break
			}
			if value = value[:at[0]] + text + value[at[1]:]; count == maxSubstitutions || len(value) > wire.MaxSpecSize {
				return nil, wire.Errorf(wire.Invalid, "the ${...} in the property %.100s do not come to an end", name).
					Fix("See that none refers to itself, and that a value needs at most %d and stays under %d KiB.", maxSubstitutions, wire.MaxSpecSize>>10)
			}
		}
		expanded.set(name, value)
	}
	return expanded, nil
}

// lookup gives a property, or a variable for env.NAME, env.NAME-DEFAULT or env.NAME:-DEFAULT.
func (p properties) lookup(name string) (value string, found bool) {
	variable, isVariable := strings.CutPrefix(name, "env.")
	if !isVariable {
		value, found = p[presentName(name)]
		return value, found
	}
	variable, fallback, hasFallback := strings.Cut(variable, "-")
	variable, alsoIfEmpty := strings.CutSuffix(variable, ":")
	value, found = os.LookupEnv(variable)
	if hasFallback && (!found || alsoIfEmpty && value == "") {
		return fallback, true
	}
	return value, found
}

// configuration reads properties as typed values. It keeps the first error, and which ones have had their effect.
type configuration struct {
	properties
	used  map[string]bool
	notes []string
	err   error
}

func (c *configuration) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *configuration) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *configuration) refuse(remedy, format string, args ...any) {
	c.fail(wire.Errorf(wire.Invalid, format, args...).Fix("%s", remedy))
}

func (c *configuration) has(name string) bool { return c.properties[name] != "" }

func (c *configuration) text(name, fallback string) string {
	c.used[name] = true
	if !c.has(name) {
		return fallback
	}
	return c.properties[name]
}

func (c *configuration) word(name string) string { return strings.TrimSpace(c.text(name, "")) }

func (c *configuration) number(name string, fallback int64) int64 {
	text, base := c.word(name), 10
	if text == "" {
		return fallback
	}
	if strings.HasPrefix(strings.ToLower(strings.TrimPrefix(text, "-")), "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		c.refuse("Give a whole number, with no unit.", "%s cannot be %.100q", name, text)
	}
	return n
}

func (c *configuration) fraction(name string) float64 {
	x, ok := parseDouble(c.word(name))
	if !ok || !(x >= 0 && x <= 1) {
		c.refuse("Give a number from 0 to 1.", "%s cannot be %.100q", name, c.word(name))
	}
	return x
}

func (c *configuration) flag(name string, fallback bool) bool {
	switch text := strings.ToLower(c.word(name)); text {
	case "true", "false":
		return text == "true"
	case "":
	default:
		c.note("%s is neither true nor false, so it is %v, as in Hadoop", name, fallback)
	}
	return fallback
}
