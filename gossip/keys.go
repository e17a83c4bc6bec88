package gossip

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hashicorp/memberlist"
)

// Rekey replaces [Config.Keys]. Calls must not overlap.
func (g *Gossip) Rekey(keys [][]byte) error { return install(g.keyring, keys) }

// install makes keys the whole of a keyring, which is never empty meanwhile.
func install(keyring *memberlist.Keyring, keys [][]byte) error {
	if len(keys) == 0 { // memberlist would take that to mean no encryption
		return errors.New("there is no key")
	}
	// RemoveKey shifts the later keys under a reader's feet, so those that go are moved to the end, and go last first.
	for _, key := range slices.Backward(keys) {
		if err := errors.Join(keyring.AddKey(key), keyring.UseKey(key)); err != nil {
			return err
		}
	}
	for _, old := range slices.Backward(keyring.GetKeys()) {
		if slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
			break
		}
		if err := keyring.RemoveKey(old); err != nil {
			return err
		}
	}
	return nil
}
