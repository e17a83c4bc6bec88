package mr

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/internal/run"
)

// Each map chooses for itself whether to sort, so a reduce can get runs of both kinds, and either can be the largest.
func TestReducesSortWhatMapsLeftUnsorted(t *testing.T) {
	t.Chdir(t.TempDir())
	distinct, _ := generate(1, 70_000, 1_000_000_000)
	repeated, _ := generate(2, 5_000, 100)
	distinct += repeated
	for name, input := range map[string][]string{
		"mostly unsorted": {repeated, distinct, repeated},
		"mostly sorted":   {repeated, distinct, strings.Repeat("k", 2*len(distinct)) + "=1\n" + repeated},
	} {
		t.Run(name, func(t *testing.T) {
			groups := map[string][]string{}
			var files []memhost.File
			for _, text := range input {
				files = append(files, memhost.File{Name: "in.txt", Text: text})
				for line := range strings.Lines(text) {
					key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
					groups[key] = append(groups[key], value)
				}
			}
			checkMixed(t, list(fields(asText), -1), files, groups, func(v []string) any { return v })
			checkMixed(t, Fold(fields(asInt16), func(a, _ int16) int16 { return a }), files, groups, func(v []string) any { return asInt16(v[0]) })
		})
	}
}

func checkMixed[V any](t *testing.T, job Results[string, V], files []memhost.File, groups map[string][]string, reference func([]string) any) {
	t.Helper()
	e := engine.New(definition(job))
	defer e.Close()
	outcome := memhost.Run(e.Run, roomy, files...)
	check(t, outcome, groups, reference, false)
	if leftUnsorted(outcome, 0) || !leftUnsorted(outcome, 1) {
		t.Error("the maps did not each choose by their own keys")
	}
}

// A short key takes another path into the sorter at the end of a page. A rerun that gave other blocks would void the reduces.
func TestBlocksDoNotDependOnWhereKeysLie(t *testing.T) {
	t.Chdir(t.TempDir())
	memory, pageSize := make([]byte, 3*os.Getpagesize()), os.Getpagesize()
	pageEnd := 2*pageSize - int(uintptr(unsafe.Pointer(&memory[0]))%uintptr(pageSize))
	blocks := func(keyAt int) []byte {
		pairs := Map(Lines(), func(_ *Task, _ string, emit Emit[string, string]) error {
			for i := range 66_000 {
				value := "1234567"
				if i < 8 { // which nearly fill the room for a batch
					value = strings.Repeat("v", 4094)
				}
				emit(run.View(fmt.Appendf(memory[keyAt:keyAt], "%015d", 66_000-i)), value)
			}
			return nil
		})
		return slices.Concat(succeeded(t, execute(list(pairs, 1), roomy, "\n")).Blocks[0][0]...)
	}
	if !bytes.Equal(blocks(pageEnd), blocks(pageEnd-15)) {
		t.Error("the blocks differ")
	}
}
