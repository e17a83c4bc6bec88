package files

import (
	"path/filepath"
	"strings"

	"mrnode/mr/wire"
)

// IsGlob reports whether pattern is taken for a glob if nothing has that very name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// AnyDepth is the element of a glob that stands for any number of directories, or for none.
const AnyDepth = "**"

// CheckPattern fails if that element of pattern is malformed.
func CheckPattern(pattern, element string) error {
	if _, err := filepath.Match(element, ""); err != nil {
		return badPattern(pattern)
	}
	return nil
}

func badPattern(pattern string) error {
	return wire.Errorf(wire.Invalid, "input %q does not exist, and is not a valid pattern", pattern).
		Fix("Check the path, or close the pattern's brackets.")
}

// NoMatch words that pattern names nothing.
func NoMatch(pattern string) error {
	if strings.Contains(pattern, "{") {
		return wire.Errorf(wire.NotFound, "no file matches input %q", pattern).
			Fix("Check the path. Braces are not expanded, so give each choice as an input of its own.")
	}
	if IsGlob(pattern) {
		return wire.Errorf(wire.NotFound, "no file matches input %q", pattern).
			Fix("Check the pattern. %s", wire.HiddenRule)
	}
	return wire.Errorf(wire.NotFound, "input %q does not exist", pattern).Fix("Check the path.")
}
