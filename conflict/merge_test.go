package conflict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// letters returns each letter of s as a line.
func letters(s string) []string {
	var lines []string
	for _, r := range s {
		lines = append(lines, string(r)+"\n")
	}
	return lines
}

func plain(s string) conflict.Text { return conflict.Split(strings.Join(letters(s), "")) }

// mergeOver merges sides of one letter a line. The last ancestor serves all later sides.
func mergeOver(ancestors []conflict.Text, sides ...string) conflict.Text {
	var lines [][]string
	for _, side := range sides {
		lines = append(lines, letters(side))
	}
	return conflict.Merge(lines, func(i int) conflict.Text { return ancestors[min(i, len(ancestors))-1] })
}

func merge(ancestor string, sides ...string) conflict.Text {
	return mergeOver([]conflict.Text{plain(ancestor)}, sides...)
}

// picture shows t without newlines, and a conflict as <ancestor|side[sources]|...>.
func picture(t conflict.Text) string {
	shown := ""
	for _, line := range t {
		shown += line.Text
		if c := line.Conflict; c != nil {
			shown += "<" + c.Ancestor
			for _, side := range c.Sides {
				shown += fmt.Sprint("|", side.Text, side.Sources)
			}
			shown += ">"
		}
	}
	return strings.ReplaceAll(shown, "\n", "")
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ name, ancestorAndSides, want string }{
		{"no sides", "abc", ""},
		{"one side", "abc xyz", "xyz"},
		{"separate edits", "abc Abc abC", "AbC"},
		{"equal edits count once", "abcde aXcde aXcdE", "aXcdE"},
		{"equal insertions count once", "ab aXb aXb", "aXb"},
		{"rival edits", "abc aXc aYc", "a<b|X[0]|Y[1]>c"},
		{"rival insertions", "ab aXb aYb", "a<|X[0]|Y[1]>b"},
		{"an insertion in deleted text", "abcd ad abXcd", "a<bc|[0]|bXc[1]>d"},
		{"overlapping deletions", "abcde ade abe", "a<bcd|d[0]|b[1]>e"},
		{"equal ends stay outside", "abc aPXQc aPYQc", "aP<b|X[0]|Y[1]>Qc"},
		{"one side is the start of the other", "ab aXb aXXb", "aX<|[0]|X[1]>b"},

		{"touching replacements", "abcd aBcd abCd", "aBCd"},
		{"touching deletions", "abcd acd abd", "ad"},
		{"a deletion touching a replacement", "abcd acd abCd", "aCd"},
		{"an insertion before a replacement", "abc aXbc aBc", "a<b|Xb[0]|B[1]>c"},
		{"an insertion after a deletion", "abc ac abXc", "a<b|[0]|bX[1]>c"},
		{"a longer replacement touching another", "abcd aXYcd abCd", "a<bc|XYc[0]|bC[1]>d"},
		{"alternating replacements", "abcd AbCd aBcD", "ABCD"},

		{"a side that left the spot alone is no source", "abc abc aXc aYc", "a<b|X[1]|Y[2]>c"},
		{"nor is one that edited elsewhere", "abcde abcdE acde aYcde", "a<b|[1]|Y[2]>cdE"},
		{"nor one that came after", "abc aXc aYc abc", "a<b|X[0]|Y[1]>c"},
		{"sides that agree share a text", "abc ac ac aYc", "a<b|[0 1]|Y[2]>c"},
		{"equal alternatives show once", "abc aXc aYc aXc", "a<b|X[0 2]|Y[1]>c"},
		{"conflicts flatten", "abc aPXc aPYc aZc", "a<b|PX[0]|PY[1]|Z[2]>c"},
		{"merged edits are one side", "abc Abc abC X", "<abc|AbC[0 1]|X[2]>"},
		{"two conflicts fall into one", "abc PbQ RbS X", "<abc|PbQ[0]|RbS[1]|X[2]>"},
		{"conflicts among different sides", "abc Pbc Qbc abR abS X", "<abc|Pbc[0]|Qbc[1]|abR[2]|abS[3]|X[4]>"},
		{"a conflict and a merged edit", "abc Pbc Qbc abC X", "<abc|PbC[0]|QbC[1]|abC[2]|X[3]>"},
		{"a conflict is one line to a touching edit", "ab PQb Rb aB", "<a|PQ[0]|R[1]>B"},
	} {
		texts := strings.Fields(c.ancestorAndSides)
		assert.Equal(t, c.want, picture(merge(texts[0], texts[1:]...)), c.name)
	}
}

func TestOneTextByEditsOfDifferentShapes(t *testing.T) {
	// Swapping a and b reads as moving a, but as moving b where b is not unique.
	base, ours, theirs := "1ab2kb", "XbaYkB", "XbaYkb"
	require.NotEqual(t, diff.Edits(letters(base), letters(ours))[0], diff.Edits(letters(base), letters(theirs))[0])
	assert.Equal(t, ours, picture(merge(base, ours, theirs)))
}

func TestSourcesUnderDifferentAncestors(t *testing.T) {
	shared := mergeOver([]conflict.Text{plain("aXcde"), plain("abcde")}, "aXcde", "aXcdE", "aYcde")
	assert.Equal(t, "a<b|X[0 1]|Y[2]>cdE", picture(shared), "both have an edit that the last ancestor lacks")

	behind := mergeOver([]conflict.Text{plain("abc"), plain("aXc")}, "abc", "aYc", "aZc")
	assert.Equal(t, "a<X|Y[1]|Z[2]>c", picture(behind), "lacking an edit of the last ancestor is no choice")
}

func TestConflictInTheAncestor(t *testing.T) {
	disputed := []conflict.Text{merge("abc", "aXc", "aYc")}
	assert.Equal(t, "aXc", picture(mergeOver(disputed, "aXc", "aXc")), "equal resolutions")
	assert.Equal(t, "a<b|X[0]|Y[1]>c", picture(mergeOver(disputed, "aXc", "aYc")), "opposite resolutions")

	later := []conflict.Text{plain("abc"), disputed[0]}
	assert.Equal(t, "aRc", picture(mergeOver(later, "aYc", "aXc", "aRc")), "a resolution of the same conflict")
	assert.Equal(t, "a<b|X[0]|Z[1]|R[2]>c", picture(mergeOver(later, "aXc", "aZc", "aRc")), "a resolution of another")
}

func TestMissingFinalNewline(t *testing.T) {
	assert.Equal(t, "A\nb", conflict.Merge3("a\nb\n", "A\nb\n", "a\nb").String())
	assert.Equal(t, "<b|b[0]|bc[1]>", picture(conflict.Merge3("b\n", "b", "b\nc\n")))

	malformed := conflict.Merge([][]string{{"a", "b\n"}, {"b\n"}}, func(int) conflict.Text { return plain("b") })
	assert.Equal(t, "<b|ab[0]|b[1]>", picture(malformed))
}

func TestOpaqueLinesAreNotSplit(t *testing.T) {
	merged := conflict.Merge([][]string{{"\x00\nx"}, {"\x00\ny"}}, func(int) conflict.Text { return nil })
	require.Len(t, merged, 1)
	assert.Equal(t, []conflict.Side{{Text: "\x00\nx", Sources: []int{0}}, {Text: "\x00\ny", Sources: []int{1}}}, merged[0].Conflict.Sides)
}

// rivals returns a text of n lines, and sides that each change every so many of them.
func rivals(sides, n, every int) ([][]string, func(int) conflict.Text) {
	var base []string
	for i := range n {
		base = append(base, fmt.Sprintln("line", i))
	}
	all := make([][]string, sides)
	for side := range all {
		all[side] = slices.Clone(base)
		for i := every / 2; i < n; i += every {
			all[side][i] = fmt.Sprintln("side", side, "line", i)
		}
	}
	ancestor := conflict.Split(strings.Join(base, ""))
	return all, func(int) conflict.Text { return ancestor }
}

func TestManyRivals(t *testing.T) {
	sides, ancestor := rivals(200, 3, 3)
	merged := conflict.Merge(sides, ancestor)
	require.Len(t, merged, 3)
	require.Len(t, merged[1].Conflict.Sides, 200)
	for i, side := range merged[1].Conflict.Sides {
		assert.Equal(t, conflict.Side{Text: sides[i][1], Sources: []int{i}}, side)
	}
}

func BenchmarkMerge(b *testing.B) {
	for _, c := range []struct{ sides, lines, every int }{{200, 100, 100}, {200, 500, 1}, {1000, 1, 1}, {2, 1_000_000, 10}} {
		b.Run(fmt.Sprintf("%d sides change %d of %d lines", c.sides, c.lines/c.every, c.lines), func(b *testing.B) {
			sides, ancestor := rivals(c.sides, c.lines, c.every)
			for b.Loop() {
				conflict.Merge(sides, ancestor)
			}
		})
	}
}
