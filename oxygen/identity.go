package oxygen

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
)

// An Identity is a person, with the keys that act for them.
type Identity struct {
	identity.Person
	// Mine says that this workspace acts for them, and Root that they may change policy.
	Mine bool `json:"mine"`
	Root bool `json:"root"`
	// Revoked is when their owner key was revoked, or zero.
	Revoked identity.Time `json:"revoked"`
	// Delegates lists all that they have had, oldest first.
	Delegates []Delegate `json:"delegates"`
}

// A Delegate is a key that signs, or once signed, for a person.
type Delegate struct {
	identity.Member
	// Live says that it may sign now.
	Live bool `json:"live"`
}

// Identities lists everyone whose identity the repository holds. That gives nobody any right: policy does.
func (w *Workspace) Identities(ctx context.Context) ([]Identity, error) {
	return query(ctx, w, func(k *work) ([]Identity, error) {
		view, err := k.verified()
		if err != nil {
			return nil, err
		}
		return convert(view.People.People(), func(id identity.KeyID) Identity { return k.describeIdentity(view, id) }), nil
	})
}

func (k *work) describeIdentity(view *trust.View, id identity.KeyID) Identity {
	me, _ := k.person() // without keys, nobody is me
	person, _ := view.People.Person(id)
	owner, _ := view.People.Member(id, person.OwnerKey)
	return Identity{
		Person: person, Mine: id == me, Root: slices.Contains(view.Policy.Roots, id), Revoked: owner.Revoked,
		Delegates: convert(view.People.Delegates(id), func(m identity.Member) Delegate { return Delegate{m, m.Live(k.now)} }),
	}
}

// verified returns a view of its own with every identity record and policy, all checked.
func (k *work) verified() (*trust.View, error) {
	view, err := trust.Verified(k.Batch)
	if err != nil && !isDamage(err) && k.ctx.Err() == nil {
		err = errorf(ErrUnverified, "an identity or policy does not verify: %w", err)
	}
	return view, err
}

// commitFinal commits signed statements that take effect at once. Work under
// way elsewhere begins again, since it may have relied on a right that is gone.
func (k *work) commitFinal(description string, write func(*store.Tx) error) error {
	k.op.Kind = oplog.Final
	k.also = append(k.also, write, func(tx *store.Tx) error {
		m := k.meta
		m.Epoch++
		saveMeta(tx, m)
		return nil
	})
	return k.commit(description)
}

func (k *work) commitRecords(view *trust.View, description string, records ...identity.Record) error {
	view.Records = append(view.Records, records...)
	return k.commitFinal(description, func(tx *store.Tx) error { return view.SaveAll(tx, records...) })
}

// An editing is a change to the identity of whom the workspace acts for.
type editing struct {
	*work
	view *trust.View
	me   identity.Person
	identity.Edit
	// newcomer is a key that has yet to introduce itself.
	newcomer    identity.Signer
	description string
}

// editIdentity signs the successor that fn describes. An identity that has expired can still be edited.
func (r *Repo) editIdentity(ctx context.Context, fn func(*editing) error) (Identity, error) {
	if err := r.personOnly("change identities"); err != nil {
		return Identity{}, err
	}
	return update(ctx, r.Workspace, func(k *work) (_ Identity, err error) {
		e := editing{work: k, Edit: identity.Edit{Time: k.now}}
		if e.view, err = k.verified(); err != nil {
			return Identity{}, err
		}
		id, err := k.person()
		if err != nil {
			return Identity{}, err
		}
		var known bool
		if e.me, known = e.view.People.Person(id); !known {
			return Identity{}, errStranger()
		}
		owner, err := k.ownerKey()
		if err == nil {
			err = fn(&e)
		}
		if err != nil {
			return Identity{}, err
		}
		records, err := delegate(e.view.People, id, owner, e.Edit, e.newcomer)
		if err != nil {
			return Identity{}, err
		}
		return k.describeIdentity(e.view, id), k.commitRecords(e.view, e.description, records...)
	})
}

// IdentityOptions change a profile. What is zero stays as it is.
type IdentityOptions struct {
	Name, Email string
	// Expires is how long from now the person and all their delegates may sign. Anything negative means for ever.
	Expires time.Duration
}

// EditIdentity changes the owner's name, email address or expiry. With no
// options it only joins successors that were made on different machines.
func (r *Repo) EditIdentity(ctx context.Context, options IdentityOptions) (Identity, error) {
	return r.editIdentity(ctx, func(e *editing) error {
		e.description = "edit the identity"
		e.Profile = &identity.Profile{
			Name: cmp.Or(options.Name, e.me.Name), Email: cmp.Or(options.Email, e.me.Email), Expires: e.expiry(options.Expires, e.me.Expires),
		}
		return nil
	})
}

func (k *work) expiry(from time.Duration, otherwise identity.Time) identity.Time {
	switch {
	case from < 0:
		return 0
	case from > 0:
		return k.now.Add(max(from, time.Millisecond))
	}
	return otherwise
}

// RotateOptions give the next owner key.
type RotateOptions struct {
	// NewOwner is needed if Options.Owner was given. By default the key is the
	// newest in Home, if another repository has already rotated to it, or else a new one.
	NewOwner identity.Signer
	// Passphrase locks a new key. The default is Options.Passphrase. A locked key is never followed by an unlocked one.
	Passphrase identity.PassphraseFunc
}

// RotateOwnerKey replaces the owner key. The person keeps their ID, their
// delegates and their place in policy, and what the old key signed stays valid.
func (r *Repo) RotateOwnerKey(ctx context.Context, options RotateOptions) (Identity, error) {
	result, err := r.editIdentity(ctx, func(e *editing) (err error) {
		if options.NewOwner == nil {
			used := func(key identity.KeyID) bool { return len(e.view.People.Lookup(key)) > 0 }
			if options.NewOwner, err = r.keys.nextOwnerKey(e.me.OwnerKey, used, options.Passphrase); err != nil {
				return err
			}
		}
		e.newcomer, e.NewOwner, e.description = options.NewOwner, options.NewOwner.Public(), "rotate the owner key"
		return nil
	})
	if err == nil {
		r.keys.addOwner(options.NewOwner)
	}
	return result, err
}

// DelegateOptions describe a grant. What is zero stays as it is or, for a new
// grant, is identity.ScopeChanges, and DefaultExpiry for an agent.
type DelegateOptions struct {
	Scope identity.Scope
	// Expires is how long from now the key may sign. Anything negative means for ever.
	Expires time.Duration
	// Kind must be what the key says of itself. A key that is made here is an agent's.
	Kind identity.Kind
}

// AddDelegate lets a key sign for the owner, or changes what it may. The key is
// a delegate's name, or the ID of a key whose introduction has been imported.
// Any other name makes an agent key. A delegate cannot delegate.
func (r *Repo) AddDelegate(ctx context.Context, key string, options DelegateOptions) (Delegate, error) {
	var grant identity.Grant
	var fresh *identity.PrivateKey
	me, err := r.editIdentity(ctx, func(e *editing) (err error) {
		if grant, err = e.grantOf(key); isNotFound(err) && cmp.Or(options.Kind, identity.KindAgent) == identity.KindAgent && !looksLikeKey(key) {
			if err = withKind(ErrInvalid, identity.CheckAgentName(key)); err == nil && fresh == nil {
				fresh = identity.GenerateKey()
				_, err = r.keys.keep(fresh)
			}
			if err == nil {
				e.newcomer, grant = fresh, identity.Grant{Key: fresh.Public().ID(), Name: key, Kind: identity.KindAgent}
			}
		}
		if err != nil {
			return err
		}
		if options.Kind != "" && options.Kind != grant.Kind {
			return errorf(ErrInvalid, "key %s is the %s %q, and a key keeps its kind", grant.Key.Short(), grant.Kind, grant.Name)
		}
		if grant.Scope == 0 && grant.Kind == identity.KindAgent {
			grant.Expires = e.now.Add(DefaultExpiry)
		}
		grant.Scope, grant.Expires = cmp.Or(options.Scope, grant.Scope, identity.ScopeChanges), e.expiry(options.Expires, grant.Expires)
		e.Grant, e.description = []identity.Grant{grant}, "delegate to "+grant.Name
		return nil
	})
	return me.delegate(grant.Key), err
}

func (i Identity) delegate(key identity.KeyID) Delegate {
	if at := slices.IndexFunc(i.Delegates, func(d Delegate) bool { return d.Key == key }); at >= 0 {
		return i.Delegates[at]
	}
	return Delegate{}
}

// grantOf returns what a key that names this person may do now: without a live grant, nothing.
func (e *editing) grantOf(text string) (identity.Grant, error) {
	key, err := e.findKey(e.view, text)
	if err != nil {
		return identity.Grant{}, err
	}
	m, _ := e.view.People.Member(e.me.ID, key)
	switch {
	case m.Revoked != 0 && m.Name == text:
		return identity.Grant{}, errorf(ErrNotFound, "the key named %q has been revoked", text)
	case m.Revoked != 0:
		return identity.Grant{}, errorf(ErrRefused, "key %s has been revoked: use a new one", key.Short())
	case m.Live(e.now) && m.Kind != identity.KindOwner:
		return identity.Grant{Key: key, Name: m.Name, Kind: m.Kind, Scope: m.Scope, Expires: m.Expires}, nil
	}
	for _, as := range e.view.People.Introductions(key) {
		if as.Person == e.me.ID && as.Kind != identity.KindOwner {
			return identity.Grant{Key: key, Name: as.Name, Kind: as.Kind}, nil
		}
	}
	return identity.Grant{}, errorf(ErrRefused, "key %s has not said that it acts for you: import what `oxy identity export --for %s` prints where that key is",
		key.Short(), e.me.ID.Short())
}

// RemoveDelegate ends a key's grant. What it signed before stays valid.
func (r *Repo) RemoveDelegate(ctx context.Context, key string) (Delegate, error) {
	var id identity.KeyID
	me, err := r.editIdentity(ctx, func(e *editing) (err error) {
		if id, err = e.findKey(e.view, key); err != nil {
			return err
		}
		m, _ := e.view.People.Member(e.me.ID, id)
		if m.Kind == identity.KindOwner || m.Kind == "" || m.Removed != 0 {
			return errorf(ErrNotFound, "key %s is not one of your delegates: `oxy identity delegate list` shows them", id.Short())
		}
		e.Remove, e.description = []identity.KeyID{id}, "remove the delegate "+m.Name
		return nil
	})
	return me.delegate(id), err
}

// A RevokeResult is a key that is no longer trusted.
type RevokeResult struct {
	Key identity.KeyID `json:"key"`
	// Roles is what the key was, and to whom.
	Roles []identity.Member `json:"roles"`
}

// Revoke ends a key for good, and marks what it signed as revoked: that lands
// only if an owner accepts it, though what has landed stays. The key itself, its
// delegator or a policy root may revoke it.
func (w *Workspace) Revoke(ctx context.Context, key string) (RevokeResult, error) {
	return update(ctx, w, func(k *work) (result RevokeResult, err error) {
		view, err := k.verified()
		if err != nil {
			return result, err
		}
		if result.Key, err = k.findKey(view, key); err != nil {
			return result, err
		}
		signer, err := k.revoker(result.Key)
		if err != nil {
			return result, err
		}
		record, err := view.People.Revoke(signer, result.Key, k.now)
		if err == nil {
			err = view.People.Add(record.Data)
		}
		if err != nil {
			return result, identityError(err)
		}
		able := slices.DeleteFunc(slices.Clone(view.Policy.Roots), func(id identity.KeyID) bool { return k.describeIdentity(view, id).Revoked != 0 })
		if len(able) < view.Policy.RootThreshold {
			return result, errorf(ErrRefused, "revoking that key would leave too few roots to change policy: run `oxy identity rotate` first, and then revoke the old key")
		}
		result.Roles = append([]identity.Member{}, view.People.Lookup(result.Key)...)
		return result, k.commitRecords(view, "revoke key "+result.Key.Short(), record)
	})
}

// revoker returns the key that signs a revocation: the revoked one itself, if that is the everyday key here.
func (k *work) revoker(key identity.KeyID) (identity.Signer, error) {
	if k.ws.agentKey != nil {
		return k.ws.agentKey()
	}
	if own, err := k.ws.keys.deviceKey(); err == nil && own != nil && own.Public().ID() == key {
		return own, nil
	}
	return k.ownerKey()
}

const shortestKeyPrefix = 6

func looksLikeKey(text string) bool {
	return len(text) >= 2*shortestKeyPrefix && strings.Trim(strings.ToLower(text), "0123456789abcdef") == ""
}

// findKey takes the name of one of the owner's delegates, the latest with that name; or a prefix of any key's ID.
func (k *work) findKey(view *trust.View, text string) (identity.KeyID, error) {
	me, _ := k.person() // without keys, only an ID will do
	named := slices.DeleteFunc(view.People.Delegates(me), func(m identity.Member) bool { return m.Name != text })
	if live := slices.DeleteFunc(slices.Clone(named), func(m identity.Member) bool { return !m.Live(k.now) }); len(live) > 0 {
		named = live
	} else if len(named) > 0 {
		named = named[len(named)-1:]
	}
	keys := convert(named, func(m identity.Member) identity.KeyID { return m.Key })
	if len(keys) == 0 && len(text) >= shortestKeyPrefix {
		keys = slices.DeleteFunc(view.Keys(), func(key identity.KeyID) bool { return !strings.HasPrefix(key.String(), strings.ToLower(text)) })
	}
	switch len(keys) {
	case 0:
		return identity.KeyID{}, errorf(ErrNotFound, "%q is neither the name of a delegate of yours nor the ID of a key here: `oxy identity show` lists them", text)
	case 1:
		return keys[0], nil
	}
	return identity.KeyID{}, errorf(ErrInvalid, "%q names several keys: give one of %s", text, strings.Join(convert(keys, identity.KeyID.Short), ", "))
}
