package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// UndoOptions say how far to go back.
type UndoOptions struct {
	// To is the ID, or a unique prefix, of the operation to return to. The
	// files then return too. By default one operation is undone.
	To string
}

// An UndoResult says what was reversed.
type UndoResult struct {
	// Reversed is newest first, and empty if there was nothing to reverse.
	Reversed []Operation `json:"reversed"`
	// Bookmark is the one that the workspace is now on.
	Bookmark string `json:"bookmark"`
	// Conflicts are all that it has.
	Conflicts []Conflict `json:"conflicts"`
	// Unmerged is as in [MergeResult].
	Unmerged []Path `json:"unmerged"`
}

// Undo reverses this workspace's latest operation, and each further call the
// one before. What other workspaces have done stays. Undoing a commit leaves
// its edits in the files, uncommitted.
func (w *Workspace) Undo(ctx context.Context, options UndoOptions) (UndoResult, error) {
	return w.reverse(ctx, reversing{kind: oplog.Undo, rewinds: options.To != ""}, func(k *work.Attempt) ([]*oplog.Operation, error) {
		if options.To == "" {
			return alone(oplog.Undoable(k.Operation, k.Record.Head))
		}
		_, later, err := oplog.Since(k.Operation, k.Record.Head, options.To)
		if errors.Is(err, oplog.ErrUnknown) {
			err = errkind.New(ErrNotFound, "%q: %w; `oxy op log` shows them", options.To, err)
		} else if errors.Is(err, oplog.ErrAmbiguous) {
			err = errkind.With(ErrInvalid, err)
		}
		return later, err
	})
}

// RedoOptions adjust [Workspace.Redo]. There are none yet.
type RedoOptions struct{}

// Redo reverses the latest undo, unless another command has come since.
func (w *Workspace) Redo(ctx context.Context, _ RedoOptions) (UndoResult, error) {
	return w.reverse(ctx, reversing{kind: oplog.Redo}, func(k *work.Attempt) ([]*oplog.Operation, error) {
		return alone(oplog.Redoable(k.Operation, k.Record.Head))
	})
}

func alone(op *oplog.Operation, err error) ([]*oplog.Operation, error) {
	if op == nil {
		return nil, err
	}
	return []*oplog.Operation{op}, err
}

type reversing struct {
	kind oplog.Kind
	// rewinds says that the files go back even where a commit is undone.
	rewinds bool
	// repo drops and restores workspaces.
	repo *Repo
}

func (w *Workspace) reverse(ctx context.Context, how reversing, find func(*work.Attempt) ([]*oplog.Operation, error)) (UndoResult, error) {
	how.repo = w.repo
	return work.Update(ctx, w.space, func(k *work.Attempt) (result UndoResult, err error) {
		ops, err := find(k)
		if err != nil {
			return result, err
		}
		if !how.rewinds && len(ops) > 0 && ops[0].Kind == oplog.Final {
			return result, errkind.New(ErrBlocked, "%q is signed and in force, and cannot be undone: sign another that replaces it; `oxy undo --to` goes back past it", ops[0].Description)
		}
		ops = slices.DeleteFunc(ops, func(op *oplog.Operation) bool { return op.Kind == oplog.Note || op.Kind == oplog.Final })
		if len(ops) > 0 {
			k.Op.Kind, k.Op.Reverses, k.Op.Description = how.kind, ops[len(ops)-1].Number, reversal(how.kind, ops)
			if err := reverseOperations(k, ops, how); err != nil {
				return result, err
			}
		}
		result = UndoResult{Reversed: lists.Map(ops, describeOperation), Bookmark: k.Record.Bookmark, Unmerged: unmergedPaths(k)}
		result.Conflicts, err = conflictsAt(k, k.Record.State)
		return result, err
	})
}

func reversal(kind oplog.Kind, ops []*oplog.Operation) string {
	verb := map[oplog.Kind]string{oplog.Undo: "undo", oplog.Redo: "redo"}[kind]
	what := strings.TrimPrefix(strings.TrimPrefix(ops[len(ops)-1].Description, "undo "), "redo ")
	if len(ops) > 1 {
		return verb + " everything from: " + what
	}
	return verb + " " + what
}

// reverseOperations takes back operations, newest first.
func reverseOperations(k *work.Attempt, ops []*oplog.Operation, how reversing) error {
	if len(ops) == 1 && onlyWorkspace(ops[0]) {
		return reverseWorkspace(k, how.repo, ops[0].Workspaces[0], k.Op, ops[0].Bookmarks...)
	}
	// A session's bookmark comes and goes with it.
	vanishing := map[string]bool{}
	for _, op := range ops {
		if onlySession(op) && len(op.Bookmarks) == 1 {
			vanishing[op.Bookmarks[0].Name] = op.Workspaces[0].Added
		}
	}
	for _, op := range slices.DeleteFunc(slices.Clone(ops), onlySession) {
		if err := gitbridge.CheckUndo(k, op); err != nil {
			return err
		}
		if err := reverseBookmarks(k, op, vanishing); err != nil {
			return err
		}
		if err := reverseObjects(k, op); err != nil {
			return err
		}
	}
	if target, err := k.Bookmark(k.Record.Bookmark); err != nil {
		return errkind.New(ErrBlocked, "the bookmark to return to is gone: %w", err)
	} else if err := reverseFiles(k, ops, target.State, how); err != nil {
		return err
	}
	effects := netWorkspaces(ops)
	if len(effects) == 0 {
		return k.CommitOp(k.Op.Description)
	}
	// Each workspace comes or goes under its own lock, and so in a write of its own.
	for _, effect := range effects {
		if err := reverseWorkspace(k, how.repo, effect, oplog.Operation{Kind: oplog.Note, Description: k.Op.Description}); err != nil {
			return err
		}
	}
	k.Op.Workspaces = lists.Map(effects, func(e oplog.WorkspaceEffect) oplog.WorkspaceEffect {
		e.Added = !e.Added
		return e
	})
	stored, err := work.LoadRecord(k, k.Record.Name)
	if err != nil {
		return err
	}
	k.Record.Head = stored.Head
	return k.CommitOp(k.Op.Description)
}

// onlyWorkspace reports whether an operation added or removed another workspace, and left its own alone.
func onlyWorkspace(op *oplog.Operation) bool {
	return len(op.Workspaces) == 1 && op.After.Bookmark == ""
}

func onlySession(op *oplog.Operation) bool {
	return onlyWorkspace(op) && op.Workspaces[0].Agent != identity.KeyID{}
}

// netWorkspaces returns the workspaces that operations add or remove in the end, newest first.
func netWorkspaces(ops []*oplog.Operation) []oplog.WorkspaceEffect {
	net := map[uint64]oplog.WorkspaceEffect{}
	for _, op := range ops {
		for _, e := range op.Workspaces {
			if _, cancels := net[e.Serial]; cancels {
				delete(net, e.Serial)
			} else {
				net[e.Serial] = e
			}
		}
	}
	return slices.SortedFunc(maps.Values(net), func(a, b oplog.WorkspaceEffect) int { return int(b.Serial) - int(a.Serial) })
}

// reverseWorkspace drops a workspace that was added, or restores one that was dropped.
func reverseWorkspace(k *work.Attempt, repo *Repo, e oplog.WorkspaceEffect, op oplog.Operation, undone ...oplog.BookmarkEffect) error {
	rec, err := work.LoadRecord(k, e.Name)
	if err != nil {
		return err
	}
	// Another workspace may have done it already.
	if running := rec != nil && rec.Serial == e.Serial; running != e.Added {
		if op.Kind == oplog.Note {
			return nil
		}
		return k.CommitOp(op.Description)
	}
	k.Yield()
	op.Before, op.After = oplog.Position{}, oplog.Position{}
	if e.Added {
		_, err = repo.drop(k.Ctx, e.Name, op, undone...)
	} else {
		err = lifecycle.Restore(k.Ctx, k.Space, e.Name, func(d *work.Dropped) bool { return d.Workspace.Serial == e.Serial }, op)
	}
	if err == nil {
		k.TookEffect()
	}
	return err
}

func reverseBookmarks(k *work.Attempt, op *oplog.Operation, except map[string]bool) error {
	for _, effect := range op.Bookmarks {
		if except[effect.Name] {
			continue
		}
		if err := k.MayReverse(effect); err != nil {
			return err
		}
		now, err := k.LoadBookmark(k, effect.Name)
		if err != nil {
			return err
		}
		target := effect.Before
		onlyPushed, err := tracking.OnlyPushed(k, effect.After, now)
		if err != nil {
			return err
		}
		if !onlyPushed && !work.SameTarget(now, effect.After) && !work.SameTarget(now, effect.Before) {
			if target, err = subtract(k, effect, now, op); err != nil {
				return err
			}
		}
		k.SetBookmark(effect.Name, target)
	}
	if op.Before.Bookmark != op.After.Bookmark {
		k.Record.Bookmark = op.Before.Bookmark
		return k.MayPoint(k.Record.Bookmark)
	}
	return nil
}

// reverseObjects takes back approvals, receipts and waiting signatures, unless something has replaced them.
func reverseObjects(k *work.Attempt, op *oplog.Operation) error {
	for _, effect := range op.Objects {
		now, err := k.Get(store.Objects, effect.Key)
		if i := slices.IndexFunc(k.Op.Objects, func(e oplog.ObjectEffect) bool { return bytes.Equal(e.Key, effect.Key) }); i >= 0 {
			now = k.Op.Objects[i].After
		}
		if err == nil && !bytes.Equal(now, effect.After) {
			err = errkind.New(ErrBlocked, "cannot undo %q: others have signed or acted on it since", op.Description)
		}
		if err = cmp.Or(err, k.SetObject(effect.Key, effect.Before)); err != nil {
			return err
		}
	}
	return nil
}

// subtract takes one operation's effect off a bookmark that has moved since.
func subtract(k *work.Attempt, effect oplog.BookmarkEffect, now *oplog.Target, op *oplog.Operation) (*oplog.Target, error) {
	blocked := func(why string) error {
		return errkind.New(ErrBlocked, "cannot undo %q: %s; `oxy revert` takes a change back without removing it", op.Description, why)
	}
	if now == nil || effect.After == nil {
		return nil, blocked("bookmark " + effect.Name + " has been deleted or made again since")
	}
	later, err := k.Beyond(now.State, effect.After.State)
	if err != nil {
		return nil, err
	}
	if now.Move != effect.After.Move || effect.Before == nil && len(later) > 0 {
		return nil, blocked("other work has landed on " + effect.Name + " since")
	}
	if effect.Before == nil {
		return nil, nil
	}
	added, err := k.Beyond(effect.After.State, effect.Before.State)
	if err != nil {
		return nil, err
	}
	if lost, err := k.Beyond(effect.After.State, now.State); err != nil {
		return nil, err
	} else if history.SetOf(lost).IntersectionCardinality(history.SetOf(added)) > 0 {
		return nil, blocked("what it added to " + effect.Name + " has been folded or removed since")
	}
	state, dependants, err := k.Without(now.State, history.SetOf(added))
	if err != nil {
		return nil, err
	}
	if dependants.Any() {
		ids, err := idsOf(k, history.NumbersIn(dependants)[:1])
		return nil, errors.Join(err, blocked("change "+ids[0].Short()+" on "+effect.Name+" depends on it"))
	}
	removed, err := k.Beyond(effect.Before.State, effect.After.State)
	if err == nil {
		state, err = k.WithClosure(state, removed)
	}
	if err != nil {
		return nil, err
	}
	twice, err := folding.Repeated(k, state)
	if err == nil && len(removed) > 0 && twice.Any() {
		return nil, errkind.New(ErrBlocked, "cannot undo %q: it would bring back work that has been folded on %s since; `oxy pick` adds a change on top of the fold", op.Description, effect.Name)
	}
	return &oplog.Target{State: state, Move: effect.Before.Move}, err
}
