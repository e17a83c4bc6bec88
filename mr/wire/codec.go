package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxMessage bounds one encoded message.
const MaxMessage = 64 << 20

// Marshal encodes a message. Messages are plain data, so it cannot fail.
func Marshal[T any](message T) []byte {
	var buf bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&buf)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(message); err != nil {
		panic(fmt.Sprintf("wire: %T is not a message: %v", message, err))
	}
	return buf.Bytes()
}

// Unmarshal decodes exactly one message. Damaged input can claim no more elements than it has bytes.
func Unmarshal[T any](data []byte) (message T, err error) {
	defer func() {
		if cause := recover(); cause != nil { // as the library does at a nil in place of a time
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("decode %T: %w", message, err)
		}
	}()
	if err = checkShape(data); err == nil {
		err = msgpack.Unmarshal(data, &message)
	}
	return message, err
}

// WriteFrame writes a message after its length, in one call to w.
func WriteFrame[T any](w io.Writer, message T) error {
	body := Marshal(message)
	if len(body) > MaxMessage {
		return fmt.Errorf("%T of %d bytes is over the limit of %d", message, len(body), MaxMessage)
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body)))
	_, err := w.Write(append(frame, body...))
	return err
}

// ReadFrame reads what [WriteFrame] wrote and not a byte more. It returns [io.EOF] only between frames.
func ReadFrame[T any](r io.Reader) (T, error) {
	var none T
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return none, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > MaxMessage {
		return none, fmt.Errorf("%T of %d bytes is over the limit of %d", none, size, MaxMessage)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); errors.Is(err, io.EOF) {
		return none, io.ErrUnexpectedEOF
	} else if err != nil {
		return none, err
	}
	return Unmarshal[T](body)
}
