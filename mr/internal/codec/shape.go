package codec

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mrnode/mr/internal/run"
)

// kind says how a part of a compound is laid out. No encoding is a prefix of another of its type, so a compound sorts
// by one part after another, and inverting the bits of a part reverses its order. Files hold these numbers.
type kind uint8

const (
	text      kind = iota // its bytes, with 0 as 1 1 and 1 as 1 2, and then 0
	bytes                 // likewise
	empty                 // nothing
	boolean               // its word, big-endian
	signed                // likewise
	unsigned              // likewise
	float                 // likewise
	record                // a struct: its fields
	array                 // its elements
	byteArray             // its bytes
	slice                 // isNil, or else hasMore before each element and then isEnd
	mapping               // as a slice of keys with their values, in the order of their encodings
	pointer               // isNil, or hasMore and what it points to
	instant               // see appendTime
	opaque                // two texts: the type's own encoding, and how it is printed, which is empty but in a file
	numeral               // an opaque type that is printed as a number
	ancestor              // only in a [Type]: the shape so many levels further out
)

// Markers in slices, maps and pointers.
const (
	isNil byte = iota
	isEnd
	hasMore
)

// maxDepth bounds how deeply a value nests, which stops one that refers to itself.
const maxDepth = 10_000

// shape is all that is needed to walk and to print an encoding, without its Go type.
type shape struct {
	format
	name   string   // of an opaque type
	length int      // of an array
	parts  []*shape // a struct's fields, a map's key and value, or the element of anything else
	names  []string // of a struct's fields
}

// Type is what a file keeps of a key's or value's type. A defined type has that of its underlying one unless it
// brings its own encoding, and int has that of int64.
type Type string

// appendType writes the kind and width, the name, the length, and the number of parts, then each with its name.
func (s *shape) appendType(t []byte, outer []*shape) []byte {
	if i := slices.Index(outer, s); i >= 0 {
		return binary.AppendUvarint(append(t, byte(ancestor)), uint64(len(outer)-i))
	}
	t = appendEscaped(append(t, byte(s.kind), byte(max(s.Width, 0))), s.name)
	t = binary.AppendUvarint(binary.AppendUvarint(t, uint64(s.length)), uint64(len(s.parts)))
	for i, part := range s.parts {
		if s.kind == record {
			t = appendEscaped(t, s.names[i])
		}
		t = part.appendType(t, append(outer, s))
	}
	return t
}

// typeParser reads a [Type] that may be damaged.
type typeParser struct {
	rest string
	bad  bool
}

func (p *typeParser) number() int {
	n, size := binary.Uvarint([]byte(p.rest[:min(len(p.rest), binary.MaxVarintLen32)]))
	if size <= 0 || n > 1<<30 {
		p.bad = true
		return 0
	}
	p.rest = p.rest[size:]
	return int(n)
}

func (p *typeParser) name() string {
	name, rest, ended := strings.Cut(p.rest, "\x00")
	p.rest, p.bad = rest, p.bad || !ended || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) })
	return name
}

func (p *typeParser) shape(outer []*shape) *shape {
	k, width := kind(min(p.number(), 0xff)), p.number()
	if k == ancestor {
		// Only what may be nil can lead back to itself.
		if width >= 1 && width <= len(outer) && slices.ContainsFunc(outer[len(outer)-width:], (*shape).mayBeNil) {
			return outer[len(outer)-width]
		}
		p.bad = true
		return nil
	}
	s := &shape{format: format{Width: run.Variable, kind: k}, name: p.name(), length: p.number()}
	count, parts, widths := p.number(), 0, []int{0}
	switch k {
	case boolean:
		widths = []int{1}
	case signed, unsigned:
		widths = []int{1, 2, 4, 8}
	case float:
		widths = []int{4, 8}
	case array, slice, pointer:
		parts = 1
	case mapping:
		parts = 2
	case record:
		parts = count
	}
	if p.bad = p.bad || k > ancestor || count != parts || !slices.Contains(widths, width); !p.bad && empty <= k && k <= float {
		s.format = newFormat(k, run.Width(width))
	}
	for ; !p.bad && count > 0; count-- {
		if k == record {
			s.names = append(s.names, p.name())
		}
		s.parts = append(s.parts, p.shape(append(outer, s)))
	}
	return s
}

func (s *shape) mayBeNil() bool { return s.kind == slice || s.kind == mapping || s.kind == pointer }

// spell names the type much as Go does.
func (s *shape) spell(outer []*shape) string {
	if slices.Contains(outer, s) {
		return "..."
	}
	parts := make([]string, len(s.parts))
	for i, part := range s.parts {
		parts[i] = part.spell(append(outer, s))
	}
	switch s.kind {
	case signed, unsigned, float:
		return fmt.Sprint([...]string{signed: "int", unsigned: "uint", float: "float"}[s.kind], 8*int(s.Width))
	case record:
		for i, name := range s.names {
			parts[i] = name + " " + parts[i]
		}
		return "struct{" + strings.Join(parts, "; ") + "}"
	case array:
		return fmt.Sprintf("[%d]%s", s.length, parts[0])
	case byteArray:
		return fmt.Sprintf("[%d]byte", s.length)
	case slice:
		return "[]" + parts[0]
	case mapping:
		return "map[" + parts[0] + "]" + parts[1]
	case pointer:
		return "*" + parts[0]
	case opaque, numeral:
		return s.name
	}
	return [...]string{text: "string", bytes: "[]byte", empty: "struct{}", boolean: "bool", instant: "time.Time"}[s.kind]
}

// size gives that of all the shape's encodings, or -1 if they differ or are huge.
func (s *shape) size() int {
	var total int64
	switch s.kind {
	case byteArray:
		return s.length
	case record, array:
		for _, part := range s.parts {
			size := part.size()
			if size < 0 {
				return -1
			}
			total += int64(size)
		}
		if s.kind == array {
			total *= int64(s.length)
		}
		if total > 1<<30 {
			return -1
		}
		return int(total)
	}
	return max(int(s.Width), -1)
}

// skipper finds where encodings end. Their bytes are XORed with flip, and may be damaged.
type skipper struct {
	rest  string
	flip  byte
	depth int
	bad   bool
}

func (k *skipper) take(size int) {
	k.bad = k.bad || size < 0 || size > len(k.rest)
	if !k.bad {
		k.rest = k.rest[size:]
	}
}

func (k *skipper) marker() byte {
	rest := k.rest
	if k.take(1); k.bad {
		return isNil
	}
	return rest[0] ^ k.flip
}

func (k *skipper) text() {
	k.take(strings.IndexByte(k.rest, k.flip))
	k.take(1)
}

func (k *skipper) skip(s *shape) {
	switch s.kind {
	case text, bytes:
		k.text()
	case opaque, numeral:
		k.text()
		k.text()
	case instant:
		if k.take(instantSize); k.marker() != isNil {
			k.take(offsetSize)
			k.text()
			k.text()
		}
	case byteArray:
		k.take(s.length)
	case record:
		k.skipParts(s)
	case array:
		for i := 0; i < s.length && !k.bad; i++ {
			k.skipParts(s)
		}
	case pointer, slice, mapping:
		k.depth++
		k.bad = k.bad || k.depth > maxDepth+1
		for k.marker() == hasMore {
			if k.skipParts(s); s.kind == pointer {
				break
			}
		}
		k.depth--
	default:
		k.take(int(s.Width))
	}
}

func (k *skipper) skipParts(s *shape) {
	for _, part := range s.parts {
		k.skip(part)
	}
}
