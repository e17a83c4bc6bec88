package codec

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
)

// checkKeys counts keys by their encodings, and prints them in the order of those.
func checkKeys[K any](t *testing.T, want string, keys ...K) {
	t.Helper()
	c, err := For[K](KeyRole)
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, k := range keys {
		counts[strings.Clone(c.Key(k))]++
	}
	var got []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		got = append(got, fmt.Sprintf("%s:%d", c.Append(nil, c.FromKey(key)), counts[key]))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%T: got %q, want %q", keys, got, want)
	}
}

func TestSimpleKeysSortNaturally(t *testing.T) {
	type celsius int8
	minusZero, inf := math.Copysign(0, -1), math.Inf(1)
	checkKeys(t, "-2147483648:1 -1:1 0:1 256:1", 256, -1, 0, math.MinInt32)
	checkKeys[int64](t, "-9223372036854775808:1 9223372036854775807:1", math.MaxInt64, math.MinInt64)
	checkKeys[celsius](t, "-128:1 5:2", 5, -128, 5)
	checkKeys[int32](t, "-7:1 7:1", 7, -7)
	checkKeys[uint64](t, "1:1 18446744073709551615:1", math.MaxUint64, 1)
	checkKeys(t, "NaN:2 -Inf:1 -1.5:1 0:2 1e-09:1 1000000:1 +Inf:1", inf, 1e6, 0, math.NaN(), minusZero, -math.NaN(), -1.5, 1e-9, -inf)
	checkKeys(t, "NaN:1 -0.1:1 0:2 2:1", 2, float32(minusZero), 0, -0.1, float32(math.NaN()))
	checkKeys(t, "false:1 true:2", true, false, true)
	checkKeys(t, ":2 a:1 \xff:1", []byte("\xff"), nil, []byte("a"), []byte{})
	checkKeys(t, ":2", struct{}{}, struct{}{})
}
