package mr_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// unindented gives lines without their leading tabs, so that code matches at any depth.
func unindented(code string) string {
	return regexp.MustCompile(`\n\t+`).ReplaceAllString("\n"+code, "\n")
}

func TestTheCodeInTheDocsIsCompiled(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var compiled string
	for _, pattern := range []string{"example*_test.go", "client/example*_test.go", "../docs/firstjob/*.go", "../cmd/examples/*/main.go"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			compiled += unindented(read(path))
		}
	}
	for _, page := range []string{"go-api.md", "formats.md", "go-client.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../docs/"+page), -1)
		for _, block := range blocks {
			if !strings.Contains(compiled, unindented(block[1])) {
				t.Errorf("%s has code that no example has:\n%s", page, block[1])
			}
		}
		if len(blocks) == 0 {
			t.Errorf("%s has no code", page)
		}
	}
}
