// Package format shows the files that jobs read and write.
package format

import (
	"bufio"
	"errors"
	"io"
	"math"

	"mrnode/mr/internal/compress"
	"mrnode/mr/internal/pairfile"
	"mrnode/mr/wire"
)

// CopyAsText copies a file to w. It is decompressed if its name says that it is compressed, and mrnode's binary
// format becomes the lines that the job would have written as text. Anything else is copied as it is.
// If the file is damaged, the error names it.
func CopyAsText(w io.Writer, name string, r io.Reader) error {
	if c := wire.CompressionOf(name); c != "" {
		text := compress.NewReader(c, r)
		defer text.Close()
		r = text
	}
	err := copyContent(w, bufio.NewReader(r))
	if worded, ok := errors.AsType[*wire.Error](err); ok && worded.Code == wire.Invalid {
		return wire.Errorf(wire.Invalid, "cannot read %q: %s", name, worded.Message).Fix("%s", worded.Remedy)
	}
	return err
}

func copyContent(w io.Writer, r *bufio.Reader) error {
	start, err := r.Peek(len(pairfile.Signature))
	switch {
	case string(start) == pairfile.Signature:
		return copyPairs(w, pairfile.NewReader(r, 0, math.MaxInt64, wire.LargestRecordLimit))
	case err == nil || errors.Is(err, io.EOF):
		_, err = r.WriteTo(w)
	}
	return err
}

func copyPairs(w io.Writer, pairs *pairfile.Reader) error {
	out := bufio.NewWriterSize(w, 64<<10)
	keys, values := pairs.Types.Key, pairs.Types.Value
	for key, value, ok := pairs.Next(); ok; key, value, ok = pairs.Next() {
		if !keys.Fits(key) || !values.Fits(value) {
			return wire.Errorf(wire.Invalid, "the binary file is corrupt: the pair at offset %d does not have the file's types", pairs.Start()).
				Fix("Run the job that wrote it again.")
		}
		line := keys.Append(out.AvailableBuffer(), key)
		if values.Columns() > 0 {
			line = values.Append(append(line, '\t'), value)
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return pairs.Err()
}
