package codec

import (
	"unsafe"

	"mrnode/mr/internal/run"
)

// KeyInto is like [Codec.FromKey], and decodes in place. Copying a struct whose fields
// have only just been stored stalls the processor for longer than decoding it takes.
func (c *Codec[T]) KeyInto(to *T, key string) {
	if c.Width != run.Variable || c.IsText() {
		*to = c.FromKey(key)
		return
	}
	c.decoder.sections(key, c.sections, unsafe.Pointer(to))
}
