package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// stateVersion is the version of the files in a node's directory that a client reads.
const stateVersion = 1

// identity is what a client needs of the file in which a node records who it is.
type identity struct {
	Version int `json:"version"`
	Content struct {
		Bound   netip.AddrPort `json:"bound"`
		Cluster struct {
			ID string `json:"id"`
		} `json:"cluster"`
	} `json:"content"`
}

// OwnNode gives the address and the tokens of this machine's node, running or not.
func (t Target) OwnNode() (addr string, tokens []trust.Token, err error) {
	dir, err := t.StateDir()
	if err != nil {
		return "", nil, err
	}
	bound, err := readBound(dir)
	if err != nil {
		return "", nil, err
	}
	if bound.Addr().IsUnspecified() {
		bound = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), bound.Port())
	}
	tokens, err = trust.ReadTokenFile(filepath.Join(dir, "state", "token"))
	return bound.String(), tokens, err
}

func (t Target) ownTokens() ([]trust.Token, error) {
	_, tokens, err := t.OwnNode()
	return tokens, err
}

// readBound gives the address on which the node in dir last listened.
func readBound(dir string) (none netip.AddrPort, err error) {
	noMember := wire.Errorf(wire.NotFound, "%q holds no member of a cluster", dir).Fix(`Check --dir. A node gets there through "mrnode start" or "mrnode join".`)
	path := filepath.Join(dir, "state", "identity")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, noMember
	} else if err != nil {
		return none, wire.Errorf(wire.Denied, "cannot use the directory %q: %v", dir, errors.Unwrap(err)).
			Fix("Run as the user who owns it, give another --dir, or set MRNODE_ADDR and MRNODE_TOKEN.")
	}
	var stored identity
	switch err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &stored); {
	case stored.Version != 0 && stored.Version != stateVersion:
		return none, wire.Errorf(wire.Invalid, "%q has format version %d, and this client reads version %d", path, stored.Version, stateVersion).
			Fix("Use the release of mrnode that wrote it.")
	case err != nil:
		return none, wire.Errorf(wire.Invalid, "%q is damaged: %v", path, err).Fix("Set MRNODE_ADDR and MRNODE_TOKEN to reach another node.")
	case stored.Content.Cluster.ID == "":
		return none, noMember
	}
	return stored.Content.Bound, nil
}

// ownPeers gives the addresses at which this machine's node last knew the other members.
// They are only a fallback, so a file that cannot be read gives none.
func (t Target) ownPeers() (addrs []string) {
	var stored struct {
		Version int `json:"version"`
		Content map[wire.NodeID]struct {
			Addr string `json:"addr"`
		} `json:"content"`
	}
	dir, _ := t.StateDir()
	text, err := os.ReadFile(filepath.Join(dir, "state", "peers"))
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.Version != stateVersion {
		return nil
	}
	for _, peer := range stored.Content {
		addrs = append(addrs, peer.Addr)
	}
	slices.Sort(addrs)
	return addrs
}
