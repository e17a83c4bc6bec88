// Package stem does a secondary sort by a free-form comparator at about the cost of sorting values.
//
// Such a job's keys are nearly all distinct, so sorting them whole in the maps and merging them in the reduces would call
// the comparator many times for each. Here a key is cut into a stem, which many keys share, and a tail. Maps collect
// tails and values under their stems, in the order of the stems' bytes, and never call the comparator. A reduce sorts
// each stem's records, and then the stems.
//
// That is fast if the keys of a stem are neighbours under the comparator, which is checked and never assumed.
// So where keys are cut changes only how long a job takes.
package stem

import (
	"encoding/binary"
	"math/bits"

	"mrnode/mr/internal/run"
)

// record is a tail with its value:
//
//	head tail value
//
// A head of up to wordSize is the size of a squeezed tail of wordSize bytes. Any other is rawHead more than the size of
// a tail that is as it was. The value takes the rest, and is squeezed unless its width is variable.
type record string

const (
	wordSize    = 8
	rawHead     = wordSize + 1
	longestTail = 0xff - rawHead
)

func appendRecord(to []byte, tail string, width run.Width, word uint64, text string) []byte {
	if len(tail) == wordSize {
		squeezed, size := squeeze(binary.BigEndian.Uint64([]byte(tail)))
		to = binary.LittleEndian.AppendUint64(append(to, byte(size)), squeezed)[:len(to)+1+size]
	} else {
		to = append(append(to, byte(rawHead+len(tail))), tail...)
	}
	if width == run.Variable || width == 0 {
		return append(to, text...)
	}
	squeezed, size := squeeze(word)
	return binary.LittleEndian.AppendUint64(to, squeezed)[:len(to)+size]
}

// squeeze makes a small word of a small number's, signed or not, by moving the two top bits to the bottom.
// Sizes are few, so that the branches on them are predicted.
func squeeze(word uint64) (squeezed uint64, size int) {
	switch squeezed = bits.RotateLeft64(word^signOf(word), 2); {
	case squeezed < 1<<16:
		return squeezed, 2
	case squeezed < 1<<32:
		return squeezed, 4
	}
	return squeezed, wordSize
}

func unsqueeze(text record) uint64 {
	var squeezed uint64
	switch len(text) {
	case 2:
		squeezed = uint64(binary.LittleEndian.Uint16([]byte(text[:2])))
	case 4:
		squeezed = uint64(binary.LittleEndian.Uint32([]byte(text[:4])))
	case wordSize:
		squeezed = binary.LittleEndian.Uint64([]byte(text[:wordSize]))
	}
	word := bits.RotateLeft64(squeezed, -2)
	return word ^ signOf(word)
}

// signOf repeats a word's second bit in all those below it.
func signOf(word uint64) uint64 { return uint64(int64(word<<1)>>63) >> 2 }

func (r record) squeezed() bool { return r[0] < rawHead }

// tailEnd is where the value starts.
func (r record) tailEnd() int {
	if r.squeezed() {
		return 1 + int(r[0])
	}
	return 1 + int(r[0]) - rawHead
}

func (r record) tailSize() int {
	if r.squeezed() {
		return wordSize
	}
	return int(r[0]) - rawHead
}

// tailWord gives the tail's first bytes, big-endian and padded with zeros.
func (r record) tailWord() uint64 {
	if r.squeezed() {
		return unsqueeze(r[1 : 1+r[0]])
	}
	var padded [wordSize]byte
	copy(padded[:], r[1:r.tailEnd()])
	return binary.BigEndian.Uint64(padded[:])
}

func (r record) appendTail(to []byte) []byte {
	if r.squeezed() {
		return binary.BigEndian.AppendUint64(to, r.tailWord())
	}
	return append(to, r[1:r.tailEnd()]...)
}

// appendSized writes a record after its size, as a text is in a block.
func (r record) appendSized(to []byte) []byte {
	n, at := len(r), len(to)
	if n < 4 || n > 8 || cap(to)-at <= n {
		return append(binary.AppendUvarint(to, uint64(n)), r...)
	}
	to = to[:at+1+n] // and a short one is spared a call
	to[at], *(*[4]byte)(to[at+1:]), *(*[4]byte)(to[at+n-3:]) = byte(n), [4]byte([]byte(r[:4])), [4]byte([]byte(r[n-4:][:4]))
	return to
}

func (r record) addValue(w *run.Writer, width run.Width) {
	if value := r[r.tailEnd():]; width == run.Variable {
		w.Add(0, string(value))
	} else {
		w.Add(unsqueeze(value), "")
	}
}

// keys makes keys in memory that never changes, since the user's functions may keep them.
type keys struct{ page []byte }

func (k *keys) reserve(size int) (start int) {
	const pageSize = 32 << 10
	if size > cap(k.page)-len(k.page) {
		k.page = make([]byte, 0, max(size, pageSize))
	}
	return len(k.page)
}

func (k *keys) copy(key string) string {
	start := k.reserve(len(key))
	k.page = append(k.page, key...)
	return run.View(k.page[start:])
}

func (k *keys) join(stem string, r record) string {
	start := k.reserve(len(stem) + r.tailSize())
	k.page = r.appendTail(append(k.page, stem...))
	return run.View(k.page[start:])
}
