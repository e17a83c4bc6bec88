package command

import (
	"strconv"
	"strings"
)

// builtinCanPrint reports whether the shell's own printf gives what Bash's would. It knows no precision
// and no fractions, and prints 0 without complaint for an argument that is no integer.
func builtinCanPrint(args []string) bool {
	if len(args) == 0 || args[0] == "-v" { // no program can set a variable
		return true
	}
	var verbs []byte
	for _, rest, found := strings.Cut(args[0], "%"); found; _, rest, found = strings.Cut(rest[1:], "%") {
		if rest = strings.TrimLeft(strings.TrimPrefix(rest, "-"), "0123456789"); rest == "" || !strings.Contains("%sbcdiuox", rest[:1]) {
			return false
		}
		if rest[0] != '%' {
			verbs = append(verbs, rest[0])
		}
	}
	for i, arg := range args[1:] {
		if len(verbs) > 0 && arg != "" && strings.IndexByte("diuox", verbs[i%len(verbs)]) >= 0 {
			if _, err := strconv.ParseInt(arg, 0, strconv.IntSize); err != nil {
				return false
			}
		}
	}
	return args[0] != "--"
}
