package gate

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Judge checks changes from their stored bytes. Landing and verifying share it.
type Judge struct {
	*work.Attempt
	Trust *trust.View
	// whole says that the view has every identity record, and not just the latest.
	whole    bool
	Verdicts map[history.Number]*Verdict
	// then is set for judging as at an earlier time.
	then *era

	// remote is set for judging by a remote's ledger alone, and extra has the seals that it is about to get.
	remote *trust.Ledger
	extra  []*trust.Seal
	// Landing says that an agent's word on when it recorded a change is not enough, as it is for replay.
	Landing bool
	// Lander, if it is set, stands in for whoever would sign a trial's new changes.
	Lander *identity.Member
	// earlier, if it is set, returns another judge's verdict or nil. Its signature needs no second check.
	earlier func(history.Number) *Verdict
	// Footing, if it is set, is that of verdicts which need not even be judged again.
	Footing *Footing

	folding *bitset.BitSet
	Seals   func() ([]*CheckedSeal, error)
}

// A Footing stands for all that a ledger holds at one point of a push, but for its changes and moves. Only its address counts.
type Footing struct{ _ byte }

// An era is the policy and the people of one time.
type era struct {
	rules  *policy.Revision
	people *identity.Directory
	// present says that they are those of the judge's view.
	present bool
}

func (j *Judge) era() era {
	if j.then != nil {
		return *j.then
	}
	return j.presentEra()
}

func (j *Judge) presentEra() era { return era{j.Trust.Policy, j.Trust.People, true} }

// A signature is an act whose cryptography has been checked, so that any era can judge it cheaply.
type signature struct {
	Act identity.Act
	// flaw is the verdict if the signature is missing, bad or by an unknown key.
	flaw *identity.Verdict
}

func (j *Judge) checkSignature(domain string, id identity.ID, bytes []byte, act identity.Act) (signature, error) {
	s, err := signature{Act: act}, j.Trust.Introduce(j.Batch, act.Key)
	if key := j.Trust.People.PublicKey(act.Key); key == nil {
		s.flaw = new(j.Trust.People.Verify(domain, id, bytes, act))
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
	return people.Judge(s.Act)
}

// A Verdict is a change's present standing, and its grounds.
type Verdict struct {
	identity.Verdict
	signature
	ID                              change.ID
	unsigned, resolves, settlesOnly bool
	// seen is the repository's own evidence of its time.
	seen    identity.Time
	Footing *Footing
}

// NewJudge must follow the last change that the attempt records.
func NewJudge(k *work.Attempt) (j *Judge, err error) {
	j = &Judge{Attempt: k, Verdicts: map[history.Number]*Verdict{}}
	j.Seals = sync.OnceValues(j.checkSeals)
	if j.folding, err = k.Folding(); err == nil {
		j.Trust, err = k.Present()
	}
	return j, err
}

// NewLedgerJudge returns one that goes by a ledger's identities, policy, seals and times.
func NewLedgerJudge(k *work.Attempt, l trust.Ledger, view *trust.View, extra []*trust.Seal, earlier func(history.Number) *Verdict) (j *Judge, err error) {
	j = &Judge{Attempt: k, Trust: view, whole: true, Verdicts: map[history.Number]*Verdict{}, remote: &l, extra: extra, earlier: earlier}
	j.Seals = sync.OnceValues(j.checkSeals)
	j.folding, err = k.Folding()
	return j, err
}

// LoadWhole has the judge go by every identity record and policy, all checked.
func (j *Judge) LoadWhole() (err error) {
	j.Trust, err = j.Verified()
	j.whole, j.Seals = true, sync.OnceValues(j.checkSeals)
	return err
}

// largestFirst puts ahead the changes that are too large for their headers, lest one core be left with one at the end.
func (j *Judge) largestFirst(numbers []history.Number) ([]history.Number, error) {
	const plenty = 4096 // to keep the other cores busy meanwhile
	if len(numbers) > plenty {
		return numbers, nil
	}
	large := make([]bool, len(numbers))
	err := parallel.For(j.Ctx, len(numbers), func(i int) error {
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
func (j *Judge) knows(n history.Number) bool {
	if j.Footing != nil && j.Verdicts[n] == nil {
		if v := j.earlier(n); v != nil && v.Footing == j.Footing {
			j.Verdicts[n] = v
		}
	}
	return j.Verdicts[n] != nil
}

// Check finds the verdicts of changes, on all cores.
func (j *Judge) Check(numbers []history.Number) error {
	numbers, err := j.largestFirst(slices.DeleteFunc(history.NumbersIn(history.SetOf(numbers)), j.knows))
	if err != nil || len(numbers) == 0 {
		return err
	}
	verdicts, count := make([]*Verdict, len(numbers)), j.Space.Repo.Counter("Verifying changes")
	err = parallel.For(j.Ctx, len(numbers), func(i int) (err error) {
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
			j.Verdicts[numbers[i]] = v
		} else {
			doubted = append(doubted, numbers[i])
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	// An older identity may explain what the latest does not.
	if err := j.LoadWhole(); err != nil {
		return err
	}
	return j.Check(doubted)
}

// arrived returns when a change counts as first seen, and the signature to check if that is not the stored one.
func (j *Judge) arrived(id change.ID, seen identity.Time) (identity.Time, *identity.Cosignature, error) {
	if j.remote == nil {
		return seen, nil, nil
	}
	a, err := tracking.ArrivalIn(j, *j.remote, id)
	if a == nil {
		return 0, nil, cmp.Or(err, errkind.New(change.ErrInvalid, "the remote does not have change %s", id.Short()))
	}
	if j.Landing && a.Hearsay {
		return max(seen, a.Seen), a.Signature, nil
	}
	return a.Seen, a.Signature, nil
}

// recheck judges a change again whose signature has held, or returns nil if it must be checked afresh.
func (j *Judge) recheck(n history.Number) (_ *Verdict, err error) {
	if j.earlier == nil {
		return nil, nil
	}
	earlier := j.earlier(n)
	if earlier == nil || earlier.flaw != nil && (earlier.flaw.Status == identity.StatusUnknown || !earlier.unsigned) || j.Trust.People.PublicKey(earlier.Act.Key) == nil {
		return nil, nil
	}
	v := *earlier
	v.Footing = nil
	var other *identity.Cosignature
	if v.Act.Seen, other, err = j.arrived(v.ID, v.seen); other != nil || err != nil {
		return nil, err
	}
	v.Verdict, err = j.standing(&v, j.presentEra())
	return &v, err
}

func (j *Judge) checkOne(n history.Number) (*Verdict, error) {
	if v, err := j.recheck(n); v != nil || err != nil {
		return v, err
	}
	c, err := j.Change(n)
	if errors.Is(err, change.ErrInvalid) || errors.Is(err, codec.ErrMalformed) && !errors.Is(err, store.ErrCorrupt) {
		header, headerErr := j.Header(n)
		flawed := signature{identity.Act{Key: header.Signer, Author: header.Author}, invalid(err.Error())}
		return &Verdict{Verdict: *flawed.flaw, signature: flawed, ID: header.ID}, headerErr
	} else if err != nil {
		return nil, err
	}
	return j.checkParsed(c)
}

func newVerdict(c *history.Change, signed []byte) *Verdict {
	return &Verdict{ID: c.ID, unsigned: len(signed) == 0, resolves: c.Resolves(), settlesOnly: c.SettlesOnly(), seen: c.Header.Seen}
}

func (j *Judge) checkParsed(c *history.Change) (_ *Verdict, err error) {
	if j.Trial && j.IsNew(c.Number) {
		// The lander would sign it.
		v := newVerdict(c, c.Signature)
		var lander work.Actor
		if j.Lander != nil {
			lander.Member = *j.Lander
		} else {
			lander, err = j.Recorder()
		}
		v.Act.Author, v.Status, v.Member = lander.Person, identity.StatusValid, lander.Member
		return v, err
	}
	seen, other, err := j.arrived(c.ID, c.Header.Seen)
	if err != nil {
		return nil, err
	} else if other != nil {
		return j.CheckArrived(c, other.Signature, seen)
	}
	return j.CheckArrived(c, c.Signature, seen)
}

// CheckArrived judges a change with the signature and the time that a ledger has for it.
func (j *Judge) CheckArrived(c *history.Change, signed []byte, seen identity.Time) (_ *Verdict, err error) {
	v := newVerdict(c, signed)
	act := identity.Act{Key: c.Signer, Author: c.Author, Scope: identity.ScopeChanges, Time: identity.Time(c.Time), Seen: seen}
	if v.signature, err = j.checkSignature(change.Domain, identity.ID(c.ID), signed, act); err == nil {
		v.Verdict, err = j.standing(v, j.presentEra())
	}
	return v, err
}

// standing judges a checked change by what an era knew.
func (j *Judge) standing(v *Verdict, e era) (identity.Verdict, error) {
	own := v.judge(e.people)
	if own.Status != identity.StatusLate && !v.unsigned {
		return own, nil
	}
	return j.vouch(v, own, e)
}

// severity orders the statuses, so that a fold is as doubtful as its worst source.
var severity = []identity.Status{identity.StatusValid, identity.StatusLate, identity.StatusRevoked, identity.StatusInvalid}

// ChangeFacts tells policy about changes. A fold counts as all that it folds.
func (j *Judge) ChangeFacts(numbers []history.Number, listed []identity.KeyID) ([]policy.Change, error) {
	sources, all := map[history.Number][]history.Number{}, slices.Clone(numbers)
	for _, n := range numbers {
		if j.folding.Test(uint(n)) {
			set, err := folding.Sources(j.Attempt, n)
			if err != nil {
				return nil, err
			}
			sources[n] = history.NumbersIn(set)
			all = append(all, sources[n]...)
		}
	}
	err := j.Check(all)
	changes := make([]policy.Change, len(numbers))
	for i := 0; i < len(numbers) && err == nil; i++ {
		changes[i], err = j.fact(numbers[i], sources[numbers[i]], listed)
	}
	return changes, err
}

func (j *Judge) fact(n history.Number, sources []history.Number, listed []identity.KeyID) (c policy.Change, err error) {
	own := j.Verdicts[n]
	c = policy.Change{ID: identity.ID(own.ID), Author: own.Act.Author, Signer: own.Act.Key}
	for _, part := range append([]history.Number{n}, sources...) {
		v := j.Verdicts[part]
		if part != n && !slices.Contains(c.FoldedSigners, v.Act.Key) {
			c.FoldedSigners = append(c.FoldedSigners, v.Act.Key)
		}
		standing := v.Verdict
		if j.then != nil {
			if standing, err = j.standing(v, *j.then); err != nil {
				return c, err
			}
		}
		// Work that nobody listed vouches for may be an agent's.
		if standing.Member.Kind == identity.KindAgent || standing.Status == identity.StatusUnknown || !slices.Contains(listed, v.Act.Author) {
			c.Agent, c.Resolves = true, c.Resolves || v.resolves
		}
		if part == n || c.Status != identity.StatusUnknown && slices.Index(severity, standing.Status) > slices.Index(severity, c.Status) {
			c.Status = standing.Status
		}
	}
	return c, nil
}

// Failing reports whether a status means that a signature counts for nothing.
func Failing(s identity.Status) bool {
	return s == identity.StatusInvalid || s == identity.StatusUnknown
}
