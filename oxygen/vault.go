package oxygen

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Vault is where a remote's members and roles are managed. It holds nothing
// open, and each call fetches first.
type Vault struct {
	// ws is nil unless the vault is one of a repository's remotes.
	ws      *Workspace
	remote  string
	address vault.Address
	keys    *keychain.Chain
	core    *work.Repo
	// options are OpenVault's.
	options Options
}

// Vault returns a remote, by name or address. "" is the only one, or else [DefaultRemote].
func (w *Workspace) Vault(ctx context.Context, remote string) (*Vault, error) {
	return work.Query(ctx, w.space, func(k *work.Attempt) (*Vault, error) {
		remotes, err := tracking.Remotes(k)
		if err != nil {
			return nil, err
		}
		if address, err := vault.ParseAddress(remote); err == nil {
			same := func(r *tracking.Remote) bool {
				return r.Location == address.Location && cmp.Or(address.Vault, r.Vault) == r.Vault
			}
			if i := slices.IndexFunc(remotes, same); i >= 0 && identity.CheckAgentName(remote) != nil {
				remote = remotes[i].Name
			}
		}
		rec, err := tracking.Named(k, remote)
		if errors.Is(err, ErrNotFound) && w.space.AgentKey != nil {
			// So that no caller goes on to OpenVault, with its owner's keys.
			return nil, errkind.New(ErrRefused, "an agent uses only its repository's remotes: %v", err)
		} else if err != nil {
			return nil, err
		}
		return w.vaultOf(rec), nil
	})
}

func (w *Workspace) vaultOf(rec *tracking.Remote) *Vault {
	return &Vault{ws: w, remote: rec.Name, address: rec.Address(), keys: w.space.Keys, core: w.space.Repo}
}

// OpenVault returns the vault at an address, with no repository: one that only
// git uses, for instance. If it holds an Oxygen repository, each call copies that
// into Options.Home for as long as it takes, so prefer [Workspace.Vault].
func OpenVault(ctx context.Context, url string, options Options) (*Vault, error) {
	address, err := vault.Resolve(ctx, options.Home, url)
	if err != nil {
		return nil, replica.VaultError(err)
	}
	return &Vault{address: address, keys: options.keys(), core: repoAt("", options), options: options}, nil
}

// URL returns the vault's whole address.
func (v *Vault) URL() string { return v.address.String() }

func (v *Vault) inAgent() bool { return v.ws != nil && v.ws.space.AgentKey != nil }

func (v *Vault) personOnly(action string) error {
	if v.inAgent() {
		return v.ws.space.PersonOnly(action)
	}
	return nil
}

// An access is a vault while it is open.
type access struct {
	*Vault
	caller context.Context
	open   *vault.Vault
	// ledger is nil if the vault holds no Oxygen repository, and so no identities and no policy.
	ledger *replica.Ledger
}

// ctx is the caller's, which the ledger extends once it has taken an event.
func (a *access) ctx() context.Context {
	if a.ledger != nil {
		return a.ledger.Ctx
	}
	return a.caller
}

// visit runs fn on the vault, replayed to its end. A nil key is the workspace's or the device's.
func visit[T any](ctx context.Context, v *Vault, key vault.Key, fn func(*access) (T, error)) (result T, err error) {
	onLedger := func(l *replica.Ledger) (T, error) {
		if err := l.Replay(); err != nil {
			return result, err
		}
		return fn(&access{v, ctx, l.Vault, l})
	}
	if v.ws != nil && key == nil {
		return replica.With(ctx, v.ws.space, v.remote, onLedger)
	}
	defer func() { err = v.advise(err) }()
	if v.ws != nil {
		l, release, err := replica.Open(ctx, v.ws.space, v.remote, key)
		if err != nil {
			return result, err
		}
		defer release()
		return onLedger(l)
	}
	if key == nil {
		if key, err = replica.DeviceKey(v.keys); err != nil {
			return result, err
		}
	}
	open, err := v.openPlain(ctx, key)
	if err != nil {
		return result, err
	}
	errRepository := errors.New("the vault holds a repository")
	err = open.Replay(ctx, func(e *vault.Event) error {
		if beginsRepository(e) {
			return errRepository
		}
		return nil
	})
	if err == nil {
		return fn(&access{v, ctx, open, nil})
	} else if !errors.Is(err, errRepository) {
		return result, err
	}
	// Which identities and policies count depends on every push, so nothing less than a clone can tell.
	if v.core.Home == "" {
		return result, errkind.New(ErrInvalid, "%s holds an Oxygen repository: clone it, or set Options.Home", v.address.Location)
	}
	dir, err := copyDir(v.core.Home)
	if err != nil {
		return result, err
	}
	defer dir.Remove() //nolint:errcheck // the next copy tries again
	l, release, err := v.copyInto(ctx, dir.Path, key)
	if err != nil {
		return result, err
	}
	defer release()
	return onLedger(l)
}

// advise is [replica.VaultError], but for the step that needs a remote to remove.
func (v *Vault) advise(err error) error {
	if home := v.core.Home; v.ws == nil && home != "" && errors.Is(err, vault.ErrTampered) && !errors.Is(err, vault.ErrChunkLost) && !errors.Is(errkind.Of(err), ErrUnverified) {
		return errkind.New(ErrUnverified, "%w; if you know that the store was restored from a backup, delete %s and, in each git repository, .git/oxy-remote",
			err, filepath.Join(vault.MarksDir(home), v.address.Vault.String()))
	}
	return replica.VaultError(err)
}

// copyDir makes a private place for secrets, and removes any that a killed command has left.
func copyDir(home identity.Home) (*tempdir.Dir, error) {
	tempdir.Sweep(string(home), "copy-")
	return tempdir.Make(string(home), "copy-")
}

func beginsRepository(e *vault.Event) bool {
	if e.Sequence != 1 {
		return false
	}
	header, err := transfer.ParseHeader(e.Data)
	return err == nil && header.Genesis != nil
}

// copyInto makes a clone that has no working files, and opens its remote.
func (v *Vault) copyInto(ctx context.Context, dir string, key vault.Key) (_ *replica.Ledger, release func(), err error) {
	if err := replica.NewCloning(ctx, repoAt(dir, v.options)).Fetch(v.address, key); err != nil {
		return nil, nil, err
	}
	repo, err := Open(ctx, dir, v.options)
	if err != nil {
		return nil, nil, err
	}
	repo.space.Keys = v.keys
	l, unlock, err := replica.Open(ctx, repo.space, DefaultRemote, key)
	if err != nil {
		return nil, nil, errors.Join(err, repo.Close())
	}
	return l, func() { unlock(); repo.Close() }, nil
}

func (v *Vault) openPlain(ctx context.Context, key vault.Key) (*vault.Vault, error) {
	storage, err := replica.StoreAt(ctx, v.core, v.address)
	if err != nil {
		return nil, err
	}
	return vault.Open(ctx, storage, v.address, vault.Options{Device: key, Home: v.core.Home})
}

// A VaultStatus says who is in a vault.
type VaultStatus struct {
	// Remote is empty without a repository.
	Remote string `json:"remote"`
	// URL is the vault's whole address.
	URL string `json:"url"`
	// Events counts those in its ledger.
	Events uint64 `json:"events"`
	// Epoch is the current one.
	Epoch uint32 `json:"epoch"`
	// Epochs lists the current one and all before it.
	Epochs []vault.Epoch `json:"epochs"`
	// Key is the member that asked.
	Key identity.KeyID `json:"key"`
	// People are those who have a member.
	People []VaultPerson `json:"people"`
	// Members are the keys that can read the vault.
	Members []vault.Member `json:"members"`
	// Revoked lists the keys that were removed.
	Revoked []identity.KeyID `json:"revoked"`
	// Barred lists members that are revoked here. Nothing is encrypted until they are removed.
	Barred []identity.KeyID `json:"barred"`
}

// A VaultPerson is someone whose keys are members.
type VaultPerson struct {
	vault.Person
	// Name is their own word: that of their identity, or else the label of a device.
	Name string `json:"name"`
	// Email is that of their identity, if there is one.
	Email string `json:"email"`
}

// VaultStatusOptions adjust [Vault.Status].
type VaultStatusOptions struct {
	// Check reads and verifies every event and chunk, on a hub too.
	Check bool
}

// Status lists the people and keys in the vault. In a directory it also verifies the
// old events again, and that their chunks are there, which no fetch does.
func (v *Vault) Status(ctx context.Context, options VaultStatusOptions) (VaultStatus, error) {
	return visit(ctx, v, nil, func(a *access) (VaultStatus, error) {
		if options.Check || !a.address.IsURL() {
			if err := a.open.Check(ctx, vault.CheckOptions{Chunks: options.Check}); err != nil {
				return VaultStatus{}, err
			}
		}
		return a.status()
	})
}

func (a *access) status() (VaultStatus, error) {
	ring := a.open.Keyring()
	me, err := a.open.Member()
	if err != nil {
		return VaultStatus{}, err
	}
	barred, err := a.open.Barred(a.ctx())
	if err != nil {
		return VaultStatus{}, err
	}
	people, err := a.identities()
	return VaultStatus{
		Remote: a.remote, URL: a.URL(), Events: a.open.Pin().Sequence, Epoch: ring.Epoch, Epochs: a.open.Epochs(), Key: me.Key,
		People: namePeople(ring, people), Members: ring.Members, Revoked: append([]identity.KeyID{}, ring.Revoked...), Barred: replica.KeysOf(barred),
	}, err
}

// identities returns the ledger's, which are none without a repository.
func (a *access) identities() (*identity.Directory, error) {
	if a.ledger == nil {
		return identity.NewDirectory(a.address.Repo), nil
	}
	return work.Query(a.ctx(), a.ledger.Space, func(k *work.Attempt) (*identity.Directory, error) {
		view, err := a.ledger.Remote.Ledger.View(k.Batch)
		if err != nil {
			return nil, err
		}
		return view.People, nil
	})
}

func namePeople(ring *vault.Keyring, people *identity.Directory) []VaultPerson {
	return lists.Map(ring.People, func(p vault.Person) VaultPerson {
		named := VaultPerson{Person: p}
		if people != nil {
			known, _ := people.Person(p.ID)
			named.Name, named.Email = known.Name, known.Email
		}
		for _, m := range ring.Members {
			if m.Person == p.ID && !m.Delegated {
				named.Name = cmp.Or(named.Name, m.Label)
			}
		}
		return named
	})
}
