package client

import (
	"bytes"
	"io"
	"path"
	"regexp"

	"mrnode/mr/format"
)

// csvPart matches the name of a part of an output in CSV, or of a side output's.
var csvPart = regexp.MustCompile(`^part-.*\.csv(\.\w+)?$`)

// Printer writes files one after another as text, decompressed and decoded. The header that
// each part of a CSV output repeats is written once, since it would pass for a row.
type Printer struct {
	W      io.Writer
	header []byte // of the CSV part before
}

// Print is a [Visit].
func (p *Printer) Print(name string, content io.Reader) error {
	if !csvPart.MatchString(path.Base(name)) {
		p.header = nil
		return format.CopyAsText(p.W, name, content)
	}
	part := &headed{Printer: p}
	if err := format.CopyAsText(part, name, content); err != nil {
		return err
	}
	return part.release()
}

// headed holds back the first row of a CSV part until it is known whether that is a repeat.
type headed struct {
	*Printer
	row            []byte
	quoted, passed bool
}

// longestHeader bounds what is held back of a file that only has the name of a CSV part.
const longestHeader = 1 << 20

func (h *headed) Write(p []byte) (int, error) {
	held := 0
	for ; !h.passed && held < len(p); held++ {
		h.row, h.quoted = append(h.row, p[held]), h.quoted != (p[held] == '"')
		if p[held] == '\n' && !h.quoted || len(h.row) == longestHeader {
			if err := h.release(); err != nil {
				return held, err
			}
		}
	}
	n, err := h.W.Write(p[held:])
	return held + n, err
}

func (h *headed) release() error {
	repeat := h.passed || len(h.row) == 0 || bytes.Equal(h.row, h.header)
	if h.passed = true; repeat {
		return nil
	}
	h.header = h.row
	_, err := h.W.Write(h.row)
	return err
}
