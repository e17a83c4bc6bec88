package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// Target says which cluster to talk to. What it leaves out is found as the mrnode command finds it,
// so the zero Target is the cluster at $MRNODE_ADDR, or else that of this machine's node.
type Target struct {
	Addr      string               // some of its nodes, as HOST[:PORT],...
	Dir       string               // the state directory of this machine's node; by default $MRNODE_DIR, or the usual one
	TokenFile string               // by default $MRNODE_TOKEN_FILE, or else the token is $MRNODE_TOKEN, or that node's own
	Notice    func(message string) // as in [Config]
}

// Connect makes a client of a target's cluster. The first call is what reaches it.
func Connect(t Target) (*Client, error) {
	if !t.Exists() {
		return nil, wire.Errorf(wire.NotFound, "there is no node on this machine, and no other was named").
			Fix(`Start one with "mrnode start", or point --addr or MRNODE_ADDR at a running node.`)
	}
	addrs := t.addrs()
	tokens, err := t.GivenTokens()
	if err != nil {
		return nil, err
	}
	if tokens == nil && !t.hasNode() {
		return nil, wire.Errorf(wire.Denied, "the cluster's token is needed to talk to %s", addrs[0]).
			Fix(`Set MRNODE_TOKEN or give --token-file. "mrnode token" prints it on any node.`)
	}
	if exposure := trust.Exposure(t.NamedTokenFile()); exposure != nil && t.Notice != nil {
		t.Notice(exposure.Message)
	}
	reread := t.GivenTokens
	if tokens == nil || len(addrs) == 0 {
		ownAddr, ownTokens, err := t.OwnNode()
		if err != nil {
			return nil, err
		}
		if tokens == nil {
			tokens, reread = ownTokens, t.ownTokens
		}
		if len(addrs) == 0 {
			addrs = []string{ownAddr}
		}
	}
	return New(Config{Addrs: addrs, Tokens: tokens, Reread: reread, Notice: t.Notice})
}

// Exists reports whether there is a cluster to talk to, answering or not.
func (t Target) Exists() bool { return len(t.addrs()) > 0 || t.hasNode() }

// addrs gives the nodes that the user named. Either field outranks the environment.
func (t Target) addrs() []string {
	if t.Addr == "" && t.Dir == "" {
		return SplitAddrs(os.Getenv("MRNODE_ADDR"))
	}
	return SplitAddrs(t.Addr)
}

// SplitAddrs reads addresses with commas or spaces between them.
func SplitAddrs(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// NamedTokenFile gives the token file that the user named, if any.
func (t Target) NamedTokenFile() string { return cmp.Or(t.TokenFile, os.Getenv("MRNODE_TOKEN_FILE")) }

// GivenTokens gives the tokens that the user supplied, or nil.
func (t Target) GivenTokens() ([]trust.Token, error) {
	if path := t.NamedTokenFile(); path != "" {
		return trust.ReadTokenFile(path)
	}
	text := os.Getenv("MRNODE_TOKEN")
	if text == "" {
		return nil, nil
	}
	tokens, err := trust.ParseTokens(text)
	if err != nil {
		return nil, fmt.Errorf("in MRNODE_TOKEN, %w", err)
	}
	return tokens, nil
}

// NamedDir gives the state directory that the user named, if any.
func (t Target) NamedDir() string { return cmp.Or(t.Dir, os.Getenv("MRNODE_DIR")) }

// StateDir gives the state directory of this machine's node, which need not exist.
func (t Target) StateDir() (string, error) {
	if dir := t.NamedDir(); dir != "" {
		return dir, nil
	}
	if os.Geteuid() == 0 {
		return "/var/lib/mrnode", nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "mrnode"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", wire.Errorf(wire.Invalid, "there is no default state directory: %v", err).Fix("Name one with --dir.")
	}
	return filepath.Join(home, ".local", "state", "mrnode"), nil
}

// hasNode reports whether the user named a state directory or the default one exists.
func (t Target) hasNode() bool {
	dir, err := t.StateDir()
	if err != nil {
		return false
	}
	_, err = os.Stat(dir)
	return t.NamedDir() != "" || !errors.Is(err, fs.ErrNotExist)
}

// identityVersion is the version of a node's identity file that [identity] is a part of.
const identityVersion = 1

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
	case stored.Version != 0 && stored.Version != identityVersion:
		return none, wire.Errorf(wire.Invalid, "%q has format version %d, and this client reads version %d", path, stored.Version, identityVersion).
			Fix("Use the release of mrnode that wrote it.")
	case err != nil:
		return none, wire.Errorf(wire.Invalid, "%q is damaged: %v", path, err).Fix("Set MRNODE_ADDR and MRNODE_TOKEN to reach another node.")
	case stored.Content.Cluster.ID == "":
		return none, noMember
	}
	return stored.Content.Bound, nil
}
