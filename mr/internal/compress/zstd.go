package compress

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"weak"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"mrnode/mr/wire"
)

const (
	zstdMagic     = "\x28\xb5\x2f\xfd"
	largestWindow = 512 << 20
)

// windows is what the process's zstd decoders share.
var windows = struct {
	sync.Mutex
	limit  int64
	refuse func(window int64) error
	// A [sync.Pool] keeps one for each processor, and so could hold several windows for one reader.
	idle weak.Pointer[zstd.Decoder]
}{limit: largestWindow}

// LimitWindow bounds the memory in which this process decodes zstd. A frame that needs more fails with what refuse gives.
func LimitWindow(limit int64, refuse func(window int64) error) {
	windows.Lock()
	defer windows.Unlock()
	windows.limit, windows.refuse = min(limit, largestWindow), refuse
}

// frames reads the frames of a zstd file.
type frames struct {
	decoder *zstd.Decoder
	source  trail
	refuse  func(window int64) error
}

func openFrames(source io.Reader) (f *frames, err error) {
	windows.Lock()
	defer windows.Unlock()
	f = &frames{decoder: windows.idle.Value(), source: trail{Reader: source}, refuse: windows.refuse}
	if windows.idle = (weak.Pointer[zstd.Decoder]{}); f.decoder == nil {
		if f.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)); err != nil {
			return nil, err
		}
	}
	return f, f.decoder.ResetWithOptions(&f.source, zstd.WithDecoderMaxWindow(uint64(windows.limit)))
}

func (f *frames) Read(p []byte) (int, error) {
	n, err := f.decoder.Read(p)
	if !errors.Is(err, zstd.ErrWindowSizeExceeded) && !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return n, err
	}
	// The library does not say how large the window is, and has the same errors for a block that is corrupt.
	var header zstd.Header
	last := f.source.last
	if rest, bad := header.DecodeAndStrip(last[max(bytes.LastIndex(last, []byte(zstdMagic)), 0):]); bad != nil || len(rest) > 0 {
		return n, err
	}
	window := header.WindowSize
	if header.SingleSegment {
		window = header.FrameContentSize
	}
	if window <= largestWindow && f.refuse != nil {
		return n, f.refuse(int64(window))
	}
	return n, wire.Errorf(wire.Invalid, "the zstd file needs a window of %s, and the most is %s", humanize.IBytes(window), humanize.IBytes(largestWindow)).
		Fix("Compress it again without --long.")
}

func (f *frames) close() {
	if f.decoder.Reset(nil) == nil {
		windows.Lock()
		defer windows.Unlock()
		windows.idle = weak.Make(f.decoder)
	}
}

// trail keeps as many of the last bytes that were read as a frame's header can have.
type trail struct {
	io.Reader
	last []byte
}

func (t *trail) Read(p []byte) (int, error) {
	const longestHeader = 18
	n, err := t.Reader.Read(p)
	t.last = append(t.last, p[max(n-longestHeader, 0):n]...)
	t.last = t.last[:copy(t.last, t.last[max(len(t.last)-longestHeader, 0):])]
	return n, err
}
