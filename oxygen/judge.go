package oxygen

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
)

// A judge checks changes from their stored bytes. Landing and verifying share it.
type judge struct {
	*work
	view *trust.View
	// whole says that the view has every identity record, and not just the latest.
	whole    bool
	verdicts map[history.Number]*verdict
	// then replaces the view's people, for judging as at an earlier time.
	then *identity.Directory

	sealsOnce *sync.Once
	seals     []checkedSeal
	sealsErr  error
}

func (j *judge) people() *identity.Directory { return cmp.Or(j.then, j.view.People) }

type verdict struct {
	identity.Verdict
	id                    change.ID
	author, signer        identity.KeyID
	resolves, settlesOnly bool
}

func (k *work) newJudge() (*judge, error) {
	view, err := k.present()
	return &judge{work: k, view: view, verdicts: map[history.Number]*verdict{}, sealsOnce: &sync.Once{}}, err
}

func (j *judge) loadWhole() (err error) {
	j.view, err = j.verified()
	j.whole, j.sealsOnce = true, &sync.Once{}
	return err
}

// check finds the verdicts of changes, on all cores.
func (j *judge) check(numbers []history.Number) error {
	numbers = slices.DeleteFunc(slices.Clone(numbers), func(n history.Number) bool { return j.verdicts[n] != nil })
	verdicts, count := make([]*verdict, len(numbers)), j.ws.core.counter("Verifying changes")
	err := parallel.For(j.ctx, len(numbers), func(i int) (err error) {
		defer count(len(numbers))
		verdicts[i], err = j.checkOne(numbers[i])
		return err
	})
	if err != nil {
		return err
	}
	var doubted []history.Number
	for i, v := range verdicts {
		if v.Status == identity.StatusValid || j.whole {
			j.verdicts[numbers[i]] = v
		} else {
			doubted = append(doubted, numbers[i])
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	// An older identity may explain what the latest does not.
	if err := j.loadWhole(); err != nil {
		return err
	}
	return j.check(doubted)
}

func (j *judge) checkOne(n history.Number) (*verdict, error) {
	c, err := j.Change(n)
	if errors.Is(err, change.ErrInvalid) || errors.Is(err, codec.ErrMalformed) && !errors.Is(err, ErrCorrupt) {
		header, headerErr := j.Header(n)
		return &verdict{
			Verdict: identity.Verdict{Status: identity.StatusInvalid, Reason: err.Error()},
			id:      header.ID, author: header.Author, signer: header.Signer,
		}, headerErr
	} else if err != nil {
		return nil, err
	}
	v := &verdict{id: c.ID, author: c.Author, signer: c.Signer, resolves: c.Resolves(), settlesOnly: c.SettlesOnly()}
	if j.IsNew(n) && len(c.Signature) == 0 {
		// A dry run's own change, which the lander would sign.
		lander, err := j.recorder()
		v.author, v.Status, v.Member = lander.Person, identity.StatusValid, lander.Member
		return v, err
	}
	if err := j.view.Introduce(j.Batch, c.Signer); err != nil {
		return nil, err
	}
	act := identity.Act{Key: c.Signer, Author: c.Author, Scope: identity.ScopeChanges, Time: identity.Time(c.Time), Seen: c.Header.Seen}
	v.Verdict = j.people().Verify(change.Domain, identity.ID(c.ID), c.Signature, act)
	if v.Status == identity.StatusLate || len(c.Signature) == 0 {
		v.Verdict, err = j.vouch(c, act, v.Verdict)
	}
	return v, err
}

// severity orders the statuses, so that a fold is as doubtful as its worst source.
var severity = []identity.Status{identity.StatusValid, identity.StatusLate, identity.StatusRevoked, identity.StatusInvalid}

// facts tells policy about changes. A fold counts as all that it folds.
func (j *judge) facts(numbers []history.Number, listed []identity.KeyID) ([]policy.Change, error) {
	folding, err := j.Folding()
	if err != nil {
		return nil, err
	}
	sources, all := map[history.Number][]history.Number{}, slices.Clone(numbers)
	for _, n := range numbers {
		if folding.Test(uint(n)) {
			set, err := j.sources(n)
			if err != nil {
				return nil, err
			}
			sources[n] = history.NumbersIn(set)
			all = append(all, sources[n]...)
		}
	}
	if err := j.check(all); err != nil {
		return nil, err
	}
	return convert(numbers, func(n history.Number) policy.Change {
		v := j.verdicts[n]
		c := policy.Change{ID: identity.ID(v.id), Author: v.author, Signer: v.signer, Status: v.Status}
		for _, part := range append(sources[n], n) {
			v := j.verdicts[part]
			// Work that nobody listed vouches for may be an agent's.
			if v.Member.Kind == identity.KindAgent || v.Status == identity.StatusUnknown || !slices.Contains(listed, v.author) {
				c.Agent, c.Resolves = true, c.Resolves || v.resolves
			}
			if c.Status != identity.StatusUnknown && slices.Index(severity, v.Status) > slices.Index(severity, c.Status) {
				c.Status = v.Status
			}
		}
		c.Resolves = c.Resolves || !c.Agent && v.resolves
		return c
	}), nil
}

func agentName(s trust.Signer) Name {
	if s.Kind != identity.KindAgent {
		return ""
	}
	return Name(s.Label)
}
