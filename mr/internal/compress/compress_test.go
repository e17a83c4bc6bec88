package compress

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"mrnode/mr/wire"
)

func packed(c wire.Compression, text string) string {
	var stored bytes.Buffer
	w, _ := NewWriter(c, &stored)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return stored.String()
}

func withHeader(header gzip.Header, text string) string {
	var stored bytes.Buffer
	w := gzip.NewWriter(&stored)
	w.Header = header
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return stored.String()
}

// expect reads a file both directly and ahead, through a buffer as formats do. It wants the text, or else a refusal with those words.
func expect(t *testing.T, c wire.Compression, stored, text, refusal string) {
	t.Helper()
	for _, size := range []int64{0, smallStream + 1} {
		r := ReadAhead(c, strings.NewReader(stored), size)
		got, err := bufio.NewReader(r).ReadString(0xff)
		r.Close()
		switch {
		case refusal == "" && (err != io.EOF || got != text):
			t.Errorf("%.40q: got %.40q and %v", stored, got, err)
		case refusal != "" && (!wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), refusal)):
			t.Errorf("%.40q: wanted %q, and got %v", stored, refusal, err)
		}
	}
}

func TestGzipGivesAllOfAFileOrSaysWhyNot(t *testing.T) {
	var text strings.Builder
	for rng := rand.New(rand.NewPCG(1, 2)); text.Len() < 2*blockSize; {
		fmt.Fprintln(&text, rng.Int())
	}
	one, large, zeros := packed(wire.Gzip, "one\n"), packed(wire.Gzip, text.String()), strings.Repeat("\x00", 200<<10)
	flipped := func(s string, fromEnd int) string {
		b := []byte(s)
		b[len(b)-fromEnd] ^= 1
		return string(b)
	}
	for name, c := range map[string]struct{ stored, text, refusal string }{
		"members":             {stored: one + large + one, text: "one\n" + text.String() + "one\n"},
		"no text":             {stored: packed(wire.Gzip, "")},
		"a zero":              {stored: one + "\x00", text: "one\n"},
		"zeros":               {stored: one + zeros, text: "one\n"},
		"zeros between":       {stored: one + zeros + one, text: "one\none\n"},
		"no bytes":            {refusal: "truncated"},
		"only zeros":          {stored: zeros, refusal: "not the gzip"},
		"short plain text":    {stored: "a\n", refusal: "not the gzip"},
		"a newline after":     {stored: one + "\n", refusal: "other bytes after"},
		"text after":          {stored: large + "a line that was appended\n", refusal: "other bytes after"},
		"text after zeros":    {stored: one + zeros + "x", refusal: "other bytes after"},
		"checksum":            {stored: flipped(large, 8), refusal: "invalid checksum"},
		"length":              {stored: flipped(large, 4), refusal: "invalid checksum"},
		"an earlier checksum": {stored: flipped(one, 8) + one, refusal: "invalid checksum"},
		"an end of zeros":     {stored: large[:len(large)/2] + zeros, refusal: "file is"},
		"a long comment":      {stored: withHeader(gzip.Header{Comment: strings.Repeat("c", 512)}, "one\n"), refusal: "longer than 511 bytes"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, wire.Gzip, c.stored, c.text, c.refusal) })
	}

	full := withHeader(gzip.Header{Name: "name", Comment: "comment", Extra: []byte("BC\x00\x00")}, text.String()[:300])
	expect(t, wire.Gzip, one+full, "one\n"+text.String()[:300], "")
	for size := 1; size < len(full); size++ {
		expect(t, wire.Gzip, full[:size], "", "truncated")
		expect(t, wire.Gzip, one+full[:size], "", "truncated")
	}
}

func TestManyEmptyStreamsInARowAreRead(t *testing.T) {
	for _, c := range []wire.Compression{wire.Gzip, wire.Deflate, wire.Zstd} {
		expect(t, c, strings.Repeat(packed(c, ""), 300)+packed(c, "one\n"), "one\n", "")
	}
}

func TestAWindowPastTheLimitIsRefusedByItsSize(t *testing.T) {
	const block, skipped = "\x11\x00\x00a\n", "\x50\x2a\x4d\x18\x01\x00\x00\x00x"
	frame := func(windowLog byte) string { return zstdMagic + string([]byte{0, (windowLog - 10) << 3}) + block }
	expect(t, wire.Zstd, frame(24), "a\n", "")
	expect(t, wire.Zstd, frame(30), "", "a window of 1.0 GiB, and the most is 512 MiB")

	LimitWindow(8<<20, func(window int64) error { return wire.Errorf(wire.Invalid, "no room for %d MiB", window>>20) })
	defer LimitWindow(largestWindow, nil)
	expect(t, wire.Zstd, frame(23), "a\n", "")
	for _, before := range []string{"", frame(20), skipped} {
		expect(t, wire.Zstd, before+frame(24), "", "no room for 16 MiB")
	}
	expect(t, wire.Zstd, zstdMagic+"\xa0\x00\x00\x00\x02"+block, "", "no room for 32 MiB")           // its size is its window
	expect(t, wire.Zstd, zstdMagic+"\x00\x00\x01\x00\x01"+strings.Repeat("a", 8<<10), "", "corrupt") // a block larger than its window
}
