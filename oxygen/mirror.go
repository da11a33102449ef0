package oxygen

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Mirror is a verified copy of a vault, for a server that shows or guards it.
// It has no working files, so no path that a member chose reaches the disk.
// One process uses its directory at a time.
type Mirror struct{ repo *Repo }

// OpenMirror opens the mirror in dir. If there is none it makes one, which verifies
// the whole vault as [Clone] does. Call [Mirror.Update] next.
func OpenMirror(ctx context.Context, address vault.Address, dir string, options Options) (*Mirror, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, err := os.Stat(filepath.Join(dir, storeDir))
	if errors.Is(err, fs.ErrNotExist) {
		err = vaultError(makeMirror(ctx, address, dir, options))
	}
	if err != nil {
		return nil, err
	}
	repo, err := Open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	if _, err := repo.Vault(ctx, address.String()); err != nil {
		return nil, errors.Join(errorf(ErrExists, "%s holds no mirror of that vault: %v", dir, err), repo.Close())
	}
	return &Mirror{repo}, nil
}

func makeMirror(ctx context.Context, address vault.Address, dir string, options Options) error {
	key, err := deviceMemberKey(options.keys())
	if err != nil {
		return err
	}
	c := &cloning{ctx: ctx, core: newCore(filepath.Join(dir, stagingDir), options), bookmarks: map[string]oplog.Target{}}
	err = c.build(func(c *cloning) error {
		defer clear(c.bookmarks) // so that there is nothing to check out
		return c.fetchFrom(address, key)
	})
	if err = errors.Join(err, c.core.db.Close()); err == nil {
		err = os.Rename(c.core.path(), filepath.Join(dir, storeDir))
	}
	return errors.Join(err, os.RemoveAll(c.core.root))
}

// Repo returns the repository, only to read. Its bookmarks and tags are the
// vault's, and each bookmark on which an agent has pushed work is a session, named NAME@REMOTE as a clone would land it.
func (m *Mirror) Repo() *Repo { return m.repo }

// Close lets go of open files.
func (m *Mirror) Close() error { return m.repo.Close() }

// Update verifies and stores all that is new in the vault, and returns how many events that has.
func (m *Mirror) Update(ctx context.Context) (events uint64, err error) {
	return withLedger(ctx, m.repo.Workspace, DefaultRemote, func(l *ledger) (uint64, error) {
		if err := l.replay(); err != nil {
			return 0, err
		}
		return l.remote.Sequence, l.ws.core.anonymous().attempt(ctx, l.follow)
	})
}

// Judge says why an event would be void if the vault took it next, or "" if it
// would count. It stores nothing of the event. The error is vault.ErrBehind if
// another has its number. An edit of the keyring is not for Judge, since that always stands.
func (m *Mirror) Judge(ctx context.Context, event []byte) (void string, err error) {
	return withLedger(ctx, m.repo.Workspace, DefaultRemote, func(l *ledger) (string, error) {
		if err := l.replay(); err != nil {
			return "", err
		}
		entry, err := l.vault.Preview(ctx, event)
		switch {
		case err != nil:
			return "", err
		case entry.Void != nil:
			return entry.Void.Error(), nil
		case handlerOf(entry.Kind) == nil:
			return "", nil
		}
		l.cache = "" // a refused event's chunks would stay there
		err = l.ws.core.anonymous().attempt(ctx, func(k *work) error { return l.newEvent(k, entry).take() })
		if voids(err) {
			return err.Error(), nil
		}
		return "", err
	})
}

// follow gives a mirror its ledger's bookmarks. It is no operation, and touches no file.
func (l *ledger) follow(k *work) error {
	heads, err := k.headsIn(l.remote.Ledger)
	if err != nil {
		return err
	}
	trunk, err := headIn(k, l.remote.Ledger, k.meta.Trunk)
	if err != nil {
		return err
	}
	var moved []remoteHead
	sessions := map[string]*workspaceRecord{}
	for _, h := range heads {
		own, err := loadTarget(k, h.name)
		if err != nil {
			return err
		} else if own != nil && *own == h.Target || own == nil && h.State == (history.StateID{}) {
			continue
		}
		moved = append(moved, h)
		if strings.HasPrefix(h.name, agentPrefix) {
			key, err := k.lastAgent(h.State, trunk.State)
			if err != nil {
				return err
			}
			sessions[h.name] = &workspaceRecord{Name: h.name + "@" + DefaultRemote, InMemory: true, Bookmark: h.name, State: h.State, Agent: key, Base: k.meta.Trunk}
		}
	}
	if len(moved) == 0 {
		return nil
	}
	return k.commitIndex(func(tx *store.Tx) error {
		root, err := loadWorkspace(tx, rootName)
		if err != nil {
			return err
		}
		root.State = trunk.State
		saveWorkspace(tx, root)
		for _, h := range moved {
			if h.State == (history.StateID{}) && h.name != k.meta.Trunk {
				tx.Delete(store.Bookmarks, []byte(h.name))
			} else {
				tx.Put(store.Bookmarks, []byte(h.name), codec.Encode(&h.Target))
			}
			if rec := sessions[h.name]; rec != nil {
				err = cmp.Or(err, followSession(tx, rec))
			}
		}
		return err
	})
}

// lastAgent returns the agent that last added to a state what the first bookmark lacks, or zero.
func (k *work) lastAgent(state, trunk history.StateID) (key identity.KeyID, _ error) {
	numbers, err := k.Beyond(state, trunk)
	for _, n := range slices.Backward(numbers) {
		header, err := k.Header(n)
		if err != nil {
			return key, err
		}
		if signer, err := k.signer(header.Signer); err != nil || signer.Kind == identity.KindAgent {
			return header.Signer, err
		}
	}
	return key, err
}

// followSession stores a session, or drops it if it has no agent. Of two whose names differ only in case, the first stays.
func followSession(tx *store.Tx, rec *workspaceRecord) error {
	old, err := loadWorkspace(tx, rec.Name)
	switch {
	case err != nil || old != nil && old.Bookmark != rec.Bookmark:
	case !rec.isAgent():
		tx.Delete(store.Workspaces, workspaceKey(rec.Name))
	default:
		rec.Serial, err = tx.Next(store.Workspaces)
		saveWorkspace(tx, rec)
	}
	return err
}
