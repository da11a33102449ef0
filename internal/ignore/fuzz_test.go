package ignore_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/ignore"
)

func FuzzRules(f *testing.F) {
	for _, text := range []string{"*.o\n!a.o\n", "/a/**/b?\n", "\ufeffa\\ \n#\n", "[a-c][!x][[:alpha:]]", "[", "a/**", "**\\/a", "*a*a*a*b", "a\x00b/"} {
		f.Add(text, "a/x/b1")
		f.Add(text, "a.o")
	}
	stars := regexp.MustCompile("^[a-z?*]+$")
	f.Fuzz(func(t *testing.T, text, path string) {
		ignores := func(text string) bool { return (*ignore.Rules)(nil).With("", []byte(text)).Ignores(path, ignore.File) }
		got := ignores(text)
		require.Equal(t, got, (*ignore.Rules)(nil).With("d", []byte(text)).Ignores("d/"+path, ignore.File), "in a directory")
		require.False(t, ignores(text+"\n!*"), "the last match wins")
		if !strings.Contains(text, "\r") {
			require.Equal(t, got, ignores(strings.ReplaceAll(text, "\n", "\r\n")), "with CRLF")
		}
		if name := path[strings.LastIndexByte(path, '/')+1:]; stars.MatchString(text) && stars.MatchString(name) && len(text) < 100 {
			require.Equal(t, regexp.MustCompile("^"+strings.NewReplacer("*", ".*", "?", ".").Replace(text)+"$").MatchString(name), got)
		}
	})
}
