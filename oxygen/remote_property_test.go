package oxygen_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// Clones only add lines, each of which is unique, so all must end with every one of them, once.
func TestClonesConverge(t *testing.T) {
	testenv.Checks(t, 15)
	rapid.Check(t, func(rt *rapid.T) {
		f := newShared(rt, files{"a": lines("La Lb Lc"), "b": lines("Ld")})
		clones, want := []*fixture{f, f.clone(), f.clone()}, allLines(f.read(f))
		edit := func(c *fixture, ws workspace) {
			name, line := rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "file"), fmt.Sprintf("L%d\n", len(want))
			have := ownLines(c.read(ws)[name])
			c.commit(ws, files{name: strings.Join(slices.Insert(have, rapid.IntRange(0, len(have)).Draw(rt, "at"), line), "")})
			want[line] = true
		}
		pull := func(c *fixture) {
			for _, conflict := range c.pull().Conflicts {
				var kept []string
				for _, line := range ownLines(c.read(c)[string(conflict.Path)]) {
					if !slices.Contains(kept, line) {
						kept = append(kept, line)
					}
				}
				c.write(c, files{string(conflict.Path): strings.Join(kept, "")})
			}
			must(c.Commit(c.ctx, oxygen.CommitOptions{}))(c)
		}
		push := func(c *fixture) {
			if err := c.tryPush(); errors.Is(err, oxygen.ErrBlocked) {
				pull(c)
				c.push()
			} else {
				require.NoError(rt, err)
			}
		}
		for step := range rapid.IntRange(4, 20).Draw(rt, "steps") {
			switch c := clones[rapid.IntRange(0, len(clones)-1).Draw(rt, "clone")]; rapid.IntRange(0, 7).Draw(rt, "action") {
			case 0, 1:
				edit(c, c)
			case 2:
				a := must(c.StartAgent(c.ctx, fmt.Sprint("agent", step), oxygen.AgentOptions{InMemory: true}))(c)
				edit(c, a)
				if rapid.Bool().Draw(rt, "share") {
					c.push(a.Name())
				}
				edit(c, a)
				require.True(rt, must(c.Land(c.ctx, a.Name(), oxygen.LandOptions{Fold: rapid.Bool().Draw(rt, "fold")}))(c).Landed)
			case 3:
				if _, err := c.Fold(c.ctx, "main ~ main@origin", oxygen.FoldOptions{}); !errors.Is(err, oxygen.ErrRefused) && !errors.Is(err, oxygen.ErrBlocked) {
					require.NoError(rt, err)
				}
			case 4, 5:
				push(c)
			case 6:
				pull(c)
			case 7:
				c.fetch()
				c.collect()
			}
		}
		for _, c := range clones {
			push(c)
		}
		fresh := f.clone()
		shown := fresh.read(fresh)
		require.ElementsMatch(rt, slices.Collect(maps.Keys(want)), slices.Collect(strings.Lines(shown["a"]+shown["b"])))
		for _, c := range clones {
			require.Empty(rt, c.pull().Conflicts)
			require.Equal(rt, shown, c.read(c))
			require.ElementsMatch(rt, fresh.log("main"), c.log("main"))
			require.False(rt, c.push().Pushed)
		}
	})
}
