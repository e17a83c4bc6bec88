package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// The errors of these parsers say what was wanted.

func parseInt(dst *int, text string, least, most int) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return fmt.Errorf("a whole number from %d to %d", least, most)
	}
	*dst = n
	return nil
}

// parseIntOr takes a positive number, or a word that stands for zero.
func parseIntOr(dst *int, text, zero string, most int) error {
	if text == zero {
		*dst = 0
	} else if err := parseInt(dst, text, 1, most); err != nil {
		return fmt.Errorf("%s, or %w", zero, err)
	}
	return nil
}

func parsePercent(dst *int, text string, least int) error {
	return parseInt(dst, strings.TrimSuffix(text, "%"), least, 100)
}

func parseBool(dst *bool, text string) error {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("true or false")
	}
	*dst = b
	return nil
}

func parseDuration(dst *time.Duration, text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("a duration such as 90s or 2h")
	}
	*dst = d
	return nil
}

func parseSize(dst *int64, text string, least, most uint64) error {
	if text == "auto" {
		*dst = 0
		return nil
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n < least || n > most {
		return fmt.Errorf("auto, or a size from %s to %s", humanize.IBytes(least), humanize.IBytes(most))
	}
	*dst = int64(n)
	return nil
}

var priorities = []string{"very-low", "low", "normal", "high", "very-high"}

// PriorityName is the inverse of the setting priority, in which normal is 0.
func PriorityName(priority int) string { return priorities[min(max(priority+2, 0), len(priorities)-1)] }

func parsePriority(dst *int, text string) error {
	i := slices.Index(priorities, strings.ToLower(text))
	if i < 0 {
		return errors.New("one of " + strings.Join(priorities, ", "))
	}
	*dst = i - 2
	return nil
}

// maxPoolName bounds the name of a pool, and so of a user.
const maxPoolName = 64

// IsPoolName reports whether text can name a pool.
func IsPoolName(text string) bool {
	return text != "" && text != "auto" && len(text) <= maxPoolName && utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == '=' || !unicode.IsPrint(r) })
}

func parsePool(dst *string, text string) error {
	switch {
	case text == "auto":
		*dst = ""
	case IsPoolName(text):
		*dst = text
	default:
		return fmt.Errorf("auto, or a name of up to %d bytes without spaces or =", maxPoolName)
	}
	return nil
}
