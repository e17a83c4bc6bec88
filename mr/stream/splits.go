package stream

import (
	"path"
	"slices"

	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// blockSize is that of HDFS, which bounds a split unless the job asks for larger ones.
const blockSize = 128 << 20

// slack is by how much the last split of a file may exceed the others.
const slack = 1.1

// unreadableSuffixes are those by which Hadoop would pick a codec that mrnode lacks.
var unreadableSuffixes = []string{".snappy", ".lz4", ".lzo", ".lzo_deflate"}

// splitting is what decides the size of a job's splits.
type splitting struct {
	Maps    int64 `msgpack:"maps"`
	MinSize int64 `msgpack:"min_size"`
}

// division has the plan make Hadoop's splits.
func (in input) division(s splitting) engine.Input {
	d := engine.Input{Division: taskwire.Division{OneFile: true, Own: in.Lines == 0, Lines: int(min(in.Lines, 1<<31-1))}}
	d.Division.LargestFirst = in.Lines == 0
	d.FindStarts = func(source engine.Source) ([]int64, error) {
		switch suffix := path.Ext(source.Piece.Name); {
		case slices.Contains(unreadableSuffixes, suffix):
			return nil, wire.Errorf(wire.Invalid, "the codec of %s files is not supported", suffix).Fix(`Decompress the file, as with "hadoop fs -text".`)
		case in.Lines > 0:
			return in.findLines(source)
		}
		return s.findStarts(source.Piece, source.Attempt.Task.InputBytes)
	}
	if in.Delimiter != "" {
		d.Division.Framing = taskwire.Delimiters
		d.FindEnd = func(source engine.Source) (int64, bool) {
			r := lines.Open(source.File, source.Piece, in.options(source))
			defer r.Close()
			return r.FindEnd(source.Piece.FileSize)
		}
	}
	return d
}

// findStarts gives the offsets at which a file's later splits begin, in an input of that size in all.
func (s splitting) findStarts(file taskwire.Piece, total int64) (starts []int64, err error) {
	if wire.CompressionOf(file.Name) != "" {
		return nil, nil
	}
	size := max(s.MinSize, min(total/max(s.Maps, 1), blockSize), 1)
	if file.FileSize/size > wire.MaxMaps {
		return nil, tooManyMaps("Lower mapreduce.job.maps.")
	}
	for offset := int64(0); float64(file.FileSize-offset)/float64(size) > slack; {
		offset += size
		starts = append(starts, offset)
	}
	return starts, nil
}

// findLines gives the offsets at which NLineInputFormat's later splits begin.
func (in input) findLines(source engine.Source) (starts []int64, err error) {
	r := lines.Open(source.File, source.Piece, lines.Options{Format: source.Format(), LoneCR: true})
	defer r.Close()
	for count := int64(0); ; count++ {
		source.Attempt.Alive()
		switch _, ok := r.Next(); {
		case !ok:
			return starts, r.Err()
		case count == 0 || count%in.Lines != 0:
		case wire.CompressionOf(source.Piece.Name) != "":
			return nil, wire.Errorf(wire.Invalid, "NLineInputFormat cannot divide a compressed file").Fix("Decompress it first.")
		case count/in.Lines == wire.MaxMaps:
			return nil, tooManyMaps("Raise mapreduce.input.lineinputformat.linespermap.")
		default:
			starts = append(starts, r.Offset)
		}
	}
}

func tooManyMaps(remedy string) error {
	return wire.Errorf(wire.Invalid, "the input needs more than the %d maps that a job may have", wire.MaxMaps).Fix("%s", remedy)
}

// shifted gives the piece that has the lines of a split. In Hadoop a line that starts where two splits meet
// belongs to the earlier, and in the engine to the later.
func shifted(split taskwire.Piece) taskwire.Piece {
	end := min(split.Offset+split.Length+1, split.FileSize)
	if split.Offset > 0 {
		split.Offset++
	}
	split.Length = end - split.Offset
	return split
}
