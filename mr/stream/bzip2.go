package stream

import (
	"io"

	"github.com/dsnet/compress/bzip2"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// withBzip2 compresses the parts of a job that asks for bzip2. The engine leaves that codec out, since it is linked into every job's program.
func withBzip2(run taskwire.Engine) taskwire.Engine {
	return func(task taskwire.Task, host taskwire.Host) taskwire.Result {
		if task.Format.Compress != wire.Bzip2 || !task.MakesPart() {
			return run(task, host)
		}
		part, err := bzip2.NewWriter(host.Output(), &bzip2.WriterConfig{Level: bzip2.BestCompression})
		if err != nil {
			return engine.Failed(err)
		}
		task.Format.Compress = ""
		result := run(task, redirected{host, part})
		if result.Ending != wire.Succeeded || result.NoPart {
			return result
		}
		if err := part.Close(); err != nil {
			return engine.Failed(err)
		}
		for i, counter := range result.Counters {
			if counter.Group == wire.BuiltinCounters && counter.Name == partBytes(task.MapOnly) {
				result.Counters[i].Value = part.OutputOffset
			}
		}
		return result
	}
}

// redirected is a host whose part is written through another writer.
type redirected struct {
	taskwire.Host
	output io.Writer
}

func (r redirected) Output() io.Writer { return r.output }
