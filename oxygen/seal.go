package oxygen

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
)

// A SealResult is a seal, or none if nothing was selected.
type SealResult struct {
	// Seal is its ID.
	Seal NullString `json:"seal"`
	// Changes are those that it covers.
	Changes []ChangeID `json:"changes"`
}

// SealOptions adjust [Workspace.Seal]. There are none yet.
type SealOptions struct{}

// Seal signs once over the selected changes. That makes them final: they are
// never folded, recorded again or collected. A person's seal also shows that
// they existed by now. It needs the owner key, or a delegate with seal scope.
func (w *Workspace) Seal(ctx context.Context, revset string, _ SealOptions) (SealResult, error) {
	return update(ctx, w, func(k *work) (result SealResult, err error) {
		result.Changes = []ChangeID{}
		by, err := k.either(k.everydayKey, k.ownerKey, identity.ScopeSeal)
		if err != nil {
			return result, err
		}
		set, err := k.choose(revset)
		if err != nil || set.None() {
			return result, err
		}
		numbers := history.NumbersIn(set)
		j, err := k.newJudge()
		if err == nil {
			err = j.check(numbers)
		}
		if err != nil {
			return result, err
		}
		var ids []identity.ID
		for _, n := range numbers {
			v := j.verdicts[n]
			if v.Status == identity.StatusInvalid {
				return result, errorf(ErrUnverified, "change %s is invalid, so nothing was sealed: %s", changeID(v.id).Short(), v.Reason)
			}
			ids, result.Changes = append(ids, identity.ID(v.id)), append(result.Changes, changeID(v.id))
		}
		if result.Seal, err = k.addSeal(by, numbers, ids); err != nil {
			return result, err
		}
		return result, k.commitFinal(fmt.Sprintf("seal %d changes", len(ids)), func(*store.Tx) error { return nil })
	})
}

// addSeal signs and collects a seal over stored changes.
func (k *work) addSeal(by actor, numbers []history.Number, ids []identity.ID) (NullString, error) {
	view, err := k.present()
	if err != nil {
		return "", err
	}
	stored := &trust.Seal{Seen: k.now, Numbers: numbers}
	if stored.Envelope, err = (policy.Seal{Repo: view.Policy.Repo, Time: k.now, Changes: ids}).Sign(by.Signer); err != nil {
		return "", keychain.SigningError(err)
	}
	return NullString(trust.SaveSeal(k.Batch, stored).String()), nil
}

// A checkedSeal is a stored seal whose signature has been checked.
type checkedSeal struct {
	policy.Seal
	signature
	id      identity.ID
	numbers []history.Number
	// present is its standing in the judge's view, which every change that it covers asks for.
	present identity.Verdict
}

// standing judges a seal by the best of its key's roles.
func (s *checkedSeal) standing(people *identity.Directory) identity.Verdict {
	as := s.signature
	best := as.judge(people)
	for i, role := range people.Lookup(as.act.Key) {
		as.act.Author = role.Person
		if v := as.judge(people); i == 0 || slices.Index(severity, v.Status) < slices.Index(severity, best.Status) {
			best = v
		}
	}
	return best
}

func (j *judge) checkSeals() ([]*checkedSeal, error) {
	load := trust.Seals
	if j.remote != nil {
		load = j.remote.Seals
	}
	stored, err := load(j.Batch)
	stored = append(stored, j.extra...)
	seals := make([]*checkedSeal, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		seals[i], err = j.checkSeal(stored[i])
	}
	if err != nil {
		return nil, err
	}
	return seals, nil
}

func (j *judge) checkSeal(s *trust.Seal) (c *checkedSeal, err error) {
	c = &checkedSeal{id: s.Envelope.ID(policy.SealDomain), numbers: s.Numbers}
	var malformed error
	switch c.Seal, malformed = j.parseSeal(c.id, s.Envelope.Body); {
	case malformed != nil:
		c.flaw = invalid(malformed.Error())
	case c.Repo != j.view.Policy.Repo:
		c.flaw = invalid("it was made for another repository")
	default:
		act := identity.Act{Key: s.Envelope.Signer, Scope: identity.ScopeSeal, Time: c.Time, Seen: s.Seen}
		c.signature, err = j.checkSignature(policy.SealDomain, c.id, s.Envelope.Signature, act)
	}
	c.present = c.standing(j.view.People)
	return c, err
}

// parseSeal remembers, for readers that come again, the seals of whole histories. The ID is the hash of the body.
func (k *work) parseSeal(id identity.ID, body []byte) (policy.Seal, error) {
	const large = 64 << 10
	if known, ok := k.ws.core.seals.Load(id); ok {
		return known.(policy.Seal), nil
	}
	seal, err := policy.ParseSeal(body)
	if err == nil && k.browsing && len(body) > large {
		k.ws.core.seals.Store(id, seal)
	}
	return seal, err
}

// vouch returns a second verdict on a change that is late or unsigned, if a seal helps it.
func (j *judge) vouch(v *verdict, best identity.Verdict, e era) (identity.Verdict, error) {
	seals, err := j.seals()
	act := v.act
	var vouched bool
	for _, s := range seals {
		if !s.Covers(identity.ID(v.id)) {
			continue
		}
		seal := s.present
		if !e.present {
			seal = s.standing(e.people)
		}
		by := seal.Member
		// A seal stands in for a signature only from that key, or from its owner.
		if v.unsigned && by.Key != act.Key && (by.Kind != identity.KindOwner || by.Person != act.Author) {
			continue
		}
		if seal.Status != identity.StatusValid {
			// The change is then as doubtful as its seal, if its own key had the right.
			if v.unsigned && doubted(seal.Status) && !failing(e.people.Judge(act).Status) {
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

// sealed returns the changes that a seal makes final. A seal stays in force if its key is later revoked.
func (k *work) sealed() (*bitset.BitSet, error) {
	j, err := k.newJudge()
	if err != nil {
		return nil, err
	}
	fails := func(s *checkedSeal) bool { return failing(s.present.Status) }
	seals, err := j.seals()
	if slices.ContainsFunc(seals, fails) {
		if err = j.loadWhole(); err != nil {
			return nil, err
		}
		seals, err = j.seals()
	}
	set := &bitset.BitSet{}
	for _, s := range seals {
		if !fails(s) {
			set.InPlaceUnion(history.SetOf(s.numbers))
		}
	}
	return set, err
}

// checkUnsealed refuses to replace a change that is final.
func (k *work) checkUnsealed(set *bitset.BitSet) error {
	sealed, err := k.sealed()
	if err != nil || sealed.IntersectionCardinality(set) == 0 {
		return err
	}
	ids, err := k.changeIDs(history.NumbersIn(sealed.Intersection(set)))
	if err != nil {
		return err
	}
	return errorf(ErrRefused, "change %s is sealed, so it cannot be folded or recorded again: leave it as it is", ids[0].Short())
}
