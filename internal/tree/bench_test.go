package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/store"
)

func numbered(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func plain(i int) string { return fmt.Sprintf("line %d of an ordinary source file, or so", i) }

func manyPath(i int) string { return fmt.Sprintf("src/part%d/package%d/file%d.go", i/2000, i/20, i) }

func (b *branch) addMany(n int) *branch {
	d := b.Draft()
	for i := range n {
		require.NoError(b.t, d.Add(regular(plain(i)).at(manyPath(i))))
	}
	b.commit(d)
	return b
}

// atTwoSizes runs a shape at a size and at a quarter of it, to show how it grows.
func atTwoSizes(b *testing.B, size int, shape func(b *testing.B, n int)) {
	b.Helper()
	for _, n := range []int{size / 4, size} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { shape(b, n) })
	}
}

func BenchmarkOneLineEdit(b *testing.B) {
	const lines = 500
	main := start(b).addMany(100_000).write("src/part7/hot.go", numbered(lines, plain))
	// Nor may a conflict in the file's past make it slower.
	rival := main.fork("agent").write("src/part7/hot.go", "theirs\n"+numbered(lines, plain))
	main.write("src/part7/hot.go", "ours\n"+numbered(lines, plain)).merge(rival).write("src/part7/hot.go", numbered(lines, plain))
	require.NoError(b, main.Commit(func(*store.Tx) error { return nil }))
	text, edits := strings.SplitAfter(main.read("src/part7/hot.go"), "\n"), 0
	edit := func() {
		edits++
		text[edits*7%lines] = plain(-edits) + "\n"
		main.write("src/part7/hot.go", strings.Join(text, ""))
	}
	for _, history := range []int{0, 20_000} {
		for edits < history {
			edit()
		}
		b.Run(fmt.Sprint("after", history), func(b *testing.B) {
			for b.Loop() {
				edit()
			}
		})
	}
}

func BenchmarkFight(b *testing.B) {
	atTwoSizes(b, 200, func(b *testing.B, rounds int) {
		b.Helper()
		for b.Loop() {
			editor := start(b, "f", "a\nv\nb\n")
			merger := editor.fork("merger").write("f", "a\nmine\nb\n")
			for i := range rounds {
				merger.merge(editor.write("f", fmt.Sprintf("a\ntheirs %d\nb\n", i)))
				merger.write("f", fmt.Sprintf("a\nmine %d\nb\n", i))
			}
		}
	})
}

func BenchmarkRivals(b *testing.B) {
	rivals := func(b *testing.B, n int) (main *branch, rivals []*branch) {
		b.Helper()
		main = start(b, "f", "a\nv\nb\n")
		for i := range n {
			rivals = append(rivals, main.fork("agent").write("f", fmt.Sprintf("a\n%d\nb\n", i)))
		}
		return main, rivals
	}
	b.Run("AtOnce", func(b *testing.B) {
		atTwoSizes(b, 200, func(b *testing.B, n int) {
			b.Helper()
			main, rivals := rivals(b, n)
			var changes []*change.Change
			for _, rival := range rivals {
				changes = append(changes, rival.log[1])
			}
			for b.Loop() {
				main.fork("owner").receive(changes...).merge().write("f", "a\nwon\nb\n")
			}
		})
	})
	b.Run("OneByOne", func(b *testing.B) {
		atTwoSizes(b, 200, func(b *testing.B, n int) {
			b.Helper()
			main, rivals := rivals(b, n)
			for b.Loop() {
				owner := main.fork("owner")
				for _, rival := range rivals {
					owner.merge(rival).write("f", rival.read("f"))
				}
			}
		})
	})
}

func BenchmarkLongRegion(b *testing.B) {
	atTwoSizes(b, 5000, func(b *testing.B, hunks int) {
		b.Helper()
		ours := start(b, "f", "a\nv\nb\n")
		theirs := ours.fork("agent")
		for i := range hunks / 2 {
			ours.write("f", fmt.Sprintf("a\nours %d\nb\n", i))
			theirs.write("f", fmt.Sprintf("a\ntheirs %d\nb\n", i))
		}
		for b.Loop() {
			ours.fork("owner").merge(theirs).write("f", "a\nboth\nb\n")
		}
	})
}

func BenchmarkReformatAgainstManyEdits(b *testing.B) {
	atTwoSizes(b, 1_000_000, func(b *testing.B, lines int) {
		b.Helper()
		base := start(b, "f", numbered(lines, func(i int) string { return fmt.Sprint(i) }))
		edited := numbered(lines, func(i int) string { return fmt.Sprint(i, "x"[:i%2]) })
		indented := numbered(lines, func(i int) string { return fmt.Sprint("\t", i) })
		for b.Loop() {
			base.fork("owner").write("f", edited).merge(base.fork("agent").write("f", indented)).write("f", edited)
		}
	})
}

func BenchmarkRenames(b *testing.B) {
	atTwoSizes(b, 10_000, func(b *testing.B, n int) {
		b.Helper()
		base := start(b).addMany(n)
		for b.Loop() {
			main, d := base.fork("owner"), base.Draft()
			for i := range n {
				main.stage(d, manyPath(i), regular(plain(i)).at("moved/"+manyPath(i)))
			}
			main.commit(d)
		}
	})
}

func BenchmarkNewFiles(b *testing.B) {
	atTwoSizes(b, 100_000, func(b *testing.B, n int) {
		b.Helper()
		for b.Loop() {
			start(b).addMany(n)
		}
	})
}

func BenchmarkChain(b *testing.B) {
	atTwoSizes(b, 100_000, func(b *testing.B, n int) {
		b.Helper()
		main := start(b, "f", "a\nv\nb\n")
		rival := main.fork("agent").write("f", "a\nrival\nb\n")
		for i := range n {
			main.write("f", fmt.Sprintf("a\n%d\nb\n", i))
		}
		for b.Loop() {
			main.empty().receive(main.log...).merge(rival).write("f", "a\nend\nb\n")
		}
	})
}
