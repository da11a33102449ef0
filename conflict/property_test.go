package conflict_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

// choose returns t with each conflict as its side from source, if it has one.
func choose(t conflict.Text, source int) string {
	text := ""
	for _, line := range t {
		text += line.Text
		if line.Conflict != nil {
			for _, side := range line.Conflict.Sides {
				if slices.Contains(side.Sources, source) {
					text += side.Text
				}
			}
		}
	}
	return text
}

func checkMerge3(t require.TestingT, ancestor, ours, theirs, label string) {
	want := conflict.Split(ours)
	require.Equal(t, want, conflict.Merge3(ancestor, ours, ancestor))
	require.Equal(t, want, conflict.Merge3(ancestor, ancestor, ours))
	require.Equal(t, want, conflict.Merge3(ancestor, ours, ours))

	merged, swapped := conflict.Merge3(ancestor, ours, theirs), conflict.Merge3(ancestor, theirs, ours)
	require.Len(t, swapped, len(merged))
	require.Equal(t, choose(merged, 0), choose(swapped, 1))
	require.Equal(t, choose(merged, 1), choose(swapped, 0))
	if merged.Clean() {
		require.Equal(t, conflict.Split(merged.String()), merged, "lines ran together")
	}

	style := conflict.StyleFor(merged)
	lines, blocks := style.Format(merged, func(*conflict.Conflict, int) string { return label })
	require.Len(t, conflict.Split(strings.Join(lines, "")), len(lines))
	var found []conflict.Marker
	for _, line := range lines {
		if marker := style.Marker(line); marker != conflict.NoMarker {
			found = append(found, marker)
		}
	}
	require.True(t, slices.Equal(slices.Repeat([]conflict.Marker{conflict.Open, conflict.Divider, conflict.Close}, len(blocks)), found))
	for _, block := range blocks {
		require.Equal(t, conflict.Open, style.Marker(lines[block.Start]))
		require.Equal(t, conflict.Close, style.Marker(lines[block.End-1]))
	}
}

func TestMerge3Laws(t *testing.T) {
	text := rapid.StringMatching(`((a|b|c|d|=======|<<<<<<< x)\n|a\r\n){0,8}[ab]?`)
	rapid.Check(t, func(t *rapid.T) {
		checkMerge3(t, text.Draw(t, "ancestor"), text.Draw(t, "ours"), text.Draw(t, "theirs"), rapid.String().Draw(t, "label"))
	})
}

func FuzzMerge3(f *testing.F) {
	f.Add("a\nb\n", "a\nx", "a\nb\nc\n", "label")
	f.Add("", "=======\r\n", ">>>>>>>> x\r\n", "\n=======\n")
	f.Add("a\n", "=======", "\r", "\xff")
	f.Fuzz(func(t *testing.T, ancestor, ours, theirs, label string) {
		checkMerge3(t, ancestor, ours, theirs, label)
	})
}

// Each side adds letters of its own, so each must be found again, once, in the
// text that its side chose.
func TestNothingVanishes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.StringMatching("[a-f]{0,8}").Draw(t, "base")
		sides := make([]string, rapid.IntRange(2, 6).Draw(t, "sides"))
		fresh := 'α'
		for i := range sides {
			for _, old := range base + "." {
				action := rapid.SampledFrom([]string{"keep", "keep", "keep", "delete", "insert", "replace"}).Draw(t, "action")
				if action == "insert" || action == "replace" {
					sides[i] += string(fresh)
					fresh++
				}
				if action == "insert" || action == "keep" {
					sides[i] += string(old)
				}
			}
		}
		ancestors := rapid.SliceOfN(rapid.SampledFrom([]conflict.Text{
			plain(base + "."), plain(base + "."), plain(base[len(base)/2:]), merge(base+".", "X"+base+".", "Y"+base),
		}), 1, 3).Draw(t, "ancestors")

		merged := mergeOver(ancestors, sides...)
		for i, side := range sides {
			for _, letter := range side {
				if letter >= 'α' {
					require.Equal(t, 1, strings.Count(choose(merged, i), string(letter)), "%c of side %d in %s", letter, i, picture(merged))
				}
			}
		}
		for _, line := range merged {
			if line.Conflict != nil {
				checkSides(t, line.Conflict.Sides)
			}
		}
	})
}

func checkSides(t require.TestingT, sides []conflict.Side) {
	require.Greater(t, len(sides), 1)
	for i, side := range sides {
		require.NotEmpty(t, side.Sources)
		require.IsIncreasing(t, side.Sources)
		for _, earlier := range sides[:i] {
			require.NotEqual(t, earlier.Text, side.Text)
			require.Less(t, earlier.Sources[0], side.Sources[0])
			for _, source := range side.Sources {
				require.NotContains(t, earlier.Sources, source)
			}
		}
	}
}
