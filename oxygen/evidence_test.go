package oxygen_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

var (
	reviewAndTests = policy.Checks{Approvals: 1, Receipts: []string{"tests"}}
	lacksEvidence  = []policy.Kind{policy.KindApprovals, policy.KindReceipt}
)

// gated asks for an approval and a receipt where edit says.
func gated(t *testing.T, start files, edit func(*policy.Rule)) *fixture {
	t.Helper()
	f := newFixture(t, start)
	f.editTrunkRule(func(r *policy.Rule) {
		r.Runners = r.Keys
		edit(r)
	})
	return f
}

func gateAgentWork(r *policy.Rule) { r.AgentWork = reviewAndTests }

func (f *fixture) attest(source string) {
	f.t.Helper()
	f.approve(source)
	f.receipt(source, true)
}

func TestReceiptSeesWhatWouldLandAndStoresNoTrial(t *testing.T) {
	for _, fold := range []bool{false, true} {
		f := gated(t, files{"text": lines("a b c d")}, gateAgentWork)
		a := f.agent("a")
		// The same insertion on both sides needs a settling change.
		f.commit(a, files{"text": lines("a b X c d"), "dir/new": "1\n"})
		f.commit(f, files{"text": lines("a b X c d"), "mine": "1\n"})
		f.write(f, files{"uncommitted": "1\n"})
		before := must(oxygen.Fsck(f.ctx, f.Dir(), oxygen.FsckOptions{}))(f)

		var checked string
		result := must(f.SignReceipt(f.ctx, "tests", "a", func(_ context.Context, dir string) (bool, error) {
			checked = dir
			require.Len(t, must(os.ReadDir(dir))(f), 3)
			require.FileExists(t, filepath.Join(dir, "dir", "new"))
			require.Equal(t, lines("a b X c d"), string(must(os.ReadFile(filepath.Join(dir, "text")))(f)))
			return true, nil
		}, oxygen.ReceiptOptions{}))(f)
		require.True(t, result.Passed)
		require.NoDirExists(t, checked)
		f.approve("a")
		require.Empty(t, unmet(must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: fold, DryRun: true}))(f).Requirements))
		require.Equal(t, before, must(oxygen.Fsck(f.ctx, f.Dir(), oxygen.FsckOptions{}))(f))

		landed := must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: fold}))(f)
		require.True(t, landed.Landed)
		require.True(t, fold || len(landed.Added) == 2, "a settling change lands too")
		f.collect()
	}
}

func TestGCSparesTheFilesOfARunningCheck(t *testing.T) {
	f := gated(t, files{"text": "1\n"}, gateAgentWork)
	f.commit(f.agent("a"), files{"text": "2\n"})
	must(f.SignReceipt(f.ctx, "tests", "a", func(_ context.Context, dir string) (bool, error) {
		newFixture(t, nil).collect()
		require.FileExists(t, filepath.Join(dir, "text"))
		return true, nil
	}, oxygen.ReceiptOptions{}))(f)
}

func TestEvidenceGoesStale(t *testing.T) {
	f := gated(t, files{"base": "1\n"}, gateAgentWork)
	a, _ := f.worker("a")
	f.worker("b")
	require.Equal(t, lacksEvidence, f.lacks("a", oxygen.LandOptions{}))
	for name, change := range map[string]func(){
		"another commit": func() { f.commit(a, files{"a": "2\n"}) },
		"the same files by other changes": func() {
			f.commit(a, files{"extra": "1\n"})
			f.commit(a, files{"extra": gone})
		},
		"another tree": func() { f.commit(f, files{"base": "2\n"}) },
		"another base": func() {
			f.attest("b")
			f.land("b")
		},
	} {
		f.attest("a")
		change()
		require.Equal(t, lacksEvidence, f.lacks("a", oxygen.LandOptions{}), name)
	}
	f.attest("a")
	f.receipt("a", false)
	require.Equal(t, []policy.Kind{policy.KindReceipt}, f.lacks("a", oxygen.LandOptions{}), "the latest outcome counts")
	f.undo()
	f.land("a")
}

func TestFoldKeepsEvidenceAndTheNeedForIt(t *testing.T) {
	f := gated(t, files{"base": "1\n"}, gateAgentWork)
	a, first := f.worker("a")
	second := f.commit(a, files{"a": "2\n"})
	fold := func() { must(f.Fold(f.ctx, string(first+"|"+second), oxygen.FoldOptions{}))(f) }
	fold()
	require.Equal(t, lacksEvidence, f.lacks("a", oxygen.LandOptions{}))
	f.undo()
	f.attest("a")
	fold()
	f.land("a")
}

func TestAgentResolutionNeedsEvidenceFoldedOrNot(t *testing.T) {
	f := gated(t, files{"text": "1\n"}, func(r *policy.Rule) { r.AgentResolutions = reviewAndTests })
	a, b := f.agent("a"), f.agent("b")
	f.commit(a, files{"text": "a\n"})
	f.commit(b, files{"text": "b\n"})
	f.land("a")
	require.ErrorIs(t, errOf(f.Approve(f.ctx, "b", oxygen.ApproveOptions{})), oxygen.ErrBlocked)
	must(b.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f)
	f.commit(b, files{"text": "ab\n"})
	for _, fold := range []bool{false, true} {
		require.Equal(t, lacksEvidence, f.lacks("b", oxygen.LandOptions{Fold: fold}))
		require.Equal(t, lacksEvidence, unmet(must(f.Land(f.ctx, "b", oxygen.LandOptions{Fold: fold, DryRun: true}))(f).Requirements))
	}
	f.attest("b")
	for _, fold := range []bool{false, true} {
		require.True(t, must(f.Land(f.ctx, "b", oxygen.LandOptions{Fold: fold}))(f).Landed)
		f.sound()
		f.undo()
	}
}

func TestOnlyListedKeysGiveEvidence(t *testing.T) {
	f := gated(t, files{"base": "1\n"}, gateAgentWork)
	a, _ := f.worker("a")
	outsider := f.newPerson("Outsider")
	never := func(context.Context, string) (bool, error) { panic("ran the check") }
	for _, w := range []*oxygen.Workspace{a.Workspace, outsider.Workspace} {
		require.ErrorIs(t, errOf(w.Approve(f.ctx, "a", oxygen.ApproveOptions{})), oxygen.ErrRefused)
		require.ErrorIs(t, errOf(w.SignReceipt(f.ctx, "tests", "a", never, oxygen.ReceiptOptions{})), oxygen.ErrRefused)
	}
	require.ErrorIs(t, errOf(f.SignReceipt(f.ctx, "two\nlines", "a", never, oxygen.ReceiptOptions{})), oxygen.ErrInvalid)
}
