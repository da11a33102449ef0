package oxygen_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func TestAgentCommitsAndOwnerLands(t *testing.T) {
	for _, inMemory := range []bool{false, true} {
		t.Run(fmt.Sprint("InMemory=", inMemory), func(t *testing.T) {
			var numbered strings.Builder
			for i := range 60 {
				fmt.Fprintf(&numbered, "line %d\n", i)
			}
			text := numbered.String()
			start := files{"f0": text, "f1": text, "dir/f2": text, "dir/f3": text}
			names := []string{"f0", "f1", "dir/f2", "dir/f3"}
			f := newFixture(t, start)
			aider := must(f.StartAgent(f.ctx, "aider", oxygen.AgentOptions{Expires: 8 * time.Hour, InMemory: inMemory}))(f)
			require.Equal(t, "agents/aider/s1", aider.Bookmark())
			require.Equal(t, start, f.read(aider))

			want := f.read(f)
			edit := func(w workspace, name string, line int, who string) {
				old, replacement := fmt.Sprintf("line %d\n", line), fmt.Sprintf("%s %d\n", who, line)
				f.commit(w, files{name: strings.Replace(f.read(w)[name], old, replacement, 1)})
				want[name] = strings.Replace(want[name], old, replacement, 1)
			}
			for i := range 37 {
				edit(aider, names[i%4], i/4*4, "agent")
				if i%5 == 0 {
					edit(f, names[i%4], i/4*4+1, "owner") // the very next line
				}
			}

			var runs []string
			for _, run := range oxygen.GroupChanges(must(f.Log(f.ctx, oxygen.LogOptions{}))(f)) {
				if first := run.Changes[0]; first.Agent != "" {
					runs = append(runs, fmt.Sprintf("%s for %s: %d changes, %d files", first.Agent, first.AuthorName, len(run.Changes), len(run.Files)))
					require.Equal(t, aider.Key(), first.Signer)
				}
			}
			require.Equal(t, []string{"aider for Owner: 37 changes, 4 files"}, runs)

			before := f.read(f)
			_, err := aider.Land(f.ctx, "aider", oxygen.LandOptions{})
			require.ErrorIs(t, err, oxygen.ErrRefused)
			require.ErrorAs(t, err, new(*policy.RefusedError))
			require.Equal(t, before, f.read(f))

			landed := f.land("aider")
			require.Len(t, landed.Added, 38, "the agent's, and one that settles neighbouring edits")
			require.Equal(t, want, f.read(f))
			require.Empty(t, f.status(f))

			verification := must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
			require.True(t, verification.OK)
			require.Len(t, verification.Moves, 1)
			byAgent := 0
			for _, c := range verification.Changes {
				require.Equal(t, identity.StatusValid, c.Status)
				if c.Agent == "aider" {
					byAgent++
				}
			}
			require.Equal(t, 37, byAgent)

			dropped := must(f.DropAgent(f.ctx, "aider", oxygen.DropAgentOptions{}))(f)
			require.Empty(t, dropped.Saved)
			require.Empty(t, dropped.Leftovers)
			require.Empty(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f))
			require.Len(t, must(f.Bookmarks(f.ctx, oxygen.ListBookmarksOptions{}))(f), 1)
			require.Equal(t, want, f.read(f))
		})
	}
}

func TestMessageFuncIsAskedOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.write(f, files{"a": "1\n"})
	asked := 0
	result := must(f.Commit(f.ctx, oxygen.CommitOptions{MessageFunc: func([]oxygen.FileStatus) string {
		asked++
		return fmt.Sprint("Answer ", asked)
	}}))(f)
	require.Equal(t, 1, asked)
	require.Equal(t, "commit "+result.Change.Short()+": Answer 1", f.logOf(f.Workspace)()[0].Description)
}

func TestDeletedRepositoryIsNoRepository(t *testing.T) {
	f := &fixture{t: t, ctx: t.Context()}
	f.Repo = must(oxygen.Init(f.ctx, t.TempDir(), oxygen.InitOptions{Options: oxygen.Options{Owner: identity.GenerateKey()}, Name: "Owner"}))(f)
	defer f.Close()
	require.NoError(t, os.RemoveAll(f.Dir()))
	require.ErrorIs(t, errOf(f.Log(f.ctx, oxygen.LogOptions{})), oxygen.ErrNoRepository)
	require.ErrorIs(t, errOf(f.Commit(f.ctx, oxygen.CommitOptions{})), oxygen.ErrNoRepository)
	require.NoDirExists(t, f.Dir())
}
