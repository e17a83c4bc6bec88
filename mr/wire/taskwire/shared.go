package taskwire

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

const (
	statusSize = 4 << 10
	slabs      = 2                    // a map fills one while the node empties the other
	slabSize   = 4*BlockSize + 64<<10 // blocks run a little over BlockSize
	sharedSize = statusSize + slabs*slabSize
)

// Status is how far a task has come. It lies in shared memory, so it outlasts a crash.
type Status struct {
	Done   atomic.Int64 // input bytes consumed
	Pulse  atomic.Int64 // rises with every sign of life
	Cursor Cursor       // plain stores: the node reads it only after the task has ended

	edition atomic.Uint32 // of the text; odd while that changes
	length  atomic.Uint32
	text    [wire.MaxStatus]byte
}

// Say sets the task's status, cut to [wire.MaxStatus]. Only one caller at a time may.
func (s *Status) Say(text string) {
	edition := s.edition.Load() | 1
	s.edition.Store(edition)
	s.length.Store(uint32(copy(s.text[:], text)))
	s.edition.Store(edition + 1)
}

// Said gives the task's status as valid UTF-8, unless it is changing just now.
func (s *Status) Said() (text string, ok bool) {
	edition := s.edition.Load()
	text = string(s.text[:min(s.length.Load(), wire.MaxStatus)])
	return strings.ToValidUTF8(text, ""), edition%2 == 0 && s.edition.Load() == edition
}

// Shared is memory that a node and one task process both map: a [Status], and slabs in which
// blocks cross with no system call of their own.
type Shared struct{ memory []byte }

// NewShared makes the memory, and a file through which a task process can map it.
func NewShared() (*Shared, *os.File, error) {
	file, err := AnonymousFile(sharedSize)
	if err != nil {
		return nil, nil, err
	}
	shared, err := mapShared(int(file.Fd()))
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return shared, file, nil
}

func mapShared(fd int) (*Shared, error) {
	memory, err := unix.Mmap(fd, 0, sharedSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return &Shared{memory}, os.NewSyscallError("mmap", err)
}

// Status is valid until Close.
func (s *Shared) Status() *Status { return (*Status)(unsafe.Pointer(&s.memory[0])) }

// Close unmaps the memory.
func (s *Shared) Close() error { return unix.Munmap(s.memory) }

func (s *Shared) slab(index int) []byte { return s.memory[statusSize+index*slabSize:][:slabSize] }

// A batch is a series of fragments. Each has a header of three 32-bit words: its block's tag (a partition
// or a run), its own length, and how much of the block is yet to come. Only a block that is larger than
// a slab is cut, so that nearly all can be used where they lie.
const fragmentHeader = 12

// maxBlock bounds a block: one that is nearly full, a longest record, and room for their framing.
const maxBlock = 2*BlockSize + 2*MaxRecord

// ErrBadBatch reports a batch that [Shared.Pack] cannot have made.
var ErrBadBatch = errors.New("malformed batch of blocks")

// Fits reports whether a block of that size can join a batch without being cut.
func (b Batch) Fits(size int64) bool {
	return b.Slab >= 0 && b.Slab < slabs && int64(b.Size)+fragmentHeader+size <= slabSize
}

// Pack adds block to a batch. If not all of it fits, ok is false and rest must begin the next batch.
func (s *Shared) Pack(b *Batch, tag int, block []byte) (rest []byte, ok bool) {
	free := s.slab(b.Slab)[b.Size:]
	if b.Size > 0 && fragmentHeader+len(block) > len(free) {
		return block, false
	}
	n := copy(free[fragmentHeader:], block)
	binary.NativeEndian.PutUint32(free, uint32(tag))
	binary.NativeEndian.PutUint32(free[4:], uint32(n))
	binary.NativeEndian.PutUint32(free[8:], uint32(len(block)-n))
	b.Size += fragmentHeader + n
	return block[n:], n == len(block)
}

// Unpacker turns a series of batches back into blocks. The zero value is ready.
type Unpacker struct{ partial []byte }

// Unpack calls take with each block that b completes. A block is valid only during its call.
func (u *Unpacker) Unpack(s *Shared, b Batch, take func(tag int, block []byte) error) error {
	if b.Slab < 0 || b.Slab >= slabs || b.Size < 0 || b.Size > slabSize {
		return ErrBadBatch
	}
	for data := s.slab(b.Slab)[:b.Size]; len(data) > 0; {
		if len(data) < fragmentHeader {
			return ErrBadBatch
		}
		tag := binary.NativeEndian.Uint32(data)
		length := int64(binary.NativeEndian.Uint32(data[4:]))
		toCome := int64(binary.NativeEndian.Uint32(data[8:]))
		data = data[fragmentHeader:]
		if length > int64(len(data)) || int64(len(u.partial))+length+toCome > maxBlock {
			return ErrBadBatch
		}
		block := data[:length:length]
		data = data[length:]
		if u.partial == nil && toCome > 0 {
			u.partial = make([]byte, 0, length+toCome)
		}
		if u.partial != nil {
			if u.partial = append(u.partial, block...); toCome > 0 {
				continue
			}
			block, u.partial = u.partial, nil
		}
		if err := take(int(tag), block); err != nil {
			return err
		}
	}
	return nil
}
