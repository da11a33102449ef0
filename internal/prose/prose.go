// Package prose words values for people, so that the terminal, the web pages and messages agree.
package prose

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Subject returns the first line of a message, without the space around it.
func Subject(message string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return strings.TrimSpace(first)
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Size gives "999 B" or "1.2 MB".
func Size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	size := float64(bytes) / 1000
	for _, unit := range []string{"kB", "MB"} {
		if size < 999.95 { // which would round to 1000.0
			return fmt.Sprintf("%.1f %s", size, unit)
		}
		size /= 1000
	}
	return fmt.Sprintf("%.1f GB", size)
}

// Unsafe reports whether a character could drive a terminal, start a line or reorder one.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Blank replaces each [Unsafe] character with a space.
func Blank(text string) string {
	return strings.Map(func(r rune) rune {
		if Unsafe(r) {
			return ' '
		}
		return r
	}, text)
}
