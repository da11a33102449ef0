package tracking

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// DefaultName is the name of a repository's first remote, unless the user chooses another.
const DefaultName = "origin"

// A Remote is no part of any operation, so undo never rewinds it. Its
// ledger's tables are written only under the ledger's lock.
type Remote struct {
	Name     string          `cbor:"0,keyasint"`
	Ledger   trust.Ledger    `cbor:"1,keyasint"`
	Location string          `cbor:"2,keyasint"`
	Repo     identity.RepoID `cbor:"3,keyasint"`
	Vault    identity.ID     `cbor:"4,keyasint"`
	// Sequence and Event are the pin. Its keyring is in KeyringTable, since that seldom changes.
	Sequence uint64      `cbor:"5,keyasint,omitempty"`
	Event    identity.ID `cbor:"6,keyasint,omitzero"`
	// Clock is the time of the last event by a person whom policy lists.
	Clock identity.Time `cbor:"7,keyasint,omitempty"`
	Hub   string        `cbor:"8,keyasint,omitempty"`
}

// Key returns the key of a remote's record in store.Objects.
func Key(name string) []byte { return append([]byte{'R'}, name...) }

// Address returns where the vault is, and what it must be.
func (r *Remote) Address() vault.Address {
	return vault.Address{Location: r.Location, Repo: r.Repo, Vault: r.Vault, Hub: r.Hub}
}

// Load returns all remotes, by name.
func Load(tx *store.Tx) (remotes []*Remote, err error) {
	err = history.Scan(tx, store.Objects, Key(""), func(_ string, r *Remote) { remotes = append(remotes, r) })
	return remotes, err
}

// Remotes is [Load] within an attempt.
func Remotes(k *work.Attempt) (remotes []*Remote, err error) {
	err = k.View(func(tx *store.Tx) (err error) {
		remotes, err = Load(tx)
		return err
	})
	return remotes, err
}

// Find returns the remote of that name or, for none, the only one or else the default.
func Find(tx *store.Tx, name string) (*Remote, error) {
	remotes, err := Load(tx)
	i := slices.IndexFunc(remotes, func(r *Remote) bool { return r.Name == cmp.Or(name, DefaultName) })
	switch {
	case err != nil:
		return nil, err
	case i >= 0:
		return remotes[i], nil
	case len(remotes) == 0:
		return nil, errkind.New(errkind.NotFound, "there is no remote yet: `oxy vault init DIR` makes one, and `oxy remote add NAME URL` adds one that exists")
	case name != "":
		return nil, errkind.New(errkind.NotFound, "there is no remote %q: `oxy remote list` shows them", name)
	case len(remotes) > 1:
		return nil, errkind.New(errkind.Invalid, "there are several remotes, and none is called %q: name one with --remote", DefaultName)
	}
	return remotes[0], nil
}

// Named is [Find] within an attempt.
func Named(k *work.Attempt, name string) (rec *Remote, err error) {
	err = k.View(func(tx *store.Tx) (err error) {
		rec, err = Find(tx, name)
		return err
	})
	return rec, err
}

// CheckNew refuses a bad name, and a name or a vault that a remote has already.
func CheckNew(tx *store.Tx, name string, address vault.Address) error {
	if err := identity.CheckAgentName(name); err != nil {
		return errkind.New(errkind.Invalid, "%q cannot name a remote: use letters, digits, '.', '_' and '-'", name)
	}
	remotes, err := Load(tx)
	for _, r := range remotes {
		if r.Name == name {
			return errkind.New(errkind.Exists, "remote %q already exists: choose another name, or remove it first", name)
		} else if r.Vault == address.Vault {
			return errkind.New(errkind.Exists, "that vault is already remote %q: if it has moved, remove that and add it again", r.Name)
		}
	}
	return err
}

// Add stores a remote, with a ledger that is empty.
func Add(ctx context.Context, c *work.Repo, name string, address vault.Address) (*Remote, error) {
	rec := &Remote{Name: name, Location: address.Location, Repo: address.Repo, Vault: address.Vault, Hub: address.Hub}
	b := c.DB.Begin(ctx)
	defer b.Close()
	return rec, b.Commit(func(tx *store.Tx) error {
		serial, err := tx.Next(store.Objects)
		rec.Ledger = trust.Ledger(serial)
		tx.Put(store.Objects, Key(name), codec.Encode(rec))
		return cmp.Or(err, CheckNew(tx, name, address))
	})
}

// PinnedKeyring returns a remote's keyring as far as that has been fetched.
func PinnedKeyring(k *work.Attempt, r *Remote) (*vault.Keyring, error) {
	keyring, err := k.Get(store.Objects, r.Ledger.Key(KeyringTable, nil))
	if err != nil {
		return nil, err
	}
	at, err := vault.NewVerifier(vault.Pin{Sequence: r.Sequence, Event: r.Event, Keyring: keyring})
	if err != nil {
		return nil, store.Corrupt("the pin of remote %q: %v", r.Name, err)
	}
	return at.Keyring(), nil
}
