package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// AddDelegateOptions describe a grant. What is zero stays as it is or, for a new
// grant, is identity.ScopeChanges, and DefaultExpiry for an agent.
type AddDelegateOptions struct {
	// Scope is what the key may sign.
	Scope identity.Scope
	// Expires is how long from now the key may sign. Anything negative means for ever.
	Expires time.Duration
	// Kind must be what the key says of itself. A key that is made here is an agent's.
	Kind identity.Kind
	// Local takes a name for that of an agent key on this machine, which is made
	// if there is none, whatever other machines have.
	Local bool
}

// AddDelegate lets a key sign for the owner, or changes what it may. The key is
// a delegate's name, or the ID of a key whose offer has been imported or fetched.
// Any other name makes an agent key. A delegate cannot delegate.
func (r *Repo) AddDelegate(ctx context.Context, key string, options AddDelegateOptions) (Delegate, error) {
	var grant identity.Grant
	var fresh *identity.PrivateKey
	me, err := r.editIdentity(ctx, func(e *editing) (err error) {
		if grant, err = e.grantOf(key, options.Local); errors.Is(err, ErrNotFound) && cmp.Or(options.Kind, identity.KindAgent) == identity.KindAgent && !looksLikeKey(key) {
			if err = errkind.With(ErrInvalid, identity.CheckAgentName(key)); err == nil && !options.Local {
				err = e.checkUnrequested(key)
			}
			if err == nil && fresh == nil {
				fresh = identity.GenerateKey()
				_, err = r.space.Keys.Keep(fresh)
			}
			if err == nil {
				e.newcomer, grant = fresh, identity.Grant{Key: fresh.Public().ID(), Name: key, Kind: identity.KindAgent}
			}
		}
		if err != nil {
			return err
		}
		if options.Kind != "" && options.Kind != grant.Kind {
			return errkind.New(ErrInvalid, "key %s is the %s %q, and a key keeps its kind", grant.Key.Short(), grant.Kind, grant.Name)
		}
		if grant.Scope == 0 && grant.Kind == identity.KindAgent {
			grant.Expires = e.Now.Add(DefaultExpiry)
		}
		grant.Scope, grant.Expires = cmp.Or(options.Scope, grant.Scope, identity.ScopeChanges), expiryOf(e.Attempt, options.Expires, grant.Expires)
		e.Grant, e.description = []identity.Grant{grant}, "delegate to "+grant.Name
		return nil
	})
	if errors.Is(err, identity.ErrNoKey) && !looksLikeKey(key) && cmp.Or(options.Kind, identity.KindAgent) == identity.KindAgent {
		err = r.explainNoOwner(ctx, key, err)
	}
	return me.delegate(grant.Key), err
}

// checkUnrequested keeps a name from making a key here, where the one that another machine has
// asked for may be meant. Any member can offer a key under any name, so only its ID grants that.
func (e *editing) checkUnrequested(name string) error {
	as := identity.Introduction{Person: e.me.ID, Kind: identity.KindAgent, Name: name}
	for _, key := range e.view.Keys() {
		if len(e.view.People.Lookup(key)) == 0 && slices.Contains(e.view.People.Introductions(key), as) {
			return errkind.New(ErrInvalid, "a key from elsewhere asks to be your agent %q: give the ID that `oxy identity delegate request %[1]s` prints on that machine, or choose another name for a key here", name)
		}
	}
	return nil
}

// explainNoOwner replaces an error for want of the owner key, if there is a better one for a delegate's name.
func (r *Repo) explainNoOwner(ctx context.Context, name string, plain error) error {
	return r.space.Try(ctx, func(k *work.Attempt) error {
		by, err := k.Principal()
		if err != nil || by.Kind == identity.KindOwner {
			return plain
		}
		view, err := k.Present()
		if err != nil {
			return err
		}
		var key identity.KeyID
		for _, g := range view.People.Named(by.Person, name, k.Now) {
			if g.Kind != identity.KindAgent {
				return plain
			} else if holdsAgent(k, g.Key) {
				key = g.Key
			}
		}
		return errOwnerElsewhere(k, by, name, key)
	})
}

func (i Identity) delegate(key identity.KeyID) Delegate {
	if at := slices.IndexFunc(i.Delegates, func(d Delegate) bool { return d.Key == key }); at >= 0 {
		return i.Delegates[at]
	}
	return Delegate{}
}

// grantOf returns what a key that names this person may do now: without a live grant, nothing.
func (e *editing) grantOf(text string, local bool) (identity.Grant, error) {
	key, err := findKeyAmong(e.Attempt, e.view, text, func(m identity.Member) bool { return !local || holdsAgent(e.Attempt, m.Key) })
	if err != nil {
		return identity.Grant{}, err
	}
	m, _ := e.view.People.Member(e.me.ID, key)
	switch {
	case m.Revoked != 0 && m.Name == text:
		return identity.Grant{}, errkind.New(ErrNotFound, "the key named %q has been revoked", text)
	case m.Revoked != 0:
		return identity.Grant{}, errkind.New(ErrRefused, "key %s has been revoked: use a new one", key.Short())
	case m.Live(e.Now) && m.Kind != identity.KindOwner:
		return identity.Grant{Key: key, Name: m.Name, Kind: m.Kind, Scope: m.Scope, Expires: m.Expires}, nil
	case m.Kind != "" && m.Kind != identity.KindOwner:
		return identity.Grant{Key: key, Name: m.Name, Kind: m.Kind}, nil
	}
	for _, as := range e.view.People.Introductions(key) {
		if as.Person == e.me.ID && as.Kind != identity.KindOwner {
			return identity.Grant{Key: key, Name: as.Name, Kind: as.Kind}, nil
		}
	}
	return identity.Grant{}, errkind.New(ErrRefused, "key %s has not said that it acts for you: import what `oxy identity export --for %s` prints where that key is",
		key.Short(), e.me.ID.Short())
}

// RemoveDelegateOptions adjust [Repo.RemoveDelegate]. There are none yet.
type RemoveDelegateOptions struct{}

// RemoveDelegate ends a key's grant. What it signed before stays valid. Unless it
// is this device's, it also leaves each remote, as by [Workspace.Revoke].
func (r *Repo) RemoveDelegate(ctx context.Context, key string, _ RemoveDelegateOptions) (Delegate, error) {
	removed, err := r.removeDelegate(ctx, key)
	if err != nil {
		return removed, err
	}
	if device, _ := r.space.Keys.DeviceKey(); device != nil && device.Public().ID() == removed.Key {
		return removed, nil
	}
	if _, err = r.updateKeyrings(ctx, []identity.Member{removed.Member}); err != nil {
		err = errkind.New(ErrPartial, "key %s has lost its grant here, but %w", removed.Key.Short(), err)
	}
	return removed, err
}

// removeDelegate tells no remote.
func (r *Repo) removeDelegate(ctx context.Context, key string) (Delegate, error) {
	var id identity.KeyID
	me, err := r.editIdentity(ctx, func(e *editing) (err error) {
		if id, err = findKey(e.Attempt, e.view, key); err != nil {
			return err
		}
		m, _ := e.view.People.Member(e.me.ID, id)
		if m.Kind == identity.KindOwner || m.Kind == "" || m.Removed != 0 {
			return errkind.New(ErrNotFound, "key %s is not one of your delegates: `oxy identity delegate list` shows them", id.Short())
		}
		e.Remove, e.description = []identity.KeyID{id}, "remove the delegate "+m.Name
		return nil
	})
	return me.delegate(id), err
}

// A RevokeResult is a key that is no longer trusted.
type RevokeResult struct {
	// Key is the one that was revoked.
	Key identity.KeyID `json:"key"`
	// Grants say what the key was, and to whom.
	Grants []identity.Member `json:"grants"`
	// Remotes lists the keyrings that lost a member by it.
	Remotes []KeyringResult `json:"remotes"`
}

// RevokeOptions adjust [Workspace.Revoke]. There are none yet.
type RevokeOptions struct{}

// Revoke ends a key for good, and marks what it signed as revoked: that lands
// only if an owner accepts it, though what has landed stays. The key itself, its
// delegator or a policy root may revoke it.
//
// Each remote that has the key as a member loses it, and starts a new epoch. If
// that fails, the revocation stands, and nothing more is encrypted for that remote from here.
func (w *Workspace) Revoke(ctx context.Context, key string, _ RevokeOptions) (RevokeResult, error) {
	result, err := w.revoke(ctx, key)
	if err != nil || w.space.AgentKey != nil {
		return result, err
	}
	if result.Remotes, err = w.updateKeyrings(ctx, result.Grants); err != nil {
		err = errkind.New(ErrPartial, "key %s is revoked here, but %w", result.Key.Short(), err)
	}
	return result, err
}

// revoke stores a revocation, and tells no remote.
func (w *Workspace) revoke(ctx context.Context, key string) (RevokeResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (result RevokeResult, err error) {
		view, err := k.Verified()
		if err != nil {
			return result, err
		}
		if result.Key, err = findKey(k, view, key); err != nil {
			return result, err
		}
		signer, err := revocationSigner(k, result.Key)
		if err != nil {
			return result, err
		}
		record, err := view.People.Revoke(signer, result.Key, k.Now)
		if err == nil {
			err = view.People.Add(record.Data)
		}
		if err != nil {
			return result, keychain.IdentityError(err)
		}
		able := slices.DeleteFunc(slices.Clone(view.Policy.Roots), func(id identity.KeyID) bool { return describeIdentity(k, view, id, id).Revoked != 0 })
		if len(able) < view.Policy.RootThreshold {
			return result, errkind.New(ErrRefused, "revoking that key would leave too few roots to change policy: run `oxy identity rotate` first, and then revoke the old key")
		}
		if err := checkStaysMember(k, view); err != nil {
			return result, err
		}
		result.Grants, result.Remotes = append([]identity.Member{}, view.People.Lookup(result.Key)...), []KeyringResult{}
		return result, commitRecords(k, view, "revoke key "+result.Key.Short(), record)
	})
}

// revocationSigner returns the key that signs a revocation: the revoked one itself, if that is the everyday key here.
func revocationSigner(k *work.Attempt, key identity.KeyID) (identity.Signer, error) {
	if k.Space.AgentKey != nil {
		return k.Space.AgentKey()
	}
	if own, err := k.Space.Keys.DeviceKey(); err == nil && own != nil && own.Public().ID() == key {
		return own, nil
	}
	return k.OwnerKey()
}

const shortestKeyPrefix = 6

func hasPrefix(key identity.KeyID, text string) bool {
	return len(text) >= shortestKeyPrefix && strings.HasPrefix(key.String(), strings.ToLower(text))
}

func looksLikeKey(text string) bool {
	return len(text) >= 2*shortestKeyPrefix && strings.Trim(strings.ToLower(text), "0123456789abcdef") == ""
}

// findKey takes the name of one of the owner's delegates, the latest with that name; or a prefix of any key's ID.
func findKey(k *work.Attempt, view *trust.View, text string) (identity.KeyID, error) {
	return findKeyAmong(k, view, text, func(identity.Member) bool { return true })
}

// findKeyAmong is findKey where a name counts only for some delegates.
func findKeyAmong(k *work.Attempt, view *trust.View, text string, counts func(identity.Member) bool) (identity.KeyID, error) {
	me, err := k.Me() // without keys, only an ID will do
	if err != nil {
		return identity.KeyID{}, err
	}
	named := slices.DeleteFunc(view.People.Delegates(me), func(m identity.Member) bool { return m.Name != text || !counts(m) })
	if live := slices.DeleteFunc(slices.Clone(named), func(m identity.Member) bool { return !m.Live(k.Now) }); len(live) > 0 {
		named = live
	} else if len(named) > 0 {
		named = named[len(named)-1:]
	}
	keys := lists.Map(named, func(m identity.Member) identity.KeyID { return m.Key })
	if len(keys) == 0 {
		keys = slices.DeleteFunc(view.Keys(), func(key identity.KeyID) bool { return !hasPrefix(key, text) })
	}
	switch len(keys) {
	case 0:
		if looksLikeKey(text) {
			return identity.KeyID{}, errkind.New(ErrNotFound, "no key here has the ID %s: `oxy identity show --all` lists them, and `oxy fetch` brings those of other machines", text)
		}
		return identity.KeyID{}, errkind.New(ErrNotFound, "%q is neither the name of a delegate of yours nor the ID of a key here: `oxy identity show` lists them", text)
	case 1:
		return keys[0], nil
	}
	return identity.KeyID{}, errkind.New(ErrInvalid, "%q names several keys: give one of %s", text, strings.Join(lists.Map(keys, identity.KeyID.Short), ", "))
}
