package runner

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
)

// The built-in counters that only the node can keep.
const (
	localMaps    = "local-maps"  // most of whose input was on their node's own disk
	remoteMaps   = "remote-maps" // the others, including those that read a shared file system or S3
	localBytes   = "local-input-bytes"
	fetchedBytes = "fetched-input-bytes"
	shuffleBytes = "shuffle-bytes" // of map output that reduces read, from this node or another
)

// locality divides the bytes of a split that lie in chunks by where they were found.
type locality struct{ local, fetched int64 }

func (t *attempt) countLocality(spans []span) {
	if t.locality != (locality{}) {
		t.count(localBytes, t.locality.local)
		t.count(fetchedBytes, t.locality.fetched)
	}
	remote := t.locality.fetched
	for _, s := range spans {
		if scheme := t.feeds[s.file.Feed].Location.Scheme; scheme == wire.Shared || scheme == wire.S3 {
			remote += s.length
		}
	}
	if 2*remote > storedSize(spans) {
		t.count(remoteMaps, 1)
	} else {
		t.count(localMaps, 1)
	}
}

// count adds a built-in counter to the outcome's, which stay sorted.
func (t *attempt) count(name string, value int64) {
	counter := wire.Counter{Group: wire.BuiltinCounters, Name: name, Value: value}
	at, found := slices.BinarySearchFunc(t.outcome.Counters, counter, func(a, b wire.Counter) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	if !found {
		t.outcome.Counters = slices.Insert(t.outcome.Counters, at, counter)
	}
}
