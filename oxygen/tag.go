package oxygen

import (
	"cmp"
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// TagOptions say what a tag names.
type TagOptions struct {
	// At is as in [CreateBookmarkOptions], and Accept as in [LandOptions].
	At, Accept string
}

// Tag signs a name for a state, for good. Policy judges it as the first and
// only move of tags/NAME, so a tag can need cosignatures too.
func (w *Workspace) Tag(ctx context.Context, name string, options TagOptions) (LandResult, error) {
	if err := policy.CheckBookmark(name); err != nil {
		return LandResult{}, errkind.With(ErrInvalid, err)
	}
	return work.Update(ctx, w.space, func(k *work.Attempt) (LandResult, error) {
		l := newLanding(k, LandOptions{Into: policy.TagPrefix + name})
		by, err := l.mover()
		if err != nil {
			return l.result, err
		}
		l.Accept = options.Accept
		p, err := l.prepareTag(options.At)
		if p == nil {
			return l.result, err
		}
		if p, err = l.join(p, by); err != nil {
			return l.result, err
		}
		return l.finish(p, by, "tag "+name)
	})
}

// prepareTag returns the move that makes a tag: none if the state has a conflict.
func (l *landing) prepareTag(at string) (p *gate.Motion, err error) {
	if existing, err := l.LoadBookmark(l, l.Into); err != nil {
		return nil, err
	} else if existing != nil {
		return nil, errkind.New(ErrExists, "tag %q already exists, and a tag never moves: choose another name", l.Into[len(policy.TagPrefix):])
	}
	l.result.From = cmp.Or(at, l.Record.Bookmark)
	state := l.Current().State
	if at != "" {
		if state, _, err = selection.StateAt(l.Attempt, at); err != nil {
			return nil, err
		}
	}
	if l.result.Conflicts, err = conflictsAt(l.Attempt, state); err != nil || len(l.result.Conflicts) > 0 {
		return nil, err
	}
	if err := l.listAdded(state); err != nil {
		return nil, err
	}
	if p, err = l.proposeMove(identity.ID{}, state); err == nil {
		p.Source = l.result.From
	}
	return p, err
}

// ListTagsOptions adjust [Workspace.Tags]. There are none yet.
type ListTagsOptions struct{}

// Tags lists the tags by name.
func (w *Workspace) Tags(ctx context.Context, _ ListTagsOptions) ([]Bookmark, error) {
	tags, err := w.listBookmarks(ctx, work.IsTag)
	for i := range tags {
		tags[i].Name = tags[i].Name[len(policy.TagPrefix):]
	}
	return tags, err
}
