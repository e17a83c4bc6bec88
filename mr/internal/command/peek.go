package command

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// peekSize holds most lines. Each look copies that much.
const peekSize = 256

// peeker shows what a read would give, and leaves it to be read. Without that, a line can only be read byte by byte.
// It is safe for concurrent use, and must be closed.
type peeker struct {
	mu   sync.Mutex
	pipe []int // through which other pipes are seen; nil until it is needed
}

// peek never waits. It gives 0 bytes if there are none yet, or no way to see them.
func (p *peeker) peek(in io.Reader, buffer []byte) (n int) {
	file, ok := in.(*os.File)
	if !ok {
		return 0
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // the read finds that the file is closed
		if n = p.peekPipe(descriptor(fd), buffer); n > 0 {
			return
		}
		if offset, err := unix.Seek(int(fd), 0, io.SeekCurrent); err == nil {
			n, _ = moved(unix.Pread(int(fd), buffer, offset))
		}
	})
	return n
}

func (p *peeker) peekPipe(from descriptor, buffer []byte) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pipe == nil {
		ends := make([]int, 2)
		if openPipe(ends, 0) != nil {
			return 0
		}
		p.pipe = ends
	}
	if copyPipe(from, descriptor(p.pipe[1]), len(buffer)) > 0 {
		n, _ = descriptor(p.pipe[0]).read(buffer) // all that was copied is there
	}
	return n
}

func (p *peeker) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, end := range p.pipe {
		unix.Close(end)
	}
	p.pipe = nil
}
