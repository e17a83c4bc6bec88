package command

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// longOctal is one byte to echo -e and %b. The shell's own would take only three of its digits.
var longOctal = regexp.MustCompile(`\\0[0-7]{3}`)

// mendPrinting is [shell.mendBuiltin] for echo and printf.
func mendPrinting(ctx context.Context, args []string) ([]string, error) {
	isEcho := args[0] == "echo"
	switch {
	case !isEcho && len(args) > 1 && args[1] == "-v":
		return printToVariable(args[2:])
	case hasNoReader(unwatched(interp.HandlerCtx(ctx).Stdout)): // they get no SIGPIPE, so a loop of them before head would never end
		return []string{"exit", "0"}, nil
	case isEcho && !hasEchoFlags(args): // it writes word by word, so lines from the background would mix
		return []string{"echo", "-n", strings.Join(args[1:], " ") + "\n"}, nil
	case isEcho && slices.ContainsFunc(args, longOctal.MatchString), !isEcho && !builtinCanPrint(args[1:]):
		return append([]string{"env"}, args...), nil
	}
	return args, nil
}

func hasEchoFlags(args []string) bool {
	return len(args) > 1 && len(args[1]) > 1 && args[1][0] == '-' && strings.Trim(args[1][1:], "neE") == ""
}

// printToVariable stands for printf -v NAME, whose flag the shell's own would print.
func printToVariable(args []string) ([]string, error) {
	if len(args) < 2 || !syntax.ValidName(args[0]) {
		return nil, fmt.Errorf("printf -v takes a variable's name and a format, and got %.100q", args)
	}
	words := []string{"printf"}
	for _, arg := range args[1:] {
		word, err := syntax.Quote(arg, syntax.LangBash)
		if err != nil {
			return nil, fmt.Errorf("printf: %w", err)
		}
		words = append(words, word)
	}
	// The dot keeps the newlines at the end, which a substitution drops.
	return []string{"eval", fmt.Sprintf("%s=$(%s && echo .) && %[1]s=${%[1]s%%.}", args[0], strings.Join(words, " "))}, nil
}

// builtinCanPrint reports whether the shell's own printf gives what Bash's would. It knows no precision
// and no fractions, and prints 0 without complaint for an argument that is no integer.
func builtinCanPrint(args []string) bool {
	if len(args) == 0 {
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
	return args[0] != "--" && (!slices.Contains(verbs, 'b') || !slices.ContainsFunc(args[1:], longOctal.MatchString))
}
