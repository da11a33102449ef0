package diff

import (
	"strings"
	"testing"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

// checkDiff asserts all that is promised of any diff.
func checkDiff(t require.TestingT, before, after string) []Edit {
	oldLines, newLines := Lines(before), Lines(after)
	edits := Edits(oldLines, newLines)
	require.Equal(t, edits, Texts(before, after), "Texts differs from Edits")

	var rebuilt []string
	copied := 0
	for i, e := range edits {
		require.True(t, i == 0 || e.OldStart > copied, "edits touch")
		require.False(t, e.empty())
		rebuilt = append(rebuilt, oldLines[copied:e.OldStart]...)
		require.Equal(t, len(rebuilt), e.NewStart)
		rebuilt = append(rebuilt, newLines[e.NewStart:e.NewEnd]...)
		copied = e.OldEnd
		if e.OldStart < len(oldLines) && e.NewStart < len(newLines) {
			require.NotEqual(t, oldLines[e.OldStart], newLines[e.NewStart], "the edit could slide further")
		}
	}
	require.Equal(t, after, strings.Join(append(rebuilt, oldLines[copied:]...), ""))
	return edits
}

func TestEditsRebuildTheText(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a\n", "a\n", "b\n", "c\n", "\n", "a", "\r\n", strings.Repeat("a\nb\n", stride/3)})
	part := rapid.Map(rapid.SliceOfN(piece, 0, 12), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		var before, after string
		for range 4 {
			shared := part.Draw(t, "shared")
			checkDiff(t, before+shared, after+shared)
			before, after = before+shared+part.Draw(t, "old"), after+shared+part.Draw(t, "new")
			checkDiff(t, before, after)
		}
	})
}

func TestAnEditStandsInOnePlaceWhateverElseChanged(t *testing.T) {
	part := rapid.StringMatching("[ab]{0,8}")
	rapid.Check(t, func(t *rapid.T) {
		above, added, below := part.Draw(t, "above"), part.Draw(t, "added"), part.Draw(t, "below")
		before, after := letters("A"+above+below+"Z"), letters("A"+above+added+below+"Z")
		alone := Texts("same\n"+before, "same\n"+after)
		among := Texts("old\n"+before+"old\n", "new\n"+after+"new\n")
		require.ElementsMatch(t, alone, among[1:len(among)-1])
	})
}

func FuzzTexts(f *testing.F) {
	f.Add("", "a")
	f.Add("a\nb", "a\nb\n")
	f.Add("a\r\nb\rc\n", "a\nb\rc\r\n")
	f.Add("x\na\nb\na\nb\na\n", "y\na\nb\na\n")
	f.Add("\n\n\na\n\n", "a\n\n\n\n\n")
	f.Add("ab\nc\n", "b\nc\n")
	f.Fuzz(func(t *testing.T, before, after string) { checkDiff(t, before, after) })
}
