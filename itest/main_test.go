package itest

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"mrnode/itest/fleet"
)

var binaries fleet.Binaries

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	if runtime.GOOS != "linux" {
		fmt.Println("skipped: these tests need Linux")
		return nil
	}
	// The tests mostly wait for the nodes' timers, so more of them fit than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", fmt.Sprint(3*runtime.GOMAXPROCS(0))); err != nil {
		return err
	}
	dir, err := fleet.TempDir("")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	if binaries, err = fleet.Build(ctx, dir, "mrnode/cmd/examples/...", "mrnode/itest/jobs/..."); err != nil {
		return err
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		if _, err := (fleet.Variant{Env: []string{"CGO_ENABLED=1"}, Flags: []string{"-race"}}).Build(ctx, dir); err != nil {
			return err
		}
		os.Setenv("GORACE", "atexit_sleep_ms=0") // or each command would take a second
	}
	defer s3.Close()
	m.Run()
	return nil
}

// dependOnSources looks at every source file. The go command notes that, and so does not reuse a result after a change to one.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Name() == ".git":
			return fs.SkipDir
		case strings.HasSuffix(path, ".go"):
			_, _ = os.Stat(path)
		}
		return nil
	})
})
