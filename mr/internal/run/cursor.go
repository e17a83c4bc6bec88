package run

import (
	"errors"
	"fmt"
	"io"
	"math"

	"mrnode/mr/internal/prefetch"
	"mrnode/mr/wire/taskwire"
)

// ended is the partition of a cursor that has no more blocks.
const ended = math.MaxInt

// keyPage is the most memory that a cursor takes at a time for the keys of an abridged block.
const keyPage = 4 << 10

// cursor is a place in one run.
type cursor struct {
	key       string
	values    Values
	rest      string // of the block
	partition int
	abridged  bool
	scanning  bool   // the order of keys does not matter
	page      []byte // of restored keys
	next      func() (Block, error)
}

// fetch moves to the start of the next block.
func (c *cursor) fetch() error {
	*c = cursor{next: c.next, partition: ended}
	block, err := c.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	}
	return c.enter(block)
}

func noMoreBlocks() (Block, error) { return Block{}, io.EOF }

// appendCursors starts to read a run, or each of the runs for which a sheaf stands.
func appendCursors(cursors []cursor, r Run) ([]cursor, error) {
	first, err := r.Next()
	if errors.Is(err, io.EOF) {
		return cursors, nil
	} else if err != nil {
		return cursors, err
	}
	for data := range taskwire.Unbind(first.Data) {
		c := cursor{next: noMoreBlocks}
		if err := c.enter(Block{first.Partition, data}); err != nil {
			return cursors, err
		}
		cursors = append(cursors, c)
	}
	cursors[len(cursors)-1].next = r.Next
	return cursors, nil
}

func (c *cursor) enter(block Block) error {
	switch {
	case len(block.Data) < 2:
		return errMalformed
	case block.Data[0] < version || block.Data[0] > unsortedVersion:
		return fmt.Errorf("a block of map output has format %d, and this program reads formats %d to %d", block.Data[0], version, unsortedVersion)
	case block.Data[0] == unsortedVersion && !c.scanning:
		return errors.New("a block of map output is not sorted")
	}
	c.partition, c.abridged, c.rest = block.Partition, block.Data[0] == abridgedVersion, View(block.Data[1:])
	return nil
}

// parse moves to the next group of the block.
func (c *cursor) parse(width Width) (_ Prefix, ok bool) {
	if !c.abridged {
		c.key, c.values, c.rest, ok = width.CutGroup(c.rest)
		return PrefixOf(c.key), ok
	}
	if len(c.rest) < 2 {
		return 0, false
	}
	shared, tail := int(c.rest[0]), ""
	if tail, c.values, c.rest, ok = width.CutGroup(c.rest[1:]); !ok || shared > len(c.key) {
		return 0, false
	}
	c.restoreKey(shared, tail)
	return undecided, true
}

var nextLines = []uint32{128, 192}

// prefetch asks for what the cursor will soon come to. A merge reads too many blocks at once for the processor to foresee that.
func (c *cursor) prefetch() {
	if len(c.rest) > 192 {
		prefetch.Each(bytesOf(c.rest), nextLines)
	}
}

// restoreKey makes the next key from the start of the current one and a tail.
func (c *cursor) restoreKey(shared int, tail string) {
	if shared == 0 {
		c.key = tail
		return
	}
	size, used := shared+len(tail), len(c.page)
	if cap(c.page)-used < size {
		// The cursors of a sheaf are many, and their blocks short.
		c.page, used = make([]byte, 0, max(size, min(keyPage, 2*len(c.rest)))), 0
	}
	c.page = c.page[:used+size]
	key := c.page[used:]
	copy(key, c.key[:shared])
	copy(key[shared:], tail)
	c.key = View(key)
}
