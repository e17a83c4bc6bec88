package jsonl

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/goccy/go-json"

	"mrnode/mr/internal/table"
	"mrnode/mr/wire"
)

// required is a field that each line must set.
//
// The decoder does not say which fields it set, and only it knows its rules for names. So a line is decoded onto a
// record whose required fields hold unlikely values. A field that is unchanged, and is so again when the line is
// decoded onto another value, is missing.
type required struct {
	path   []string // of JSON names
	offset uintptr
	goType reflect.Type
}

func (r *required) memory(record unsafe.Pointer) string {
	return unsafe.String((*byte)(unsafe.Add(record, r.offset)), r.goType.Size())
}

// fill gives the field one of its two values, of which one is zero. The first is zero if the field has
// parts or methods that could be misled by another.
func (r *required) fill(record unsafe.Pointer, first bool) {
	p := unsafe.Add(record, r.offset)
	v := reflect.NewAt(r.goType, p).Elem()
	isPlain := (v.Kind() <= reflect.Float64 || v.Kind() == reflect.String) && !decodesItself(r.goType)
	if first != isPlain {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("unset")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(r.goType, 0, 0))
	case reflect.Map:
		v.Set(reflect.MakeMap(r.goType))
	case reflect.Interface:
		v.Set(reflect.ValueOf(true))
	case reflect.Struct:
		*(*time.Time)(p) = time.Unix(1, 0)
	default: // even a bool then differs from all that a line can give it
		for i := range r.goType.Size() {
			*(*byte)(unsafe.Add(p, i)) = 0xa5
		}
	}
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// canBeRequired says whether [required.fill] knows two values of a type.
func canBeRequired(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return true
	case reflect.Interface:
		return t.NumMethod() == 0
	case reflect.Array:
		return t.Len() > 0 && t.Elem().Kind() <= reflect.Float64
	}
	return t.Kind() <= reflect.Float64 || t == reflect.TypeFor[time.Time]()
}

// requiredOf lists the fields of a struct, and of those within it, that are neither pointers nor tagged as optional.
// Names that are taken hide those of an embedded struct.
func requiredOf(t reflect.Type, offset uintptr, path, taken []string) (all []required) {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil
	}
	var embedded []reflect.StructField
	for field := range t.Fields() {
		tag := tagOf(field)
		if field.Anonymous && !tag.named && field.Type.Kind() == reflect.Struct {
			if !tag.optional {
				embedded = append(embedded, field)
			}
			continue
		}
		if tag.ignored || slices.Contains(taken, tag.name) {
			continue
		}
		taken = append(taken, tag.name)
		switch at := append(slices.Clip(path), tag.name); {
		case tag.optional:
		case canBeRequired(field.Type):
			all = append(all, required{at, offset + field.Offset, field.Type})
		default:
			all = append(all, requiredOf(field.Type, offset+field.Offset, at, nil)...)
		}
	}
	for _, field := range embedded {
		all = append(all, requiredOf(field.Type, offset+field.Offset, path, slices.Clip(taken))...)
	}
	return all
}

// missing words the error for a line that did not set the field.
func (r *required) missing(line string) error {
	const optional = `If it may be missing or null, add ",omitempty" to the field's json tag, or make the field a pointer.`
	err := wire.Errorf(wire.Invalid, "%s has no value for %q", table.Show(line), strings.Join(r.path, "."))
	object := json.RawMessage(line)
	for _, name := range r.path {
		var members map[string]json.RawMessage
		if json.Unmarshal(object, &members) != nil || len(members) == 0 {
			break
		}
		nearest := wire.Nearest(name, slices.Sorted(maps.Keys(members)))
		if !strings.EqualFold(nearest, name) {
			return err.Fix("The line's nearest name is %s: check the field's json tag. %s", table.Show(nearest), optional)
		}
		object = members[nearest]
	}
	return err.Fix(optional)
}
