package oxygen

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// A motion is a move, with all that policy needs to judge it. Landing,
// tagging, cosigning, approving and verifying all work from one.
type motion struct {
	*judge
	rules    *policy.Revision
	move     policy.Move
	envelope identity.Cosigned
	facts    policy.Facts
	// state is where the move leads, and source what is being landed, if that is known.
	state  history.StateID
	source string
	added  []history.Number
	// message is for the git commit.
	message string
}

// propose states everything that a bookmark has gained and lost since its last move.
func (k *work) propose(bookmark string, previous identity.ID, state history.StateID, accept string) (*motion, error) {
	j, err := k.movingJudge()
	if err != nil {
		return nil, err
	}
	base, err := j.chooseBase(bookmark, previous, state)
	if err != nil {
		return nil, err
	}
	return j.proposeOn(base, bookmark, previous, state, accept)
}

func (k *work) movingJudge() (*judge, error) {
	j, err := k.newJudge()
	if err != nil {
		return nil, err
	}
	// The latest identities are usually enough to tell that nobody forged the policy.
	if j.view.CheckPolicies() != nil {
		err = j.loadWhole()
	}
	return j, err
}

func (j *judge) proposeOn(base identity.ID, bookmark string, previous identity.ID, state history.StateID, accept string) (*motion, error) {
	p, err := j.gather(base, bookmark, previous, state)
	if err != nil {
		return nil, err
	}
	if p.move.Accepted, err = j.accepted(accept, p.facts.Changes); err != nil {
		return nil, err
	}
	if previous == (identity.ID{}) {
		if err := p.acceptLanded(); err != nil {
			return nil, err
		}
	}
	if p.envelope, err = p.move.Sign(); err != nil {
		return nil, err
	}
	evidence, err := trust.LoadEvidence(j.Batch, bookmark, previous)
	if err != nil {
		return nil, err
	}
	p.facts.Approvals, p.facts.Receipts = evidence.Approvals, evidence.Receipts
	return p, nil
}

// gather works out, from the changes alone, what a move between two states must say.
func (j *judge) gather(base identity.ID, bookmark string, previous identity.ID, state history.StateID) (*motion, error) {
	before, err := trust.LoadMove(j, previous)
	if err != nil {
		return nil, err
	}
	rules := j.era().rules
	p := &motion{judge: j, rules: rules, state: state, facts: policy.Facts{Previous: previous, Seen: j.now}}
	from := before.State
	if base != (identity.ID{}) {
		if from, err = j.baseState(base); err != nil {
			return nil, err
		}
		p.facts.Base = j.baseFacts(base, before.State)
	}
	if p.move, p.added, err = j.stateMove(from, state); err != nil {
		return nil, err
	}
	p.move.Base = base
	p.move.Repo, p.move.Bookmark, p.move.Previous, p.move.Policy, p.move.Time = rules.Repo, bookmark, previous, rules.ID, j.now
	rule, _ := rules.Match(bookmark)
	if p.facts.Changes, err = j.facts(p.added, rule.Keys); err != nil {
		return nil, err
	}
	p.facts.Sources, err = j.reviewed(p.added)
	return p, err
}

// reviewed returns what approvals and receipts name: the changes as they were
// first recorded, without those that only settle. The tree binds the rest.
func (j *judge) reviewed(added []history.Number) ([]identity.ID, error) {
	ids := []identity.ID{{}} // so that the list is never empty, which would stand for all that is added
	for _, n := range added {
		roots := map[history.Number]bool{n: true}
		if j.folding.Test(uint(n)) {
			c, err := j.claimOf(n)
			if err != nil {
				return nil, err
			}
			roots = c.roots
		}
		for root := range roots {
			if v := j.verdicts[root]; !v.settlesOnly {
				ids = append(ids, identity.ID(v.id))
			}
		}
	}
	return ids, nil
}

// stateMove fills in what a move says of two states, and returns what it adds.
func (k *work) stateMove(from, to history.StateID) (move policy.Move, added []history.Number, err error) {
	before, err := k.Members(from)
	if err != nil {
		return move, nil, err
	}
	after, err := k.Members(to)
	if err != nil {
		return move, nil, err
	}
	added, removed := history.NumbersIn(after.Difference(before)), history.NumbersIn(before.Difference(after))
	if move.Added, err = k.objectIDs(added); err != nil {
		return move, nil, err
	}
	if move.Removed, err = k.objectIDs(removed); err != nil {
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

func (k *work) objectIDs(numbers []history.Number) ([]identity.ID, error) {
	ids, err := k.IDs(numbers)
	objects := make([]identity.ID, len(ids))
	for i, id := range ids {
		objects[i] = identity.ID(id)
	}
	slices.SortFunc(objects, identity.ID.Compare)
	return objects, err
}

// accepted returns the doubted changes that a revset selects, or whose doubted sources it all does.
func (j *judge) accepted(revset string, changes []policy.Change) (ids []identity.ID, err error) {
	if revset == "" {
		return nil, nil
	}
	chosen, err := j.choose(revset)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if !doubted(c.Status) {
			continue
		}
		n, err := j.Number([32]byte(c.ID))
		if err != nil {
			return nil, err
		}
		sources, err := j.sources(n)
		if err != nil {
			return nil, err
		}
		others := history.NumbersIn(sources.Set(uint(n)).Difference(chosen))
		if chosen.Test(uint(n)) || !slices.ContainsFunc(others, func(n history.Number) bool { return doubted(j.verdicts[n].Status) }) {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

func doubted(s identity.Status) bool { return s == identity.StatusLate || s == identity.StatusRevoked }

func (p *motion) candidate() policy.Candidate { return p.move.Candidate(p.facts.Sources) }

// adopt takes a signed move in place of the one that was worked out, if it says the same.
func (p *motion) adopt(envelope identity.Cosigned) (same bool, err error) {
	move, err := policy.ParseMove(envelope.Body)
	if err != nil {
		return false, withKind(ErrUnverified, err)
	}
	same = move.Bookmark == p.move.Bookmark && move.Base == p.move.Base && move.Tree == p.move.Tree &&
		slices.Equal(move.Added, p.move.Added) && slices.Equal(move.Removed, p.move.Removed)
	if same {
		p.move, p.envelope = move, envelope
	}
	return same, nil
}

// decide has policy judge the move, as if these keys had signed it too.
func (p *motion) decide(wouldSign ...identity.KeyID) (policy.Decision, error) {
	keys := slices.Clone(wouldSign)
	for _, s := range p.envelope.Signatures {
		keys = append(keys, s.Signer)
	}
	for _, s := range slices.Concat(p.facts.Approvals, p.facts.Receipts) {
		keys = append(keys, s.Signer)
	}
	if err := p.view.Introduce(p.Batch, keys...); err != nil {
		return policy.Decision{}, err
	}
	facts := p.facts
	facts.People, facts.WouldSign = p.era().people, wouldSign
	return p.rules.Evaluate(p.envelope, facts)
}

// A submission is what became of a motion.
type submission struct {
	// move is set if the bookmark has moved. Otherwise the signed move waits for more signatures.
	move     NullString
	decision policy.Decision
}

// submit signs the move, and commits it if policy allows. If it lacks only
// signatures, it is stored to wait for them, and that is a refusal too. The
// key is asked for only if one of those will happen. allowed is the last step before the commit.
func (p *motion) submit(by actor, description string, allowed func() error) (s submission, err error) {
	if s.decision, err = p.decide(by.Key); err != nil {
		return s, err
	}
	if !s.decision.Allowed && !lacksOnlySignatures(s.decision) {
		return s, p.refusal(s.decision)
	}
	if p.envelope, err = p.envelope.Cosign(by.Signer, policy.MoveDomain); err != nil {
		return s, keychain.SigningError(err)
	}
	if s.decision, err = p.decide(); err != nil {
		return s, err
	}
	bookmark := p.move.Bookmark
	stored := &trust.Move{Envelope: p.envelope, State: p.state, Seen: p.now, Generation: p.view.Generation()}
	if lacksOnlySignatures(s.decision) {
		waiting := &trust.Waiting{Move: *stored, From: p.bookmarks[bookmark].After, Message: p.message}
		p.keep = append(p.keep, p.state)
		if err := p.setObject(trust.WaitingMoveKey(bookmark), codec.Encode(waiting)); err != nil {
			return s, err
		}
		if err := p.commit("sign, and wait for others to: " + description); err != nil {
			return s, err
		}
		return s, errorf(ErrRefused, "%w; your signature is kept, and the move is made when the others run `oxy cosign %s`", s.decision.Err(), shellword.Quote(bookmark))
	}
	if !s.decision.Allowed {
		return s, p.refusal(s.decision)
	}
	stored.Evidence = trust.Evidence{Approvals: p.facts.Approvals, Receipts: p.facts.Receipts}.About(p.candidate())
	id := trust.SaveMove(p.Batch, stored)
	if err := p.setObject(trust.WaitingMoveKey(bookmark), nil); err != nil {
		return s, err
	}
	if err := p.advance(bookmark, oplog.Target{State: p.state, Move: id}); err != nil {
		return s, err
	}
	if err := allowed(); err != nil {
		return s, err
	}
	if err = p.commit(description); err == nil {
		s.move = NullString(id.String())
	}
	return s, err
}

func lacksOnlySignatures(d policy.Decision) bool {
	unmet := d.Unmet()
	return len(unmet) == 1 && unmet[0].Kind == policy.KindThreshold
}

func (p *motion) addsInvalid() bool {
	return slices.ContainsFunc(p.facts.Changes, func(c policy.Change) bool { return c.Status == identity.StatusInvalid })
}

func (p *motion) refusal(d policy.Decision) error {
	kind := ErrRefused
	if p.addsInvalid() || slices.ContainsFunc(d.Unmet(), func(r policy.Requirement) bool { return r.Kind == policy.KindSignatures }) {
		kind = ErrUnverified
	}
	return withKind(kind, d.Err())
}

// keepsLanded refuses to take changes that a signed move has landed off a
// bookmark, unless policy lets it be rewritten.
func (k *work) keepsLanded(bookmark string, target oplog.Target, state history.StateID) error {
	if target.Move == (identity.ID{}) {
		return nil
	}
	move, err := trust.LoadMove(k, target.Move)
	if err != nil {
		return err
	}
	lost, err := k.Beyond(move.State, state)
	if err != nil || len(lost) == 0 {
		return err
	}
	view, err := k.present()
	if err != nil {
		return err
	}
	if rule, _ := view.Policy.Match(bookmark); rule.Rewrite {
		return nil
	}
	return errorf(ErrRefused, "that would remove %d landed changes from %q, which policy does not allow: revert them, or undo the land", len(lost), bookmark)
}
