package tracking

import (
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/revset"
)

// A Head is a bookmark or tag in a ledger. One that was deleted has the empty state.
type Head struct {
	Name, Remote string
	oplog.Target
}

// Ref returns the head's name in revsets.
func (h Head) Ref() revset.Ref {
	return revset.Ref{Kind: revset.RemoteBookmark, Name: h.Name, Remote: h.Remote}
}

// HeadIn returns a bookmark's last move in a ledger. A deleted bookmark keeps
// the move that emptied it, so that its first move cannot be played again.
func HeadIn(from history.Getter, l trust.Ledger, bookmark string) (head oplog.Target, err error) {
	_, err = history.Load(from, store.Objects, l.Key(BookmarkTable, []byte(bookmark)), &head)
	return head, err
}

// LandedIn returns the changes of the first bookmark in a ledger.
func LandedIn(k *work.Attempt, l trust.Ledger) (*bitset.BitSet, error) {
	head, err := HeadIn(k, l, k.Meta.Trunk)
	if err != nil {
		return nil, err
	}
	return k.Members(head.State)
}

// HeadsIn lists a ledger's bookmarks and tags, the deleted ones too.
func HeadsIn(k *work.Attempt, l trust.Ledger) (heads []Head, err error) {
	prefix := l.Key(BookmarkTable, nil)
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, prefix, func(key string, target *oplog.Target) {
			heads = append(heads, Head{Name: key[len(prefix):], Target: *target})
		})
	})
	return heads, err
}

// Heads lists the bookmarks and tags that each remote had at the last fetch or push.
func Heads(k *work.Attempt) (all []Head, err error) {
	remotes, err := Remotes(k)
	for _, r := range remotes {
		heads, err := HeadsIn(k, r.Ledger)
		if err != nil {
			return nil, err
		}
		for _, h := range heads {
			if h.Remote = r.Name; h.State != (history.StateID{}) {
				all = append(all, h)
			}
		}
	}
	return all, err
}

// Target returns where a remote's bookmark stands, or nil.
func Target(k *work.Attempt, name, remote string) (*oplog.Target, error) {
	var r Remote
	if found, err := history.Load(k, store.Objects, Key(remote), &r); !found {
		return nil, err
	}
	head, err := HeadIn(k, r.Ledger, name)
	if head.State == (history.StateID{}) {
		return nil, err
	}
	return &head, nil
}

// TargetNamed is [Target] for NAME@REMOTE.
func TargetNamed(k *work.Attempt, text string) (*oplog.Target, error) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return nil, nil
	}
	return Target(k, text[:at], text[at+1:])
}

// Track makes the bookmark that NAME@REMOTE, or a NAME that only remotes have, stands for. It returns the name here.
func Track(k *work.Attempt, text string) (string, error) {
	if own, err := k.LoadBookmark(k, text); own != nil || err != nil {
		return text, err
	}
	heads, err := Heads(k)
	heads = slices.DeleteFunc(heads, func(h Head) bool { return h.Name != text && h.Name+"@"+h.Remote != text })
	switch {
	case len(heads) == 0 || err != nil:
		return text, err
	case len(heads) > 1:
		return text, errkind.New(errkind.Invalid, "several remotes have %q: name one, as in %s", text, heads[0].Ref())
	}
	h := heads[0]
	own, err := k.LoadBookmark(k, h.Name)
	if own == nil && err == nil {
		return h.Name, k.CreateBookmark(h.Name, h.Target)
	} else if err != nil {
		return text, err
	}
	if same, err := k.SameChanges(own.State, h.State); same || err != nil {
		return h.Name, err
	}
	return text, errkind.New(errkind.Exists, "bookmark %q is here already, and differs from %s: switch to it, and then `oxy pull`", h.Name, text)
}
