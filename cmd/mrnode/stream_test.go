package main

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hadoopCase is a command line, with what Hadoop 3.4.2's local runner made of it.
type hadoopCase struct {
	Name       string            `json:"name"`
	Source     string            `json:"source"`
	Files      map[string]string `json:"files"`
	Binaries   map[string][]byte `json:"files_base64"`
	Executable []string          `json:"executable"`
	Args       []string          `json:"args"`

	OK          bool                        `json:"ok"`
	Parts       map[string]string           `json:"output"` // decompressed
	BinaryParts map[string][]byte           `json:"output_base64"`
	AnyOrder    bool                        `json:"any_order_within_key"`
	Lines       []string                    `json:"output_lines"` // of all parts, where Hadoop's choice of part is by chance
	Counters    map[string]map[string]int64 `json:"counters"`
}

func TestStreamWritesHadoopsParts(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/hadoop-cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []hadoopCase
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, c.run)
	}
}

func (c hadoopCase) run(t *testing.T) {
	dir := t.TempDir()
	for name, text := range together(c.Files, c.Binaries) {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if slices.Contains(c.Executable, name) {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "mrnode", append([]string{"stream", "--local"}, c.Args...)...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	_, unmarked := os.Stat(filepath.Join(dir, "out", "_SUCCESS"))
	if status := cmd.ProcessState.ExitCode(); c.OK != (unmarked == nil) || c.OK && status != 0 || !c.OK && status != exitFailed && status != exitNotLaunched {
		t.Fatalf("want success to be %v, got %v and, of _SUCCESS, %v\n%s", c.OK, err, unmarked, printed)
	}
	if got, want := c.normal(readParts(t, filepath.Join(dir, "out"))), c.normal(c.wanted()); !maps.Equal(got, want) {
		t.Errorf("got\n%q\nwant\n%q", got, want)
	}
	for group, counters := range c.Counters {
		_, rest, _ := strings.Cut(string(printed), "\n\t"+group+"\n")
		for name, value := range counters {
			if !strings.Contains(rest, fmt.Sprintf("\t\t%s=%d\n", name, value)) {
				t.Errorf("want %s=%d under %s in\n%s", name, value, group, printed)
			}
		}
	}
}

func (c hadoopCase) wanted() map[string]string {
	parts := together(c.Parts, c.BinaryParts)
	for _, line := range c.Lines {
		parts[""] += line + "\n"
	}
	return parts
}

// normal takes away the order that Hadoop leaves to chance.
func (c hadoopCase) normal(parts map[string]string) map[string]string {
	if c.Lines != nil {
		all := strings.Join(slices.Collect(maps.Values(parts)), "")
		return map[string]string{"": strings.Join(slices.Sorted(strings.Lines(all)), "")}
	}
	key := func(line string) string { key, _, _ := strings.Cut(line, "\t"); return key }
	for name, text := range parts {
		lines := slices.Collect(strings.Lines(text))
		for start, end := 0, 1; c.AnyOrder && start < len(lines); end++ {
			if end == len(lines) || key(lines[end]) != key(lines[start]) {
				slices.Sort(lines[start:end])
				start = end
			}
		}
		parts[name] = strings.Join(lines, "")
	}
	return parts
}

func together(texts map[string]string, binaries map[string][]byte) map[string]string {
	all := map[string]string{}
	maps.Copy(all, texts)
	for name, data := range binaries {
		all[name] = string(data)
	}
	return all
}

// readParts gives the visible files of an output, decompressed.
func readParts(t *testing.T, dir string) map[string]string {
	t.Helper()
	parts := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(dir, "[^_.]*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		var r io.Reader = bytes.NewReader(data)
		switch suffix := filepath.Ext(path); {
		case err != nil:
		case suffix == ".gz":
			r, err = gzip.NewReader(r)
		case suffix == ".deflate":
			r, err = zlib.NewReader(r)
		case suffix == ".bz2":
			r = bzip2.NewReader(r)
		}
		if err == nil {
			data, err = io.ReadAll(r)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		parts[filepath.Base(path)] = string(data)
	}
	return parts
}
