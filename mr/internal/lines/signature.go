package lines

import (
	"strings"

	"mrnode/mr/wire"
)

// longestSignature is how much of a file's start [checkText] looks at.
const longestSignature = 265

const convert = "Convert it to plain UTF-8 text, or leave it out of the input. A shell job with --raw, or mr.WholeFiles, reads any bytes."

// unreadable are the signatures of files that hold text, but would give nonsense if they were cut into lines.
var unreadable = []struct {
	at                        int
	signature, format, remedy string
}{
	{0, "\xff\xfe\x00\x00", "the UTF-32", convert},
	{0, "\x00\x00\xfe\xff", "the UTF-32", convert},
	{0, "\x1f\x8b\x08", "the gzip", "End its name in .gz, and see that it is compressed only once."},
	{0, "\x28\xb5\x2f\xfd", "the zstd", "End its name in .zst, and see that it is compressed only once."},
	{4, "1AY&SY", "the bzip2", "End its name in .bz2, and see that it is compressed only once."},
	{0, "\xfd7zXZ\x00", "the xz", convert},
	{0, "\x04\x22\x4d\x18", "the LZ4", convert},
	{0, "\x89LZO\x00", "the LZO", convert},
	{0, "\xff\x06\x00\x00sNaPpY", "the Snappy", convert},
	{0, "PK\x03\x04", "the zip", convert},
	{0, "7z\xbc\xaf\x27\x1c", "the 7z", convert},
	{257, "ustar\x0000", "the tar", convert},
	{257, "ustar  \x00", "the tar", convert},
	{0, "PAR1\x15", "the Parquet", convert},
	{0, "Obj\x01", "the Avro", convert},
	{0, "SEQ\x06", "Hadoop's SequenceFile", convert},
	{0, "\x89MRB", "mrnode's binary", "Read it with mr.Binary, or leave it out of the input."},
}

// checkText looks at the start of a file.
func checkText(start string) error {
	for _, u := range unreadable {
		if len(start) > u.at && strings.HasPrefix(start[u.at:], u.signature) {
			return wire.Errorf(wire.Invalid, "the file is in %s format, and the job reads it as text", u.format).Fix("%s", u.remedy)
		}
	}
	return nil
}
