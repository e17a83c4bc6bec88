package compress

import (
	"io"

	"mrnode/mr/wire"
)

const (
	blockSize   = 256 << 10
	blocksAhead = 3
	smallStream = 32 << 10 // compressed bytes, up to which a goroutine costs more than it saves
)

// ReadAhead is like [NewReader], but decompresses in a goroutine of its own, a few blocks ahead of its caller.
// The source, which has that size, is not touched once Close has returned.
func ReadAhead(c wire.Compression, source io.Reader, size int64) io.ReadCloser {
	text := NewReader(c, source)
	if size <= smallStream {
		return text
	}
	a := &ahead{text: text, full: make(chan []byte, blocksAhead), free: make(chan []byte, blocksAhead)}
	for range blocksAhead {
		a.free <- make([]byte, blockSize)
	}
	go a.fill()
	return a
}

type ahead struct {
	text          io.ReadCloser
	full, free    chan []byte
	err           error // set before full is closed
	block, unread []byte
}

func (a *ahead) fill() {
	defer close(a.full)
	for block := range a.free {
		size := 0
		for n := 0; size < blockSize && a.err == nil; size += n {
			n, a.err = a.text.Read(block[size:blockSize])
		}
		a.full <- block[:size]
		if a.err != nil {
			return
		}
	}
}

func (a *ahead) Read(p []byte) (int, error) {
	if len(a.unread) == 0 {
		if a.block != nil {
			a.free <- a.block
		}
		if a.block = <-a.full; a.block == nil {
			return 0, a.err
		}
		a.unread = a.block
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

func (a *ahead) Close() error {
	close(a.free)
	for range a.full { // waits for the goroutine
	}
	return a.text.Close()
}
