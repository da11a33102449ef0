package oxygen

import (
	"context"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// A TokenRevoker is a vault.Store that gives keys tokens, as a hub does. Retiring a session calls it.
type TokenRevoker interface {
	RevokeTokens(ctx context.Context, key identity.KeyID) error
}

// RetireRoleOptions say which session to retire.
type RetireRoleOptions struct {
	// Session is its ID or label. The default is the oldest that is not retired, so the holder comes last.
	Session string
}

// A RetireRoleResult says what a session has lost, and what it still knows.
type RetireRoleResult struct {
	role.Session
	// GrantEnded says that its key can no longer sign for anyone.
	GrantEnded bool `json:"grant_ended"`
	// TokensRevoked says that its key can no longer use the store.
	TokensRevoked bool `json:"tokens_revoked"`
	// NewEpoch is the one that began because its key was a member, or zero.
	NewEpoch uint32 `json:"new_epoch"`
	// Unrotated lists the secrets that it was given, and that nobody has marked as rotated.
	Unrotated []role.Handover `json:"unrotated"`
	// Notices say what it keeps, and who can take that away.
	Notices []string `json:"notices"`
}

// RetireRole ends a session. Its key loses its grant, its tokens and its place
// in the vault, unless it holds a role in another session. What it signed before
// stays valid. It can be repeated, and then finishes what is left.
func (v *Vault) RetireRole(ctx context.Context, name string, options RetireRoleOptions) (RetireRoleResult, error) {
	if err := v.personOnly("retire sessions"); err != nil {
		return RetireRoleResult{}, err
	}
	return withRoles(ctx, v, func(a *access, c role.Client) (r RetireRoleResult, err error) {
		view, err := c.Fetch(ctx)
		if err != nil {
			return r, err
		}
		if r.Session, err = sessionToRetire(view, name, options.Session); err == nil {
			r.Session, err = c.Retire(ctx, r.ID)
		}
		if err == nil {
			view, err = c.Fetch(ctx)
		}
		if err != nil {
			return r, err
		}
		r.Unrotated, r.Notices = view.Unrotated(r.ID), []string{}
		if other, holds := view.Holding(r.Key); holds {
			r.Notices = append(r.Notices, fmt.Sprintf("key %s keeps its rights, since it holds the role %s as session %s", r.Key.Short(), other.Role, other.ID.Short()))
		} else if err := a.endRights(&r); err != nil {
			return r, errkind.New(ErrPartial, "the session is retired, but its key still has rights until `oxy role retire %s %s` succeeds: %w", r.Role, r.ID.Short(), replica.VaultError(err))
		}
		return r, nil
	})
}

func sessionToRetire(view role.View, name, text string) (role.Session, error) {
	history := view.History(name)
	if text != "" {
		return findSession(view, name, text)
	} else if len(history) == 0 {
		return view.Holder(name)
	}
	if i := slices.IndexFunc(history, func(s role.Session) bool { return s.Retired.Event == 0 }); i >= 0 {
		return history[i], nil
	}
	return history[len(history)-1], nil
}

func (a *access) endRights(r *RetireRoleResult) error {
	me, err := a.open.Member()
	if err != nil {
		return err
	}
	// A person's device outlives any role that it was registered for.
	m, member := a.open.Keyring().Member(r.Key)
	if member && !m.Delegated {
		r.Notices = append(r.Notices, fmt.Sprintf("key %s is a person's device, and stays one: `oxy vault device revoke %[1]s` ends that", r.Key.Short()))
		return nil
	}
	granted, err := a.endGrant(r, me)
	if err != nil {
		return err
	}
	if refusal := mayRemove(me, m); member && refusal != nil {
		r.Notices = append(r.Notices, fmt.Sprintf("key %s can still read the vault: its owner or an admin can run `oxy vault device revoke %[1]s`", r.Key.Short()))
	} else if member {
		if err := vault.Bar(a.core.Home, a.address, r.Key.String()); err != nil {
			return err
		}
		result, err := a.edit(func(c *keyringEdit) error {
			if _, still := c.ring.Member(r.Key); still {
				c.RemoveMembers = []identity.KeyID{r.Key}
			}
			return nil
		})
		if err != nil {
			return err
		}
		r.NewEpoch = result.Epoch
	} else if r.GrantEnded {
		if err := a.ledger.Share(); err != nil {
			return err
		}
	}
	if r.TokensRevoked, err = a.revokeTokens(r.Key); err == nil && !granted && !member && a.core.Home != "" {
		err = a.core.Home.RemoveAgent(r.Key) // it was made for this session alone
	}
	return err
}

func (a *access) revokeTokens(key identity.KeyID) (done bool, err error) {
	storage, err := replica.StoreAt(a.ctx(), a.core, a.address)
	if err != nil {
		return false, err
	}
	if host, ok := storage.(vault.Host); ok {
		device, err := replica.DeviceKey(a.keys)
		if err != nil {
			return false, err
		}
		storage = host.As(device)
	}
	if revoker, ok := storage.(TokenRevoker); ok {
		err = revoker.RevokeTokens(a.ctx(), key)
		return err == nil, err
	}
	return false, nil
}

// endGrant removes the key from this person's delegates, and reports whether it was ever anyone's.
func (a *access) endGrant(r *RetireRoleResult, me vault.Member) (granted bool, err error) {
	if a.ledger == nil {
		return false, nil
	}
	w := a.ledger.Space
	roles, err := work.Query(a.ctx(), w, func(k *work.Attempt) ([]identity.Member, error) { return k.Roles(r.Key) })
	r.GrantEnded = len(roles) > 0
	for _, m := range roles {
		switch {
		case m.Removed != 0 || m.Revoked != 0 || err != nil:
		case m.Person == me.Person && m.Kind != identity.KindOwner:
			_, err = newRepo(w).removeDelegate(a.ctx(), r.Key.String())
		default:
			r.GrantEnded = false
			r.Notices = append(r.Notices, fmt.Sprintf("key %s keeps its grant from %s, who can end it with `oxy role retire %s %s`", r.Key.Short(), m.Person.Short(), r.Role, r.ID.Short()))
		}
	}
	return len(roles) > 0, err
}
