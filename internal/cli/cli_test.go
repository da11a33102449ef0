package cli

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEveryCommandRunsAndHasHelp(t *testing.T) {
	trace, err := new(app).trace(allCommands(), nil)
	require.NoError(t, err)
	for _, node := range trace.Model.Leaves(false) {
		require.Implements(t, (*runner)(nil), node.Target.Addr().Interface(), node.FullPath())
		require.NotEmpty(t, node.Help, node.FullPath())
		for _, value := range node.Values() {
			require.NotEmpty(t, value.Help, "%s %s", node.FullPath(), value.Name)
		}
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 \ufffd \\": "plain é 日本 \ufffd \\",
		"\x1b[0m\x7f\x00":      `\x1b[0m\x7f\x00`,
		"a\nb\r\t":             `a\nb\r\t`,
		"\u009b\u0085\u2028":   `\u009b\u0085\u2028`,
		"\u202e\u2066\u200f":   `\u202e\u2066\u200f`,
		"\xff\x9b\xe2\x80":     `\xff\x9b\xe2\x80`,
	} {
		require.Equal(t, want, escape(text))
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "0d": 0, "90m": 90 * time.Minute, "90d": 90 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour} {
		got, ok := parseDuration(text)
		require.True(t, ok, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "8", "d", "-1h", "1d-1h", "1h2d", "1d1d", "3w", "999999d"} {
		_, ok := parseDuration(text)
		require.False(t, ok, text)
	}
}

func TestJoinedErrorsTakeOneLine(t *testing.T) {
	require.Equal(t, "one; two\nlines", oneLine(errors.Join(errors.New("one"), errors.New("two\nlines"))))
}

func TestPaddingGoesByColumns(t *testing.T) {
	for text, want := range map[string]string{"ab": "   ", "名前": " ", "e\u0301": "    ", "longer": ""} {
		require.Equal(t, want, padding(text, 5), text)
	}
}
