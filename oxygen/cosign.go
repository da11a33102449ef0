package oxygen

import (
	"cmp"
	"context"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// CosignOptions say what the signer expects to sign.
type CosignOptions struct {
	// Move is the ID that [Workspace.ExplainPolicy] gave. If another move waits by now, nothing is signed.
	Move NullString
}

// Cosign adds a signature to the move that waits on a bookmark, or on a tag
// named tags/NAME. With the last one needed, the move is made. Until then the
// error is ErrRefused, and the signature is kept.
func (w *Workspace) Cosign(ctx context.Context, bookmark string, options CosignOptions) (LandResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (LandResult, error) {
		l, err := landingOn(k, LandOptions{Into: bookmark})
		if err != nil {
			return l.result, err
		}
		by, err := l.mover()
		if err == nil {
			err = gitbridge.AbsorbBranch(k, l.Into, false)
		}
		if err != nil {
			return l.result, err
		}
		p, stale, err := gate.WaitingMove(k, l.Into)
		switch {
		case err != nil:
			return l.result, err
		case stale:
			return l.result, errkind.New(ErrBlocked, "%q or the policy is not as it was when that move was signed: if it came from a remote, switch to the bookmark and pull; otherwise, or if the bookmark has other work here, `oxy land` signs a new move for the others to cosign", l.Into)
		case p == nil:
			return l.result, errkind.New(ErrNotFound, "no move of %q waits for signatures: `oxy pull` brings one that was pushed, and `oxy land` makes one", l.Into)
		case options.Move != "" && options.Move != motionID(p):
			return l.result, errkind.New(ErrBlocked, "another move of %q waits by now: look at it with `oxy policy explain`", l.Into)
		case !k.SignsFor(p.Trust.People, by, p.Move.Time):
			return l.result, errkind.New(ErrBlocked, "that move of %q is older than this key's right to sign it: land the work again", l.Into)
		}
		l.before = *cmp.Or(k.Bookmarks[l.Into].After, &oplog.Target{})
		return l.finish(p, by, "cosign the move of "+l.Into)
	})
}

func motionID(p *gate.Motion) NullString { return NullString(p.Signed.ID(policy.MoveDomain).String()) }

// join returns the move that already waits for the same work, so that landing
// again adds a signature. If that one can no longer succeed, it returns the new one.
func (l *landing) join(p *gate.Motion, by work.Actor) (*gate.Motion, error) {
	waiting, _, err := gate.WaitingMove(l.Attempt, l.Into)
	if waiting == nil || waiting.Candidate() != p.Candidate() || l.Fold && !waiting.AddsFold() ||
		!l.SignsFor(waiting.Trust.People, by, waiting.Move.Time) {
		return p, err
	}
	if decision, err := waiting.Decide(by.Key); err != nil || !decision.Allowed && !gate.LacksOnlySignatures(decision) {
		return p, err
	}
	waiting.Source = p.Source
	return waiting, nil
}
