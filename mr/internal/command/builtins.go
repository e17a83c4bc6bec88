package command

import (
	"context"
	"fmt"
	"slices"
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
	case "echo", "printf":
		return mendPrinting(ctx, args)
	case "kill": // it knows only the shell's own jobs
		if _, err := strconv.Atoi(args[len(args)-1]); err == nil {
			return append([]string{"/bin/sh", "-c", `kill "$@"`}, args...), nil
		}
	case "[", "test":
		if answer, ok := testText(args); ok {
			return []string{strconv.FormatBool(answer)}, nil
		}
		if text, found := notAnInteger(args); found { // the shell's own would take it for 0
			fmt.Fprintf(interp.HandlerCtx(ctx).Stderr, "%s: %q is not an integer\n", args[0], text)
			return []string{"eval", "(exit 2)"}, nil
		}
	case "read":
		if call, ok := parseRead(args[1:]); ok {
			return call.run(ctx, &sh.peeker)
		}
	}
	return args, nil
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

var integerTests = []string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}

// notAnInteger finds an operand that a test compares as an integer, though it is none.
func notAnInteger(args []string) (text string, found bool) {
	for i := 2; i < len(args)-1; i++ {
		if !slices.Contains(integerTests, args[i]) || args[0] == "[" && i == len(args)-2 {
			continue
		}
		for _, operand := range []string{args[i-1], args[i+1]} {
			if _, err := strconv.ParseInt(strings.TrimSpace(operand), 10, 64); err != nil {
				return operand, true
			}
		}
	}
	return "", false
}
