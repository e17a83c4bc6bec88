package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"unsafe"

	"mrnode/mr/internal/run"
)

// format is how a type is stored, whatever its name and its parts.
type format struct {
	Width run.Width
	kind  kind
	sign  uint64 // the top bit of a type that has a sign
}

// formatOf knows text, words and struct{}.
func formatOf(t reflect.Type) (format, bool) {
	f := format{Width: run.Width(t.Size())}
	switch k := t.Kind(); {
	case k == reflect.String:
		f = format{Width: run.Variable, kind: text}
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		f = format{Width: run.Variable, kind: bytes}
	case k == reflect.Struct && t.NumField() == 0:
		f.kind = empty
	case k == reflect.Bool:
		f.kind = boolean
	case reflect.Int <= k && k <= reflect.Int64:
		f.kind = signed
	case reflect.Uint <= k && k <= reflect.Uintptr:
		f.kind = unsigned
	case k == reflect.Float32 || k == reflect.Float64:
		f.kind = float
	default:
		return format{}, false
	}
	if k := t.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		f.Width = 8
	}
	return newFormat(f.kind, f.Width), true
}

func newFormat(k kind, width run.Width) format {
	f := format{Width: width, kind: k}
	if k == signed || k == float {
		f.sign = 1 << (8*width - 1)
	}
	return f
}

// read gives the bits of the value at p. Like write, it is small enough to be inlined where size is a constant.
func (f *format) read(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		if bits.UintSize == 32 && f.sign == 1<<63 {
			return uint64(*(*int32)(p))
		}
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 1:
		return uint64(*(*uint8)(p))
	}
	return 0
}

func write(p unsafe.Pointer, size uintptr, raw uint64) {
	switch size {
	case 8:
		*(*uint64)(p) = raw
	case 4:
		*(*uint32)(p) = uint32(raw)
	case 2:
		*(*uint16)(p) = uint16(raw)
	case 1:
		*(*uint8)(p) = uint8(raw)
	}
}

// floatWord makes all NaNs one, since processors differ in which they produce. It sorts first, as in [cmp.Compare].
func (f *format) floatWord(raw uint64) uint64 {
	switch {
	case math.IsNaN(f.float(raw)):
		return 0
	case raw&f.sign != 0:
		return raw ^ (f.sign<<1 - 1)
	}
	return raw ^ f.sign
}

// raw gives the bits of the value that a word stands for.
func (f *format) raw(word uint64) uint64 {
	if f.kind == float && word&f.sign == 0 {
		return word ^ (f.sign<<1 - 1)
	}
	return word ^ f.sign
}

func (f *format) float(raw uint64) float64 {
	if f.Width == 4 {
		return float64(math.Float32frombits(uint32(raw)))
	}
	return math.Float64frombits(raw)
}

// keyWord makes -0 and 0 one.
func (f *format) keyWord(word uint64) uint64 {
	if f.kind == float && word == f.sign-1 {
		return word + 1
	}
	return word
}

func bigEndian(text string) (word uint64) {
	if len(text) == 8 {
		return binary.BigEndian.Uint64([]byte(text))
	}
	for i := range len(text) {
		word = word<<8 | uint64(text[i])
	}
	return word
}

func (f *format) appendWord(line []byte, word uint64) []byte {
	switch f.kind {
	case signed:
		return strconv.AppendInt(line, int64(word-f.sign), 10)
	case unsigned:
		return strconv.AppendUint(line, word, 10)
	case boolean:
		return strconv.AppendBool(line, word != 0)
	case float:
		x, notation := f.float(f.raw(word)), byte('f')
		if size := math.Abs(x); size != 0 && size < 1e-6 || size >= 1e21 {
			notation = 'e'
		}
		return strconv.AppendFloat(line, x, notation, -1, 8*int(f.Width))
	}
	return line
}
