package raftfsm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

func FuzzEntry(f *testing.F) {
	f.Add(byte(formatVersion), seal(Entry{})[headerSize:])
	f.Add(byte(formatVersion), seal(&State{LastJob: 7})[headerSize:])
	f.Add(byte(formatVersion+1), seal(Entry{})[headerSize:])
	f.Fuzz(func(t *testing.T, version byte, body []byte) {
		data := append(binary.BigEndian.AppendUint64([]byte{version}, xxh3.Hash(body)), body...)
		_, stateErr := unseal[*State](data)
		entry, err := unseal[Entry](data)
		if version != formatVersion {
			for _, err := range []error{err, stateErr} {
				if err == nil || !strings.Contains(err.Error(), fmt.Sprint("version ", version)) {
					t.Errorf("version %d gives %v", version, err)
				}
			}
		} else if err == nil {
			if again, err := unseal[Entry](seal(entry)); err != nil || !bytes.Equal(seal(again), seal(entry)) {
				t.Errorf("%+v came back as %+v, %v", entry, again, err)
			}
		}
	})
}
