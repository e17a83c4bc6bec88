package run

import "testing"

func FuzzBlock(f *testing.F) {
	f.Add([]byte("\x01\x03key\x02\x04\x01a\x01b"), uint8(0))
	f.Add([]byte("\x01\x01k\x02ab\x01l\x01c"), uint8(2))
	f.Add([]byte("\x02\x00\x02ke\x01\x02\x01y\x01"), uint8(1))
	f.Add([]byte("\x03\x01k\x01"), uint8(1))
	widths := []Width{Variable, 0, 1, 2, 4, 8}
	f.Fuzz(func(t *testing.T, data []byte, pick uint8) {
		width := widths[int(pick)%len(widths)]
		var c cursor
		if c.enter(Block{Data: data}) != nil {
			return
		}
		if data[0] != version && data[0] != abridgedVersion {
			t.Fatalf("a block of format %d passed", data[0])
		}
		for c.rest != "" {
			before := len(c.rest)
			if c.abridged {
				before += min(int(c.rest[0]), len(c.key))
			}
			if _, ok := c.parse(width); !ok {
				return
			}
			if c.values.Count < 1 || len(c.key)+len(c.values.Data)+len(c.rest) >= before {
				t.Fatalf("%d bytes gave the key %q, %+v and the rest %q", before, c.key, c.values, c.rest)
			}
		}
	})
}
