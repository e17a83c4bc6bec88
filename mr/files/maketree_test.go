package files_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

func TestTreeAppearsWholeOrNotAtAll(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "tree")
	makeWith := func(last func(files.AddFile) error) error {
		return files.MakeTree(dir, func(add files.AddFile) error {
			return errors.Join(add("a/b/c", strings.NewReader("text")), last(add))
		})
	}
	for name, last := range map[string]func(files.AddFile) error{
		"a source that fails": func(add files.AddFile) error { return add("d", iotest.ErrReader(io.ErrUnexpectedEOF)) },
		"a name that escapes": func(add files.AddFile) error { return add("../../d", strings.NewReader("")) },
		"a name used twice":   func(add files.AddFile) error { return add("a/b/c", strings.NewReader("")) },
	} {
		err := makeWith(last)
		if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
			t.Errorf("%s gave %v and left %v", name, err, left)
		}
	}

	err := makeWith(func(files.AddFile) error { return os.Mkdir(dir, 0o755) })
	if !wire.HasCode(err, wire.Conflict) || os.Remove(dir) != nil {
		t.Errorf("a directory that was made meanwhile gave %v, or was not left empty", err)
	}

	err = makeWith(func(files.AddFile) error { return nil })
	content, _ := os.ReadFile(filepath.Join(dir, "a/b/c"))
	if all, _ := os.ReadDir(parent); err != nil || string(content) != "text" || len(all) != 1 {
		t.Errorf("got %q beside %v, error %v", content, all, err)
	}
}
