package diff

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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

func FuzzTexts(f *testing.F) {
	f.Add("", "a")
	f.Add("a\nb", "a\nb\n")
	f.Add("a\r\nb\rc\n", "a\nb\rc\r\n")
	f.Add("x\na\nb\na\nb\na\n", "y\na\nb\na\n")
	f.Add("\n\n\na\n\n", "a\n\n\n\n\n")
	f.Add("ab\nc\n", "b\nc\n")
	f.Fuzz(func(t *testing.T, before, after string) { checkDiff(t, before, after) })
}
