package vault

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Vault is one member's position in a ledger. It holds nothing that needs
// closing. It is safe for concurrent use: replays and appends take turns, and
// each event goes to one of them.
type Vault struct {
	store   Store
	hosted  bool // the store is a Host
	address Address
	device  Key
	home    identity.Home
	keys    *keychain
	revoked func(context.Context, []Member) ([]identity.KeyID, error)

	state atomic.Pointer[Verifier]
	// seen is the furthest event that was verified, which may be ahead of state.
	seen atomic.Pointer[position]

	turn sync.Mutex
	// lost holds the keys of epochs that a verified repair, still ahead, gives up,
	// and voided the numbers of such events.
	lost   map[identity.ID]bool
	voided []uint64
}

// Options say who opens a vault, and from where.
type Options struct {
	// Device is the member's key. A recovery key can read too.
	Device Key
	// Pin is where to go on from. The zero Pin replays everything.
	Pin Pin
	// Home, if set, remembers how far this user has seen the vault, whatever the
	// pin, so that even a fresh clone notices a rollback. See [Resolve] too.
	Home identity.Home
	// Revoked, if set, is asked before anything is encrypted, and picks the members
	// that the application no longer trusts. See [Vault.Barred].
	Revoked func(context.Context, []Member) ([]identity.KeyID, error)
}

// Open checks that a store still holds the vault at an address, as far as it
// was seen. It yields no event, and does not tell whether the device is a
// member: call [Vault.Replay] or [Vault.Publish] next.
func Open(ctx context.Context, store Store, address Address, options Options) (*Vault, error) {
	if !address.pinned() {
		return nil, fmt.Errorf("%s: %w", address.Location, ErrUnpinned)
	}
	at, err := NewVerifier(options.Pin)
	if err != nil {
		return nil, err
	}
	if at.ring != nil && (at.ring.Vault != address.Vault || at.ring.Repo != address.Repo) {
		return nil, because(ErrInvalid, "the pin belongs to another vault than %s", address)
	}
	v, err := newVault(store, address, options)
	if err != nil {
		return nil, err
	}
	v.state.Store(&at)
	floor, err := v.floor(ctx)
	if err != nil {
		return nil, err
	}
	if at.ring == nil {
		err = v.checkStart(ctx)
	} else {
		_, err = v.after(ctx, at.head, 0)
	}
	// A replay would find this too, but only after yielding what comes before.
	if err == nil && floor.Sequence > 0 && floor != at.head {
		_, err = v.after(ctx, floor, 0)
	}
	if err == nil {
		err = marksIn(v.home).locate(ctx, address)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// checkStart verifies the first event, and so both IDs of the address.
func (v *Vault) checkStart(ctx context.Context) error {
	events, err := v.store.Events(ctx, 1, 1)
	if err != nil {
		return err
	}
	if len(events) == 0 {
		return position{Sequence: 1}.rolledBack()
	}
	_, err = v.step(Verifier{}, parseRecord(events[0]), position{})
	return err
}

func newVault(store Store, address Address, options Options) (*Vault, error) {
	keys, err := newKeychain(address.Repo, options.Device)
	if err != nil {
		return nil, err
	}
	v := &Vault{store: store, address: address, device: options.Device, home: options.Home, keys: keys, revoked: options.Revoked, lost: map[identity.ID]bool{}}
	if host, ok := store.(Host); ok {
		v.store, v.hosted = host.As(options.Device), true
	}
	v.state.Store(new(Verifier))
	v.seen.Store(new(position))
	return v, nil
}

// CreateOptions describe a new vault.
type CreateOptions struct {
	// Device is the first member, and Owner the owner key of the first admin.
	Device Key
	Owner  identity.Signer
	// Person is the admin's ID. It defaults to the ID of Owner.
	Person identity.KeyID
	// Label names the device, and may be empty.
	Label string
	// Repo is the repository that the vault is for. It defaults to a random ID.
	Repo identity.RepoID
	// Data is the first event's.
	Data []byte
	// Home is as in [Options].
	Home identity.Home
	// Resume takes up a vault that this device has begun for Repo, if nothing has been added to it.
	Resume bool
}

// Create begins a vault in an empty store, or gives [ErrExists]. The location
// is the store's, and becomes part of [Vault.Address]. The result stands after
// the first event.
func Create(ctx context.Context, store Store, location string, options CreateOptions) (*Vault, error) {
	location, err := cleanLocation(location)
	if err != nil {
		return nil, err
	}
	if options.Owner == nil {
		return nil, because(ErrInvalid, "a vault needs its first admin's owner key")
	}
	if options.Label != "" {
		if err := identity.CheckLabel(options.Label); err != nil {
			return nil, err
		}
	}
	if options.Repo == (identity.RepoID{}) {
		options.Repo = randomBytes()
	}
	v, err := newVault(store, Address{Location: location, Repo: options.Repo}, Options{Device: options.Device, Home: options.Home})
	if err != nil {
		return nil, err
	}
	founder := Member{Key: v.keys.member, Person: personOf(options.Person, options.Owner), Role: RoleAdmin}
	joins, err := newConsent(v.address, v.device, founder.Person, identity.ID{})
	if err != nil {
		return nil, err
	}
	p := plan{owner: options.Owner, rotate: true, labels: map[identity.KeyID]string{founder.Key: options.Label}, change: change{
		People: []personChange{{founder.Person, options.Owner.Public().Bytes(), RoleAdmin}},
		Admit:  []admission{{Consent: joins}},
	}}
	body := &eventBody{Version: signed.Version, Repo: options.Repo, Sequence: 1, Kind: KindCreate}
	if err := v.sealEdit(body, &ring{Repo: options.Repo}, founder, p, options.Data); err != nil {
		return nil, err
	}
	first, err := v.commit(ctx, Verifier{}, body)
	if errors.Is(err, ErrBehind) {
		if err = fmt.Errorf("%s: %w", location, ErrExists); options.Resume {
			first, err = v.resume(ctx, err)
		}
	}
	if err != nil {
		return nil, err
	}
	v.address.Vault = first.ID
	if host, ok := store.(Host); ok {
		v.address.Hub = host.Fingerprint()
	}
	v.state.Store(&first.after)
	return v, marksIn(v.home).locate(ctx, v.address)
}

// resume returns the store's only event, if it is this member's, and otherwise fails with exists.
func (v *Vault) resume(ctx context.Context, exists error) (*Event, error) {
	events, err := v.store.Events(ctx, 1, 2)
	if err != nil || len(events) != 1 {
		return nil, exists
	}
	r := parseRecord(events[0])
	v.address.Vault = r.id
	floor, err := v.floor(ctx)
	if err != nil || floor.Sequence > 1 || r.envelope.Signer != v.keys.member {
		return nil, exists
	}
	first, err := v.step(Verifier{}, r, floor)
	if err != nil {
		return nil, exists
	}
	return first, v.store.Append(ctx, 1, events[0]) // it may never have been synced
}

// Address returns what a member needs to open the vault.
func (v *Vault) Address() Address { return v.address }

// Pin returns the position after the last event that was replayed or appended.
func (v *Vault) Pin() Pin { return v.state.Load().Pin() }

// Keyring returns a copy of the keyring at that position.
func (v *Vault) Keyring() *Keyring { return v.state.Load().Keyring() }

// An Epoch is the span of the ledger that one content key encrypts.
type Epoch struct {
	// Number rises by one with each.
	Number uint32 `json:"number"`
	// By is the member that started it.
	By identity.KeyID `json:"by"`
	// Person is whom that member acts for.
	Person identity.KeyID `json:"person"`
	// Lost says that a repair gave it up.
	Lost bool `json:"lost"`
}

// Epochs lists those that have been replayed, from the first.
func (v *Vault) Epochs() []Epoch {
	epochs := []Epoch{}
	if r := v.state.Load().ring; r != nil {
		for i, e := range r.Epochs {
			epochs = append(epochs, Epoch{uint32(i + 1), e.By.Device, e.By.Person, e.Lost})
		}
	}
	return epochs
}

// Member returns what the vault's own key is at that position. The error is
// [ErrNotMember] or [ErrRemoved].
func (v *Vault) Member() (Member, error) {
	m, _, err := v.state.Load().Member(v.keys.member)
	return m, err
}

// floor returns the furthest event that this user is known to have verified.
// Ask before asking the store, which can then only be further on.
func (v *Vault) floor(ctx context.Context) (position, error) {
	seen := *v.seen.Load()
	m, err := marksIn(v.home).load(ctx, vaultFile(v.address.Vault))
	if marked := m.position(); marked.Sequence >= seen.Sequence {
		return marked, errors.Join(err, marked.check(seen))
	}
	return seen, err
}

// remember records a verified position.
func (v *Vault) remember(ctx context.Context, at Verifier) error {
	for {
		seen := v.seen.Load()
		if at.head.Sequence <= seen.Sequence {
			return nil
		}
		if v.seen.CompareAndSwap(seen, &at.head) {
			return marksIn(v.home).raise(ctx, at)
		}
	}
}

// after returns up to limit events that follow a known one, which the store
// must still hold.
func (v *Vault) after(ctx context.Context, known position, limit int) ([][]byte, error) {
	events, err := v.store.Events(ctx, known.Sequence, limit+1)
	if err != nil {
		return nil, err
	}
	if len(events) == 0 {
		// A drive that is not mounted leaves an empty directory, which must not pass for an old backup.
		if err := v.checkStart(ctx); errors.Is(err, ErrTampered) {
			return nil, err
		}
		return nil, known.rolledBack()
	}
	held, err := identity.ParseSigned(events[0])
	if err != nil {
		return nil, brokenEvent(known.Sequence, "is damaged")
	}
	if err := known.check(position{known.Sequence, held.ID(eventDomain)}); err != nil {
		return nil, err
	}
	if len(events) == 1 && limit > 0 && !v.hosted {
		// A page may be short, so only an empty one says that nothing is new.
		return v.store.Events(ctx, known.Sequence+1, limit)
	}
	return events[1:], nil
}
