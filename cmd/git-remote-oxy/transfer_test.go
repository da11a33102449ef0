package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

// A watchedStore counts what passes, and lets a test step in.
type watchedStore struct {
	vault.Store
	beforeAppend, beforePut func()
	events                  atomic.Int32
	chunks, limit           atomic.Int32 // it fails past the limit, if that is set
}

var errCutOff = errors.New("the connection was cut")

func (s *watchedStore) Events(ctx context.Context, from uint64, limit int) ([][]byte, error) {
	events, err := s.Store.Events(ctx, from, limit)
	s.events.Add(int32(len(events)))
	return events, err
}

func (s *watchedStore) Append(ctx context.Context, sequence uint64, event []byte) error {
	if before := s.beforeAppend; before != nil {
		s.beforeAppend = nil
		before()
	}
	return s.Store.Append(ctx, sequence, event)
}

func (s *watchedStore) cutOff() bool {
	return s.chunks.Add(1) > s.limit.Load() && s.limit.Load() > 0
}

func (s *watchedStore) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	if s.beforePut != nil {
		s.beforePut()
	}
	if s.cutOff() {
		return errCutOff
	}
	return s.Store.PutChunk(context.WithoutCancel(ctx), name, data)
}

func (s *watchedStore) GetChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	if s.cutOff() {
		return nil, errCutOff
	}
	return s.Store.GetChunk(context.WithoutCancel(ctx), name)
}

func (c checkout) engine(store vault.Store) *gitremote.Remote {
	r, err := gitremote.Open(c.t.Context(), c.address().String(), gitremote.Options{
		GitDir: filepath.Join(c.dir, ".git"), Home: c.keys(),
		OpenStore: func(context.Context, vault.Address) (vault.Store, error) { return store, nil },
	})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { require.NoError(c.t, r.Close()) })
	return r
}

func update(name string) gitremote.Update { return gitremote.Update{Name: name, Source: "HEAD"} }

const mainBranch = "refs/heads/main"

func TestAPushThatLosesARaceIsJudgedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		rival          string // its refspec
		force, lease   bool
		atomic         bool
		main, tag, dir gitremote.Refusal
	}{
		"another branch": {rival: "HEAD:refs/heads/other"},
		"same branch":    {rival: "main", main: gitremote.FetchFirst},
		"forced":         {rival: "main", force: true},
		"lease":          {rival: "main", lease: true, main: gitremote.StaleLease},
		"atomic":         {rival: "main", atomic: true, main: gitremote.FetchFirst, tag: gitremote.AtomicFailed, dir: gitremote.AtomicFailed},
		"same tag":       {rival: "HEAD:refs/tags/v1", tag: gitremote.AlreadyExists},
		"name above":     {rival: "HEAD:refs/heads/a", dir: gitremote.NameClash},
	} {
		t.Run(name, func(t *testing.T) {
			c := newVault(t)
			rival, first := c.clone(), update(mainBranch)
			if first.Force = test.force; test.lease {
				first.Lease = c.git("rev-parse", "HEAD")
			}
			ours := c.commit("ours", "ours")
			rival.commit("theirs", "theirs")
			store := &watchedStore{Store: c.store(), beforeAppend: func() { rival.git("push", "origin", test.rival) }}
			updates := []gitremote.Update{first, update("refs/tags/v1"), update("refs/heads/a/b")}
			result, err := c.engine(store).Push(t.Context(), updates, gitremote.PushOptions{Atomic: test.atomic})
			require.NoError(t, err)
			for i, want := range []gitremote.Refusal{test.main, test.tag, test.dir} {
				require.Equal(t, want, result.Refused[updates[i].Name])
				require.Equal(t, want == "", c.remoteID(updates[i].Name) == ours)
			}
			c.clone()
		})
	}
}

func TestAPushIsEncryptedAgainAfterARotation(t *testing.T) {
	c := newVault(t)
	id := c.commit("large", noise(1, 100_000))
	store := &watchedStore{Store: c.store(), beforeAppend: func() { c.edit(vault.Edit{Rotate: true}) }}
	_, err := c.engine(store).Push(t.Context(), []gitremote.Update{update(mainBranch)}, gitremote.PushOptions{})
	require.NoError(t, err)
	require.EqualValues(t, 2, store.chunks.Load())
	require.Equal(t, id, c.clone().git("rev-parse", "HEAD"))
}

func TestAnUploadThatARotationEndsIsMadeAgain(t *testing.T) {
	c := newVault(t)
	c.git("config", "core.compression", "0")
	id := c.commit("large", strings.Repeat("x", 17<<20)) // a writer looks at the ledger every 16 MiB
	store := &watchedStore{Store: c.store(), beforePut: sync.OnceFunc(func() { c.edit(vault.Edit{Rotate: true}) })}
	_, err := c.engine(store).Push(t.Context(), []gitremote.Update{update(mainBranch)}, gitremote.PushOptions{})
	require.NoError(t, err)
	require.Equal(t, id, c.clone().git("rev-parse", "HEAD"))
}

func TestPushesAtOnce(t *testing.T) {
	c := newVault(t)
	var (
		clones  []checkout
		winners atomic.Int32
		pushing sync.WaitGroup
	)
	for i := range 5 {
		clones = append(clones, c.clone())
		clones[i].commit("file", fmt.Sprint(i))
	}
	for i, clone := range clones {
		pushing.Go(func() {
			if _, err := clone.run("", "push", "origin", "main", fmt.Sprint("main:refs/heads/own", i)); err == nil {
				winners.Add(1)
			}
		})
	}
	pushing.Wait()
	require.EqualValues(t, 1, winners.Load())
	all := c.clone()
	for i, clone := range clones {
		require.Equal(t, clone.git("rev-parse", "HEAD"), all.git("rev-parse", fmt.Sprint("origin/own", i)))
	}
}

func TestOnlyWhatIsMissingMoves(t *testing.T) {
	const small = 20_000
	c, large := newVault(t), noise(1, 300_000)
	c.commit("large", large)
	c.commit("next", "next")
	c.git("push", "origin", "main")
	other := c.clone()
	push := func(from checkout, args ...string) {
		t.Helper()
		require.Less(t, c.growth(func() { from.git(append([]string{"push", "origin"}, args...)...) }), small)
	}
	c.withoutChunks(func() {
		c.commit("large", large+"an edit")
		push(c, "main")
		c.git("tag", "-m", "Within a push", "old", "HEAD~2")
		push(c, "old", "HEAD~1:refs/heads/behind")
		c.git("push", "origin", ":old", ":behind")
		// The other clone has no ref's object now, and searches once.
		for i := range 3 {
			other.git("checkout", "--detach", "main")
			other.commit("side", fmt.Sprint(i))
			push(other, "HEAD:refs/heads/side")
			other.git("push", "origin", ":side")
			c.commit("more", fmt.Sprint(i))
			push(c, "main")
		}
		other.git("fetch")
	})
	require.Equal(t, c.git("rev-parse", "HEAD"), other.git("rev-parse", "origin/main"))
	other.git("fsck")
	c.clone()

	c.git("checkout", "-b", "unwanted")
	c.commit("unwanted", noise(2, 300_000))
	c.git("push", "origin", "unwanted")
	unwanted := c.git("rev-parse", "HEAD")
	c.clone("--single-branch").fails("", "cat-file", "-e", unwanted)
}

func TestTransfersResume(t *testing.T) {
	c := newVault(t)
	other := c.clone()
	c.git("config", "core.compression", "0")
	id := c.commit("large", noise(1, 9<<20))
	const chunks = 5
	for _, transfer := range []func(vault.Store) error{
		func(store vault.Store) error {
			_, err := c.engine(store).Push(t.Context(), []gitremote.Update{update(mainBranch)}, gitremote.PushOptions{})
			return err
		},
		func(store vault.Store) error {
			r := other.engine(store)
			_, err := r.List(t.Context(), gitremote.ListOptions{})
			require.NoError(t, err)
			_, err = r.Fetch(t.Context(), []string{id}, gitremote.FetchOptions{})
			return err
		},
	} {
		cut, whole := &watchedStore{Store: c.store()}, &watchedStore{Store: c.store()}
		cut.limit.Store(3)
		require.ErrorIs(t, transfer(cut), errCutOff)
		require.NoError(t, transfer(whole))
		require.EqualValues(t, chunks-3, whole.chunks.Load())
	}
	other.git("fsck")
	other.git("cat-file", "-e", id+":large")
	require.Less(t, len(allBytes(t, filepath.Join(other.dir, ".git", "oxy-remote"))), 50_000)
}

func TestFetchAfterObjectsWerePruned(t *testing.T) {
	c := newVault(t)
	other := c.clone()
	c.git("checkout", "-b", "side")
	c.commit("file", noise(1, 5000))
	c.git("push", "origin", "side")
	for i, lose := range []func(){
		func() { other.git("reflog", "expire", "--expire=now", "--all"); other.git("gc", "--prune=now") },
		func() { // the commit stays, and its file goes
			blob := c.git("rev-parse", "HEAD:file")
			require.NoError(t, os.Remove(filepath.Join(other.dir, ".git", "objects", blob[:2], blob[2:])))
		},
	} {
		other.git("fetch")
		other.git("branch", "-rD", "origin/side")
		lose()
		other.fails("", "cat-file", "-e", c.git("rev-parse", "HEAD:file"))
		id := c.commit("file", noise(1, 5001+i))
		c.git("push", "origin", "side")
		other.git("fetch")
		require.Equal(t, id, other.git("rev-parse", "origin/side"))
		other.git("fsck")
	}
}

func TestManySmallPushes(t *testing.T) {
	const pushes, files = 50, 24
	c := newVault(t)
	var history strings.Builder
	for i := range pushes {
		fmt.Fprintf(&history, "commit refs/heads/main\ncommitter Owner <> %d +0000\ndata 0\n", i+1)
		if i == 0 {
			history.WriteString("from refs/heads/main^0\n")
		}
		for file := range files {
			// Contents come back, so that packs repeat objects on which others are deltas.
			content := noise(byte(file), 400+i%3)
			fmt.Fprintf(&history, "M 644 inline f%d\ndata %d\n%s\n", file, len(content), content)
		}
	}
	out, err := c.run(history.String(), "fast-import", "--quiet")
	require.NoError(t, err, out)
	r := c.engine(nil)
	for i := range pushes {
		store := &watchedStore{Store: c.store()}
		if i == pushes-1 {
			r = c.engine(store)
		}
		result, err := r.Push(t.Context(), []gitremote.Update{{Name: mainBranch, Source: fmt.Sprint("main~", pushes-1-i)}}, gitremote.PushOptions{})
		require.NoError(t, err)
		require.Empty(t, result.Refused)
		require.Less(t, store.events.Load(), int32(6), "a push reads only the ledger's end")
	}
	clone := c.clone()
	require.Equal(t, c.git("rev-parse", "main"), clone.git("rev-parse", "HEAD"))
	require.Regexp(t, `(?s)^count: 0\n.*\npacks: 1\n`, clone.git("count-objects", "-v"))
}

func TestADamagedCacheIsRebuilt(t *testing.T) {
	c := newVault(t)
	for _, name := range []string{"state", "log", "index"} {
		for _, keep := range []int{0, 40} {
			other := c.clone()
			id := c.commit(name, fmt.Sprint(keep))
			c.git("push", "origin", "main")
			other.git("ls-remote")
			require.NoError(t, os.WriteFile(filepath.Join(other.dir, ".git", "oxy-remote", c.address().Vault.String(), name), []byte(noise(1, keep)), 0o666))
			other.git("fetch")
			require.Equal(t, id, other.git("rev-parse", "origin/main"))
		}
	}
}

func TestTagsPushedAfterTheirCommitsAreFollowed(t *testing.T) {
	c := newVault(t)
	early := c.clone()
	c.commit("second", "second\n")
	c.git("push", "origin", "main")
	level := c.clone()
	// Tags with much in common are packed as deltas.
	notes := strings.Repeat("The same release notes. ", 20)
	c.git("tag", "-m", notes+"One", "v1", "HEAD~")
	c.git("tag", "-m", notes+"Two", "v2")
	c.git("tag", "-m", notes+"Nested", "v2-again", "v2")
	c.git("tag", "light")
	c.git("push", "origin", "--tags")
	c.git("checkout", "--detach")
	c.commit("aside", "on no branch\n")
	c.git("tag", "-m", "Aside", "aside")
	c.git("push", "origin", "aside")

	for _, other := range []checkout{early, level, c.clone("--single-branch")} {
		require.NotContains(t, other.git("fetch"), "Warning")
		require.Equal(t, "light\nv1\nv2\nv2-again", other.git("tag"))
		require.Equal(t, c.git("ls-remote", "--tags", "."), other.git("ls-remote", "--tags", "origin"))
	}
	c.git("tag", "-f", "-m", "Moved", "v1")
	c.git("push", "--mirror", "origin")
	require.Equal(t, c.git("rev-parse", "HEAD"), level.remoteID("refs/tags/v1^{}"))
}
