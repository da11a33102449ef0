// Package gitremote keeps an ordinary git repository in a vault. It is the
// engine of git-remote-oxy, runs git's plumbing, and never prints or prompts.
//
// [Open] a remote, and then [Remote.List] its refs, [Remote.Fetch] their
// objects, or [Remote.Push]. Each push is one event of kind
// [vault.KindGitRefs]; events of other kinds are left alone.
//
// The encoding is versioned and stays readable; docs/git-remote.md lists it.
package gitremote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// Errors of a whole call. Test for them, and for package vault's, with [errors.Is].
var (
	// ErrShallow refuses a push from a repository that lacks history.
	ErrShallow = errors.New("a shallow repository cannot push to a vault, which needs the whole history: run `git fetch --unshallow` from where it was cloned")
	// ErrObjectFormat means that one side uses SHA-1, and the other SHA-256.
	ErrObjectFormat = errors.New("the repository and the vault name objects by different hashes")
	// ErrIncomplete means that the vault's pushes do not hold all that a ref reaches.
	ErrIncomplete = errors.New("cannot get all objects")
	// ErrNoRepository means that [Options.GitDir] is needed.
	ErrNoRepository = errors.New("this needs a git repository")
)

// Options say who opens a remote, and for which repository.
type Options struct {
	// GitDir is the repository's git directory. Without it a remote can only list.
	GitDir string
	// Home holds the device key, and remembers how far each vault was seen.
	Home identity.Home
	// OpenStore, if set, returns the storage at an address, or nil for a directory.
	OpenStore vault.Opener
	// Founder lets a push create the vault, if Home knows none at a bare location
	// and that is a URL, or an absent or empty directory. It is called just before, and may
	// make Home's keys. Device, Person and Home are filled in afterwards.
	Founder func() (vault.CreateOptions, error)
	// Progress, if set, is told how a transfer goes.
	Progress func(Progress)
	// Void, if set, is told of each push in the ledger that counts for nothing.
	// The header's Void says why.
	Void func(vault.Header)
}

// Progress counts the bytes of packs. Total is zero while it is unknown.
type Progress struct {
	// Sending is set for a push.
	Sending bool
	// Done of Total bytes have been moved.
	Done, Total int64
}

// A Remote is one repository's view of a vault. It is not safe for concurrent
// use, but any number of them may share a repository.
type Remote struct {
	options Options
	address vault.Address
	store   vault.Store
	local   *local       // nil without a repository
	vault   *vault.Vault // nil until a push creates it
	state   *state
	cache   *cache
	// unsaved is set while the state is ahead of the cache's.
	unsaved bool
	// behind is set if the state has missed this remote's own push.
	behind bool
	// kept are the .keep files of the packs that were fetched.
	kept []string
}

// Open opens the vault at an address, or at a bare location that Home knows.
func Open(ctx context.Context, location string, options Options) (_ *Remote, err error) {
	r := &Remote{options: options, state: newState()}
	if options.GitDir != "" {
		if r.local, err = openLocal(ctx, options.GitDir); err != nil {
			return nil, err
		}
	}
	if r.address, err = vault.ParseAddress(location); err != nil {
		return nil, err
	}
	// To look before resolving lets two first pushes of one user find each other.
	vacant := options.Founder != nil && isVacant(r.address)
	address, err := vault.Resolve(ctx, options.Home, location)
	if errors.Is(err, vault.ErrUnpinned) && vacant {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if r.store, err = vault.StoreAt(ctx, address, options.OpenStore); err != nil {
		return nil, err
	}
	if err := r.open(ctx, address); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func isVacant(address vault.Address) bool {
	entries, err := os.ReadDir(address.Location)
	// A hub itself refuses a name that this device already has.
	return address.IsURL() || len(entries) == 0 && (err == nil || errors.Is(err, os.ErrNotExist))
}

func (r *Remote) open(ctx context.Context, address vault.Address) error {
	device, err := r.options.Home.Device()
	if errors.Is(err, identity.ErrNoKey) {
		return fmt.Errorf("%w: there are no keys in %s", vault.ErrNotMember, r.options.Home)
	} else if err != nil {
		return err
	}
	if r.address = address; r.local != nil {
		if r.cache, err = openCache(filepath.Join(r.local.common, cacheDir, address.Vault.String())); err != nil {
			return err
		}
	}
	r.state, r.behind = r.cache.load(), false
	r.vault, err = vault.Open(ctx, r.store, address, vault.Options{Device: device, Pin: r.state.Pin, Home: r.options.Home})
	return err
}

func (r *Remote) create(ctx context.Context) error {
	founder, err := r.options.Founder()
	if err != nil {
		return err
	}
	founder.Home = r.options.Home
	if founder.Device, err = founder.Home.Device(); err != nil {
		return err
	}
	if founder.Person, err = founder.Home.Person(); err != nil {
		return err
	}
	if r.store, err = vault.StoreAt(ctx, r.address, r.options.OpenStore); err != nil {
		return err
	}
	made, err := vault.Create(ctx, r.store, r.address.Location, founder)
	if err != nil {
		return err
	}
	return r.open(ctx, made.Address())
}

// Address returns what a member needs to open the vault. Before a push has
// created that, it is the bare location.
func (r *Remote) Address() vault.Address { return r.address }

// Close lets `git gc` at the packs that were fetched. Point refs at them first.
func (r *Remote) Close() error {
	err := r.cache.close()
	for _, keep := range r.kept {
		if failure := os.Remove(keep); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	r.cache, r.kept = nil, nil
	return err
}

// A Listing is what a vault holds for git. Its names are valid for git, and safe to print.
type Listing struct {
	// Format is "sha1" or "sha256", or empty while there is no ref.
	Format string `json:"format"`
	// Head is the default branch, or empty.
	Head string `json:"head"`
	// Refs are in order of name. As in git's own listings, an annotated tag may be followed
	// by its name and "^{}", with the object that it leads to.
	Refs []Ref `json:"refs"`
}

// A Ref is a name, and an object's ID in hex.
type Ref struct {
	// Name is in full, such as "refs/heads/main".
	Name string `json:"name"`
	ID   string `json:"id"`
}

// ListOptions say what a listing is for.
type ListOptions struct {
	// ForPush fails unless this key and this repository can push. It accepts a
	// vault that is yet to be created, and always gives a Format.
	ForPush bool
}

// List verifies what is new in the ledger, and returns the refs.
func (r *Remote) List(ctx context.Context, options ListOptions) (Listing, error) {
	if r.vault == nil && !options.ForPush && r.address.IsURL() {
		return Listing{}, fmt.Errorf("%s: %w", r.address.Location, vault.ErrUnpinned)
	} else if r.vault == nil && !options.ForPush {
		return Listing{}, fmt.Errorf("%w at %s: check the path, and that its drive is mounted", vault.ErrNoVault, r.address.Location)
	}
	if err := r.replay(ctx); err != nil {
		return Listing{}, err
	}
	listing := Listing{Format: r.state.Format, Head: r.state.Head}
	if options.ForPush {
		if err := r.checkCanPush(); err != nil {
			return Listing{}, err
		}
		listing.Format = r.local.Format
	} else if err := r.mending(ctx, func() error { return r.peelTags(ctx) }); err != nil {
		return Listing{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.state.Refs)) {
		id := r.state.Refs[name].ID.String()
		listing.Refs = append(listing.Refs, Ref{name, id})
		if target := r.state.Peeled[id]; target != "" && !options.ForPush && strings.HasPrefix(name, tagPrefix) {
			listing.Refs = append(listing.Refs, Ref{name + peeledSuffix, target.String()})
		}
	}
	return listing, nil
}

func (r *Remote) checkFormat() error {
	if r.local == nil {
		return ErrNoRepository
	}
	if r.state.Format != "" && r.state.Format != r.local.Format {
		return fmt.Errorf("%w: %s here, and %s there", ErrObjectFormat, strings.ToUpper(r.local.Format), strings.ToUpper(r.state.Format))
	}
	return nil
}
