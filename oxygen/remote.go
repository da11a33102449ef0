package oxygen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// DefaultRemote is the name that [Repo.InitVault] and [Clone] give a remote: "origin".
const DefaultRemote = tracking.DefaultName

// A Remote is a vault that the repository shares its work through.
type Remote struct {
	// Name is what this repository calls it.
	Name string `json:"name"`
	// URL is what [Clone] and [Repo.AddRemote] take.
	URL string `json:"url"`
	// Events counts those of its ledger that have been verified here.
	Events uint64 `json:"events"`
}

func describeRemote(r *tracking.Remote) Remote {
	return Remote{r.Name, r.Address().String(), r.Sequence}
}

// Remotes lists the remotes by name. It does not contact them.
func (w *Workspace) Remotes(ctx context.Context) ([]Remote, error) {
	return work.Query(ctx, w.space, func(k *work.Attempt) ([]Remote, error) {
		remotes, err := tracking.Remotes(k)
		return lists.Map(remotes, describeRemote), err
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
	if err := r.space.PersonOnly("make a vault"); err != nil {
		return Remote{}, err
	}
	name := cmp.Or(options.Remote, DefaultRemote)
	address, err := vault.ParseAddress(location)
	if err != nil {
		return Remote{}, replica.VaultError(err)
	}
	if address.Vault != (identity.ID{}) {
		return Remote{}, errkind.New(ErrInvalid, "that is the address of a vault that exists: `oxy remote add` adds it")
	}
	if _, inside := r.space.Relative(address.Location); inside && !address.IsURL() {
		return Remote{}, errkind.New(ErrInvalid, "%s lies among the working files, and would be committed: choose a directory outside %s", address.Location, r.space.Dir)
	}
	create, err := work.Query(ctx, r.space, func(k *work.Attempt) (vault.CreateOptions, error) {
		if err := k.View(func(tx *store.Tx) error { return tracking.CheckNew(tx, name, address) }); err != nil {
			return vault.CreateOptions{}, err
		}
		return vaultFounding(k)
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
	storage, err := replica.StoreAt(ctx, r.space.Repo, address)
	if err != nil {
		return Remote{}, err
	}
	v, err := vault.Create(ctx, storage, address.Location, create)
	if err != nil {
		return Remote{}, replica.VaultError(err)
	}
	ctx, stop := grace.Extend(ctx)
	defer stop()
	if _, err := tracking.Add(ctx, r.space.Repo, name, v.Address()); err != nil {
		return Remote{}, fmt.Errorf("the vault is made, and `oxy remote add NAME %s` adds it: %w", shellword.Quote(v.Address().String()), err)
	}
	return replica.With(ctx, r.space, name, func(l *replica.Ledger) (Remote, error) {
		err := l.Replay()
		return describeRemote(&l.Remote), err
	})
}

// vaultFounding describes a vault whose first event has the genesis record and the first identity.
// Later statements go with a push, each in its place among the moves.
func vaultFounding(k *work.Attempt) (o vault.CreateOptions, err error) {
	by, err := k.Act(k.OwnerKey, work.AnyScope)
	if err != nil {
		return o, err
	}
	genesis, err := trust.LoadGenesis(k)
	if err != nil {
		return o, err
	}
	view, err := k.Present()
	if err != nil {
		return o, err
	}
	statements, err := view.Beyond(k.Batch, trust.Begin(genesis))
	if err != nil {
		return o, err
	}
	header := transfer.Header{Time: k.Now, Genesis: genesis.Data, Trunk: k.Meta.Trunk, Records: statements[0].Records}
	o = vault.CreateOptions{Owner: by.Signer, Person: by.Person, Label: by.Label, Repo: genesis.Repo, Data: header.Encode(), Home: k.Space.Repo.Home}
	o.Device, err = replica.MemberKey(k.Space)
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
	if err := r.space.PersonOnly("add remotes"); err != nil {
		return Remote{}, err
	}
	address, err := vault.Resolve(ctx, r.space.Repo.Home, url)
	if err != nil {
		return Remote{}, replica.VaultError(err)
	}
	genesis, err := work.Query(ctx, r.space, func(k *work.Attempt) (identity.RepoID, error) {
		view, err := k.Present()
		if err != nil {
			return identity.RepoID{}, err
		}
		return view.Policy.Repo, nil
	})
	if err != nil {
		return Remote{}, err
	} else if genesis != address.Repo {
		return Remote{}, errkind.New(ErrInvalid, "%s is a vault of another repository: `oxy clone` gets that one", address.Location)
	}
	rec, err := tracking.Add(ctx, r.space.Repo, name, address)
	if err == nil && options.Restored {
		err = vault.Forget(ctx, r.space.Repo.Home, address)
	}
	return describeRemote(rec), err
}

// RemoveRemoteOptions adjust [Repo.RemoveRemote]. There are none yet.
type RemoveRemoteOptions struct{}

// RemoveRemote forgets a remote and its bookmarks. The vault, and all that was merged from it, stay.
func (r *Repo) RemoveRemote(ctx context.Context, name string, _ RemoveRemoteOptions) error {
	if err := r.space.PersonOnly("remove remotes"); err != nil {
		return err
	} else if name == "" {
		return errkind.New(ErrInvalid, "name the remote to remove")
	}
	b := r.space.Repo.DB.Begin(ctx)
	defer b.Close()
	// Its ledger's tables stay: Verify judges the moves that came from it by them.
	return b.Commit(func(tx *store.Tx) error {
		_, err := tracking.Find(tx, name)
		tx.Delete(store.Objects, tracking.Key(name))
		return err
	})
}

// A RemoteReport says what was learnt from a remote.
type RemoteReport struct {
	// Remote is its name.
	Remote string `json:"remote"`
	// Events counts the ledger's events that were new.
	Events int `json:"events"`
	// Changes counts the changes that they brought.
	Changes int `json:"changes"`
	// Void lists the new events that count for nothing.
	Void []VoidEvent `json:"void"`
	// Notices are about statements that did not pass between the repository and the remote, and what to do.
	Notices []string `json:"notices"`
}

// A VoidEvent is one that a member signed, and that every client skips.
type VoidEvent struct {
	// Event is its number in the ledger.
	Event uint64 `json:"event"`
	// Signer is the member that appended it.
	Signer vault.Member `json:"signer"`
	// Reason says why it counts for nothing.
	Reason string `json:"reason"`
}

func remoteReport(r replica.Report) RemoteReport {
	void := lists.Map(r.Void, func(v replica.VoidEvent) VoidEvent { return VoidEvent(v) })
	return RemoteReport{r.Remote, r.Events, r.Changes, void, append([]string{}, r.Notices...)}
}
