package policy

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
)

// A Base is what the caller knows of the move that another names as its base.
// The caller checks that the base was allowed, that its bookmark is the one on
// which work lands, and that this still holds all that is inherited.
type Base struct {
	// Move is the base's ID.
	Move identity.ID
	// Bookmark is the one that it moved.
	Bookmark string
	// Replaces says that the bookmark being moved has changes already. The move need not keep them, so it counts as a rewrite.
	Replaces bool
	// Earlier has every revision before the one in force.
	Earlier []*Revision
}

// MayInherit reports whether a bookmark may take a base's changes without having them
// judged again: its rule asks nothing of them that they have not already met.
func (r *Revision) MayInherit(bookmark string, base Base) bool {
	rule, ok := r.Match(bookmark)
	if !ok || bookmark == base.Bookmark || base.Replaces && !rule.Rewrite {
		return false
	}
	// Approvals and receipts are about a list of changes, for one bookmark.
	if !rule.Checks.IsZero() || !rule.AgentWork.IsZero() || !rule.AgentResolutions.IsZero() {
		return false
	}
	if !rule.RequireSigned {
		return true
	}
	if uint64(len(base.Earlier))+1 != r.Number {
		return false
	}
	// The changes may have landed under any revision. Whoever has left since counts, if both rules listed them then.
	for _, then := range append(slices.Clip(base.Earlier), r) {
		landed, movable := then.Match(base.Bookmark)
		own, _ := then.Match(bookmark)
		unlisted := func(key identity.KeyID) bool {
			return !slices.Contains(rule.Keys, key) && !slices.Contains(own.Keys, key)
		}
		if movable && (!landed.RequireSigned || slices.ContainsFunc(landed.Keys, unlisted)) {
			return false
		}
	}
	return true
}
