package shuffle

import (
	"slices"
	"sync"

	"mrnode/mr/wire/offheap"
)

const (
	pageSize  = 32 << 10
	arenaSize = 4 << 20
)

// memory lends buffers within a budget. Their pages lie outside Go's heap, where the collector would let them
// cost twice their size, and are reused until a job ends.
type memory struct {
	budget int64

	mu     sync.Mutex
	used   int64
	jobs   int
	vacant []*arena // those with free pages
}

// share is the part of the memory that one job may fill. The memory's lock guards it.
type share struct {
	memory      *memory
	limit, used int64
}

func (s *share) setPercent(percent int) {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	s.limit = s.memory.budget * int64(percent) / 100
}

type arena struct {
	mapping []byte
	free    [][]byte
}

type page struct {
	arena *arena
	data  []byte
}

// buffer holds bytes in whole pages, and what is left over in a tail on the heap.
type buffer struct {
	share   *share
	pages   []page
	tail    []byte
	written int64
}

// cost is what a buffer counts against the budget.
func cost(pages, tail int64) int64 { return pages*pageSize + 2*tail }

// allocate returns nil if the budget or the share has no room.
func (s *share) allocate(size int64) *buffer {
	m := s.memory
	pages, tail := size/pageSize, size%pageSize
	if tail > pageSize/2 {
		pages, tail = pages+1, 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.used+cost(pages, tail) > m.budget || s.used+cost(pages, tail) > s.limit {
		return nil
	}
	b := &buffer{share: s, pages: make([]page, 0, pages), tail: make([]byte, tail)}
	for range pages {
		if len(m.vacant) == 0 && m.grow() != nil {
			m.reclaim(b.pages)
			return nil
		}
		a := m.vacant[len(m.vacant)-1]
		b.pages = append(b.pages, page{a, a.free[len(a.free)-1]})
		if a.free = a.free[:len(a.free)-1]; len(a.free) == 0 {
			m.vacant = m.vacant[:len(m.vacant)-1]
		}
	}
	m.used += cost(pages, tail)
	s.used += cost(pages, tail)
	return b
}

func (m *memory) grow() error {
	mapping, err := offheap.Map(arenaSize)
	if err == nil {
		offheap.PreferHugePages(mapping)
		m.vacant = append(m.vacant, &arena{mapping, slices.Collect(slices.Chunk(mapping, pageSize))})
	}
	return err
}

func (m *memory) reclaim(pages []page) {
	for _, p := range pages {
		if len(p.arena.free) == 0 {
			m.vacant = append(m.vacant, p.arena)
		}
		p.arena.free = append(p.arena.free, p.data)
	}
}

// join and leave count the jobs that may want pages again.
func (m *memory) join() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs++
}

func (m *memory) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs--
	m.trim()
}

// trim gives unused arenas back to the system, in the background since that takes a while.
func (m *memory) trim() {
	m.vacant = slices.DeleteFunc(m.vacant, func(a *arena) bool {
		unused := len(a.free) == arenaSize/pageSize
		if unused {
			go offheap.Unmap(a.mapping)
		}
		return unused
	})
}

// free does nothing to a nil buffer.
func (b *buffer) free() {
	if b == nil {
		return
	}
	m := b.share.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	freed := cost(int64(len(b.pages)), int64(len(b.tail)))
	m.used, b.share.used = m.used-freed, b.share.used-freed
	m.reclaim(b.pages)
	b.pages, b.tail = nil, nil
	if m.jobs == 0 {
		m.trim()
	}
}

// from gives the bytes between offset and the end of its page.
func (b *buffer) from(offset int64) []byte {
	if i := offset / pageSize; i < int64(len(b.pages)) {
		return b.pages[i].data[offset%pageSize:]
	}
	return b.tail[offset%pageSize:]
}

func (b *buffer) write(data []byte) {
	for len(data) > 0 {
		n := copy(b.from(b.written), data)
		data, b.written = data[n:], b.written+int64(n)
	}
}

// view gives a range of the bytes, in place if they lie together and otherwise in buf.
func (b *buffer) view(offset int64, size int, buf *[]byte) []byte {
	if size > 0 && size <= len(b.from(offset)) {
		return b.from(offset)[:size]
	}
	*buf = slices.Grow((*buf)[:0], size)[:size]
	for rest := *buf; len(rest) > 0; {
		n := copy(rest, b.from(offset))
		rest, offset = rest[n:], offset+int64(n)
	}
	return *buf
}
