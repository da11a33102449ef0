package gitremote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/vault"
)

// A FetchResult describes what a fetch has stored.
type FetchResult struct {
	// Keep is the .keep file of one of the packs, or empty. [Remote.Close] removes them all.
	Keep string `json:"keep"`
}

// FetchOptions adjust [Remote.Fetch]. There are none yet.
type FetchOptions struct{}

// Fetch stores the objects with these IDs, in hex, and all that they reach. Each
// must be a ref's, as of the last [Remote.List]. Git checks every object, and
// that none is missing. No ref moves.
func (r *Remote) Fetch(ctx context.Context, ids []string, _ FetchOptions) (result FetchResult, err error) {
	if r.local != nil && r.local.Format != r.state.Format {
		// A clone takes its format from the listing.
		if r.local, err = openLocal(ctx, r.options.GitDir); err != nil {
			return result, err
		}
	}
	if err := r.checkFormat(); err != nil || len(ids) == 0 {
		return result, err
	}
	f := &fetcher{Remote: r, stored: map[uint64]bool{}}
	if err := f.resolve(ids); err != nil {
		return result, err
	}
	if err := r.mending(ctx, func() error { return f.fetch(ctx) }); err != nil {
		return result, err
	}
	if len(r.kept) > 0 {
		result.Keep = r.kept[0]
	}
	return result, nil
}

// A fetcher is one call of [Remote.Fetch].
type fetcher struct {
	*Remote
	wants []git.ID
	// from has a push that gives each of the wants.
	from map[git.ID]uint64
	// checks are the options with which git takes in a pack.
	checks []string
	stored map[uint64]bool
	loose  int // objects that were stored each in a file
	meter  meter
	// whole is set once git has found that a pack needs nothing outside itself.
	whole bool
}

// A parcel is a push whose pack is to be stored.
type parcel struct {
	sequence uint64
	signer   identity.KeyID
	objects  uint32
	size     int64
}

func (f *fetcher) resolve(ids []string) error {
	f.from = map[git.ID]uint64{}
	for _, t := range f.state.Refs {
		f.from[t.ID] = max(f.from[t.ID], t.Push)
	}
	for _, text := range ids {
		id, err := git.ParseID(text)
		if err != nil || f.from[id] == 0 {
			return invalidf("no ref of the vault is at %+.80q: fetch a branch or a tag that leads to it", text)
		}
		f.wants = append(f.wants, id)
	}
	f.wants = lists.Set(f.wants)
	return nil
}

func (f *fetcher) fetch(ctx context.Context) error {
	// Fetches take turns, since they share the partial downloads.
	held, err := lock.Acquire(ctx, f.cache.path("lock"), lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	if f.checks, err = f.local.fsckOptions(ctx); err != nil {
		return err
	}
	if err = f.quickly(ctx); isBadData(err) {
		err = f.thoroughly(ctx)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(f.cache.path(partialDir))
}

// isBadData tells what a member may have pushed from what the store or this machine did.
func isBadData(err error) bool {
	return git.ExitCode(err) > 0 || errors.Is(err, vault.ErrUnreadable) || errors.Is(err, errBadPack)
}

// quickly assumes that an object in the repository comes with all that it reaches.
func (f *fetcher) quickly(ctx context.Context) error {
	finder, err := f.local.finder(ctx)
	if err != nil {
		return err
	}
	defer finder.Stop()
	parcels, err := f.plan(finder.hasAll)
	if err != nil {
		return err
	}
	for _, batch := range batches(parcels) {
		if err := f.storeBatch(ctx, batch, len(parcels) == 1); err != nil {
			return err
		}
	}
	if f.whole {
		if found, err := finder.hasAll(f.wants); found || err != nil {
			return err
		}
	}
	return f.finish(ctx)
}

// thoroughly relies only on what the repository's refs reach: `git gc`, or a
// fetch that was cut off, may have left half of anything else. It passes over a
// bad pack, which matters only if the wants are incomplete without it.
func (f *fetcher) thoroughly(ctx context.Context) error {
	reached := map[git.ID]bool{}
	hasAll := func(ids []git.ID) (bool, error) {
		all := true
		for _, id := range ids {
			if !reached[id] {
				reached[id], all = false, false
			}
		}
		return all, nil
	}
	// A plan from nothing notes the only objects that matter.
	if _, err := f.plan(hasAll); err != nil {
		return err
	}
	list := command(nil, nil, "rev-list", "--all", "--objects", "--no-object-names", "--filter=tree:0")
	err := f.local.eachLine(ctx, list, func(line string) error {
		id, err := git.ParseID(line)
		if _, matters := reached[id]; matters {
			reached[id] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	parcels, err := f.plan(hasAll)
	if err != nil {
		return err
	}
	var cause error
	for todo := batches(parcels); len(todo) > 0; {
		batch := todo[0]
		switch err := f.storeBatch(ctx, batch, false); {
		case err != nil && !isBadData(err):
			return err
		case err != nil && len(batch) > 1:
			todo[0] = batch[len(batch)/2:]
			todo = slices.Insert(todo, 0, batch[:len(batch)/2])
			continue
		case err != nil && cause == nil:
			cause = fmt.Errorf("push %d by key %s: %w", batch[0].sequence, batch[0].signer.Short(), err)
		}
		todo = todo[1:]
	}
	if err = f.finish(ctx); isBadData(err) {
		return fmt.Errorf("%w of %s (%w): if the fault is in what was pushed, a writer can delete the ref and push it again", ErrIncomplete, f.incompleteRef(ctx), cmp.Or(cause, err))
	}
	return err
}

// plan returns the packs to store, oldest first.
func (f *fetcher) plan(hasAll func([]git.ID) (bool, error)) (parcels []parcel, err error) {
	var from []uint64
	for _, id := range f.wants {
		if found, err := hasAll([]git.ID{id}); err != nil {
			return nil, err
		} else if !found {
			from = append(from, f.from[id])
		}
	}
	f.meter = meter{report: f.options.Progress}
	err = f.cache.walk(from, func(p *push) (bool, error) {
		if found, err := hasAll(p.Tips); found || err != nil {
			return false, err
		}
		if p.Objects > 0 && !f.stored[p.Sequence] {
			parcels = append(parcels, parcel{p.Sequence, p.Signer, p.Objects, p.Pack.Size})
			f.meter.Total += p.Pack.Size
		}
		found, err := hasAll(p.Needs)
		return !found, err
	})
	slices.SortFunc(parcels, func(a, b parcel) int { return cmp.Compare(a.sequence, b.sequence) })
	return parcels, err
}

func (f *fetcher) finish(ctx context.Context) error {
	if err := f.local.checkConnected(ctx, f.wants); err != nil || f.loose < maxLoose {
		return err
	}
	return f.packLoose(ctx)
}

func (l *local) checkConnected(ctx context.Context, ids []git.ID) error {
	_, err := l.Run(ctx, command(ids, nil, "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"))
	return err
}

// incompleteRef names one of the refs that could not be fetched.
func (f *fetcher) incompleteRef(ctx context.Context) string {
	suspects := f.wants
	for len(suspects) > 1 {
		if half := len(suspects) / 2; f.local.checkConnected(ctx, suspects[:half]) != nil {
			suspects = suspects[:half]
		} else {
			suspects = suspects[half:]
		}
	}
	name := ""
	for other, t := range f.state.Refs {
		if t.ID == suspects[0] && (name == "" || other < name) {
			name = other
		}
	}
	return cmp.Or(name, suspects[0].String())
}
