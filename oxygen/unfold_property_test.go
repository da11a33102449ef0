package oxygen_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

var protectedRuns = flag.Int("protected-runs", 20, "how many histories to land on two protected bookmarks")

// Each agent appends to a file of its own, so every version of that file begins its last one.
func TestWorkLandsOnTwoProtectedBookmarksOnce(t *testing.T) {
	stopped := 0
	for seed := range uint64(*protectedRuns) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t, files{"a": "a\n", "b": "b\n"})
			must(f.CreateBookmark(f.ctx, "release/1", oxygen.CreateBookmarkOptions{}))(f)
			names := []string{"main", "release/1", "a", "b"}
			agents := map[string]*oxygen.Session{"a": f.inMemory("a"), "b": f.inMemory("b")}
			var story []string
			for step := range 24 {
				source, into := names[random.IntN(4)], names[random.IntN(2)]
				if agent := agents[source]; agent != nil && random.IntN(3) > 0 {
					if random.IntN(4) == 0 {
						story = append(story, "sync "+source)
						require.Empty(t, must(agent.Sync(f.ctx))(f).Conflicts, "%q", story)
					}
					story = append(story, "commit "+source)
					f.commit(agent, files{source: f.cat(source, source) + fmt.Sprintln(step)})
				}
				longer := map[string]string{}
				for path := range agents {
					longer[path] = slices.Max([]string{f.cat(path, source), f.cat(path, into)})
				}
				options, landed := oxygen.LandOptions{Into: into, Fold: source != into && random.IntN(3) == 0}, f.log(into)
				story = append(story, fmt.Sprint("land ", source, " ", into, " ", options.Fold))
				result, err := f.Land(f.ctx, source, options)
				if errors.Is(err, oxygen.ErrBlocked) || len(result.Conflicts) > 0 {
					require.Equal(t, landed, f.log(into), "%q", story)
					stopped++
					return
				}
				require.NoError(t, err, "%q", story)
				require.Subset(t, f.log(into), landed, "%q", story)
				for path, text := range longer {
					require.Equal(t, text, f.cat(path, into), "%q", story)
				}
			}
		})
	}
	require.LessOrEqual(t, stopped, 1+*protectedRuns/4, "few histories fold the same work in groups that cannot be reconciled")
}
