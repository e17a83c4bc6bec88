package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func wantError(t *testing.T, err error, code wire.Code, phrase string) {
	t.Helper()
	if !wire.HasCode(err, code) || !strings.Contains(err.Error(), phrase) || wire.AsError(err).Remedy == "" {
		t.Errorf("got %#v, want code %d, %q and a remedy", err, code, phrase)
	}
}

func TestTokenAsPeopleSaveIt(t *testing.T) {
	token := NewToken()
	text, path := token.Reveal(), filepath.Join(t.TempDir(), "token")
	for _, saved := range []string{
		text,
		"  " + text + "\r\n\r\n",
		"\ufeff" + text + "\n",
		`"` + text + `"`,
		strings.ToUpper(text),
		text[:30] + "\n  " + text[30:] + "\u00a0\u200b",
		"\xff\xfe" + strings.Join(strings.Split(text+"\r\n", ""), "\x00") + "\x00",
	} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadTokenFile(path); err != nil || len(got) != 1 || got[0] != token {
			t.Errorf("%q gave another token, or %v", saved, err)
		}
	}
}

func TestBadTokensAreNamed(t *testing.T) {
	text := NewToken().Reveal()
	for bad, phrase := range map[string]string{
		"\r\n":             "empty",
		"hunter2":          "not an mrnode token",
		text[3:]:           "cut short",
		text[:len(text)-1]: "cut short",
		text + text:        "too long",
		"mrn2" + text[4:]:  "newer mrnode",
	} {
		_, err := ParseToken(bad)
		wantError(t, err, wire.Invalid, phrase)
	}
	for i := len(tokenPrefix); i < len(text); i++ {
		for _, typo := range "a0=" {
			if rune(text[i]) != typo {
				_, err := ParseToken(text[:i] + string(typo) + text[i+1:])
				wantError(t, err, wire.Invalid, "mistyped")
			}
		}
	}
}

func TestBadTokenFilesAreNamed(t *testing.T) {
	dir := t.TempDir()
	large := filepath.Join(dir, "large")
	if err := os.WriteFile(large, make([]byte, 2*maxTokenFile), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, phrase := range map[string]string{dir: "is a directory", large: "too large", filepath.Join(dir, "none"): "no such file"} {
		_, err := ReadTokenFile(path)
		wantError(t, err, wire.Invalid, phrase)
	}
}

func TestPrintingRevealsNothing(t *testing.T) {
	token := NewToken()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		printed := fmt.Sprintf(strings.Repeat(verb, 3), token, &token, struct{ hidden Token }{token})
		for _, secret := range []string{token.Reveal(), token.secret.Value(), fmt.Sprintf(verb, token.secret.Value())} {
			if strings.Contains(printed, secret) {
				t.Errorf("%s prints %s", verb, printed)
			}
		}
	}
}
