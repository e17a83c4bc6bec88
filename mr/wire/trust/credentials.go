package trust

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"time"

	"mrnode/mr/wire"
)

// Every certificate has the same names, so that addresses may change.
const (
	authorityName = "mrnode authority"
	holderName    = "mrnode.invalid"
)

// offerPrefix and a fingerprint, among a caller's protocols, say that it has that token.
const offerPrefix = "mrnode/token/"

// Credentials prove that this process has a token, and check that its peers have it too. With several tokens, a
// connection is made with the first of the caller's that both sides have. They are safe for concurrent use.
type Credentials struct {
	mu    sync.Mutex
	keys  []*key // replaced, never changed
	calls *tls.Config
}

// key is what one token derives.
type key struct {
	token       Token
	offer       string
	authority   *x509.Certificate
	certificate tls.Certificate
	answers     *tls.Config

	held context.Context // ends when the token is dropped
	drop context.CancelFunc
}

// NewCredentials derives each token's authority and has it sign a fresh key for this process.
func NewCredentials(tokens ...Token) (*Credentials, error) {
	c := &Credentials{}
	if err := c.Replace(tokens); err != nil {
		return nil, err
	}
	return c, nil
}

// Replace changes the tokens, and ends every connection that was made with one that is not among the new.
func (c *Credentials) Replace(tokens []Token) (err error) {
	if len(tokens) == 0 || slices.Contains(tokens, Token{}) {
		return wire.Errorf(wire.Invalid, "no token was given").Fix("Set MRNODE_TOKEN or pass --token-file. %s", copyTheToken)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := make([]*key, len(tokens))
	for i, token := range tokens {
		if old := slices.IndexFunc(c.keys, func(k *key) bool { return k.token == token }); old >= 0 {
			keys[i] = c.keys[old]
		} else if keys[i], err = newKey(token); err != nil {
			return err
		}
	}
	for _, old := range c.keys {
		if !slices.Contains(keys, old) {
			old.drop()
		}
	}
	c.keys, c.calls = keys, configure(keys...)
	return nil
}

func (c *Credentials) current() (keys []*key, calls *tls.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys, c.calls
}

// Tokens lists the tokens, the one in use first.
func (c *Credentials) Tokens() (tokens []Token) {
	keys, _ := c.current()
	for _, k := range keys {
		tokens = append(tokens, k.token)
	}
	return tokens
}

// choose picks the key for a caller. One that has none of them fails to verify the first, and so learns what is wrong.
func (c *Credentials) choose(offers []string) *key {
	keys, _ := c.current()
	for _, offer := range offers {
		if i := slices.IndexFunc(keys, func(k *key) bool { return k.offer == offer }); i >= 0 {
			return keys[i]
		}
	}
	return keys[0]
}

func newKey(token Token) (*key, error) {
	authorityKey := ed25519.NewKeyFromSeed(token.derive("authority"))
	template := timeless(1, authorityName)
	template.Subject.SerialNumber = token.Fingerprint() // TLS picks a caller's certificate by its issuer's name
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	authority, err := sign(template, authorityKey, template, authorityKey)
	if err != nil {
		return nil, err
	}

	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	template = timeless(2, holderName)
	template.DNSNames, template.KeyUsage = []string{holderName}, x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	leaf, err := sign(template, private, authority, authorityKey)
	if err != nil {
		return nil, err
	}

	k := &key{
		token: token, offer: offerPrefix + token.Fingerprint(), authority: authority,
		certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: private, Leaf: leaf},
	}
	k.answers = configure(k)
	k.held, k.drop = context.WithCancel(context.Background())
	return k, nil
}

func configure(keys ...*key) *tls.Config {
	roots := x509.NewCertPool()
	var certificates []tls.Certificate
	for _, k := range keys {
		roots.AddCert(k.authority)
		certificates = append(certificates, k.certificate)
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           certificates,
		RootCAs:                roots,
		ClientCAs:              roots,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ServerName:             holderName,
		NextProtos:             []string{string(API), string(Raft), string(Gossip), string(Orders), string(Membership)},
		SessionTicketsDisabled: true,
		Time:                   fixedTime,
	}
}

// GossipKeys gives each token's key for a cluster's gossip. Another cluster with the
// same token, or another epoch of this one, cannot read or forge it by accident.
func (c *Credentials) GossipKeys(cluster string, epoch uint64) (keys [][]byte) {
	for _, token := range c.Tokens() {
		keys = append(keys, token.derive(fmt.Sprintf("gossip %s %d", cluster, epoch)))
	}
	return keys
}

// fixedTime stands in for the clock, which on a box without a battery may read anything.
func fixedTime() time.Time { return time.Unix(1e9, 0) }

func timeless(serial int64, name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: big.NewInt(serial),
		Subject:      pkix.Name{CommonName: name},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
}

func sign(template *x509.Certificate, key ed25519.PrivateKey, issuer *x509.Certificate, issuerKey ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}
