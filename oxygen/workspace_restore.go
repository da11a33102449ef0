package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// RestoreAgentOptions adjust [Repo.RestoreAgent].
type RestoreAgentOptions struct {
	// Bookmark chooses among the dropped sessions of one name. The default is the last to be dropped.
	Bookmark string
}

// RestoreAgent brings back the latest dropped session of a name: its
// bookmark, its log, its uncommitted files and its leftovers. It also gives an
// archived session its directory back.
func (r *Repo) RestoreAgent(ctx context.Context, name string, options RestoreAgentOptions) (*Session, error) {
	if err := lifecycle.CheckName(name); err != nil {
		return nil, err
	}
	if archived, err := r.isArchived(ctx, name); err != nil {
		return nil, err
	} else if archived && options.Bookmark == "" {
		return r.Agent(ctx, name)
	}
	pick := func(d *work.Dropped) bool {
		return d.Workspace.IsAgent() && (options.Bookmark == "" || d.Workspace.Bookmark == options.Bookmark)
	}
	if err := lifecycle.Restore(ctx, r.space, name, pick, oplog.Operation{Description: "restore agent " + name}); err != nil {
		return nil, err
	}
	ctx, stop := grace.Extend(ctx)
	defer stop()
	return r.Agent(ctx, name)
}
