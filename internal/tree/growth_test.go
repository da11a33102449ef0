package tree_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// allocated counts the bytes that work allocates, which follow its steps and not the machine's load.
func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// growth returns how much more work allocates at four times a size.
func growth(size int, prepare func(n int) (work func())) float64 {
	return allocated(prepare(4*size)) / allocated(prepare(size))
}

const (
	constant = 1.5
	linear   = 6
)

func TestWorkBesideAConflictIgnoresTheHistory(t *testing.T) {
	assert.Less(t, growth(200, func(n int) func() {
		main := start(t, "f", "v\nb\n")
		main.merge(main.fork("agent").write("f", "theirs\nb\n"), main.fork("other").write("f", "ours\nb\n"))
		marked := main.read("f")
		for i := range n {
			main.write("f", fmt.Sprintln(marked, i))
		}
		return func() {
			for i := range 64 {
				require.Len(t, main.write("f", fmt.Sprintln(marked, -i-1)).conflicts(), 1)
			}
		}
	}), constant)
}

// everyFourth puts a prefix on one line in four.
func everyFourth(prefix, text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	return numbered(len(lines), func(i int) string { return prefix[:len(prefix)*(1-min(i%4, 1))] + lines[i] })
}

func (b *branch) takeFirstSides() {
	conflicts, d := b.conflicts(), b.Draft()
	require.NoError(b.t, d.Take(conflicts, make([]int, len(conflicts))))
	b.commit(d)
	require.Empty(b.t, b.conflicts())
}

func TestManyResolutionsAfterALargeOne(t *testing.T) {
	assert.Less(t, growth(1000, func(n int) func() {
		main := start(t, "f", numbered(n, plain))
		rival := main.fork("agent").write("f", everyFourth("//", main.read("f")))
		main.write("f", "reformatted\n").merge(rival).write("f", numbered(n, func(i int) string { return fmt.Sprint(i) }))
		return func() {
			for range 2 {
				rival := main.fork("agent").write("f", everyFourth("//", main.read("f")))
				require.Len(t, main.write("f", everyFourth("\t", main.read("f"))).merge(rival).conflicts(), n/4)
				main.takeFirstSides()
			}
		}
	}), float64(linear))
}

func TestManyRivalsOnOneLine(t *testing.T) {
	assert.Less(t, growth(100, func(n int) func() {
		main := start(t, "f", "a\nv\nb\n")
		var rivals []*change.Change
		for i := range n {
			rivals = append(rivals, main.fork("agent").write("f", fmt.Sprintf("a\n%d\nb\n", i)).log[1])
		}
		return func() {
			require.Len(t, main.receive(rivals...).conflicts()[0].Sides, n)
			main.takeFirstSides()
		}
	}), float64(linear))
}

func TestAUnionTakesOneSidedFilesAsTheyStand(t *testing.T) {
	assert.Less(t, growth(10_000, func(n int) func() {
		main := start(t, "f", numbered(n, plain))
		agent := main.fork("agent").write("f", "a heading\n"+main.read("f"))
		return func() {
			var union tree.Tree
			var err error
			for range 20 {
				union, err = main.Union(agent.Tree, agent.log[1:])
				require.NoError(t, err)
			}
			e, err := union.Lookup("f")
			require.NoError(t, err)
			require.Equal(t, agent.entry("f"), e)
		}
	}), constant)
}

func TestMarkersFollowEditsBesideTheirConflict(t *testing.T) {
	main := start(t, "f", "v\nb\nc\n")
	main.merge(main.fork("agent").write("f", "x\nb\nc\n"), main.fork("other").write("f", "y\nb\nc\n"))
	tail := func(text string) {
		head, _, _ := strings.Cut(main.read("f"), "\nb\n")
		main.write("f", head+"\nb\n"+text)
		assert.Equal(t, main.empty().receive(main.log...).picture(), main.picture(), "%q", text)
	}
	for _, text := range []string{"d\n", "=========\n", "d\n", strings.Repeat("d\r\n", 4), "d\r\n", "d"} {
		tail(text)
	}
}
