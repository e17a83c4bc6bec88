package membership

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// TokenPath gives the file in which a member whose [Config.Dir] is dir keeps its tokens.
func TokenPath(dir string) string { return filepath.Join(dir, tokenFile) }

// loadTokens makes the node's credentials from the tokens that were given, or else from those that are stored.
func (m *Member) loadTokens(given []trust.Token, mayMint bool) (err error) {
	path := m.dir.file(tokenFile)
	if _, absent := os.Lstat(path); !errors.Is(absent, fs.ErrNotExist) {
		if m.storedTokens, err = trust.ReadTokenFile(path); err != nil {
			return err
		}
	}
	switch {
	case given != nil:
	case m.storedTokens != nil:
		given = m.storedTokens
	case mayMint:
		given = []trust.Token{trust.NewToken()}
	default:
		return wire.Errorf(wire.Invalid, "joining a cluster takes its token, and none was given").
			Fix(`Set MRNODE_TOKEN or pass --token-file. "mrnode token" prints it on any member, and "mrnode token --new" makes one for a new cluster.`)
	}
	if m.credentials, err = trust.NewCredentials(given...); err == nil && !m.record.member() && !m.knowsTokens() {
		return m.strangeTokens()
	}
	return err
}

// knowsTokens reports whether the directory has one of the node's tokens, or none at all.
func (m *Member) knowsTokens() bool {
	m.storing.Lock()
	defer m.storing.Unlock()
	return m.storedTokens == nil || trust.Overlap(m.storedTokens, m.Tokens())
}

func (m *Member) strangeTokens() error {
	return wire.Errorf(wire.Denied, "the token that was given differs from this node's own, in %q, and no peer takes it", m.dir.file(tokenFile)).
		Fix("To restart the node, give no token. To change the token, give both. To move the node to another cluster, empty its --dir first.")
}

// storeTokens brings the token file up to date. The caller holds storing.
func (m *Member) storeTokens(tokens []trust.Token) error {
	if slices.Equal(tokens, m.storedTokens) {
		return nil
	}
	if err := m.dir.write(tokenFile, []byte(trust.FormatTokens(tokens))); err != nil {
		return err
	}
	m.storedTokens = tokens
	return nil
}

// Tokens gives the tokens that the node accepts, the one that it uses first.
func (m *Member) Tokens() []trust.Token { return m.credentials.Tokens() }

// Rotate replaces the tokens, on disk too, and ends the connections that were made with one that is dropped.
// It refuses to replace all at once, which would cut the node off.
func (m *Member) Rotate(tokens []trust.Token) error {
	m.storing.Lock()
	defer m.storing.Unlock()
	if !trust.Overlap(tokens, m.Tokens()) {
		return wire.Errorf(wire.Invalid, "none of the new tokens is one that this node has, so they would cut it off").
			Fix("List the new token after the old on every node, then before it, and only then alone.")
	}
	if err := m.storeTokens(tokens); err != nil {
		return err
	}
	if err := m.credentials.Replace(tokens); err != nil {
		return err
	}
	c := m.current().Charter
	return m.gossip.Rekey(m.credentials.GossipKeys(c.Cluster, c.Epoch))
}
