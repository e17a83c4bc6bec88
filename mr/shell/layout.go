package shell

import (
	"strings"

	"mrnode/mr/internal/run"
)

// A layout turns lines into keys whose bytes are in the order that the user asked for, and back.
// The whole line is in its key, so lines that tie are in the order of their bytes, and repeats are only counted.
type layout interface {
	// key is valid until the next call.
	key(line string) string
	// terms gives the start of a key, which orders it before its line does.
	terms(key string) string
	// group gives the start of a key, which it shares with all those of its group.
	group(key string) string
	appendLine(dst []byte, key string) []byte
	// groupText gives the fields that a key is grouped by, as a line has them.
	groupText(key string) string
}

// tabLayout groups lines by what precedes their first tab. The key is the line itself, unless that would
// part a group: "a\x01" lies between "a" and "a\tb". So such bytes go behind an LF, which no line holds.
type tabLayout struct{ buffer []byte }

func (l *tabLayout) key(line string) string {
	for i := range len(line) {
		if line[i] <= '\t' {
			if line[i] == '\t' {
				break
			}
			return l.escaped(line)
		}
	}
	return line
}

func (l *tabLayout) escaped(line string) string {
	group := l.group(line)
	l.buffer = l.buffer[:0]
	for i := range len(group) {
		if group[i] < '\t' {
			l.buffer = append(l.buffer, '\n')
		}
		l.buffer = append(l.buffer, group[i])
	}
	l.buffer = append(l.buffer, line[len(group):]...)
	return run.View(l.buffer)
}

func (*tabLayout) group(key string) string {
	group, _, _ := strings.Cut(key, "\t")
	return group
}

func (l *tabLayout) terms(key string) string { return l.group(key) }

func (*tabLayout) appendLine(dst []byte, key string) []byte {
	if strings.IndexByte(key, '\n') >= 0 {
		key = strings.ReplaceAll(key, "\n", "")
	}
	return append(dst, key...)
}

func (l *tabLayout) groupText(key string) string { return strings.ReplaceAll(l.group(key), "\n", "") }

// fieldLayout puts terms before the line: those of the fields that group, and then of those that sort.
// A term has no byte 0 but the one that ends it. In reverse order, all its bits are flipped.
type fieldLayout struct {
	delimiter delimiter
	fields    []field // one for each term
	grouping  int     // how many of them group
	buffer    []byte
}

func newFieldLayout(d delimiter, groupBy, sortBy []field) *fieldLayout {
	l := &fieldLayout{delimiter: d}
	for _, f := range groupBy {
		// Keys are the same only if their text is, so a field that is no number joins no other's group.
		if l.fields = append(l.fields, f); f.numeric {
			f.numeric = false
			l.fields = append(l.fields, f)
		}
	}
	l.grouping, l.fields = len(l.fields), append(l.fields, sortBy...)
	return l
}

func (l *fieldLayout) key(line string) string {
	key := l.buffer[:0]
	for _, t := range l.fields {
		start, field := len(key), l.delimiter.text(line, t)
		if t.numeric {
			n, _, _ := scanNumber(field)
			key = n.appendOrdered(key)
		} else {
			key = appendWithoutZero(key, field)
		}
		if key = append(key, 0); t.reverse {
			for i := start; i < len(key); i++ {
				key[i] = ^key[i]
			}
		}
	}
	key = append(key, line...)
	l.buffer = key
	return run.View(key)
}

// appendWithoutZero keeps the order of texts. The bytes below LF move up into its place.
func appendWithoutZero(dst []byte, text string) []byte {
	start := len(dst)
	dst = append(dst, text...)
	for i, c := range dst[start:] {
		if c < '\n' {
			dst[start+i]++
		}
	}
	return dst
}

// size gives the bytes that so many of a key's terms take.
func (l *fieldLayout) size(key string, terms int) (size int) {
	for _, t := range l.fields[:terms] {
		end := byte(0)
		if t.reverse {
			end = ^end
		}
		size += strings.IndexByte(key[size:], end) + 1
	}
	return size
}

func (l *fieldLayout) terms(key string) string { return key[:l.size(key, len(l.fields))] }

func (l *fieldLayout) group(key string) string { return key[:l.size(key, l.grouping)] }

func (l *fieldLayout) appendLine(dst []byte, key string) []byte {
	return append(dst, key[len(l.terms(key)):]...)
}

func (l *fieldLayout) groupText(key string) string {
	var fields []string
	for i, t := range l.fields[:l.grouping] {
		text := []byte(key[l.size(key, i) : l.size(key, i+1)-1])
		for j := range text {
			if t.reverse {
				text[j] = ^text[j]
			}
			if text[j] <= '\n' {
				text[j]--
			}
		}
		if !t.numeric {
			fields = append(fields, string(text))
		}
	}
	return strings.Join(fields, l.delimiter.joiner())
}
