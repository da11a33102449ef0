package oxygen_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestSealedChangeIsFinal(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	a, first := f.worker("a")
	second := f.commit(a, files{"a": "2\n"})
	must(f.CreateBookmark(f.ctx, "folded", oxygen.CreateBookmarkOptions{At: string(second)}))(f)
	both := string(first + "|" + second)
	must(f.Fold(f.ctx, both, oxygen.FoldOptions{Bookmark: "folded"}))(f)
	require.ErrorIs(t, errOf(a.Seal(f.ctx, string(first), oxygen.SealOptions{})), oxygen.ErrRefused)
	require.Equal(t, []oxygen.ChangeID{first}, must(f.Seal(f.ctx, string(first), oxygen.SealOptions{}))(f).Changes)

	require.ErrorIs(t, errOf(f.Fold(f.ctx, both, oxygen.FoldOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(a.Squash(f.ctx, string(second), string(first), oxygen.FoldOptions{})), oxygen.ErrRefused)
	require.Empty(t, must(a.Merge(f.ctx, "folded", oxygen.MergeOptions{}))(f).Added)
	require.Subset(t, f.log(a.Bookmark()), []oxygen.ChangeID{first, second})
	require.ErrorIs(t, errOf(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true})), oxygen.ErrRefused)
	require.NoError(t, f.DeleteBookmark(f.ctx, "folded", oxygen.DeleteBookmarkOptions{}))
	must(f.DropAgent(f.ctx, "a", oxygen.DropAgentOptions{}))(f)
	f.collect()
	require.Equal(t, identity.StatusValid, f.standing(first))
}

func TestOnlyAPersonsSealIsEvidenceOfTime(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	a := must(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Expires: time.Hour, Scope: identity.ScopeChanges | identity.ScopeSeal}))(f)
	id := f.commit(a, files{"a": "1\n"})
	tamper(f, store.Changes, changeKey(2), func(h *history.Header) { h.Seen = h.Seen.Add(2 * time.Hour) })
	must(a.Seal(f.ctx, string(id), oxygen.SealOptions{}))(f)
	require.Equal(t, identity.StatusLate, f.standing(id))
	must(f.Seal(f.ctx, string(id), oxygen.SealOptions{}))(f)
	require.Equal(t, identity.StatusValid, f.standing(id))
	f.clock.Add(int64(3 * time.Hour))
	f.land("a")
}

func TestSealStandsInForItsOwnSignature(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	reviewer := f.colleague()
	_, id := f.worker("a")
	strip := func() (repair func()) {
		return tamper(f, store.Changes, changeKey(2), func(h *history.Header) {
			signed := must(identity.ParseSigned(h.Envelope))(f)
			signed.Signature = nil
			h.Envelope = signed.Encode()
		})
	}
	must(reviewer.Seal(f.ctx, string(id), oxygen.SealOptions{}))(f)
	repair := strip()
	require.Equal(t, identity.StatusInvalid, f.standing(id))
	require.ErrorIs(t, errOf(f.Seal(f.ctx, string(id), oxygen.SealOptions{})), oxygen.ErrUnverified)
	repair()
	must(f.Seal(f.ctx, string(id), oxygen.SealOptions{}))(f)
	strip()
	f.land("a")

	old := f.me().OwnerKey
	f.rotate()
	require.Equal(t, identity.StatusValid, f.standing(id))
	must(f.Revoke(f.ctx, old.String(), oxygen.RevokeOptions{}))(f)
	require.Equal(t, identity.StatusRevoked, f.standing(id))
}

func TestAFoldGivesWayToSealedChanges(t *testing.T) {
	for _, sealed := range []string{"source", "dependant"} {
		f := newFixture(t, files{"a": lines("1 2 3")})
		f.branch("topic")
		ids := map[string]oxygen.ChangeID{"source": f.commit(f, files{"a": lines("1 x 3")})}
		must(f.CreateBookmark(f.ctx, "folded", oxygen.CreateBookmarkOptions{}))(f)
		must(f.Fold(f.ctx, string(ids["source"]), oxygen.FoldOptions{Bookmark: "folded"}))(f)
		ids["dependant"] = f.commit(f, files{"a": lines("1 y 3")})
		must(f.Seal(f.ctx, string(ids[sealed]), oxygen.SealOptions{}))(f)
		before := f.log("topic")
		require.Empty(t, must(f.Merge(f.ctx, "folded", oxygen.MergeOptions{}))(f).Conflicts)
		require.Equal(t, before, f.log("topic"))
	}
}

func TestWorkThatIsSealedAfterItsFoldHasLandedStillMerges(t *testing.T) {
	f := newFixture(t, files{"a": lines("1 2 3")})
	a := f.agent("a")
	f.commit(a, files{"a": lines("1 x 3")})
	must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true}))(f)
	f.commit(a, files{"a": lines("1 y 3")})
	must(f.Seal(f.ctx, "all()", oxygen.SealOptions{}))(f)
	f.land("a")
	require.Empty(t, must(a.Sync(f.ctx))(f).Conflicts)
	require.Equal(t, files{"a": lines("1 y 3")}, f.read(f))
	require.ElementsMatch(t, f.log("main"), f.log(a.Bookmark()))
}
