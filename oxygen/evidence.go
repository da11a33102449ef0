package oxygen

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
	"github.com/oxygen-vcs/oxy/policy"
)

// ApproveOptions say what an approval is for.
type ApproveOptions struct {
	// Into is as in [LandOptions], or tags/NAME for a tag that is yet to be made.
	Into string
	// Withdraw takes back this person's approvals of the work, also of its earlier stages. Others learn of that with the next push.
	Withdraw bool
}

// An Attestation is a signed approval or receipt. It holds for landing exactly
// these changes, with this result, on the bookmark as it now stands.
type Attestation struct {
	// From is the bookmark that is to land.
	From string `json:"from"`
	// Into is the bookmark that it is to land on.
	Into string `json:"into"`
	// Changes are those that would land.
	Changes []ChangeID `json:"changes"`
	// Tree is the hash of the files that would result.
	Tree identity.ID `json:"tree"`
	// Signer is the key that signed it.
	Signer identity.KeyID `json:"signer"`
}

// An ApproveResult is a signed approval, or its withdrawal.
type ApproveResult struct {
	Attestation
	// Withdrawn says that it takes an approval back.
	Withdrawn bool `json:"withdrawn"`
}

// Approve signs, with the owner key, consent to landing a bookmark or an agent's work as it is now.
func (w *Workspace) Approve(ctx context.Context, source string, options ApproveOptions) (ApproveResult, error) {
	if err := w.space.PersonOnly("approve"); err != nil {
		return ApproveResult{}, err
	}
	a := ApproveResult{Withdrawn: options.Withdraw}
	if err := gitbridge.Absorb(ctx, w.space, options.Into); err != nil {
		return a, err
	}
	candidates, err := work.Query(ctx, w.space, func(k *work.Attempt) (_ []policy.Candidate, err error) {
		var p *gate.Motion
		if a.Attestation, p, err = attestingMotion(k, source, options.Into); err != nil {
			return nil, err
		} else if !options.Withdraw {
			return []policy.Candidate{p.Candidate()}, nil
		}
		// A stale approval would count again if the later changes were undone.
		approved, err := tracking.Approved(k, p.Move.Bookmark, p.Move.Previous)
		if err != nil {
			return nil, err
		}
		return p.Stages(approved)
	})
	if err != nil {
		return a, err
	}
	return work.Update(ctx, w.space, func(k *work.Attempt) (ApproveResult, error) {
		view, err := k.Present()
		if err != nil {
			return a, err
		}
		by, err := k.Principal()
		if err != nil {
			return a, err
		}
		if by.Kind != identity.KindOwner {
			return a, errkind.New(ErrRefused, "%s %q is a delegate, whose approval would count for nothing: approve where the owner key is", by.Kind, by.Name)
		}
		if rule, _ := view.Policy.Match(a.Into); !options.Withdraw && !slices.Contains(rule.Keys, by.Person) {
			return a, errkind.New(ErrRefused, "policy does not list %q (%s) for %q, so this approval would count for nothing", by.Name, by.Person.Short(), a.Into)
		}
		signed, err := signApprovals(k, by, candidates, options.Withdraw)
		switch a.Signer = by.Key; {
		case err != nil:
			return a, err
		case !signed:
			return a, errkind.New(ErrNotFound, "you have no approval of %s for %q as that now stands: if you gave one in another clone, fetch first", a.From, a.Into)
		case options.Withdraw:
			return a, k.CommitOp("withdraw the approval of " + a.From + " for " + a.Into)
		}
		return a, k.CommitOp("approve " + a.From + " for " + a.Into)
	})
}

// signApprovals approves candidates, or withdraws those approvals of them that stand.
func signApprovals(k *work.Attempt, by work.Actor, candidates []policy.Candidate, withdraw bool) (signed bool, _ error) {
	for _, c := range candidates {
		approval, held, err := tracking.NextApproval(k, by.Key, policy.Approval{Candidate: c, Withdrawn: withdraw})
		if err != nil {
			return false, err
		} else if withdraw && !held {
			continue
		}
		envelope, err := approval.Sign(by.Signer)
		if err != nil {
			return false, keychain.SigningError(err)
		}
		if err := k.SetObject(trust.ApprovalKey(c, by.Key), envelope.Encode()); err != nil {
			return false, err
		}
		signed = true
	}
	return signed, nil
}

// attestingMotion works out, as a trial, the move that landing would make.
func attestingMotion(k *work.Attempt, source, into string) (Attestation, *gate.Motion, error) {
	l, err := landingOn(k, LandOptions{Into: into})
	if err != nil {
		return Attestation{}, nil, err
	}
	k.Trial = true
	prepare := l.prepare
	if work.IsTag(l.Into) {
		prepare = l.prepareTag
	}
	p, err := prepare(source)
	a := Attestation{From: l.result.From, Into: l.Into, Changes: l.result.Added}
	switch {
	case err != nil:
		return a, nil, err
	case len(l.result.Conflicts) > 0:
		return a, nil, errkind.New(ErrBlocked, "%s would land on %s with a conflict in %q: sync and resolve first", a.From, a.Into, l.result.Conflicts[0].Path)
	case p == nil:
		return a, nil, errkind.New(ErrBlocked, "%s has nothing to land on %s: commit first", a.From, a.Into)
	}
	if a.Tree = p.Move.Tree; p.Move.Previous == (identity.ID{}) && a.From != a.Into {
		return a, p, nil
	}
	// The signature also covers what the bookmark has gained by commits and merges since its last move.
	last := &trust.Move{}
	if p.Move.Previous != (identity.ID{}) {
		if last, err = trust.LoadMove(k, p.Move.Previous); err != nil {
			return a, nil, err
		}
	}
	added, err := k.Beyond(p.State, last.State)
	if err == nil {
		a.Changes, err = idsOf(k, added)
	}
	return a, p, err
}

func commitObject(k *work.Attempt, key, value []byte, description string) error {
	if err := k.SetObject(key, value); err != nil {
		return err
	}
	return k.CommitOp(description)
}

// ReceiptOptions say what a receipt is for.
type ReceiptOptions struct {
	// Into is as in [ApproveOptions].
	Into string
	// Command says what the check runs, for people to read.
	Command []string
}

// A ReceiptResult is the signed outcome of a check.
type ReceiptResult struct {
	Attestation
	// Name is what policy calls the check.
	Name string `json:"name"`
	// Passed is its outcome. A failure is signed too.
	Passed bool `json:"passed"`
}

// A ReceiptCheck tests the files in a directory. An error means that it could not
// tell, and then nothing is signed.
type ReceiptCheck func(ctx context.Context, dir string) (passed bool, err error)

// SignReceipt runs a check on exactly the files that landing would give, in a
// temporary directory, and signs the outcome with a key that policy lists as a runner.
func (w *Workspace) SignReceipt(ctx context.Context, name, source string, check ReceiptCheck, options ReceiptOptions) (result ReceiptResult, err error) {
	if name == "" || check == nil {
		return result, errkind.New(ErrInvalid, "a receipt needs a name and a check")
	}
	if err := gitbridge.Absorb(ctx, w.space, options.Into); err != nil {
		return result, err
	}
	temp, err := tempdir.Make("", "oxy-receipt-")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, temp.Remove()) }()
	dir := filesIn(temp)
	receipt := policy.Receipt{Name: name, Command: options.Command}
	err = w.space.Try(ctx, func(k *work.Attempt) (err error) {
		var p *gate.Motion
		if result.Attestation, p, err = attestingMotion(k, source, options.Into); err != nil {
			return err
		}
		if _, err := receiptSigner(k, result.Into); err != nil {
			return err
		}
		receipt.Candidate = p.Candidate()
		// A name or command that cannot be signed should not cost a run of the check.
		if _, err := receipt.Sign(identity.GenerateKey()); err != nil {
			return errkind.With(ErrInvalid, err)
		}
		return exportState(k, p.State, dir)
	})
	if err != nil {
		return result, err
	}
	// No lock is held meanwhile. If the work moves on, the receipt is stale.
	if receipt.Passed, err = check(ctx, dir); err != nil {
		return result, err
	}
	result.Name, result.Passed = name, receipt.Passed
	result.Signer, err = work.Update(ctx, w.space, func(k *work.Attempt) (identity.KeyID, error) {
		by, err := receiptSigner(k, result.Into)
		if err != nil {
			return by.Key, err
		}
		dated, err := tracking.NextReceipt(k, by.Key, receipt)
		if err != nil {
			return by.Key, err
		}
		envelope, err := dated.Sign(by.Signer)
		if err != nil {
			return by.Key, keychain.SigningError(err)
		}
		return by.Key, commitObject(k, trust.ReceiptKey(receipt.Candidate, by.Key, name), envelope.Encode(), "receipt "+work.Subject(name)+" for "+result.From)
	})
	return result, err
}

// filesIn returns where a check's files go. The directory around them keeps its lock while they are replaced.
func filesIn(temp *tempdir.Dir) string { return filepath.Join(temp.Path, "files") }

// exportState makes a directory anew, with a state's files.
func exportState(k *work.Attempt, state history.StateID, dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	move, err := k.NewMove(worktree.Open(dir, worktree.Options{}), history.StateID{}, state, nil)
	if err == nil {
		_, err = move.Apply(k.Ctx, worktree.ApplyOptions{Fresh: true})
	}
	return err
}

// receiptSigner returns the weakest key at hand that may sign receipts for a bookmark.
func receiptSigner(k *work.Attempt, bookmark string) (work.Actor, error) {
	view, err := k.Present()
	if err != nil {
		return work.Actor{}, err
	}
	rule, _ := view.Policy.Match(bookmark)
	by, err := k.Either(k.EverydayKey, k.OwnerKey, work.AnyScope)
	if err != nil || by.Kind != identity.KindOwner && slices.Contains(rule.Runners, by.Key) {
		return by, err
	}
	if !k.Record.IsAgent() && slices.Contains(rule.Runners, by.Person) {
		if owner, err := k.Principal(); err != nil || owner.Kind == identity.KindOwner {
			return owner, err
		}
	}
	return by, errkind.New(ErrRefused, "policy does not list this key (%s) among the runners for %q, so its receipt would count for nothing: a listed runner checks a bookmark once you `oxy proposal open` it, and a root can list %s with `oxy policy set`",
		by.Key.Short(), bookmark, by.Key)
}
