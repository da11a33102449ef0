package gate

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// AddSeal signs and collects a seal over stored changes.
func AddSeal(k *work.Attempt, by work.Actor, numbers []history.Number, ids []identity.ID) (identity.ID, error) {
	view, err := k.Present()
	if err != nil {
		return identity.ID{}, err
	}
	stored := &trust.Seal{Seen: k.Now, Numbers: numbers}
	if stored.Envelope, err = (policy.Seal{Repo: view.Policy.Repo, Time: k.Now, Changes: ids}).Sign(by.Signer); err != nil {
		return identity.ID{}, keychain.SigningError(err)
	}
	return trust.SaveSeal(k.Batch, stored), nil
}

// A CheckedSeal is a stored seal whose signature has been checked.
type CheckedSeal struct {
	policy.Seal
	signature
	ID      identity.ID
	numbers []history.Number
	// Present is its standing in the judge's view, which every change that it covers asks for.
	Present identity.Verdict
}

// Standing judges a seal by the best of its key's roles.
func (s *CheckedSeal) Standing(people *identity.Directory) identity.Verdict {
	as := s.signature
	best := as.judge(people)
	for i, role := range people.Lookup(as.Act.Key) {
		as.Act.Author = role.Person
		if v := as.judge(people); i == 0 || slices.Index(severity, v.Status) < slices.Index(severity, best.Status) {
			best = v
		}
	}
	return best
}

func (j *Judge) checkSeals() ([]*CheckedSeal, error) {
	load := trust.Seals
	if j.remote != nil {
		load = j.remote.Seals
	}
	stored, err := load(j.Batch)
	stored = append(stored, j.extra...)
	seals := make([]*CheckedSeal, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		seals[i], err = j.CheckSeal(stored[i])
	}
	if err != nil {
		return nil, err
	}
	return seals, nil
}

// CheckSeal checks a seal's signature. A bad one shows in its standing, and is no error.
func (j *Judge) CheckSeal(s *trust.Seal) (c *CheckedSeal, err error) {
	c = &CheckedSeal{ID: s.Envelope.ID(policy.SealDomain), numbers: s.Numbers}
	var malformed error
	switch c.Seal, malformed = parseSeal(j.Attempt, c.ID, s.Envelope.Body); {
	case malformed != nil:
		c.flaw = invalid(malformed.Error())
	case c.Repo != j.Trust.Policy.Repo:
		c.flaw = invalid("it was made for another repository")
	default:
		act := identity.Act{Key: s.Envelope.Signer, Scope: identity.ScopeSeal, Time: c.Time, Seen: s.Seen}
		c.signature, err = j.checkSignature(policy.SealDomain, c.ID, s.Envelope.Signature, act)
	}
	c.Present = c.Standing(j.Trust.People)
	return c, err
}

// parseSeal remembers, for readers that come again, the seals of whole histories. The ID is the hash of the body.
func parseSeal(k *work.Attempt, id identity.ID, body []byte) (policy.Seal, error) {
	const large = 64 << 10
	if known, ok := k.Space.Repo.Seals.Load(id); ok {
		return known.(policy.Seal), nil
	}
	seal, err := policy.ParseSeal(body)
	if err == nil && k.Browsing && len(body) > large {
		k.Space.Repo.Seals.Store(id, seal)
	}
	return seal, err
}

// vouch returns a second verdict on a change that is late or unsigned, if a seal helps it.
func (j *Judge) vouch(v *Verdict, best identity.Verdict, e era) (identity.Verdict, error) {
	seals, err := j.Seals()
	act := v.Act
	var vouched bool
	for _, s := range seals {
		if !s.Covers(identity.ID(v.ID)) {
			continue
		}
		seal := s.Present
		if !e.present {
			seal = s.Standing(e.people)
		}
		by := seal.Member
		// A seal stands in for a signature only from that key, or from its owner.
		if v.unsigned && by.Key != act.Key && (by.Kind != identity.KindOwner || by.Person != act.Author) {
			continue
		}
		if seal.Status != identity.StatusValid {
			// The change is then as doubtful as its seal, if its own key had the right.
			if v.unsigned && Doubted(seal.Status) && !Failing(e.people.Judge(act).Status) {
				best = e.people.Judge(act)
				best.Status, best.Reason = seal.Status, "it has only a seal, and "+seal.Reason
			}
			continue
		}
		// An agent's word on the time is worth no more than its changes'.
		if by.Kind != identity.KindAgent && (by.Person == act.Author || slices.Contains(e.rules.Roots, by.Person)) {
			act.Seen = min(cmp.Or(act.Seen, s.Time), s.Time)
		}
		vouched = true
	}
	if vouched {
		best = e.people.Judge(act)
	}
	return best, err
}

// Sealed returns the changes that a seal makes final. A seal stays in force if its key is later revoked.
func Sealed(k *work.Attempt) (*bitset.BitSet, error) {
	j, err := NewJudge(k)
	if err != nil {
		return nil, err
	}
	fails := func(s *CheckedSeal) bool { return Failing(s.Present.Status) }
	seals, err := j.Seals()
	if slices.ContainsFunc(seals, fails) {
		if err = j.LoadWhole(); err != nil {
			return nil, err
		}
		seals, err = j.Seals()
	}
	set := &bitset.BitSet{}
	for _, s := range seals {
		if !fails(s) {
			set.InPlaceUnion(history.SetOf(s.numbers))
		}
	}
	return set, err
}

// CheckUnsealed refuses to replace a change that is final.
func CheckUnsealed(k *work.Attempt, set *bitset.BitSet) error {
	sealed, err := Sealed(k)
	if err != nil || sealed.IntersectionCardinality(set) == 0 {
		return err
	}
	ids, err := k.IDs(history.NumbersIn(sealed.Intersection(set)))
	if err != nil {
		return err
	}
	return errkind.New(errkind.Refused, "change %s is sealed, so it cannot be folded or recorded again: leave it as it is", ids[0].Short())
}
