package oxygen

import (
	"cmp"
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// LandOptions say where and how work lands.
type LandOptions struct {
	// Into is the bookmark to move. The default is that of git's current branch
	// or, without git, the repository's first. Beside git, a new name starts a branch.
	Into string
	// Fold lands the work as one change under the lander's key.
	Fold bool
	// Message describes that change, and the git commit.
	Message string
	// Accept is a revset of late or revoked changes that may land all the same.
	Accept string
	// DryRun works out the result and the decision, signs nothing and changes nothing.
	// A requirement that is unmet is then no error: see [LandResult.Requirements].
	DryRun bool
}

// A LandResult says what landed, or why nothing did.
type LandResult struct {
	// Landed is false if there is a conflict, if there was nothing to land, and in a dry run.
	Landed bool `json:"landed"`
	// From is the bookmark that has the work.
	From string `json:"from"`
	// Into is the bookmark that gets it.
	Into string `json:"into"`
	// Added lists what landed or, in a dry run, would land.
	Added []ChangeID `json:"added"`
	// Conflicts are those that kept it from landing.
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged is as in [MergeResult].
	Unmerged []Path `json:"unmerged"`
	// Move is the ID of the signed move.
	Move NullString `json:"move"`
	// Requirements are what policy asks of the move. They are set on a refusal too.
	Requirements []Requirement `json:"requirements"`
	// GitCommit is the git commit that landing made, if it made one.
	GitCommit NullString `json:"git_commit"`
}

func newLandResult(into string) LandResult {
	return LandResult{Into: into, Added: []ChangeID{}, Conflicts: []Conflict{}, Unmerged: []Path{}, Requirements: []Requirement{}}
}

// Land merges a bookmark, or the agent with that name, into another bookmark
// with a signed move that policy must allow. A person signs with the owner key;
// an agent signs with its own, which by default is refused. If there would be a
// conflict, Land changes nothing and reports it. If policy asks for more
// signatures, the move is refused, and waits for [Workspace.Cosign].
// In a git checkout, Land also makes one git commit.
func (w *Workspace) Land(ctx context.Context, source string, options LandOptions) (LandResult, error) {
	land := func(k *work.Attempt) (LandResult, error) { return landSource(k, source, options) }
	if options.DryRun {
		return work.View(ctx, w.space, land)
	}
	return work.Update(ctx, w.space, land)
}

// A landing is one attempt to land.
type landing struct {
	*work.Attempt
	LandOptions
	result LandResult
	// before is where the bookmark stood. It is zero for a tag.
	before oplog.Target
	// only, if it is set, is what may land.
	only *policy.Candidate
}

// landingOn is newLanding for a place that the user has named.
func landingOn(k *work.Attempt, options LandOptions) (_ *landing, err error) {
	options.Into, err = gitbridge.BookmarkOf(k, options.Into)
	return newLanding(k, options), err
}

func newLanding(k *work.Attempt, options LandOptions) *landing {
	options.Into = cmp.Or(options.Into, gitbridge.LandingPlace(k))
	return &landing{Attempt: k, LandOptions: options, result: newLandResult(options.Into)}
}

func landSource(k *work.Attempt, source string, options LandOptions) (LandResult, error) {
	l, err := landingOn(k, options)
	if err != nil {
		return l.result, err
	}
	return l.run(source)
}

func (l *landing) run(source string) (LandResult, error) {
	if l.Trial = l.DryRun; l.Message != "" && !l.Fold && !gitbridge.Beside(l.Attempt) {
		return l.result, errkind.New(ErrInvalid, "without git, a message is for the one change that folding makes: add --fold, or leave the message out")
	}
	by, err := l.mover()
	if err != nil {
		return l.result, err
	}
	p, err := l.prepare(source)
	if err != nil {
		return l.result, err
	} else if p == nil {
		return l.landInGit()
	}
	if l.only != nil && p.Candidate() != *l.only {
		return l.result, errkind.New(ErrBlocked, "%s here would not become what was reviewed: push it, and look at the proposal again", l.Into)
	}
	if p, err = l.join(p, by); err != nil {
		return l.result, err
	}
	return l.finish(p, by, "land "+l.result.From+" on "+l.Into)
}

// mover returns who signs the move. A trial goes on even if policy would not count them, to say why.
func (l *landing) mover() (work.Actor, error) {
	by, err := l.Strongest(work.AnyScope)
	if err == nil && !l.Trial {
		err = l.MayMove(by, l.Into)
	}
	if refusal, ok := errors.AsType[*policy.RefusedError](err); ok {
		l.result.Requirements = lists.Map(refusal.Decision.Requirements, func(r policy.Requirement) Requirement { return Requirement{Requirement: r} })
	}
	return by, err
}

// prepare merges, and returns the move to make: none if there is a conflict, or nothing to land.
func (l *landing) prepare(source string) (*gate.Motion, error) {
	if work.IsTag(l.Into) {
		return nil, work.TagError(l.Into)
	}
	target, err := l.inGit().OpenTarget()
	if l.before = target; err != nil {
		return nil, err
	}
	name, err := gitbridge.AbsorbSource(l.Attempt, source, false)
	if err != nil {
		return nil, err
	}
	var from oplog.Target
	if l.result.From, from, err = selection.Source(l.Attempt, name); err != nil {
		return nil, err
	}
	m := merge.Onto(l.Into, target, from.State, "land "+l.result.From)
	if m.From, err = gitbridge.OwnWork(l.Attempt, name, l.Into, m); err != nil {
		return nil, err
	}
	state, err := merge.Union(l.Attempt, m)
	if err != nil {
		return nil, err
	}
	// Landing a bookmark on itself signs what it has gained by commits and merges. So does
	// landing on a new one, such as a release's, that starts with all of the source.
	fresh := target.Move == (identity.ID{}) && l.Into != gitbridge.LandingPlace(l.Attempt) && from.State == target.State && l.result.From == name
	if state == m.Into && l.result.From != l.Into && !fresh {
		return nil, nil
	}
	if l.result.Conflicts, err = conflictsAt(l.Attempt, state); err != nil || len(l.result.Conflicts) > 0 {
		return nil, err
	}
	// A dry run cannot know the ID of a fold, so it lists what would be folded.
	if err = l.listAdded(state); err == nil && l.Fold {
		state, err = l.foldFor(m, state)
	}
	if err != nil {
		return nil, err
	}
	p, err := l.proposeMove(target.Move, state)
	if err != nil || len(p.Move.Added)+len(p.Move.Removed) == 0 && p.Move.Base == (identity.ID{}) {
		return nil, err
	}
	p.Source = source
	return p, nil
}

func (l *landing) proposeMove(previous identity.ID, state history.StateID) (*gate.Motion, error) {
	accept, err := selection.ChooseOptional(l.Attempt, l.Accept)
	if err != nil {
		return nil, err
	}
	return gate.Propose(l.Attempt, l.Into, previous, state, accept)
}

func (l *landing) listAdded(state history.StateID) error {
	added, err := l.Beyond(state, l.before.State)
	if err == nil {
		l.result.Added, err = idsOf(l.Attempt, added)
	}
	return err
}

// finish submits a motion or, in a trial, only has it judged.
func (l *landing) finish(p *gate.Motion, by work.Actor, description string) (LandResult, error) {
	if l.Trial {
		decision, err := p.Decide(by.Key)
		l.result.Requirements = requirementsOf(p, decision)
		return l.result, err
	}
	if err := l.listAdded(p.State); err != nil {
		return l.result, err
	}
	l.Message = cmp.Or(l.Message, p.Message)
	p.Message = l.Message
	var commit git.ID
	s, err := p.Submit(by, description, func() (err error) {
		commit, err = l.inGit().CommitFiles(l.before, p.State)
		return err
	})
	if err == nil {
		l.result.GitCommit = NullString(commit.String())
	}
	l.result.Requirements, l.result.Unmerged = requirementsOf(p, s.Decision), unmergedPaths(l.Attempt)
	l.result.Landed, l.result.Move = err == nil, nullID(s.Move)
	return l.result, err
}

func (l *landing) inGit() gitbridge.Landing {
	return gitbridge.Landing{Attempt: l.Attempt, From: l.result.From, Into: l.Into, Message: l.Message}
}

// landInGit commits to git what has landed from another workspace, which cannot.
func (l *landing) landInGit() (LandResult, error) {
	if l.Trial || len(l.result.Conflicts) > 0 {
		return l.result, nil
	}
	commit, err := l.inGit().CommitLanded()
	if commit == "" {
		return l.result, err
	}
	l.result.Landed, l.result.GitCommit = true, NullString(commit.String())
	return l.result, l.CommitOp("commit " + l.Into + " to git")
}
