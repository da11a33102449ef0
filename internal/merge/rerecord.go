package merge

import (
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A replacing rewrites a log. It follows two worlds: the old one, which keeps
// the dropped changes, and the new one, which has their folds.
type replacing struct {
	*work.Attempt
	// before and after are the old world without and with the waiting changes.
	before, after, state history.StateID
	waiting              []*history.Change
	folds                []history.Number
	// log is the whole of the old world.
	log history.StateID
	// independent changes are applied in batches.
	independent []history.Number
}

// Replace returns a log with folds in place of some changes. Each change that
// depended on those is recorded again, and lists its original as its source.
func Replace(k *work.Attempt, log history.StateID, drop *bitset.BitSet, folds []history.Number) (history.StateID, error) {
	base, rest, err := k.Rewind(log, drop)
	if err != nil {
		return log, err
	}
	dependants, err := k.Dependants(rest, drop)
	if err != nil {
		return log, err
	}
	// The folds go where the last of their sources was, or before the first dependant.
	cut := 0
	for i, n := range rest {
		if dependants.Test(uint(n)) {
			break
		} else if drop.Test(uint(n)) {
			cut = i + 1
		}
	}
	r := replacing{Attempt: k, folds: folds, log: log}
	if r.state, err = k.Include(base, work.Without(rest[:cut], drop)); err != nil {
		return log, err
	}
	have, err := k.Members(r.state)
	if err != nil {
		return log, err
	}
	lead, _, err := k.Closure(folds, have)
	if err != nil {
		return log, err
	}
	if history.SetOf(lead).IntersectionCardinality(drop.Union(dependants)) > 0 {
		return log, errEntangled()
	}
	if r.state, err = k.Include(r.state, lead); err != nil {
		return log, err
	}
	later := work.Without(rest[cut:], drop)
	if dependants.None() {
		return k.WithClosure(r.state, later)
	}
	if r.before, err = k.Include(base, rest[:cut]); err == nil {
		r.before, err = k.WithClosure(r.before, history.NumbersIn(drop))
	}
	if r.after = r.before; err != nil {
		return log, err
	}
	return r.run(later, dependants)
}

func (r *replacing) run(later []history.Number, dependants *bitset.BitSet) (history.StateID, error) {
	for _, n := range later {
		if !dependants.Test(uint(n)) {
			r.independent = append(r.independent, n)
		} else if err := r.rerecord(n); err != nil {
			return r.state, err
		}
	}
	state, err := r.WithClosure(r.state, r.independent)
	if err != nil || len(r.waiting) == 0 {
		return state, err
	}
	if state, matched, err := r.match(state, r.log); matched || err != nil {
		return state, err
	}
	ids, err := r.IDs(r.folds)
	if err != nil {
		return state, err
	}
	folds := strings.Join(lists.Map(ids, change.ID.Short), "|")
	return state, errkind.New(errkind.Blocked, "change %s builds on part of the fold %s, and conflicts with the rest: where that change is, run `oxy pick 'folded_from(%[2]s)'`, resolve and commit, and try again; "+
		"if its agent may not, do that on a bookmark of your own, made with `oxy bookmark create NAME --at AGENT`",
		r.waiting[0].ID.Short(), folds)
}

// match is the last resort for the changes that wait. If the new world has no work that the
// old one lacks, it must show the same files, however the conflicts on the way differ. One fold gives it those.
func (r *replacing) match(state, old history.StateID) (_ history.StateID, matched bool, err error) {
	known := folding.LandedOnce(r.Attempt, old)
	if lacks, err := folding.LacksWork(r.Attempt, known, state); lacks || err != nil {
		return state, false, err
	}
	trees, err := r.Trees(state, old)
	if err != nil {
		return state, false, err
	}
	draft := trees[0].Draft()
	if matched, err = draft.Match(trees[1]); !matched {
		return state, false, err
	}
	again, err := recordAsFold(r.Attempt, state, draft, r.waiting, r.signing())
	return again.State, err == nil, err
}

func (r *replacing) signing() work.Signing {
	s := work.Signing{By: SignerFor(r.Attempt, r.waiting...), Message: r.waiting[0].Message}
	if len(r.waiting) > 1 {
		s.Message = folding.Summary("Fold", r.waiting)
	}
	return s
}

// rerecord carries a change over to the new world. One that conflicts there
// waits, and goes together with the later ones that resolve that.
func (r *replacing) rerecord(n history.Number) (err error) {
	for _, world := range [...]*history.StateID{&r.state, &r.after, &r.before} {
		if world == &r.before && len(r.waiting) == 0 {
			r.before = r.after
		} else if len(r.independent) > 0 {
			if *world, err = r.WithClosure(*world, r.independent); err != nil {
				return err
			}
		}
	}
	r.independent = nil
	c, err := r.Change(n)
	if err != nil {
		return err
	}
	if r.after, err = r.WithClosure(r.after, []history.Number{n}); err != nil {
		return err
	}
	r.waiting = append(r.waiting, c)
	if moved, err := r.deletesMoved(); moved || err != nil {
		return err
	}
	again, mirrored, err := Mirror(r.Attempt, r.before, r.after, r.state, r.waiting, r.signing())
	if !mirrored {
		return err
	}
	r.state, err = r.keepResolution(again.State)
	r.waiting = nil
	return err
}

// deletesMoved reports whether the waiting changes delete a file that a fold has made anew at another path.
// That is a conflict, but a mirror would find no such file, and take it for deleted already.
func (r *replacing) deletesMoved() (bool, error) {
	deleted := lastPaths(r.waiting)
	if maps.DeleteFunc(deleted, func(_ change.NodeID, e change.Edit) bool { return !e.Deletes() || e.Into != nil }); len(deleted) == 0 {
		return false, nil
	}
	sources, err := folding.Replaced(r.Attempt, history.SetOf(r.folds))
	if err != nil {
		return false, err
	}
	seen, err := r.Members(r.after)
	if err != nil {
		return false, err
	}
	unseen, err := r.Changes(history.NumbersIn(sources.Difference(seen)))
	if err != nil {
		return false, err
	}
	trees, err := r.Trees(r.before, r.state)
	if err != nil {
		return false, err
	}
	for node, e := range lastPaths(unseen) {
		if _, ok := deleted[node]; !ok || e.Deletes() {
			continue
		}
		was, err := trees[0].PlaceOf(node)
		if err != nil {
			return false, err
		}
		if is, err := trees[1].PlaceOf(node); err != nil || is == "" && was != "" && was != e.Path.Value {
			return err == nil, err
		}
	}
	return false, nil
}

// lastPaths returns the last edit to write each node's path.
func lastPaths(changes []*history.Change) map[change.NodeID]change.Edit {
	last := map[change.NodeID]change.Edit{}
	for _, c := range changes {
		for _, e := range c.Edits {
			if e.Path != nil {
				last[e.Node] = e
			}
		}
	}
	return last
}

// keepResolution returns the new world with the waiting changes, given their mirror image. A conflict can show
// other text across a fold, which has no trace of lines that came and went. Its resolution must show the same.
func (r *replacing) keepResolution(mirrored history.StateID) (history.StateID, error) {
	trees, err := r.Trees(r.before, r.after, mirrored)
	if err != nil {
		return mirrored, err
	}
	if conflicts, err := trees[0].Conflicts(); err != nil || len(conflicts) == 0 {
		return mirrored, err
	}
	if pairs, err := trees[1].Compare(trees[2]); err != nil || len(pairs) == 0 {
		return mirrored, err
	}
	state, matched, err := r.match(r.state, r.after)
	if matched {
		return state, nil
	}
	return mirrored, err
}

// SignerFor returns the weakest key at hand under which a fold of these changes counts.
func SignerFor(k *work.Attempt, sources ...*history.Change) func() (work.Actor, error) {
	return func() (work.Actor, error) {
		by, err := k.Recorder()
		if err != nil || !slices.ContainsFunc(sources, func(c *history.Change) bool { return c.Signer != by.Key }) {
			return by, err
		}
		return k.Principal()
	}
}

// Mirror records on a state what leads from before to after, as a fold of the
// sources. It reports false if that would conflict.
func Mirror(k *work.Attempt, before, after, onto history.StateID, sources []*history.Change, s work.Signing) (r work.Recorded, mirrored bool, err error) {
	trees, err := k.Trees(before, after, onto)
	if err != nil {
		return r, false, err
	}
	draft := trees[2].Draft()
	if mirrored, err = draft.Mirror(trees[0], trees[1]); !mirrored {
		return r, false, err
	}
	r, err = recordAsFold(k, onto, draft, sources, s)
	return r, err == nil, err
}

func recordAsFold(k *work.Attempt, onto history.StateID, draft *tree.Draft, sources []*history.Change, s work.Signing) (work.Recorded, error) {
	by := s.By
	s.Folds = lists.Map(sources, func(c *history.Change) change.ID { return c.ID })
	s.By = func() (work.Actor, error) {
		signer, err := by()
		i := slices.IndexFunc(sources, func(c *history.Change) bool { return c.Signer != signer.Key })
		if err == nil && i >= 0 && signer.Kind != identity.KindOwner {
			err = errkind.New(errkind.Refused, "%s %q can fold or re-record only its own changes, and %s is another's: land that first, or sync its agent and merge that again; "+
				"failing that, a person can take this work in with `oxy merge`, and resolve any conflict there", signer.Kind, signer.Name, sources[i].ID.Short())
		}
		return signer, err
	}
	return k.RecordDraft(onto, draft, s)
}
