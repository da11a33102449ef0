package oxygen

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// LandOptions say where and how work lands.
type LandOptions struct {
	// Into is the bookmark to move. The default is the repository's first.
	Into string
	// Fold lands the work as one change under the lander's key, with Message.
	Fold    bool
	Message string
	// Accept is a revset of late or revoked changes that may land all the same.
	Accept string
	// DryRun works out the result and the decision, signs nothing and changes nothing.
	DryRun bool
}

// A LandResult says what landed, or why nothing did.
type LandResult struct {
	// Landed is false if there is a conflict, if there was nothing to land, and in a dry run.
	Landed bool   `json:"landed"`
	From   string `json:"from"`
	Into   string `json:"into"`
	// Added lists what landed or, in a dry run, would land.
	Added     []ChangeID `json:"added"`
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged is as in [MergeResult].
	Unmerged []Path `json:"unmerged"`
	// Move is the ID of the signed move.
	Move Name `json:"move"`
	// Requirements are what policy asked of the move, each met or unmet.
	Requirements []policy.Requirement `json:"requirements"`
	// GitCommit is the git commit that landing made, if it made one.
	GitCommit Name `json:"git_commit"`
}

// Land merges a bookmark, or the agent with that name, into another bookmark
// with a signed move that policy must allow. A person signs with the owner key;
// an agent signs with its own, which by default is refused. If there would be a
// conflict, Land changes nothing and reports it.
func (w *Workspace) Land(ctx context.Context, source string, options LandOptions) (LandResult, error) {
	if options.Message != "" && !options.Fold {
		return LandResult{}, errorf(ErrInvalid, "a message is for the one change that folding makes: fold, or leave the message out")
	}
	land := func(k *work) (LandResult, error) { return k.land(source, options) }
	if options.DryRun {
		return query(ctx, w, land)
	}
	return update(ctx, w, land)
}

// A landing is one attempt to land.
type landing struct {
	*work
	LandOptions
	by     actor
	target oplog.Target
}

func (k *work) land(source string, options LandOptions) (result LandResult, err error) {
	l := landing{work: k, LandOptions: options}
	l.Into, k.trial = cmp.Or(l.Into, k.meta.Trunk), l.DryRun
	result = LandResult{Into: l.Into, Added: []ChangeID{}, Conflicts: []Conflict{}, Unmerged: []Path{}, Requirements: []policy.Requirement{}}
	if l.target, err = k.bookmark(l.Into); err != nil {
		return result, err
	}
	if l.by, err = k.principal(); err != nil {
		return result, err
	}
	if err := k.mayMove(l.by, l.Into); err != nil && !l.DryRun {
		return result, err
	}
	var from oplog.Target
	if result.From, from, err = k.source(source); err != nil {
		return result, err
	}
	m := merging{into: l.target.State, from: from.State, description: "land " + result.From}
	state, err := k.union(m)
	if err != nil || state == m.into {
		return result, err
	}
	if result.Conflicts, err = k.conflicts(state); err != nil || len(result.Conflicts) > 0 {
		return result, err
	}
	merged := state
	if l.Fold {
		if state, err = l.foldFor(m, state); err != nil {
			return result, err
		}
	}
	// A dry run cannot know the ID of a fold, so it lists what would be folded.
	if !l.DryRun {
		merged = state
	}
	added, err := k.Beyond(merged, m.into)
	if err == nil {
		result.Added, err = k.changeIDs(added)
	}
	if err != nil {
		return result, err
	}
	move, decision, err := l.signMove(state)
	if result.Requirements = append(result.Requirements, decision.Requirements...); err != nil || l.DryRun {
		return result, err
	}
	id := trust.SaveMove(k.Batch, move)
	if err := k.advance(l.Into, oplog.Target{State: state, Move: id}); err != nil {
		return result, err
	}
	result.Landed, result.Move, result.Unmerged = true, Name(id.String()), k.unmerged()
	return result, k.commit(m.description + " on " + l.Into)
}

// signMove states everything that the bookmark has gained and lost since its
// last move, and has policy judge that. The key is asked for only if it will do.
func (l *landing) signMove(state history.StateID) (_ *trust.Move, decision policy.Decision, err error) {
	previous, err := trust.LoadMove(l, l.target.Move)
	if err != nil {
		return nil, decision, err
	}
	move, added, err := l.stateMove(previous.State, state)
	if err != nil {
		return nil, decision, err
	}
	j, err := l.newJudge(l.by.Key)
	if err != nil {
		return nil, decision, err
	}
	facts := policy.Facts{Previous: l.target.Move, Seen: l.now, WouldSign: []identity.KeyID{l.by.Key}}
	if facts.Changes, err = j.facts(added); err != nil {
		return nil, decision, err
	}
	rules := j.view.Policy
	facts.People = j.view.People
	move.Repo, move.Bookmark, move.Previous, move.Policy, move.Time = rules.Repo, l.Into, l.target.Move, rules.ID, l.now
	if move.Accepted, err = l.accepted(facts.Changes); err != nil {
		return nil, decision, err
	}
	var envelope identity.Cosigned
	for _, signers := range [][]identity.Signer{nil, {l.by.Signer}} {
		if envelope, err = move.Sign(signers...); err != nil {
			return nil, decision, signingError(err)
		}
		if decision, err = rules.Evaluate(envelope, facts); err != nil || l.DryRun {
			return nil, decision, err
		}
		if err := decision.Err(); err != nil {
			return nil, decision, withKind(refusalKind(facts.Changes), err)
		}
		facts.WouldSign = nil
	}
	return &trust.Move{Envelope: envelope, State: state, Seen: l.now}, decision, nil
}

func refusalKind(changes []policy.Change) error {
	if slices.ContainsFunc(changes, func(c policy.Change) bool { return c.Status == identity.StatusInvalid }) {
		return ErrUnverified
	}
	return ErrRefused
}

// stateMove fills in what a move says of two states, and returns what it adds.
func (k *work) stateMove(from, to history.StateID) (move policy.Move, added []history.Number, err error) {
	if added, err = k.Beyond(to, from); err != nil {
		return move, nil, err
	}
	removed, err := k.Beyond(from, to)
	if err != nil {
		return move, nil, err
	}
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

// accepted returns the doubted changes that Accept selects, or whose sources it does.
func (l *landing) accepted(changes []policy.Change) (ids []identity.ID, err error) {
	if l.Accept == "" {
		return nil, nil
	}
	chosen, err := l.choose(l.Accept)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.Status != identity.StatusLate && c.Status != identity.StatusRevoked {
			continue
		}
		n, err := l.Number([32]byte(c.ID))
		if err != nil {
			return nil, err
		}
		sources, err := l.sources(n)
		if err != nil {
			return nil, err
		}
		if chosen.Test(uint(n)) || chosen.IntersectionCardinality(sources) > 0 {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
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
