package oxygen

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// AddWorkspaceOptions describe another workspace for the owner.
type AddWorkspaceOptions struct {
	// Name defaults to the last part of the directory.
	Name string
	// Bookmark defaults to the current one. If it does not exist, it starts there.
	Bookmark string
}

// AddWorkspace checks the repository out in another directory, which must be
// empty or absent, and returns it as seen from there. Workspaces may share a
// bookmark: each catches up with the other.
func (r *Repo) AddWorkspace(ctx context.Context, dir string, options AddWorkspaceOptions) (*Repo, error) {
	if err := r.space.PersonOnly("add workspaces"); err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errkind.New(ErrInvalid, "a workspace needs a directory")
	}
	dir, err := lifecycle.NewDir(r.space.Repo, dir, options.Name)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(options.Name, filepath.Base(dir))
	if err := lifecycle.CheckName(name); err != nil {
		return nil, err
	}
	if err := gitbridge.Absorb(ctx, r.space, options.Bookmark); err != nil {
		return nil, err
	}
	held, err := r.space.Repo.LockWorkspace(ctx, name)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return work.Query(ctx, r.space, func(k *work.Attempt) (*Repo, error) {
		rec := &work.Record{Name: name, Dir: dir, Bookmark: cmp.Or(options.Bookmark, k.Record.Bookmark)}
		if err := cmp.Or(lifecycle.CheckNameFree(k, name), k.MayPoint(rec.Bookmark)); err != nil {
			return nil, err
		}
		target, err := k.LoadBookmark(k, rec.Bookmark)
		if err == nil && target == nil {
			target = &oplog.Target{State: k.Current().State}
			err = k.CreateBookmark(rec.Bookmark, *target)
		}
		if err != nil {
			return nil, err
		}
		rec.State = target.State
		if err := lifecycle.Add(k, rec, "add workspace "+name); err != nil {
			return nil, err
		}
		return newRepo(r.space.Repo.OpenSpace(rec, k.Meta, r.space.Keys)), nil
	})
}

// WorkspaceInfo describes a workspace.
type WorkspaceInfo struct {
	// Name is "default" for the first.
	Name string `json:"name"`
	// Dir is absolute, or empty for a session in memory.
	Dir string `json:"dir"`
	// Bookmark is the one that it is on.
	Bookmark string `json:"bookmark"`
	// Agent says that it is a session.
	Agent bool `json:"agent"`
	// Current says that it is this one.
	Current bool `json:"current"`
}

// Workspaces lists all workspaces by name, agents' included.
func (r *Repo) Workspaces(ctx context.Context) ([]WorkspaceInfo, error) {
	return work.View(ctx, r.space, func(k *work.Attempt) ([]WorkspaceInfo, error) {
		records, err := k.Workspaces()
		return lists.Map(records, func(rec *work.Record) WorkspaceInfo {
			if rec.Serial == r.space.Serial {
				rec = k.Record // git may have switched
			}
			return WorkspaceInfo{rec.Name, r.space.Repo.DirOf(rec), rec.Bookmark, rec.IsAgent(), rec.Serial == r.space.Serial}
		}), err
	})
}
