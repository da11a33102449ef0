package diff

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const frozen = "the diff is part of the stored format: fix the code, not the expected value"

func TestLines(t *testing.T) {
	assert.Empty(t, Lines(""))
	assert.Equal(t, []string{"\xef\xbb\xbfa\r\n", "b\rc\n", "\n", "d"}, Lines("\xef\xbb\xbfa\r\nb\rc\n\nd"))
}

// letters returns a text with each byte of s on its own line.
func letters(s string) string {
	var text strings.Builder
	for i := range len(s) {
		text.WriteString(s[i:i+1] + "\n")
	}
	return text.String()
}

// picture shows before with each edit as [old>new].
func picture(before, after string, edits []Edit) string {
	shown, copied := "", 0
	for _, e := range edits {
		shown += before[copied:e.OldStart] + "[" + before[e.OldStart:e.OldEnd] + ">" + after[e.NewStart:e.NewEnd] + "]"
		copied = e.OldEnd
	}
	return shown + before[copied:]
}

func TestGoldenEdits(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"equal", "abc", "abc", "abc"},
		{"created", "", "ab", "[>ab]"},
		{"emptied", "ab", "", "[ab>]"},
		{"replaced", "abc", "axyc", "a[b>xy]c"},
		{"swapped", "ab", "ba", "[a>]b[>a]"},
		{"the shorter block moves", "abcde", "deabc", "[>de]abc[de>]"},
		{"an insertion stands last", "a}.b", "a}.n}.b", "a}.[>n}.]b"},
		{"also after another edit", "xa}.b", "ya}.n}.b", "[x>y]a}.[>n}.]b"},
		{"a deletion stands last", "xkabababz", "ykababz", "[x>y]kabab[ab>]z"},
		{"it joins an edit above", "xaaz", "yaz", "[xa>y]az"},
		{"it joins an edit below", "paax", "pay", "pa[ax>y]"},
		{"unique lines win over repeated ones", "f}}g", "g}}f", "[f}}>]g[>}}f]"},
		{"a line is unique within its box", "1a2Ka3", "4a5Ka6", "[1>4]a[2>5]Ka[3>6]"},
		{"equal lines are replaced in place", "aaaaaaa", "axaaaya", "a[a>x]aaa[a>y]a"},
		{"longer runs match first", "1abbaab2", "3baab4", "[1ab>3]baab[2>4]"},
	} {
		edits := checkDiff(t, letters(c.before), letters(c.after))
		assert.Equal(t, c.want, picture(c.before, c.after, edits), "%s; %s", c.name, frozen)
	}
}

func TestLineEndingsMatter(t *testing.T) {
	assert.Equal(t, []Edit{{1, 2, 1, 2}}, checkDiff(t, "a\nb", "a\nb\n"))
	assert.Equal(t, []Edit{{0, 1, 0, 1}}, checkDiff(t, "a\r\nb\n", "a\nb\n"))
}

// samplePair returns two unrelated texts, or a text and a rearrangement of it.
func samplePair(seed uint64) (before, after []string) {
	n, kinds := int(seed%300), 2+seed%7*(seed%23)
	before, after = noise(n, kinds, seed), noise(n/2+3, kinds, ^seed)
	if seed%2 == 0 {
		after = slices.Concat(after[:2], before[n/2:n/4*3+n%4], before[n/8:n/2], after[2:3], before[n/4*3:])
	}
	return before, after
}

// The digest pins every way of breaking a tie, which single cases cannot.
func TestGoldenDigest(t *testing.T) {
	digest := sha256.New()
	for seed := range uint64(2000) {
		fmt.Fprintln(digest, Edits(samplePair(seed)))
	}
	assert.Equal(t, "2d43dca42d96f1af6ab475de88181f6d", fmt.Sprintf("%x", digest.Sum(nil)[:16]), frozen)
}
