// Package words puts numbers and users' text into the form in which the command line and the dashboard show them.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Printable escapes whatever in text a terminal would obey rather than show. Names, keys and errors come from users' data.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Indented is [Printable] for text that may have several lines, such as a stack trace. Each line ends in a newline.
func Indented(indent, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(indent + Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return out.String()
}

// Size gives a number of bytes as "1.5MiB".
func Size(bytes int64) string {
	return strings.ReplaceAll(humanize.IBytes(uint64(max(bytes, 0))), " ", "")
}

// Duration gives a time with no more digits than matter.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Plural gives "1 map" or "1,200 maps".
func Plural(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, noun+"s")
}

// Percent rounds down, so that only what is complete shows as 100%.
func Percent(fraction float64) string { return fmt.Sprintf("%d%%", int(100*fraction)) }
