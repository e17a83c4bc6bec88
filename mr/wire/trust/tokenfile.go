package trust

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

const (
	maxTokenFile = 4 << 10
	maxTokens    = 8 // a rotation needs two, and each is tried on a packet that none can read
)

// ParseTokens reads one or more tokens, each as [ParseToken] would. A # begins a comment.
func ParseTokens(text string) ([]Token, error) {
	text = regexp.MustCompile(`#[^\r\n]*|[,"']`).ReplaceAllString(text, "")
	// A token may be wrapped over lines, so it is the prefix that parts them. No token has one inside.
	texts := strings.Fields(regexp.MustCompile(tokenFamily+`\d_`).ReplaceAllString(tidy(text), " $0"))
	if len(texts) == 0 {
		return nil, badToken("is empty")
	}
	var tokens []Token
	for i, text := range texts {
		token, err := ParseToken(text)
		if err != nil && len(texts) > 1 {
			err = fmt.Errorf("at entry %d of %d, %w", i+1, len(texts), err)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(tokens, token) {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) > maxTokens {
		return nil, wire.Errorf(wire.Invalid, "there are %d tokens, and the limit is %d", len(tokens), maxTokens).Fix("Drop those that are no longer used.")
	}
	return tokens, nil
}

// FormatTokens gives the text that [ParseTokens] reads.
func FormatTokens(tokens []Token) string {
	var text strings.Builder
	for _, token := range tokens {
		text.WriteString(token.Reveal() + "\n")
	}
	return text.String()
}

// Overlap reports whether the two lists have a token in common.
func Overlap(a, b []Token) bool {
	return slices.ContainsFunc(a, func(token Token) bool { return slices.Contains(b, token) })
}

// ReadTokenFile reads a file of tokens.
func ReadTokenFile(path string) ([]Token, error) {
	if _, err := ParseTokens(path); err == nil { // the errors below would repeat it
		return nil, wire.Errorf(wire.Invalid, "a token was given in place of the path of its file").Fix("Put it in a file, or in MRNODE_TOKEN.")
	}
	text, err := readHead(path, maxTokenFile+1)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		code := wire.Invalid
		if errors.Is(err, fs.ErrPermission) {
			code = wire.Denied
		}
		return nil, wire.Errorf(code, "cannot read the token file %q: %v", path, failure.Err).
			Fix("Name a file that this user can read, or set MRNODE_TOKEN. %s", copyTheToken)
	} else if err != nil {
		return nil, err
	}
	if len(text) > maxTokenFile {
		return nil, wire.Errorf(wire.Invalid, "%q is too large to be a token file", path).
			Fix("The file should hold tokens alone. %s", copyTheToken)
	}
	tokens, err := ParseTokens(string(text))
	if err != nil {
		worded := wire.AsError(err)
		return nil, wire.Errorf(worded.Code, "in %q, %v", path, err).Fix("%s", worded.Remedy)
	}
	return tokens, nil
}

// Exposure gives a warning if the token file at path is open to every user, and otherwise nil.
func Exposure(path string) *wire.Error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o006 == 0 {
		return nil
	}
	return wire.Errorf(wire.Denied, "the token file %q is open to every user of this machine", path).Fix(`Run "chmod 600" on it.`)
}

func readHead(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
