package shell

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire/taskwire"
)

const (
	inputVariables = "MRNODE_INPUT_"
	// maxScript is the size of the largest file that is searched for them.
	maxScript = 1 << 20
)

func (s Spec) environment(task taskwire.Task, piece *taskwire.Piece) []string {
	env := []string{
		"LC_ALL=C", "LANGUAGE=", // or the result would depend on the node
		"MRNODE_JOB=" + task.Root.String(),
		"MRNODE_TASK=" + task.Attempt.Task.String(),
		"MRNODE_ATTEMPT=" + task.Attempt.ID.String(),
		"MRNODE_NODE=" + task.Node,
	}
	if piece != nil {
		env = append(env, inputVariables+"FILE="+piece.Name, inputVariables+"OFFSET="+strconv.FormatInt(piece.Offset, 10))
	}
	return append(env, s.Env...)
}

// asksForFile reports whether a mapper, or a script that came along with it, names a variable that tells of its input.
func asksForFile(line string) bool {
	if strings.Contains(line, inputVariables) {
		return true
	}
	return line != "" && mentionedUnder(".")
}

func mentionedUnder(dir string) bool {
	entries, _ := os.ReadDir(dir) // what can't be read can't be run
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir() && (dir == "." || entry.IsDir()):
			if mentionedUnder(path) {
				return true
			}
		case info.Mode().IsRegular() && info.Size() <= maxScript:
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(inputVariables)) {
				return true
			}
		}
	}
	return false
}

// openKeepingCR reads lines that end at LF alone.
func openKeepingCR(aligned bool) func(engine.Source) Records {
	return func(source engine.Source) Records {
		options := source.Options()
		options.Delimiter, options.Aligned = "\n", aligned
		return lines.Open(source.File, source.Piece, options)
	}
}
