package cli

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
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

func mayBeUnsafe(r rune) bool { return r == utf8.RuneError || prose.Unsafe(r) }

// columns is how much of a terminal's line escaped text takes.
func columns(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

func padding(text string, width int) string {
	return strings.Repeat(" ", max(0, width-columns(text)))
}

func pad(text string, width int) string { return text + padding(text, width) }

func subject(message string) string { return cmp.Or(prose.Subject(message), "(no message)") }

func shortID(id oxygen.ChangeID) span { return yellow.of(id.Short()) }

func shortIDs(ids []oxygen.ChangeID) string {
	return strings.Join(lists.Map(ids, oxygen.ChangeID.Short), " ")
}

func localTime(t identity.Time) string {
	if t == 0 {
		return "never"
	}
	return t.Time().Local().Format("2006-01-02 15:04")
}
