package replica

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// The register is stored in parts, beside the ID of the last event that changed it.
const (
	roleFeature = "role"
	roleStamp   = "stamp"
	rolePart    = "part"
)

const changeFlag = "change"

// A roleCache spares a replay from loading the register for each event. It is
// good while its stamp is the stored one, so a trial or a failed write discards it.
type roleCache struct {
	register *role.Register
	stamp    []byte
}

func (l *Ledger) register(k *work.Attempt) (*role.Register, error) {
	stamp, err := l.state(k, roleFeature, roleStamp)
	if err != nil || l.roles.register != nil && bytes.Equal(stamp, l.roles.stamp) {
		return l.roles.register, err
	}
	register := new(role.Register)
	if err := l.eachState(k, roleFeature, rolePart, func(_ string, part []byte) error {
		if err := register.Load(part); err != nil {
			return store.Corrupt("the role register: %v", err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	l.roles = roleCache{register, stamp}
	return register, nil
}

// changeRegister stores what fn changes with the event.
func (e *Entry) changeRegister(fn func(*role.Register)) error {
	register, err := e.From.register(e.Attempt)
	if err != nil {
		return err
	}
	fn(register)
	if parts := register.Changes(); len(parts) > 0 {
		for number, part := range parts {
			e.put(roleFeature, string(binary.BigEndian.AppendUint64([]byte(rolePart), number)), part)
		}
		e.put(roleFeature, roleStamp, e.ID[:])
		e.From.roles.stamp = []byte("unstored")
		if e.ID != (identity.ID{}) {
			e.From.roles.stamp = e.ID[:]
		}
	}
	return nil
}

// takeRole handles an event of the role register.
func (e *Entry) takeRole() error {
	if len(e.Streams) > 0 {
		return e.belied()
	}
	ring, err := tracking.PinnedKeyring(e.Attempt, &e.Remote)
	if err != nil {
		return err
	}
	var void error
	if err := e.changeRegister(func(r *role.Register) {
		void = r.Apply(&vault.Event{Header: e.Header, Data: e.header.Body}, roleRules(ring, e.Trust))
	}); err != nil {
		return err
	}
	if errors.Is(void, role.ErrSuperseded) {
		// The flag must stay, and a void event leaves nothing.
		e.notice("event %d of %s counts for nothing: %v", e.Sequence, e.Remote.Name, void)
		return nil
	}
	return errkind.With(errkind.Refused, void)
}

// flagLate flags the changes that come into the ledger after their signer's window in a role.
func (e *Entry) flagLate(signed map[identity.KeyID][]change.ID) error {
	return e.changeRegister(func(r *role.Register) {
		for signer, changes := range signed {
			if !r.Lapsed(signer) {
				continue
			}
			for _, id := range changes {
				r.Note(signer, role.Flag{Event: e.Sequence, Kind: changeFlag, ID: identity.ID(id)})
			}
			e.notice("key %s signed changes that reached %s after it had lost its role: `oxy role who` lists them", signer.Short(), e.Remote.Name)
		}
	})
}

// FlaggedChanges says, for each change that a remote's register flags, why.
func FlaggedChanges(k *work.Attempt) (map[identity.ID]string, error) {
	remotes, err := tracking.Remotes(k)
	flags := map[identity.ID]string{}
	for _, remote := range remotes {
		register, err := Offline(k.Ctx, k.Space, remote).register(k)
		if err != nil {
			return nil, err
		}
		for _, name := range register.Roles() {
			for _, s := range register.History(name) {
				for _, f := range s.Flags {
					if f.Kind == changeFlag {
						flags[f.ID] = fmt.Sprintf("it reached %s at event %d, and session %s has not held the role %s since event %d", remote.Name, f.Event, s.ID.Short(), name, s.Until.Event)
					}
				}
			}
		}
	}
	return flags, err
}

// roleRules go by a ledger's view. A key has ended if it has in any of the views.
func roleRules(ring *vault.Keyring, ledger *trust.View, more ...*trust.View) role.Rules {
	return role.Rules{Keyring: ring, Policy: ledger.Policy.Policy, Ended: func(key identity.KeyID) bool {
		return slices.ContainsFunc(append(more, ledger), func(view *trust.View) bool {
			roles := view.People.Lookup(key)
			return len(roles) > 0 && !slices.ContainsFunc(roles, func(m identity.Member) bool { return m.Revoked == 0 && m.Removed == 0 })
		})
	}}
}

// RoleView returns the register as far as the ledger has been fetched. It also
// heeds the revocations here that the ledger lacks, which can only refuse more.
func (l *Ledger) RoleView(k *work.Attempt) (role.View, error) {
	register, registerErr := l.register(k)
	ring, ringErr := tracking.PinnedKeyring(k, &l.Remote)
	view, viewErr := l.Remote.Ledger.View(k.Batch)
	own, ownErr := k.SharedView()
	if err := errors.Join(registerErr, ringErr, viewErr, ownErr); err != nil {
		return role.View{}, err
	}
	result := role.View{Register: register, Rules: roleRules(ring, view, own), Head: role.Head{Event: l.Remote.Sequence, ID: l.Remote.Event}}
	if l.Vault != nil {
		result.Member, _ = l.Vault.Member() // a replay has refused anyone else
	}
	return result, nil
}

// A roleLedger is a repository's remote as package role needs it.
type roleLedger struct{ *Ledger }

// AsRoleLedger returns the ledger as package role needs it.
func (l *Ledger) AsRoleLedger() role.Ledger { return roleLedger{l} }

func (l roleLedger) Update(_ context.Context, build func(role.View) ([]byte, error)) (role.View, error) {
	err := l.Publish(func(e *Entry) (*Outgoing, error) {
		view, err := l.RoleView(e.Attempt)
		if err != nil {
			return nil, err
		}
		body, err := build(view)
		if body == nil || err != nil {
			return nil, err
		}
		return &Outgoing{kind: vault.KindRole, body: body}, nil
	})
	if err != nil {
		return role.View{}, err
	}
	return work.Query(l.Ctx, l.Space, l.RoleView)
}
