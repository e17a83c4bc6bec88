// Package trust turns a cluster's one secret, its token, into secure connections.
//
// The token derives the gossip key and a certificate authority. Whoever holds it can sign a
// certificate, so a connection proves that its peer has the token, and nothing more.
package trust

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"strings"
	"unicode"
	"unique"

	"mrnode/mr/wire"
)

// A token's text is the prefix, then the secret and its checksum in base 32.
const (
	tokenFamily   = "mrn"
	tokenPrefix   = tokenFamily + "1_" // the digit is the format's version
	secretBytes   = 32
	checksumBytes = 3
	tokenLength   = len(tokenPrefix) + (secretBytes+checksumBytes)*8/5
)

const copyTheToken = `"mrnode token" prints the cluster's token on any of its nodes.`

// Token is a cluster's secret. Tokens compare with ==, and only [Token.Reveal] shows one.
type Token struct {
	// A handle is a pointer, so even fmt's walk through unexported fields prints no secret.
	secret unique.Handle[string]
}

// NewToken makes a random token.
func NewToken() Token {
	secret := make([]byte, secretBytes)
	rand.Read(secret)
	return Token{unique.Make(string(secret))}
}

// ParseToken reads a token as people paste it: in either case, in quotes, wrapped over lines, or
// saved with a byte order mark. Its errors never repeat the text.
func ParseToken(text string) (Token, error) {
	text = tidy(text)
	body, ok := strings.CutPrefix(text, tokenPrefix)
	switch {
	case text == "":
		return Token{}, badToken("is empty")
	case !ok && strings.HasPrefix(text, tokenFamily) && strings.IndexByte(text, '_') == len(tokenPrefix)-1:
		return Token{}, badToken("is mistyped, or from a newer mrnode: this one's tokens start with %q", tokenPrefix)
	case !ok:
		return Token{}, badToken("does not start with %q, so it is cut short or not an mrnode token", tokenPrefix)
	case len(text) < tokenLength:
		return Token{}, badToken("is cut short: it has %d of %d characters", len(text), tokenLength)
	case len(text) > tokenLength:
		return Token{}, badToken("is too long: it has %d characters, not %d", len(text), tokenLength)
	}
	raw, err := base32.StdEncoding.DecodeString(strings.ToUpper(body))
	if err == nil && len(raw) > secretBytes {
		if token := (Token{unique.Make(string(raw[:secretBytes]))}); token.Reveal() == text {
			return token, nil
		}
	}
	return Token{}, badToken("is mistyped: its checksum does not match")
}

// tidy drops what editors, shells and mail add. A token is ASCII, so without its
// byte order mark and zero bytes UTF-16 reads the same as UTF-8.
func tidy(text string) string {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "\xff\xfe"), "\xfe\xff")
	text = strings.Map(func(r rune) rune {
		if r == 0 || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
	return strings.Trim(text, `"'`)
}

func badToken(format string, args ...any) error {
	return wire.Errorf(wire.Invalid, "the token "+format, args...).Fix("Copy it again, whole. %s", copyTheToken)
}

// Reveal gives the text that [ParseToken] reads. It is empty for the zero Token.
func (t Token) Reveal() string {
	if t == (Token{}) {
		return ""
	}
	secret := []byte(t.secret.Value())
	sum := sha256.Sum256(secret)
	return tokenPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(append(secret, sum[:checksumBytes]...)))
}

func (t Token) String() string { return "(secret token)" }

// Fingerprint names the token, and is no secret.
func (t Token) Fingerprint() string { return hex.EncodeToString(t.derive("fingerprint")[:4]) }

// derive gives a 32-byte key that is of no use for any other purpose.
func (t Token) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(t.secret.Value()), nil, "mrnode 1 "+purpose, 32)
	if err != nil {
		panic(err) // only for a length out of range
	}
	return key
}
