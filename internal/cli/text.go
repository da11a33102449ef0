package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// escape spells out, as Go would, whatever could drive a terminal, start a
// line or reorder one, and bytes that are not UTF-8.
func escape(text string) string {
	if !strings.ContainsFunc(text, mayBeUnsafe) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if mayBeUnsafe(r) && text[:size] != string(utf8.RuneError) {
			quoted := strconv.QuoteToASCII(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

func mayBeUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// count gives "1 file" or "2 files".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func padding(text string, width int) string {
	return strings.Repeat(" ", max(0, width-utf8.RuneCountInString(text)))
}

func pad(text string, width int) string { return text + padding(text, width) }

// subject is the first line of a message.
func subject(message string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	if first == "" {
		return "(no message)"
	}
	return strings.TrimSuffix(first, "\r")
}

func shortID(id oxygen.ChangeID) span { return yellow.of(id.Short()) }

func shortIDs(ids []oxygen.ChangeID) string {
	return strings.Join(mapped(ids, oxygen.ChangeID.Short), " ")
}

func localTime(t identity.Time) string {
	if t == 0 {
		return "never"
	}
	return t.Time().Local().Format("2006-01-02 15:04")
}

func byteSize(n int64) string {
	size := float64(n) / 1000
	for _, unit := range []string{"kB", "MB"} {
		if size < 1000 {
			return fmt.Sprintf("%.1f %s", size, unit)
		}
		size /= 1000
	}
	return fmt.Sprintf("%.1f GB", size)
}
