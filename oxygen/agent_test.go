package oxygen_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func errOf[T any](_ T, err error) error { return err }

func TestAgentWorkspaceReachesNoOtherKey(t *testing.T) {
	f := newFixture(t, files{"sub/a": "1\n"})
	f.agent("other")
	for _, options := range []oxygen.AgentOptions{{}, {Dir: filepath.Join(t.TempDir(), "elsewhere")}} {
		a := must(f.StartAgent(f.ctx, "a", options))(f)
		opening := f.options
		opening.Owner = must(f.options.Home.Owner(nil))(f)
		inside := must(oxygen.Open(f.ctx, filepath.Join(a.Dir(), "sub"), opening))(f)
		id := f.commit(inside, files{"sub/a": "2\n"})
		require.Equal(t, a.Key(), must(f.Show(f.ctx, string(id), oxygen.ShowOptions{}))(f).Signer)

		for what, err := range map[string]error{
			"land":            errOf(inside.Land(f.ctx, "a", oxygen.LandOptions{})),
			"land on another": errOf(inside.Land(f.ctx, "a", oxygen.LandOptions{Into: "agents/other/s1"})),
			"switch":          errOf(inside.Switch(f.ctx, "main", oxygen.SwitchOptions{})),
			"create":          errOf(inside.CreateBookmark(f.ctx, "topic", oxygen.CreateBookmarkOptions{})),
			"delete":          inside.DeleteBookmark(f.ctx, "agents/other/s1", oxygen.DeleteBookmarkOptions{}),
			"rename":          inside.RenameBookmark(f.ctx, a.Bookmark(), "release/1", oxygen.RenameBookmarkOptions{}),
			"fold":            errOf(inside.Fold(f.ctx, "@", oxygen.FoldOptions{})),
			"start":           errOf(inside.StartAgent(f.ctx, "helper", oxygen.AgentOptions{})),
			"act for":         errOf(inside.Agent(f.ctx, "other")),
			"drop":            errOf(inside.DropAgent(f.ctx, "other", oxygen.DropAgentOptions{})),
			"restore":         errOf(inside.RestoreAgent(f.ctx, "other", oxygen.RestoreAgentOptions{})),
			"add workspace":   errOf(inside.AddWorkspace(f.ctx, t.TempDir(), oxygen.AddWorkspaceOptions{})),
			"gc":              errOf(inside.GC(f.ctx, oxygen.GCOptions{})),
		} {
			require.ErrorIs(t, err, oxygen.ErrRefused, what)
		}
		must(inside.CreateBookmark(f.ctx, "agents/a/"+id.Short(), oxygen.CreateBookmarkOptions{}))(f)
		require.Len(t, f.log("main"), 1)

		if options.Dir != "" {
			marker := fmt.Sprintf("oxy workspace %q of %q\n", "default", f.Root())
			original := must(os.ReadFile(filepath.Join(a.Dir(), ".oxy")))(f)
			f.write(a, files{".oxy": marker})
			require.ErrorIs(t, errOf(oxygen.Open(f.ctx, a.Dir(), opening)), oxygen.ErrNoRepository)
			f.write(a, files{".oxy": string(original)})
		}
		must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
		require.NoDirExists(t, a.Dir())
		require.ErrorIs(t, errOf(inside.Status(f.ctx, oxygen.StatusOptions{})), oxygen.ErrNotFound)
	}
	require.ErrorIs(t, errOf(oxygen.Open(f.ctx, f.path(".oxy/agents"), f.options)), oxygen.ErrNoRepository)
}

func TestAgentWithRefsScopeLands(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := must(f.StartAgent(f.ctx, "trusted", oxygen.AgentOptions{Scope: identity.ScopeChanges | identity.ScopeRefs}))(f)
	f.commit(a, files{"a": "2\n"})
	require.True(t, must(a.Land(f.ctx, "trusted", oxygen.LandOptions{}))(f).Landed)
	require.Empty(t, f.status(f))
	require.Equal(t, files{"a": "2\n"}, f.read(f))
	require.Equal(t, oxygen.NullString("trusted"), must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f).Moves[0].Agent)

	// Without a signed move, nothing would judge what it adds.
	require.ErrorIs(t, errOf(a.Switch(f.ctx, "main", oxygen.SwitchOptions{})), oxygen.ErrRefused)
	must(a.CreateBookmark(f.ctx, "unprotected", oxygen.CreateBookmarkOptions{}))(f)
	for range 2 {
		must(a.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	}
	require.Len(t, f.log("main"), 1, "it may take its own move back")
}

func TestLockedOwnerKey(t *testing.T) {
	f := &fixture{t: t, ctx: t.Context()}
	passphrase, asked := "correct", 0
	options := oxygen.Options{Home: identity.Home(t.TempDir()), Passphrase: func() (string, error) { asked++; return passphrase, nil }}
	f.Repo = must(oxygen.Init(f.ctx, t.TempDir(), oxygen.InitOptions{Options: options, Name: "Owner"}))(f)
	f.commit(f.agent("a"), files{"a": "1\n"})

	passphrase, asked = "", 0
	f.Repo = must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	f.commit(f, files{"b": "1\n"})
	second := must(f.StartAgent(f.ctx, "second", oxygen.AgentOptions{As: "a"}))(f)
	require.Equal(t, "agents/a/second-s1", second.Bookmark())
	f.commit(second, files{"c": "1\n"})
	require.NotEmpty(t, must(f.Land(f.ctx, "a", oxygen.LandOptions{DryRun: true, Fold: true}))(f).Added)
	require.Zero(t, asked, "everyday work needs no passphrase")

	require.ErrorIs(t, errOf(f.Land(f.ctx, "a", oxygen.LandOptions{})), identity.ErrNoPassphrase)
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "third", oxygen.AgentOptions{})), oxygen.ErrRefused)
	require.NoDirExists(t, f.path(".oxy/agents/third"))
	passphrase = "correct"
	f.land("a")
}

func TestExpiry(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := must(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Expires: time.Hour}))(f)
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{})), oxygen.ErrExists)
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "A", oxygen.AgentOptions{})), oxygen.ErrExists)
	f.commit(a, files{"a": "2\n"})
	f.clock.Add(int64(30 * 24 * time.Hour))
	f.agent("later") // whose grant drops the expired one from the identity
	f.write(a, files{"a": "3\n"})
	require.ErrorIs(t, errOf(a.Commit(f.ctx, oxygen.CommitOptions{})), oxygen.ErrRefused)
	require.True(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0].Expired)
	f.land("a") // work recorded in time lands after the grant has ended

	require.Equal(t, a.Key(), f.agent("a").Key())
	f.commit(a, nil)
	f.land("a")
	require.Equal(t, "3\n", f.cat("a", ""))
}

func TestStartIsAllOrNothing(t *testing.T) {
	f := newFixture(t, files{"a": "1\n", "b": "2\n"})
	for _, name := range []string{"", "..", "a/b", "-x", "default"} {
		require.Error(t, errOf(f.StartAgent(f.ctx, name, oxygen.AgentOptions{})), name)
	}
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{As: "nobody"})), oxygen.ErrNotFound)
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Dir: f.Dir()})), oxygen.ErrExists)

	ctx, cancel := context.WithCancel(f.ctx)
	options := f.options
	options.Progress = func(oxygen.Progress) { cancel() }
	interrupted := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	require.ErrorIs(t, errOf(interrupted.StartAgent(ctx, "a", oxygen.AgentOptions{})), context.Canceled)
	require.Empty(t, must(os.ReadDir(f.path(".oxy/agents")))(f))
	require.Empty(t, must(os.ReadDir(filepath.Join(string(f.options.Home), "agents")))(f))
	require.Len(t, must(f.Bookmarks(f.ctx, oxygen.ListBookmarksOptions{}))(f), 1)

	f.write(f, files{".oxy/agents/a/stray": "left by a crash"})
	require.Equal(t, f.read(f), f.read(f.agent("a")))
	require.Len(t, must(filepath.Glob(f.path(".oxy/dropped/*/a/stray")))(f), 1)
}

func TestCheckoutThatWasCutShortCompletes(t *testing.T) {
	before, after := files{}, files{}
	for i := range 20 {
		before[fmt.Sprint(i)], after[fmt.Sprint(i)] = lines("1 2 3 4"), lines("1 2 3 new")
	}
	f := newFixture(t, before)
	f.commit(f.agent("a"), after)
	withoutGrace(t)
	ctx, cancel := context.WithCancel(f.ctx)
	options := f.options
	options.Progress = func(p oxygen.Progress) {
		if p.Step == "Writing files" && p.Done == 5 {
			cancel()
		}
	}
	require.ErrorIs(t, errOf(must(oxygen.Open(f.ctx, f.Dir(), options))(f).Land(ctx, "a", oxygen.LandOptions{})), context.Canceled)
	require.NotEqual(t, after, f.read(f))

	// The user edits every file, in whichever version it has.
	for name, text := range f.read(f) {
		f.write(f, files{name: "mine\n" + text})
		after[name] = "mine\n" + after[name]
	}
	require.Len(t, f.status(f), 20)
	require.Equal(t, after, f.read(f))
}

func TestDropSavesAndRestoreBringsBack(t *testing.T) {
	for name, options := range map[string]oxygen.AgentOptions{"disk": {}, "memory": {InMemory: true}, "elsewhere": {Dir: filepath.Join(t.TempDir(), "w")}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"a": "1\n", "b": "1\n", "c": "c\n", ".gitignore": ".env\n"})
			a := must(f.StartAgent(f.ctx, "a", options))(f)
			committed := f.commit(a, files{"a": "2\n"})
			f.write(a, files{"a": "3\n", "b": gone, "dir/new": "new\n"})
			if !options.InMemory {
				f.write(a, files{".env": "secret", "nested/.git/HEAD": "x"})
			}
			want := f.read(a)

			result := must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
			require.Equal(t, []oxygen.Path{"a", "b", "dir/new"}, result.Saved)
			require.Empty(t, f.log("signed_by(a)"))
			if !options.InMemory {
				require.FileExists(t, filepath.Join(result.Leftovers, ".env"))
				require.NoFileExists(t, filepath.Join(result.Leftovers, "c"))
			}
			must(f.GC(f.ctx, oxygen.GCOptions{}))(f)

			a = must(f.RestoreAgent(f.ctx, "a", oxygen.RestoreAgentOptions{}))(f)
			require.Equal(t, want, f.read(a))
			require.Equal(t, []string{"modified a", "deleted b", "added dir/new"}, f.status(a))
			require.Equal(t, []oxygen.ChangeID{committed}, f.log("signed_by(a)"))
			require.Len(t, must(a.Undo(f.ctx, oxygen.UndoOptions{}))(f).Reversed, 1, "its log came back too")
			require.ErrorIs(t, errOf(f.RestoreAgent(f.ctx, "a", oxygen.RestoreAgentOptions{})), oxygen.ErrExists)
		})
	}
}

func TestDropOfDeletedDirectory(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := f.agent("a")
	f.commit(a, files{"a": "2\n"})
	require.NoError(t, os.RemoveAll(a.Dir()))
	require.ErrorIs(t, errOf(a.Commit(f.ctx, oxygen.CommitOptions{})), oxygen.ErrNotFound)
	must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
	require.Equal(t, "agents/a/s2", f.agent("a").Bookmark())
	must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
	require.Equal(t, "agents/a/s2", must(f.RestoreAgent(f.ctx, "a", oxygen.RestoreAgentOptions{}))(f).Bookmark())
}

func TestSessionFiles(t *testing.T) {
	for _, inMemory := range []bool{true, false} {
		f := newFixture(t, files{"a": "1\n", "dir/b": "2\n", "dir/sub/c": "3\n", "gone/x": "x\n", ".gitignore": "*.log\n"})
		s := must(f.StartAgent(f.ctx, "s", oxygen.AgentOptions{InMemory: inMemory}))(f)
		require.NoError(t, s.WriteFile(f.ctx, "new/run", []byte("#!"), 0o755))
		require.NoError(t, s.WriteFile(f.ctx, "debug.log", []byte("x"), 0o644))
		require.NoError(t, s.Rename(f.ctx, "dir/sub", "moved/sub"))
		require.NoError(t, s.Remove(f.ctx, "gone"))
		require.NoError(t, fstest.TestFS(s.FS(), "a", "dir/b", "moved/sub/c", "new/run", "debug.log"))
		require.ErrorIs(t, errOf(fs.Stat(s.FS(), "gone")), fs.ErrNotExist)
		require.ErrorIs(t, s.Remove(f.ctx, "gone"), fs.ErrNotExist)
		for _, bad := range []string{"../x", ".git/config", "a/x", "dir", "."} {
			require.ErrorIs(t, s.WriteFile(f.ctx, bad, nil, 0o644), oxygen.ErrInvalid, bad)
			require.ErrorIs(t, s.Rename(f.ctx, "new/run", bad), oxygen.ErrInvalid, bad)
		}
		require.ErrorIs(t, s.Rename(f.ctx, "dir", "dir/within"), oxygen.ErrInvalid)
		require.ErrorIs(t, s.Remove(f.ctx, "gone"), oxygen.ErrNotFound)
		require.EqualError(t, s.Rename(f.ctx, "gone", "b"), "rename gone: to b: file does not exist")
		require.NoError(t, s.WriteFile(f.ctx, "link", []byte("a"), fs.ModeSymlink))
		require.Equal(t, []string{"deleted gone/x", "added link", "renamed moved/sub/c", "added new/run"}, f.status(s))
		f.commit(s, nil)
		require.Empty(t, f.status(s))
		f.land("s")
		require.Equal(t, files{"a": "1\n", "dir/b": "2\n", "moved/sub/c": "3\n", "new/run": "#!", "link": "-> a", ".gitignore": "*.log\n"}, f.read(f))
	}
}

func TestWouldCommit(t *testing.T) {
	f := newFixture(t, files{"dir/a": "1\n", ".gitignore": "*.log\n"})
	for path, want := range map[string]bool{"secret": true, "dir/secret": true, "dir/secret.log": false, "../secret": false} {
		require.Equal(t, want, must(f.WouldCommit(f.ctx, path))(f), path)
		require.Equal(t, want, must(f.WouldCommit(f.ctx, f.path(path)))(f), path)
	}
	require.ErrorIs(t, errOf(f.WouldCommit(f.ctx, "absent/secret")), oxygen.ErrNotFound)
}

func TestMemorySessionKeepsEditsWhenSyncedFromElsewhere(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3 4")})
	s := must(f.StartAgent(f.ctx, "s", oxygen.AgentOptions{InMemory: true}))(f)
	f.write(s, files{"a": lines("mine 2 3 4")})
	f.commit(f, files{"a": lines("1 2 3 owner")})
	other := must(oxygen.Open(f.ctx, f.Dir(), f.options))(f)
	must(must(other.Agent(f.ctx, "s"))(f).Sync(f.ctx))(f)
	f.commit(s, nil)
	require.Equal(t, lines("mine 2 3 owner"), f.cat("a", "s"))
}

func TestFleet(t *testing.T) {
	text := lines("1 2 3 4 5 6")
	f := newFixture(t, files{"shared": text, "own": "1\n"})
	a, b, c := f.agent("a"), f.agent("b"), f.agent("c")
	f.agent("idle")
	first := f.commit(a, files{"shared": "a\n" + text})
	f.commit(b, files{"shared": gone, "renamed": text})
	f.commit(c, files{"own": "c\n"})
	second := f.commit(a, files{"a": "a\n"})
	f.commit(f, files{"own": "owner\n"})

	var summary []string
	fleet := must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)
	for _, s := range fleet {
		summary = append(summary, fmt.Sprint(s.Name, " ", len(s.Changes), s.Files, len(s.Conflicts), s.Overlaps))
	}
	require.Equal(t, []string{"a 2 [a shared] 0 [b]", "b 1 [renamed] 0 [a]", "c 1 [own] 1 []", "idle 0 [] 0 []"}, summary)
	require.Equal(t, []oxygen.ChangeID{first, second}, fleet[0].Changes)
	require.Len(t, oxygen.GroupChanges(must(f.Log(f.ctx, oxygen.LogOptions{}))(f)), 5, "two of the owner's, and one for each agent")
	require.Len(t, must(a.Log(f.ctx, oxygen.LogOptions{}))(f), 3)

	must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f)
	require.Empty(t, must(f.Agents(f.ctx, oxygen.ListAgentsOptions{}))(f)[0].Changes)
}

func TestManyAgentsAtOnce(t *testing.T) {
	const agents, commits = 12, 5
	f := newFixture(t, files{"a": "1\n"})
	errs := make([]error, agents+1)
	var running sync.WaitGroup
	for i := range agents {
		running.Go(func() {
			errs[i] = func() error {
				repo := f.Repo
				if i%2 == 1 { // as another process would
					var err error
					if repo, err = oxygen.Open(f.ctx, f.Dir(), f.options); err != nil {
						return err
					}
				}
				name := fmt.Sprint("agent", i)
				s, err := repo.StartAgent(f.ctx, name, oxygen.AgentOptions{InMemory: i%3 == 0})
				for n := 0; n < commits && err == nil; n++ {
					err = errors.Join(s.WriteFile(f.ctx, name, fmt.Append(nil, n), 0o644), errOf(s.Commit(f.ctx, oxygen.CommitOptions{})), errOf(s.Sync(f.ctx)))
				}
				return errors.Join(err, errOf(repo.Land(f.ctx, name, oxygen.LandOptions{Fold: i%4 == 0})), errOf(repo.DropAgent(f.ctx, name, oxygen.DropAgentOptions{})))
			}()
		})
	}
	running.Go(func() {
		errs[agents] = errors.Join(errOf(f.GC(f.ctx, oxygen.GCOptions{})), errOf(oxygen.Fsck(f.ctx, f.Dir(), oxygen.FsckOptions{Rebuild: true})))
	})
	running.Wait()
	require.NoError(t, errors.Join(errs...))
	require.Len(t, f.read(f), agents+1)
	require.Equal(t, fmt.Sprint(commits-1), f.read(f)["agent7"])
}

func TestRestoreTakesTheLastOneDropped(t *testing.T) {
	f := newFixture(t, nil)
	first := f.agent("s").Bookmark()
	must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	f.agent("s")
	f.undo()
	f.undo()
	must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	require.Equal(t, first, must(f.RestoreAgent(f.ctx, "s", oxygen.RestoreAgentOptions{}))(f).Bookmark())
}

func TestDroppedSessionCannotReachItsSuccessorsFiles(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	old := f.agent("s")
	oldFiles := old.FS()
	must(f.DropAgent(f.ctx, "s", oxygen.DropAgentOptions{}))(f)
	next := f.agent("s")

	require.ErrorIs(t, old.WriteFile(f.ctx, "b", nil, 0o644), oxygen.ErrNotFound)
	require.ErrorIs(t, old.Rename(f.ctx, "a", "c"), oxygen.ErrNotFound)
	require.ErrorIs(t, old.Remove(f.ctx, "a"), oxygen.ErrNotFound)
	require.ErrorIs(t, errOf(oldFiles.Open("a")), oxygen.ErrNotFound)
	require.ErrorIs(t, errOf(old.Run(f.ctx, []string{"touch", "b"}, oxygen.RunOptions{CommandOptions: oxygen.CommandOptions{Env: os.Environ(), Unconfined: true}})), oxygen.ErrNotFound)
	require.Equal(t, files{"a": "1\n"}, f.read(next))

	inMemory := f.inMemory("m")
	must(f.DropAgent(f.ctx, "m", oxygen.DropAgentOptions{}))(f)
	require.ErrorIs(t, inMemory.WriteFile(f.ctx, "b", nil, 0o644), oxygen.ErrNotFound)
}

func TestStartGivesALiveKeyAnotherGrant(t *testing.T) {
	f := newFixture(t, nil)
	key := f.agent("a").Key()
	must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
	for name, options := range map[string]oxygen.AgentOptions{"a": {Expires: time.Hour}, "b": {As: "a", Expires: 2 * time.Hour}} {
		session := must(f.StartAgent(f.ctx, name, options))(f)
		require.Equal(t, key, session.Key())
		f.commit(session, files{name: "1\n"})
	}
}
