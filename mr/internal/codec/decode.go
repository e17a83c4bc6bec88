package codec

import (
	"math/bits"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// decoder overwrites all of a value, and never what it referred to, which its user may have kept.
type decoder struct {
	slack []byte // fresh memory, so that bytes are not allocated one slice at a time
	zones zones
}

// clone gives a copy that its user may keep and change.
func (d *decoder) clone(s string) []byte {
	if len(s) >= len(d.slack) {
		d.slack = make([]byte, max(len(s), 16<<10))
	}
	copied := d.slack[:len(s):len(s)]
	copy(copied, s)
	d.slack = d.slack[len(s):]
	return copied
}

func (d *decoder) sections(data string, sections []section, base unsafe.Pointer) {
	for i := range sections {
		s := &sections[i]
		if !s.descending {
			data = d.decode(data, s.steps, base)
			continue
		}
		size := s.length(data)
		upright := d.clone(data[:size])
		invert(upright)
		d.decode(run.View(upright), s.steps, base)
		data = data[size:]
	}
}

// decode fills in the value at base, and returns the data that follows it.
func (d *decoder) decode(data string, steps []step, base unsafe.Pointer) string {
	for i := range steps {
		if s := &steps[i]; s.plain() {
			data = d.plain(data, steps[i:i+1], base)
		} else {
			data = d.decodeCompound(data, s.plan, unsafe.Add(base, s.offset))
		}
	}
	return data
}

// text undoes [appendEscaped]. As a rule the result shares data.
func (d *decoder) text(data string) (content, rest string) {
	end := 0
	for ; end+8 <= len(data) && end < 64; end += 8 {
		if low := lowBytes(data[end:]); low != 0 {
			end += bits.TrailingZeros64(low) / 8
			break
		}
	}
	for end < 64 && data[end] > 1 {
		end++
	}
	if data[end] == 0 {
		return data[:end], data[end+1:]
	}
	content, rest, _ = strings.Cut(data, "\x00")
	if strings.IndexByte(content, 1) >= 0 {
		content = run.View(appendUnescaped(d.clone(content)[:0], content))
	}
	return content, rest
}

func appendUnescaped(out []byte, escaped string) []byte {
	for {
		plain, rest, _ := strings.Cut(escaped, "\x01")
		if out = append(out, plain...); rest == "" {
			return out
		}
		out, escaped = append(out, rest[0]-1), rest[1:]
	}
}

func (d *decoder) decodeCompound(data string, plan *plan, p unsafe.Pointer) string {
	switch plan.kind {
	case record:
		return d.decode(data, plan.fields, p)
	case instant:
		*(*time.Time)(p), data = d.zones.cutTime(data)
		return data
	case byteArray:
		copy(unsafe.Slice((*byte)(p), plan.length), data)
		return data[plan.length:]
	case array:
		element := plan.members[0]
		for i, size := 0, element.goType.Size(); i < plan.length; i++ {
			data = d.decode(data, element.steps, unsafe.Add(p, uintptr(i)*size))
		}
		return data
	case opaque, numeral:
		encoded, rest := d.text(data)
		plan.at(p).SetZero()
		if err := plan.own.unmarshal(p, d.clone(encoded)); err != nil {
			panic(wire.Errorf(wire.Invalid, "a value of type %v cannot be decoded from its own encoding: %v", plan.goType, err))
		}
		return rest[strings.IndexByte(rest, 0)+1:]
	case slice:
		return d.decodeSlice(data, plan, p)
	}
	switch {
	case data[0] == isNil:
		*(*unsafe.Pointer)(p) = nil
		return data[1:]
	case plan.kind == mapping:
		return d.decodeMap(data, plan, p)
	}
	target := reflect.New(plan.members[0].goType).UnsafePointer()
	*(*unsafe.Pointer)(p) = target
	return d.decode(data[1:], plan.members[0].steps, target)
}

func (d *decoder) decodeSlice(data string, plan *plan, p unsafe.Pointer) string {
	header, element := (*sliceHeader)(p), plan.members[0]
	if *header = (sliceHeader{}); data[0] == isEnd {
		plan.at(p).Set(reflect.MakeSlice(plan.goType, 0, 0))
	}
	for size := element.goType.Size(); data[0] == hasMore; header.len++ {
		if header.len == header.cap {
			plan.at(p).Grow(elementsAhead(data, element.stride))
		}
		data = d.decode(data[1:], element.steps, unsafe.Add(header.data, uintptr(header.len)*size))
	}
	return data[1:]
}

// elementsAhead counts the rest of a slice if that is cheap, and else guesses.
func elementsAhead(data string, stride int) (count int) {
	if stride < 0 {
		return 4
	}
	for i := 0; data[i] == hasMore; i += 1 + stride {
		count++
	}
	return count
}

func (d *decoder) decodeMap(data string, plan *plan, p unsafe.Pointer) string {
	keys, values := plan.members[0], plan.members[1]
	m, key, value := reflect.MakeMap(plan.goType), reflect.New(keys.goType), reflect.New(values.goType)
	for data[0] == hasMore {
		data = d.decode(d.decode(data[1:], keys.steps, key.UnsafePointer()), values.steps, value.UnsafePointer())
		m.SetMapIndex(key.Elem(), value.Elem())
	}
	plan.at(p).Set(m)
	return data[1:]
}
