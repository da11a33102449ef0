package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// DefaultRemote is the name that [Repo.InitVault] and [Clone] give a remote.
const DefaultRemote = "origin"

// A Remote is a vault that the repository shares its work through.
type Remote struct {
	// Name is what this repository calls it.
	Name string `json:"name"`
	// URL is what [Clone] and [Repo.AddRemote] take.
	URL string `json:"url"`
	// Events counts those of its ledger that have been verified here.
	Events uint64 `json:"events"`
}

// A remoteRecord is no part of any operation, so undo never rewinds it. Its
// ledger's tables are written only under the ledger's lock.
type remoteRecord struct {
	Name     string          `cbor:"0,keyasint"`
	Ledger   trust.Ledger    `cbor:"1,keyasint"`
	Location string          `cbor:"2,keyasint"`
	Repo     identity.RepoID `cbor:"3,keyasint"`
	Vault    identity.ID     `cbor:"4,keyasint"`
	// Sequence and Event are the pin. Its keyring is in keyringTable, since that seldom changes.
	Sequence uint64      `cbor:"5,keyasint,omitempty"`
	Event    identity.ID `cbor:"6,keyasint,omitzero"`
	// Clock is the time of the last event by a person whom policy lists.
	Clock identity.Time `cbor:"7,keyasint,omitempty"`
	Hub   string        `cbor:"8,keyasint,omitempty"`
}

func remoteKey(name string) []byte { return append([]byte{'R'}, name...) }

func (r *remoteRecord) address() vault.Address {
	return vault.Address{Location: r.Location, Repo: r.Repo, Vault: r.Vault, Hub: r.Hub}
}

func (r *remoteRecord) describe() Remote { return Remote{r.Name, r.address().String(), r.Sequence} }

func loadRemotes(tx *store.Tx) (remotes []*remoteRecord, err error) {
	err = history.Scan(tx, store.Objects, remoteKey(""), func(_ string, r *remoteRecord) { remotes = append(remotes, r) })
	return remotes, err
}

func (k *work) remotes() (remotes []*remoteRecord, err error) {
	err = k.View(func(tx *store.Tx) (err error) {
		remotes, err = loadRemotes(tx)
		return err
	})
	return remotes, err
}

// findRemote returns the remote of that name or, for none, the only one or else the default.
func findRemote(tx *store.Tx, name string) (*remoteRecord, error) {
	remotes, err := loadRemotes(tx)
	i := slices.IndexFunc(remotes, func(r *remoteRecord) bool { return r.Name == cmp.Or(name, DefaultRemote) })
	switch {
	case err != nil:
		return nil, err
	case i >= 0:
		return remotes[i], nil
	case len(remotes) == 0:
		return nil, errorf(ErrNotFound, "there is no remote yet: `oxy vault init DIR` makes one, and `oxy remote add NAME URL` adds one that exists")
	case name != "":
		return nil, errorf(ErrNotFound, "there is no remote %q: `oxy remote list` shows them", name)
	case len(remotes) > 1:
		return nil, errorf(ErrInvalid, "there are several remotes, and none is called %q: name one with --remote", DefaultRemote)
	}
	return remotes[0], nil
}

// Remotes lists the remotes by name. It does not contact them.
func (w *Workspace) Remotes(ctx context.Context) ([]Remote, error) {
	return query(ctx, w, func(k *work) ([]Remote, error) {
		remotes, err := k.remotes()
		return convert(remotes, (*remoteRecord).describe), err
	})
}

// InitVaultOptions describe a new vault.
type InitVaultOptions struct {
	// Remote is its name here. The default is DefaultRemote.
	Remote string
}

// InitVault makes an encrypted remote in an empty directory or at a URL, and adds it. This
// device is its first member, and the owner its admin. [Workspace.Push] then fills it.
func (r *Repo) InitVault(ctx context.Context, location string, options InitVaultOptions) (Remote, error) {
	if err := r.personOnly("make a vault"); err != nil {
		return Remote{}, err
	}
	name := cmp.Or(options.Remote, DefaultRemote)
	address, err := vault.ParseAddress(location)
	if err != nil {
		return Remote{}, vaultError(err)
	}
	if address.Vault != (identity.ID{}) {
		return Remote{}, errorf(ErrInvalid, "that is the address of a vault that exists: `oxy remote add` adds it")
	}
	if _, inside := r.relative(address.Location); inside && !address.IsURL() {
		return Remote{}, errorf(ErrInvalid, "%s lies among the working files, and would be committed: choose a directory outside %s", address.Location, r.dir)
	}
	create, err := query(ctx, r.Workspace, func(k *work) (vault.CreateOptions, error) {
		if err := k.View(func(tx *store.Tx) error { return checkNewRemote(tx, name, address) }); err != nil {
			return vault.CreateOptions{}, err
		}
		return k.vaultFounding()
	})
	if err != nil {
		return Remote{}, err
	}
	remotes, err := r.Remotes(ctx)
	if err != nil {
		return Remote{}, err
	}
	// A crash may have come between making the vault and adding it.
	create.Resume = !slices.ContainsFunc(remotes, func(known Remote) bool { return strings.HasPrefix(known.URL, address.Location+"#") })
	address.Repo = create.Repo
	storage, err := r.core.storeAt(ctx, address)
	if err != nil {
		return Remote{}, err
	}
	v, err := vault.Create(ctx, storage, address.Location, create)
	if err != nil {
		return Remote{}, vaultError(err)
	}
	if _, err := r.core.addRemote(ctx, name, v.Address()); err != nil {
		return Remote{}, fmt.Errorf("the vault is made, and `oxy remote add NAME %s` adds it: %w", shellword.Quote(v.Address().String()), err)
	}
	return withLedger(ctx, r.Workspace, name, func(l *ledger) (Remote, error) {
		err := l.replay()
		return l.remote.describe(), err
	})
}

// vaultFounding describes a vault whose first event has the genesis record and the first identity.
// Later statements go with a push, each in its place among the moves.
func (k *work) vaultFounding() (o vault.CreateOptions, err error) {
	by, err := k.act(k.ownerKey, anyScope)
	if err != nil {
		return o, err
	}
	genesis, err := trust.LoadGenesis(k)
	if err != nil {
		return o, err
	}
	view, err := k.present()
	if err != nil {
		return o, err
	}
	statements, err := view.Beyond(k.Batch, trust.Begin(genesis))
	if err != nil {
		return o, err
	}
	header := transfer.Header{Time: k.now, Genesis: genesis.Data, Trunk: k.meta.Trunk, Records: statements[0].Records}
	o = vault.CreateOptions{Owner: by.Signer, Person: by.Person, Label: by.Label, Repo: genesis.Repo, Data: header.Encode(), Home: k.ws.core.home}
	o.Device, err = k.ws.memberKey()
	return o, err
}

// AddRemoteOptions adjust [Repo.AddRemote].
type AddRemoteOptions struct {
	// Restored accepts a store that holds fewer events than these keys have seen, as one does that was
	// restored from a backup. Whoever was removed since is then a member again.
	Restored bool
}

// AddRemote names a vault of this repository. It does not contact it.
func (r *Repo) AddRemote(ctx context.Context, name, url string, options AddRemoteOptions) (Remote, error) {
	if err := r.personOnly("add remotes"); err != nil {
		return Remote{}, err
	}
	address, err := vault.Resolve(ctx, r.core.home, url)
	if err != nil {
		return Remote{}, vaultError(err)
	}
	genesis, err := query(ctx, r.Workspace, func(k *work) (identity.RepoID, error) {
		view, err := k.present()
		if err != nil {
			return identity.RepoID{}, err
		}
		return view.Policy.Repo, nil
	})
	if err != nil {
		return Remote{}, err
	} else if genesis != address.Repo {
		return Remote{}, errorf(ErrInvalid, "%s is a vault of another repository: `oxy clone` gets that one", address.Location)
	}
	rec, err := r.core.addRemote(ctx, name, address)
	if err == nil && options.Restored {
		err = vault.Forget(ctx, r.core.home, address)
	}
	return rec.describe(), err
}

func checkNewRemote(tx *store.Tx, name string, address vault.Address) error {
	if err := identity.CheckAgentName(name); err != nil {
		return errorf(ErrInvalid, "%q cannot name a remote: use letters, digits, '.', '_' and '-'", name)
	}
	remotes, err := loadRemotes(tx)
	for _, r := range remotes {
		if r.Name == name {
			return errorf(ErrExists, "remote %q already exists: choose another name, or remove it first", name)
		} else if r.Vault == address.Vault {
			return errorf(ErrExists, "that vault is already remote %q: if it has moved, remove that and add it again", r.Name)
		}
	}
	return err
}

func (c *core) addRemote(ctx context.Context, name string, address vault.Address) (*remoteRecord, error) {
	rec := &remoteRecord{Name: name, Location: address.Location, Repo: address.Repo, Vault: address.Vault, Hub: address.Hub}
	b := c.db.Begin(ctx)
	defer b.Close()
	return rec, b.Commit(func(tx *store.Tx) error {
		serial, err := tx.Next(store.Objects)
		rec.Ledger = trust.Ledger(serial)
		tx.Put(store.Objects, remoteKey(name), codec.Encode(rec))
		return cmp.Or(err, checkNewRemote(tx, name, address))
	})
}

// RemoveRemote forgets a remote and its bookmarks. The vault, and all that was merged from it, stay.
func (r *Repo) RemoveRemote(ctx context.Context, name string) error {
	if err := r.personOnly("remove remotes"); err != nil {
		return err
	} else if name == "" {
		return errorf(ErrInvalid, "name the remote to remove")
	}
	b := r.core.db.Begin(ctx)
	defer b.Close()
	// Its ledger's tables stay: Verify judges the moves that came from it by them.
	return b.Commit(func(tx *store.Tx) error {
		_, err := findRemote(tx, name)
		tx.Delete(store.Objects, remoteKey(name))
		return err
	})
}

// storeAt returns the storage at an address.
func (c *core) storeAt(ctx context.Context, address vault.Address) (vault.Store, error) {
	var onHub vault.Opener
	if c.hub != nil {
		onHub = c.hub.OpenStore
	}
	storage, err := vault.StoreAt(ctx, address, c.openStore, onHub)
	return storage, vaultError(err)
}

// deviceMemberKey returns the device key, as a vault needs it.
func deviceMemberKey(keys *keychain.Chain) (vault.Key, error) {
	return (&Workspace{keys: keys}).memberKey()
}

// memberKey returns the key that reads and signs a ledger: the device's or, in an agent's workspace, only the agent's.
func (w *Workspace) memberKey() (vault.Key, error) {
	load := w.agentKey
	if load == nil {
		load = w.keys.DeviceKey
	}
	signer, err := load()
	if errors.Is(err, identity.ErrNoKey) && w.agentKey == nil {
		return nil, vaultError(vault.ErrNotMember)
	} else if err != nil {
		return nil, err
	}
	key, ok := signer.(vault.Key)
	if !ok {
		return nil, errorf(ErrRefused, "a remote needs a device key that is a vault.Key: set Options.Home or Options.Device")
	}
	return key, nil
}

// vaultError gives the vault's errors their kinds, and says what to do next.
func vaultError(err error) error {
	if hasKind(err) || err == nil { // only the outermost has had its advice
		return err
	}
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch {
	case is(transparency.ErrUnverified):
		return withKind(ErrUnverified, err)
	case is(hub.ErrRefused):
		return withKind(ErrRefused, err)
	case is(hub.ErrInvalid):
		return withKind(ErrInvalid, err)
	case is(vault.ErrChunkLost):
		return errorf(ErrUnverified, "%w; if the store cannot bring it back, `oxy vault repair` shows an admin the way past it", err)
	case is(vault.ErrTampered):
		return errorf(ErrUnverified, "%w; if you know that the store was restored from a backup, remove the remote and add it again with --restored", err)
	case is(vault.ErrAbandoned):
		return errorf(ErrUnverified, "%w: remove the remote, and add it again", err)
	case is(vault.ErrNotMember):
		return errorf(ErrRefused, "%w: `oxy vault device request URL` asks to join, and an admin then runs `oxy vault device add`", err)
	case is(vault.ErrNotAllowed):
		return withKind(ErrRefused, err)
	case is(vault.ErrUnpinned):
		return errorf(ErrInvalid, "%w, as `oxy remote list` shows it in any clone", err)
	case is(vault.ErrInvalid):
		return withKind(ErrInvalid, err)
	case is(vault.ErrExists):
		return withKind(ErrExists, err)
	case is(vault.ErrNoVault):
		return withKind(ErrNotFound, err)
	}
	if _, bad := errors.AsType[*vault.BadWrapError](err); bad {
		return errorf(ErrUnverified, "%w (`oxy vault rotate`, `oxy vault repair`)", err)
	}
	return keychain.SigningError(err)
}
