package raftfsm

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// A log entry and a snapshot are each stored as a version byte, a big-endian xxh3 of the rest, and msgpack.
// The checksum is ours to add because bbolt has none for its data.
const (
	formatVersion = 1
	headerSize    = 1 + 8
)

func seal[T Entry | *State](value T) []byte {
	body := wire.Marshal(value)
	return append(binary.BigEndian.AppendUint64([]byte{formatVersion}, xxh3.Hash(body)), body...)
}

func unseal[T Entry | *State](data []byte) (T, error) {
	if err := checkSeal(data); err != nil {
		var none T
		return none, err
	}
	return wire.Unmarshal[T](data[headerSize:])
}

func checkSeal(data []byte) error {
	if len(data) > 0 && data[0] != formatVersion {
		return wire.Errorf(wire.Invalid, "it has format version %d, and this mrnode reads version %d", data[0], formatVersion).
			Fix("Run the release that wrote it, or a later one.")
	}
	if len(data) < headerSize || binary.BigEndian.Uint64(data[1:]) != xxh3.Hash(data[headerSize:]) {
		return wire.Errorf(wire.DiskFault, "its checksum is wrong").
			Fix("Check this node's disk, then empty its --dir and join it again.")
	}
	return nil
}
