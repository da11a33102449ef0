// Package remotetest is the suite that a repository must pass with any kind of store behind its remote.
package remotetest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

// A NewStore returns an empty store for a repository whose owner has the keys in home.
type NewStore func(t *testing.T, home identity.Home, repo identity.RepoID) vault.Store

// Run pushes, fetches and clones through stores from newStore.
func Run(t *testing.T, newStore NewStore) {
	t.Helper()
	for name, test := range map[string]func(*team){
		"OnlyWhatIsMissing": onlyWhatIsMissing, "ConcurrentPushes": concurrentPushes, "Resumes": resumes,
		"Prune": prune, "EpochDuringAnUpload": epochDuringAnUpload,
		"HidesEverything": hidesEverything, "Tampering": tampering, "Fork": fork, "EditOfALargeFile": editOfALargeFile,
	} {
		t.Run(name, func(t *testing.T) { test(newTeam(t, newStore)) })
	}
}

// A team is a repository, its remote and its clones. All have the owner's keys.
type team struct {
	*testing.T
	owner   *oxygen.Repo
	options oxygen.Options
	url     string
	// store is the one under test, and serving the one that clients get.
	store, serving vault.Store
}

func newTeam(t *testing.T, newStore NewStore) *team {
	t.Helper()
	m := &team{T: t}
	m.options = oxygen.Options{Home: identity.Home(t.TempDir()), OpenStore: func(_ context.Context, a vault.Address) (vault.Store, error) {
		if m.store == nil {
			m.store = newStore(t, m.options.Home, a.Repo)
			m.serving = m.store
		}
		return m.serving, nil
	}}
	var err error
	m.owner, err = oxygen.Init(t.Context(), t.TempDir(), oxygen.InitOptions{Options: m.options, Name: "Confidential Owner", Email: "confidential@example.com"})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.owner.Close()) })
	remote, err := m.owner.InitVault(t.Context(), t.TempDir(), oxygen.InitVaultOptions{})
	require.NoError(t, err)
	m.url = remote.URL
	m.commit(m.owner, "first", "1\n")
	m.push(m.owner)
	return m
}

func (m *team) commit(r *oxygen.Repo, path, text string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(filepath.Join(r.Dir(), path)), 0o777))
	require.NoError(m, os.WriteFile(filepath.Join(r.Dir(), path), []byte(text), 0o666))
	_, err := r.Commit(m.Context(), oxygen.CommitOptions{Message: "Write " + path})
	require.NoError(m, err)
}

func (m *team) push(r *oxygen.Repo) oxygen.PushResult {
	result, err := r.Push(m.Context(), oxygen.PushOptions{})
	require.NoError(m, err)
	return result
}

func (m *team) pull(r *oxygen.Repo) {
	result, err := r.Pull(m.Context(), oxygen.PullOptions{})
	require.NoError(m, err)
	require.Empty(m, result.Void)
}

func (m *team) tryClone(dir string) (*oxygen.Repo, error) {
	r, err := oxygen.Clone(m.Context(), m.url, dir, oxygen.CloneOptions{Options: m.options})
	if err == nil {
		m.Cleanup(func() { require.NoError(m, r.Close()) })
	}
	return r, err
}

func (m *team) clone() *oxygen.Repo {
	r, err := m.tryClone(m.TempDir())
	require.NoError(m, err)
	return r
}

func (m *team) files(r *oxygen.Repo) map[string]string {
	found := map[string]string{}
	require.NoError(m, fs.WalkDir(os.DirFS(r.Dir()), ".", func(path string, d fs.DirEntry, err error) error {
		if path == ".oxy" {
			return fs.SkipDir
		} else if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(r.Dir(), path))
		found[path] = string(data)
		return err
	}))
	return found
}

func (m *team) same(a, b *oxygen.Repo) {
	require.True(m, assert.ObjectsAreEqual(m.files(a), m.files(b)), "the files differ")
	verification, err := b.Verify(m.Context(), oxygen.VerifyOptions{})
	require.NoError(m, err)
	require.True(m, verification.OK)
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it never fails
	return string(data)
}

// A metered store counts the bytes of chunks, and fails once it has passed its allowance.
type metered struct {
	vault.Store
	allowance int64
	bytes     atomic.Int64
}

var errCut = errors.New("the connection is lost")

func (s *metered) pass(data []byte) error {
	if s.bytes.Add(int64(len(data))) > s.allowance {
		return errCut
	}
	return nil
}

func (s *metered) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	if err := s.pass(data); err != nil {
		return err
	}
	return s.Store.PutChunk(context.WithoutCancel(ctx), name, data)
}

func (s *metered) GetChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	data, err := s.Store.GetChunk(ctx, name)
	return data, errors.Join(err, s.pass(data))
}

func (m *team) meter(allowance int64) *atomic.Int64 {
	s := &metered{Store: m.store, allowance: allowance}
	m.serving = s
	return &s.bytes
}

func onlyWhatIsMissing(m *team) {
	m.commit(m.owner, "large", noise(1, 1<<20))
	m.push(m.owner)
	other := m.clone()
	moved := m.meter(math.MaxInt64)
	m.commit(m.owner, "copy", noise(1, 1<<20))
	require.Equal(m, 1, m.push(m.owner).Sent)
	m.pull(other)
	require.Zero(m, moved.Load())
	m.same(m.owner, other)
	require.False(m, m.push(m.owner).Pushed)
	require.False(m, m.push(other).Pushed)
}

func editOfALargeFile(m *team) {
	const size = 24 << 20
	data := noise(1, size)
	m.commit(m.owner, "large", data)
	m.push(m.owner)
	other := m.clone()
	moved := m.meter(math.MaxInt64)
	m.commit(m.owner, "large", data[:size/2]+"an edit"+data[size/2:])
	m.push(m.owner)
	require.Less(m, moved.Load(), int64(size/3))
	m.pull(other)
	m.same(m.owner, other)
}

func concurrentPushes(m *team) {
	const clones, rounds = 5, 3
	repos := make([]*oxygen.Repo, clones)
	for i := range repos {
		repos[i] = m.clone()
	}
	var running sync.WaitGroup
	for i, r := range repos {
		running.Go(func() {
			for round := range rounds {
				m.commit(r, fmt.Sprintf("%d-%d", i, round), "text\n")
				var twice sync.WaitGroup
				twice.Go(func() { m.push(r) })
				m.push(r)
				twice.Wait()
			}
		})
	}
	running.Wait()
	m.pull(m.owner)
	require.Len(m, m.files(m.owner), clones*rounds+1)
	for _, r := range repos {
		m.pull(r)
		m.same(m.owner, r)
	}
}

func resumes(m *team) {
	const size = 24 << 20
	m.commit(m.owner, "large", noise(2, size))
	dir := filepath.Join(m.TempDir(), "clone")
	var other *oxygen.Repo
	for _, transfer := range []func() error{
		func() error { _, err := m.owner.Push(m.Context(), oxygen.PushOptions{}); return err },
		func() (err error) { other, err = m.tryClone(dir); return err },
	} {
		m.meter(size * 3 / 4)
		require.ErrorIs(m, transfer(), errCut)
		require.NoDirExists(m, filepath.Join(dir, ".oxy"))
		moved := m.meter(math.MaxInt64)
		require.NoError(m, transfer())
		require.Less(m, moved.Load(), int64(size*3/4))
	}
	m.same(m.owner, other)
}

// everything pushes every kind of object, in events with and without chunks.
func (m *team) everything() {
	ctx := m.Context()
	agent, err := m.owner.StartAgent(ctx, "confidential-agent", oxygen.AgentOptions{InMemory: true})
	require.NoError(m, err)
	require.NoError(m, agent.WriteFile(ctx, "confidential/notes", []byte("confidential text\n"), 0o644))
	_, err = agent.Commit(ctx, oxygen.CommitOptions{Message: "A confidential message"})
	require.NoError(m, err)
	_, err = m.owner.Approve(ctx, agent.Bookmark(), oxygen.ApproveOptions{})
	require.NoError(m, err)
	rules, err := m.owner.Policy(ctx)
	require.NoError(m, err)
	rules.Rules[1].Pattern = "confidential/*"
	_, err = m.owner.SetPolicy(ctx, rules.Policy, oxygen.SetPolicyOptions{})
	require.NoError(m, err)
	_, err = m.owner.Push(ctx, oxygen.PushOptions{All: true})
	require.NoError(m, err)
	m.commit(m.owner, "confidential-large", "confidential"+noise(3, 100<<10))
	m.push(m.owner)
	m.commit(m.owner, "confidential-larger", "confidential"+noise(4, 200<<10))
	_, err = m.owner.Seal(ctx, "main", oxygen.SealOptions{})
	require.NoError(m, err)
	_, err = m.owner.Tag(ctx, "confidential-tag", oxygen.TagOptions{})
	require.NoError(m, err)
	_, err = m.owner.Push(ctx, oxygen.PushOptions{All: true, Tags: true})
	require.NoError(m, err)
}

func (m *team) events() uint64 {
	remotes, err := m.owner.Remotes(m.Context())
	require.NoError(m, err)
	return remotes[0].Events
}

func hidesEverything(m *team) {
	m.everything()
	copied, err := storetest.Copy(m.Context(), m.store, m.events())
	require.NoError(m, err)
	objects, err := copied.Events(m.Context(), 1, math.MaxInt32)
	require.NoError(m, err)
	require.Len(m, copied.Chunks(), 2)
	for _, name := range copied.Chunks() {
		chunk, err := copied.GetChunk(m.Context(), name)
		require.NoError(m, err)
		objects = append(objects, chunk)
	}
	for _, object := range objects {
		for _, secret := range []string{"onfidential", "agents/", "Write first", noise(3, 16)} {
			require.NotContains(m, string(object), secret)
		}
	}
}

// A picture is what a failed pull must not change.
type picture struct {
	files     map[string]string
	remotes   []oxygen.Remote
	verified  oxygen.VerifyResult
	policy    uint64
	delegates int
}

func (m *team) picture(r *oxygen.Repo) picture {
	remotes, remotesErr := r.Remotes(m.Context())
	verified, verifyErr := r.Verify(m.Context(), oxygen.VerifyOptions{})
	rules, policyErr := r.Policy(m.Context())
	people, peopleErr := r.Identities(m.Context())
	require.NoError(m, errors.Join(remotesErr, verifyErr, policyErr, peopleErr))
	return picture{m.files(r), remotes, verified, rules.Number, len(people[0].Delegates)}
}

func tampering(m *team) {
	behind := m.clone()
	before := m.picture(behind)
	m.everything()
	faults, err := storetest.Faults(m.Context(), m.store)
	require.NoError(m, err)
	require.NotEmpty(m, faults)
	for _, fault := range faults {
		m.serving, err = storetest.Misbehave(m.Context(), m.store, fault)
		require.NoError(m, err)
		dir := filepath.Join(m.TempDir(), "clone")
		_, err = m.tryClone(dir)
		require.ErrorIs(m, err, oxygen.ErrUnverified, fault)
		require.NoDirExists(m, dir, fault)

		r := m.copyOf(behind)
		if _, err := r.Pull(m.Context(), oxygen.PullOptions{}); err == nil {
			// It had no need of the object.
			require.Equal(m, uint64(1), fault.Event, fault)
			m.same(m.owner, r)
		} else {
			require.ErrorIs(m, err, oxygen.ErrUnverified, fault)
			require.Equal(m, before, m.picture(r), fault)
		}
	}
	m.serving = m.store
	m.pull(behind)
	m.same(m.owner, behind)
}

func (m *team) copyOf(r *oxygen.Repo) *oxygen.Repo {
	dir := m.TempDir()
	require.NoError(m, os.CopyFS(dir, os.DirFS(r.Dir())))
	copied, err := oxygen.Open(m.Context(), dir, m.options)
	require.NoError(m, err)
	m.Cleanup(func() { require.NoError(m, copied.Close()) })
	return copied
}

// fork has a second machine with the same keys push to a copy of the store, which then serves that to the first.
func fork(m *team) {
	second := m.options
	second.Home = identity.Home(m.TempDir())
	require.NoError(m, os.CopyFS(string(second.Home), os.DirFS(string(m.options.Home))))
	require.NoError(m, filepath.WalkDir(string(second.Home), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o700))
	}))
	forked, err := storetest.Copy(m.Context(), m.store, m.events())
	require.NoError(m, err)
	second.OpenStore = func(context.Context, vault.Address) (vault.Store, error) { return forked, nil }
	other, err := oxygen.Clone(m.Context(), m.url, m.TempDir(), oxygen.CloneOptions{Options: second})
	require.NoError(m, err)
	defer other.Close()
	for _, text := range []string{"1\n", "2\n"} {
		m.commit(other, "theirs", text)
		m.push(other)
	}
	m.commit(m.owner, "ours", "1\n")
	m.push(m.owner)

	m.serving = forked
	before := m.picture(m.owner)
	_, err = m.owner.Pull(m.Context(), oxygen.PullOptions{})
	require.ErrorIs(m, err, oxygen.ErrUnverified)
	_, err = m.owner.Push(m.Context(), oxygen.PushOptions{})
	require.ErrorIs(m, err, oxygen.ErrUnverified)
	require.Equal(m, before, m.picture(m.owner))
}
