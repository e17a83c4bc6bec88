// Command model has the jobs that measure what the parts of the programming model cost. "--set job=NAME" picks one.
// All but the last two read lines of "station TAB yyyy-mm TAB temperature".
package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"mrnode/mr"
)

type results = mr.Results[string, []byte]

func main() {
	mr.Main(mr.WithParams(func(p *mr.Params) results {
		jobs := map[string]results{
			"structs": structs(), "packed": packed(), "comparators": comparators(),
			"one-key": oneKey(seeds()), "one-key-sorted": oneKey(seeds().SortValues()),
		}
		job, ok := jobs[p.String("job", "", "the name of the job")]
		p.Check(ok, "there is no such job")
		return job
	}))
}

type reading struct {
	Station, Month string
	Temperature    int
}

func readings[K, V any](f func(reading, mr.Emit[K, V])) mr.Pairs[K, V] {
	return mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[K, V]) error {
		station, rest, _ := strings.Cut(line, "\t")
		month, rest, _ := strings.Cut(rest, "\t")
		temperature, err := strconv.Atoi(rest)
		if err != nil || len(station) != len("st00000") || len(month) != len("yyyy-mm") {
			return errors.New("this is not a reading")
		}
		f(reading{station, month, temperature}, emit)
		return nil
	})
}

func digits(text string) (n int32) {
	for i := range len(text) {
		n = 10*n + int32(text[i]-'0')
	}
	return n
}

type place struct {
	Station     int32
	Year, Month int16
}

type moments struct {
	Count        int32
	Sum, Squares int64
}

func (r reading) split() (place, moments) {
	t := int64(r.Temperature)
	return place{digits(r.Station[2:]), int16(digits(r.Month[:4])), int16(digits(r.Month[5:]))}, moments{1, t, t * t}
}

func (m *moments) add(other moments) {
	m.Count, m.Sum, m.Squares = m.Count+other.Count, m.Sum+other.Sum, m.Squares+other.Squares
}

// structs has no combiner, so that every pair is encoded, sorted and decoded.
func structs() results {
	pairs := readings(func(r reading, emit mr.Emit[place, moments]) { emit(r.split()) })
	return mr.Reduce(pairs, func(_ *mr.Task, p place, values iter.Seq[moments], emit mr.Emit[string, []byte]) error {
		var total moments
		for m := range values {
			total.add(m)
		}
		emit(fmt.Sprint(p), fmt.Append(nil, total))
		return nil
	})
}

// packed is structs with its encodings written by hand.
func packed() results {
	order := binary.BigEndian
	var key, value []byte
	pairs := readings(func(r reading, emit mr.Emit[[]byte, []byte]) {
		p, m := r.split()
		key = order.AppendUint16(order.AppendUint16(order.AppendUint32(key[:0], uint32(p.Station)), uint16(p.Year)), uint16(p.Month))
		value = order.AppendUint64(order.AppendUint64(order.AppendUint32(value[:0], uint32(m.Count)), uint64(m.Sum)), uint64(m.Squares))
		emit(key, value)
	})
	return mr.Reduce(pairs, func(_ *mr.Task, k []byte, values iter.Seq[[]byte], emit mr.Emit[string, []byte]) error {
		var total moments
		for v := range values {
			total.add(moments{int32(order.Uint32(v)), int64(order.Uint64(v[4:])), int64(order.Uint64(v[12:]))})
		}
		emit(fmt.Sprint(place{int32(order.Uint32(k)), int16(order.Uint16(k[4:])), int16(order.Uint16(k[6:]))}), fmt.Append(nil, total))
		return nil
	})
}

type composite struct {
	StationMonth string
	Temperature  int
}

// comparators reads and writes as the example "secondary" does. Its groups fall, and the temperatures within each rise.
func comparators() results {
	pairs := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[composite, int]) error {
		tab := strings.LastIndexByte(line, '\t')
		temperature, err := strconv.Atoi(line[tab+1:])
		if err == nil {
			emit(composite{line[:tab], temperature}, temperature)
		}
		return err
	}).
		OrderFunc(func(a, b composite) int {
			return cmp.Or(strings.Compare(b.StationMonth, a.StationMonth), cmp.Compare(a.Temperature, b.Temperature))
		}).
		GroupFunc(func(a, b composite) bool { return a.StationMonth == b.StationMonth }).
		PartitionFunc(func(key composite, reducers int) int {
			return int(xxh3.HashString(key.StationMonth) % uint64(reducers))
		})
	var list []byte
	return mr.Reduce(pairs, func(_ *mr.Task, first composite, temperatures iter.Seq[int], emit mr.Emit[string, []byte]) error {
		list = list[:0]
		for temperature := range temperatures {
			list = append(strconv.AppendInt(list, int64(temperature), 10), ',')
		}
		emit(first.StationMonth, list[:len(list)-1])
		return nil
	})
}

// seeds reads lines of "first count", and emits a scrambled number for each of that range.
func seeds() mr.Pairs[string, uint64] {
	return mr.Map(mr.NLines(1), func(_ *mr.Task, line string, emit mr.Emit[string, uint64]) error {
		var first, count uint64
		if _, err := fmt.Sscan(line, &first, &count); err != nil {
			return err
		}
		for i := range count {
			emit("all", (first+i)*0x9e3779b97f4a7c15)
		}
		return nil
	})
}

// oneKey writes how many values there are, and whether they came in order.
func oneKey(pairs mr.Pairs[string, uint64]) results {
	return mr.Reduce(pairs, func(_ *mr.Task, key string, values iter.Seq[uint64], emit mr.Emit[string, []byte]) error {
		var count, last uint64
		sorted := true
		for v := range values {
			count, last, sorted = count+1, v, sorted && v >= last
		}
		emit(key, fmt.Append(nil, count, sorted))
		return nil
	})
}
