package oxygen

import (
	"cmp"
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/internal/history"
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
	// Requirements are what policy asks of the move. They are set on a refusal too.
	Requirements []Requirement `json:"requirements"`
	// GitCommit is the git commit that landing made, if it made one.
	GitCommit Name `json:"git_commit"`
}

func newLandResult(into string) LandResult {
	return LandResult{Into: into, Added: []ChangeID{}, Conflicts: []Conflict{}, Unmerged: []Path{}, Requirements: []Requirement{}}
}

// Land merges a bookmark, or the agent with that name, into another bookmark
// with a signed move that policy must allow. A person signs with the owner key;
// an agent signs with its own, which by default is refused. If there would be a
// conflict, Land changes nothing and reports it. If policy asks for more
// signatures, the move is refused, and waits for [Workspace.Cosign].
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
	result LandResult
}

func (k *work) newLanding(options LandOptions) *landing {
	options.Into = cmp.Or(options.Into, k.meta.Trunk)
	return &landing{k, options, newLandResult(options.Into)}
}

func (k *work) land(source string, options LandOptions) (LandResult, error) {
	l := k.newLanding(options)
	k.trial = l.DryRun
	by, err := l.mover()
	if err != nil {
		return l.result, err
	}
	p, err := l.prepare(source)
	if p == nil {
		return l.result, err
	}
	if p, err = l.join(p, by); err != nil {
		return l.result, err
	}
	return l.finish(p, by, "land "+l.result.From+" on "+l.Into)
}

// mover returns who signs the move. A trial goes on even if policy would not count them, to say why.
func (l *landing) mover() (actor, error) {
	by, err := l.strongest(anyScope)
	if err == nil && !l.trial {
		err = l.mayMove(by, l.Into)
	}
	if refusal, ok := errors.AsType[*policy.RefusedError](err); ok {
		l.result.Requirements = convert(refusal.Decision.Requirements, func(r policy.Requirement) Requirement { return Requirement{Requirement: r} })
	}
	return by, err
}

// prepare merges, and returns the move to make: none if there is a conflict, or nothing to land.
func (l *landing) prepare(source string) (*proposal, error) {
	if isTag(l.Into) {
		return nil, errTag(l.Into)
	}
	target, err := l.bookmark(l.Into)
	if err != nil {
		return nil, err
	}
	var from oplog.Target
	if l.result.From, from, err = l.source(source); err != nil {
		return nil, err
	}
	m := merging{into: target.State, from: from.State, description: "land " + l.result.From}
	state, err := l.union(m)
	if err != nil {
		return nil, err
	}
	// Landing a bookmark on itself signs what it has gained by commits and merges.
	if state == m.into && l.result.From != l.Into {
		return nil, nil
	}
	if l.result.Conflicts, err = l.conflicts(state); err != nil || len(l.result.Conflicts) > 0 {
		return nil, err
	}
	// A dry run cannot know the ID of a fold, so it lists what would be folded.
	if err = l.listAdded(state); err == nil && l.Fold {
		state, err = l.foldFor(m, state)
	}
	if err != nil {
		return nil, err
	}
	p, err := l.propose(l.Into, target.Move, state, l.Accept)
	if err != nil || len(p.move.Added)+len(p.move.Removed) == 0 {
		return nil, err
	}
	p.source = source
	return p, nil
}

func (l *landing) listAdded(state history.StateID) error {
	var before history.StateID
	if target := l.bookmarks[l.Into].Before; target != nil {
		before = target.State
	}
	added, err := l.Beyond(state, before)
	if err == nil {
		l.result.Added, err = l.changeIDs(added)
	}
	return err
}

// finish submits a proposal or, in a trial, only has it judged.
func (l *landing) finish(p *proposal, by actor, description string) (LandResult, error) {
	if l.trial {
		decision, err := p.decide(by.Key)
		l.result.Requirements = p.requirements(decision)
		return l.result, err
	}
	if err := l.listAdded(p.state); err != nil {
		return l.result, err
	}
	s, err := p.submit(by, description)
	l.result.Requirements, l.result.Unmerged = p.requirements(s.decision), l.unmerged()
	l.result.Landed, l.result.Move = err == nil, s.move
	return l.result, err
}
