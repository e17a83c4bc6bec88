package codec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// Field is a part of a value to sort by.
type Field struct {
	Name       string // of a struct's field, with dots for one within another; empty for the whole value
	Descending bool
}

// section is a stretch of an encoding that sorts in one direction.
type section struct {
	steps      []step
	descending bool
	size       int // of its encodings, or 0 if they have to be measured
}

// length gives that of the section at the start of data.
func (s *section) length(data string) int {
	if s.size > 0 {
		return s.size
	}
	k := skipper{rest: data}
	if s.descending {
		k.flip = 0xff
	}
	for i := range s.steps {
		k.skip(s.steps[i].plan.shape)
	}
	return len(data) - len(k.rest)
}

// Ordered returns a codec whose keys and values sort by those fields, and then by the rest, rising.
// Only those fields are refused for holding a map, so a key's type must pass [For] too.
func Ordered[T any](fields []Field) (*Codec[T], error) {
	c, err := For[T]("key or value")
	if err != nil || len(fields) == 0 {
		return c, err
	}
	rest := c.root.steps
	if c.root.kind == record && fields[0].Name != "" {
		rest = c.root.fields
	}
	rest, c.sections = slices.Clone(rest), nil
	for _, field := range fields {
		var chosen []step
		if chosen, rest, err = c.root.choose(field.Name, rest); err != nil {
			return nil, err
		}
		s := section{steps: chosen, descending: field.Descending}
		if !slices.ContainsFunc(chosen, func(s step) bool { return s.plan.stride < 0 }) {
			for _, step := range chosen {
				s.size += step.plan.stride
			}
		}
		c.sections = append(c.sections, s)
	}
	if len(rest) > 0 {
		c.sections = append(c.sections, section{steps: rest})
	}
	if c.plain = plainSteps(c.sections); fields[0].Descending && c.kind != empty {
		c.format = format{Width: run.Variable, kind: record} // even text and words now need their steps
	}
	return c, nil
}

// choose takes the steps of a field out of those that are left.
func (p *plan) choose(name string, left []step) (chosen, rest []step, err error) {
	path, err := p.pathOf(name)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range left {
		switch {
		case !strings.HasPrefix(s.path, path):
			rest = append(rest, s)
		case s.plan.holds(func(part *plan) bool { return part.kind == mapping }):
			return nil, nil, wire.Errorf(wire.Invalid, "the type %v cannot be sorted by %s: a map has no order", p.goType, cmp.Or(name, "its whole value")).
				Fix("Sort by other fields.")
		default:
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 && name != "" {
		return nil, nil, wire.Errorf(wire.Invalid, "the type %v cannot be sorted by %s, which is empty, is named twice, or lies behind a pointer or within a type that brings its own order", p.goType, name).
			Fix("Name each field once, and such a type as a whole.")
	}
	return chosen, rest, nil
}

// pathOf gives a field's [step.path], in which embedded structs are spelt out.
func (p *plan) pathOf(name string) (path string, err error) {
	if name == "" {
		return "", nil
	}
	t := p.goType
	for part := range strings.SplitSeq(name, ".") {
		if t.Kind() != reflect.Struct || t.NumField() == 0 || t == p.goType && p.kind != record {
			return "", wire.Errorf(wire.Invalid, "the type %v has no fields, so none is named %q", t, part).Fix("Sort by it as a whole.")
		}
		field, ok := t.FieldByName(part)
		if !ok {
			var names []string
			for _, visible := range reflect.VisibleFields(t) {
				names = append(names, visible.Name)
			}
			return "", wire.Errorf(wire.Invalid, "the type %v has no field %q", t, part).Fix("Did you mean %q?", wire.Nearest(part, names))
		}
		for i := range field.Index {
			path += t.FieldByIndex(field.Index[:i+1]).Name + "."
		}
		t = field.Type
	}
	return path, nil
}

// Prefix gives the start of a key that encodes so many of the fields that [Ordered] was given.
func (c *Codec[T]) Prefix(key string, fields int) string {
	if fields >= len(c.sections) {
		return key
	}
	return key[:lengthOf(c.sections[:fields], key)]
}

func lengthOf(sections []section, key string) (length int) {
	for i := range sections {
		length += sections[i].length(key[length:])
	}
	return length
}

// Hash is nil unless the type, or a part of it, has a method Hash() uint64.
// The function is not safe for concurrent use, but leaves the codec's encodings alone.
func (c *Codec[T]) Hash() func(T) uint64 {
	held := new(T)
	if own, ok := any(held).(hasher); ok {
		return func(v T) uint64 {
			*held = v
			return own.Hash()
		}
	}
	if !c.root.holdsHash() {
		return nil
	}
	var encoded []byte
	return func(v T) uint64 {
		*held = v
		e := encoder{mode: asHashed}
		encoded = e.append(encoded[:0], c.root.steps, unsafe.Pointer(held))
		return xxh3.Hash(encoded)
	}
}

func (p *plan) holdsHash() bool {
	return p.holds(func(part *plan) bool { return part.own.hash != nil })
}

// Compare is nil unless the type, or a part of it, has a method Compare or Cmp, so that its encodings do not sort
// as it does. It follows the fields given to [Ordered]. The function is like that of [Codec.Hash].
func (c *Codec[T]) Compare() func(a, b T) int {
	holdsOrder := func(s section) bool {
		return slices.ContainsFunc(s.steps, func(s step) bool { return s.plan.holdsOrder })
	}
	if !slices.ContainsFunc(c.sections, holdsOrder) {
		return nil
	}
	left, first := new(T), c.sections[0]
	if own, ok := any(left).(interface{ Compare(T) int }); ok && len(first.steps) == 1 && first.steps[0].plan == c.root {
		return func(a, b T) int {
			if first.descending {
				a, b = b, a
			}
			*left = a
			return own.Compare(b)
		}
	}
	return bySections[T](c.sections)
}

func bySections[T any](sections []section) func(a, b T) int {
	left, right := new(T), new(T)
	by := comparer{encoder: encoder{mode: asKey}}
	return func(a, b T) int {
		*left, *right = a, b
		return by.sections(sections, unsafe.Pointer(left), unsafe.Pointer(right))
	}
}

// comparer compares parts by their own methods where they have them, and else by their encodings.
type comparer struct {
	encoder encoder
	a, b    []byte
}

func (c *comparer) sections(sections []section, a, b unsafe.Pointer) (order int) {
	for i := 0; i < len(sections) && order == 0; i++ {
		if s := &sections[i]; s.descending {
			order = c.compare(s.steps, b, a)
		} else {
			order = c.compare(s.steps, a, b)
		}
	}
	return order
}

func (c *comparer) compare(steps []step, a, b unsafe.Pointer) (order int) {
	for i := 0; i < len(steps) && order == 0; i++ {
		if s := &steps[i]; s.plan.holdsOrder {
			order = c.compareParts(s.plan, unsafe.Add(a, s.offset), unsafe.Add(b, s.offset))
		} else {
			c.a, c.b = c.encoder.append(c.a[:0], steps[i:i+1], a), c.encoder.append(c.b[:0], steps[i:i+1], b)
			order = slices.Compare(c.a, c.b)
		}
	}
	return order
}

func (c *comparer) compareParts(p *plan, a, b unsafe.Pointer) int {
	switch {
	case p.own.compare != nil:
		return p.own.compare(a, b)
	case p.kind == record:
		return c.compare(p.fields, a, b)
	}
	x, y, element := p.elements(a), p.elements(b), p.members[0]
	for i := range min(x.len, y.len) {
		offset := uintptr(i) * element.goType.Size()
		if order := c.compare(element.steps, unsafe.Add(x.data, offset), unsafe.Add(y.data, offset)); order != 0 {
			return order
		}
	}
	return cmp.Compare(x.len, y.len)
}

// elements gives those of an array or slice, or the one that a pointer has. A map has none to compare.
func (p *plan) elements(address unsafe.Pointer) sliceHeader {
	switch {
	case p.kind == array:
		return sliceHeader{data: address, len: p.length}
	case p.kind == slice:
		return *(*sliceHeader)(address)
	case p.kind == pointer && *(*unsafe.Pointer)(address) != nil:
		return sliceHeader{data: *(*unsafe.Pointer)(address), len: 1}
	}
	return sliceHeader{}
}
