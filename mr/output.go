package mr

import (
	"cmp"

	"mrnode/mr/internal/codec"
	"mrnode/mr/internal/engine"
)

// Results are the output of a job. Unless a method chooses another format, they are text:
// a line "key TAB value" for each pair, or just the key if V is struct{}.
// The setting compress applies to any format.
type Results[K, V any] engine.Definition[K, V]

// writer starts one part, with its header if it has one, and returns the function that writes a pair.
type writer[K, V any] func(out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V]

// writtenBy chooses the format of the parts, and the suffix of their names, such as ".csv".
func (r Results[K, V]) writtenBy(suffix string, start writer[K, V]) Results[K, V] {
	keys, keyErr := codec.For[K]("output key")
	values, valueErr := codec.For[V]("output value")
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return r.refused(err)
	}
	return Results[K, V](engine.Definition[K, V](r).WrittenBy(suffix, func(out *engine.Output) func(K, V) {
		return start(out, keys, values)
	}))
}

// refused gives a job whose every task fails with err, or with an earlier reason if there is one.
func (r Results[K, V]) refused(err error) Results[K, V] {
	return Results[K, V](engine.Definition[K, V](r).Refused(err))
}

func writeText[K, V any](out *engine.Output, keys *codec.Codec[K], values *codec.Codec[V]) Emit[K, V] {
	return func(k K, v V) {
		line := keys.Append(out.Buffer, k)
		if values.Width != 0 {
			line = values.Append(append(line, '\t'), v)
		}
		out.Buffer = line
		out.EndLine()
	}
}
