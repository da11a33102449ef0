package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A Move is the signed statement that a bookmark or tag went from one state to the next.
type Move struct {
	// ID is the move's hash.
	ID identity.ID `json:"id"`
	// Bookmark is the one that moved, or tags/NAME.
	Bookmark string `json:"bookmark"`
	// Status is set by [Workspace.Verify]. Elsewhere it is empty, unless the chain of moves is broken here.
	Status identity.Status `json:"status"`
	// Time is when its signer says that it was made.
	Time identity.Time `json:"time"`
	// Agent is set if an agent signed.
	Agent NullString `json:"agent"`
	// Signers holds each signing key's grant.
	Signers []identity.Member `json:"signers"`
	// Added counts the changes that the bookmark gained.
	Added int `json:"added"`
	// Removed counts those that it lost.
	Removed int `json:"removed"`
	// Reason says why it is not valid.
	Reason string `json:"reason,omitempty"`
}

func moveOf(l *gate.Link) Move {
	m := Move{ID: l.ID, Bookmark: l.Bookmark, Status: l.Status, Time: l.Time, Signers: l.Signers, Added: l.Added, Removed: l.Removed, Reason: l.Reason}
	for _, signer := range l.Signers {
		if signer.Kind == identity.KindAgent {
			m.Agent = NullString(signer.Label)
		}
	}
	return m
}

// ListMovesOptions limit a listing of moves.
type ListMovesOptions struct {
	// Page is the part of the list to return.
	Page
}

// Moves lists the signed moves of all bookmarks and tags, remotes' included, the latest first. Each was judged when it
// arrived, and only [Workspace.Verify] does that again: Status is empty, unless a chain is broken.
func (w *Workspace) Moves(ctx context.Context, options ListMovesOptions) ([]Move, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	return work.Query(ctx, w.space, func(k *work.Attempt) ([]Move, error) {
		most := 0
		if options.Limit > 0 {
			most = options.Skip + options.Limit
		}
		links, err := gate.LatestMoves(k, most)
		if err != nil {
			return nil, err
		}
		moves := []Move{}
		for _, l := range window(links, options.Page) {
			if err := gate.Complete(k, l); err != nil {
				return nil, err
			}
			moves = append(moves, moveOf(l))
		}
		return moves, nil
	})
}
