package oxygen

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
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
	// Agent is set if an agent signed. Signers holds each signing key's grant.
	Agent   NullString        `json:"agent"`
	Signers []identity.Member `json:"signers"`
	// Added counts the changes that the bookmark gained.
	Added int `json:"added"`
	// Removed counts those that it lost.
	Removed int `json:"removed"`
	// Reason says why it is not valid.
	Reason string `json:"reason,omitempty"`
}

// ListMovesOptions limit a listing of moves.
type ListMovesOptions struct {
	// Page is the part of the list to return.
	Page
}

// Moves lists the signed moves of all bookmarks and tags, remotes' included, the latest first. Each was judged when it
// arrived, and only [Workspace.Verify] does that again: Status is empty, unless a chain is broken.
func (w *Workspace) Moves(ctx context.Context, options ListMovesOptions) ([]Move, error) {
	return query(ctx, w, func(k *work) ([]Move, error) {
		most := 0
		if options.Limit > 0 {
			most = max(options.Skip, 0) + options.Limit
		}
		links, err := k.latestMoves(most)
		if err != nil {
			return nil, err
		}
		moves := []Move{}
		for _, l := range window(links, options.Page) {
			if err := cmp.Or(k.countChanges(l), k.nameSigners(l)); err != nil {
				return nil, err
			}
			moves = append(moves, l.Move)
		}
		return moves, nil
	})
}

// latestMoves merges the bookmarks' chains by time. It reads each only as far as it must for so many moves, or 0 for all.
func (k *work) latestMoves(most int) (links []*link, err error) {
	heads, _, err := k.chainHeads()
	type front struct {
		*link
		head *remoteHead
	}
	var fronts []front // the latest is last, and one that is broken later still
	seen := map[identity.ID]bool{}
	enter := func(head *remoteHead, id identity.ID) error {
		l, err := k.loadLink(head.name, head.Target, id)
		if seen[id] = true; err == nil {
			at, _ := slices.BinarySearchFunc(fronts, l, func(f front, l *link) int {
				return cmp.Or(cmp.Compare(f.Status, l.Status), cmp.Compare(f.Time, l.Time), -1)
			})
			fronts = slices.Insert(fronts, at, front{l, head})
		}
		return err
	}
	for i := 0; i < len(heads) && err == nil; i++ {
		// A tag without a move is a finding too.
		if head := &heads[i]; head.Move == (identity.ID{}) && isTag(head.name) || head.Move != (identity.ID{}) && !seen[head.Move] {
			err = enter(head, head.Move)
		}
	}
	for len(fronts) > 0 && err == nil && (most == 0 || len(links) < most) {
		f := fronts[len(fronts)-1]
		links, fronts = append(links, f.link), fronts[:len(fronts)-1]
		if id := f.move.Previous; id != (identity.ID{}) && !seen[id] {
			err = enter(f.head, id)
		}
	}
	return links, err
}

func (k *work) nameSigners(l *link) error {
	for _, signature := range l.stored.Envelope.Signatures {
		view, err := k.present(signature.Signer)
		if err != nil {
			return err
		}
		for _, signer := range view.People.Lookup(signature.Signer) {
			if l.Signers = append(l.Signers, signer); signer.Kind == identity.KindAgent {
				l.Agent = NullString(signer.Label)
			}
		}
	}
	return nil
}
