package oxygen_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/revset"
)

func TestRevsets(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "src/b": "1\n"})
	root := f.log("@")[0]
	aider := f.agent("aider")
	fix := must(f.StartAgent(f.ctx, "fix", oxygen.AgentOptions{As: "aider"}))(f)
	a1, a2 := f.commit(aider, files{"a": "needle\n"}), f.commit(aider, files{"a": "3\n"})
	operation := f.operations()[0].ID
	f.clock.Add(int64(3 * time.Hour))
	b1 := f.commit(fix, files{"src/b": "2\n"})
	f.write(f, files{"c": "c\n"})
	own := must(f.Commit(f.ctx, oxygen.CommitOptions{Message: "Add the letter C"}))(f).Change

	for text, want := range map[string][]oxygen.ChangeID{
		"all()": {own, b1, a2, a1, root},
		"@":     {own, root},
		"signed_by(aider) & main..agents/aider/s1": {a2, a1},
		"agents()":                               {b1, a2, a1},
		"session(fix)":                           {b1},
		"signed_by(Owner)":                       {own, root},
		`author("owner@example.com") & agents()`: {b1, a2, a1},
		"mine() ~ agents()":                      {own, root},
		"description(letter)":                    {own},
		"files(src)":                             {b1, root},
		"diff_lines(needle)":                     {a2, a1},
		`date(after:"1 hour ago")`:               {own, b1},
		a2.Short() + "-":                         {a1, root},
		a1.Short() + "::":                        {a2, a1},
		"heads(agents/aider/s1)":                 {a2},
		"latest(agents())":                       {b1},
		"empty() | tags() | sealed()":            {},
		"at_operation(" + operation + ", all())": {root},
		"at_operation(@-, @)":                    {root},
	} {
		require.Equal(t, want, f.log(text), text)
	}

	err := errOf(f.Log(f.ctx, oxygen.LogOptions{Revset: "@ | mian"}))
	require.ErrorIs(t, err, oxygen.ErrNotFound)
	var mistake *revset.Error
	require.ErrorAs(t, err, &mistake)
	require.Equal(t, []string{"5", "main"}, []string{fmt.Sprint(mistake.Column), mistake.Suggestion})

	diffs := must(f.Diff(f.ctx, oxygen.DiffOptions{Revset: "main..agents/aider/s1"}))(f)
	require.Len(t, diffs, 1)
	require.Contains(t, diffs[0].Patch, "-1\n+3\n")
}

// The indexes of changes and states are kept in pages and checkpoints; this crosses several of each.
func TestLongHistory(t *testing.T) {
	const commits = 600
	f := newFixture(t, nil)
	s := must(f.StartAgent(f.ctx, "s", oxygen.AgentOptions{InMemory: true}))(f)
	var ids []oxygen.ChangeID
	for i := range commits {
		ids = append(ids, f.commit(s, files{"a": fmt.Sprintln(i)}))
	}
	check := func() {
		require.Len(t, f.log("signed_by(s) & ::"+string(ids[299])), 300)
		require.Equal(t, ids[commits-1:], f.log("heads(all())"))
		require.Equal(t, "255\n", f.cat("a", string(ids[255])))
		require.Len(t, must(f.Log(f.ctx, oxygen.LogOptions{Limit: 20}))(f), 20)
	}
	check()
	f.land("s")
	check()
	require.True(t, must(oxygen.Fsck(f.ctx, f.Dir(), oxygen.FsckOptions{Rebuild: true}))(f).OK)
	check()
}

// With many candidates, files() answers from an index. With few, it reads each.
func TestFilesAgreesWithTheChangesThemselves(t *testing.T) {
	g, _ := tangledHistory(t, rand.New(rand.NewPCG(1, 2)), 520)
	f := newFixture(t, nil)
	f.importGit(g.Dir)
	f.commit(f.agent("unlanded"), files{"d/new": "new\n"})
	all := must(f.Log(f.ctx, oxygen.LogOptions{Revset: "all()"}))(f)
	require.Greater(t, len(f.log("@")), 512)
	for pattern, expression := range map[string]string{
		"a": "^a$", "d": "^d/", "d/moved0": "^d/moved0$", "d/*": "^d/", "**/a": "(^|/)a$", "~d": "^[^d]", "a | f": "^(a$|f/)", "glob-i:D/A": "^d/a$", "none": "^$",
	} {
		var want []oxygen.ChangeID
		for _, c := range all {
			if slices.ContainsFunc(c.Files, func(p oxygen.Path) bool { return must(regexp.MatchString(expression, string(p)))(f) }) {
				want = append(want, c.ID)
			}
		}
		require.ElementsMatch(t, want, f.log("files("+pattern+")"), pattern)
	}
}

func TestNegativeLimitIsInvalid(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	for _, page := range []oxygen.Page{{Limit: -1}, {Skip: -1}} {
		require.ErrorIs(t, errOf(f.Agents(f.ctx, oxygen.ListAgentsOptions{Page: page})), oxygen.ErrInvalid)
		require.ErrorIs(t, errOf(f.Moves(f.ctx, oxygen.ListMovesOptions{Page: page})), oxygen.ErrInvalid)
		require.ErrorIs(t, errOf(f.Select(f.ctx, "all()", oxygen.SelectOptions{Page: page})), oxygen.ErrInvalid)
		require.ErrorIs(t, errOf(f.Show(f.ctx, "@", oxygen.ShowOptions{Page: page})), oxygen.ErrInvalid)
	}
	require.ErrorIs(t, errOf(f.Operations(f.ctx, oxygen.ListOperationsOptions{Limit: -1})), oxygen.ErrInvalid)
	require.ErrorIs(t, errOf(f.Log(f.ctx, oxygen.LogOptions{Limit: -1})), oxygen.ErrInvalid)
}
