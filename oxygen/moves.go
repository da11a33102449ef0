package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
)

// Moves lists the signed moves of all bookmarks and tags, remotes' included, as they are stored. Each was judged
// when it arrived, and only [Workspace.Verify] does that again: Status is empty, unless a chain is broken.
func (w *Workspace) Moves(ctx context.Context) ([]VerifiedMove, error) {
	return query(ctx, w, func(k *work) ([]VerifiedMove, error) {
		j, err := k.newJudge()
		if err != nil {
			return nil, err
		}
		names, err := j.allBookmarks()
		if err != nil {
			return nil, err
		}
		remote, err := j.remoteHeads()
		if err != nil {
			return nil, err
		}
		var links []*link
		var keys []identity.KeyID
		listed := map[identity.ID]bool{}
		for _, head := range append(convert(names, func(name string) remoteHead { return remoteHead{name: name, Target: *j.bookmarks[name].After} }), remote...) {
			chain, err := j.chain(head.name, head.Target, func(id identity.ID) bool { return id != identity.ID{} && listed[id] })
			if err != nil {
				return nil, err
			}
			for _, l := range chain {
				links, listed[l.ID] = append(links, l), true
				for _, signature := range l.stored.Envelope.Signatures {
					keys = append(keys, signature.Signer)
				}
			}
		}
		view, err := k.present(keys...)
		if err != nil {
			return nil, err
		}
		return convert(links, func(l *link) VerifiedMove {
			for _, signature := range l.stored.Envelope.Signatures {
				for _, signer := range view.People.Lookup(signature.Signer) {
					if l.Signers = append(l.Signers, signer); signer.Kind == identity.KindAgent {
						l.Agent = Name(signer.Label)
					}
				}
			}
			return l.VerifiedMove
		}), nil
	})
}
