package replica

import (
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// StoreAt returns the storage at an address.
func StoreAt(ctx context.Context, c *work.Repo, address vault.Address) (vault.Store, error) {
	var onHub vault.Opener
	if c.Hub != nil {
		onHub = c.Hub.OpenStore
	}
	storage, err := vault.StoreAt(ctx, address, c.OpenStore, onHub)
	return storage, VaultError(err)
}

// DeviceKey returns the device key, as a vault needs it.
func DeviceKey(keys *keychain.Chain) (vault.Key, error) {
	return MemberKey((&work.Space{Keys: keys}))
}

// MemberKey returns the key that reads and signs a ledger: the device's or, in an agent's workspace, only the agent's.
func MemberKey(w *work.Space) (vault.Key, error) {
	load := w.AgentKey
	if load == nil {
		load = w.Keys.DeviceKey
	}
	signer, err := load()
	if errors.Is(err, identity.ErrNoKey) && w.AgentKey == nil {
		return nil, VaultError(vault.ErrNotMember)
	} else if err != nil {
		return nil, err
	}
	key, ok := signer.(vault.Key)
	if !ok {
		return nil, errkind.New(errkind.Refused, "a remote needs a device key that is a vault.Key: set Options.Home or Options.Device")
	}
	return key, nil
}

// VaultError gives the vault's errors their kinds, and says what to do next.
func VaultError(err error) error {
	if hasKind(err) || err == nil { // only the outermost has had its advice
		return err
	}
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch {
	case is(transparency.ErrUnverified):
		return errkind.With(change.ErrInvalid, err)
	case is(hub.ErrRefused):
		return errkind.With(errkind.Refused, err)
	case is(hub.ErrInvalid):
		return errkind.With(errkind.Invalid, err)
	case is(vault.ErrChunkLost):
		return errkind.New(change.ErrInvalid, "%w; if the store cannot bring it back, `oxy vault repair` shows an admin the way past it", err)
	case is(vault.ErrTampered):
		return errkind.New(change.ErrInvalid, "%w; if you know that the store was restored from a backup, remove the remote and add it again with --restored", err)
	case is(vault.ErrAbandoned):
		return errkind.New(change.ErrInvalid, "%w: remove the remote, and add it again", err)
	case is(vault.ErrRemoved):
		return errkind.New(errkind.Refused, "%w: to come back, run `oxy vault device request URL`; if the key was revoked or replaced, do that with an empty OXY_HOME, or keep your ID with `oxy vault recovery use URL` there", err)
	case is(vault.ErrNotMember):
		return errkind.New(errkind.Refused, "%w: `oxy vault device request URL` asks to join, and an admin then runs `oxy vault device add`", err)
	case is(vault.ErrNotAllowed):
		return errkind.With(errkind.Refused, err)
	case is(vault.ErrUnpinned):
		return errkind.New(errkind.Invalid, "%w, as `oxy remote list` shows it in any clone", err)
	case is(vault.ErrInvalid):
		return errkind.With(errkind.Invalid, err)
	case is(vault.ErrExists):
		return errkind.With(errkind.Exists, err)
	case is(vault.ErrNoVault):
		return errkind.With(errkind.NotFound, err)
	}
	if _, bad := errors.AsType[*vault.BadWrapError](err); bad {
		return errkind.New(change.ErrInvalid, "%w (`oxy vault rotate`, `oxy vault repair`)", err)
	}
	return keychain.SigningError(err)
}

// revokedMembers picks the members of a keyring that the repository has revoked.
func (l *Ledger) revokedMembers(ctx context.Context, members []vault.Member) ([]identity.KeyID, error) {
	return work.Query(ctx, l.Space, func(k *work.Attempt) ([]identity.KeyID, error) {
		view, err := k.Present(KeysOf(members)...)
		if err != nil {
			return nil, err
		}
		return KeysOf(RevokedAmong(view.People, members)), nil
	})
}

// RevokedAmong picks the members whose keys have been revoked.
func RevokedAmong(people *identity.Directory, members []vault.Member) []vault.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m vault.Member) bool {
		known, _ := people.Member(m.Person, m.Key)
		return known.Revoked == 0
	})
}

// KeysOf returns the members' keys.
func KeysOf(members []vault.Member) []identity.KeyID {
	return lists.Map(members, func(m vault.Member) identity.KeyID { return m.Key })
}

// reportRefusal has a hub's audit log show what an agent was stopped from sending.
func (l *Ledger) reportRefusal(key vault.Key, refusal error) {
	if l == nil || l.Attempted == "" || errors.Is(refusal, hub.ErrRefused) || !errors.Is(VaultError(refusal), errkind.Refused) {
		return
	}
	if me, err := l.Vault.Member(); err != nil || !me.Delegated {
		return
	}
	if storage, _ := StoreAt(l.Ctx, l.Space.Repo, l.Remote.Address()); storage != nil {
		if hosted, ok := storage.(*hub.Store); ok {
			_ = hosted.For(key).ReportRefusal(l.Ctx, l.Attempted) // the refusal is what the caller must hear
		}
	}
}

// hasKind reports whether err itself has been given one of a repository's kinds.
func hasKind(err error) bool {
	return slices.Contains([]error{errkind.NoRepository, errkind.NotFound, errkind.Exists, errkind.Invalid, errkind.Refused, errkind.Blocked, change.ErrInvalid, store.ErrCorrupt}, errkind.Of(err))
}
