package itest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const architecture = "../docs/architecture.md"

func TestTheArchitectureNamesOnlyCodeThatIsThere(t *testing.T) {
	t.Parallel()
	var tests strings.Builder
	for _, folder := range []string{"../itest", "../mr", "../node"} {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, "_test.go") {
				tests.WriteString(readText(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	names := regexp.MustCompile("`(Test\\w+|(?:cmd|itest|mr|node|raftfsm|store)/[^`]+)`").FindAllStringSubmatch(readText(t, architecture), -1)
	if len(names) == 0 {
		t.Error("it names no code")
	}
	for _, name := range names {
		if _, err := os.Stat("../" + name[1]); err != nil && !strings.Contains(tests.String(), "\nfunc "+name[1]+"(") {
			t.Errorf("there is no %s", name[1])
		}
	}
}
