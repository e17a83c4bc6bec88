package taskproc

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

func TestLogsReadTheSameWhileOpenAndOnceClosed(t *testing.T) {
	var numbered []byte
	for i := 0; len(numbered) < 4*logTail; i++ {
		numbered = fmt.Appendf(numbered, "%d\n", i)
	}
	for _, size := range []int{1, logHead - 1, logHead, logHead + 1, logHead + logTail, logHead + logTail + 1, 4 * logTail} {
		p := &Pool{config: Config{Logs: t.TempDir()}, shelf: shelf{budget: logBudget}}
		a := wire.Attempt{ID: wire.AttemptID{Term: wire.Term{Epoch: 1, Raft: 2}, Seq: 3}, Job: 4, Task: wire.TaskID{Kind: wire.MapTask, Index: 5}}
		printed := numbered[:size]
		check := func(want rpc.LogEntry) {
			t.Helper()
			want.Attempt, want.Stderr = a, int64(size)
			if got, err := p.ListLogs(rpc.LogQuery{Stages: []wire.JobID{3, 4}}); err != nil || !slices.Equal(got, []rpc.LogEntry{want}) {
				t.Fatalf("listed %+v, %v; want %+v", got, err, want)
			}
			for offset, omitted := int64(0), int64(0); offset < int64(size); {
				excerpt, err := p.ReadLog(rpc.LogRequest{Attempt: a, Stream: rpc.Stderr, Offset: offset})
				offset, omitted = offset+excerpt.Omitted, omitted+excerpt.Omitted
				if err != nil || len(excerpt.Data) == 0 || !bytes.HasPrefix(printed[offset:], excerpt.Data) || omitted > int64(max(size-logHead-logTail, 0)) {
					t.Fatalf("of %d bytes, read %d at %d with %d omitted: %v", size, len(excerpt.Data), offset, omitted, err)
				}
				offset += int64(len(excerpt.Data))
			}
			if excerpt, err := p.ReadLog(rpc.LogRequest{Attempt: a, Stream: rpc.Stderr, Offset: int64(size) + 1}); err != nil || len(excerpt.Data) > 0 {
				t.Fatalf("read %d bytes beyond %d: %v", len(excerpt.Data), size, err)
			}
		}

		l := newLogs(p.config.Logs, a)
		closed := p.open.add(a, l)
		for piece := range slices.Chunk(printed, 16<<10) {
			l.stderr.write(piece)
		}
		check(rpc.LogEntry{Running: true, Ending: wire.Interrupted})
		l.close(&p.shelf)
		closed()
		check(rpc.LogEntry{Running: true, Ending: wire.Interrupted})

		stdout, stderr := p.EndLogs(a, wire.Failed)
		if stdout != "" || len(stderr) > lastLinesSize || !strings.HasSuffix("\n"+string(printed), "\n"+stderr) || len(stderr) < min(size, lastLinesSize/2) {
			t.Errorf("the last lines of %d bytes are %q and %q", size, stdout, stderr)
		}
		check(rpc.LogEntry{Ending: wire.Failed})
	}
}

func TestOnlyTheTwoStreamsCanBeRead(t *testing.T) {
	p := &Pool{config: Config{Logs: t.TempDir()}}
	if _, err := p.ReadLog(rpc.LogRequest{Stream: "/../../other"}); !wire.HasCode(err, wire.Invalid) {
		t.Errorf("got %v", err)
	}
}
