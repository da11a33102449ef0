package oxygen_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func idsOf(log []oxygen.Change) []oxygen.ChangeID {
	ids := []oxygen.ChangeID{}
	for _, c := range log {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestALongLogIsPagedInOrder(t *testing.T) {
	f := newFixture(t, files{"a": "start\n"})
	want, s := f.log(""), must(f.StartAgent(f.ctx, "busy", oxygen.AgentOptions{InMemory: true}))(f)
	for i := range 270 { // past two checkpoints
		want = slices.Insert(want, 0, f.commit(s, files{"a": fmt.Sprintln(i)}))
	}
	for range 2 {
		var got []oxygen.ChangeID
		options := oxygen.LogOptions{Limit: 100, Paths: []string{"a"}, Brief: true}
		for page := idsOf(must(s.Log(f.ctx, options))(f)); len(page) > 0; page = idsOf(must(s.Log(f.ctx, options))(f)) {
			got, options.After = append(got, page...), page[len(page)-1]
		}
		require.Equal(t, want, got)
		require.Equal(t, want, f.log(""))
		require.Equal(t, "5\n", f.cat("a", string(want[270-1-5])))
		require.Equal(t, oxygen.SelectResult{Changes: want[3:5], Total: 271}, must(f.Select(f.ctx, "all()", oxygen.SelectOptions{Page: oxygen.Page{Skip: 3, Limit: 2}}))(f))
		require.Empty(t, must(oxygen.Fsck(f.ctx, f.Root(), oxygen.FsckOptions{Rebuild: true}))(f).Problems)
	}
	require.Empty(t, must(f.Log(f.ctx, oxygen.LogOptions{Revset: "@", After: want[0]}))(f), "that log lacks the change")
	_, err := f.Log(f.ctx, oxygen.LogOptions{After: want[0][:12]})
	require.ErrorIs(t, err, oxygen.ErrInvalid)
}

func TestABriefLogLacksOnlyDetails(t *testing.T) {
	many := files{}
	for i := range 400 { // too large for a header
		many[fmt.Sprint("file", i)] = fmt.Sprintln(i)
	}
	f := newFixture(t, many)
	f.commit(f, files{"file1": "owner's\n"})
	s := f.agent("writer")
	f.commit(s, files{"file2": "agent's\n"})
	must(f.Land(f.ctx, "writer", oxygen.LandOptions{Fold: true, Message: "Folded"}))(f)
	f.commit(s, files{"file2": "again\n"})
	must(s.Sync(f.ctx))(f)
	for _, paths := range [][]string{nil, {"file2"}} {
		want := must(f.Log(f.ctx, oxygen.LogOptions{Paths: paths}))(f)
		require.Equal(t, []oxygen.Path{"file2"}, want[0].Files)
		described := must(f.Log(f.ctx, oxygen.LogOptions{Changes: idsOf(want)}))(f)
		for i, c := range want {
			require.Equal(t, c, described[i])
			want[i].Message, _, _ = strings.Cut(c.Message, "\n")
			if want[i].Deps = []oxygen.ChangeID{}; c.Agent == "" {
				want[i].Files = []oxygen.Path{}
			}
		}
		require.Equal(t, want, must(f.Log(f.ctx, oxygen.LogOptions{Paths: paths, Brief: true}))(f))
	}
}

func TestShowTakesABookmarksNewest(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	own, agents := f.commit(f, files{"a": "2\n"}), f.commit(f.agent("writer"), files{"b": "1\n", "c": "1\n", "d": "too large\n"})
	for name, want := range map[string]oxygen.ChangeID{"@": own, "main": own, "writer": agents, own.Short(): own} {
		require.Equal(t, want, must(f.Show(f.ctx, name, oxygen.ShowOptions{}))(f).ID, name)
	}
	_, err := f.Show(f.ctx, "all()", oxygen.ShowOptions{})
	require.ErrorIs(t, err, oxygen.ErrInvalid)

	whole := must(f.Show(f.ctx, "writer", oxygen.ShowOptions{}))(f).Diff
	page := must(f.Show(f.ctx, string(agents), oxygen.ShowOptions{Page: oxygen.Page{Skip: 1, Limit: 5}, MaxSize: 2}))(f)
	require.Equal(t, []oxygen.FileDiff{whole[1], {FileStatus: whole[2].FileStatus}}, page.Diff)
	require.Equal(t, 3, page.DiffTotal)

	must(f.CreateBookmark(f.ctx, string(agents), oxygen.CreateBookmarkOptions{}))(f)
	require.Equal(t, agents, must(f.Show(f.ctx, string(agents), oxygen.ShowOptions{}))(f).ID, "a bookmark cannot pass for a change")
}

// tangledHistory has edits, renames, deletions, links, modes, and merges that pick lines from both sides.
func tangledHistory(t *testing.T, random *rand.Rand, steps int) (*gittest.Repo, map[git.ID]gitFiles) {
	t.Helper()
	g, trees, serial := gittest.New(t), map[git.ID]gitFiles{}, 0
	line := func() string {
		serial++
		return fmt.Sprintf("%s%d\n", []string{"red", "blue", "green"}[random.IntN(3)], serial)
	}
	var tips [2]git.ID
	for step := range steps {
		side, tree := random.IntN(2), gitFiles{}
		parents := []git.ID{tips[side]}[:min(step, 1)]
		maps.Copy(tree, trees[tips[side]])
		if other := tips[1-side]; other != tips[side] && (step%6 == 0 || step == steps-1) {
			parents = append(parents, other)
			for _, path := range slices.Sorted(maps.Keys(trees[other])) {
				if tree[path] == "" || random.IntN(2) == 0 {
					tree[path] = trees[other][path]
				}
			}
		}
		for range 2 {
			path, other := []string{"a", "b", "d/a", "d/e/b", "f/a"}[random.IntN(5)], fmt.Sprint("d/moved", random.IntN(2))
			text := slices.Collect(strings.Lines(tree[path]))
			switch at, kind := random.IntN(len(text)+1), random.IntN(16); {
			case len(text) < 3:
				tree[path] = line() + line() + line() + line() + line()
			case kind == 0:
				delete(tree, path)
			case kind == 1:
				tree[other] = tree[path]
				delete(tree, path)
			case kind == 2:
				tree[path] = "120000:target"
			default:
				tree[path] = strings.Join(slices.Replace(text, at, min(at+random.IntN(2), len(text)), []string{line()}[:random.IntN(2)]...), "")
			}
		}
		tree["run"] = []string{"", "100755:"}[step/7%2] + "#!/bin/sh\n"
		if tips[side] = g.Commit(fmt.Sprint("Step ", step), tree, parents...); step == 0 {
			tips[1-side] = tips[side]
		}
		trees[tips[side]] = tree
	}
	return g, trees
}

func TestImportedCommitsReadAlikeWithoutTheirTrees(t *testing.T) {
	for seed := range uint64(2) {
		g, trees := tangledHistory(t, rand.New(rand.NewPCG(seed, 1)), 40)
		f := newFixture(t, nil)
		commits, shown := f.importGit(g.Dir).Commits, map[oxygen.ChangeID]oxygen.ShowResult{}
		for _, id := range commits {
			shown[id] = must(f.Show(f.ctx, string(id), oxygen.ShowOptions{}))(f)
		}
		must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
		unsized := 0
		for commit, tree := range trees {
			id := commits[commit.String()]
			require.Equal(t, shown[id], must(f.Show(f.ctx, string(id), oxygen.ShowOptions{}))(f))
			listed := gitFiles{}
			for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
				listing := must(f.ListFiles(f.ctx, dirs[0], oxygen.ListFilesOptions{At: string(id)}))(f)
				if listing.Unsized {
					unsized++
				}
				for _, e := range listing.Entries {
					if path := string(e.Path); e.IsDir() {
						dirs = append(dirs, path)
					} else {
						listed[path] = map[string]string{"executable": "100755:", "symlink": "120000:"}[e.Mode] + f.cat(path, string(id))
					}
				}
			}
			require.Equal(t, tree, listed)
		}
		require.NotZero(t, unsized)

		for _, query := range [][2]string{{"red", "."}, {"blue1", "."}, {"green", "d"}, {"7", "a"}} {
			var want []oxygen.ChangeID
			for id, s := range shown {
				if slices.ContainsFunc(s.Diff, func(d oxygen.FileDiff) bool { return changesLine(d, query[0], query[1]) }) {
					want = append(want, id)
				}
			}
			revset := fmt.Sprintf("diff_lines(%q, %q)", query[0], query[1])
			require.ElementsMatch(t, want, f.log(revset), "seed %d: %s", seed, revset)
		}
	}
}

func TestOldCommitsReadAlikeInAClone(t *testing.T) {
	g, trees := tangledHistory(t, rand.New(rand.NewPCG(1, 2)), 290)
	f := newFixture(t, nil)
	commits := f.importGit(g.Dir).Commits
	clone := f.cloneOf(f.Dir())
	latest := must(f.Log(f.ctx, oxygen.LogOptions{Limit: 40}))(f)
	for _, c := range latest {
		id := string(commits[c.Git.Commit])
		require.Equal(t, must(f.Show(f.ctx, id, oxygen.ShowOptions{}))(f), must(clone.Show(f.ctx, id, oxygen.ShowOptions{}))(f))
		tree := trees[must(git.ParseID(c.Git.Commit))(f)]
		for _, path := range []string{"a", "d/moved0"} {
			if text, exists := tree[path]; exists {
				require.Equal(t, strings.TrimPrefix(text, "120000:"), clone.cat(path, id))
			}
		}
		require.Len(t, must(clone.ListFiles(f.ctx, "d", oxygen.ListFilesOptions{At: id}))(f).Entries, len(must(f.ListFiles(f.ctx, "d", oxygen.ListFilesOptions{At: id}))(f).Entries))
	}
}

func changesLine(d oxygen.FileDiff, text, under string) bool {
	if !slices.ContainsFunc([]oxygen.Path{d.Path, d.From}, func(p oxygen.Path) bool { return under == "." || strings.HasPrefix(string(p)+"/", under+"/") }) {
		return false
	}
	return slices.ContainsFunc(strings.Split(d.Patch, "\n"), func(line string) bool {
		return strings.Contains(line, text) && strings.ContainsAny(line[:1], "+-") && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---")
	})
}

func TestListAndConflicts(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "d/b": "22\n"})
	require.Empty(t, must(f.Conflicts(f.ctx, oxygen.ListConflictsOptions{}))(f))
	f.commit(f.agent("rival"), files{"a": "rival's\n"})
	f.commit(f, files{"a": "own\n"})
	require.Equal(t, []oxygen.FileEntry{{Path: "a", Mode: "regular", Size: 8}, {Path: "d", Mode: "directory"}}, must(f.ListFiles(f.ctx, ".", oxygen.ListFilesOptions{At: "rival"}))(f).Entries)
	require.Equal(t, oxygen.FileEntry{Path: "d/b", Mode: "regular", Size: 3}, must(f.ListFiles(f.ctx, "d/b", oxygen.ListFilesOptions{}))(f).FileEntry)
	_, err := f.ListFiles(f.ctx, "absent", oxygen.ListFilesOptions{})
	require.ErrorIs(t, err, oxygen.ErrNotFound)

	merged := must(f.Merge(f.ctx, "rival", oxygen.MergeOptions{}))(f)
	require.Len(t, merged.Conflicts, 1)
	require.Equal(t, merged.Conflicts, must(f.Conflicts(f.ctx, oxygen.ListConflictsOptions{}))(f))
	require.True(t, must(f.ListFiles(f.ctx, ".", oxygen.ListFilesOptions{}))(f).Entries[0].Conflicted)
}

func TestMovesAndVerdictsAgreeWithVerify(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	s := f.agent("writer")
	for i := range 4 {
		f.commit(s, files{"b": fmt.Sprintln(i)})
		f.land("writer")
	}
	must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f)
	require.Len(t, must(f.Identities(f.ctx))(f)[0].Delegates, 2)
	doubted := f.commit(f.agent("doubted"), files{"c": "1\n"})
	require.Len(t, must(f.Identities(f.ctx))(f)[0].Delegates, 3, "what has been checked before is brought up to date")
	must(f.Revoke(f.ctx, "doubted", oxygen.RevokeOptions{}))(f)

	verified := must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
	for i := range verified.Moves {
		verified.Moves[i].Status = ""
	}
	moves := must(f.Moves(f.ctx, oxygen.ListMovesOptions{}))(f)
	require.ElementsMatch(t, verified.Moves, moves)
	require.True(t, slices.IsSortedFunc(moves, func(a, b oxygen.Move) int { return int(b.Time - a.Time) }))
	require.Equal(t, moves[1:3], must(f.Moves(f.ctx, oxygen.ListMovesOptions{Page: oxygen.Page{Skip: 1, Limit: 2}}))(f))

	verdicts := must(f.Verify(f.ctx, oxygen.VerifyOptions{Changes: []oxygen.ChangeID{verified.Changes[1].ID, doubted}}))(f).Changes
	require.Equal(t, []oxygen.VerifiedChange{verified.Changes[1], verified.Changes[0]}, verdicts)
	require.Equal(t, identity.StatusRevoked, verdicts[1].Status)
}

func TestAPageOfTheFleet(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "b": "1\n"})
	sessions := map[string]*oxygen.Session{}
	for name, edits := range map[string]files{"first": {"a": "2\n"}, "second": {"a": "3\n", "new": "1\n"}, "third": {"new": "2\n"}, "torn": {"b": "2\n"}} {
		sessions[name] = f.agent(name)
		f.commit(sessions[name], edits)
	}
	f.commit(f, files{"b": "3\n"})
	all, options := must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f), oxygen.ListAgentsOptions{Activity: true, Judge: 100}
	require.Equal(t, []string{"first", "third"}, all[1].Overlaps)
	for i, want := range all {
		options.Page = oxygen.Page{Skip: i, Limit: 1}
		page := must(f.Agents(f.ctx, options))(f)
		want.Activity, want.Requirements = page[0].Activity, page[0].Requirements
		require.Equal(t, []oxygen.AgentStatus{want}, page)
		require.Len(t, page[0].Activity, 1)
		require.ElementsMatch(t, must(f.Land(f.ctx, want.Name, oxygen.LandOptions{DryRun: true}))(f).Requirements, page[0].Requirements)
	}

	f.commit(sessions["torn"], files{"a": "4\n"})
	first := must(f.Agents(f.ctx, oxygen.ListAgentsOptions{Name: "first", Judge: 1}))(f)[0]
	require.Equal(t, []string{"second", "torn"}, first.Overlaps, "what is remembered of a session ends when it moves")
	require.Empty(t, first.Requirements, "the owner's commits count towards the limit")
	_, err := f.Agents(f.ctx, oxygen.ListAgentsOptions{Name: "absent"})
	require.ErrorIs(t, err, oxygen.ErrNotFound)
}
