package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"

	"mrnode/mr/wire"
)

// Every certificate has the same names, so that addresses may change.
const (
	authorityName = "mrnode authority"
	holderName    = "mrnode.invalid"
)

// Credentials prove that this process has a token, and check that its peers have the same one.
type Credentials struct {
	token Token
	tls   *tls.Config
}

// NewCredentials derives the token's authority and has it sign a fresh key for this process.
func NewCredentials(token Token) (*Credentials, error) {
	if token == (Token{}) {
		return nil, wire.Errorf(wire.Invalid, "no token was given").Fix("Set MRNODE_TOKEN or pass --token-file. %s", copyTheToken)
	}
	authorityKey := ed25519.NewKeyFromSeed(token.derive("authority"))
	template := timeless(1, authorityName)
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	authority, err := sign(template, authorityKey, template, authorityKey)
	if err != nil {
		return nil, err
	}

	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	template = timeless(2, holderName)
	template.DNSNames, template.KeyUsage = []string{holderName}, x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	leaf, err := sign(template, key, authority, authorityKey)
	if err != nil {
		return nil, err
	}

	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &Credentials{token: token, tls: &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}},
		RootCAs:                roots,
		ClientCAs:              roots,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ServerName:             holderName,
		NextProtos:             []string{string(API), string(Raft), string(Gossip), string(Orders), string(Membership)},
		SessionTicketsDisabled: true,
		Time:                   fixedTime,
	}}, nil
}

// GossipKey gives the key that encrypts a cluster's gossip. Another cluster with the
// same token, or another epoch of this one, cannot read or forge it by accident.
func (c *Credentials) GossipKey(cluster string, epoch uint64) []byte {
	return c.token.derive(fmt.Sprintf("gossip %s %d", cluster, epoch))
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
