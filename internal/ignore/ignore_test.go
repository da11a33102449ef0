package ignore_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/internal/ignore"
)

var none *ignore.Rules

// ignores takes a path with a final slash for a directory.
func ignores(rules *ignore.Rules, path string) bool {
	if dir, ok := strings.CutSuffix(path, "/"); ok {
		return rules.Ignores(dir, ignore.Directory)
	}
	return rules.Ignores(path, ignore.File)
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ text, ignored, kept string }{
		{"a", "a,x/a,a/", "ab,A"},
		{"/a", "a", "x/a"},
		{"a/", "a/,x/a/", "a"},
		{"a/b", "a/b", "x/a/b"},
		{"*.o\n!keep.o", "x.o,.o,d/x.o", "keep.o,x.oo"},
		{"!keep.o\n*.o", "keep.o", "keep"},
		{"a\n!a/", "a", "a/"},
		{"a/*", "a/b", "a/,a/b/c"},
		{"a/**", "a/b,a/b/c", "a/"},
		{"**/a", "a,x/y/a", "xa"},
		{"a/**/b", "a/b,a/x/y/b", "a/xb,ab"},
		{`a/**\/b`, "a/x/b,a/x/y/b", "a/b"},
		{"a**/b", "a/b,ax/b", "a/x/b,ab"},
		{"\xef\xbb\xbfa\r\nb\r", "a,b", "a\r"},
		{"a  \nb\\  \nc\t\n d", "a,b ,c\t, d", "a ,b,b  ,c,d"},
		{"#a\n\\#b\n\\!c", "#b,!c", "#a,c"},
		{"a\\\n[b\n[[:nothing:]]\n/\n!", "", "a,a\\,[b,b,n"},
		{"?", "a,\xff", "é"},
		{"[!a-c][]x][[:digit:]-]", "d]1,zx-", "a]1,dy1"},
		{"x/a[!b]c", "x/axc", "x/a/c"},
		{"[z-a]", "z", "a,m"},
	} {
		rules := none.With("", []byte(c.text))
		for path := range strings.FieldsFuncSeq(c.ignored, func(r rune) bool { return r == ',' }) {
			assert.True(t, ignores(rules, path), "%q must ignore %q", c.text, path)
		}
		for path := range strings.SplitSeq(c.kept, ",") {
			assert.False(t, ignores(rules, path), "%q must keep %q", c.text, path)
		}
	}
}

func TestInnerFileWinsInItsOwnDirectory(t *testing.T) {
	rules := none.With("", []byte("*.log")).With("d", []byte("!a.log\n/top"))
	assert.False(t, ignores(rules, "d/e/a.log"))
	assert.True(t, ignores(rules, "d/b.log"))
	assert.True(t, ignores(rules, "dd/a.log"))
	assert.True(t, ignores(rules, "d/top"))
	assert.False(t, ignores(rules, "d/e/top"))
}

func TestManyWildcardsFinish(t *testing.T) {
	rules := none.With("", []byte(strings.Repeat("*a", 60)+"[b]\n"+strings.Repeat("**/a*/", 60)+"[b]"))
	assert.False(t, ignores(rules, strings.Repeat("a", 250)))
	assert.False(t, ignores(rules, strings.Repeat("aa/", 200)+"a"))
	assert.True(t, ignores(rules, strings.Repeat("aa/", 200)+"b"))
}

func manyRules() []byte {
	var text []byte
	for i := range 250 {
		text = fmt.Appendf(text, "/program-%d\n", i)
	}
	for i := range 30 {
		text = fmt.Appendf(text, "*.ext%d\n", i)
	}
	return text
}

func BenchmarkWith(b *testing.B) {
	text := manyRules()
	for b.Loop() {
		none.With("", text)
	}
}

func BenchmarkIgnores(b *testing.B) {
	rules := none.With("", manyRules())
	for b.Loop() {
		rules.Ignores("src/parser/token.go", ignore.File)
	}
}
