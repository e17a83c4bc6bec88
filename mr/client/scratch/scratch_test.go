package scratch

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestNewRemovesOnlyWhatADeadCommandLeft(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var dirs [3]*Dir
	for i := range dirs {
		var err error
		if dirs[i], err = New(); err != nil {
			t.Fatal(err)
		}
	}
	living, dead, young := dirs[0], dirs[1], dirs[2]
	defer living.lock.Close()
	dead.lock.Close()
	young.lock.Close()
	foreign := filepath.Join(os.Getenv("TMPDIR"), "mrnode-other")
	if err := os.Mkdir(foreign, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{living.Path, dead.Path, foreign} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}

	latest, err := New()
	if err != nil {
		t.Fatal(err)
	}
	if err := latest.Remove(); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{living.Path: true, young.Path: true, foreign: true, dead.Path: false, latest.Path: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v, but it should exist: %v", path, err, want)
		}
	}
}
