package revset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// shape writes a tree without its positions, and without the printer's help.
func shape(n *node) string {
	text := fmt.Sprintf("(%d %q %q", n.kind, n.text, n.remote)
	for _, arg := range n.args {
		text += shape(arg)
	}
	return text + ")"
}

func mustParse(t require.TestingT, text string) *Expression {
	e, err := Parse(text)
	require.NoError(t, err, text)
	return e
}

func TestPrecedence(t *testing.T) {
	for text, grouped := range map[string]string{
		"f(x)-":     "(f(x))-",
		"p:x-":      "p:(x-)",
		"p:x..y":    "(p:x)..y",
		"x-::y+":    "(x-)::(y+)",
		"::x-":      "::(x-)",
		"~x-":       "~(x-)",
		"~x..y":     "~(x..y)",
		"~::x":      "~(::x)",
		"~x & y":    "(~x) & y",
		"x ~ ~y":    "x ~ (~y)",
		"x..~y":     "(x..) ~ y",
		"x & y..z":  "x & (y..z)",
		"x | y & z": "x | (y & z)",
		"x ~ y | z": "(x ~ y) | z",
		"::&..":     "(::) & (..)",
		"a@b-..@-":  "((a@b)-)..(@-)",
	} {
		assert.Equal(t, shape(mustParse(t, grouped).root), shape(mustParse(t, text).root), text)
	}
}

func TestInnerPunctuationIsPartOfAName(t *testing.T) {
	for _, name := range []string{"agents/claude-code/s-1", "v1.2.3+build", "a--b", "agents/*", "größe", "日本語"} {
		assert.Equal(t, shape(&node{kind: nodeWord, text: name}), shape(mustParse(t, name).root))
		for _, format := range []string{"%s-", "%s+", "%s--", "%[1]s..%[1]s", "%[1]s-::%[1]s"} {
			assert.Equal(t,
				shape(mustParse(t, fmt.Sprintf(format, "("+name+")")).root),
				shape(mustParse(t, fmt.Sprintf(format, name)).root))
		}
	}
}

var printed = map[string]string{
	" a|b&c~d ":           "a | b & c ~ d",
	"((a|b))&(c)":         "(a | b) & c",
	"a|(b|c)":             "a | (b | c)",
	"~ ~(a..b)":           "~~a..b",
	"(a..)-":              "(a..)-",
	"(p:x)+":              "(p:x)+",
	"(..)::(~a)":          "(..)::(~a)",
	"f( a , k = b|c , )":  "f(a, k=b | c)",
	`'a\b' | "\x41\e\0"`:  `"a\\b" | "A\e\0"`,
	`"\xff\x7f�"`:         `"\xff\x7f�"`,
	`'a'@"b c" | ""@'o-'`: `a@"b c" | ""@"o-"`,
}

func TestPrint(t *testing.T) {
	for text, want := range printed {
		assert.Equal(t, want, mustParse(t, text).String())
	}
}

// checkText holds any text to a round trip or to an error that points into it.
func checkText(t require.TestingT, text string) {
	e, err := Parse(text)
	if err != nil {
		var mistake *Error
		require.ErrorAs(t, err, &mistake)
		require.LessOrEqual(t, mistake.Column, len([]rune(text))+1)
		require.Equal(t, 1, strings.Count(mistake.Caret(), "\n"))
		return
	}
	require.Equal(t, shape(e.root), shape(mustParse(t, e.String()).root), "%q printed as %q", text, e)
}

func drawText(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "b-c.d", "@", "a@b", `"x y"`, "'\xff'", "::", "f()"}).Draw(t, "leaf")
	}
	parts := strings.Split(rapid.SampledFrom([]string{
		"(_)", "_|_", "(_)-", "_ & _", "_~_", "~_", "(_)..(_)", "_::_", "..(_)", "(_)::", "_+", "p:_", "p:(_)", "f(_,k=_)",
	}).Draw(t, "form"), "_")
	text := parts[0]
	for _, part := range parts[1:] {
		text += drawText(t, rapid.IntRange(0, depth-1).Draw(t, "depth")) + part
	}
	return text
}

func TestPrintedTextParsesToTheSameTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			checkText(t, drawText(t, 5))
		}
	})
	longest := strings.Repeat("abcdefg|", MaxLength/8-1) + "abcdefgh"
	assert.Equal(t, longest, mustParse(t, longest).String())
}

func TestQuoteKeepsEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		require.Equal(t, text, mustParse(t, Quote(text)).root.text)
	})
}

func FuzzParse(f *testing.F) {
	for text := range printed {
		f.Add(text)
	}
	for _, text := range []string{"", `"\`, `"\x4`, "a@", "f(k=", "a...b", "p:", "\xff", "a\n^"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkText(t, text) })
}
