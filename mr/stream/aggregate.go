package stream

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// An aggregator folds a key's values. Unless it is the final one, what it emits can be folded again.
type aggregator func(values iter.Seq[string], final bool, emit func(string)) error

// aggregatorOf gives the aggregator that a key of the form Type:name asks for.
func aggregatorOf(key string) (aggregator, error) {
	kind, _, named := strings.Cut(key, ":")
	if !named {
		kind = ""
	}
	switch strings.ToLower(kind) {
	case "longvaluesum":
		return foldLongs(0, func(a, b int64) int64 { return a + b }), nil
	case "longvaluemax":
		return foldLongs(math.MinInt64, func(a, b int64) int64 { return max(a, b) }), nil
	case "longvaluemin":
		return foldLongs(math.MaxInt64, func(a, b int64) int64 { return min(a, b) }), nil
	case "stringvaluemax":
		return pickString(1), nil
	case "stringvaluemin":
		return pickString(-1), nil
	case "doublevaluesum":
		return sumDoubles, nil
	case "uniqvaluecount":
		return countDistinct, nil
	case "valuehistogram":
		return histogram, nil
	}
	return nil, fmt.Errorf("aggregate takes keys such as LongValueSum:NAME, and %.100q is none; the other types are "+
		"LongValueMax, LongValueMin, StringValueMax, StringValueMin, DoubleValueSum, UniqValueCount and ValueHistogram", key)
}

// aggregateName is what the output has of a key.
func aggregateName(key string) string {
	_, name, _ := strings.Cut(key, ":")
	return asString(name)
}

func parseLong(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("aggregate needs a whole number of 64 bits, and got %.100q", text)
	}
	return n, nil
}

func foldLongs(start int64, fold func(a, b int64) int64) aggregator {
	return func(values iter.Seq[string], _ bool, emit func(string)) error {
		result := start
		for value := range values {
			n, err := parseLong(value)
			if err != nil {
				return err
			}
			result = fold(result, n)
		}
		emit(strconv.FormatInt(result, 10))
		return nil
	}
}

// pickString keeps the value that compares to all others with that sign.
func pickString(sign int) aggregator {
	return func(values iter.Seq[string], _ bool, emit func(string)) error {
		best, found := "", false
		for value := range values {
			if value = asString(value); !found || compareStrings(value, best) == sign {
				best, found = strings.Clone(value), true
			}
		}
		emit(best)
		return nil
	}
}

func sumDoubles(values iter.Seq[string], _ bool, emit func(string)) error {
	var sum float64
	for value := range values {
		x, ok := parseDouble(value)
		if !ok {
			return fmt.Errorf("aggregate needs a number, and got %.100q", value)
		}
		sum += x
	}
	emit(formatDouble(sum))
	return nil
}

// tally counts items, which it copies. The counts are pointers because assigning to a map replaces the key too.
type tally map[string]*int64

func (t tally) add(item string, n int64) {
	item = asString(item)
	count := t[item]
	if count == nil {
		count = new(int64)
		t[strings.Clone(item)] = count
	}
	*count += n
}

// items are sorted, so that a map gives the same bytes each time that it runs.
func (t tally) items() []string { return slices.Sorted(maps.Keys(t)) }

func countDistinct(values iter.Seq[string], final bool, emit func(string)) error {
	seen := tally{}
	for value := range values {
		seen.add(value, 1)
	}
	if final {
		emit(strconv.Itoa(len(seen)))
		return nil
	}
	for _, item := range seen.items() {
		emit(item)
	}
	return nil
}

func histogram(values iter.Seq[string], final bool, emit func(string)) (err error) {
	seen := tally{}
	for item := range values {
		n := int64(1)
		if tab := strings.LastIndexByte(item, '\t'); tab >= 0 {
			if n, err = parseLong(item[tab+1:]); err != nil {
				return err
			}
			item = item[:tab]
		}
		seen.add(item, n)
	}
	if final {
		emit(seen.summary())
		return nil
	}
	for _, item := range seen.items() {
		emit(item + "\t" + strconv.FormatInt(*seen[item], 10))
	}
	return nil
}

// summary gives how many items there are, then the least, median, greatest, mean and deviation of their counts.
func (t tally) summary() string {
	counts := make([]int64, 0, len(t))
	var total int64
	for _, count := range t {
		counts, total = append(counts, *count), total+*count
	}
	slices.Sort(counts)
	n := len(counts)
	mean, squares := float64(total)/float64(n), 0.0
	for _, count := range counts {
		distance := float64(count) - mean
		squares += float64(distance * distance) // the conversion forbids fusing, which would round otherwise than Java
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t%s", n, counts[0], counts[n/2], counts[n-1],
		formatDouble(mean), formatDouble(math.Sqrt(squares/float64(n))))
}
