package replica

import (
	"cmp"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// takePolicy brings a policy into force in the ledger, and in the repository if that can follow.
func (e *Entry) takePolicy(envelope identity.Cosigned, seen identity.Time) error {
	if err := e.Remote.Ledger.Accept(e.Batch, e.Trust, trust.Statement{Policy: &envelope, Seen: seen}); err != nil {
		return errkind.With(errkind.Refused, err)
	}
	next := e.Trust.Policy
	if err := e.adopt(); err != nil || e.adoption.Follows(next) {
		return err
	}
	rivals := e.adoption.Rivals(next)
	if len(rivals) > 0 {
		// Otherwise a root whom one remote's policy has removed could come back by way of another.
		if other, err := e.remoteWith(rivals[0]); err != nil {
			return err
		} else if other != "" {
			e.notice("policy %d of %s is a rival of the one that %s has, and does not apply here: only one of those remotes can go on", next.Number, e.Remote.Name, other)
			return nil
		}
	}
	if err := e.adoption.TakePolicy(envelope, next, seen); err != nil {
		e.notice("policy %d of %s does not apply here: %v", next.Number, e.Remote.Name, err)
	} else if len(rivals) > 0 {
		e.notice("the policy that was set here and not pushed has given way to policy %d of %s: read that with `oxy policy show`, and set yours again", next.Number, e.Remote.Name)
	}
	return nil
}

// remoteWith names another remote whose ledger holds a policy.
func (e *Entry) remoteWith(revision *policy.Revision) (string, error) {
	remotes, err := tracking.Remotes(e.Attempt)
	for _, r := range remotes {
		if r.Ledger == e.Remote.Ledger {
			continue
		}
		if view, err := r.Ledger.View(e.Batch); err != nil || view.Follows(revision) {
			return r.Name, err
		}
	}
	return "", err
}

// waitingOn returns what waits for signatures in the ledger: a bookmark's move or, for "", a policy. It may be stale.
func (e *Entry) waitingOn(bookmark string) (envelope identity.Cosigned, err error) {
	_, err = history.Load(e, store.Objects, e.Remote.Ledger.Key(tracking.WaitingTable, []byte(bookmark)), &envelope)
	return envelope, err
}

// wait adds verified signatures to what waits in the ledger, or replaces that if it is something else.
func (e *Entry) wait(bookmark string, envelope identity.Cosigned) (identity.Cosigned, error) {
	// The signature of an unknown key has not been checked, and must not take the place of a real one.
	if slices.ContainsFunc(envelope.Signatures, func(s identity.Cosignature) bool { return e.Trust.People.PublicKey(s.Signer) == nil }) {
		return envelope, errkind.New(errkind.Refused, "an unknown key has signed what waits for signatures")
	}
	held, err := e.waitingOn(bookmark)
	envelope = withSignatures(envelope, held)
	e.Put(store.Objects, e.Remote.Ledger.Key(tracking.WaitingTable, []byte(bookmark)), codec.Encode(&envelope))
	return envelope, err
}

// withSignatures adds to an envelope those of another that has the same body.
func withSignatures(envelope, other identity.Cosigned) identity.Cosigned {
	if !slices.Equal(envelope.Body, other.Body) {
		return envelope
	}
	all := slices.Concat(envelope.Signatures, other.Signatures)
	slices.SortStableFunc(all, func(a, b identity.Cosignature) int { return a.Signer.Compare(b.Signer) })
	all = slices.CompactFunc(all, func(a, b identity.Cosignature) bool { return a.Signer == b.Signer })
	if len(all) <= identity.MaxCosignatures {
		envelope.Signatures = all
	}
	return envelope
}

func (in *intake) takeWaitingPolicy(envelope identity.Cosigned, seen identity.Time) error {
	rules := in.Trust.Policy
	_, err := rules.Accept(envelope, in.Trust.People, seen)
	if refusal, ok := errors.AsType[*policy.RefusedError](err); err != nil && (!ok || !gate.LacksOnlySignatures(refusal.Decision)) {
		return errkind.With(errkind.Refused, err)
	}
	if !slices.ContainsFunc(envelope.Signatures, func(s identity.Cosignature) bool {
		signer := in.Trust.Signer(s.Signer)
		return signer.Kind == identity.KindOwner && slices.Contains(rules.Roots, signer.Person)
	}) {
		return errkind.New(errkind.Refused, "no root has signed the policy that waits")
	}
	if envelope, err = in.wait("", envelope); err != nil {
		return err
	}
	own, revision, err := gate.WaitingPolicy(in.Attempt, rules)
	if err != nil {
		return LocalError{err}
	}
	// Of two proposals the later stands. If that is the one here, the next push sends it.
	if theirs, _ := policy.ParseRevision(envelope.Body); revision != nil && revision.Time > theirs.Time {
		return nil
	}
	return in.SetObject(trust.WaitingPolicyKey(), withSignatures(envelope, own).Encode())
}

// keepWaiting stores a move that lacks signatures where cosigning finds it.
func (in *intake) keepWaiting(judged trust.Move, move policy.Move, head oplog.Target) (err error) {
	if judged.Envelope, err = in.wait(move.Bookmark, judged.Envelope); err != nil {
		return err
	}
	in.mark(tracking.HeldTable, judged.State[:])
	own, ownMove, err := gate.StoredWaiting(in.Attempt, move.Bookmark)
	switch {
	case err != nil:
		return err
	case own != nil && slices.Equal(own.Envelope.Body, judged.Envelope.Body):
		own.Envelope = withSignatures(own.Envelope, judged.Envelope)
	case own != nil && ownMove.Previous == move.Previous && ownMove.Time > move.Time:
		return nil
	case head.Move == identity.ID{}:
		own = &trust.Waiting{Move: judged}
	default:
		own = &trust.Waiting{Move: judged, From: &head}
	}
	return in.SetObject(trust.WaitingMoveKey(move.Bookmark), codec.Encode(own))
}

// stopWaiting forgets a waiting move that has been made.
func (in *intake) stopWaiting(bookmark string, made identity.ID) error {
	own, _, err := gate.StoredWaiting(in.Attempt, bookmark)
	if own == nil || own.Envelope.ID(policy.MoveDomain) != made {
		return err
	}
	return in.SetObject(trust.WaitingMoveKey(bookmark), nil)
}

func (e *Entry) takeApproval(envelope identity.Signed) error {
	return e.takeEvidence(envelope, policy.ApprovalDomain)
}

func (e *Entry) takeReceipt(envelope identity.Signed) error {
	return e.takeEvidence(envelope, policy.ReceiptDomain)
}

// takeEvidence stores a well-signed approval or receipt. Whether it counts is decided with the move.
func (e *Entry) takeEvidence(envelope identity.Signed, domain string) error {
	claim, err := trust.ParseClaim(envelope, domain)
	if err = cmp.Or(err, envelope.Verify(domain, e.Trust.People.PublicKey(envelope.Signer))); err != nil {
		return errkind.New(change.ErrInvalid, "an approval or receipt by %s: %w", envelope.Signer.Short(), err)
	} else if claim.Repo != e.Trust.Policy.Repo {
		return errkind.New(errkind.Refused, "an approval or receipt was made for another repository")
	}
	inLedger := e.Remote.Ledger.EvidenceKey(claim.Key)
	if newer, err := claim.Replaces(e, inLedger); err != nil {
		return err
	} else if newer {
		e.Put(store.Objects, inLedger, envelope.Encode())
	}
	if newer, err := claim.Replaces(e, claim.Key); !newer {
		return err
	}
	return e.SetObject(claim.Key, envelope.Encode())
}

// A sealError says which seal spoils a push.
type sealError struct {
	error
	id identity.ID
}

func (e sealError) Unwrap() error { return e.error }

// takeSeals checks a push's seals, by the identities that it leaves, and stores them.
func (in *intake) takeSeals() error {
	j, err := in.newJudge()
	if err != nil {
		return err
	}
	for _, s := range in.seals {
		checked, err := j.CheckSeal(s)
		if err != nil {
			return err
		}
		held, err := in.Remote.Ledger.HasSeal(in, checked.ID)
		if err != nil {
			return err
		}
		if standing := checked.Present; held || gate.Failing(standing.Status) {
			return sealError{errkind.New(change.ErrInvalid, "seal %s: %s", checked.ID.Short(), cmp.Or(standing.Reason, "it is sent again")), checked.ID}
		}
		in.Remote.Ledger.SaveSeal(in.Batch, s)
		if err := in.keepSeal(checked.ID, s); err != nil {
			return err
		}
	}
	if in.received == 0 {
		return nil
	}
	partial, err := in.idsIn(tracking.PartialTable)
	for _, id := range partial {
		err = cmp.Or(err, in.keepSeal(id, nil))
	}
	return err
}

// keepSeal gives the repository a seal, or brings up to date which of its changes are here.
func (in *intake) keepSeal(id identity.ID, sent *trust.Seal) error {
	own, err := trust.FindSeal(in, id)
	if own = cmp.Or(own, sent); err != nil || own == nil {
		return err
	}
	seal, err := policy.ParseSeal(own.Envelope.Body)
	if err != nil || len(own.Numbers) == len(seal.Changes) {
		return err
	}
	var numbers []history.Number
	for _, covered := range seal.Changes {
		if n, err := in.Number(change.ID(covered)); err != nil {
			return err
		} else if n != 0 {
			numbers = append(numbers, n)
		}
	}
	if len(numbers) < len(seal.Changes) {
		in.mark(tracking.PartialTable, id[:])
	} else {
		in.remove(in.Remote.Ledger.Key(tracking.PartialTable, id[:]))
	}
	in.Also = append(in.Also, func(tx *store.Tx) error {
		trust.PutSeal(tx.Put, &trust.Seal{Envelope: own.Envelope, Seen: own.Seen, Numbers: slices.Sorted(slices.Values(lists.Map(numbers, in.Saved)))})
		return nil
	})
	return nil
}

// idsIn lists the stored keys of one of the ledger's tables.
func (e *Entry) idsIn(table byte) (ids []identity.ID, err error) {
	err = e.View(func(tx *store.Tx) (err error) {
		ids, err = trust.IDsUnder(tx, e.Remote.Ledger.Key(table, nil))
		return err
	})
	return ids, err
}
