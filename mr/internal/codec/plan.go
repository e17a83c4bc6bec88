package codec

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unsafe"

	"mrnode/mr/internal/run"
)

// plan is how the values of one Go type are reached in memory.
type plan struct {
	*shape
	goType  reflect.Type
	members []member // for each of the shape's parts
	steps   []step   // the whole value
	fields  []step   // of a struct, with those of plain structs within it in their place
	stride  int      // the size of each encoding, or -1
	own     ownMethods

	holdsOrder bool // it, or a part of it, brings its own order
}

type member struct {
	*plan
	offset uintptr
}

// step is one part of a value. It repeats what the loops over steps need, to spare them a pointer.
type step struct {
	format
	offset, size uintptr // in memory
	integer      uintptr // its size, if it is an integer that needs only its sign flipped, and else 0
	plan         *plan
	path         string // the names of the fields that lead to it, each followed by a dot
}

// refusal says why a type cannot be encoded.
type refusal struct{ path, reason, remedy string }

type compiler struct {
	isKey bool
	plans map[reflect.Type]*plan
}

func compile(t reflect.Type, isKey bool) (*plan, *refusal) {
	c := compiler{isKey, map[reflect.Type]*plan{}}
	root, why := c.plan(t)
	if why != nil {
		why.path = strings.TrimPrefix(why.path, ".")
		return nil, why
	}
	// A recursive type's parts are only now all known.
	for _, p := range c.plans {
		p.steps, p.stride = p.flatten(nil, 0, ""), p.size()
		p.holdsOrder = p.holds(func(part *plan) bool { return part.own.compare != nil })
		if p.kind == record {
			p.fields = p.flattenFields(nil, 0, "")
		}
	}
	return root, nil
}

func (c *compiler) plan(t reflect.Type) (*plan, *refusal) {
	if p := c.plans[t]; p != nil {
		return p, nil
	}
	p := &plan{shape: &shape{format: format{Width: run.Variable}}, goType: t, own: methodsOf(t)}
	c.plans[t] = p
	if p.own.marshal != nil {
		if p.kind, p.name = opaque, t.String(); p.own.isNumber {
			p.kind = numeral
		}
		return p, nil
	}
	if f, ok := formatOf(t); ok {
		p.format = f
		return p, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
			p.kind = instant
			return p, nil
		}
		p.kind = record
		return p, c.addFields(p)
	case reflect.Complex64, reflect.Complex128:
		half := reflect.TypeFor[float64]()
		if t.Kind() == reflect.Complex64 {
			half = reflect.TypeFor[float32]()
		}
		p.kind, p.names = record, []string{"real", "imag"}
		return p, cmp.Or(c.add(p, half, 0, ""), c.add(p, half, half.Size(), ""))
	case reflect.Array:
		if p.kind, p.length = array, t.Len(); t.Elem() == reflect.TypeFor[byte]() {
			p.kind = byteArray
			return p, nil
		}
		return p, c.add(p, t.Elem(), 0, "[i]")
	case reflect.Slice:
		p.kind = slice
		return p, c.add(p, t.Elem(), 0, "[i]")
	case reflect.Pointer:
		p.kind = pointer
		return p, c.add(p, t.Elem(), 0, "")
	case reflect.Map:
		if c.isKey {
			return nil, &refusal{reason: "a map has no order", remedy: "Use a sorted slice of its entries, or move it to the value."}
		}
		p.kind = mapping
		return p, cmp.Or(c.add(p, t.Key(), 0, "[key]"), c.add(p, t.Elem(), 0, "[k]"))
	case reflect.Interface:
		return nil, &refusal{
			reason: fmt.Sprintf("%v is an interface, which does not say what to decode", t),
			remedy: "Use a concrete type, such as a struct with a field for each case.",
		}
	}
	return nil, &refusal{
		reason: fmt.Sprintf("%v means nothing in another process", t),
		remedy: "Leave it out, or give the type that holds it the methods MarshalBinary and UnmarshalBinary.",
	}
}

func (c *compiler) add(to *plan, t reflect.Type, offset uintptr, path string) *refusal {
	part, why := c.plan(t)
	if why != nil {
		why.path = path + why.path
		return why
	}
	to.parts, to.members = append(to.parts, part.shape), append(to.members, member{part, offset})
	return nil
}

// addFields takes unexported fields too. Only a pointer that another module hides is beyond keeping:
// that module may count on which memory it points to, and a copy would point elsewhere.
func (c *compiler) addFields(p *plan) *refusal {
	for field := range p.goType.Fields() {
		if field.Name == "_" {
			continue
		}
		if hidesPointer(field) {
			return &refusal{
				path:   "." + field.Name,
				reason: fmt.Sprintf("%v has an unexported pointer, whose meaning a copy would lose", p.goType),
				remedy: "Use the plain data that it stands for, or wrap it in a type with the methods MarshalBinary and UnmarshalBinary.",
			}
		}
		p.names = append(p.names, field.Name)
		if why := c.add(p, field.Type, field.Offset, "."+field.Name); why != nil {
			return why
		}
	}
	return nil
}

func hidesPointer(field reflect.StructField) bool {
	t := field.Type
	for range 8 { // a slice type can be its own element
		if k := t.Kind(); k == reflect.Slice || k == reflect.Array || k == reflect.Map {
			t = t.Elem()
		}
	}
	return t.Kind() == reflect.Pointer && isForeign(field.PkgPath)
}

// isForeign reports whether a package is outside the program's own module.
func isForeign(path string) bool {
	if path == "" || path == "main" || path == "command-line-arguments" {
		return false
	}
	info, ok := debug.ReadBuildInfo()
	return !ok || !strings.HasPrefix(strings.TrimSuffix(path, "_test")+"/", info.Main.Path+"/")
}

// flatten appends the steps of a value at that offset. A struct that brings its own order or hash stays one step.
func (p *plan) flatten(steps []step, offset uintptr, path string) []step {
	switch {
	case p.kind == empty:
		return steps
	case p.kind == record && p.own.compare == nil && p.own.hash == nil:
		return p.flattenFields(steps, offset, path)
	}
	s := step{format: p.format, offset: offset, size: p.goType.Size(), plan: p, path: path}
	if (p.kind == signed || p.kind == unsigned) && s.size == uintptr(p.Width) && p.own.hash == nil && p.own.compare == nil {
		s.integer = s.size
	}
	return append(steps, s)
}

func (p *plan) flattenFields(steps []step, offset uintptr, path string) []step {
	for i, m := range p.members {
		steps = m.flatten(steps, offset+m.offset, path+p.names[i]+".")
	}
	return steps
}

// holds reports whether the type, or any within it, passes the test.
func (p *plan) holds(test func(*plan) bool) bool {
	for i, seen := 0, []*plan{p}; i < len(seen); i++ {
		if test(seen[i]) {
			return true
		}
		for _, m := range seen[i].members {
			if !slices.Contains(seen, m.plan) {
				seen = append(seen, m.plan)
			}
		}
	}
	return false
}

// at gives the value at an address, which may be set even if it is an unexported field.
func (p *plan) at(address unsafe.Pointer) reflect.Value {
	return reflect.NewAt(p.goType, address).Elem()
}
