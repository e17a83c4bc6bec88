package command

import (
	"context"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"
)

// mendBuiltin replaces the calls in which a builtin would differ from Bash's.
func (sh *shell) mendBuiltin(ctx context.Context, args []string) ([]string, error) {
	if sh.script.functions[args[0]] {
		return args, nil
	}
	switch args[0] {
	case "echo", "printf": // they get no SIGPIPE, so a loop of them before head would never end
		if hasNoReader(unwatched(interp.HandlerCtx(ctx).Stdout)) {
			return []string{"exit", "0"}, nil
		}
		if args[0] == "echo" {
			return echoAtOnce(args), nil
		}
		if !builtinCanPrint(args[1:]) {
			return append([]string{"env"}, args...), nil
		}
	case "kill": // it knows only the shell's own jobs
		if _, err := strconv.Atoi(args[len(args)-1]); err == nil {
			return append([]string{"/bin/sh", "-c", `kill "$@"`}, args...), nil
		}
	case "[", "test":
		if answer, ok := testText(args); ok {
			return []string{strconv.FormatBool(answer)}, nil
		}
	case "read":
		if call, ok := parseRead(args[1:]); ok {
			return call.run(ctx, &sh.peeker)
		}
	}
	return args, nil
}

// echoAtOnce has a line written by one call. The shell's own writes word by word, so lines from the background would mix.
func echoAtOnce(args []string) []string {
	if len(args) > 1 && len(args[1]) > 1 && args[1][0] == '-' && strings.Trim(args[1][1:], "neE") == "" {
		return args
	}
	return []string{"echo", "-n", strings.Join(args[1:], " ") + "\n"}
}

// testText answers the tests of text that POSIX tells apart by the number of their operands.
// The shell's own would take a text such as -n or ! for an operator.
func testText(args []string) (answer, ok bool) {
	words := args[1:]
	if args[0] == "[" {
		if len(words) == 0 || words[len(words)-1] != "]" {
			return false, false
		}
		words = words[:len(words)-1]
	}
	switch n := len(words); {
	case n == 1:
		return words[0] != "", true
	case n == 2 && (words[0] == "-n" || words[0] == "-z"):
		return (words[1] == "") == (words[0] == "-z"), true
	case n == 3 && (words[1] == "=" || words[1] == "==" || words[1] == "!="):
		return (words[0] == words[2]) == (words[1] != "!="), true
	case n >= 2 && n <= 4 && words[0] == "!":
		answer, ok = testText(append([]string{"test"}, words[1:]...))
		return !answer, ok
	}
	return false, false
}

// builtinCanPrint reports whether the shell's own printf gives what Bash's would. It knows no precision
// and no fractions, and prints 0 without complaint for an argument that is no integer.
func builtinCanPrint(args []string) bool {
	if len(args) == 0 || args[0] == "-v" { // no program can set a variable
		return true
	}
	var verbs []byte
	for _, rest, found := strings.Cut(args[0], "%"); found; _, rest, found = strings.Cut(rest[1:], "%") {
		if rest = strings.TrimLeft(strings.TrimPrefix(rest, "-"), "0123456789"); rest == "" || !strings.ContainsAny(rest[:1], "%sbcdiuox") {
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
