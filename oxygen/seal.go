package oxygen

import (
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
)

// A SealResult is a seal, or none if nothing was selected.
type SealResult struct {
	Seal    Name       `json:"seal"`
	Changes []ChangeID `json:"changes"`
}

// Seal signs once over the selected changes. That makes them final: they are
// never folded, recorded again or collected. A person's seal also shows that
// they existed by now. It needs the owner key, or a delegate with seal scope.
func (w *Workspace) Seal(ctx context.Context, revset string) (SealResult, error) {
	return update(ctx, w, func(k *work) (result SealResult, err error) {
		result.Changes = []ChangeID{}
		by, err := k.recorder()
		if err == nil && !by.Scope.Has(identity.ScopeSeal) {
			by, err = k.principal()
		}
		if err != nil {
			return result, err
		}
		if !by.Scope.Has(identity.ScopeSeal) {
			return result, errorf(ErrRefused, "%s %q has no seal scope: its owner can seal", by.Kind, by.Name)
		}
		set, err := k.choose(revset)
		if err != nil || set.None() {
			return result, err
		}
		stored := &trust.Seal{Seen: k.now, Numbers: history.NumbersIn(set)}
		j, err := k.newJudge()
		if err == nil {
			err = j.check(stored.Numbers)
		}
		if err != nil {
			return result, err
		}
		seal := policy.Seal{Repo: j.view.Policy.Repo, Time: k.now}
		for _, n := range stored.Numbers {
			v := j.verdicts[n]
			if v.Status == identity.StatusInvalid {
				return result, errorf(ErrUnverified, "change %s is invalid, so nothing was sealed: %s", changeID(v.id).Short(), v.Reason)
			}
			seal.Changes, result.Changes = append(seal.Changes, identity.ID(v.id)), append(result.Changes, changeID(v.id))
		}
		if stored.Envelope, err = seal.Sign(by.Signer); err != nil {
			return result, signingError(err)
		}
		result.Seal = Name(trust.SaveSeal(k.Batch, stored).String())
		return result, k.commitFinal(fmt.Sprintf("seal %d changes", len(seal.Changes)), func(*store.Tx) error { return nil })
	})
}

// A checkedSeal is a stored seal and its standing.
type checkedSeal struct {
	policy.Seal
	identity.Verdict
	id      identity.ID
	numbers []history.Number
}

// checkSeals verifies every seal, once for each judge.
func (j *judge) checkSeals() ([]checkedSeal, error) {
	j.sealsOnce.Do(func() {
		stored, err := trust.Seals(j.Batch)
		j.seals, j.sealsErr = make([]checkedSeal, len(stored)), err
		for i, s := range stored {
			if j.sealsErr == nil {
				j.seals[i], j.sealsErr = j.checkSeal(s)
			}
		}
	})
	return j.seals, j.sealsErr
}

func (j *judge) checkSeal(s *trust.Seal) (c checkedSeal, err error) {
	c = checkedSeal{id: s.Envelope.ID(policy.SealDomain), numbers: s.Numbers, Verdict: identity.Verdict{Status: identity.StatusInvalid}}
	if c.Seal, err = policy.ParseSeal(s.Envelope.Body); err != nil {
		c.Reason = err.Error()
		return c, nil //nolint:nilerr // a bad seal is a finding
	}
	if c.Repo != j.view.Policy.Repo {
		c.Reason = "it was made for another repository"
		return c, nil
	}
	signer, err := j.signer(s.Envelope.Signer)
	if err == nil {
		err = j.view.Introduce(j.Batch, s.Envelope.Signer)
	}
	c.Verdict = j.people().Verify(policy.SealDomain, c.id, s.Envelope.Signature, identity.Act{
		Key: s.Envelope.Signer, Author: signer.Person, Scope: identity.ScopeSeal, Time: c.Time, Seen: s.Seen,
	})
	return c, err
}

// vouch returns a second verdict on a change that is late or unsigned, if a seal helps it.
func (j *judge) vouch(c *history.Change, act identity.Act, verdict identity.Verdict) (identity.Verdict, error) {
	seals, err := j.checkSeals()
	for _, s := range seals {
		if s.Status != identity.StatusValid || !s.Covers(identity.ID(c.ID)) {
			continue
		}
		// A seal stands in for a signature only from a key that could have made that signature's word good.
		if len(c.Signature) == 0 && s.Member.Key != c.Signer && (s.Member.Kind != identity.KindOwner || s.Member.Person != c.Author) {
			continue
		}
		// An agent's word on the time is worth no more than its changes'.
		if s.Member.Kind != identity.KindAgent && (s.Member.Person == c.Author || slices.Contains(j.view.Policy.Roots, s.Member.Person)) {
			act.Seen = min(act.Seen, s.Time)
		}
		verdict = j.people().Judge(act)
	}
	return verdict, err
}

// sealed returns the changes that a seal makes final. A seal stays in force if its key is later revoked.
func (k *work) sealed() (*bitset.BitSet, error) {
	j, err := k.newJudge()
	if err != nil {
		return nil, err
	}
	seals, err := j.checkSeals()
	if err == nil && slices.ContainsFunc(seals, func(s checkedSeal) bool { return s.Status != identity.StatusValid }) {
		if err = j.loadWhole(); err == nil {
			seals, err = j.checkSeals()
		}
	}
	set := &bitset.BitSet{}
	for _, s := range seals {
		if s.Status == identity.StatusValid || s.Status == identity.StatusRevoked {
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
