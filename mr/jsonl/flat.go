package jsonl

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"
	"unsafe"

	"mrnode/mr/internal/table"
)

// flat decodes the usual line into the usual record, a struct of strings, numbers and bools, at about twice the library's speed.
// It gives up at anything else, such as an escape in a string that it wants, and so leaves all errors to the library.
type flat struct {
	byLength [][]flatField // of their names
	required uint64
	usual    atomic.Pointer[[]opening] // those of the first line, since the rest have the same as a rule
}

// opening is what lies between two values of an object, or before the first.
type opening struct {
	text  string
	field *flatField // that it names, if any
}

type flatField struct {
	name         string
	kind         reflect.Kind
	offset, size uintptr
	bit          uint64
}

// flatOf gives nil for a type that is not flat, or whose names have rules of their own.
func flatOf(t reflect.Type) *flat {
	if t.Kind() != reflect.Struct || decodesItself(t) || t.NumField() > 64 {
		return nil
	}
	f := &flat{}
	for field := range t.Fields() {
		tag := tagOf(field)
		if tag.ignored && !field.Anonymous {
			continue
		}
		kind := field.Type.Kind()
		if field.Anonymous || tag.quoted || kind > reflect.Float64 && kind != reflect.String || decodesItself(field.Type) ||
			field.Type.Name() == "Number" || strings.ContainsFunc(tag.name, isUnusual) || f.find(tag.name) != nil {
			return nil
		}
		length, bit := len(tag.name), uint64(1)<<field.Index[0]
		for len(f.byLength) <= length {
			f.byLength = append(f.byLength, nil)
		}
		f.byLength[length] = append(f.byLength[length], flatField{tag.name, kind, field.Offset, field.Type.Size(), bit})
		if !tag.optional {
			f.required |= bit
		}
	}
	return f
}

func isUnusual(c rune) bool {
	letter, digit := 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9'
	return !letter && !digit && !strings.ContainsRune("_-.@$ ", c)
}

// tag is what a struct's field says of itself.
type tag struct {
	name                             string
	named, ignored, optional, quoted bool
}

func tagOf(field reflect.StructField) tag {
	text := field.Tag.Get("json")
	words := strings.Split(text, ",")
	has := func(option string) bool { return slices.Contains(words[1:], option) }
	return tag{
		name: cmp.Or(words[0], field.Name), named: words[0] != "", ignored: text == "-" || !field.IsExported(),
		optional: has("omitempty") || has("omitzero"), quoted: has("string"),
	}
}

// find takes a name in ASCII.
func (f *flat) find(name string) *flatField {
	if len(name) >= len(f.byLength) {
		return nil
	}
	fields := f.byLength[len(name)]
	for i := range fields {
		if field := &fields[i]; strings.EqualFold(field.name, name) {
			return field
		}
	}
	return nil
}

// decode reports whether the line is valid and has given a zero record all that it requires.
func (f *flat) decode(line string, record unsafe.Pointer) bool {
	var usual, learnt []opening
	known := f.usual.Load()
	if known != nil {
		usual = *known
	} else {
		defer func() { f.usual.Store(new(learnt)) }()
	}
	var seen uint64
	for i, at := 0, 0; at < len(line); i++ {
		var field *flatField
		if start := at; i < len(usual) && hasAt(line, at, usual[i].text) {
			at, field = at+len(usual[i].text), usual[i].field
		} else if at, field = f.open(line, at); known == nil && at < len(line) {
			learnt = append(learnt, opening{strings.Clone(line[start:at]), field})
		}
		if at = skipSpace(line, at); field == nil || byteAt(line, at) == 'n' {
			at = skipValue(line, at, 0)
		} else {
			at, seen = field.read(line, at, unsafe.Add(record, field.offset)), seen|field.bit
		}
		if at = skipSpace(line, at); byteAt(line, at) == '}' {
			return skipSpace(line, at+1) == len(line) && seen&f.required == f.required
		}
	}
	return false
}

// open passes an [opening].
func (f *flat) open(line string, at int) (int, *flatField) {
	mark := ","
	if at == 0 {
		mark = "{"
	}
	start := skipWord(line, skipSpace(line, skipWord(line, skipSpace(line, at), mark)), `"`)
	end := plainEnd(line, start)
	if byteAt(line, end) != '"' {
		return invalid, nil
	}
	return skipSpace(line, skipWord(line, skipSpace(line, end+1), ":")), f.find(line[start:end])
}

// read stores the value that starts there, and is otherwise like [skipValue].
func (f *flatField) read(line string, at int, to unsafe.Pointer) int {
	if f.kind == reflect.String {
		return readString(line, at, (*string)(to))
	}
	if f.kind == reflect.Bool {
		*(*bool)(to) = byteAt(line, at) == 't'
		return min(skipWord(line, at, "true"), skipWord(line, at, "false"))
	}
	end := skipNumber(line, at)
	if end == invalid || f.storeNumber(line[at:end], to) != nil {
		return invalid
	}
	return end
}

func readString(line string, at int, to *string) int {
	if byteAt(line, at) != '"' {
		return invalid
	}
	end := plainEnd(line, at+1)
	if byteAt(line, end) != '"' {
		if end = skipString(line, at) - 1; end > len(line) || strings.Contains(line[at:end], `\`) || !utf8.ValidString(line[at:end]) {
			return invalid
		}
	}
	*to = line[at+1 : end]
	return end + 1
}

func (f *flatField) storeNumber(text string, to unsafe.Pointer) (err error) {
	var word uint64
	switch bits := 8 * int(f.size); {
	case f.kind == reflect.Float64:
		var short bool
		if *(*float64)(to), short = table.ShortFloat(text, '.'); !short {
			*(*float64)(to), err = strconv.ParseFloat(text, bits)
		}
		return err
	case f.kind == reflect.Float32:
		x, err := strconv.ParseFloat(text, bits)
		*(*float32)(to) = float32(x)
		return err
	case f.kind <= reflect.Int64:
		n, short := table.ShortInt(text)
		if !short || bits < 64 {
			n, err = strconv.ParseInt(text, 10, bits)
		}
		word = uint64(n)
	default:
		word, err = strconv.ParseUint(text, 10, bits)
	}
	switch f.size {
	case 1:
		*(*uint8)(to) = uint8(word)
	case 2:
		*(*uint16)(to) = uint16(word)
	case 4:
		*(*uint32)(to) = uint32(word)
	default:
		*(*uint64)(to) = word
	}
	return err
}
