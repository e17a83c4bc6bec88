// Package jsonl reads JSON Lines. It is apart from package mr because its decoder adds about 4 MB to a program.
// To write JSON Lines, see [mr.Results.AsJSONLines].
package jsonl

import (
	"cmp"
	"reflect"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/goccy/go-json"

	"mrnode/mr"
	"mrnode/mr/internal/table"
	"mrnode/mr/wire"
)

// Input decodes each line that is not blank into a T, by the rules and struct tags of encoding/json.
// A line that does not fit fails the job, and is reported with its file and number.
//
// So does one that has no value for a field of T, or of a struct within it, so that a misspelt name is not read as
// zero. A field is optional if it is a pointer, or if its tag has omitempty or omitzero.
//
// So do bytes that are not UTF-8 in a value that T takes. As U+FFFD they would be lost, and different keys would be one.
func Input[T any]() mr.Input[T] {
	share := json.DecodeNoCopyString() // lines are in memory that never changes
	decode := func(line string, record *T) error {
		return json.UnmarshalWithOption(unsafe.Slice(unsafe.StringData(line), len(line)), record, share)
	}
	fields, unset := requiredOf(reflect.TypeFor[T](), 0, nil, nil), new(T)
	for i := range fields {
		fields[i].fill(unsafe.Pointer(unset), true)
	}
	quick := flatOf(reflect.TypeFor[T]())
	return mr.Parsed(func(line string, record *T) error {
		if quick != nil && quick.decode(line, unsafe.Pointer(record)) {
			return nil
		}
		*record = *unset
		if err := decode(line, record); err != nil {
			return explain(strings.TrimSpace(line), err)
		}
		if !utf8.ValidString(line) && takesBadBytes[T](line) {
			return wire.Errorf(wire.Invalid, "%s is not UTF-8, which JSON must be", table.Show(line)).
				Fix("Convert the file, as with iconv -f WINDOWS-1252 -t UTF-8, or correct the line.")
		}
		for i := range fields {
			field := &fields[i]
			if field.memory(unsafe.Pointer(record)) != field.memory(unsafe.Pointer(unset)) {
				continue
			}
			other := new(T)
			field.fill(unsafe.Pointer(other), false)
			before := *other
			if decode(line, other) == nil && field.memory(unsafe.Pointer(other)) == field.memory(unsafe.Pointer(&before)) {
				return field.missing(strings.TrimSpace(line))
			}
		}
		return nil
	})
}

// takesBadBytes reports whether a line's record depends on its bytes that are not UTF-8, by putting others in their place.
func takesBadBytes[T any](line string) bool {
	var one, other T
	err := cmp.Or(json.Unmarshal([]byte(strings.ToValidUTF8(line, "?")), &one), json.Unmarshal([]byte(strings.ToValidUTF8(line, "!")), &other))
	return err != nil || !reflect.DeepEqual(one, other)
}

// explain tells a bad line from a line of a file that is one JSON document. Any of those may be the first to fail.
func explain(line string, cause error) error {
	const convert = "JSON Lines has one whole value on each line. Convert an array with jq -c '.[]', and indented objects with jq -c ."
	valid := json.Valid([]byte(line))
	switch {
	case line[0] == '[' && (!valid || strings.HasPrefix(strings.TrimSpace(line[1:]), "{")):
		return wire.Errorf(wire.Invalid, "the file seems to be a JSON array, not JSON Lines: %s", table.Show(line)).Fix(convert)
	case !valid && (line == "{" || strings.ContainsAny(line[:1], `"}]`) || strings.HasSuffix(line, "},")):
		return wire.Errorf(wire.Invalid, "%s seems to be part of a JSON array or of an indented object", table.Show(line)).Fix(convert)
	case !valid:
		return wire.Errorf(wire.Invalid, "%s is not JSON: %v", table.Show(line), cause).Fix("Correct or remove the line.")
	}
	return wire.Errorf(wire.Invalid, "%s does not fit the program's type: %v", table.Show(line), cause).
		Fix("Correct the line, or change the type.")
}
