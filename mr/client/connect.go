package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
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
		return nil, wire.Errorf(wire.NotFound, "there is no node on this machine, and no other was named").Fix("%s", HowToFindCluster())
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
			addrs = append([]string{ownAddr}, t.ownPeers()...)
		}
	}
	return New(Config{Addrs: addrs, Tokens: tokens, Reread: reread, Notice: t.Notice})
}

// systemDir is the state directory of a node that root runs.
const systemDir = "/var/lib/mrnode"

// HowToFindCluster is the remedy for a target that does not exist.
func HowToFindCluster() string {
	if _, err := os.Stat(systemDir); err == nil && os.Geteuid() != 0 {
		return `Only root finds the node in ` + systemDir + `: use sudo, or set MRNODE_ADDR, and MRNODE_TOKEN to what "sudo mrnode token" prints.`
	}
	return `Start one with "mrnode start", or point --addr or MRNODE_ADDR at a running node.`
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
		return systemDir, nil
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
