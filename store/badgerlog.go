package store

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// badgerLog is a [badger.Logger]. What Badger calls information is routine, and what it calls an error costs
// at most map output, which is made again.
type badgerLog struct {
	log       *slog.Logger
	abandoned atomic.Bool // its files were deleted on purpose, so errors are expected
}

func (b *badgerLog) Errorf(format string, args ...any)   { b.write(slog.LevelWarn, format, args) }
func (b *badgerLog) Warningf(format string, args ...any) { b.write(slog.LevelWarn, format, args) }
func (b *badgerLog) Infof(format string, args ...any)    { b.write(slog.LevelDebug, format, args) }
func (b *badgerLog) Debugf(string, ...any)               {} // several lines for each write

func (b *badgerLog) write(level slog.Level, format string, args []any) {
	if b.abandoned.Load() {
		level = slog.LevelDebug
	}
	if ctx := context.Background(); b.log.Enabled(ctx, level) {
		b.log.Log(ctx, level, "badger", "said", strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}
