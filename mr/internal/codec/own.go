package codec

import (
	"encoding"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// ownMethods are what a type brings itself. Each takes addresses of its values, and is nil if the type has none.
type ownMethods struct {
	marshal   func(out []byte, p unsafe.Pointer) ([]byte, error)
	unmarshal func(p unsafe.Pointer, data []byte) error
	print     func(p unsafe.Pointer, marshalled []byte) ([]byte, error)
	isNumber  bool // what print gives
	compare   func(a, b unsafe.Pointer) int
	hash      func(p unsafe.Pointer) uint64
}

type hasher interface{ Hash() uint64 }

type binaryCoder interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type textCoder interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type gobCoder interface {
	GobEncode() ([]byte, error)
	GobDecode([]byte) error
}

func has[I any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// as gives the methods of the value at p.
func as[I any](t reflect.Type, p unsafe.Pointer) I {
	methods, _ := reflect.TypeAssert[I](reflect.NewAt(t, p))
	return methods
}

// encodesAs reports whether a type has the methods of an encoding. A struct that embeds such a type is taken to have
// them from there, where they know nothing of its other fields.
func encodesAs[I any](t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && has[I](field.Type) {
				return false
			}
		}
	}
	return has[I](t)
}

func methodsOf(t reflect.Type) (own ownMethods) {
	if k := t.Kind(); k == reflect.Pointer || k == reflect.Interface || t == reflect.TypeFor[time.Time]() {
		return own
	}
	if has[hasher](t) {
		own.hash = func(p unsafe.Pointer) uint64 { return as[hasher](t, p).Hash() }
	}
	own.compare, own.print = comparerOf(t), printerOf(t)
	switch {
	case t == reflect.TypeFor[netip.Addr]():
		own.marshal, own.unmarshal, own.compare = marshalAddr, unmarshalAddr, nil
	case t == reflect.TypeFor[big.Int]():
		own.marshal, own.unmarshal, own.compare, own.isNumber = marshalInt, unmarshalInt, nil, true
	case encodesAs[binaryCoder](t):
		use(&own, t, binaryCoder.MarshalBinary, binaryCoder.UnmarshalBinary)
		if encodesAs[encoding.BinaryAppender](t) {
			own.marshal = func(out []byte, p unsafe.Pointer) ([]byte, error) {
				return as[encoding.BinaryAppender](t, p).AppendBinary(out)
			}
		}
	case !isSealed(t):
	case encodesAs[gobCoder](t):
		use(&own, t, gobCoder.GobEncode, gobCoder.GobDecode)
	case encodesAs[textCoder](t):
		use(&own, t, textCoder.MarshalText, textCoder.UnmarshalText)
	}
	return own
}

func use[I any](own *ownMethods, t reflect.Type, marshal func(I) ([]byte, error), unmarshal func(I, []byte) error) {
	own.marshal = func(out []byte, p unsafe.Pointer) ([]byte, error) {
		data, err := marshal(as[I](t, p))
		return append(out, data...), err
	}
	own.unmarshal = func(p unsafe.Pointer, data []byte) error { return unmarshal(as[I](t, p), data) }
}

// isSealed reports whether a type is another module's, and what it holds means little without its methods,
// as with big.Rat and net.IP.
func isSealed(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if isForeign(field.PkgPath) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && isForeign(t.PkgPath())
}

// comparerOf finds a method Compare or Cmp that takes another value of the type, or a pointer to one.
func comparerOf(t reflect.Type) func(a, b unsafe.Pointer) int {
	// Constant names let the linker go on dropping all other unused methods.
	receiver := reflect.PointerTo(t)
	method, ok := receiver.MethodByName("Compare")
	if !ok {
		method, ok = receiver.MethodByName("Cmp")
	}
	if f := method.Type; !ok || f.NumIn() != 2 || f.In(1) != t && f.In(1) != receiver || f.NumOut() != 1 || f.Out(0).Kind() != reflect.Int {
		return nil
	}
	byValue := method.Type.In(1) == t
	return func(a, b unsafe.Pointer) int {
		other := reflect.NewAt(t, b)
		if byValue {
			other = other.Elem()
		}
		return int(method.Func.Call([]reflect.Value{reflect.NewAt(t, a), other})[0].Int())
	}
}

func printerOf(t reflect.Type) func(p unsafe.Pointer, marshalled []byte) ([]byte, error) {
	switch {
	case has[encoding.TextMarshaler](t):
		return func(p unsafe.Pointer, _ []byte) ([]byte, error) {
			return as[encoding.TextMarshaler](t, p).MarshalText()
		}
	case has[fmt.Stringer](t):
		return func(p unsafe.Pointer, _ []byte) ([]byte, error) { return []byte(as[fmt.Stringer](t, p).String()), nil }
	}
	return func(_ unsafe.Pointer, marshalled []byte) ([]byte, error) {
		return hex.AppendEncode(nil, marshalled), nil
	}
}

// Addresses and big integers are common keys, so they get encodings that sort without a call of their methods.

func marshalAddr(out []byte, p unsafe.Pointer) ([]byte, error) {
	addr := (*netip.Addr)(p)
	return addr.AppendBinary(append(out, byte(addr.BitLen())))
}

func unmarshalAddr(p unsafe.Pointer, data []byte) error {
	return (*netip.Addr)(p).UnmarshalBinary(data[min(len(data), 1):])
}

// marshalInt writes the size of the magnitude with its top bit set, and the magnitude, all inverted below zero.
func marshalInt(out []byte, p unsafe.Pointer) ([]byte, error) {
	n, start := (*big.Int)(p), len(out)
	size := (n.BitLen() + 7) / 8
	out = append(binary.BigEndian.AppendUint32(out, uint32(size)|1<<31), make([]byte, size)...)
	if n.FillBytes(out[start+4:]); n.Sign() < 0 {
		invert(out[start:])
	}
	return out, nil
}

func unmarshalInt(p unsafe.Pointer, data []byte) error {
	if len(data) < 4 {
		return errors.New("it is too short")
	}
	n, negative := (*big.Int)(p), data[0] < 0x80
	if negative {
		invert(data)
	}
	if n.SetBytes(data[4:]); negative {
		n.Neg(n)
	}
	return nil
}
