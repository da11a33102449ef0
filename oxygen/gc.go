package oxygen

import (
	"cmp"
	"context"
	"time"

	"github.com/oxygen-vcs/oxy/internal/upkeep"
)

// DefaultRetention is how long garbage collection keeps operations and dropped workspaces.
const DefaultRetention = 30 * 24 * time.Hour

// GCOptions say how much of the past to keep.
type GCOptions struct {
	// Keep is how long operations stay undoable, and dropped workspaces can be
	// restored. The default is DefaultRetention; anything negative keeps none.
	Keep time.Duration
}

// A GCResult counts what was dropped.
type GCResult struct {
	// Changes counts those that were deleted.
	Changes int `json:"changes"`
	// Operations counts those that can no longer be undone.
	Operations int `json:"operations"`
	// Workspaces counts the dropped ones that can no longer be restored.
	Workspaces int `json:"workspaces"`
	// BytesBefore is the store's size before.
	BytesBefore int64 `json:"bytes_before"`
	// BytesAfter is its size now.
	BytesAfter int64 `json:"bytes_after"`
	// Strays lists directories that a crash left without a workspace, and that
	// hold files which are not stored. They are the user's to look at and delete.
	Strays []string `json:"strays"`
}

// GC drops what no bookmark, workspace, fold or kept operation reaches, and
// gives the space back. It cannot be undone. Others may go on working meanwhile.
func (r *Repo) GC(ctx context.Context, options GCOptions) (GCResult, error) {
	if err := r.space.PersonOnly("collect garbage"); err != nil {
		return GCResult{}, err
	}
	result, err := upkeep.Collect(ctx, r.space, cmp.Or(options.Keep, DefaultRetention))
	return GCResult(result), err
}
