package oxygen_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

// A fuse is a context that ends once it has been asked a number of times whether it has.
type fuse struct {
	context.Context
	left   atomic.Int64
	cancel context.CancelFunc
}

func (f *fuse) Err() error {
	if f.left.Add(-1) < 0 {
		f.cancel()
	}
	return f.Context.Err()
}

// hurry cancels a call later and later, until it succeeds. No failure may show in what observe returns.
func hurry[S, T any](f *fixture, observe func() S, call func(context.Context) (T, error)) T {
	f.t.Helper()
	before := observe()
	for n := int64(0); ; n++ {
		ctx := &fuse{}
		ctx.Context, ctx.cancel = context.WithCancel(f.ctx)
		ctx.left.Store(n)
		result, err := call(ctx)
		if ctx.cancel(); err == nil {
			require.NotEqual(f.t, before, observe())
			return result
		}
		require.ErrorIs(f.t, err, context.Canceled)
		require.Equal(f.t, before, observe(), "the call failed after %d steps, and took effect", n)
	}
}

// withoutGrace has a call stop as soon as its context ends, as one does that takes too long after that.
func withoutGrace(t *testing.T) {
	t.Helper()
	period := grace.Period
	t.Cleanup(func() { grace.Period = period })
	grace.Period = 0
}

// logOf reads a workspace's log.
func (f *fixture) logOf(w *oxygen.Workspace) func() []oxygen.Operation {
	return func() []oxygen.Operation { return must(w.Operations(f.ctx, oxygen.ListOperationsOptions{}))(f) }
}

func TestCancelledCallHasChangedNothing(t *testing.T) {
	for name, options := range map[string]oxygen.AgentOptions{"disk": {}, "memory": {InMemory: true}} {
		t.Run(name, func(t *testing.T) {
			g := besideGit(t, files{"a": nine})
			f, log := g.fixture, g.logOf(g.Workspace)
			s := hurry(f, log, func(ctx context.Context) (*oxygen.Session, error) { return f.StartAgent(ctx, "s", options) })
			other, own := f.agent("other"), f.logOf(s.Workspace)
			f.commit(other, files{"a": fifth("other")})
			f.write(s, files{"a": fifth("mine")})
			require.NotEmpty(t, hurry(f, own, func(ctx context.Context) (oxygen.CommitResult, error) { return s.Commit(ctx, oxygen.CommitOptions{}) }).Change)

			landed := hurry(f, log, func(ctx context.Context) (oxygen.LandResult, error) {
				return f.Land(ctx, "other", oxygen.LandOptions{})
			})
			require.Equal(t, string(landed.GitCommit), g.git("rev-parse", "HEAD"))
			g.clean()

			require.Len(t, hurry(f, own, s.Sync).Conflicts, 1)
			require.NotEmpty(t, hurry(f, own, func(ctx context.Context) (oxygen.ResolveResult, error) {
				return s.Resolve(ctx, oxygen.ResolveOptions{Take: "s"})
			}).Change)
			hurry(f, own, func(ctx context.Context) (oxygen.UndoResult, error) { return s.Undo(ctx, oxygen.UndoOptions{}) })

			archived := func() bool { return must(f.Agents(f.ctx, oxygen.ListAgentsOptions{Name: "other"}))(f)[0].Archived }
			hurry(f, archived, func(ctx context.Context) (oxygen.DropResult, error) {
				return other.Archive(ctx, oxygen.ArchiveOptions{})
			})
			require.NoDirExists(t, other.Dir())

			hurry(f, log, func(ctx context.Context) (oxygen.DropResult, error) {
				return f.DropAgent(ctx, "s", oxygen.DropAgentOptions{})
			})
			require.NoDirExists(t, f.path(".oxy/agents/s"))
			hurry(f, log, func(ctx context.Context) (*oxygen.Session, error) {
				return f.RestoreAgent(ctx, "s", oxygen.RestoreAgentOptions{})
			})
			hurry(f, log, func(ctx context.Context) (oxygen.UndoResult, error) { return f.Undo(ctx, oxygen.UndoOptions{}) })
			hurry(f, log, func(ctx context.Context) (oxygen.UndoResult, error) { return f.Redo(ctx, oxygen.RedoOptions{}) })
		})
	}
}

func TestCancelledCallHasPublishedNothing(t *testing.T) {
	f, dir := newFixture(t, files{"a": "1\n"}), filepath.Join(t.TempDir(), "vault")
	events := func() int {
		stored, _ := vault.Dir(dir).Events(f.ctx, 1, 100) // at first there is no vault
		return len(stored)
	}
	hurry(f, events, func(ctx context.Context) (oxygen.Remote, error) {
		return f.InitVault(ctx, dir, oxygen.InitVaultOptions{})
	})
	require.True(t, hurry(f, events, func(ctx context.Context) (oxygen.PushResult, error) { return f.Push(ctx, oxygen.PushOptions{}) }).Pushed)

	f.commit(f.agent("s"), files{"a": "2\n"})
	ps := f.Proposals(oxygen.ProposalsOptions{})
	hurry(f, events, func(ctx context.Context) (oxygen.Proposal, error) {
		return ps.Open(ctx, "s", oxygen.ProposalOptions{Message: "Two"})
	})
	require.Equal(t, 1, hurry(f, events, func(ctx context.Context) (oxygen.Proposal, error) {
		return ps.Comment(ctx, "s", "Why?", oxygen.CommentOptions{})
	}).Comments)
	hurry(f, events, func(ctx context.Context) (oxygen.Proposal, error) {
		return ps.Approve(ctx, "s", oxygen.ApproveProposalOptions{})
	})
	both := func() [2]int { return [2]int{events(), len(f.log("main"))} }
	require.True(t, hurry(f, both, func(ctx context.Context) (oxygen.LandProposalResult, error) {
		return ps.Land(ctx, "s", oxygen.LandProposalOptions{})
	}).Landed)

	v := must(f.Vault(f.ctx, ""))(f)
	hurry(f, events, func(ctx context.Context) (oxygen.Admission, error) {
		return v.AddAgent(ctx, "s", oxygen.AddAgentOptions{})
	})
	hurry(f, events, func(ctx context.Context) (oxygen.KeyringResult, error) {
		return v.RotateEpoch(ctx, oxygen.RotateEpochOptions{})
	})
	hurry(f, events, func(ctx context.Context) (oxygen.RoleResult, error) {
		return v.RegisterRole(ctx, "release", oxygen.RegisterRoleOptions{Agent: "s"})
	})

	copied := filepath.Join(t.TempDir(), "clone")
	made := func() bool {
		entries, _ := os.ReadDir(copied)
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "a" })
	}
	require.NoError(t, hurry(f, made, func(ctx context.Context) (*oxygen.Repo, error) {
		return oxygen.Clone(ctx, f.url(), copied, oxygen.CloneOptions{Options: f.options})
	}).Close())
}
