package policy_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

// adopt makes a proposal the project's policy, or returns what is unmet.
func (p *project) adopt(proposal identity.Cosigned, signers ...string) []policy.Kind {
	next, err := p.Accept(cosign(proposal, policy.RevisionDomain, signers...), p.people, now)
	if err == nil {
		p.Revision = next
		return nil
	}
	var refused *policy.RefusedError
	require.ErrorAs(p.t, err, &refused)
	return p.kinds(refused.Decision)
}

func TestSuccession(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "trusted", identity.KindAgent, refs)
	shared := policy.Policy{Roots: ids("owner", "reviewer"), RootThreshold: 2}
	second := must(p.Propose(shared, now))
	assert.Equal(t, only(policy.KindThreshold), p.adopt(second, "reviewer", "trusted"))
	require.Empty(t, p.adopt(second, "owner"))

	third := must(p.Propose(policy.Default(id("owner"), "main"), now))
	assert.Equal(t, only(policy.KindThreshold), p.adopt(third, "owner"))
	require.Empty(t, p.adopt(third, "owner", "reviewer"))
	assert.EqualValues(t, 3, p.Number)

	assert.Equal(t, only(policy.KindSequence), p.adopt(second, "owner"))
	assert.Equal(t, only(policy.KindSequence), p.adopt(third, "owner"))
	elsewhere := newProject(t, policy.Rule{Pattern: "x", Keys: ids("owner"), Threshold: 1})
	assert.Equal(t, only(policy.KindRepo), elsewhere.adopt(second, "owner"))
}

func TestLockOut(t *testing.T) {
	p := newProject(t)
	p.delegate("owner", "laptop", identity.KindDevice, refs)
	p.load(p.people.Revoke(key("reviewer"), id("reviewer"), start))
	for _, root := range []string{"stranger", "laptop", "reviewer"} {
		proposal := must(p.Propose(policy.Policy{Roots: ids("owner", root), RootThreshold: 2}, now))
		assert.Equal(t, only(policy.KindLockOut), p.adopt(proposal, "owner"), root)
	}
	_, err := p.Propose(policy.Policy{}, now)
	assert.ErrorContains(t, err, "roots is empty")
}

func TestRootOutlivesRotation(t *testing.T) {
	p := newProject(t)
	p.rotate("owner", "new", now-1)
	backdated := must(p.Propose(p.Policy, start))
	assert.Equal(t, only(policy.KindThreshold), p.adopt(backdated, "owner"))
	assert.Empty(t, p.adopt(must(p.Propose(p.Policy, now)), "new"))
}

func TestGenesis(t *testing.T) {
	roots, first := []*identity.PublicKey{key("owner").Public()}, policy.Default(id("owner"), "main")
	genesis := must(policy.NewGenesis([32]byte{1}, roots, first))
	assert.Equal(t, "dbd1bd4158cbf8b8ca31a90966152228a0bd5a288fd6bd5deeffac952d99a805", genesis.Repo.String())
	assert.Equal(t, genesis.First, must(policy.ParseGenesis(genesis.Data)).First)
	assert.Equal(t, first, genesis.First.Policy)
	assert.NotEqual(t, genesis.Repo, must(policy.NewGenesis([32]byte{2}, roots, first)).Repo)
	_, err := policy.NewGenesis([32]byte{}, roots, policy.Default(id("reviewer"), "main"))
	assert.ErrorIs(t, err, identity.ErrMalformed)
}

func TestMoveHasOneEncoding(t *testing.T) {
	low, high := identity.ID{1}, identity.ID{2}
	body := must(policy.Move{Bookmark: "main", Added: []identity.ID{high, low, high}}.Sign()).Body
	assert.Equal(t, []identity.ID{low, high}, must(policy.ParseMove(body)).Added)
	_, err := policy.ParseMove(bytes.Replace(body, low[:], high[:], 1))
	assert.ErrorIs(t, err, identity.ErrMalformed)
	_, err = policy.Move{Bookmark: "main", Accepted: []identity.ID{low}}.Sign()
	assert.ErrorIs(t, err, identity.ErrMalformed)
	_, err = policy.Move{Bookmark: "main", Added: []identity.ID{low}, Removed: []identity.ID{low}}.Sign()
	assert.ErrorIs(t, err, identity.ErrMalformed)
}

func TestSeal(t *testing.T) {
	low, high := identity.ID{1}, identity.ID{2}
	envelope := must(policy.Seal{Repo: identity.RepoID{7}, Changes: []identity.ID{high, low, high}, Time: now}.Sign(key("owner")))
	require.NoError(t, envelope.Verify(policy.SealDomain, key("owner").Public()))
	assert.ErrorIs(t, envelope.Verify(policy.ApprovalDomain, key("owner").Public()), identity.ErrBadSignature)
	seal := must(policy.ParseSeal(envelope.Body))
	assert.Equal(t, policy.Seal{Repo: identity.RepoID{7}, Changes: []identity.ID{low, high}, Time: now}, seal)
	assert.True(t, seal.Covers(low) && seal.Covers(high))
	assert.False(t, seal.Covers(identity.ID{3}))

	_, err := policy.ParseSeal(bytes.Replace(envelope.Body, low[:], high[:], 1))
	assert.ErrorIs(t, err, identity.ErrMalformed)
}

func TestTimesOutOfRange(t *testing.T) {
	p, about := newProject(t), policy.Candidate{Bookmark: "main"}
	for _, at := range []identity.Time{-1, 1 << 60} {
		_, sealErr := policy.Seal{Time: at}.Sign(key("owner"))
		_, moveErr := policy.Move{Bookmark: "main", Time: at}.Sign()
		_, approvalErr := policy.Approval{Candidate: about, Time: at}.Sign(key("owner"))
		_, receiptErr := policy.Receipt{Candidate: about, Name: "test", Time: at}.Sign(key("owner"))
		_, revisionErr := p.Propose(p.Policy, at)
		for _, err := range []error{sealErr, moveErr, approvalErr, receiptErr, revisionErr} {
			assert.ErrorIs(t, err, identity.ErrMalformed)
		}
	}
}

func FuzzObjects(f *testing.F) {
	p := newProject(f)
	move, _ := p.landing("main")
	f.Add(must(move.Sign()).Body)
	f.Add(approve(move, "owner")[0].Body)
	f.Add(must(policy.Receipt{Candidate: move.Candidate(nil), Name: "test", Command: []string{"go", "test"}}.Sign(key("ci"))).Body)
	f.Add(must(p.Propose(p.Policy, now)).Body)
	f.Add(must(policy.NewGenesis([32]byte{}, []*identity.PublicKey{key("owner").Public()}, p.Policy)).Data)
	f.Add(must(policy.Seal{Changes: move.Added}.Sign(key("owner"))).Body)
	f.Fuzz(func(t *testing.T, data []byte) {
		if seal, err := policy.ParseSeal(data); err == nil {
			assert.Equal(t, data, must(seal.Sign(key("owner"))).Body)
		}
		if move, err := policy.ParseMove(data); err == nil {
			assert.Equal(t, data, must(move.Sign()).Body)
		}
		if approval, err := policy.ParseApproval(data); err == nil {
			assert.Equal(t, data, must(approval.Sign(key("owner"))).Body)
		}
		if receipt, err := policy.ParseReceipt(data); err == nil {
			assert.Equal(t, data, must(receipt.Sign(key("ci"))).Body)
		}
		if revision, err := policy.ParseRevision(data); err == nil {
			if again, err := policy.ParseTOML(revision.TOML()); err != nil {
				assert.ErrorContains(t, err, "never applies")
			} else {
				assert.Equal(t, revision.TOML(), again.TOML())
			}
		}
		if genesis, err := policy.ParseGenesis(data); err == nil {
			assert.Equal(t, genesis.Repo, genesis.First.Repo)
		}
	})
}
