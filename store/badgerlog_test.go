package store

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestBadgerIsHeardOnlyWhenInTrouble(t *testing.T) {
	var output bytes.Buffer
	dir := t.TempDir()
	db, err := createDatabase(dir, memTableSize, slog.New(slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelDebug})))
	if err != nil {
		t.Fatal(err)
	}
	db.Opts().Logger.Errorf("torn %s\n", "page")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	db.abandon(false)
	text := output.String()
	if !strings.Contains(text, "level=DEBUG") || strings.Count(text, "level=WARN") != 1 || !strings.Contains(text, `said="torn page"`) {
		t.Errorf("the log has:\n%s", text)
	}
}
