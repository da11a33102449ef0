package tree_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// inIDOrder sorts rivals as their sides stand in a conflict.
func inIDOrder(rivals ...*branch) []*branch {
	return slices.SortedFunc(slices.Values(rivals), func(a, b *branch) int { return a.last().Compare(b.last()) })
}

// rivals returns a branch for each text of the file f, in the order of their sides.
func (b *branch) rivals(texts ...string) []*branch {
	var rivals []*branch
	for i, text := range texts {
		rivals = append(rivals, b.fork(fmt.Sprint("agent", i)).write("f", text))
	}
	return inIDOrder(rivals...)
}

func (b *branch) onlyConflict(kind tree.Kind) tree.Conflict {
	conflicts := b.conflicts()
	require.Len(b.t, conflicts, 1)
	require.Equal(b.t, kind, conflicts[0].Kind)
	return conflicts[0]
}

// sides returns the texts of the one conflict's sides.
func (b *branch) sides(kind tree.Kind) (texts []string) {
	for _, side := range b.onlyConflict(kind).Sides {
		texts = append(texts, b.sideText(side))
	}
	return texts
}

func (b *branch) sideOf(path string, id change.ID) file {
	e, err := b.SideOf(path, id)
	require.NoError(b.t, err)
	if !e.Exists() {
		return file{}
	}
	return file{e.Mode, b.text(e)}
}

func TestMarkersSuitTheFile(t *testing.T) {
	for name, test := range map[string]struct{ base, marked string }{
		"plain": {"a\n%s\nb\n", "a\n<<<<<<< {0}\n{a}\n=======\n{b}\n>>>>>>> {1}\nb\n"},
		"marker-like lines": {
			"<<<<<<< x\n%s\n========\n",
			"<<<<<<< x\n<<<<<<<<< {0}\n{a}\n=========\n{b}\n>>>>>>>>> {1}\n========\n",
		},
		"CRLF":             {"a\r\n%s\r\n", "a\r\n<<<<<<< {0}\r\n{a}\r\n=======\r\n{b}\r\n>>>>>>> {1}\r\n"},
		"no final newline": {"a\n%s", "a\n<<<<<<< {0} (no final newline)\n{a}\n=======\n{b}\n>>>>>>> {1} (no final newline)\n"},
	} {
		t.Run(name, func(t *testing.T) {
			main := start(t, "f", fmt.Sprintf(test.base, "v"))
			rivals := main.rivals(fmt.Sprintf(test.base, "agent0"), fmt.Sprintf(test.base, "agent1"))
			want := strings.NewReplacer("{0}", rivals[0].label(), "{1}", rivals[1].label(),
				"{a}", main.Name(rivals[0].signer), "{b}", main.Name(rivals[1].signer)).Replace(test.marked)
			assert.Equal(t, want, main.merge(rivals...).read("f"))
			assert.Equal(t, gap.Lines{Start: 1, End: 6}, main.onlyConflict(tree.OrderConflict).Lines)
			for _, rival := range rivals {
				assert.Equal(t, regular(rival.read("f")), main.sideOf("f", rival.last()))
			}
			assert.Equal(t, rivals[1].read("f"), main.write("f", rivals[1].read("f")).read("f"))
			assert.Empty(t, main.conflicts())
		})
	}
}

func TestMarkersAreTextInAFileWithoutConflicts(t *testing.T) {
	const text = "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"
	main := start(t, "f", "a\n").write("f", text)
	assert.Equal(t, text, main.read("f"))
	assert.Empty(t, main.conflicts())
}

func TestEqualEditsCountOnce(t *testing.T) {
	main := start(t, "f", "a\nv=1\nb\n")
	rivals := main.rivals("a\nv=2\nb\n", "a\nv=2\nb\n")
	for _, b := range []*branch{main.fork("settled").merge(rivals...), main.fork("unsettled").union(rivals...)} {
		assert.Equal(t, "a\nv=2\nb\n", b.read("f"))
		assert.Empty(t, b.conflicts())
		assert.Equal(t, "a\nv=3\nb\n", b.write("f", "a\nv=3\nb\n").read("f"))
	}
}

func TestTheSameTextByOtherStepsAppearsOnce(t *testing.T) {
	main := start(t, "f", "a\nb\n")
	stepwise := main.fork("agent").write("f", "a\ny\nb\n").write("f", "a\nx\ny\nb\n").write("f", "a\nx\ny\nz\nb\n")
	assert.Equal(t, "a\nx\ny\nz\nb\n", main.write("f", "a\nx\ny\nz\nb\n").merge(stepwise).read("f"))
	assert.Empty(t, main.conflicts())
}

func TestThreeRivalsInEveryOrder(t *testing.T) {
	main := start(t, "f", "v\n")
	r := main.rivals("x\n", "y\n", "z\n")
	want := fmt.Sprintf("<<<<<<< %s\n%s======= %s\n%s=======\n%s>>>>>>> %s\n",
		r[0].label(), r[0].read("f"), r[1].label(), r[1].read("f"), r[2].read("f"), r[2].label())
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		assert.Equal(t, want, main.fork("owner").merge(r[order[0]]).merge(r[order[1]]).merge(r[order[2]]).read("f"))
	}
}

func TestALineAddedInsideDeletedText(t *testing.T) {
	for _, steps := range [][]string{{"a\nb\n"}, {"a\nf {\n1\n}\nb\n", "a\nf {\n}\nb\n", "a\nb\n"}} {
		deleter := start(t, "f", "a\nf {\n1\n2\n}\nb\n")
		adder := deleter.fork("agent").write("f", "a\nf {\n1\nnew\n2\n}\nb\n")
		for _, text := range steps {
			deleter.write("f", text)
		}
		assert.ElementsMatch(t, []string{"", "f {\n1\nnew\n2\n}\n"}, deleter.merge(adder).sides(tree.OrderConflict))
	}
}

func TestRivalResolutionsConflict(t *testing.T) {
	main := start(t, "f", "a\nv\nb\n")
	r := main.rivals("a\nx\nb\n", "a\ny\nb\n", "a\nz\nb\n")
	prefer := func(winner, loser *branch) *branch {
		return winner.fork("judge").merge(loser).write("f", winner.read("f"))
	}
	opposite := prefer(r[0], r[1]).merge(prefer(r[1], r[0]))
	assert.ElementsMatch(t, []string{r[0].read("f")[2:4], r[1].read("f")[2:4]}, opposite.sides(tree.OrderConflict))

	circle := prefer(r[0], r[1]).merge(prefer(r[1], r[2]), prefer(r[2], r[0]))
	assert.ElementsMatch(t, []string{"x\n", "y\n", "z\n"}, circle.sides(tree.OrderConflict))
	assert.Empty(t, circle.write("f", "a\ny\nb\n").conflicts())

	agreed := prefer(r[0], r[1]).merge(prefer(r[0], r[1]))
	assert.Equal(t, r[0].read("f"), agreed.read("f"))
}

func TestACircleOfTextsAndBinariesKeepsEachWhole(t *testing.T) {
	main := start(t, "f", "a\nv\nb\n")
	r := main.rivals("a\nx\nb\n", "a\ny\nb\n", "\x00", "\x00\x00")
	for i := range r {
		main.union(r[i].fork("judge").merge(r[(i+1)%len(r)]).resolve("f", regular(r[i].read("f"))))
	}
	assert.ElementsMatch(t, []string{"a\nx\nb\n", "a\ny\nb\n", "\x00", "\x00\x00"}, main.sides(tree.OrderConflict))
}

func twoConflicts(t *testing.T) *branch {
	t.Helper()
	main := start(t, "f", "1\na\nb\nc\n2\n")
	return main.merge(main.rivals("x\na\nb\nc\nx\n", "y\na\nb\nc\ny\n")...)
}

func TestEditsBesideAConflictLeaveItOpen(t *testing.T) {
	main := twoConflicts(t)
	text := strings.Replace(main.read("f"), "\nb\n", "\nB\n", 1)
	assert.Equal(t, text, main.write("f", text).read("f"))
	assert.Len(t, main.conflicts(), 2)

	text = "first\n" + strings.Join(strings.SplitAfter(text, "\n")[5:], "")
	assert.Equal(t, text, main.write("f", text).read("f"))
	assert.Equal(t, gap.Lines{Start: 4, End: 9}, main.onlyConflict(tree.OrderConflict).Lines)
}

func TestMarkersInATouchedConflictHoldTheFileBack(t *testing.T) {
	main := twoConflicts(t)
	d := main.Draft()
	held, err := d.Modify(main.entry("f"), regular(strings.Replace(main.read("f"), "\nx\n", "\nz\n", 1)).at("f"))
	require.NoError(t, err)
	assert.Equal(t, []gap.Lines{{Start: 0, End: 5}}, held)
	changed, _ := main.commit(d)
	assert.False(t, changed)
}

func TestMarkersGrowPastANewLineThatLooksLikeOne(t *testing.T) {
	main := twoConflicts(t)
	d := main.Draft()
	main.stage(d, "f", regular(strings.Replace(main.read("f"), "\nb\n", "\n=======\n", 1)).at("f"))
	_, remarked := main.commit(d)
	assert.Len(t, remarked, 1)
	assert.Equal(t, 8, main.entry("f").Markers)
	assert.Contains(t, main.read("f"), "\na\n=======\nc\n<<<<<<<< ")
}

func TestASignersNewNameDoesNotTouchAConflict(t *testing.T) {
	main := twoConflicts(t)
	main.Name = func(identity.KeyID) string { return "renamed" }
	main.write("f", strings.Replace(main.read("f"), "\nb\n", "\nB\n", 1))
	assert.Contains(t, main.read("f"), ")\na\nB\nc\n")
	assert.Len(t, main.conflicts(), 2)
	// Resolving the first reads the history, which labels the second anew.
	_, rest, _ := strings.Cut(main.read("f"), ")\na\n")
	main.write("f", "resolved\na\n"+rest)
	assert.Contains(t, main.read("f"), " (renamed)\n")
	assert.Len(t, main.conflicts(), 1)
}

func TestCheckRefusesAnotherResult(t *testing.T) {
	main := twoConflicts(t).write("g", "a\n", "h", "a\n")
	marked := strings.Replace(main.read("f"), "\nb\n", "\nB\n", 1)
	d := main.Draft()
	main.stage(d, "f", regular(marked).at("f"))
	main.stage(d, "g", regular("b\n").at("g"))
	right := func() *branch { return main.fork("owner").write("f", marked, "g", "b\n") }
	_, err := d.Check(right().Tree)
	require.NoError(t, err)
	for name, wrong := range map[string]*branch{
		"nothing":             main,
		"other text":          right().write("g", "c\n"),
		"other mode":          right().chmod("g", content.Executable),
		"text by a conflict":  right().write("f", strings.Replace(marked, "\nB\n", "\nC\n", 1)),
		"mode of a conflict":  right().chmod("f", content.Executable),
		"another file edited": right().write("h", "b\n"),
		"another file gone":   right().remove("h"),
		"another file added":  right().write("i", ""),
	} {
		_, err := d.Check(wrong.Tree)
		assert.ErrorContains(t, err, "would not read back", name)
	}
}

func TestCheckRefusesAnotherMerge(t *testing.T) {
	main := start(t, "f", "a\n")
	d, err := main.union(main.rivals("b\n", "b\n")...).Settle()
	require.NoError(t, err)
	for _, wrong := range []*branch{main.fork("owner").write("f", "c\n"), main.fork("owner").rename("f", "g")} {
		_, err = d.Check(wrong.Tree)
		assert.ErrorContains(t, err, "would not read back")
	}
}
