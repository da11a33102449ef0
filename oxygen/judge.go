package oxygen

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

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
	// then is set for judging as at an earlier time.
	then *era

	// remote is set for judging by a remote's ledger alone, and extra has the seals that it is about to get.
	remote *trust.Ledger
	extra  []*trust.Seal
	// landing says that an agent's word on when it recorded a change is not enough, as it is for replay.
	landing bool
	// lander, if it is set, stands in for whoever would sign a trial's new changes.
	lander *identity.Member
	// earlier, if it is set, returns another judge's verdict or nil. Its signature needs no second check.
	earlier func(history.Number) *verdict
	// footing, if it is set, is that of verdicts which need not even be judged again.
	footing *footing

	folding *bitset.BitSet
	seals   func() ([]*checkedSeal, error)
}

// A footing stands for all that a ledger holds at one point of a push, but for its changes and moves. Only its address counts.
type footing struct{ _ byte }

// An era is the policy and the people of one time.
type era struct {
	rules  *policy.Revision
	people *identity.Directory
	// present says that they are those of the judge's view.
	present bool
}

func (j *judge) era() era {
	if j.then != nil {
		return *j.then
	}
	return j.presentEra()
}

func (j *judge) presentEra() era { return era{j.view.Policy, j.view.People, true} }

// A signature is an act whose cryptography has been checked, so that any era can judge it cheaply.
type signature struct {
	act identity.Act
	// flaw is the verdict if the signature is missing, bad or by an unknown key.
	flaw *identity.Verdict
}

func (j *judge) checkSignature(domain string, id identity.ID, bytes []byte, act identity.Act) (signature, error) {
	s, err := signature{act: act}, j.view.Introduce(j.Batch, act.Key)
	if key := j.view.People.PublicKey(act.Key); key == nil {
		s.flaw = new(j.view.People.Verify(domain, id, bytes, act))
	} else if err := key.Verify(domain, id[:], bytes); err != nil {
		s.flaw = invalid(err.Error())
	}
	return s, err
}

func invalid(reason string) *identity.Verdict {
	return &identity.Verdict{Status: identity.StatusInvalid, Reason: reason}
}

func (s signature) judge(people *identity.Directory) identity.Verdict {
	if s.flaw != nil {
		return *s.flaw
	}
	return people.Judge(s.act)
}

// A verdict is a change's present standing, and its grounds.
type verdict struct {
	identity.Verdict
	signature
	id                              change.ID
	unsigned, resolves, settlesOnly bool
	// seen is the repository's own evidence of its time.
	seen    identity.Time
	footing *footing
}

// newJudge must follow the last change that the work records.
func (k *work) newJudge() (j *judge, err error) {
	j = &judge{work: k, verdicts: map[history.Number]*verdict{}}
	j.seals = sync.OnceValues(j.checkSeals)
	if j.folding, err = k.Folding(); err == nil {
		j.view, err = k.present()
	}
	return j, err
}

// ledgerJudge returns one that goes by a ledger's identities, policy, seals and times.
func (k *work) ledgerJudge(l trust.Ledger, view *trust.View, extra []*trust.Seal, earlier func(history.Number) *verdict) (j *judge, err error) {
	j = &judge{work: k, view: view, whole: true, verdicts: map[history.Number]*verdict{}, remote: &l, extra: extra, earlier: earlier}
	j.seals = sync.OnceValues(j.checkSeals)
	j.folding, err = k.Folding()
	return j, err
}

func (j *judge) loadWhole() (err error) {
	j.view, err = j.verified()
	j.whole, j.seals = true, sync.OnceValues(j.checkSeals)
	return err
}

// largestFirst puts ahead the changes that are too large for their headers, lest one core be left with one at the end.
func (j *judge) largestFirst(numbers []history.Number) ([]history.Number, error) {
	const plenty = 4096 // to keep the other cores busy meanwhile
	if len(numbers) > plenty {
		return numbers, nil
	}
	large := make([]bool, len(numbers))
	err := parallel.For(j.ctx, len(numbers), func(i int) error {
		if j.earlier != nil && j.earlier(numbers[i]) != nil {
			return nil
		}
		header, err := j.Header(numbers[i])
		large[i] = header.Envelope == nil
		return err
	})
	var first, rest []history.Number
	for i, n := range numbers {
		if large[i] {
			first = append(first, n)
		} else {
			rest = append(rest, n)
		}
	}
	return append(first, rest...), err
}

// knows reports whether a change has its verdict, which it takes from an earlier judge who had the same footing.
func (j *judge) knows(n history.Number) bool {
	if j.footing != nil && j.verdicts[n] == nil {
		if v := j.earlier(n); v != nil && v.footing == j.footing {
			j.verdicts[n] = v
		}
	}
	return j.verdicts[n] != nil
}

// check finds the verdicts of changes, on all cores.
func (j *judge) check(numbers []history.Number) error {
	numbers, err := j.largestFirst(slices.DeleteFunc(history.NumbersIn(history.SetOf(numbers)), j.knows))
	if err != nil || len(numbers) == 0 {
		return err
	}
	verdicts, count := make([]*verdict, len(numbers)), j.ws.core.counter("Verifying changes")
	err = parallel.For(j.ctx, len(numbers), func(i int) (err error) {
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

// arrived returns when a change counts as first seen, and the signature to check if that is not the stored one.
func (j *judge) arrived(id change.ID, seen identity.Time) (identity.Time, *identity.Cosignature, error) {
	if j.remote == nil {
		return seen, nil, nil
	}
	a, err := arrivalIn(j, *j.remote, id)
	if a == nil {
		return 0, nil, cmp.Or(err, errorf(ErrUnverified, "the remote does not have change %s", changeID(id).Short()))
	}
	if j.landing && a.Hearsay {
		return max(seen, a.Seen), a.Signature, nil
	}
	return a.Seen, a.Signature, nil
}

// recheck judges a change again whose signature has held, or returns nil if it must be checked afresh.
func (j *judge) recheck(n history.Number) (_ *verdict, err error) {
	if j.earlier == nil {
		return nil, nil
	}
	earlier := j.earlier(n)
	if earlier == nil || earlier.flaw != nil && (earlier.flaw.Status == identity.StatusUnknown || !earlier.unsigned) || j.view.People.PublicKey(earlier.act.Key) == nil {
		return nil, nil
	}
	v := *earlier
	v.footing = nil
	var other *identity.Cosignature
	if v.act.Seen, other, err = j.arrived(v.id, v.seen); other != nil || err != nil {
		return nil, err
	}
	v.Verdict, err = j.standing(&v, j.presentEra())
	return &v, err
}

func (j *judge) checkOne(n history.Number) (*verdict, error) {
	if v, err := j.recheck(n); v != nil || err != nil {
		return v, err
	}
	c, err := j.Change(n)
	if errors.Is(err, change.ErrInvalid) || errors.Is(err, codec.ErrMalformed) && !errors.Is(err, ErrCorrupt) {
		header, headerErr := j.Header(n)
		flawed := signature{identity.Act{Key: header.Signer, Author: header.Author}, invalid(err.Error())}
		return &verdict{Verdict: *flawed.flaw, signature: flawed, id: header.ID}, headerErr
	} else if err != nil {
		return nil, err
	}
	return j.checkParsed(c)
}

func newVerdict(c *history.Change, signed []byte) *verdict {
	return &verdict{id: c.ID, unsigned: len(signed) == 0, resolves: c.Resolves(), settlesOnly: c.SettlesOnly(), seen: c.Header.Seen}
}

func (j *judge) checkParsed(c *history.Change) (_ *verdict, err error) {
	if j.trial && j.IsNew(c.Number) {
		// The lander would sign it.
		v := newVerdict(c, c.Signature)
		var lander actor
		if j.lander != nil {
			lander.Member = *j.lander
		} else {
			lander, err = j.recorder()
		}
		v.act.Author, v.Status, v.Member = lander.Person, identity.StatusValid, lander.Member
		return v, err
	}
	seen, other, err := j.arrived(c.ID, c.Header.Seen)
	if err != nil {
		return nil, err
	} else if other != nil {
		return j.checkArrived(c, other.Signature, seen)
	}
	return j.checkArrived(c, c.Signature, seen)
}

func (j *judge) checkArrived(c *history.Change, signed []byte, seen identity.Time) (_ *verdict, err error) {
	v := newVerdict(c, signed)
	act := identity.Act{Key: c.Signer, Author: c.Author, Scope: identity.ScopeChanges, Time: identity.Time(c.Time), Seen: seen}
	if v.signature, err = j.checkSignature(change.Domain, identity.ID(c.ID), signed, act); err == nil {
		v.Verdict, err = j.standing(v, j.presentEra())
	}
	return v, err
}

// standing judges a checked change by what an era knew.
func (j *judge) standing(v *verdict, e era) (identity.Verdict, error) {
	own := v.judge(e.people)
	if own.Status != identity.StatusLate && !v.unsigned {
		return own, nil
	}
	return j.vouch(v, own, e)
}

// severity orders the statuses, so that a fold is as doubtful as its worst source.
var severity = []identity.Status{identity.StatusValid, identity.StatusLate, identity.StatusRevoked, identity.StatusInvalid}

// facts tells policy about changes. A fold counts as all that it folds.
func (j *judge) facts(numbers []history.Number, listed []identity.KeyID) ([]policy.Change, error) {
	sources, all := map[history.Number][]history.Number{}, slices.Clone(numbers)
	for _, n := range numbers {
		if j.folding.Test(uint(n)) {
			set, err := j.sources(n)
			if err != nil {
				return nil, err
			}
			sources[n] = history.NumbersIn(set)
			all = append(all, sources[n]...)
		}
	}
	err := j.check(all)
	changes := make([]policy.Change, len(numbers))
	for i := 0; i < len(numbers) && err == nil; i++ {
		changes[i], err = j.fact(numbers[i], sources[numbers[i]], listed)
	}
	return changes, err
}

func (j *judge) fact(n history.Number, sources []history.Number, listed []identity.KeyID) (c policy.Change, err error) {
	own := j.verdicts[n]
	c = policy.Change{ID: identity.ID(own.id), Author: own.act.Author, Signer: own.act.Key}
	for _, part := range append([]history.Number{n}, sources...) {
		v := j.verdicts[part]
		if part != n && !slices.Contains(c.FoldedSigners, v.act.Key) {
			c.FoldedSigners = append(c.FoldedSigners, v.act.Key)
		}
		standing := v.Verdict
		if j.then != nil {
			if standing, err = j.standing(v, *j.then); err != nil {
				return c, err
			}
		}
		// Work that nobody listed vouches for may be an agent's.
		if standing.Member.Kind == identity.KindAgent || standing.Status == identity.StatusUnknown || !slices.Contains(listed, v.act.Author) {
			c.Agent, c.Resolves = true, c.Resolves || v.resolves
		}
		if part == n || c.Status != identity.StatusUnknown && slices.Index(severity, standing.Status) > slices.Index(severity, c.Status) {
			c.Status = standing.Status
		}
	}
	return c, nil
}

func agentName(s trust.Signer) NullString {
	if s.Kind != identity.KindAgent {
		return ""
	}
	return NullString(s.Label)
}
