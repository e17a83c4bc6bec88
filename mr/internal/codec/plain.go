package codec

import (
	"encoding/binary"
	"slices"
	"strconv"
	"unsafe"

	"mrnode/mr/internal/run"
)

// A plain step is text or a word. The functions here let no pointer escape, so a struct of only such fields is
// encoded, decoded and printed on the stack. Copying one whose fields have only just been stored would stall the
// processor for longer than that takes.

func (s *step) plain() bool { return s.kind <= float }

// plainSteps gives all the steps of some sections, or nil unless each is plain and rises.
func plainSteps(sections []section) (steps []step) {
	for _, s := range sections {
		if s.descending || slices.ContainsFunc(s.steps, func(s step) bool { return !s.plain() }) {
			return nil
		}
		steps = append(steps, s.steps...)
	}
	return steps
}

// word gives that of a step whose width is fixed.
func (s *step) word(p unsafe.Pointer) uint64 {
	raw := s.read(p, s.size)
	if s.kind == float {
		return s.floatWord(raw)
	}
	return raw ^ s.sign
}

func appendPlain(out []byte, steps []step, base unsafe.Pointer, m mode) []byte {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		switch {
		case s.integer == 8:
			out = binary.BigEndian.AppendUint64(out, *(*uint64)(p)^s.sign)
		case s.integer == 4:
			out = binary.BigEndian.AppendUint32(out, *(*uint32)(p)^uint32(s.sign))
		case s.integer == 2:
			out = binary.BigEndian.AppendUint16(out, *(*uint16)(p)^uint16(s.sign))
		case s.kind <= bytes:
			out = appendEscaped(out, *(*string)(p))
		default:
			word := s.word(p)
			if m >= asKey {
				word = s.keyWord(word)
			}
			out = binary.BigEndian.AppendUint64(out, word<<((64-8*uint(s.Width))&63))[:len(out)+int(s.Width)]
		}
	}
	return out
}

func (d *decoder) plain(data string, steps []step, base unsafe.Pointer) string {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		switch {
		case s.integer == 8:
			*(*uint64)(p), data = binary.BigEndian.Uint64([]byte(data[:8]))^s.sign, data[8:]
		case s.integer == 4:
			*(*uint32)(p), data = binary.BigEndian.Uint32([]byte(data[:4]))^uint32(s.sign), data[4:]
		case s.integer == 2:
			*(*uint16)(p), data = binary.BigEndian.Uint16([]byte(data[:2]))^uint16(s.sign), data[2:]
		case s.kind == text:
			*(*string)(p), data = d.text(data)
		case s.kind == bytes:
			var content string
			if content, data = d.text(data); content == "" {
				*(*[]byte)(p) = nil
			} else {
				*(*[]byte)(p) = d.clone(content)
			}
		default:
			write(p, s.size, s.raw(bigEndian(data[:s.Width])))
			data = data[s.Width:]
		}
	}
	return data
}

// appendPlainLine writes cells with a separator between them, and text through appendText unless that is nil.
func appendPlainLine(line []byte, steps []step, base unsafe.Pointer, separator byte, appendText func([]byte, string) []byte) []byte {
	for i := range steps {
		if i > 0 {
			line = append(line, separator)
		}
		s := &steps[i]
		switch p := unsafe.Add(base, s.offset); {
		case s.integer == 8 && s.kind == signed:
			line = strconv.AppendInt(line, *(*int64)(p), 10)
		case s.kind > bytes:
			line = s.appendWord(line, s.word(p))
		case appendText == nil:
			line = append(line, *(*string)(p)...)
		default:
			line = appendText(line, *(*string)(p))
		}
	}
	return line
}

// appendPlainCells prints words to the end of printed, and leaves text where it is.
func appendPlainCells(cells []Cell, printed []byte, steps []step, base unsafe.Pointer) ([]Cell, []byte) {
	for i := range steps {
		cells = append(cells, Cell{})
		s, cell := &steps[i], &cells[len(cells)-1]
		if s.kind <= bytes {
			cell.Text = *(*string)(unsafe.Add(base, s.offset))
			continue
		}
		start, word := len(printed), s.word(unsafe.Add(base, s.offset))
		printed = s.appendWord(printed, word)
		cell.Text, cell.Class, cell.Unfit = run.View(printed[start:]), Number, !s.isFinite(word)
	}
	return cells, printed
}
