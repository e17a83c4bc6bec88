package stream

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"mrnode/mr/internal/run"
)

// keying is how a job's keys are ordered and partitioned. The engine orders bytes, so a key is sorted as one of:
//
//   - itself;
//   - an offset, in eight bytes;
//   - the encodings of its specs, then itself, then the length of those encodings in four bytes.
type keying struct {
	Offsets   bool      `msgpack:"offsets"`   // the keys are those of the input's lines
	Separator string    `msgpack:"separator"` // of a key's fields
	Order     []keySpec `msgpack:"order"`
	ByFields  bool      `msgpack:"by_fields"` // partitions are KeyFieldBasedPartitioner's, going by
	Partition []keySpec `msgpack:"partition"`
}

const lengthSize = 4

// encoder gives a function that encodes keys, each of which is valid until the next call.
func (k *keying) encoder() func(key string) string {
	var buffer []byte
	switch {
	case k.Offsets:
		return func(key string) string {
			offset, _ := strconv.ParseUint(key, 10, 64) // the input format wrote it
			buffer = binary.BigEndian.AppendUint64(buffer[:0], offset)
			return run.View(buffer)
		}
	case len(k.Order) == 0:
		return func(key string) string { return key }
	}
	return func(key string) string {
		buffer = buffer[:0]
		for _, spec := range k.Order {
			buffer = spec.appendEncoded(buffer, key, k.Separator)
		}
		length := uint32(len(buffer))
		buffer = binary.BigEndian.AppendUint32(append(buffer, key...), length)
		return run.View(buffer)
	}
}

// comparedLength gives how much of an encoded key Hadoop compares, in a job that has specs for its order.
func comparedLength(encoded string) int {
	return int(binary.BigEndian.Uint32([]byte(encoded[len(encoded)-lengthSize:])))
}

func (k *keying) decode(encoded string) string {
	switch {
	case k.Offsets:
		return strconv.FormatUint(binary.BigEndian.Uint64([]byte(encoded)), 10)
	case len(k.Order) == 0:
		return encoded
	}
	return encoded[comparedLength(encoded) : len(encoded)-lengthSize]
}

// serializedSize is the size of a key in Hadoop's map output.
func (k *keying) serializedSize(encoded string) int64 {
	if k.Offsets {
		return int64(len(encoded))
	}
	return textSize(k.decode(encoded))
}

// textSize is that of Hadoop's Text: the bytes after their count, which takes one byte up to 127.
func textSize(text string) int64 {
	if len(text) < 128 {
		return int64(1 + len(text))
	}
	return int64(1 + (bits.Len(uint(len(text)))+7)/8 + len(text))
}

func (k *keying) describe(encoded string) string { return fmt.Sprintf("%.200q", k.decode(encoded)) }

func (k *keying) partition(encoded string, count int) int {
	return int(k.hash(encoded)&math.MaxInt32) % count
}

func (k *keying) hash(encoded string) (h int32) {
	switch {
	case !k.ByFields && k.Offsets:
		offset := binary.BigEndian.Uint64([]byte(encoded))
		return int32(offset ^ offset>>32)
	case !k.ByFields:
		return hashBytes(1, k.decode(encoded))
	}
	key := asString(k.decode(encoded))
	if len(k.Partition) == 0 {
		return hashString(key)
	}
	for _, spec := range k.Partition {
		text, _ := spec.find(key, k.Separator)
		h = hashBytes(h, text)
	}
	return h
}
