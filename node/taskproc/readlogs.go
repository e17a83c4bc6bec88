package taskproc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

const (
	// lastLinesSize bounds what [Pool.EndLogs] gives of each stream, which enters the cluster's log.
	lastLinesSize = 2 << 10
	// endingFormat is the suffix of an empty file beside an attempt's logs, which says how it ended.
	endingFormat = "ending-%d"
)

// openLogs are the logs of attempts that have not ended. The ends of those that are being written are only in memory.
type openLogs struct {
	mu   sync.Mutex
	logs map[wire.AttemptID]*logs // nil between an attempt's runs
}

func (o *openLogs) add(a wire.Attempt, l *logs) (closed func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.logs == nil {
		o.logs = map[wire.AttemptID]*logs{}
	}
	o.logs[a.ID] = l
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.logs[a.ID] = nil
	}
}

func (o *openLogs) remove(id wire.AttemptID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.logs, id)
}

func (o *openLogs) attempts() []wire.AttemptID {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.logs))
}

func (o *openLogs) find(id wire.AttemptID, stream rpc.Stream) *logFile {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch l := o.logs[id]; {
	case l == nil:
		return nil
	case stream == rpc.Stdout:
		return &l.stdout
	default:
		return &l.stderr
	}
}

// keptLog is what is kept of a stream: its first bytes and its last, which may overlap.
type keptLog struct {
	size       int64 // of all that was printed
	head, tail *io.SectionReader
}

// viewLog calls use with what is kept of a stream. One that was never written, or is gone, is empty.
func (p *Pool) viewLog(a wire.Attempt, stream rpc.Stream, use func(keptLog) error) error {
	// This comes first, since a log that is not open has all of its end in its file.
	open := p.open.find(a.ID, stream)
	if open != nil {
		open.mu.Lock()
		defer open.mu.Unlock()
	}
	file, err := os.Open(logPath(p.config.Logs, a) + "." + string(stream))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stored := info.Size()
	head := io.NewSectionReader(file, 0, min(stored, logHead))
	if open != nil {
		return use(keptLog{open.size, head, io.NewSectionReader(bytes.NewReader(open.tail), 0, int64(len(open.tail)))})
	}
	size := stored
	if gap := stored - logHead - logTail; gap > 0 {
		var omitted int64
		if _, err := fmt.Fscanf(io.NewSectionReader(file, logHead, gap), gapFormat, &omitted); err != nil {
			return fmt.Errorf("%s is damaged: %w", file.Name(), err)
		}
		size += omitted - gap
	}
	tail := min(stored, logTail)
	return use(keptLog{size, head, io.NewSectionReader(file, stored-tail, tail)})
}

// read gives the bytes that are kept from offset on, up to the next gap.
func (k keptLog) read(offset int64) (excerpt rpc.LogExcerpt, err error) {
	part := k.head
	if offset >= k.head.Size() {
		part, offset = k.tail, offset-(k.size-k.tail.Size())
		excerpt.Omitted, offset = max(-offset, 0), max(offset, 0)
	}
	excerpt.Data, err = io.ReadAll(io.NewSectionReader(part, offset, max(part.Size()-offset, 0)))
	return excerpt, err
}

// ReadLog answers [rpc.ReadLog].
func (p *Pool) ReadLog(request rpc.LogRequest) (excerpt rpc.LogExcerpt, err error) {
	if request.Stream != rpc.Stdout && request.Stream != rpc.Stderr || request.Offset < 0 {
		return excerpt, wire.Errorf(wire.Invalid, "there is no offset %d in a stream %.40q", request.Offset, request.Stream)
	}
	err = p.viewLog(request.Attempt, request.Stream, func(k keptLog) (err error) {
		excerpt, err = k.read(request.Offset)
		return err
	})
	return excerpt, err
}

// ListLogs answers [rpc.ListLogs].
func (p *Pool) ListLogs(query rpc.LogQuery) ([]rpc.LogEntry, error) {
	found := map[wire.Attempt]rpc.LogEntry{}
	for _, job := range query.Stages {
		running := p.open.attempts()
		files, err := os.ReadDir(filepath.Join(p.config.Logs, job.String()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		running = append(running, p.open.attempts()...) // some end while the directory is read, and others begin
		for _, file := range files {
			a, suffix, ok := parseLogName(job, file.Name())
			if !ok || query.Task != nil && *query.Task != a.Task {
				continue
			}
			entry, seen := found[a]
			if !seen {
				entry = rpc.LogEntry{Attempt: a, Running: slices.Contains(running, a.ID), Ending: wire.Interrupted}
			}
			switch stream := rpc.Stream(suffix); stream {
			case rpc.Stdout:
				entry.Stdout = p.logSize(a, stream)
			case rpc.Stderr:
				entry.Stderr = p.logSize(a, stream)
			default:
				_, _ = fmt.Sscanf(suffix, endingFormat, &entry.Ending) // any other file says nothing
			}
			found[a] = entry
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(found)), func(e rpc.LogEntry) bool { return e.Stdout+e.Stderr == 0 }), nil
}

func (p *Pool) logSize(a wire.Attempt, stream rpc.Stream) (size int64) {
	_ = p.viewLog(a, stream, func(k keptLog) error { // one log that can't be read must not hide the others
		size = k.size
		return nil
	})
	return size
}

// parseLogName is the inverse of logPath.
func parseLogName(job wire.JobID, name string) (a wire.Attempt, suffix string, ok bool) {
	task, rest, _ := strings.Cut(name, ".")
	id, err := wire.ParseTaskID(task)
	if a = (wire.Attempt{Job: job, Task: id}); err == nil {
		_, err = fmt.Sscanf(rest, "%d.%d.%d.%s", &a.ID.Term.Epoch, &a.ID.Term.Raft, &a.ID.Seq, &suffix)
	}
	return a, suffix, err == nil
}

// EndLogs follows an attempt's last call of [Pool.Run]. It notes beside its logs, if it has any, how it ended, and gives their last lines.
func (p *Pool) EndLogs(a wire.Attempt, ending wire.Ending) (stdout, stderr string) {
	defer p.open.remove(a.ID)
	stdout, stderr = p.lastLines(a, rpc.Stdout), p.lastLines(a, rpc.Stderr)
	if stdout != "" || stderr != "" {
		path := logPath(p.config.Logs, a) + "." + fmt.Sprintf(endingFormat, ending)
		if os.WriteFile(path, nil, 0o600) == nil {
			p.shelf.add(path, 0)
		}
	}
	return stdout, stderr
}

// lastLines gives whole lines, unless the last is too long by itself.
func (p *Pool) lastLines(a wire.Attempt, stream rpc.Stream) (text string) {
	_ = p.viewLog(a, stream, func(k keptLog) error { // a log that can't be read is lost, as is one that can't be written
		from := max(k.tail.Size()-lastLinesSize, 0)
		data, err := io.ReadAll(io.NewSectionReader(k.tail, from, lastLinesSize))
		if _, rest, _ := bytes.Cut(data, []byte("\n")); from > 0 && len(rest) > 0 {
			data = rest
		}
		text = string(data)
		return err
	})
	return text
}
