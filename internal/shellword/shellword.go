// Package shellword quotes arguments for the commands that people are told to paste.
package shellword

import (
	"strings"
	"unicode"
)

// Quote returns text as one word of a POSIX shell, in quotes if it needs them.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-:+@", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
