// Command secondary lists the temperatures of each station and month in rising order: a secondary sort.
// It reads lines of "station TAB month TAB temperature", where a temperature is a whole number.
//
//	mrnode run ./cmd/examples/secondary -i readings.tsv
package main

import (
	"errors"
	"iter"
	"strconv"
	"strings"

	"mrnode/mr"
)

func main() { mr.Main(job()) }

func job() mr.Results[string, []byte] {
	readings := mr.Map(mr.Lines(), func(_ *mr.Task, line string, emit mr.Emit[string, int]) error {
		tab := strings.LastIndexByte(line, '\t')
		if tab < 0 {
			return errors.New("want a station, a month and a temperature, separated by tabs")
		}
		temperature, err := strconv.Atoi(line[tab+1:])
		if err != nil {
			return err
		}
		emit(line[:tab], temperature)
		return nil
	})

	var list []byte
	return mr.Reduce(readings.SortValues(), func(_ *mr.Task, stationMonth string, temperatures iter.Seq[int], emit mr.Emit[string, []byte]) error {
		list = list[:0]
		for temperature := range temperatures {
			list = append(strconv.AppendInt(list, int64(temperature), 10), ',')
		}
		emit(stationMonth, list[:len(list)-1])
		return nil
	})
}
