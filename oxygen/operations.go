package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// An Operation is one write, in the log of the workspace that made it.
type Operation struct {
	// ID is what [UndoOptions.To] takes.
	ID string `json:"id"`
	// Time is when it was made.
	Time identity.Time `json:"time"`
	// Description is one line, for people.
	Description string `json:"description"`
}

func describeOperation(op *oplog.Operation) Operation {
	return Operation{op.ID(), op.Time, op.Description}
}

// ListOperationsOptions limit a listing.
type ListOperationsOptions struct {
	// Limit is the most operations to return, or 0 for all.
	Limit int
}

// Operations lists this workspace's operations, newest first.
func (w *Workspace) Operations(ctx context.Context, options ListOperationsOptions) ([]Operation, error) {
	if err := (Page{Limit: options.Limit}).check(); err != nil {
		return nil, err
	}
	return work.Query(ctx, w.space, func(k *work.Attempt) ([]Operation, error) {
		list := []Operation{}
		for op, err := range oplog.Walk(k.Operation, k.Record.Head) {
			if err != nil {
				return nil, err
			}
			if list = append(list, describeOperation(op)); len(list) == options.Limit {
				break
			}
		}
		return list, nil
	})
}
