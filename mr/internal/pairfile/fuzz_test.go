package pairfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"mrnode/mr/internal/codec"
	"mrnode/mr/wire"
)

// Each page is given its checksum here, or no change to it would get past that.
func FuzzFile(f *testing.F) {
	keys, _ := codec.For[string](codec.KeyRole)
	values, _ := codec.For[int64]("value")
	types, _ := NewTypes(keys.Layout(), values.Layout())
	w := NewWriter(types)
	file := w.Finish(w.Add(w.Add(nil, "one", values.Encode(1)), "two", values.Encode(2)))
	f.Add(file, uint8(0))
	f.Add(file, uint8(len(file)-4))
	f.Fuzz(func(t *testing.T, data []byte, from uint8) {
		data = bytes.Clone(data)
		for number, page := range slices.Collect(slices.Chunk(data, PageSize)) {
			if len(page) >= atSizes {
				binary.BigEndian.PutUint32(page[atChecksum:], checksum(page, int64(number)))
			}
		}
		r := NewReader(bytes.NewReader(data), int64(from), math.MaxInt64, 1<<20)
		previous := int64(from) - 1
		for key, value, ok := r.Next(); ok; key, value, ok = r.Next() {
			if r.Start() <= previous || r.Start()+int64(len(key)+len(value)) > int64(len(data)) {
				t.Fatalf("after a pair at %d comes one at %d, in a file of %d bytes", previous, r.Start(), len(data))
			}
			previous = r.Start()
		}
		if r.Err() != nil && wire.AsError(r.Err()).Remedy == "" {
			t.Errorf("%v has no remedy", r.Err())
		}
	})
}
