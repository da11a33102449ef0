package role

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// Rules are what an event is judged by. Every member must find the same for
// each event, so take them from the ledger before it, and from no clock.
type Rules struct {
	// Keyring is the vault's.
	Keyring *vault.Keyring
	// Policy is read for its Roles. With none, each role belongs to whoever first registered it.
	Policy policy.Policy
	// Ended, if it is set, reports a key that the application has revoked or removed.
	Ended func(identity.KeyID) bool
}

func (u Rules) ended(key identity.KeyID) bool {
	return slices.Contains(u.Keyring.Revoked, key) || u.Ended != nil && u.Ended(key)
}

// ownerOf returns the person whose current owner key this is.
func (u Rules) ownerOf(key identity.KeyID) (vault.Person, bool) {
	if i := slices.IndexFunc(u.Keyring.People, func(p vault.Person) bool { return p.OwnerKey == key }); i >= 0 {
		return u.Keyring.People[i], true
	}
	return vault.Person{}, false
}

// authorize returns the person on whose word a role's key is replaced. The key is that of the authority, or zero.
func (r *Register) authorize(u Rules, role string, key identity.KeyID, relay vault.Member) (identity.KeyID, error) {
	if u.ended(key) {
		return identity.KeyID{}, errkind.New(ErrNotAllowed, "key %s has been revoked or removed", key.Short())
	}
	owner, isOwner := u.ownerOf(key)
	member, isMember := u.Keyring.Member(key)
	var takes string
	switch rule := u.Policy.MatchRole(role); rule.Replace {
	case policy.ReplaceWriters:
		switch {
		case isOwner && owner.Role.Writes():
			return owner.ID, nil
		case isMember && member.Role.Writes():
			return member.Person, nil
		case relay.Role.Writes():
			return relay.Person, nil
		}
		takes = "a writer of the vault"
	case policy.ReplaceKeys:
		// A person's ID is also their first owner key, which must not count once it is replaced.
		_, isPerson := u.Keyring.Person(key)
		named := slices.Contains(rule.Keys, key)
		switch {
		case isOwner && (named || slices.Contains(rule.Keys, owner.ID)):
			return owner.ID, nil
		case isMember && named && member.Role != vault.RoleRecovery:
			return member.Person, nil
		case named && !isPerson && !isMember && key != identity.KeyID{}:
			return relay.Person, nil
		}
		takes = "one of the keys " + shortList(rule.Keys)
	default:
		owners := r.owners(u, role, rule)
		if isOwner && slices.Contains(owners, owner.ID) {
			return owner.ID, nil
		}
		takes = "the owner key of " + shortList(owners)
	}
	return identity.KeyID{}, errkind.New(ErrNotAllowed, "a change of who holds %s takes %s: ask them, or change [[roles]] in the policy; in an agent's workspace, `oxy role register` prints a record that they can relay", role, takes)
}

// owners are those whom policy lists, or else whoever first registered the role.
// A new role is open to every writer, and one whose owner has left falls to the admins.
func (r *Register) owners(u Rules, role string, rule policy.RoleRule) (owners []identity.KeyID) {
	if len(rule.Owners) > 0 {
		return rule.Owners
	}
	history := r.byRole[role]
	if len(history) > 0 {
		if first, present := u.Keyring.Person(history[0].Session.Person); present && first.Role.Writes() {
			return []identity.KeyID{first.ID}
		}
	}
	for _, p := range u.Keyring.People {
		if p.Role == vault.RoleAdmin || len(history) == 0 && p.Role.Writes() {
			owners = append(owners, p.ID)
		}
	}
	return owners
}

func shortList(keys []identity.KeyID) string {
	var texts []string
	for _, key := range keys {
		texts = append(texts, key.Short())
	}
	return strings.Join(texts, " or ")
}

// sender returns whom a key acts for, if it may challenge or seal: a member that can append, or a role's holder.
func (r *Register) sender(u Rules, key identity.KeyID) (identity.KeyID, error) {
	member, isMember := u.Keyring.Member(key)
	held, holds := r.Holding(key)
	switch {
	case r.Lapsed(key):
		return identity.KeyID{}, superseded(r.byKey.last(key).Session)
	case u.ended(key):
		return identity.KeyID{}, errkind.New(ErrNotAllowed, "key %s has been revoked or removed", key.Short())
	case isMember && member.Role.Allows(vault.KindRole):
		return member.Person, nil
	case holds:
		return held.Person, u.standing(held)
	}
	return identity.KeyID{}, errkind.New(ErrNotAllowed, "key %s neither holds a role nor is a member that may write to the role register", key.Short())
}

// standing says why a session must be given nothing, or returns nil.
func (u Rules) standing(s Session) error {
	_, present := u.Keyring.Person(s.Person)
	switch {
	case !s.Holds():
		return superseded(s)
	case u.ended(s.Key):
		return errkind.New(ErrNotAllowed, "the key of session %s of %s has been revoked or removed: register a new session", s.ID.Short(), s.Role)
	case u.ended(s.Relay) || !present:
		// The session's key is most likely on that device.
		return errkind.New(ErrNotAllowed, "the device or person that registered session %s of %s has been removed: register a new session", s.ID.Short(), s.Role)
	}
	return nil
}

func superseded(s Session) error {
	return errkind.New(ErrSuperseded, "session %s (%s) has not held the role %s since event %d", s.ID.Short(), s.Label, s.Role, s.Until.Event)
}
