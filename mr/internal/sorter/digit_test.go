package sorter

import (
	"math/rand/v2"
	"testing"

	"mrnode/mr/internal/run"
)

func TestADigitKeepsTheOrderAndSplitsItsSpan(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 20_000 {
		differing := (random.Uint64()&random.Uint64() | 1<<63) >> random.IntN(64)
		shared, size := random.Uint64()&^differing, 1+random.IntN(maxDigitBits)
		d, taken := newDigit(differing, size)
		of := func(bits uint64) uint32 { return d.of(&item{prefix: run.Prefix(shared | bits)}) }
		a, b := random.Uint64()&differing, random.Uint64()&differing
		if of(min(a, b)) > of(max(a, b)) || of(0) == of(differing) || taken > size || of(differing) >= 1<<taken {
			t.Fatalf("%+v takes %d of %d bits from %b, and is wrong for %b and %b", d, taken, size, differing, a, b)
		}
	}
}
