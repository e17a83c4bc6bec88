// Package jsonl reads JSON Lines. It is apart from package mr because its decoder adds about 4 MB to a program.
// To write JSON Lines, see [mr.Results.AsJSONLines].
package jsonl

import (
	"reflect"
	"strings"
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
