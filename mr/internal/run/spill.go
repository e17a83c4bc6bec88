package run

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// In a spill file, each block follows its size, its partition, and a checksum that is seeded with both.
const frameHeader = 4 + 4 + 8

// Disk keeps runs in files of the working directory.
type Disk struct {
	// Pulse is called for every block that is written or read.
	Pulse func()
	// Files and Bytes count what has been written.
	Files, Bytes int64
}

// Spill stores the blocks that write gives to its sink. Closing the run deletes the file.
// Errors of the disk have the code [wire.DiskFault].
func (d *Disk) Spill(write func(Sink) error) (Run, error) {
	kept, err := d.Keep(write)
	if err != nil {
		return Run{}, err
	}
	r := kept.Open()
	closeFile := r.Close
	r.Close = func() { closeFile(); kept.Remove() }
	return r, nil
}

// Kept is a spill that can be read many times, also by several runs at once.
type Kept struct {
	disk    *Disk
	name    string
	blocks  int
	largest int64
}

// Keep is like [Disk.Spill], but the file stays until it is removed.
func (d *Disk) Keep(write func(Sink) error) (*Kept, error) {
	file, err := os.CreateTemp(".", ".mrnode-spill-*")
	if err != nil {
		return nil, diskFault(err)
	}
	d.Files++
	k := &Kept{name: file.Name(), disk: d}
	err = write(func(partition int, block []byte) error { return k.put(file, partition, block) })
	// The file stays closed until it is merged, as there may be more spills than descriptors.
	if closeErr := file.Close(); err == nil && closeErr != nil {
		err = diskFault(closeErr)
	}
	if err != nil {
		k.Remove()
		return nil, err
	}
	return k, nil
}

// Open gives a run from the start. Closing it leaves the file.
func (k *Kept) Open() Run {
	s := &spill{Kept: k, unread: k.blocks}
	return Run{Next: s.next, Close: s.close, Largest: k.largest}
}

// Remove deletes the file. It may be called again.
func (k *Kept) Remove() {
	if k.name != "" {
		os.Remove(k.name) // at worst it goes with the working directory
		k.name = ""
	}
}

// spill is one reading of a file.
type spill struct {
	*Kept
	file   *os.File
	unread int // blocks
}

func (k *Kept) put(file *os.File, partition int, block []byte) error {
	var header [frameHeader]byte
	label := uint64(partition)<<32 | uint64(len(block))
	binary.LittleEndian.PutUint64(header[:], label)
	binary.LittleEndian.PutUint64(header[8:], xxh3.HashSeed(block, label))
	for _, part := range [][]byte{header[:], block} {
		if _, err := file.Write(part); err != nil {
			return diskFault(err)
		}
	}
	k.blocks++
	k.largest = max(k.largest, int64(len(block)))
	k.disk.Bytes += int64(len(block))
	k.disk.Pulse()
	return nil
}

func (s *spill) next() (Block, error) {
	if s.unread == 0 {
		return Block{}, io.EOF
	}
	s.unread--
	s.disk.Pulse()
	block, err := s.read()
	if err != nil {
		return Block{}, diskFault(err)
	}
	return block, nil
}

var errDamaged = errors.New("it came back from the disk damaged")

func (s *spill) read() (_ Block, err error) {
	if s.file == nil {
		if s.file, err = os.Open(s.name); err != nil {
			return Block{}, err
		}
	}
	var header [frameHeader]byte
	if _, err := io.ReadFull(s.file, header[:]); err != nil {
		return Block{}, err
	}
	label := binary.LittleEndian.Uint64(header[:])
	if int64(uint32(label)) > s.largest {
		return Block{}, errDamaged
	}
	data := make([]byte, uint32(label))
	if _, err := io.ReadFull(s.file, data); err != nil {
		return Block{}, err
	}
	if xxh3.HashSeed(data, label) != binary.LittleEndian.Uint64(header[8:]) {
		return Block{}, errDamaged
	}
	return Block{int(label >> 32), data}, nil
}

func (s *spill) close() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

// diskFault does not wrap err, so that a file cut short cannot pass for the end of a run.
func diskFault(err error) error {
	return wire.Errorf(wire.DiskFault, "cannot use a spill file: %v", err).
		Fix("Check the disk that holds the node's directory, and its free space.")
}
