package codec

import (
	"encoding/binary"
	"strings"
	"time"
)

const (
	instantSize = 12
	offsetSize  = 4
	maxZones    = 4096 // that are remembered
)

// appendTime writes the seconds since the year 1 and the nanoseconds. Then comes isNil for UTC, or else hasMore,
// the offset in seconds, and as texts the zone's abbreviation and the name of its location.
func appendTime(out []byte, t time.Time, withZone bool) []byte {
	out = binary.BigEndian.AppendUint64(out, uint64(t.Unix()-time.Time{}.Unix())^1<<63)
	out = binary.BigEndian.AppendUint32(out, uint32(t.Nanosecond()))
	if !withZone || t.Location() == time.UTC {
		return append(out, isNil)
	}
	abbreviation, offset := t.Zone()
	out = binary.BigEndian.AppendUint32(append(out, hasMore), uint32(offset))
	return appendEscaped(appendEscaped(out, abbreviation), t.Location().String())
}

// zones remembers zones by their encodings.
type zones map[string]zone

type zone struct {
	abbreviation string
	offset       int
	fixed        *time.Location
	named        *time.Location // with its rules for other dates; nil if this machine does not have it
}

// cutTime undoes [appendTime]. The time reads the same whatever this machine's own zone and database are.
func (z *zones) cutTime(data string) (t time.Time, rest string) {
	t = time.Unix(int64(bigEndian(data[:8])^1<<63)+time.Time{}.Unix(), int64(bigEndian(data[8:instantSize])))
	marker, data := data[instantSize], data[instantSize+1:]
	if marker == isNil {
		return t.UTC(), data
	}
	abbreviation, rest, _ := strings.Cut(data[offsetSize:], "\x00")
	name, rest, _ := strings.Cut(rest, "\x00")
	encoded := data[:len(data)-len(rest)]
	known, ok := (*z)[encoded]
	if !ok {
		known = loadZone(string(appendUnescaped(nil, abbreviation)), string(appendUnescaped(nil, name)), int(int32(bigEndian(data[:offsetSize]))))
		if *z == nil || len(*z) == maxZones {
			*z = zones{}
		}
		(*z)[strings.Clone(encoded)] = known
	}
	if known.named != nil {
		if abbreviation, offset := t.In(known.named).Zone(); abbreviation == known.abbreviation && offset == known.offset {
			return t.In(known.named), rest
		}
	}
	return t.In(known.fixed), rest
}

func loadZone(abbreviation, name string, offset int) zone {
	z := zone{abbreviation: abbreviation, offset: offset, fixed: time.FixedZone(abbreviation, offset)}
	if name != abbreviation { // or it was a fixed zone
		z.named, _ = time.LoadLocation(name) // the fixed one will do
	}
	return z
}
