package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"mrnode/node/words"
)

// say tells the user something, on one line of standard error.
func say(format string, args ...any) { sayTo(os.Stderr, format, args...) }

func sayTo(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "mrnode:", words.Printable(fmt.Sprintf(format, args...)))
}

// notices gives what tells cmd's user something, above any bars.
func notices(cmd *cobra.Command) func(message string) {
	return func(message string) { sayTo(cmd.ErrOrStderr(), "%s", message) }
}

// quietLog is for a node whose ordinary doings are not the user's concern.
func quietLog(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelError}))
}

// shellWord gives text as one word of a command that the user may paste.
func shellWord(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil { // it has a NUL, as no path does
		return strconv.Quote(text)
	}
	return quoted
}

func writeIndented(w io.Writer, indent, text string) { fmt.Fprint(w, words.Indented(indent, text)) }

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// each converts every item. It never gives nil, so an empty list is [] in JSON.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
