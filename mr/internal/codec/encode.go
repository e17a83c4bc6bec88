package codec

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// mode is what an encoding is for.
type mode uint8

const (
	asValue     mode = iota // all is kept
	asPrintable             // and an opaque type's text is added
	asKey                   // values that are equal become one
	asHashed                // and a part that brings its own hash becomes that, and one that brings only its order is left out
)

type encoder struct {
	mode  mode
	depth int
	own   []byte // what a type's own method gave
}

// sliceHeader is a slice of any type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// append encodes the value at base.
func (e *encoder) append(out []byte, steps []step, base unsafe.Pointer) []byte {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		switch {
		case e.mode == asHashed && s.plan.own.hash != nil:
			out = binary.BigEndian.AppendUint64(out, s.plan.own.hash(p))
		case e.mode == asHashed && s.plan.own.compare != nil: // only the type knows which of its values are equal
		case s.plain():
			out = appendPlain(out, steps[i:i+1], base, e.mode)
		default:
			out = e.appendCompound(out, s.plan, p)
		}
	}
	return out
}

func (e *encoder) appendCompound(out []byte, plan *plan, p unsafe.Pointer) []byte {
	switch plan.kind {
	case record:
		return e.append(out, plan.fields, p)
	case instant:
		return appendTime(out, *(*time.Time)(p), e.mode < asKey)
	case byteArray:
		return append(out, unsafe.Slice((*byte)(p), plan.length)...)
	case array:
		element := plan.members[0]
		for i, size := 0, element.goType.Size(); i < plan.length; i++ {
			out = e.append(out, element.steps, unsafe.Add(p, uintptr(i)*size))
		}
		return out
	case opaque, numeral:
		return e.appendOpaque(out, plan, p)
	}
	// A slice, a map and a pointer each start with an address.
	target := *(*unsafe.Pointer)(p)
	if target == nil || plan.kind == slice && e.mode >= asKey && (*sliceHeader)(p).len == 0 {
		return append(out, isNil)
	}
	if e.depth++; e.depth > maxDepth {
		panic(wire.Errorf(wire.Invalid, "a value of type %v refers to itself, or is nested more than %d deep", plan.goType, maxDepth).
			Fix("Refer to other values by an ID, and keep a long list in a slice."))
	}
	switch element := plan.members[0]; plan.kind {
	case pointer:
		out = e.append(append(out, hasMore), element.steps, target)
	case slice:
		for i, size := 0, element.goType.Size(); i < (*sliceHeader)(p).len; i++ {
			out = e.append(append(out, hasMore), element.steps, unsafe.Add(target, uintptr(i)*size))
		}
		out = append(out, isEnd)
	default:
		out = append(e.appendEntries(out, plan, plan.at(p)), isEnd)
	}
	e.depth--
	return out
}

// appendEntries sorts a map's entries, so that equal maps have equal bytes.
func (e *encoder) appendEntries(out []byte, plan *plan, m reflect.Value) []byte {
	keys, values := plan.members[0], plan.members[1]
	key, value := reflect.New(keys.goType), reflect.New(values.goType)
	start, ends := len(out), make([]int, 0, m.Len())
	for entry := m.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		value.Elem().SetIterValue(entry)
		out = e.append(e.append(append(out, hasMore), keys.steps, key.UnsafePointer()), values.steps, value.UnsafePointer())
		ends = append(ends, len(out)-start)
	}
	all, entries, from := string(out[start:]), make([]string, len(ends)), 0
	for i, end := range ends {
		entries[i], from = all[from:end], end
	}
	slices.Sort(entries)
	out = out[:start]
	for _, entry := range entries {
		out = append(out, entry...)
	}
	return out
}

func (e *encoder) appendOpaque(out []byte, plan *plan, p unsafe.Pointer) []byte {
	var printed []byte
	encoded, err := plan.own.marshal(e.own[:0], p)
	if e.own = encoded; err == nil && e.mode == asPrintable {
		printed, err = plan.own.print(p, encoded)
	}
	if err != nil {
		panic(wire.Errorf(wire.Invalid, "a value of type %v cannot be encoded: %v", plan.goType, err))
	}
	return appendEscaped(appendEscaped(out, run.View(encoded)), run.View(printed))
}

// appendEscaped writes text so that its end can be found, and sorts before any continuation.
func appendEscaped(out []byte, s string) []byte {
	switch n := len(s); {
	case 8 <= n && n <= 64: // a word at a time, of which the last overlaps, is faster than calls to search and copy
		out = slices.Grow(out, n+1)
		space, low := out[len(out):][:n+1], lowBytes(s[n-8:])
		for i := 0; i < n-8; i += 8 {
			low |= lowBytes(s[i:])
			*(*[8]byte)(space[i:]) = [8]byte([]byte(s[i : i+8]))
		}
		if *(*[8]byte)(space[n-8:]), space[n] = [8]byte([]byte(s[n-8:][:8])), 0; low == 0 {
			return out[:len(out)+n+1]
		}
	case n > 64 && strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, 1) < 0:
		return append(append(out, s...), 0)
	}
	for i := range len(s) {
		if c := s[i]; c > 1 {
			out = append(out, c)
		} else {
			out = append(out, 1, c+1)
		}
	}
	return append(out, 0)
}

// lowBytes looks at 8 bytes at once. The lowest bit that it sets, if any, is in the first of them that is 0 or 1.
func lowBytes(s string) uint64 {
	word := binary.LittleEndian.Uint64([]byte(s[:8]))
	return (word - 0x0202020202020202) &^ word & 0x8080808080808080
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
