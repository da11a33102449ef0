package oxygen_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// clash has the owner and an agent make rival commits, and merges the agent's.
func clash(t *testing.T, start, owners, agents files) (f *fixture, ours, theirs oxygen.ChangeID, conflicts []oxygen.Conflict) {
	t.Helper()
	f = newFixture(t, start)
	theirs, ours = f.commit(f.agent("aider"), agents), f.commit(f, owners)
	return f, ours, theirs, must(f.Merge(f.ctx, "aider", oxygen.MergeOptions{}))(f).Conflicts
}

func TestConflictIsData(t *testing.T) {
	f, ours, theirs, conflicts := clash(t, files{"f": lines("a b c"), "g": "g\n"}, files{"f": lines("a owner c")}, files{"f": lines("a agent c")})
	require.Len(t, conflicts, 1)
	c := conflicts[0]
	require.Equal(t, oxygen.Conflict{
		Path: "f", Node: c.Node, Kind: oxygen.ConflictOrder, Changes: c.Changes, Lines: &oxygen.LineRange{Start: 2, End: 6}, Ancestor: "b\n", Sides: c.Sides,
	}, c)
	require.ElementsMatch(t, []oxygen.ChangeID{ours, theirs}, c.Changes)
	require.Equal(t, fmt.Sprintf("a\n<<<<<<< %s (%s)\n%s=======\n%s>>>>>>> %s (%s)\nc\n", c.Sides[0].Change.Short(), c.Sides[0].SignerName,
		c.Sides[0].Text, c.Sides[1].Text, c.Sides[1].Change.Short(), c.Sides[1].SignerName), f.read(f)["f"])
	for _, side := range c.Sides {
		want := map[oxygen.ChangeID][3]string{ours: {"owner", "Owner", ""}, theirs: {"agent", "aider", "aider"}}[side.Change]
		require.Equal(t, []string{want[0] + "\n", want[1], want[2]}, []string{side.Text, side.SignerName, string(side.Agent)})
		require.Equal(t, lines("a "+want[0]+" c"), f.cat("f", string(side.Change)))
	}
	require.ElementsMatch(t, c.Changes, f.log("conflicts()"))

	// A conflicted state can be committed on, switched from and merged.
	marked := f.read(f)["f"]
	f.commit(f, files{"f": marked + "d\n"})
	must(f.CreateBookmark(f.ctx, "clean", oxygen.CreateBookmarkOptions{At: string(ours)}))(f)
	require.Empty(t, f.switchTo("clean").Conflicts)
	require.Len(t, must(f.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f).Conflicts, 1)
	require.Equal(t, marked+"d\n", f.read(f)["f"])

	f.write(f, files{"f": strings.Replace(marked, "<<<<<<<", "", 1) + "d\n", "g": "2\n"})
	result := must(f.Commit(f.ctx, oxygen.CommitOptions{}))(f)
	require.Equal(t, []oxygen.FileStatus{{Path: "g", Status: oxygen.FileModified}}, result.Files)
	require.Equal(t, []oxygen.HeldFile{{Path: "f", Lines: oxygen.LineRange{Start: 2, End: 6}}}, result.Held)

	f.write(f, files{"f": lines("a both c d")})
	report := must(f.Resolve(f.ctx, oxygen.ResolveOptions{}))(f)
	require.Len(t, report.Resolved, 1)
	require.Empty(t, report.Conflicts)
	require.Len(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts, 1, "a report changes nothing")
	resolution := f.commit(f, nil)
	require.Empty(t, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts)
	require.Subset(t, must(f.Show(f.ctx, string(resolution), oxygen.ShowOptions{}))(f).Deps, c.Changes)
}

func TestLandWithConflictChangesNothing(t *testing.T) {
	f := newFixture(t, files{"f": "v=1\n"})
	a := f.agent("a")
	f.commit(a, files{"f": "v=2\n"})
	f.commit(f, files{"f": "v=3\n"})
	before := must(f.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f)
	result := must(f.Land(f.ctx, "a", oxygen.LandOptions{}))(f)
	require.False(t, result.Landed)
	require.Len(t, result.Conflicts, 1)
	require.Equal(t, result.Conflicts, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0].Conflicts)
	require.Equal(t, before, must(f.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f))
	require.Equal(t, files{"f": "v=3\n"}, f.read(f))

	require.Len(t, must(a.Sync(f.ctx))(f).Conflicts, 1)
	f.commit(a, files{"f": "v=5\n"})
	f.land("a")
	require.Equal(t, files{"f": "v=5\n"}, f.read(f))
}

func TestMarkersGrowWithTheFile(t *testing.T) {
	f, _, _, _ := clash(t, files{"f": lines("a b c d")}, files{"f": lines("owner b c d")}, files{"f": lines("agent b c d")})
	f.commit(f, files{"f": f.read(f)["f"] + "=======\n"})
	require.Regexp(t, `^<{8,} `, f.read(f)["f"])
	require.Empty(t, f.status(f))
}

func TestEqualEditsMergeQuietly(t *testing.T) {
	f, _, _, conflicts := clash(t, files{"f": "v=1\n"}, files{"f": "v=2\n", "new": "same\n"}, files{"f": "v=2\n", "new": "same\n"})
	require.Empty(t, conflicts)
	f.commit(f, files{"f": "v=3\n"})
	f.commit(must(f.Agent(f.ctx, "aider"))(f), files{"new": "same\nmore\n"})
	f.land("aider")
	require.Equal(t, files{"f": "v=3\n", "new": "same\nmore\n"}, f.read(f))
}

func TestTakeOneSide(t *testing.T) {
	text := lines("1 2 3 4 5 6 7 8 9")
	for name, c := range map[string]struct {
		start, owners, agents files
		kind                  oxygen.ConflictKind
		// The results of taking each side, if they are not that side's files.
		owner, agent files
	}{
		"lines": {
			start: files{"f": text}, owners: files{"f": lines("o 2 3 4 o 6 7 8 o")}, agents: files{"f": lines("a 2 3 4 5 6 7 8 a")}, kind: oxygen.ConflictOrder,
			agent: files{"f": lines("a 2 3 4 o 6 7 8 a")},
		},
		"no final newline":      {start: files{"f": "1"}, owners: files{"f": "2"}, agents: files{"f": "3"}, kind: oxygen.ConflictOrder},
		"binary":                {start: files{"f": "\x001"}, owners: files{"f": "\x002"}, agents: files{"f": "\x003"}, kind: oxygen.ConflictOrder},
		"binary against text":   {start: files{"f": "1\n"}, owners: files{"f": "\x002"}, agents: files{"f": "3\n"}, kind: oxygen.ConflictOrder},
		"two renames":           {start: files{"f": text}, owners: files{"f": gone, "o": text}, agents: files{"f": gone, "a": text}, kind: oxygen.ConflictName},
		"two files at one path": {owners: files{"f": "o\n"}, agents: files{"f": "a\n"}, kind: oxygen.ConflictName},
		"delete against edit":   {start: files{"f": text}, owners: files{"f": gone}, agents: files{"f": text + "a\n"}, kind: oxygen.ConflictTree},
		"file and directory":    {owners: files{"f": "o\n"}, agents: files{"f/x": "a\n", "f/y": "b\n"}, kind: oxygen.ConflictTree},
	} {
		t.Run(name, func(t *testing.T) {
			f, _, _, conflicts := clash(t, c.start, c.owners, c.agents)
			require.Equal(t, c.kind, conflicts[0].Kind)
			conflicted := f.read(f)
			for side, want := range map[string][2]files{"Owner": {c.owner, c.owners}, "aider": {c.agent, c.agents}} {
				if want[0] == nil {
					want[0] = files{}
					for path, text := range want[1] {
						if text != gone {
							want[0][path] = text
						}
					}
				}
				result := must(f.Resolve(f.ctx, oxygen.ResolveOptions{Take: side}))(f)
				require.Equal(t, conflicts, result.Resolved)
				require.Empty(t, result.Conflicts)
				require.Equal(t, want[0], f.read(f), side)
				require.Empty(t, f.status(f))
				must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
				require.Equal(t, conflicted, f.read(f))
			}
			_, err := f.Resolve(f.ctx, oxygen.ResolveOptions{Take: "3"})
			require.ErrorIs(t, err, oxygen.ErrInvalid)

			kept := must(f.Resolve(f.ctx, oxygen.ResolveOptions{Keep: true}))(f)
			require.Equal(t, conflicted, f.read(f))
			if conflicts[0].Lines == nil {
				require.Empty(t, kept.Conflicts)
			} else {
				require.Len(t, kept.Held, 1)
				require.Empty(t, kept.Change)
			}
		})
	}
}

func TestEditFollowsRenameAndMode(t *testing.T) {
	text := lines("1 2 3 4 5 6")
	f := newFixture(t, files{"old": text})
	a := f.agent("a")
	edit := f.commit(a, files{"old": text + "agent\n"})
	f.write(f, files{"old": gone, "dir/new": "owner\n" + text})
	require.NoError(t, os.Chmod(f.path("dir/new"), 0o755))
	require.Equal(t, []oxygen.FileStatus{{Path: "dir/new", Status: oxygen.FileRenamed, From: "old"}}, must(f.Status(f.ctx, oxygen.StatusOptions{}))(f).Files)
	rename := f.commit(f, nil)
	f.land("a")
	require.Equal(t, files{"dir/new": "owner\n" + text + "agent\n"}, f.read(f))
	require.NotZero(t, must(os.Stat(f.path("dir/new")))(f).Mode()&0o100)

	log := must(f.Log(f.ctx, oxygen.LogOptions{Paths: []string{"dir/new"}}))(f)
	require.Equal(t, []oxygen.ChangeID{edit, rename}, []oxygen.ChangeID{log[0].ID, log[1].ID})
	require.Equal(t, [][]oxygen.Path{{"old"}, {"dir/new"}, {"old"}}, [][]oxygen.Path{log[0].Files, log[1].Files, log[2].Files})
}

func TestTakeSparesEditsInTheConflict(t *testing.T) {
	f, _, _, _ := clash(t, files{"f": lines("1 2 3")}, files{"f": lines("owner 2 3")}, files{"f": lines("agent 2 3")})
	marked := f.read(f)["f"]
	f.write(f, files{"f": strings.Replace(marked, "owner\n", "half done\n", 1)})
	require.ErrorIs(t, errOf(f.Resolve(f.ctx, oxygen.ResolveOptions{Take: "aider"})), oxygen.ErrBlocked)
	f.write(f, files{"f": marked + "4\n"})
	must(f.Resolve(f.ctx, oxygen.ResolveOptions{Take: "aider"}))(f)
	require.Equal(t, lines("agent 2 3 4"), f.read(f)["f"])
	require.Equal(t, lines("agent 2 3"), f.cat("f", ""))
}

func TestAConflictOutlastsGC(t *testing.T) {
	f, _, _, conflicts := clash(t, files{"f": lines("a b c")}, files{"f": lines("a owner c")}, files{"f": lines("a agent c")})
	f.commit(f, files{"f": f.read(f)["f"] + "d\n"})
	must(f.GC(f.ctx, oxygen.GCOptions{Keep: -1}))(f)
	require.Equal(t, conflicts, must(f.fresh(new(bool)).Status(f.ctx, oxygen.StatusOptions{}))(f).Conflicts)
}

// FuzzEditedConflict commits any text over a conflict. It is recorded exactly and has no marker, or else it is held back.
func FuzzEditedConflict(f *testing.F) {
	s := newSpecimen(f, f.TempDir(), 0)
	s.frozen = freeze(f, s.base)
	shown := s.frozen.files[s.at("side/clash")].data
	for _, text := range []string{
		"first\n" + shown + "last", shown + shown, strings.ReplaceAll(shown, "\n", "\r\n"), strings.ReplaceAll(shown, "side", "edited"),
		"=======\n", "<<<<<<<<\n", shown[:len(shown)/2], "main\n", "", "\x00" + shown,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s.t = t
		defer func() { s.t = f }()
		defer s.frozen.restore(t)
		side := *s.fixture
		side.Repo = must(oxygen.Open(s.ctx, s.at("side"), s.options))(s.fixture)
		defer side.Close()
		side.write(&side, files{"clash": text})
		result := must(side.Commit(s.ctx, oxygen.CommitOptions{Message: "edit"}))(&side)
		require.Equal(t, text, side.read(&side)["clash"])
		if len(result.Held) > 0 {
			require.Regexp(t, "(?m)^(<{7}|={7}|>{7})", text)
			require.Empty(t, result.Change)
		} else if len(result.Conflicts) == 0 {
			require.Equal(t, text, side.cat("clash", ""))
			require.Empty(t, side.status(&side))
		}
		require.Empty(t, s.fsck(oxygen.FsckOptions{}).Problems)
	})
}

func TestTakingAFileOverADirectoryEndsTheConflictsInsideIt(t *testing.T) {
	f := newFixture(t, files{"dir/a": "base\n"})
	a, b := f.agent("a"), f.agent("b")
	f.commit(a, files{"dir/a": "a\n"})
	f.commit(b, files{"dir/a": "b\n"})
	f.commit(f, files{"dir": gone})
	f.commit(f, files{"dir": "file\n"})
	for _, s := range []*oxygen.Session{a, b} {
		must(f.Merge(f.ctx, s.Bookmark(), oxygen.MergeOptions{}))(f)
	}
	require.Empty(t, must(f.Resolve(f.ctx, oxygen.ResolveOptions{Take: "1"}))(f).Conflicts)
	require.Equal(t, files{"dir": "file\n"}, f.read(f))
}
