package replica

import (
	"context"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
	"mrnode/store"
)

// prune deletes those of the chunks that belong to a dataset and are not in its index, as a losing attempt's may be.
// The log names that index and it never changes, so even a stale word on it is true. In any doubt a chunk stays.
func (s *Service) prune(chunks []store.Chunk) {
	s.mu.Lock()
	layout := s.layout
	s.mu.Unlock()
	held := map[wire.JobID][]store.Chunk{}
	for _, c := range chunks {
		if c.Owner.Purpose == wire.ForOutput && !layout.Retention.KeepsWork(c.Owner.Job) {
			held[c.Owner.Job] = append(held[c.Owner.Job], c)
		}
	}
	if len(held) == 0 {
		return
	}
	for _, dataset := range s.datasets(layout) {
		if len(held[dataset.ID]) == 0 {
			continue
		}
		index, err := blob.LoadIndex(s.ctx, s, dataset)
		if err != nil {
			continue
		}
		used := usedChunks(dataset, index)
		for _, c := range held[dataset.ID] {
			if !used[c.Hash] {
				_ = s.config.Store.DropChunk(c) // a failing disk shows as the store's trouble
			}
		}
	}
}

// datasets asks the voters in turn, and gives none if none answers.
func (s *Service) datasets(layout Layout) []wire.Dataset {
	for _, voter := range layout.Voters {
		ctx, cancel := context.WithTimeout(s.ctx, transferLimit*s.config.Patience)
		datasets, err := rpc.Datasets.Call(ctx, s.config.Peers, string(voter), rpc.None{})
		if cancel(); err == nil {
			return datasets
		}
	}
	return nil
}

func usedChunks(dataset wire.Dataset, index blob.Index) map[wire.Hash]bool {
	used := map[wire.Hash]bool{}
	for _, pack := range slices.Concat(index.Packs, index.Extras, []wire.Pack{{Data: dataset.Index}}) {
		for _, hash := range pack.Data.Chunks {
			used[hash] = true
		}
	}
	return used
}
