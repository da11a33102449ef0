package oxygen_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/git/gittest"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func TestPushMergesWhatCommutesAndNamesAConflict(t *testing.T) {
	f := newShared(t, files{"a": lines("1 2 3 4 5")})
	g := f.clone()
	f.commit(f, files{"a": lines("one 2 3 4 5")})
	g.commit(g, files{"a": lines("1 2 3 4 five")})
	f.push()
	require.Equal(t, 1, g.push().Bookmarks[0].Merged)
	require.Equal(t, files{"a": lines("one 2 3 4 five")}, g.read(g))
	require.Equal(t, 1, f.push().Bookmarks[0].Behind)
	require.Len(t, f.pull().Added, 1)

	f.commit(f, files{"a": lines("one 2 F 4 five")})
	rival := g.commit(g, files{"a": lines("one 2 G 4 five")})
	f.push()
	require.ErrorContains(t, g.tryPush(), `main and main@origin conflict in "a"`)
	require.Len(t, g.pull().Conflicts, 1)
	require.ErrorIs(t, g.tryPush(), oxygen.ErrBlocked)
	g.commit(g, files{"a": lines("one 2 FG 4 five")})
	g.push()
	require.Empty(t, f.pull().Conflicts)
	require.Equal(t, g.read(g), f.read(f))
	require.Equal(t, must(g.Show(g.ctx, string(rival), oxygen.ShowOptions{}))(g).Diff, must(f.Show(f.ctx, string(rival), oxygen.ShowOptions{}))(f).Diff, "a change shows as its author saw it")
}

func TestUndoNeverRewindsWhatIsKnownOfTheRemote(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.clone()
	pushed := f.commit(f, files{"b": "1\n"})
	f.push()
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Equal(t, []oxygen.ChangeID{pushed}, f.log("main@origin ~ main"))
	must(f.Redo(f.ctx, oxygen.RedoOptions{}))(f)
	require.Empty(t, f.log("main@origin ~ main"))
	must(f.Undo(f.ctx, oxygen.UndoOptions{}))(f)
	require.Equal(t, files{"a": "1\n", "b": "1\n"}, f.read(f))
	require.False(t, f.push().Pushed)
	require.Zero(t, f.fetch().Events)

	g.pull()
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g)
	require.Equal(t, files{"a": "1\n"}, g.read(g))
	g.collect()
	must(oxygen.Fsck(g.ctx, g.Root(), oxygen.FsckOptions{Rebuild: true}))(g)
	require.Equal(t, []oxygen.ChangeID{pushed}, g.pull().Added)
}

func TestRemoteBookmarksCanBeListedMergedLandedAndSwitchedTo(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.clone()
	a, change := f.worker("aider")
	f.push("aider")
	remote := a.Bookmark() + "@origin"
	require.Equal(t, []string{remote}, g.fetch().Moved)
	require.Equal(t, remote, must(g.Bookmarks(g.ctx, oxygen.ListBookmarksOptions{Remote: true}))(g)[0].Name)
	require.Equal(t, []oxygen.ChangeID{change}, g.log("main.."+remote))
	require.Equal(t, []oxygen.ChangeID{change}, must(g.Merge(g.ctx, remote, oxygen.MergeOptions{}))(g).Added)
	must(g.Undo(g.ctx, oxygen.UndoOptions{}))(g)
	require.True(t, g.land(remote).Landed)
	require.Equal(t, a.Bookmark(), g.switchTo(remote).Bookmark)
	require.False(t, g.push().Pushed)

	signers := map[string]identity.Kind{}
	for _, m := range g.verification().Moves {
		signers[m.Bookmark] = m.Signers[0].Kind
	}
	require.Equal(t, map[string]identity.Kind{"main": identity.KindOwner, a.Bookmark(): identity.KindDevice}, signers, "the weakest key signs")
}

func TestDeleteAndReplaceNeedARuleAndAFetch(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.branch("topic")
	f.switchTo("topic")
	f.commit(f, files{"b": "1\n"})
	f.push()
	g := f.clone()
	g.switchTo("topic")
	dropped := g.commit(g, files{"c": "1\n"})
	g.push()

	replace, remove := oxygen.PushOptions{Replace: true}, oxygen.PushOptions{Bookmarks: []string{"topic"}, Delete: true}
	require.ErrorIs(t, errOf(f.Push(f.ctx, replace)), oxygen.ErrBlocked)
	require.Equal(t, 1, must(f.Push(f.ctx, replace))(f).Bookmarks[0].Removed)
	must(f.Push(f.ctx, remove))(f)
	require.Len(t, must(f.Bookmarks(f.ctx, oxygen.ListBookmarksOptions{Remote: true}))(f), 1)
	require.ErrorIs(t, errOf(f.Push(f.ctx, remove)), oxygen.ErrNotFound)

	// The remote still has the changes, so they are not sent again, and must not have been collected.
	f.collect()
	require.Zero(t, g.push().Sent)
	require.Equal(t, []oxygen.ChangeID{dropped}, f.pull().Added)

	f.switchTo("main")
	g.switchTo("main")
	g.commit(g, files{"d": "1\n"})
	g.push()
	f.fetch()
	require.ErrorContains(t, errOf(f.Push(f.ctx, replace)), "does not let a move remove changes")
}

func TestANewSessionDoesNotInheritADroppedOnesPushedWork(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	f.worker("aider")
	f.push("aider")
	g := f.clone()
	name := must(g.Bookmarks(g.ctx, oxygen.ListBookmarksOptions{Remote: true}))(g)[0].Name
	name = strings.TrimSuffix(name, "@origin")
	g.branch(name)
	g.switchTo(name)
	g.commit(g, files{"b": "1\n"})
	require.ErrorContains(t, g.tryPush(), "the work of another session")
}

func TestAFoldArrivesWithItsSourcesAndReplacesThem(t *testing.T) {
	f := newShared(t, files{"a": lines("1 2")})
	a := f.agent("aider")
	first := f.commit(a, files{"a": lines("1 2 3")})
	second := f.commit(a, files{"a": lines("1 2 3 4")})
	f.push("aider")
	g := f.clone()
	must(g.Merge(g.ctx, a.Bookmark()+"@origin", oxygen.MergeOptions{}))(g)
	g.commit(g, files{"a": lines("1 2 3 four")})

	third := f.commit(a, files{"b": "1\n"})
	must(f.Land(f.ctx, "aider", oxygen.LandOptions{Fold: true}))(f)
	require.Equal(t, 2, f.push().Sent)
	require.Empty(t, g.pull().Conflicts)
	require.Equal(t, files{"a": lines("1 2 3 four"), "b": "1\n"}, g.read(g))
	g.push()
	f.pull()
	require.Equal(t, g.read(g), f.read(f))

	h := f.clone()
	h.collect()
	require.Subset(t, h.log("folded_from(main)"), []oxygen.ChangeID{first, second, third})
	require.Equal(t, must(f.Blame(f.ctx, "a", oxygen.BlameOptions{}))(f)[2].Change, must(h.Blame(h.ctx, "a", oxygen.BlameOptions{}))(h)[2].Change)
}

func TestAFoldGivesWayToSourcesThatWerePushedFirst(t *testing.T) {
	for _, pulls := range []bool{false, true} {
		f := newShared(t, files{"a": lines("1 2")})
		a := f.agent("aider")
		first := f.commit(a, files{"a": lines("1 2 3")})
		f.push("aider")
		g := f.clone()
		g.land(a.Bookmark() + "@origin")
		g.push()

		f.commit(a, files{"a": lines("1 2 three 4")})
		must(f.Land(f.ctx, "aider", oxygen.LandOptions{Fold: true}))(f)
		f.commit(f, files{"a": lines("1 2 three four")})
		if pulls {
			require.Empty(t, f.pull().Conflicts)
		}
		f.push()
		g.pull()
		require.Contains(t, g.log("main"), first)
		require.Equal(t, files{"a": lines("1 2 three four")}, g.read(g))
		require.Equal(t, g.read(g), f.read(f))
	}
}

func TestAPushTooLargeToHoldInMemoryArrivesWhole(t *testing.T) {
	f := newShared(t, files{"a": lines("1 2")})
	for i := range 20 {
		f.commit(f, files{fmt.Sprint("long", i): strings.Repeat(strings.Repeat("x", 999)+"\n", 900)})
	}
	a := f.agent("aider")
	for i := range 300 {
		f.commit(a, files{"a": lines(fmt.Sprint("1 2 ", i))})
	}
	f.push("main", "aider")
	must(f.Land(f.ctx, "aider", oxygen.LandOptions{Fold: true}))(f)
	f.commit(f, files{"b": "1\n"})
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{Remote: "second"}))(f)
	must(f.Push(f.ctx, oxygen.PushOptions{Remote: "second"}))(f)

	g := f.cloneOf(must(f.Remotes(f.ctx))(f)[1].URL)
	g.collect()
	require.Equal(t, f.read(f), g.read(g))
	require.ElementsMatch(t, f.log("main | folded_from(main)"), g.log("main | folded_from(main)"))
}

func TestTwoRemotesServeOneRepository(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	g := f.clone()
	second := must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{Remote: "second"}))(f)
	toSecond := oxygen.PushOptions{Remote: "second"}
	g.commit(g, files{"g": "1\n"})
	g.push()
	f.pull()
	require.Equal(t, f.push().Bookmarks[0].Move, must(f.Push(f.ctx, toSecond))(f).Bookmarks[0].Move, "moves are passed on as they were signed")

	h := f.cloneOf(second.URL)
	for round := range 2 {
		g.commit(g, files{"g": fmt.Sprintln("round", round)})
		g.push()
		h.commit(h, files{"h": fmt.Sprintln("round", round)})
		h.push()
		must(f.Pull(f.ctx, oxygen.PullOptions{Remote: "second"}))(f)
		f.push()
		must(f.Push(f.ctx, toSecond))(f)
	}
	g.pull()
	h.pull()
	require.Equal(t, files{"a": "1\n", "g": "round 1\n", "h": "round 1\n"}, h.read(h))
	require.Equal(t, h.read(h), g.read(g))
	require.NoError(t, f.RemoveRemote(f.ctx, "second", oxygen.RemoveRemoteOptions{}))
	f.collect()
}

func TestRemoteErrorsSayWhatToDoNext(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	require.ErrorContains(t, f.tryPush(), "oxy vault init")
	require.ErrorContains(t, errOf(f.InitVault(f.ctx, f.path("vault"), oxygen.InitVaultOptions{})), "among the working files")
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{}))(f)
	f.push()

	other := newFixture(t, nil)
	require.ErrorContains(t, errOf(other.AddRemote(f.ctx, "origin", f.url(), oxygen.AddRemoteOptions{})), "another repository")
	for _, home := range []identity.Home{other.options.Home, identity.Home(tempDir(t))} {
		dir := filepath.Join(tempDir(t), "clone")
		_, err := oxygen.Clone(f.ctx, f.url(), dir, oxygen.CloneOptions{Options: oxygen.Options{Home: home}})
		require.ErrorIs(t, err, oxygen.ErrRefused)
		require.ErrorContains(t, err, "oxy vault device request")
		require.NoDirExists(t, dir)
	}

	reader := f.memberClone(vault.RoleReader)
	require.Equal(t, f.read(f), reader.read(reader))
	require.ErrorContains(t, reader.tryPush(), "is a reader")
	a, _ := f.worker("aider")
	require.ErrorContains(t, errOf(a.Push(f.ctx, oxygen.PushOptions{})), "its owner can push for it")
}

func TestAStoreThatWasRestoredIsRefusedUntilTheUserSaysSo(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	url := f.url()
	dir := must(vault.ParseAddress(url))(f).Location
	backup := must(storetest.Copy(f.ctx, vault.Dir(dir), 2))(f)
	f.commit(f, files{"b": "1\n"})
	f.push()
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, backup.Save(f.ctx, vault.Dir(dir)))

	require.ErrorIs(t, f.tryPush(), oxygen.ErrUnverified)
	require.ErrorContains(t, f.tryPush(), "--restored")
	require.NoError(t, f.RemoveRemote(f.ctx, "origin", oxygen.RemoveRemoteOptions{}))
	must(f.AddRemote(f.ctx, "origin", url, oxygen.AddRemoteOptions{Restored: true}))(f)
	require.Equal(t, 1, f.push().Sent)
	g := f.clone()
	require.Equal(t, f.read(f), g.read(g))
}

func TestCloneOfADirectoryCopiesEverythingAndVerifiesIt(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	f.worker("aider")
	must(f.Land(f.ctx, "aider", oxygen.LandOptions{Fold: true}))(f)
	must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f)
	f.commit(f, files{"unsigned": "1\n"})
	g := f.cloneOf(f.Dir())
	require.Equal(t, f.read(f), g.read(g))
	require.Equal(t, must(f.Bookmarks(f.ctx, oxygen.ListBookmarksOptions{}))(f), must(g.Bookmarks(g.ctx, oxygen.ListBookmarksOptions{}))(g))
	require.Equal(t, f.verification().Moves, g.verification().Moves)
	g.commit(g, files{"b": "1\n"})
	require.True(t, g.land("main").Landed)

	defer tamper(f, store.Changes, changeKey(1), func(h *history.Header) { h.Envelope[len(h.Envelope)-1] ^= 1 })()
	dir := filepath.Join(tempDir(t), "clone")
	require.ErrorIs(t, errOf(oxygen.Clone(f.ctx, f.Dir(), dir, oxygen.CloneOptions{Options: f.options})), oxygen.ErrUnverified)
	require.NoDirExists(t, dir)
}

func TestCloneOfAnImportedHistoryHasEveryCommit(t *testing.T) {
	f, repo := newFixture(t, nil), gittest.New(t)
	tip := repo.Commit("Root", gitFiles{"f": lines("a b c")})
	for i := range 21 {
		left := repo.Commit("Left", gitFiles{"f": lines(fmt.Sprintf("a left%d c", i))}, tip)
		right := repo.Commit("Right", gitFiles{"f": lines(fmt.Sprintf("a right%d c", i))}, tip)
		tip = repo.Commit("Merge", gitFiles{"f": lines(fmt.Sprintf("a left%d right%[1]d c", i))}, left, right)
	}
	moved := repo.Commit("Move", gitFiles{"g": lines("a left20 right20 c")}, tip)
	edited := repo.Commit("Edit", gitFiles{"f": lines("a left20 right20 c d")}, tip)
	tip = repo.Commit("Merge", gitFiles{"g": lines("a left20 right20 c d")}, moved, edited)
	tip = repo.Commit("Move back", gitFiles{"f": lines("a left20 right20 c d")}, tip)
	imported := f.importGit(repo.Dir)
	must(f.InitVault(f.ctx, tempDir(t), oxygen.InitVaultOptions{}))(f)
	f.push()
	g := f.clone()
	for range 2 {
		require.Equal(t, must(f.Log(f.ctx, oxygen.LogOptions{}))(f), must(g.Log(g.ctx, oxygen.LogOptions{}))(g))
		require.Equal(t, f.blamed("f"), g.blamed("f"))
		for _, id := range imported.Commits {
			shown := must(f.Show(f.ctx, string(id), oxygen.ShowOptions{}))(f)
			require.Equal(t, shown, must(g.Show(g.ctx, string(id), oxygen.ShowOptions{}))(g))
			for _, d := range shown.Diff {
				require.Equal(t, f.cat(string(d.Path), string(id)), g.cat(string(d.Path), string(id)))
			}
		}
		require.Equal(t, tip, must(git.ParseID(g.exportGit(g.freshGitDir()).Commit))(g))
		g.collect()
	}
}
