package replica

import (
	"cmp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// Preview says why an event would be void if the vault took it next, or "" if it would count. It stores nothing of the event.
func (l *Ledger) Preview(event []byte) (void string, err error) {
	if err := l.Replay(); err != nil {
		return "", err
	}
	entry, err := l.Vault.Preview(l.Ctx, event)
	switch {
	case err != nil:
		return "", err
	case entry.Void != nil:
		return entry.Void.Error(), nil
	case handlerOf(entry.Kind) == nil:
		return "", nil
	}
	l.cache = "" // a refused event's chunks would stay there
	err = l.Space.Repo.Anonymous().Try(l.Ctx, func(k *work.Attempt) error { return l.newEvent(k, entry).take() })
	if voids(err) {
		return err.Error(), nil
	}
	return "", err
}

// Follow gives a mirror its ledger's bookmarks. It is no operation, and touches no file.
func (l *Ledger) Follow(k *work.Attempt) error {
	heads, err := tracking.HeadsIn(k, l.Remote.Ledger)
	if err != nil {
		return err
	}
	trunk, err := tracking.HeadIn(k, l.Remote.Ledger, k.Meta.Trunk)
	if err != nil {
		return err
	}
	var moved []tracking.Head
	sessions := map[string]*work.Record{}
	for _, h := range heads {
		own, err := work.LoadTarget(k, h.Name)
		if err != nil {
			return err
		} else if own != nil && *own == h.Target || own == nil && h.State == (history.StateID{}) {
			continue
		}
		moved = append(moved, h)
		if strings.HasPrefix(h.Name, work.AgentPrefix) {
			key, err := lastAgent(k, h.State, trunk.State)
			if err != nil {
				return err
			}
			sessions[h.Name] = &work.Record{Name: h.Name + "@" + tracking.DefaultName, InMemory: true, Bookmark: h.Name, State: h.State, Agent: key, Base: k.Meta.Trunk}
		}
	}
	if len(moved) == 0 {
		return nil
	}
	return k.CommitIndex(func(tx *store.Tx) error {
		root, err := work.LoadRecord(tx, layout.RootName)
		if err != nil {
			return err
		}
		root.State = trunk.State
		work.SaveRecord(tx, root)
		for _, h := range moved {
			if h.State == (history.StateID{}) && h.Name != k.Meta.Trunk {
				tx.Delete(store.Bookmarks, []byte(h.Name))
			} else {
				tx.Put(store.Bookmarks, []byte(h.Name), codec.Encode(&h.Target))
			}
			if rec := sessions[h.Name]; rec != nil {
				err = cmp.Or(err, followSession(tx, rec))
			}
		}
		return err
	})
}

// lastAgent returns the agent that last added to a state what the first bookmark lacks, or zero.
func lastAgent(k *work.Attempt, state, trunk history.StateID) (key identity.KeyID, _ error) {
	numbers, err := k.Beyond(state, trunk)
	for _, n := range slices.Backward(numbers) {
		header, err := k.Header(n)
		if err != nil {
			return key, err
		}
		if signer, err := k.SignerOf(header.Signer); err != nil || signer.Kind == identity.KindAgent {
			return header.Signer, err
		}
	}
	return key, err
}

// followSession stores a session, or drops it if it has no agent. Of two whose names differ only in case, the first stays.
func followSession(tx *store.Tx, rec *work.Record) error {
	old, err := work.LoadRecord(tx, rec.Name)
	switch {
	case err != nil || old != nil && old.Bookmark != rec.Bookmark:
	case !rec.IsAgent():
		tx.Delete(store.Workspaces, work.RecordKey(rec.Name))
	default:
		rec.Serial, err = tx.Next(store.Workspaces)
		work.SaveRecord(tx, rec)
	}
	return err
}
