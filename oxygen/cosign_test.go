package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

var lacksSignature = []policy.Kind{policy.KindThreshold}

// twoSigners needs both people for the first bookmark and for tags.
func twoSigners(t *testing.T) (owner, reviewer *fixture) {
	t.Helper()
	owner = newFixture(t, files{"base": "1\n"})
	reviewer = owner.colleague()
	owner.editPolicy(func(p *policy.Policy) { p.Rules[0].Threshold, p.Rules[2].Threshold = 2, 2 })
	return owner, reviewer
}

func TestMoveWaitsForItsSecondSignature(t *testing.T) {
	f, reviewer := twoSigners(t)
	require.ErrorIs(t, errOf(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrNotFound)
	f.worker("a")
	require.Equal(t, lacksSignature, f.lacks("a", oxygen.LandOptions{}))
	require.Equal(t, lacksSignature, f.lacks("a", oxygen.LandOptions{}), "one person counts once")
	require.ErrorIs(t, errOf(f.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(f.newPerson("Outsider").Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrRefused)
	explained := must(reviewer.ExplainPolicy(f.ctx, "main", oxygen.ExplainPolicyOptions{}))(f)
	require.True(t, explained.Waiting)
	require.Equal(t, lacksSignature, unmet(explained.Requirements))
	require.NotContains(t, f.read(f), "a")

	require.ErrorIs(t, errOf(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{Move: "another"})), oxygen.ErrBlocked)
	shown := must(reviewer.ExplainPolicy(f.ctx, "main", oxygen.ExplainPolicyOptions{}))(f).Move
	require.Equal(t, shown, must(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{Move: shown}))(f).Move)
	require.Contains(t, f.read(f), "a")
	require.Len(t, f.verification().Moves[0].Signers, 2)

	for name, fold := range map[string]bool{"b": false, "c": true} {
		f.worker(name)
		f.lacks(name, oxygen.LandOptions{Fold: fold})
		require.True(t, must(reviewer.Land(f.ctx, name, oxygen.LandOptions{Fold: fold}))(f).Landed, "landing again cosigns")
	}
}

func TestWaitingMoveGoesStale(t *testing.T) {
	f, reviewer := twoSigners(t)
	a, _ := f.worker("a")
	f.lacks("a", oxygen.LandOptions{})
	f.commit(a, files{"a": "2\n"})
	require.Equal(t, lacksSignature, reviewer.lacks("a", oxygen.LandOptions{}), "the first signature is for less work")

	f.commit(f, files{"base": "2\n"})
	require.ErrorIs(t, errOf(f.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrBlocked)

	f.lacks("a", oxygen.LandOptions{})
	f.editTrunkRule(func(r *policy.Rule) { r.Delegates = policy.DelegatesNone })
	require.ErrorIs(t, errOf(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrBlocked)
}

func TestSignatureCanBeUndone(t *testing.T) {
	f, reviewer := twoSigners(t)
	f.worker("a")
	f.lacks("a", oxygen.LandOptions{})
	f.undo()
	require.ErrorIs(t, errOf(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrNotFound)

	f.lacks("a", oxygen.LandOptions{})
	must(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f)
	reviewer.undo()
	require.NotContains(t, f.read(f), "a")
	require.True(t, must(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f).Landed, "the first signature waits again")
}

func TestWaitingMoveSurvivesCollection(t *testing.T) {
	f, reviewer := twoSigners(t)
	f.worker("a")
	f.lacks("a", oxygen.LandOptions{Fold: true})
	must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
	f.collect()
	f.sound()
	require.True(t, must(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f).Landed)
	require.Contains(t, f.read(f), "a")
}

func TestTagNeedsItsThresholdAndNeverMoves(t *testing.T) {
	f, reviewer := twoSigners(t)
	for name, second := range map[string]func() (oxygen.LandResult, error){
		"v1": func() (oxygen.LandResult, error) { return reviewer.Cosign(f.ctx, "tags/v1", oxygen.CosignOptions{}) },
		"v2": func() (oxygen.LandResult, error) { return reviewer.Tag(f.ctx, "v2", oxygen.TagOptions{}) },
	} {
		require.ErrorIs(t, errOf(f.Tag(f.ctx, name, oxygen.TagOptions{})), oxygen.ErrRefused)
		require.True(t, must(second())(f).Landed, name)
	}
	require.Len(t, must(f.Tags(f.ctx, oxygen.ListTagsOptions{}))(f), 2)
	require.ErrorIs(t, errOf(f.Tag(f.ctx, "v1", oxygen.TagOptions{})), oxygen.ErrExists)
	require.ErrorIs(t, errOf(f.Land(f.ctx, "main", oxygen.LandOptions{Into: "tags/v1"})), oxygen.ErrInvalid)
	require.ErrorIs(t, errOf(f.Switch(f.ctx, "tags/v1", oxygen.SwitchOptions{})), oxygen.ErrInvalid)
	require.ErrorIs(t, f.DeleteBookmark(f.ctx, "tags/v1", oxygen.DeleteBookmarkOptions{}), oxygen.ErrInvalid)
	f.commit(f, files{"base": "2\n"})
	require.Equal(t, "1\n", f.cat("base", "tags/v1"))
}
