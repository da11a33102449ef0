package conflict_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/conflict"
)

func format(t conflict.Text, labels ...string) string {
	lines, _ := conflict.StyleFor(t).Format(t, func(_ *conflict.Conflict, side int) string { return labels[side] })
	return strings.Join(lines, "")
}

func TestFormat(t *testing.T) {
	assert.Equal(t, "a\n<<<<<<< one\nX\n======= two\n=======\nZ\n>>>>>>> three\nc\n",
		format(merge("abc", "aXc", "ac", "aZc"), "one", "two", "three"), "three sides")

	assert.Equal(t, "a\r\n<<<<<<< one (no final newline)\r\nx\r\n=======\r\ny\r\n>>>>>>> two\r\n",
		format(conflict.Merge3("a\r\nb", "a\r\nx", "a\r\ny\r\n"), "one", "two"), "CRLF, and no final newline")

	assert.Equal(t, "<<<<<<< a ======= b\nX\n=======\nY\n>>>>>>> [2J c \uFFFD\n",
		format(merge("a", "X", "Y"), "a\n=======\rb", "\x1b[2J\u2028c\u202e\xff"), "labels stay on their line")

	assert.Equal(t, "<<<<<<<\nX\n=======\nY\n>>>>>>>\n", merge("a", "X", "Y").String(), "no labels")
}

func TestBlocks(t *testing.T) {
	merged := merge("abc", "XbY", "bPQ")
	_, blocks := conflict.Style{}.Format(merged, nil)
	assert.Equal(t, []conflict.Block{
		{Start: 0, End: 4, Conflict: merged[0].Conflict},
		{Start: 5, End: 11, Conflict: merged[2].Conflict},
	}, blocks)
}

func TestStyleFor(t *testing.T) {
	for text, want := range map[string]conflict.Style{
		"":                        {Width: 7, Newline: "\n"},
		"======\n<<<<<<<<<x\n":    {Width: 7, Newline: "\n"},
		"<<<<<<< ours\n":          {Width: 8, Newline: "\n"},
		"a\r\n==========\r\nb\nc": {Width: 11, Newline: "\r\n"},
		"a\r\nb\nc\n>>>>>>>":      {Width: 8, Newline: "\n"},
	} {
		assert.Equal(t, want, conflict.StyleFor(conflict.Split(text)), "%q", text)
		assert.Equal(t, want, conflict.StyleFor(conflict.Merge3("gone", "", text)), "%q as a side", text)
	}
}

func TestMarker(t *testing.T) {
	for line, want := range map[string]conflict.Marker{
		"<<<<<<<< label\n":  conflict.Open,
		"<<<<<<<<":          conflict.Open,
		"======== \t\r\n":   conflict.Divider,
		"======== label\n":  conflict.Divider,
		">>>>>>>>\r\n":      conflict.Close,
		"<<<<<<< shorter\n": conflict.NoMarker,
		"=========\n":       conflict.NoMarker,
		">>>>>>>>x\n":       conflict.NoMarker,
		" ========\n":       conflict.NoMarker,
		"":                  conflict.NoMarker,
	} {
		assert.Equal(t, want, conflict.Style{Width: 8, Newline: "\n"}.Marker(line), "%q", line)
	}
}
