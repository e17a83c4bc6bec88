package trust

import (
	"strings"
	"testing"
)

func FuzzTokens(f *testing.F) {
	token := NewToken().Reveal()
	for _, seed := range []string{token, "\xef\xbb\xbf" + token + "\r\n", "# old\n" + token + "\n" + token[:20]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tokens, err := ParseTokens(text)
		if (err == nil) == (len(tokens) == 0) {
			t.Fatalf("got %d tokens and %v", len(tokens), err)
		}
		if err != nil && len(text) >= tokenLength && strings.Contains(err.Error(), text[len(tokenPrefix):tokenLength]) {
			t.Errorf("the refusal quotes what may be a secret: %v", err)
		}
		for _, token := range tokens {
			if again, err := ParseToken(token.Reveal()); err != nil || again != token {
				t.Errorf("a token does not read back: %v", err)
			}
		}
	})
}
