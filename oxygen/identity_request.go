package oxygen

import (
	"context"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// RequestDelegateOptions adjust [Repo.RequestDelegate]. There are none yet.
type RequestDelegateOptions struct{}

// RequestDelegate makes an agent key on a device that lacks the owner key, and
// offers it through each remote. Once [Repo.AddDelegate] has granted it where the
// owner key is, and that has been fetched here, sessions can use it. It can be
// repeated: the same name gives the same key, as it now stands.
func (r *Repo) RequestDelegate(ctx context.Context, name string, _ RequestDelegateOptions) (Delegate, error) {
	if err := r.space.PersonOnly("make agents' keys"); err != nil {
		return Delegate{}, err
	} else if err := identity.CheckAgentName(name); err != nil {
		return Delegate{}, errkind.With(ErrInvalid, err)
	}
	fresh := identity.GenerateKey()
	offer, err := work.Update(ctx, r.space, func(k *work.Attempt) (identity.Member, error) { return offerAgent(k, name, fresh) })
	if err != nil {
		return Delegate{}, err
	}
	remotes, err := work.Query(ctx, r.space, tracking.Remotes)
	if err != nil {
		return Delegate{}, err
	}
	for _, remote := range remotes {
		if _, err := replica.With(ctx, r.space, remote.Name, func(l *replica.Ledger) (bool, error) { return true, l.Share() }); err != nil {
			return Delegate{}, errkind.New(ErrPartial, "the request has not reached remote %s, so run this again: %w", remote.Name, err)
		}
	}
	me, err := r.Identity(ctx, "")
	if granted := me.delegate(offer.Key); granted.Key == offer.Key {
		return granted, err
	}
	return Delegate{Member: offer}, err
}

// offerAgent stores a fresh key and its introduction, unless this machine has a key of that name that can still be granted.
func offerAgent(k *work.Attempt, name string, fresh *identity.PrivateKey) (offer identity.Member, err error) {
	by, err := k.Principal()
	switch {
	case err != nil:
		return offer, err
	case by.Kind == identity.KindOwner:
		return offer, errkind.New(ErrInvalid, "the owner key is here, so there is nobody to ask: `oxy identity delegate add %s` makes the key", name)
	case by.Kind != identity.KindDevice:
		return offer, errNoAgentsHere(by)
	}
	view, err := k.Verified()
	if err != nil {
		return offer, err
	}
	as := identity.Introduction{Person: by.Person, Kind: identity.KindAgent, Name: name}
	offer = identity.Member{Person: as.Person, Label: name, Grant: identity.Grant{Kind: as.Kind, Name: as.Name}}
	for _, offer.Key = range view.Keys() {
		known, _ := view.People.Member(by.Person, offer.Key)
		if known.Revoked == 0 && known.Removed == 0 && slices.Contains(view.People.Introductions(offer.Key), as) && holdsAgent(k, offer.Key) {
			return offer, nil
		}
	}
	record, err := view.People.Introduce(fresh, as)
	if err == nil {
		err = view.People.Add(record.Data)
	}
	if err != nil {
		return offer, keychain.IdentityError(err)
	}
	if _, err := k.Space.Keys.Keep(fresh); err != nil {
		return offer, err
	}
	offer.Key = fresh.Public().ID()
	return offer, commitRecords(k, view, "request a key for "+name, record)
}

// holdsAgent reports whether an agent's secret key is on this machine.
func holdsAgent(k *work.Attempt, key identity.KeyID) bool {
	_, err := k.Space.Keys.AgentKey(key)()
	return err == nil
}

// errOwnerElsewhere says how an agent gets a grant, or a new key if that is zero, on a machine whose strongest key is a delegate.
func errOwnerElsewhere(k *work.Attempt, by work.Actor, name string, key identity.KeyID) error {
	refuse := func(format string, args ...any) error {
		return errkind.With(ErrRefused, errkind.New(identity.ErrNoKey, format, args...))
	}
	if owner, err := k.OwnerKey(); err == nil {
		if old, _ := k.SignerOf(owner.Public().ID()); old.Person == by.Person {
			return refuse("the owner key here has been replaced by one on another machine: %s", keychain.FetchOwnerKey)
		}
	}
	if key != (identity.KeyID{}) {
		return refuse("only the owner key changes the grant of %q, and it is not here: where it is, run `oxy identity delegate add %s --expires 30d` and `oxy push`; then `oxy fetch` here", name, key.Short())
	} else if by.Kind != identity.KindDevice {
		return errNoAgentsHere(by)
	}
	view, err := k.Verified()
	if err != nil {
		return err
	}
	ask := fmt.Sprintf("a new agent key takes the owner key, and this machine has only the key of device %q: `oxy identity delegate request %s` asks for one", by.Name, name)
	for _, m := range view.People.Delegates(by.Person) {
		if m.Kind == identity.KindAgent && m.Live(k.Now) && holdsAgent(k, m.Key) {
			return refuse("%s, and a session that starts with `--as %s` needs none", ask, m.Name)
		}
	}
	return refuse("%s", ask)
}

func errNoAgentsHere(by work.Actor) error {
	if by.Kind == identity.KindAgent {
		return errkind.New(ErrRefused, "this machine's key is that of agent %q, which starts no others: it works in the clone itself, after `oxy bookmark create agents/%[1]s/work` and `oxy switch agents/%[1]s/work`", by.Name)
	}
	return errkind.New(ErrRefused, "this machine's key is that of %s %q, which starts no agents: with another OXY_HOME, join as a device by `oxy vault device request ADDRESS --for %s`", by.Kind, by.Name, by.Person)
}
