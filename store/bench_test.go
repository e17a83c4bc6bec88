package store

import (
	"sync"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// benchmarkJob has two writers store maps, two readers read them all back, and the store close.
func benchmarkJob(b *testing.B, maps, partitions, blockSize int) {
	block := make([]byte, blockSize)
	var phases [3]time.Duration
	inTwo := func(phase int, f func(half int)) {
		start := time.Now()
		var halves sync.WaitGroup
		for half := range 2 {
			halves.Go(func() { f(half) })
		}
		halves.Wait()
		phases[phase] += time.Since(start)
	}
	b.SetBytes(int64(maps * partitions * blockSize))
	for b.Loop() {
		s, err := Open(b.TempDir(), Options{Scratch: true})
		if err != nil {
			b.Fatal(err)
		}
		outputs := make([]*Output, maps)
		inTwo(0, func(half int) {
			for m := half; m < maps; m += 2 {
				w, _ := s.CreateMap(1, m)
				for p := range partitions {
					_ = w.Put(p, block) // Commit reports it
				}
				digest, err := w.Commit()
				if err != nil {
					b.Error(err)
				}
				outputs[m], _ = s.Find(wire.MapOutput{Job: 1, Map: m, Digest: digest})
			}
		})
		inTwo(1, func(half int) {
			buf := make([]byte, blockSize)
			for p := half; p < partitions; p += 2 {
				for _, o := range outputs {
					if _, err := o.Read(p, buf); err != nil {
						b.Error(err)
					}
				}
			}
		})
		start := time.Now()
		if err := s.Close(); err != nil {
			b.Fatal(err)
		}
		phases[2] += time.Since(start)
	}
	for i, unit := range []string{"write-ms", "read-ms", "close-ms"} {
		b.ReportMetric(phases[i].Seconds()*1000/float64(b.N), unit)
	}
}

func BenchmarkGigabyteJob(b *testing.B) { benchmarkJob(b, 16, 256, taskwire.BlockSize) }
func BenchmarkKilobyteJob(b *testing.B) { benchmarkJob(b, 1, 1, 1<<10) }
func BenchmarkTinyBlocks(b *testing.B)  { benchmarkJob(b, 200, 1000, 100) }
