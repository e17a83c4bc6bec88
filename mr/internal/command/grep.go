package command

import (
	"path"
	"slices"
	"strings"
)

// statusXargs is how xargs says that some run of its command gave 1 to 125.
const statusXargs = 123

// wrappers run the command that follows their own options, and pass on its status.
var wrappers = []string{"busybox", "command", "env", "exec", "git", "ionice", "nice", "nohup", "stdbuf", "taskset", "timeout", "xargs"}

// meansNoMatch reports whether a status says only that a search found nothing.
// Through xargs that looks like any other trouble, but for being silent.
func meansNoMatch(args []string, status int, silent bool) bool {
	search := searchIn(args)
	if search >= 0 && slices.ContainsFunc(args[:search], func(arg string) bool { return path.Base(arg) == "xargs" }) {
		return status == statusXargs && silent
	}
	return search >= 0 && status == 1
}

// asText has grep print every line that matches. Once it meets a NUL, as a log has after a crash,
// it would print no more and still succeed. The command's own options come later, and so prevail.
func asText(args []string) []string {
	if i := searchIn(args); i >= 0 && slices.Contains([]string{"grep", "egrep", "fgrep", "zgrep"}, path.Base(args[i])) {
		return slices.Concat(args[:i+1], []string{"-a"}, args[i+1:])
	}
	return args
}

// searchIn gives the index of the member of the grep family that a command runs, or -1.
func searchIn(args []string) int {
	for i, arg := range args {
		name := path.Base(arg)
		switch {
		case isOperand(arg) && (strings.HasSuffix(name, "grep") || name == "rg" || name == "ag" || name == "ack"):
			return i
		case slices.Contains(wrappers, name):
		case i == 0 || isOperand(arg) && !isOptionValue(arg, args[i-1]):
			return -1
		}
	}
	return -1
}

// isOptionValue reports whether an argument of a wrapper is unlike the name of a program.
func isOptionValue(arg, previous string) bool {
	return arg == "" || strings.ContainsAny(arg[:1], "0123456789{%\\\n") || slices.Contains([]string{"-I", "-a", "-C"}, previous)
}
