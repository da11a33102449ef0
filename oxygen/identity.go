package oxygen

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// An Identity is a person, with the keys that act for them.
type Identity struct {
	identity.Person
	// Mine says that this workspace acts for them.
	Mine bool `json:"mine"`
	// Root says that they may change policy.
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

// Identity finds a person by name, email address or a prefix of their ID. "" is whom this workspace
// acts for. Anyone may choose any name, even another's ID, so no kind of match outranks another.
func (w *Workspace) Identity(ctx context.Context, person string) (Identity, error) {
	people, err := w.Identities(ctx)
	if err != nil {
		return Identity{}, err
	}
	people = slices.DeleteFunc(people, func(p Identity) bool {
		if person == "" {
			return !p.Mine
		}
		return p.Name != person && p.Email != person && !strings.HasPrefix(p.ID.String(), strings.ToLower(person))
	})
	switch {
	case len(people) == 1:
		return people[0], nil
	case len(people) > 1:
		ids := lists.Map(people, func(p Identity) string { return p.ID.Short() })
		err = errkind.New(ErrInvalid, "%q names several people: give one of %s", person, strings.Join(ids, ", "))
	case person == "":
		err = errkind.New(ErrNotFound, "your keys (OXY_HOME) have no identity in this repository: `oxy identity export` prints one to import")
	default:
		err = errkind.New(ErrNotFound, "nobody here is %q: `oxy identity show --all` lists everyone", person)
	}
	return Identity{}, err
}

// Identities lists everyone whose identity the repository holds. That gives nobody any right: policy does.
func (w *Workspace) Identities(ctx context.Context) ([]Identity, error) {
	return work.Query(ctx, w.space, func(k *work.Attempt) ([]Identity, error) {
		view, err := k.SharedView()
		if err != nil {
			return nil, err
		}
		me, err := k.Me()
		if err != nil {
			return nil, err
		}
		return lists.Map(view.People.People(), func(id identity.KeyID) Identity { return describeIdentity(k, view, id, me) }), nil
	})
}

func describeIdentity(k *work.Attempt, view *trust.View, id, me identity.KeyID) Identity {
	person, _ := view.People.Person(id)
	owner, _ := view.People.Member(id, person.OwnerKey)
	return Identity{
		Person: person, Mine: id == me, Root: slices.Contains(view.Policy.Roots, id), Revoked: owner.Revoked,
		Delegates: lists.Map(view.People.Delegates(id), func(m identity.Member) Delegate { return Delegate{m, m.Live(k.Now)} }),
	}
}

func commitRecords(k *work.Attempt, view *trust.View, description string, records ...identity.Record) error {
	view.Records = append(view.Records, records...)
	return k.CommitFinal(description, func(tx *store.Tx) error { return view.SaveAll(tx, records...) })
}

// An editing is a change to the identity of whom the workspace acts for.
type editing struct {
	*work.Attempt
	view *trust.View
	me   identity.Person
	identity.Edit
	// newcomer is a key that has yet to introduce itself.
	newcomer    identity.Signer
	description string
}

// editIdentity signs the successor that fn describes. An identity that has expired can still be edited.
func (r *Repo) editIdentity(ctx context.Context, fn func(*editing) error) (Identity, error) {
	if err := r.space.PersonOnly("change identities"); err != nil {
		return Identity{}, err
	}
	return work.Update(ctx, r.space, func(k *work.Attempt) (_ Identity, err error) {
		e := editing{Attempt: k, Edit: identity.Edit{Time: k.Now}}
		if e.view, err = k.Verified(); err != nil {
			return Identity{}, err
		}
		id, err := k.Person()
		if err != nil {
			return Identity{}, err
		}
		var known bool
		if e.me, known = e.view.People.Person(id); !known {
			return Identity{}, work.StrangerError()
		}
		owner, err := r.space.Keys.ExactOwnerKey(e.me.OwnerKey)
		if err == nil {
			err = fn(&e)
		}
		if err != nil {
			return Identity{}, err
		}
		records, err := keychain.Delegate(e.view.People, id, owner, e.Edit, e.newcomer)
		if err != nil {
			return Identity{}, err
		}
		return describeIdentity(k, e.view, id, id), commitRecords(k, e.view, e.description, records...)
	})
}

// EditIdentityOptions change a profile. What is zero stays as it is.
type EditIdentityOptions struct {
	// Name and Email are the person's own word.
	Name, Email string
	// Expires is how long from now the person and all their delegates may sign. Anything negative means for ever.
	Expires time.Duration
}

// EditIdentity changes the owner's name, email address or expiry. With no
// options it only joins successors that were made on different machines.
func (r *Repo) EditIdentity(ctx context.Context, options EditIdentityOptions) (Identity, error) {
	return r.editIdentity(ctx, func(e *editing) error {
		e.description = "edit the identity"
		e.Profile = &identity.Profile{
			Name: cmp.Or(options.Name, e.me.Name), Email: cmp.Or(options.Email, e.me.Email), Expires: expiryOf(e.Attempt, options.Expires, e.me.Expires),
		}
		return nil
	})
}

func expiryOf(k *work.Attempt, from time.Duration, otherwise identity.Time) identity.Time {
	switch {
	case from < 0:
		return 0
	case from > 0:
		return k.Now.Add(max(from, time.Millisecond))
	}
	return otherwise
}

// RotateOwnerKeyOptions give the next owner key.
type RotateOwnerKeyOptions struct {
	// NewOwner is needed if Options.Owner was given. By default the key is the
	// newest in Home, if another repository has already rotated to it, or else a new one.
	NewOwner identity.Signer
	// Passphrase locks a new key. The default is Options.Passphrase. A locked key is never followed by an unlocked one.
	Passphrase identity.PassphraseFunc
}

// RotateOwnerKey replaces the owner key. The person keeps their ID, their
// delegates and their place in policy, and what the old key signed stays valid.
// It fetches first, since only the grants that it knows of outlive the old key.
// Each remote's keyring gets the new key too, as does that of a vault that git uses in this checkout.
// If that fails, the rotation stands.
func (r *Repo) RotateOwnerKey(ctx context.Context, options RotateOwnerKeyOptions) (Identity, error) {
	if err := r.space.PersonOnly("change identities"); err != nil {
		return Identity{}, err
	}
	result, rotated, err := r.fetchRotation(ctx)
	if err != nil {
		return Identity{}, err
	} else if rotated && options.NewOwner == nil {
		return result, r.announceRotation(ctx)
	}
	result, err = r.editIdentity(ctx, func(e *editing) (err error) {
		if options.NewOwner == nil {
			used := func(key identity.KeyID) bool { return e.view.People.PublicKey(key) != nil }
			if options.NewOwner, err = r.space.Keys.NextOwnerKey(e.me.OwnerKey, used, options.Passphrase); err != nil {
				return err
			}
		}
		e.newcomer, e.NewOwner, e.description = options.NewOwner, options.NewOwner.Public(), "rotate the owner key"
		return nil
	})
	if err != nil {
		return result, err
	}
	r.space.Keys.AddOwner(options.NewOwner)
	if err = r.announceRotation(ctx); err != nil {
		err = errkind.New(ErrPartial, "your owner key is now %s here, but %w", result.OwnerKey.Short(), err)
	}
	return result, err
}

// fetchRotation fetches each remote that it can, and reports whether another clone has rotated to a key that is here.
func (r *Repo) fetchRotation(ctx context.Context) (me Identity, rotated bool, _ error) {
	remotes, err := work.Query(ctx, r.space, tracking.Remotes)
	if err != nil || len(remotes) == 0 {
		return me, false, err
	}
	before, _ := r.Identity(ctx, "") // the rotation itself says what is wrong with these keys
	for _, remote := range remotes {
		_, _ = r.Fetch(ctx, FetchOptions{Remote: remote.Name}) // no remote may hold up a rotation, and updateKeyrings reports it
	}
	if me, _ = r.Identity(ctx, ""); !before.Mine || !me.Mine || me.OwnerKey == before.OwnerKey {
		return me, false, nil
	}
	if _, err := r.space.Keys.ExactOwnerKey(me.OwnerKey); err != nil {
		return me, false, errkind.New(ErrRefused, "your owner key has been replaced elsewhere, by %s: if that was you, %s; if not, run `oxy vault recovery use ADDRESS` with an empty OXY_HOME, or have an admin remove you",
			me.OwnerKey.Short(), keychain.FetchOwnerKey)
	}
	return me, true, nil
}
