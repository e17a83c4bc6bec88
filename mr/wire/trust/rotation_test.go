package trust

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
)

func TestSeveralTokensAsPeopleSaveThem(t *testing.T) {
	want := []Token{NewToken(), NewToken()}
	a, b, retired := want[0].Reveal(), want[1].Reveal(), NewToken().Reveal()
	for _, text := range []string{
		FormatTokens(want),
		a + b,
		`"` + a + `", '` + b + `'`,
		"\ufeff# März\r\n" + a + " # new\r\n\r\n#" + retired + "\r\n" + b + "\r\n" + a,
		a[:30] + "\n" + a[30:] + "\r" + strings.ToUpper(b),
		"\xff\xfe" + strings.Join(strings.Split("# note\r\n"+a+"\r\n"+b, ""), "\x00") + "\x00",
	} {
		if got, err := ParseTokens(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %d tokens and %v", text, len(got), err)
		}
	}
	var many []Token
	for range maxTokens + 1 {
		many = append(many, NewToken())
	}
	for text, phrase := range map[string]string{"#" + a: "empty", a + "\n" + b[:40]: "entry 2 of 2, the token is cut short", FormatTokens(many): "limit is 8"} {
		_, err := ParseTokens(text)
		wantError(t, err, wire.Invalid, phrase)
	}
	_, err := ReadTokenFile(a)
	wantError(t, err, wire.Invalid, "in place of the path")
}

func TestExposure(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for mode, exposed := range map[os.FileMode]bool{0o600: false, 0o640: false, 0o644: true, 0o602: true} {
		if err := os.Chmod(path, mode); err != nil || (Exposure(path) != nil) != exposed {
			t.Errorf("mode %v: got %v, %v", mode, Exposure(path), err)
		}
	}
}

// connect gives a connection to a server that echoes.
func connect(t *testing.T, caller, server *Credentials) (net.Conn, error) {
	addr, _ := serveOne(t, func(raw net.Conn) error {
		conn, err := server.Accept(t.Context(), raw, func(Protocol, Greeting) Greeting { return Greeting{} })
		if err == nil {
			_, err = io.Copy(conn, conn)
		}
		return err
	})
	conn, _, err := caller.Dial(t.Context(), &net.Dialer{}, addr, API, Greeting{})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	return conn, conn.SetDeadline(time.Now().Add(time.Minute))
}

func TestADroppedTokenEndsOnlyItsOwnConnections(t *testing.T) {
	old, kept := NewToken(), NewToken()
	holding := func(tokens ...Token) *Credentials {
		c, err := NewCredentials(tokens...)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	for _, calls := range []bool{true, false} {
		rotating := holding(old, kept)
		with := func(token Token) (net.Conn, error) {
			other := holding(NewToken(), token)
			if calls {
				return connect(t, rotating, other)
			}
			return connect(t, other, rotating)
		}
		doomed, err := with(old)
		spared, err2 := with(kept)
		if err3 := rotating.Replace([]Token{kept}); err != nil || err2 != nil || err3 != nil {
			t.Fatal(err, err2, err3)
		}
		if _, err := doomed.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
			t.Errorf("the dropped token's connection gave %v", err)
		}
		_, _ = spared.Write([]byte{1})
		if _, err := spared.Read(make([]byte, 1)); err != nil {
			t.Errorf("the kept token's connection gave %v", err)
		}
		_, err = with(old)
		wantError(t, err, wire.Denied, "wrong token")
	}
}
