package work

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// LoadTarget returns where a bookmark is stored to point, or nil.
func LoadTarget(from history.Getter, name string) (*oplog.Target, error) {
	target := &oplog.Target{}
	if found, err := history.Load(from, store.Bookmarks, []byte(name), target); !found {
		return nil, err
	}
	return target, nil
}

// LoadBookmark returns where a bookmark will point, or nil. It reads each one once.
func (k *Attempt) LoadBookmark(from history.Getter, name string) (*oplog.Target, error) {
	if effect := k.Bookmarks[name]; effect != nil {
		return effect.After, nil
	}
	target, err := LoadTarget(from, name)
	if err == nil {
		k.Bookmarks[name] = &oplog.BookmarkEffect{Name: name, Before: target, After: target}
	}
	return target, err
}

// Bookmark is [Attempt.LoadBookmark] for one that must exist.
func (k *Attempt) Bookmark(name string) (oplog.Target, error) {
	target, err := k.LoadBookmark(k, name)
	if target == nil {
		if err == nil {
			err = errkind.New(errkind.NotFound, "there is no bookmark %q: `oxy bookmark list` shows them, and `oxy bookmark create` makes one", name)
		}
		return oplog.Target{}, err
	}
	return *target, nil
}

// AllBookmarks loads every bookmark, and returns their names in order.
func (k *Attempt) AllBookmarks() (names []string, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Bookmarks, nil, func(name string, target *oplog.Target) {
			if k.Bookmarks[name] == nil {
				k.Bookmarks[name] = &oplog.BookmarkEffect{Name: name, Before: target, After: target}
			}
			if k.Bookmarks[name].After != nil {
				names = append(names, name)
			}
		})
	})
	return names, err
}

// Current returns where the workspace's bookmark will point.
func (k *Attempt) Current() oplog.Target { return *k.Bookmarks[k.Record.Bookmark].After }

// Behind reports whether the files are based on another state than their bookmark's.
func (k *Attempt) Behind() bool { return k.Record.State != k.Current().State }

// SetBookmark moves or, with nil, deletes a bookmark that has been loaded.
func (k *Attempt) SetBookmark(name string, target *oplog.Target) { k.Bookmarks[name].After = target }

// SameTarget reports whether two targets are equal, or both nil.
func SameTarget(a, b *oplog.Target) bool { return a == b || a != nil && b != nil && *a == *b }

// CreateBookmark makes a bookmark, if the name is valid and free, and this workspace may.
func (k *Attempt) CreateBookmark(name string, target oplog.Target) error {
	if err := policy.CheckBookmark(name); err != nil {
		return errkind.With(errkind.Invalid, err)
	}
	if name == "@" || strings.HasPrefix(name, "-") {
		return errkind.New(errkind.Invalid, "%q cannot name a bookmark: commands would take it for the current one, or for a flag", name)
	}
	if err := k.MayPoint(name); err != nil {
		return err
	}
	if existing, err := k.LoadBookmark(k, name); err != nil {
		return err
	} else if existing != nil {
		return errkind.New(errkind.Exists, "bookmark %q already exists: switch to it, or choose another name", name)
	}
	k.SetBookmark(name, &target)
	return nil
}

// BaseOf returns the bookmark that a session started from or, if that is gone, the first.
func (k *Attempt) BaseOf(rec *Record) (string, oplog.Target, error) {
	if base, err := k.LoadBookmark(k, rec.Base); base != nil {
		return rec.Base, *base, err
	}
	target, err := k.Bookmark(k.Meta.Trunk)
	return k.Meta.Trunk, target, err
}

// IsTag reports whether a bookmark's name is that of a tag.
func IsTag(name string) bool { return strings.HasPrefix(name, policy.TagPrefix) }

// TagError refuses to treat a tag as a bookmark.
func TagError(name string) error {
	return errkind.New(errkind.Invalid, "%q is a tag's name: a tag is made with `oxy tag`, and never moves; `oxy bookmark create --at` starts a bookmark there", name)
}

// AgentPrefix begins the name of each agent's own bookmark.
const AgentPrefix = "agents/"

// IsAgentBookmark reports whether a bookmark's name has the [AgentPrefix].
func IsAgentBookmark(bookmark string) bool { return strings.HasPrefix(bookmark, AgentPrefix) }

// MayPoint says whether a bookmark may be made or moved without a signed move.
// A person's may: policy judges them at their next move. An agent's must be
// its own, or unprotected and one that it could sign for alone.
func (k *Attempt) MayPoint(bookmark string) error {
	if IsTag(bookmark) {
		return TagError(bookmark)
	}
	if !k.Record.IsAgent() || k.Trial {
		return nil
	}
	agent, err := k.Recorder()
	if err != nil {
		return err
	}
	view, err := k.Present(agent.Key)
	if err != nil {
		return err
	}
	return k.AgentMayPoint(view, agent.Grant, bookmark)
}

// AgentMayPoint is [Attempt.MayPoint] for any agent that a view knows.
func (k *Attempt) AgentMayPoint(view *trust.View, agent identity.Grant, bookmark string) error {
	own, rules := content.Covers("agents/"+agent.Name, bookmark), *view.Policy
	rule, _ := rules.Match(bookmark)
	if own && rule.Pattern != "" && rule.Delegates == policy.DelegatesRefs {
		// Committing takes only scope changes. Its owner signs the move that pushes the work.
		rule.Delegates = policy.DelegatesAny
		rules.Rules = []policy.Rule{rule}
	}
	if err := errkind.With(errkind.Refused, rules.MayMove(view.People, agent.Key, bookmark, k.Now).Err()); err != nil && own {
		return fmt.Errorf(`%w; an agent commits under a rule for "agents/**" that lists its owner, without delegates = "none"`, err)
	} else if err != nil {
		return err
	}
	if rule.Threshold > 1 || !rule.Checks.IsZero() || !rule.AgentWork.IsZero() || !rule.AgentResolutions.IsZero() || !own && (rule.RequireSigned || !rule.Rewrite) {
		return errkind.New(errkind.Refused, "policy protects %q, so an agent changes it only by landing: commit on the agent's own bookmark, and land that", bookmark)
	}
	return nil
}

// MayReverse says whether an operation's effect on a bookmark may be taken
// back. A signed move may, by a key that could still sign it.
func (k *Attempt) MayReverse(effect oplog.BookmarkEffect) error {
	lastMove := func(t *oplog.Target) identity.ID { return cmp.Or(t, &oplog.Target{}).Move }
	if !IsTag(effect.Name) && lastMove(effect.Before) == lastMove(effect.After) {
		return k.MayPoint(effect.Name)
	}
	if !k.Record.IsAgent() {
		return nil
	}
	agent, err := k.Principal()
	if err != nil {
		return err
	}
	return k.MayMove(agent, effect.Name)
}

// MayMove says whether policy counts an actor's signature on a bookmark's move.
func (k *Attempt) MayMove(by Actor, bookmark string) error {
	view, err := k.Present(by.Key)
	if err != nil {
		return err
	}
	return errkind.With(errkind.Refused, view.Policy.MayMove(view.People, by.Key, bookmark, k.Now).Err())
}

// Kept returns what must stay on a bookmark: the state of its last signed move, unless policy lets it be rewritten.
func (k *Attempt) Kept(bookmark string, last identity.ID) (none history.StateID, _ error) {
	if last == (identity.ID{}) {
		return none, nil
	}
	view, err := k.Present()
	if err != nil {
		return none, err
	}
	if rule, _ := view.Policy.Match(bookmark); rule.Rewrite {
		return none, nil
	}
	move, err := trust.LoadMove(k, last)
	return move.State, err
}

// KeepsLanded refuses a state that lacks what is [Attempt.Kept].
func (k *Attempt) KeepsLanded(bookmark string, target oplog.Target, state history.StateID) error {
	kept, err := k.Kept(bookmark, target.Move)
	if err != nil {
		return err
	}
	lost, err := k.Beyond(kept, state)
	if err != nil || len(lost) == 0 {
		return err
	}
	return errkind.New(errkind.Refused, "that would remove %d landed changes from %q, which policy does not allow: revert them, or undo the land", len(lost), bookmark)
}
