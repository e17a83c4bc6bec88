package runner

import (
	"cmp"
	"slices"
	"sort"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

// share is files that the same nodes can read, and their splits.
type share struct {
	Files  []location.File `msgpack:"files"`
	Bounds []int64         `msgpack:"bounds"` // with the files end to end, split i is from Bounds[i] to Bounds[i+1]

	layout layout // of Files
}

func (s *share) layOut() {
	s.layout = newLayout(s.Files)
}

func (s *share) bounds(split int) (from, to int64) { return s.Bounds[split], s.Bounds[split+1] }

// stretch is consecutive maps that read consecutive splits of one share.
type stretch struct {
	Node  string `msgpack:"node"`  // whose share; empty for the common one
	Group int    `msgpack:"group"` // see [groups]
	Split int    `msgpack:"split"` // the first
	Maps  int    `msgpack:"maps"`
	First int    `msgpack:"first"` // map
}

// groups numbers each of a stage's feeds by its group: neighbours of one source that are all nodes' own files, or all not.
// Maps go group by group and then node by node, so that input keeps the order in which it was named.
func groups(feeds []wire.Feed) []int {
	numbers := make([]int, len(feeds))
	for i := 1; i < len(numbers); i++ {
		if numbers[i] = numbers[i-1]; feeds[i].Source != feeds[i-1].Source || isOwn(feeds[i]) != isOwn(feeds[i-1]) {
			numbers[i]++
		}
	}
	return numbers
}

func isOwn(feed wire.Feed) bool { return feed.Location.Scheme == wire.Each }

// groupStarts gives the positions at which the files of another group begin.
func (l layout) groupStarts(feeds []wire.Feed) []int64 {
	group := groups(feeds)
	var starts []int64
	for i := 1; i < len(l.files); i++ {
		if group[l.files[i].Feed] != group[l.files[i-1].Feed] {
			starts = append(starts, l.starts[i])
		}
	}
	return starts
}

// stretches gives a stretch for each group with files in the share. They have yet to be arranged.
func (s *share) stretches(feeds []wire.Feed, node string) []stretch {
	groupOf := groups(feeds)
	var stretches []stretch
	for split, from := range s.Bounds[:len(s.Bounds)-1] {
		if group := groupOf[s.Files[s.layout.fileAt(from)].Feed]; split == 0 || group != stretches[len(stretches)-1].Group {
			stretches = append(stretches, stretch{Node: node, Group: group, Split: split})
		}
		stretches[len(stretches)-1].Maps++
	}
	return stretches
}

// largestFirst gives a stretch for each split of the common share, in a group that ranks it by its size in bytes.
func (s *share) largestFirst() []stretch {
	stretches, sizes := make([]stretch, len(s.Bounds)-1), make([]int64, len(s.Bounds)-1)
	for split := range stretches {
		stretches[split], sizes[split] = stretch{Split: split, Maps: 1}, storedSize(s.layout.spans(s.bounds(split)))
	}
	slices.SortStableFunc(stretches, func(a, b stretch) int { return cmp.Compare(sizes[b.Split], sizes[a.Split]) })
	for rank := range stretches {
		stretches[rank].Group = rank
	}
	return stretches
}

// arrange puts stretches in order and numbers their maps.
func arrange(stretches []stretch) (arranged []stretch, maps int) {
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Node, b.Node)) })
	for i := range stretches {
		stretches[i].First = maps
		maps += stretches[i].Maps
	}
	return stretches, maps
}

func (d *detail) stretchOf(mapIndex int) stretch {
	return d.Stretches[sort.Search(len(d.Stretches), func(i int) bool { return d.Stretches[i].First > mapIndex })-1]
}

// places says where each map's input lies, in as few entries as that takes.
func (d *detail) places(stripes stripes) []wire.Place {
	var places []wire.Place
	var last wire.Place
	add := func(p wire.Place) {
		sameOwner := p.Owner == last.Owner || p.Owner != nil && last.Owner != nil && *p.Owner == *last.Owner
		if p.Node != last.Node || !sameOwner {
			places, last = append(places, p), p
		}
	}
	for _, s := range d.Stretches {
		if s.Node != "" {
			add(wire.Place{First: s.First, Node: s.Node})
			continue
		}
		for i := range s.Maps {
			add(wire.Place{First: s.First + i, Owner: stripes.holdingMost(d.Common.layout.spans(d.Common.bounds(s.Split + i)))})
		}
	}
	return places
}

// stripes are those of a stage's feeds that lie in the chunk store, by their index.
type stripes map[int]location.Striped

// walk calls visit with each part of a span that lies in one stripe, if the span lies in stripes at all.
func (s stripes) walk(sp span, visit func(owner wire.Owner, offset, length int64)) {
	input := s[sp.file.Feed]
	for offset, end := sp.offset, sp.offset+sp.length; input != nil && offset < end; {
		owner, room := input.Stripe(sp.file, offset)
		length := min(room, end-offset)
		visit(owner, offset, length)
		offset += length
	}
}

// starts gives the positions at which another stripe begins, except those that would make a split too small to be worth a map.
func (s stripes) starts(l layout) []int64 {
	var starts []int64
	var current wire.Owner
	var previous int64
	for i, f := range l.files {
		s.walk(span{f, 0, f.Size}, func(owner wire.Owner, offset, _ int64) {
			if at := l.starts[i] + offset; owner != current && at-previous >= minSplit && l.size()-at >= minSplit {
				starts, previous = append(starts, at), at
			}
			current = owner
		})
	}
	return starts
}

// holdingMost gives the stripe that holds the most of some spans, or nil if none holds any.
func (s stripes) holdingMost(spans []span) *wire.Owner {
	held := map[wire.Owner]int64{}
	var most *wire.Owner
	for _, sp := range spans {
		s.walk(sp, func(owner wire.Owner, _, length int64) {
			if held[owner] += length; most == nil || held[owner] > held[*most] {
				most = new(owner)
			}
		})
	}
	return most
}
