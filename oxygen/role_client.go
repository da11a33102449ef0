package oxygen

import (
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// fetchedRoles returns the register as it was last fetched, and does not contact the vault.
func (v *Vault) fetchedRoles(ctx context.Context) (role.View, error) {
	return work.Query(ctx, v.ws.space, func(k *work.Attempt) (role.View, error) {
		rec, err := tracking.Named(k, v.remote)
		if err != nil {
			return role.View{}, err
		}
		return replica.Offline(ctx, k.Space, rec).RoleView(k)
	})
}

// roleClient signs as the vault's own member, with the person's owner key at hand.
func (a *access) roleClient() (c role.Client, err error) {
	c.Now = a.core.Clock
	if a.inAgent() {
		c.Signer, err = a.ws.space.AgentKey()
	} else {
		c.Signer, err = replica.DeviceKey(a.keys)
	}
	if err != nil {
		return c, err
	}
	c.Authorities = []identity.Signer{c.Signer}
	if me, _ := a.open.Member(); !a.inAgent() && !me.Delegated {
		person, _ := a.open.Keyring().Person(me.Person)
		if owner, err := a.keys.ExactOwnerKey(person.OwnerKey); err == nil {
			c.Authorities = append(c.Authorities, owner)
		}
	}
	if a.ledger != nil {
		c.Ledger = a.ledger.AsRoleLedger()
		return c, nil
	}
	// Without a repository nothing is stored, so the register is replayed from the start.
	key, _ := c.Signer.(vault.Key)
	open, err := a.openPlain(a.ctx(), key)
	if err == nil {
		c.Ledger = role.Follow(open, new(role.Register), role.Rules{})
	}
	return c, err
}

func withRoles[T any](ctx context.Context, v *Vault, fn func(*access, role.Client) (T, error)) (T, error) {
	return visit(ctx, v, nil, func(a *access) (result T, err error) {
		client, err := a.roleClient()
		if err == nil {
			result, err = fn(a, client)
		}
		return result, roleError(err)
	})
}

// roleError gives the role package's errors their kinds.
func roleError(err error) error {
	_, lost := errors.AsType[*role.LostError](err)
	switch is := func(kind error) bool { return errors.Is(err, kind) }; {
	case is(role.ErrUnchallenged):
		return errkind.New(ErrRefused, "%w (`oxy role challenge`, and then `oxy role answer`)", err)
	case lost, is(role.ErrNotAllowed), is(role.ErrSuperseded):
		return errkind.With(ErrRefused, err)
	case is(role.ErrUnverified):
		return errkind.With(ErrUnverified, err)
	case is(role.ErrNotFound):
		return errkind.With(ErrNotFound, err)
	case is(role.ErrInvalid):
		return errkind.With(ErrInvalid, err)
	}
	return err
}
