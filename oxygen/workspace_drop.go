package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A DropResult says what was kept of a workspace that is gone.
type DropResult struct {
	// Name is the workspace's.
	Name string `json:"name"`
	// Bookmark is the one that it was on.
	Bookmark string `json:"bookmark"`
	// Saved lists the uncommitted files that were stored.
	Saved []Path `json:"saved"`
	// Leftovers is the directory that holds what Oxygen does not store, such as
	// ignored files and nested repositories. It is empty if there was none of that.
	Leftovers string `json:"leftovers"`
}

// DropAgentOptions adjust [Repo.DropAgent]. There are none yet.
type DropAgentOptions struct{}

// DropAgent ends a session: it saves the uncommitted files, then removes the
// workspace and its bookmark. [Repo.RestoreAgent] brings all of it back. The
// agent's key stays delegated until it expires.
func (r *Repo) DropAgent(ctx context.Context, name string, _ DropAgentOptions) (DropResult, error) {
	if _, err := r.Agent(ctx, name); err != nil {
		return DropResult{}, err
	}
	return r.drop(ctx, name, oplog.Operation{Description: "drop agent " + name})
}

// RemoveWorkspaceOptions adjust [Repo.RemoveWorkspace]. There are none yet.
type RemoveWorkspaceOptions struct{}

// RemoveWorkspace removes a workspace that AddWorkspace made, after saving its
// uncommitted files. Its bookmark stays. Undo brings it back.
func (r *Repo) RemoveWorkspace(ctx context.Context, name string, _ RemoveWorkspaceOptions) (DropResult, error) {
	return r.drop(ctx, name, oplog.Operation{Description: "remove workspace " + name})
}

// drop is [lifecycle.Drop] by name.
func (r *Repo) drop(ctx context.Context, name string, op oplog.Operation, undone ...oplog.BookmarkEffect) (result DropResult, err error) {
	if err := r.space.PersonOnly("drop workspaces"); err != nil {
		return result, err
	}
	target, err := r.other(ctx, name)
	if err != nil {
		return result, err
	}
	dropped, leftovers, err := lifecycle.Drop(ctx, r.space, target, op, undone)
	if dropped == nil {
		return result, err
	}
	r.forget(target.Serial)
	return DropResult{target.Name, dropped.Workspace.Bookmark, editedPaths(dropped.Edits), leftovers}, err
}

func editedPaths(edits []checkout.Edit) []Path {
	return lists.Map(edits, func(e checkout.Edit) Path { return Path(e.Path) })
}

// other returns a workspace that this one may drop.
func (r *Repo) other(ctx context.Context, name string) (*work.Space, error) {
	return work.Query(ctx, r.space, func(k *work.Attempt) (*work.Space, error) {
		rec, err := work.LoadRecord(k, name)
		switch {
		case err != nil:
			return nil, err
		case rec == nil:
			return nil, errkind.New(ErrNotFound, "there is no workspace %q: `oxy workspace list` shows them", name)
		case rec.Name == layout.RootName:
			return nil, errkind.New(ErrInvalid, "the first workspace holds the repository, and cannot be removed")
		case rec.Serial == r.space.Serial:
			return nil, errkind.New(ErrInvalid, "a workspace cannot remove itself: do that from another")
		case rec.IsAgent():
			return r.session(rec, k.Meta).space, nil
		}
		return r.space.Repo.OpenSpace(rec, k.Meta, r.space.Keys), nil
	})
}
