package command

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mrnode/mr/wire"
)

const (
	tailSize = 2 << 10
	// stderrBlock is also the length past which a line is taken in parts.
	stderrBlock = 16 << 10
)

// stderrReader sorts a command's standard error into reports and log, and remembers its end.
// The shell consults it too, so it is safe for concurrent use.
type stderrReader struct {
	options Options

	mu       sync.Mutex
	pipe     descriptor
	buffer   []byte // the start of a line
	midLine  bool   // the buffer goes on with a long line
	tail     []byte
	clues    clues
	counters []wire.Counter
	err      error
}

// clues count the messages that tell what an exit status means.
type clues struct{ brokenPipe, grepTrouble, binaryInput int }

var brokenPipeMessages = []string{"roken pipe", "EPIPE", "signal 13"}

func newStderrReader(o Options) *stderrReader {
	o.Reporter = cmp.Or(o.Reporter, "reporter:")
	return &stderrReader{options: o}
}

// catchUp takes all that has been written so far.
func (r *stderrReader) catchUp() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for rest := queued(int(r.pipe)); rest > 0 && r.err == nil; {
		if r.buffer == nil {
			r.buffer = make([]byte, 0, stderrBlock)
		}
		var n int
		if n, r.err = r.pipe.read(r.buffer[len(r.buffer):stderrBlock]); n == 0 {
			break
		}
		r.buffer, rest = r.buffer[:len(r.buffer)+n], rest-n
		size := bytes.LastIndexByte(r.buffer, '\n') + 1
		if size == 0 && len(r.buffer) == stderrBlock {
			size = stderrBlock
		}
		r.take(size)
	}
	return r.err
}

// take consumes the start of the buffer.
func (r *stderrReader) take(size int) {
	if size == 0 {
		return
	}
	log, endsMidLine := r.buffer[:size], r.buffer[size-1] != '\n'
	if bytes.Contains(log, []byte(r.options.Reporter)) {
		log = r.withoutReports(log)
	}
	r.midLine = endsMidLine
	if len(log) > 0 {
		_, _ = r.options.Log.Write(log) // the task does not depend on its log
		r.remember(log)
	}
	r.buffer = r.buffer[:copy(r.buffer, r.buffer[size:])]
}

// withoutReports acts on the reports among some lines, and removes them in place.
func (r *stderrReader) withoutReports(lines []byte) []byte {
	rest, goesOn := lines[:0], r.midLine
	for line := range bytes.Lines(lines) {
		text, isReport := bytes.CutPrefix(line, []byte(r.options.Reporter))
		if goesOn || !isReport || !r.report(string(text)) {
			rest = append(rest, line...)
		}
		goesOn = false
	}
	return rest
}

// report acts on what follows the reporter's prefix, unless it is malformed.
func (r *stderrReader) report(line string) bool {
	kind, text, _ := strings.Cut(strings.TrimSpace(line), ":")
	switch fields := strings.Split(text, ","); {
	case kind == "status":
		r.options.Status(strings.TrimSpace(text))
	case kind == "counter" && len(fields) == 3:
		n, err := strconv.ParseInt(strings.TrimSpace(fields[2]), 10, 64)
		group, name := strings.TrimSpace(fields[0]), fields[1]
		if err != nil || group == "" || name == "" {
			return false
		}
		r.count(group, name, n)
	default:
		return false
	}
	r.options.Alive()
	return true
}

func (r *stderrReader) count(group, name string, n int64) {
	if i := slices.IndexFunc(r.counters, func(c wire.Counter) bool { return c.Name == name && c.Group == group }); i >= 0 {
		r.counters[i].Value += n
	} else if len(r.counters) <= wire.MaxCounters {
		r.counters = append(r.counters, wire.Counter{Group: group, Name: name, Value: n})
	}
}

func (r *stderrReader) counted() []wire.Counter {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.counters)
}

func (r *stderrReader) remember(log []byte) {
	for _, message := range brokenPipeMessages {
		r.clues.brokenPipe += bytes.Count(log, []byte(message))
	}
	r.clues.grepTrouble += bytes.Count(log, []byte("grep: ")) + bytes.Count(log, []byte("rg: "))
	r.clues.binaryInput += bytes.Count(log, []byte("grep: (standard input): binary file matches"))
	r.tail = append(r.tail, log[max(len(log)-tailSize-1, 0):]...)
	r.tail = r.tail[:copy(r.tail, r.tail[max(len(r.tail)-tailSize-1, 0):])]
}

func (r *stderrReader) cluesSoFar() clues {
	_ = r.catchUp() // the error is kept
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clues
}

// finish takes the rest, and gives the last lines.
func (r *stderrReader) finish() (tail string, err error) {
	_ = r.catchUp() // the error is kept
	r.mu.Lock()
	defer r.mu.Unlock()
	r.take(len(r.buffer))
	tail = strings.TrimRight(string(r.tail), "\n")
	if _, whole, found := strings.Cut(tail, "\n"); found && len(r.tail) > tailSize {
		tail = whole
	}
	return strings.ToValidUTF8(tail, "\uFFFD"), r.err
}

func (r *stderrReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pipe.close()
}
