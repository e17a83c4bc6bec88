package mr

import (
	"cmp"
	"io"
	"math"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/pairfile"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// AsBinary writes the parts in mrnode's own format, from which [Binary] reads the same keys and values back.
// Nothing is parsed or escaped, and damage is noticed. "mrnode cat" shows such parts as text.
//
//go:noinline
func (r Results[K, V]) AsBinary() Results[K, V] {
	return r.writtenBy(pairfile.Suffix, func(out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
		types, err := pairfile.NewTypes(keys.Layout(), values.Layout())
		out.Fail(err)
		w := pairfile.NewWriter(types)
		out.Trailer = w.Finish
		return func(k K, v V) {
			out.Buffer = w.Add(out.Buffer, keys.Encode(k), values.Encode(v))
			out.EndRecord()
		}
	})
}

// Binary reads what a job wrote with [Results.AsBinary]. A file whose keys or values have other underlying
// types than K and V is refused, except that int and uint are the same as int64 and uint64.
// The names of a struct's fields are part of its type.
func Binary[K, V any]() Input[Pair[K, V]] {
	keys, keyErr := codec.For[K]("input key")
	values, valueErr := codec.For[V]("input value")
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return Input[Pair[K, V]]{err: err}
	}
	want, err := pairfile.NewTypes(keys.Layout(), values.Layout())
	sealed := taskwire.Division{Framing: taskwire.Sealed}
	return Input[Pair[K, V]]{err: err, division: sealed, open: func(s engine.Source) reader[Pair[K, V]] {
		from, to := s.Piece.Offset, s.Piece.Offset+s.Piece.Length
		if wire.CompressionOf(s.Piece.Name) != "" {
			switch {
			case from > 0:
				return &single[Pair[K, V]]{}
			case s.Sampling:
				to *= wire.Expansion
			default:
				to = math.MaxInt64
			}
		}
		stream := lines.Stream(s.File, s.Piece, from-from%pairfile.PageSize)
		r := &binaryReader[K, V]{pairfile.NewReader(stream, from, to, s.Format().RecordLimit()), stream, keys, values}
		if r.Err() == nil && !r.Types.Equal(want) {
			r.Close()
			return &single[Pair[K, V]]{err: wire.Errorf(wire.Invalid, "the file has keys of type %v and values of type %v, but the job reads mr.Binary[%v]",
				r.Types.Key, r.Types.Value, want).Fix("Read it with mr.Binary[%v]().", r.Types)}
		}
		return r
	}}
}

type binaryReader[K, V any] struct {
	*pairfile.Reader
	stream io.Closer
	keys   *codec.Codec[K]
	values *codec.Codec[V]
}

func (r *binaryReader[K, V]) Next() (pair Pair[K, V], ok bool) {
	key, value, ok := r.Reader.Next()
	if ok {
		pair = Pair[K, V]{r.keys.FromKey(key), r.values.FromKey(value)}
	}
	return pair, ok
}

func (r *binaryReader[K, V]) Close() { _ = r.stream.Close() } // errors of reading have come from Read
