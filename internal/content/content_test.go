package content

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIDsArePinned(t *testing.T) {
	want := ID(sha256.Sum256([]byte("oxy/blob/v1\x00text")))
	assert.Equal(t, File{Mode: Regular, Size: 4, ID: want}, Describe(Regular, []byte("text")))
	streamed := NewHash()
	streamed.Write([]byte("text"))
	assert.Equal(t, want[:], streamed.Sum(nil))
}

func TestLines(t *testing.T) {
	for text, want := range map[string]int{"": 0, "a": 1, "a\n": 1, "a\r\nb": 2, "\n\n": 2} {
		assert.Equal(t, want, CountLines([]byte(text)), "%q", text)
		assert.True(t, IsText([]byte(text)))
	}
	assert.False(t, IsText([]byte("a\x00")))
}

func TestEveryModeHasAName(t *testing.T) {
	assert.Equal(t, "submodule", Submodule.String())
	assert.Equal(t, "mode 5", Mode(5).String())
}

func TestCheckPath(t *testing.T) {
	for _, path := range []string{
		"a", "a/b c", "...", ".gitignore", ".oxyignore", "a.git", "git~2", `a\b`, "a:b", "\xff", "-x", " .git",
		strings.Repeat("n", MaxName), strings.Repeat("a/", MaxPath/2-1) + "ab",
	} {
		assert.NoError(t, CheckPath(path))
	}
	for _, path := range []string{
		"", "/", "/a", "a/", "a//b", ".", "./a", "..", "a/../b", "a\x00b",
		".git", ".oxy/x", "a/.GIT/config", ".Oxy", ".git.", ".git . ", "GIT~1", "oxy~1", ".git::$INDEX_ALLOCATION",
		".g\u200cit", "\ufeff.oxy", `.git\config`, `a\.oxy`, `a\git~1\b`,
		strings.Repeat("n", MaxName+1), strings.Repeat("a/", MaxPath/2) + "a",
	} {
		var refusal *PathError
		assert.ErrorAs(t, CheckPath(path), &refusal, "%q", path)
	}
}

func TestLineEndsConvertOnlyWhereThatIsReversible(t *testing.T) {
	for crlf, plain := range map[string]string{"a\r\n": "a\n", "\r\n\r\nb": "\n\nb"} {
		got, ok := WithoutCRLF([]byte(crlf))
		assert.True(t, ok)
		assert.Equal(t, plain, string(got))
		got, _ = WithCRLF(got)
		assert.Equal(t, crlf, string(got))
	}
	for _, text := range []string{"", "a", "a\n", "a\r\nb\n", "a\r\r\n", "a\r\nb\r", "\x00\r\n"} {
		got, ok := WithoutCRLF([]byte(text))
		assert.False(t, ok, "%q", text)
		assert.Equal(t, text, string(got))
	}
}
