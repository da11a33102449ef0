package oxygen

import (
	"context"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

// TagOptions say what a tag names.
type TagOptions struct {
	// At is as in [BookmarkOptions], and Accept as in [LandOptions].
	At, Accept string
}

// Tag signs a name for a state, for good. Policy judges it as the first and
// only move of tags/NAME, so a tag can need cosignatures too.
func (w *Workspace) Tag(ctx context.Context, name string, options TagOptions) (LandResult, error) {
	if err := policy.CheckBookmark(name); err != nil {
		return LandResult{}, withKind(ErrInvalid, err)
	}
	return update(ctx, w, func(k *work) (LandResult, error) {
		l := k.newLanding(LandOptions{Into: policy.TagPrefix + name})
		by, err := k.principal()
		if err == nil {
			err = k.mayMove(by, l.Into)
		}
		state := k.current().State
		if err == nil && options.At != "" {
			state, _, err = k.stateAt(options.At)
		}
		if err != nil {
			return l.result, err
		}
		if existing, err := k.loadBookmark(k, l.Into); err != nil {
			return l.result, err
		} else if existing != nil {
			return l.result, errorf(ErrExists, "tag %q already exists, and a tag never moves: choose another name", name)
		}
		if l.result.Conflicts, err = k.conflicts(state); err != nil || len(l.result.Conflicts) > 0 {
			return l.result, err
		}
		p, err := k.propose(l.Into, identity.ID{}, state, options.Accept)
		if err != nil {
			return l.result, err
		}
		return l.finish(p, by, "tag "+name)
	})
}

// Tags lists the tags by name.
func (w *Workspace) Tags(ctx context.Context) ([]Bookmark, error) {
	tags, err := w.listBookmarks(ctx, isTag)
	for i := range tags {
		tags[i].Name = tags[i].Name[len(policy.TagPrefix):]
	}
	return tags, err
}

func isTag(name string) bool { return strings.HasPrefix(name, policy.TagPrefix) }

func errTag(name string) error {
	return errorf(ErrInvalid, "%q is a tag's name: a tag is made with `oxy tag`, and never moves; `oxy bookmark create --at` starts a bookmark there", name)
}
