package mr

import (
	"io"
	"strings"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// PartWriter writes one part in a format of the program's own. An error fails the attempt.
type PartWriter[K, V any] interface {
	Write(key K, value V) error
	// Close writes whatever follows the last pair. It is not called if the task has failed.
	Close() error
}

// As writes the results in a format of the program's own. Each task calls open once, with a writer that is buffered,
// and that compresses if the job says so. The names of the parts end in the suffix, such as ".xml".
//
//go:noinline
func (r Results[K, V]) As(suffix string, open func(w io.Writer) (PartWriter[K, V], error)) Results[K, V] {
	r = r.writtenBy(suffix, func(out *engine.Output, _ *codec.Codec[K], _ *codec.Codec[V]) Emit[K, V] {
		var part PartWriter[K, V]
		err := engine.Call("the start of the output", func() (err error) {
			part, err = open(partBytes{out})
			return err
		})
		if err != nil {
			out.Fail(err)
			return func(K, V) {}
		}
		out.Trailer = func([]byte) []byte {
			out.Fail(engine.Call("the end of the output", part.Close))
			return out.Buffer
		}
		return func(k K, v V) {
			if err := part.Write(k, v); err != nil {
				out.Fail(&engine.Blame{Err: err, User: true})
			}
			out.EndRecord()
		}
	})
	if !isSuffix(suffix) {
		return r.refused(wire.Errorf(wire.Invalid, "the names of parts cannot end in %.100q", suffix).
			Fix("Use a dot and then letters and digits. To compress the parts, use the setting compress."))
	}
	return r
}

func isSuffix(suffix string) bool {
	plain := suffix == "" || suffix[0] == '.' && checkName("", "x"+strings.ReplaceAll(suffix, ".", "")) == nil
	return plain && wire.CompressionOf(suffix) == ""
}

// partBytes never fails: the task does, once the present record or key is done.
type partBytes struct{ out *engine.Output }

func (p partBytes) Write(data []byte) (int, error) {
	p.out.Put(data, 0)
	return len(data), nil
}
