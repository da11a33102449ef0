package oxygen

import (
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
)

// A replacing rewrites a log. It follows two worlds: the old one, which keeps
// the dropped changes, and the new one, which has their folds.
type replacing struct {
	*work
	// before and after are the old world without and with the waiting changes.
	before, after, state history.StateID
	waiting              []*history.Change
	folds                []history.Number
	// independent changes are applied in batches.
	independent []history.Number
}

// replace returns a log with folds in place of some changes. Each change that
// depended on those is recorded again, and lists its original as its source.
func (k *work) replace(log history.StateID, drop *bitset.BitSet, folds []history.Number) (history.StateID, error) {
	base, rest, err := k.Rewind(log, drop)
	if err != nil {
		return log, err
	}
	dependants, err := k.Dependants(rest, drop)
	if err == nil {
		err = k.checkUnsealed(drop.Union(dependants))
	}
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
	r := replacing{work: k, folds: folds}
	if r.state, err = k.Include(base, without(rest[:cut], drop)); err != nil {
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
		return log, errorf(ErrBlocked, "each side has folded work that the other's folds depend on: undo one of the folds, and merge first")
	}
	if r.state, err = k.Include(r.state, lead); err != nil {
		return log, err
	}
	later := without(rest[cut:], drop)
	if dependants.None() {
		return k.withClosure(r.state, later)
	}
	if r.before, err = k.Include(base, rest[:cut]); err == nil {
		r.before, err = k.withClosure(r.before, history.NumbersIn(drop))
	}
	if r.after = r.before; err != nil {
		return log, err
	}
	return r.run(later, dependants)
}

func without(numbers []history.Number, set *bitset.BitSet) []history.Number {
	return slices.DeleteFunc(slices.Clone(numbers), func(n history.Number) bool { return set.Test(uint(n)) })
}

func (r *replacing) run(later []history.Number, dependants *bitset.BitSet) (history.StateID, error) {
	for _, n := range later {
		if !dependants.Test(uint(n)) {
			r.independent = append(r.independent, n)
		} else if err := r.rerecord(n); err != nil {
			return r.state, err
		}
	}
	if len(r.waiting) > 0 {
		ids, err := r.IDs(r.folds)
		if err != nil {
			return r.state, err
		}
		folds := strings.Join(convert(changeIDs(ids), ChangeID.Short), "|")
		return r.state, errorf(ErrBlocked, "change %s builds on part of the fold %s, and conflicts with the rest: where that change is, run `oxy pick 'folded_from(%[2]s)'`, resolve and commit, and try again",
			changeID(r.waiting[0].ID).Short(), folds)
	}
	return r.withClosure(r.state, r.independent)
}

// rerecord carries a change over to the new world. One that conflicts there
// waits, and goes together with the later ones that resolve that.
func (r *replacing) rerecord(n history.Number) (err error) {
	for _, world := range [...]*history.StateID{&r.state, &r.after, &r.before} {
		if world == &r.before && len(r.waiting) == 0 {
			r.before = r.after
		} else if len(r.independent) > 0 {
			if *world, err = r.withClosure(*world, r.independent); err != nil {
				return err
			}
		}
	}
	r.independent = nil
	c, err := r.Change(n)
	if err != nil {
		return err
	}
	if r.after, err = r.withClosure(r.after, []history.Number{n}); err != nil {
		return err
	}
	r.waiting = append(r.waiting, c)
	s := signing{by: r.signerFor(r.waiting...), message: c.Message}
	if len(r.waiting) > 1 {
		s.message = summarize("Fold", r.waiting)
	}
	again, mirrored, err := r.mirror(r.before, r.after, r.state, r.waiting, s)
	if mirrored {
		r.state, r.waiting = again.state, nil
	}
	return err
}

// signerFor returns the weakest key at hand under which a fold of these changes counts.
func (k *work) signerFor(sources ...*history.Change) func() (actor, error) {
	return func() (actor, error) {
		by, err := k.recorder()
		if err != nil || !slices.ContainsFunc(sources, func(c *history.Change) bool { return c.Signer != by.Key }) {
			return by, err
		}
		return k.principal()
	}
}

// mirror records on a state what leads from before to after, as a fold of the
// sources. It reports false if that would conflict.
func (k *work) mirror(before, after, onto history.StateID, sources []*history.Change, s signing) (r recorded, mirrored bool, err error) {
	trees, err := k.Trees(before, after, onto)
	if err != nil {
		return r, false, err
	}
	draft := trees[2].Draft()
	if mirrored, err = draft.Mirror(trees[0], trees[1]); !mirrored {
		return r, false, err
	}
	by := s.by
	s.folds = convert(sources, func(c *history.Change) change.ID { return c.ID })
	s.by = func() (actor, error) {
		signer, err := by()
		i := slices.IndexFunc(sources, func(c *history.Change) bool { return c.Signer != signer.Key })
		if err == nil && i >= 0 && signer.Kind != identity.KindOwner {
			err = errorf(ErrRefused, "%s %q can fold or re-record only its own changes, and %s is another's: land that first, or sync its agent and merge that again",
				signer.Kind, signer.Name, changeID(sources[i].ID).Short())
		}
		return signer, err
	}
	r, err = k.recordDraft(onto, draft, s)
	return r, err == nil, err
}
