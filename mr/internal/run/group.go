package run

import (
	"encoding/binary"
	"math/bits"
)

// MaxFraming is the most that [Width.AppendRecord] needs beside the key and the text.
const MaxFraming = 16

// AppendRecord appends a group of one value: word if the width is fixed, and otherwise text.
func (w Width) AppendRecord(block []byte, key string, word uint64, text string) []byte {
	block = append(append(binary.AppendUvarint(block, uint64(len(key))), key...), 1)
	switch {
	case w == 0:
		return block
	case w != Variable:
		return binary.LittleEndian.AppendUint64(block, word)[:len(block)+int(w)]
	}
	size := uint64(len(text))
	block = binary.AppendUvarint(block, size+uint64(UvarintSize(len(text))))
	return append(binary.AppendUvarint(block, size), text...)
}

// CutGroup splits the first group off some groups that are not abridged.
func (w Width) CutGroup(groups string) (key string, values Values, rest string, ok bool) {
	if size := int(groups[0]); size < 0x80 && w != Variable && size+2+int(w) <= len(groups) && groups[size+1] == 1 {
		end := size + 2 + int(w) // the usual case: a short key with one word
		return groups[1 : size+1], Values{1, groups[size+2 : end]}, groups[end:], true
	}
	size, rest := uvarint(groups)
	if size >= uint64(len(rest)) {
		return "", Values{}, "", false
	}
	key = rest[:size]
	values, rest, ok = w.CutValues(rest[size:])
	return key, values, rest, ok
}

// CutValues splits a group's values off what follows its key.
func (w Width) CutValues(afterKey string) (values Values, rest string, ok bool) {
	count, rest := uvarint(afterKey)
	size := count * uint64(w)
	if w == Variable {
		size, rest = uvarint(rest)
	}
	if size > uint64(len(rest)) || int64(count) <= 0 {
		return Values{}, "", false
	}
	return Values{int64(count), rest[:size]}, rest[size:], true
}

// Groups gives the groups of a block, unless it is abridged, a sheaf, or of an unknown format.
func Groups(block []byte) (groups string, ok bool) {
	if len(block) < 2 || block[0] != version && block[0] != unsortedVersion {
		return "", false
	}
	return View(block[1:]), true
}

// UvarintSize is how many bytes a size takes in a block.
func UvarintSize(n int) int { return (bits.Len(uint(n|1)) + 6) / 7 }
