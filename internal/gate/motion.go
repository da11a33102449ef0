package gate

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Motion is a move, with all that policy needs to judge it. Landing,
// tagging, cosigning, approving and verifying all work from one.
type Motion struct {
	*Judge
	rules  *policy.Revision
	Move   policy.Move
	Signed identity.Cosigned
	Facts  policy.Facts
	// State is where the move leads, and Source what is being landed, if that is known.
	State  history.StateID
	Source string
	added  []history.Number
	// Message is for the git commit.
	Message string
}

// Propose states everything that a bookmark has gained and lost since its last move.
// accept, if it is set, holds late or revoked changes that may land all the same.
func Propose(k *work.Attempt, bookmark string, previous identity.ID, state history.StateID, accept *bitset.BitSet) (*Motion, error) {
	j, err := NewMovingJudge(k)
	if err != nil {
		return nil, err
	}
	base, err := j.ChooseBase(bookmark, previous, state)
	if err != nil {
		return nil, err
	}
	return j.ProposeOn(base, bookmark, previous, state, accept)
}

// NewMovingJudge is [NewJudge] for deciding on moves: it also checks the policies.
func NewMovingJudge(k *work.Attempt) (*Judge, error) {
	j, err := NewJudge(k)
	if err != nil {
		return nil, err
	}
	// The latest identities are usually enough to tell that nobody forged the policy.
	if j.Trust.CheckPolicies() != nil {
		err = j.LoadWhole()
	}
	return j, err
}

// ProposeOn is [Propose] with a base that has been chosen.
func (j *Judge) ProposeOn(base identity.ID, bookmark string, previous identity.ID, state history.StateID, accept *bitset.BitSet) (*Motion, error) {
	p, err := j.Gather(base, bookmark, previous, state)
	if err != nil {
		return nil, err
	}
	if p.Move.Accepted, err = j.Accepted(accept, p.Facts.Changes); err != nil {
		return nil, err
	}
	if previous == (identity.ID{}) {
		if err := p.AcceptLanded(); err != nil {
			return nil, err
		}
	}
	if p.Signed, err = p.Move.Sign(); err != nil {
		return nil, err
	}
	evidence, err := trust.LoadEvidence(j.Batch, bookmark, previous)
	if err != nil {
		return nil, err
	}
	p.Facts.Approvals, p.Facts.Receipts = evidence.Approvals, evidence.Receipts
	return p, nil
}

// Gather works out, from the changes alone, what a move between two states must say.
func (j *Judge) Gather(base identity.ID, bookmark string, previous identity.ID, state history.StateID) (*Motion, error) {
	before, err := trust.LoadMove(j, previous)
	if err != nil {
		return nil, err
	}
	rules := j.era().rules
	p := &Motion{Judge: j, rules: rules, State: state, Facts: policy.Facts{Previous: previous, Seen: j.Now}}
	from := before.State
	if base != (identity.ID{}) {
		if from, err = j.BaseState(base); err != nil {
			return nil, err
		}
		p.Facts.Base = j.baseFacts(base, before.State)
	}
	if p.Move, p.added, err = StateMove(j.Attempt, from, state); err != nil {
		return nil, err
	}
	p.Move.Base = base
	p.Move.Repo, p.Move.Bookmark, p.Move.Previous, p.Move.Policy, p.Move.Time = rules.Repo, bookmark, previous, rules.ID, j.Now
	rule, _ := rules.Match(bookmark)
	if p.Facts.Changes, err = j.ChangeFacts(p.added, rule.Keys); err != nil {
		return nil, err
	}
	p.Facts.Sources, err = j.reviewed(p.added)
	return p, err
}

// reviewed returns what approvals and receipts name: the changes as they were
// first recorded, without those that only settle. The tree binds the rest.
func (j *Judge) reviewed(added []history.Number) ([]identity.ID, error) {
	ids := []identity.ID{{}} // so that the list is never empty, which would stand for all that is added
	numbers, err := j.firstRecorded(added)
	for _, n := range numbers {
		ids = append(ids, identity.ID(j.Verdicts[n].ID))
	}
	return ids, err
}

func (j *Judge) firstRecorded(added []history.Number) (numbers []history.Number, _ error) {
	for _, n := range added {
		roots := map[history.Number]bool{n: true}
		if j.folding.Test(uint(n)) {
			c, err := folding.ClaimOf(j.Attempt, n)
			if err != nil {
				return nil, err
			}
			roots = c.Roots
		}
		for root := range roots {
			if !j.Verdicts[root].settlesOnly {
				numbers = append(numbers, root)
			}
		}
	}
	return numbers, nil
}

// Stages returns those of some candidates that are the motion's work, as it is or as it was before its later changes.
func (p *Motion) Stages(candidates []policy.Candidate) (stages []policy.Candidate, _ error) {
	numbers, err := p.firstRecorded(p.added)
	numbers = lists.Set(numbers)
	sources, last := []identity.ID{{}}, p.Candidate()
	candidates = slices.Clone(candidates)
	take := func(sources identity.ID) {
		candidates = slices.DeleteFunc(candidates, func(c policy.Candidate) bool {
			if c.Sources == sources && !slices.Contains(stages, c) {
				stages = append(stages, c)
			}
			return c.Sources == sources
		})
	}
	for take(last.Sources); len(numbers) > 0 && len(candidates) > 0; numbers = numbers[1:] {
		id := identity.ID(p.Verdicts[numbers[0]].ID)
		at, _ := slices.BinarySearchFunc(sources, id, identity.ID.Compare)
		sources = slices.Insert(sources, at, id)
		take(p.Move.Candidate(sources).Sources)
	}
	return stages, err
}

// StateMove fills in what a move says of two states, and returns what it adds.
func StateMove(k *work.Attempt, from, to history.StateID) (move policy.Move, added []history.Number, err error) {
	before, err := k.Members(from)
	if err != nil {
		return move, nil, err
	}
	after, err := k.Members(to)
	if err != nil {
		return move, nil, err
	}
	added, removed := history.NumbersIn(after.Difference(before)), history.NumbersIn(before.Difference(after))
	if move.Added, err = objectIDs(k, added); err != nil {
		return move, nil, err
	}
	if move.Removed, err = objectIDs(k, removed); err != nil {
		return move, nil, err
	}
	t, err := k.Tree(to)
	if err == nil {
		move.Tree, t, err = t.Hash()
	}
	if err == nil {
		k.SetTree(to, t)
	}
	return move, added, err
}

func objectIDs(k *work.Attempt, numbers []history.Number) ([]identity.ID, error) {
	ids, err := k.IDs(numbers)
	objects := make([]identity.ID, len(ids))
	for i, id := range ids {
		objects[i] = identity.ID(id)
	}
	slices.SortFunc(objects, identity.ID.Compare)
	return objects, err
}

// Accepted returns the doubted changes that are chosen, or whose doubted sources all are.
func (j *Judge) Accepted(chosen *bitset.BitSet, changes []policy.Change) (ids []identity.ID, err error) {
	if chosen == nil {
		return nil, nil
	}
	for _, c := range changes {
		if !Doubted(c.Status) {
			continue
		}
		n, err := j.Number([32]byte(c.ID))
		if err != nil {
			return nil, err
		}
		sources, err := folding.Sources(j.Attempt, n)
		if err != nil {
			return nil, err
		}
		others := history.NumbersIn(sources.Set(uint(n)).Difference(chosen))
		if chosen.Test(uint(n)) || !slices.ContainsFunc(others, func(n history.Number) bool { return Doubted(j.Verdicts[n].Status) }) {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

// Doubted reports whether a status lets a change land only if the move accepts it.
func Doubted(s identity.Status) bool { return s == identity.StatusLate || s == identity.StatusRevoked }

// Candidate returns what approvals and receipts of the move name.
func (p *Motion) Candidate() policy.Candidate { return p.Move.Candidate(p.Facts.Sources) }

// Adopt takes a signed move in place of the one that was worked out, if it says the same.
func (p *Motion) Adopt(envelope identity.Cosigned) (same bool, err error) {
	move, err := policy.ParseMove(envelope.Body)
	if err != nil {
		return false, errkind.With(change.ErrInvalid, err)
	}
	same = move.Bookmark == p.Move.Bookmark && move.Base == p.Move.Base && move.Tree == p.Move.Tree &&
		slices.Equal(move.Added, p.Move.Added) && slices.Equal(move.Removed, p.Move.Removed)
	if same {
		p.Move, p.Signed = move, envelope
	}
	return same, nil
}

// Decide has policy judge the move, as if these keys had signed it too.
func (p *Motion) Decide(wouldSign ...identity.KeyID) (policy.Decision, error) {
	keys := slices.Clone(wouldSign)
	for _, s := range p.Signed.Signatures {
		keys = append(keys, s.Signer)
	}
	for _, s := range slices.Concat(p.Facts.Approvals, p.Facts.Receipts) {
		keys = append(keys, s.Signer)
	}
	if err := p.Trust.Introduce(p.Batch, keys...); err != nil {
		return policy.Decision{}, err
	}
	facts := p.Facts
	facts.People, facts.WouldSign = p.era().people, wouldSign
	return p.rules.Evaluate(p.Signed, facts)
}

// A Submission is what became of a motion.
type Submission struct {
	// Move is set if the bookmark has moved. Otherwise the signed move waits for more signatures.
	Move     identity.ID
	Decision policy.Decision
}

// Submit signs the move, and commits it if policy allows. If it lacks only
// signatures, it is stored to wait for them, and that is a refusal too. The
// key is asked for only if one of those will happen. allowed is the last step before the commit.
func (p *Motion) Submit(by work.Actor, description string, allowed func() error) (s Submission, err error) {
	if s.Decision, err = p.Decide(by.Key); err != nil {
		return s, err
	}
	if !s.Decision.Allowed && !LacksOnlySignatures(s.Decision) {
		return s, p.Refusal(s.Decision)
	}
	if p.Signed, err = p.Signed.Cosign(by.Signer, policy.MoveDomain); err != nil {
		return s, keychain.SigningError(err)
	}
	if s.Decision, err = p.Decide(); err != nil {
		return s, err
	}
	bookmark := p.Move.Bookmark
	stored := &trust.Move{Envelope: p.Signed, State: p.State, Seen: p.Now, Generation: p.Trust.Generation()}
	if LacksOnlySignatures(s.Decision) {
		waiting := &trust.Waiting{Move: *stored, From: p.Bookmarks[bookmark].After, Message: p.Message}
		p.Keep = append(p.Keep, p.State)
		if err := p.SetObject(trust.WaitingMoveKey(bookmark), codec.Encode(waiting)); err != nil {
			return s, err
		}
		if err := p.CommitOp("sign, and wait for others to: " + description); err != nil {
			return s, err
		}
		return s, errkind.New(errkind.Refused, "%w; your signature is kept, and the move is made when the others run `oxy cosign %s`", s.Decision.Err(), shellword.Quote(bookmark))
	}
	if !s.Decision.Allowed {
		return s, p.Refusal(s.Decision)
	}
	stored.Evidence = trust.Evidence{Approvals: p.Facts.Approvals, Receipts: p.Facts.Receipts}.About(p.Candidate())
	id := trust.SaveMove(p.Batch, stored)
	if err := p.SetObject(trust.WaitingMoveKey(bookmark), nil); err != nil {
		return s, err
	}
	if err := p.Advance(bookmark, oplog.Target{State: p.State, Move: id}); err != nil {
		return s, err
	}
	if err := allowed(); err != nil {
		return s, err
	}
	if err = p.CommitOp(description); err == nil {
		s.Move = id
	}
	return s, err
}

// LacksOnlySignatures reports whether more signers would be enough for a decision to allow the move.
func LacksOnlySignatures(d policy.Decision) bool {
	unmet := d.Unmet()
	return len(unmet) == 1 && unmet[0].Kind == policy.KindThreshold
}

// AddsFold reports whether one of the added changes is a fold.
func (p *Motion) AddsFold() bool {
	return p.folding.IntersectionCardinality(history.SetOf(p.added)) > 0
}

func (p *Motion) addsInvalid() bool {
	return slices.ContainsFunc(p.Facts.Changes, func(c policy.Change) bool { return c.Status == identity.StatusInvalid })
}

// Refusal returns the error for a decision against the move.
func (p *Motion) Refusal(d policy.Decision) error {
	kind := errkind.Refused
	if p.addsInvalid() || slices.ContainsFunc(d.Unmet(), func(r policy.Requirement) bool { return r.Kind == policy.KindSignatures }) {
		kind = change.ErrInvalid
	}
	return errkind.With(kind, d.Err())
}
