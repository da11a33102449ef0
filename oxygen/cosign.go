package oxygen

import (
	"cmp"
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// waiting returns the move that waits for signatures on a bookmark, or nil.
// It is stale if the bookmark has moved since.
func (k *work) waiting(bookmark string) (p *motion, stale bool, err error) {
	var w trust.Waiting
	if found, err := history.Load(k, store.Objects, trust.WaitingMoveKey(bookmark), &w); !found {
		return nil, false, err
	}
	target, err := k.loadBookmark(k, bookmark)
	if err != nil || !sameTarget(target, w.From) {
		return nil, true, err
	}
	var previous identity.ID
	if target != nil {
		previous = target.Move
	}
	move, err := policy.ParseMove(w.Envelope.Body)
	if err != nil {
		return nil, true, withKind(ErrUnverified, err)
	}
	if base, err := trust.FindMove(k, move.Base); err != nil || base == nil && move.Base != (identity.ID{}) {
		return nil, true, err
	}
	j, err := k.movingJudge()
	if err != nil {
		return nil, false, err
	}
	if p, err = j.proposeOn(move.Base, bookmark, previous, w.State, ""); err != nil {
		return nil, false, err
	}
	if err := p.checkStillLanded(); errors.Is(err, ErrUnverified) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	same, err := p.adopt(w.Envelope)
	if !same || p.move.Policy != p.rules.ID {
		return nil, true, err
	}
	p.message = w.Message
	return p, false, nil
}

// CosignOptions say what the signer expects to sign.
type CosignOptions struct {
	// Move is the ID that [Workspace.ExplainPolicy] gave. If another move waits by now, nothing is signed.
	Move NullString
}

// Cosign adds a signature to the move that waits on a bookmark, or on a tag
// named tags/NAME. With the last one needed, the move is made. Until then the
// error is ErrRefused, and the signature is kept.
func (w *Workspace) Cosign(ctx context.Context, bookmark string, options CosignOptions) (LandResult, error) {
	return update(ctx, w, func(k *work) (LandResult, error) {
		l, err := k.landingOn(LandOptions{Into: bookmark})
		if err != nil {
			return l.result, err
		}
		by, err := l.mover()
		if err == nil {
			err = k.absorbBranch(l.Into, false)
		}
		if err != nil {
			return l.result, err
		}
		p, stale, err := k.waiting(l.Into)
		switch {
		case err != nil:
			return l.result, err
		case stale:
			return l.result, errorf(ErrBlocked, "%q or the policy is not as it was when that move was signed: if it came from a remote, switch to the bookmark and pull; otherwise land the work again", l.Into)
		case p == nil:
			return l.result, errorf(ErrNotFound, "no move of %q waits for signatures: `oxy land` makes one", l.Into)
		case options.Move != "" && options.Move != p.id():
			return l.result, errorf(ErrBlocked, "another move of %q waits by now: look at it with `oxy policy explain`", l.Into)
		case !k.signsFor(p.view.People, by, p.move.Time):
			return l.result, errorf(ErrBlocked, "that move of %q is older than this key's right to sign it: land the work again", l.Into)
		}
		l.before = *cmp.Or(k.bookmarks[l.Into].After, &oplog.Target{})
		return l.finish(p, by, "cosign the move of "+l.Into)
	})
}

func (p *motion) id() NullString { return NullString(p.envelope.ID(policy.MoveDomain).String()) }

// join returns the move that already waits for the same work, so that landing
// again adds a signature. If that one can no longer succeed, it returns the new one.
func (l *landing) join(p *motion, by actor) (*motion, error) {
	waiting, _, err := l.waiting(l.Into)
	if waiting == nil || waiting.candidate() != p.candidate() || l.Fold && waiting.folding.IntersectionCardinality(history.SetOf(waiting.added)) == 0 ||
		!l.signsFor(waiting.view.People, by, waiting.move.Time) {
		return p, err
	}
	if decision, err := waiting.decide(by.Key); err != nil || !decision.Allowed && !lacksOnlySignatures(decision) {
		return p, err
	}
	waiting.source = p.source
	return waiting, nil
}
