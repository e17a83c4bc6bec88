package store

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// A chunk's file is chunks/JOB-PURPOSE/STRIPE-HASH. It holds the chunk's bytes, then a trailer: their length (4 bytes),
// the format's version (4) and an xxh3 (8) of all that and of the chunk's name.
const (
	chunkVersion  = 1
	trailerSize   = 16
	partialPrefix = "partial-"
)

func (s *Store) ownerDir(owner wire.Owner) string {
	return filepath.Join(s.chunkDir, fmt.Sprintf("%d-%d", owner.Job, owner.Purpose))
}

func (s *Store) chunkPath(c Chunk) string { return filepath.Join(s.ownerDir(c.Owner), c.fileName()) }

func (c Chunk) fileName() string { return fmt.Sprintf("%x-%s", c.Owner.Stripe, c.Hash) }

func parseChunk(owner wire.Owner, fileName string) (Chunk, bool) {
	stripe, name, _ := strings.Cut(fileName, "-")
	var stripeErr error
	owner.Stripe, stripeErr = strconv.ParseUint(stripe, 16, 64)
	hash, hashErr := hex.DecodeString(name)
	if stripeErr != nil || hashErr != nil || len(hash) != len(wire.Hash{}) {
		return Chunk{}, false
	}
	return Chunk{owner, wire.Hash(hash)}, true
}

// trailer ends a chunk whose bytes have been written to sum.
func trailer(sum *xxh3.Hasher, hash wire.Hash, length, version uint32) []byte {
	fields := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, length), version)
	_, _ = sum.Write(append(hash[:], fields...)) // hashing cannot fail
	return binary.BigEndian.AppendUint64(fields, sum.Sum64())
}

var errDamaged = errors.New("it fails its checksum")

// Recheck checks a file from [Store.OpenChunk] or [Store.Lend] again. Whoever has read from one may
// have had its pages from the disk anew, after the first check.
func Recheck(file *os.File, c Chunk) error {
	if err := checkChunk(file, c, nil); err != nil {
		return fmt.Errorf("%s was damaged while it was being read: %w", c, err)
	}
	return nil
}

// checkChunk reads a chunk's file without moving its offset, and adds the bytes to keep unless that is nil.
func checkChunk(file *os.File, c Chunk, keep *bytes.Buffer) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	length := info.Size() - trailerSize
	if length < 0 || length > wire.ChunkSize {
		return errDamaged
	}
	sum := xxh3.New()
	sink := io.Writer(sum)
	if keep != nil {
		keep.Grow(int(length))
		sink = io.MultiWriter(sum, keep)
	}
	found := make([]byte, trailerSize)
	if _, err = io.Copy(sink, io.NewSectionReader(file, 0, length)); err == nil {
		_, err = file.ReadAt(found, length)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	version := binary.BigEndian.Uint32(found[4:])
	if !bytes.Equal(found, trailer(sum, c.Hash, uint32(length), version)) {
		return errDamaged
	}
	if version != chunkVersion {
		return wire.Errorf(wire.Invalid, "%s has format %d, and this mrnode reads only format %d", file.Name(), version, chunkVersion).
			Fix("Run the version of mrnode that wrote it.")
	}
	return nil
}
