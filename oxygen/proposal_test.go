package oxygen_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

func (f *fixture) proposals() *oxygen.Proposals { return f.Proposals(oxygen.ProposalsOptions{}) }

func (f *fixture) propose(source string) oxygen.Proposal {
	f.t.Helper()
	return must(f.proposals().Open(f.ctx, source, oxygen.ProposalOptions{Message: "Confidential title\n\nConfidential description"}))(f)
}

func (f *fixture) proposal(name string) oxygen.ProposalDetail {
	f.t.Helper()
	return must(f.proposals().Show(f.ctx, name, oxygen.ShowProposalOptions{Logs: true}))(f)
}

func (f *fixture) approveProposal(name string) {
	f.t.Helper()
	must(f.proposals().Approve(f.ctx, name, oxygen.ApproveProposalOptions{}))(f)
}

func (f *fixture) landProposal(name string) error {
	return errOf(f.proposals().Land(f.ctx, name, oxygen.LandProposalOptions{}))
}

func (f *fixture) askOfAgents(checks policy.Checks, runners ...identity.KeyID) {
	f.editPolicy(func(p *policy.Policy) { p.Rules[0].AgentWork, p.Rules[0].Runners = checks, runners })
	f.push()
}

// sayRaw appends a message that no client has checked, and returns why it is void, or "".
func (f *fixture) sayRaw(key vault.Key, kind vault.Kind, m review.Message) string {
	f.t.Helper()
	f.fetch()
	must(f.ledgerAs(key).Append(f.ctx, vault.Draft{Kind: kind, Data: transfer.Header{Time: f.now(), Body: m.Encode()}.Encode()}))(f)
	if void := f.fetch().Void; len(void) > 0 {
		return void[0].Reason
	}
	return ""
}

func (f *fixture) delegateKey(name string) vault.Key {
	delegates := f.me().Delegates
	return must(f.options.Home.Agent(delegates[slices.IndexFunc(delegates, func(d oxygen.Delegate) bool { return d.Name == name })].Key))(f)
}

func TestProposalEventsThatOverstepAreVoid(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	f.commit(f.selfPusher("one"), files{"b": "b\n"})
	f.commit(f.selfPusher("two"), files{"c": "c\n"})
	first := f.propose("one")
	f.push("two")
	stranger := must(f.memberClone(vault.RoleWriter).options.Home.Device())(f)
	one, two, device := f.delegateKey("one"), f.delegateKey("two"), must(f.options.Home.Device())(f)
	approval := func(by identity.Signer, base identity.ID) *review.Review {
		return &review.Review{Approval: new(must(policy.Approval{Candidate: policy.Candidate{Bookmark: "main", Base: base}, Time: f.now()}.Sign(by))(f))}
	}
	edit, comment := review.Edit{Title: "Mine", Into: "main"}, &review.Comment{Text: "Hello"}
	before := f.proposal("1")
	for reason, event := range map[string]struct {
		key  vault.Key
		kind vault.Kind
		review.Message
	}{
		`kind "comment"`:       {one, vault.KindComment, review.Message{Review: approval(f.ownerKey(), identity.ID{})}},
		`kind "proposal"`:      {one, vault.KindProposal, review.Message{Intent: &review.Intent{}}},
		"does one thing":       {one, vault.KindComment, review.Message{Comment: comment, Close: &review.Close{}}},
		"can close it":         {two, vault.KindProposal, review.Message{Close: &review.Close{}}},
		"can update it":        {two, vault.KindProposal, review.Message{Edit: &edit}},
		"is another's":         {stranger, vault.KindProposal, review.Message{Close: &review.Close{}}},
		"cannot ask for that":  {stranger, vault.KindMergeIntent, review.Message{Intent: &review.Intent{}}},
		"only its own":         {two, vault.KindProposal, review.Message{Open: &review.Open{Edit: edit, Source: first.From}}},
		"is open, and each":    {one, vault.KindProposal, review.Message{Open: &review.Open{Edit: edit, Source: first.From}}},
		"sender's owner key":   {device, vault.KindReview, review.Message{Review: approval(device, identity.ID{})}},
		"as it stands":         {device, vault.KindReview, review.Message{Review: approval(f.ownerKey(), identity.ID{1})}},
		"no longer at 2":       {device, vault.KindReview, review.Message{Revision: 2, Review: &review.Review{Text: "Fine"}}},
		"no proposal 9":        {device, vault.KindComment, review.Message{Proposal: 9, Comment: comment}},
		"not a registered run": {device, vault.KindJob, review.Message{Accept: &review.Accept{Name: "test", Seconds: 1}}},
	} {
		if event.Open == nil {
			event.Proposal, event.Revision = max(event.Proposal, 1), max(event.Revision, 1)
		}
		require.Contains(t, f.sayRaw(event.key, event.kind, event.Message), reason)
	}
	require.Equal(t, before, f.proposal("1"))

	require.Empty(t, f.sayRaw(two, vault.KindComment, review.Message{Proposal: 1, Revision: 1, Comment: comment}))
	require.Empty(t, f.sayRaw(one, vault.KindProposal, review.Message{Proposal: 1, Revision: 1, Edit: &edit}))
	after := f.proposal("1")
	require.Equal(t, "two on behalf of "+f.me().Name, after.Timeline[1].By.String())
	require.Equal(t, after.Timeline, f.clone().proposal("1").Timeline)

	f.pass(24 * time.Hour)
	require.Contains(t, f.sayRaw(one, vault.KindComment, review.Message{Proposal: 1, Revision: 1, Comment: comment}), "no live grant")
}

func TestAProposalsApprovalGoesStaleWhenEitherSideMoves(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": lines("1 2 3 4 5")})
	reviewer := f.listedClone()
	f.askOfAgents(policy.Checks{Approvals: 1})
	a := f.agent("one")
	f.commit(a, files{"a": lines("one 2 3 4 5")})
	f.propose("one")
	check := func(standing oxygen.ReviewStanding) {
		t.Helper()
		d := f.proposal("1")
		require.Len(t, d.Approvals, 1)
		require.Equal(t, standing, d.Approvals[0].Standing)
		if require.Equal(t, standing == oxygen.StandingCurrent, d.Ready); !d.Ready {
			require.ErrorIs(t, f.landProposal("1"), oxygen.ErrRefused)
		}
	}
	reviewer.approveProposal("1")
	check(oxygen.StandingCurrent)
	f.commit(a, files{"b": "b\n"})
	f.push("one")
	check(oxygen.StandingStale)
	reviewer.approveProposal("1")
	reviewer.commit(reviewer, files{"a": lines("1 two 3 4 5")})
	reviewer.push()
	check(oxygen.StandingStale)
	reviewer.approveProposal("1")
	check(oxygen.StandingCurrent)

	// What the agent has not pushed is no part of it, and the lander has yet to pull.
	f.commit(a, files{"unreviewed": "x\n"})
	require.NoError(t, f.landProposal("1"))
	reviewer.pull()
	require.Equal(t, files{"a": lines("one two 3 4 5"), "b": "b\n"}, reviewer.read(reviewer))
	d := reviewer.proposal("1")
	require.Equal(t, oxygen.ProposalLanded, d.State)
	require.Equal(t, oxygen.StandingCurrent, d.Approvals[0].Standing)
	require.Len(t, d.Diff, 2)
}

func TestAProposalLandsOnlyAsReviewedEvenIfPolicyAsksForNothing(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	a := f.agent("one")
	f.commit(a, files{"b": "b\n"})
	f.propose("one")
	f.approveProposal("1")
	f.commit(a, files{"c": "c\n"})
	f.push("one")
	require.ErrorContains(t, f.landProposal("1"), "changed since it was approved")
	must(f.proposals().Review(f.ctx, "1", oxygen.ReviewOptions{Message: "No", RequestChanges: true}))(f)
	require.ErrorContains(t, f.landProposal("1"), "asks for changes")
	require.ErrorIs(t, errOf(f.proposals().Approve(f.ctx, "1", oxygen.ApproveProposalOptions{Revision: 1})), oxygen.ErrBlocked)
	f.approveProposal("1")

	// An intent is for one revision.
	must(f.proposals().Intend(f.ctx, "1", oxygen.IntentOptions{}))(f)
	f.commit(a, files{"d": "d\n"})
	f.push("one")
	f.approveProposal("1")
	require.Empty(t, must(f.proposals().LandIntended(f.ctx, oxygen.LandIntendedOptions{}))(f).Landings)
	must(f.proposals().Intend(f.ctx, "1", oxygen.IntentOptions{}))(f)
	require.Empty(t, must(f.memberClone(vault.RoleWriter).proposals().LandIntended(f.ctx, oxygen.LandIntendedOptions{}))(f).Landings)
	require.Len(t, must(f.proposals().LandIntended(f.ctx, oxygen.LandIntendedOptions{}))(f).Landings, 1)
}

func TestProposalsFollowPlainLandingAndDeletion(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	for _, name := range []string{"plain", "folded", "deleted", "clashing"} {
		a := f.agent(name)
		f.commit(a, files{name: "1\n"})
		f.commit(a, files{name: "2\n"})
		f.propose(name)
	}
	f.commit(f, files{"clashing": "mine\n"})
	f.land("plain")
	must(f.Land(f.ctx, "folded", oxygen.LandOptions{Fold: true}))(f)
	f.push()
	must(f.Push(f.ctx, oxygen.PushOptions{Bookmarks: []string{"deleted"}, Delete: true}))(f)
	for _, client := range []*fixture{f, f.clone()} {
		var states []oxygen.ProposalState
		for _, p := range must(client.Proposals(oxygen.ProposalsOptions{Offline: true}).List(f.ctx, oxygen.ListProposalsOptions{All: true}))(f) {
			states = append(states, p.State)
		}
		require.Equal(t, []oxygen.ProposalState{oxygen.ProposalOpen, oxygen.ProposalClosed, oxygen.ProposalLanded, oxygen.ProposalLanded}, states)
	}
	require.NotEmpty(t, f.proposal("4").Conflicts)
	require.ErrorIs(t, f.landProposal("4"), oxygen.ErrBlocked)
	must(f.DropAgent(f.ctx, "deleted", oxygen.DropAgentOptions{}))(f)
	must(f.GC(f.ctx, oxygen.GCOptions{}))(f)
	require.Len(t, f.proposal("3").Changes, 2)
}

func TestAProposalUnderAThresholdLandsWithTheSecondPerson(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	second := f.listedClone()
	f.editPolicy(func(p *policy.Policy) { p.Rules[0].Threshold = 2 })
	f.push()
	f.commit(f.agent("one"), files{"b": "b\n"})
	f.propose("one")
	require.ErrorContains(t, f.landProposal("1"), "your signature is pushed")
	require.NoError(t, second.landProposal("1"))
	require.Equal(t, oxygen.ProposalLanded, f.proposal("1").State)
}

func TestTheRemoteHoldsNoWordOfAProposal(t *testing.T) {
	t.Parallel()
	f, runners := newChecked(t, `["sh", "-c", "echo Confidential log"]`, 1)
	must(f.proposals().Comment(f.ctx, "1", "Confidential comment", oxygen.CommentOptions{}))(f)
	require.Len(t, runners[0].runJobs(oxygen.RunJobsOptions{}), 1)
	require.Equal(t, "Confidential log\n", f.proposal("1").Receipts[0].Log)
	seen := 0
	require.NoError(t, filepath.WalkDir(must(vault.ParseAddress(f.url()))(f).Location, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			seen++
			require.NotRegexp(t, "(?i)confidential|agents/one", string(must(os.ReadFile(path))(f)), path)
		}
		return err
	}))
	require.Greater(t, seen, 8)
}

func TestAnAgentProposesAgainAfterItsWorkWasFolded(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": lines("1 2 3")})
	lander := f.listedClone()
	f.askOfAgents(policy.Checks{Approvals: 1})
	a := f.agent("one")
	for _, word := range []string{"x", "y", "z"} {
		f.commit(a, files{"a": lines("1 " + word + " 3")})
		f.commit(a, files{"a": lines("1 " + word + " " + word + " 3")})
		source := f.propose("one").From
		require.Len(t, f.proposal(source).Changes, 2)
		f.approveProposal(source)
		result := must(lander.proposals().Land(f.ctx, source, oxygen.LandProposalOptions{Fold: word != "y"}))(f)
		require.Equal(t, oxygen.ProposalLanded, result.Proposal.State)
		require.Equal(t, a.Bookmark(), result.Proposal.From)
		require.Equal(t, lines("1 "+word+" "+word+" 3"), lander.cat("a", "main"))
	}
}

func TestAProposalTakesAnotherTargetAndEvidenceFromAPush(t *testing.T) {
	t.Parallel()
	f := newShared(t, files{"a": "a\n"})
	f.branch("next")
	f.push("next")
	f.commit(f.agent("one"), files{"b": "b\n"})
	f.propose("one")
	must(f.Approve(f.ctx, "one", oxygen.ApproveOptions{Into: "main"}))(f)
	f.push()
	require.Equal(t, oxygen.StandingCurrent, f.proposal("1").Approvals[0].Standing)
	p := must(f.proposals().Update(f.ctx, "1", oxygen.ProposalOptions{Into: "next"}))(f)
	require.Equal(t, []string{"next", "Confidential title"}, []string{p.Into, p.Title})
	require.Empty(t, f.proposal("1").Approvals)
	other := f.clone()
	require.NoError(t, other.landProposal("1"))
	require.Equal(t, "b\n", other.cat("b", "next"))
	require.Empty(t, must(f.proposals().List(f.ctx, oxygen.ListProposalsOptions{}))(f))
}
