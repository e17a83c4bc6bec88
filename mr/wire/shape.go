package wire

import (
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const maxDepth = 32

// checkShape walks one msgpack value without decoding it. The decoder allocates whatever a length
// declares, recurses without limit and ignores trailing bytes, so it only gets input that passes here.
func checkShape(data []byte) error {
	var unread [maxDepth]uint64 // values yet to come in each open container
	unread[0] = 1
	for depth := 0; depth >= 0; {
		if unread[depth] == 0 {
			depth--
			continue
		}
		unread[depth]--
		size, children, err := measure(data)
		if err != nil {
			return err
		}
		if size+children > uint64(len(data)) {
			return io.ErrUnexpectedEOF
		}
		data = data[size:]
		if children > 0 {
			if depth++; depth == maxDepth {
				return errors.New("nested too deeply")
			}
			unread[depth] = children
		}
	}
	if len(data) > 0 {
		return errors.New("trailing bytes")
	}
	return nil
}

// layout describes a type that is not packed into its first byte. After that byte comes a length of
// lengthSize bytes, then fixed bytes, then as many bytes as the length says, or that many times perItem values.
type layout struct{ lengthSize, fixed, perItem uint64 }

var layouts = map[byte]layout{
	msgpcode.Nil: {}, msgpcode.False: {}, msgpcode.True: {},
	msgpcode.Uint8: {fixed: 1}, msgpcode.Uint16: {fixed: 2}, msgpcode.Uint32: {fixed: 4}, msgpcode.Uint64: {fixed: 8},
	msgpcode.Int8: {fixed: 1}, msgpcode.Int16: {fixed: 2}, msgpcode.Int32: {fixed: 4}, msgpcode.Int64: {fixed: 8},
	msgpcode.Float: {fixed: 4}, msgpcode.Double: {fixed: 8},
	msgpcode.Str8: {lengthSize: 1}, msgpcode.Str16: {lengthSize: 2}, msgpcode.Str32: {lengthSize: 4},
	msgpcode.Bin8: {lengthSize: 1}, msgpcode.Bin16: {lengthSize: 2}, msgpcode.Bin32: {lengthSize: 4},
	msgpcode.FixExt4: {fixed: 5}, msgpcode.FixExt8: {fixed: 9}, msgpcode.Ext8: {lengthSize: 1, fixed: 1}, // times
	msgpcode.Array16: {lengthSize: 2, perItem: 1}, msgpcode.Array32: {lengthSize: 4, perItem: 1},
	msgpcode.Map16: {lengthSize: 2, perItem: 2}, msgpcode.Map32: {lengthSize: 4, perItem: 2},
}

// measure gives the size of the value at the start of data, less its children, and how many of those follow.
func measure(data []byte) (size, children uint64, err error) {
	if len(data) == 0 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	code := data[0]
	switch {
	case msgpcode.IsFixedNum(code):
		return 1, 0, nil
	case msgpcode.IsFixedString(code):
		return 1 + uint64(code&msgpcode.FixedStrMask), 0, nil
	case msgpcode.IsFixedArray(code):
		return 1, uint64(code & msgpcode.FixedArrayMask), nil
	case msgpcode.IsFixedMap(code):
		return 1, 2 * uint64(code&msgpcode.FixedMapMask), nil
	}
	l, known := layouts[code]
	if !known {
		return 0, 0, errors.New("unknown type")
	}
	if uint64(len(data)) <= l.lengthSize {
		return 0, 0, io.ErrUnexpectedEOF
	}
	var length uint64
	for _, b := range data[1 : 1+l.lengthSize] {
		length = length<<8 | uint64(b)
	}
	size = 1 + l.lengthSize + l.fixed
	if l.perItem == 0 {
		return size + length, 0, nil
	}
	return size, length * l.perItem, nil
}
