package oxygen

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// CloneOptions say which keys read the remote, and act in the clone.
type CloneOptions struct {
	Options
	// Report, if it is set, gets what was learnt from the remote.
	Report *RemoteReport
}

// Clone makes a repository in dir, which must be empty or absent, and checks out its first bookmark.
// url is a vault's address, which becomes the remote DefaultRemote; or the directory of another
// repository, all of whose bookmarks are copied. Either way everything is verified first.
// A clone that fails leaves no repository, and the next try reuses what it downloaded.
func Clone(ctx context.Context, url, dir string, options CloneOptions) (*Repo, error) {
	if !strings.Contains(url, "://") {
		if _, err := os.Stat(filepath.Join(url, layout.StoreDir)); err == nil {
			return cloneInto(ctx, dir, options, func(c *replica.Cloning) error {
				source, err := Open(ctx, url, Options{Now: options.Now})
				if err != nil {
					return err
				}
				defer source.Close()
				return c.Copy(source.space, url)
			})
		}
	}
	address, err := vault.Resolve(ctx, options.Home, url)
	if err != nil {
		return nil, replica.VaultError(err)
	}
	key, err := replica.DeviceKey(options.keys())
	if err != nil {
		return nil, err
	}
	return clone(ctx, address, dir, options, key)
}

// clone is Clone of a vault, with any key that can read it.
func clone(ctx context.Context, address vault.Address, dir string, options CloneOptions, key vault.Key) (*Repo, error) {
	return cloneInto(ctx, dir, options, func(c *replica.Cloning) error { return replica.VaultError(c.Fetch(address, key)) })
}

func cloneInto(ctx context.Context, dir string, options CloneOptions, fill func(*replica.Cloning) error) (*Repo, error) {
	if options.OnlyWorkspace != (WorkspaceRef{}) {
		return nil, errkind.New(ErrRefused, "this program may open only one workspace, and so cannot clone")
	}
	entries, err := os.ReadDir(dir)
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return nil, err
	} else if len(entries) > 1 || len(entries) == 1 && entries[0].Name() != layout.StagingDir {
		return nil, errkind.New(ErrExists, "%s is not empty: clone into a new directory", dir)
	}
	if err := atomicfile.MakeDir(filepath.Join(dir, layout.StagingDir), 0o777); err != nil {
		return nil, err
	}
	if dir, err = layout.ResolveDir(dir); err != nil {
		return nil, err
	}
	staging := repoAt(filepath.Join(dir, layout.StagingDir), options.Options)
	held, err := lock.Acquire(ctx, filepath.Join(staging.Root, layout.StagingLock), lock.Exclusive)
	if err != nil {
		return nil, err
	}
	c := replica.NewCloning(ctx, staging)
	if err = fill(c); err == nil {
		err = c.Publish(dir)
	}
	kept, _ := os.ReadDir(c.Downloads()) // without them, the next try starts over
	if err != nil && len(kept) > 0 && !errors.Is(err, ErrUnverified) {
		defer held.Release()
		return nil, errors.Join(err, os.RemoveAll(staging.Path()))
	}
	held.Release()
	if cleanErr := os.RemoveAll(staging.Root); err != nil {
		if absent {
			_ = os.Remove(dir) // if something else is in it by now, it stays
		}
		return nil, errors.Join(err, cleanErr)
	}
	if options.Report != nil {
		*options.Report = remoteReport(c.Report)
	}
	ctx, stop := grace.Extend(ctx)
	defer stop()
	repo, err := Open(ctx, dir, options.Options)
	if err == nil {
		_, err = work.Update(ctx, repo.space, func(*work.Attempt) (struct{}, error) { return struct{}{}, nil })
	}
	return repo, err
}
