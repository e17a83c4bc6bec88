package wire

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/zeebo/xxh3"
)

// ChunkSize is the length of every chunk of a [Blob] but the last.
const ChunkSize = 4 << 20

// Hash is a chunk's name: the SHA-256 of its bytes.
type Hash [32]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Blob names bytes in the chunk store. A short one may carry its bytes instead.
type Blob struct {
	Size     int64  `msgpack:"size"`
	Chunks   []Hash `msgpack:"chunks,omitempty"`
	Inline   []byte `msgpack:"inline,omitempty"`
	Striping `msgpack:",inline"`
}

// Striping deals a blob's chunks into stripes. The zero value has them all in stripe 0.
type Striping struct {
	First uint64 `msgpack:"first_stripe,omitempty"`
	Run   int    `msgpack:"stripe_run,omitempty"` // chunks in each stripe
}

// StripeRun gives the [Striping.Run] for data of that size in all: stripes as long as the longest
// split, or shorter if there would be too few to spread over the nodes.
func StripeRun(size int64) int {
	const spread, longest = 12, 128 << 20 / ChunkSize
	return int(min(size/(spread*ChunkSize)+1, longest))
}

// Of narrows a blob's owner to the stripe of one of its chunks.
func (s Striping) Of(owner Owner, chunk int) Owner {
	owner.Stripe = s.First
	if s.Run > 0 {
		owner.Stripe += uint64(chunk / s.Run)
	}
	return owner
}

// Purpose decides where a chunk's copies go and how long they stay.
type Purpose uint8

// What chunks are kept for.
const (
	ForControl Purpose = iota // programs and plans: on a majority of the voters, like the log that names them
	ForInput                  // uploaded input: three copies
	ForOutput                 // datasets, and parts that wait for their client: three copies
)

// Owner is whom a chunk belongs to. Chunks are deleted by owner, so none is ever pulled from under another job.
type Owner struct {
	Job     JobID   `msgpack:"job"`
	Purpose Purpose `msgpack:"purpose"`
	Stripe  uint64  `msgpack:"stripe,omitempty"` // chunks of one stripe are kept on the same nodes, for one map to read
}

// Copies is how many nodes keep a chunk of input or output.
const Copies = 3

// Rank orders nodes by their claim to the owner's chunks, by rendezvous hashing: every node arrives at
// the same order, and one that comes or goes displaces no other. The first [Copies] keep them.
func (o Owner) Rank(nodes []NodeID) []NodeID {
	seed := o.seed()
	return slices.SortedFunc(slices.Values(nodes), func(a, b NodeID) int {
		return cmp.Or(cmp.Compare(xxh3.HashStringSeed(string(a), seed), xxh3.HashStringSeed(string(b), seed)), cmp.Compare(a, b))
	})
}

// Holders gives the first [Copies] of [Owner.Rank], without ranking the rest.
func (o Owner) Holders(nodes []NodeID) []NodeID {
	seed := o.seed()
	best, hashes := make([]NodeID, 0, Copies+1), make([]uint64, 0, Copies+1)
	for _, node := range nodes {
		hash := xxh3.HashStringSeed(string(node), seed)
		i := len(best)
		for i > 0 && (hash < hashes[i-1] || hash == hashes[i-1] && node < best[i-1]) {
			i--
		}
		if i < Copies {
			kept := min(len(best)+1, Copies)
			best, hashes = slices.Insert(best, i, node)[:kept], slices.Insert(hashes, i, hash)[:kept]
		}
	}
	return best
}

func (o Owner) seed() uint64 {
	return xxh3.Hash(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(o.Purpose)}, uint64(o.Job)), o.Stripe))
}

// History is how many finished jobs a cluster remembers, with their tasks' logs.
const History = 500

// Retention is the log's word on what nodes must keep. Job IDs only rise, so a job that
// it has not heard of is newer than it and is kept: a stale Retention deletes nothing that is needed.
// The zero value keeps everything.
type Retention struct {
	Next        JobID   `msgpack:"next"`        // the first ID not yet given out
	Working     []JobID `msgpack:"working"`     // sorted: jobs that may still run tasks
	Uncollected []JobID `msgpack:"uncollected"` // sorted: succeeded jobs whose output waits for a client
	Datasets    []JobID `msgpack:"datasets"`    // sorted: the IDs of datasets that exist, or that a working job reads
	Late        []JobID `msgpack:"late"`        // sorted: remembered jobs that are not among the last [History] IDs
}

// KeepsWork reports whether job's program, input, map output and scratch files are still needed.
func (r Retention) KeepsWork(job JobID) bool {
	_, working := slices.BinarySearch(r.Working, job)
	return working || job >= r.Next
}

// KeepsChunks reports whether owner's chunks are still needed.
func (r Retention) KeepsChunks(owner Owner) bool {
	_, uncollected := slices.BinarySearch(r.Uncollected, owner.Job)
	_, dataset := slices.BinarySearch(r.Datasets, owner.Job)
	return r.KeepsWork(owner.Job) || (uncollected || dataset) && owner.Purpose == ForOutput
}

// KeepsLogs reports whether the output of job's task processes is still wanted.
func (r Retention) KeepsLogs(job JobID) bool {
	_, late := slices.BinarySearch(r.Late, job)
	return r.KeepsWork(job) || job+History >= r.Next || late
}
