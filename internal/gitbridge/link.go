package gitbridge

import (
	"bytes"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// A gitPoint says that a state shows the files of a commit, except perhaps at the paths in Ahead.
type gitPoint struct {
	Commit git.ID          `cbor:"0,keyasint,omitempty"`
	State  history.StateID `cbor:"1,keyasint,omitzero"`
	Ahead  []string        `cbor:"2,keyasint,omitempty"`
	// Unasked lists those of them that a tool has recorded.
	Unasked []string `cbor:"3,keyasint,omitempty"`
}

// A gitLink ties a bookmark to a git branch, or to a detached HEAD.
type gitLink struct {
	Branch string   `cbor:"0,keyasint,omitempty"`
	At     gitPoint `cbor:"1,keyasint"`
	// Landings are the latest few, oldest first. Their work may come back in other commits.
	Landings []gitLanding `cbor:"2,keyasint,omitempty"`
}

// A gitLanding is a land that made a git commit.
type gitLanding struct {
	Before gitPoint        `cbor:"0,keyasint"`
	Target oplog.Target    `cbor:"1,keyasint"` // where the bookmark stood before
	State  history.StateID `cbor:"2,keyasint"`
}

// Prefixes of keys in store.Objects. A link is by bookmark, and a point by commit.
const (
	gitLinkObject  = 'G'
	gitPointObject = 'C'
)

func gitLinkKey(bookmark string) []byte { return append([]byte{gitLinkObject}, bookmark...) }

func gitPointKey(commit git.ID) []byte { return append([]byte{gitPointObject}, commit...) }

// linkIn returns the link that an entry of store.Objects holds, or nil.
func linkIn(key, value []byte) *gitLink {
	link := &gitLink{}
	if len(key) == 0 || key[0] != gitLinkObject || codec.Decode(value, link) != nil {
		return nil
	}
	return link
}

// states lists what garbage collection must keep for a link, which may be nil.
func (l *gitLink) states() (states []history.StateID) {
	if l != nil {
		for _, landing := range l.Landings {
			states = append(states, landing.Before.State, landing.Target.State, landing.State)
		}
		states = append(states, l.At.State)
	}
	return states
}

func (l *gitLink) head() gitdir.Head { return gitdir.Head{Branch: l.Branch, Commit: l.At.Commit} }

// loadLink returns a bookmark's link as the attempt will leave it, or nil.
func loadLink(k *work.Attempt, bookmark string) (*gitLink, error) {
	key, link := gitLinkKey(bookmark), &gitLink{}
	if i := slices.IndexFunc(k.Op.Objects, func(e oplog.ObjectEffect) bool { return bytes.Equal(e.Key, key) }); i >= 0 {
		return linkIn(key, k.Op.Objects[i].After), nil
	}
	if found, err := history.Load(k, store.Objects, key, link); !found {
		return nil, err
	}
	return link, nil
}

// loadLinks returns the stored links by bookmark.
func loadLinks(k *work.Attempt) (map[string]*gitLink, error) {
	links := map[string]*gitLink{}
	return links, k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Objects, gitLinkKey(""), func(key string, link *gitLink) { links[key[1:]] = link })
	})
}

func setLink(k *work.Attempt, bookmark string, link *gitLink) error {
	k.Keep = append(k.Keep, link.states()...)
	rememberPoint(k, link.At)
	return k.SetObject(gitLinkKey(bookmark), codec.Encode(link))
}

// rememberPoint notes a state from which a branch that forks at its commit can start.
func rememberPoint(k *work.Attempt, p gitPoint) {
	if p.Commit != "" {
		k.Also = append(k.Also, func(tx *store.Tx) error {
			tx.Put(store.Objects, gitPointKey(p.Commit), codec.Encode(&p))
			return nil
		})
	}
}

// nearestPoint returns the newest of a commit's ancestors that is known here and passes a test, or nil.
func nearestPoint(k *work.Attempt, c *gitdir.Checkout, commit git.ID, test func(gitPoint) (bool, error)) (*gitPoint, error) {
	const furthest = 10_000
	ancestors, err := c.Ancestry(k.Ctx, commit, furthest)
	if err != nil {
		return nil, err
	}
	for _, ancestor := range ancestors {
		var p gitPoint
		usable, err := history.Load(k, store.Objects, gitPointKey(ancestor), &p)
		if usable {
			usable, err = k.HasState(p.State) // points are no roots for garbage collection
		}
		if usable {
			usable, err = test(p)
		}
		if usable || err != nil {
			return &p, err
		}
	}
	return nil, nil
}

// pathsAhead lists the paths at which a state may differ from a point's commit.
func pathsAhead(k *work.Attempt, p gitPoint, state history.StateID) ([]string, error) {
	paths, err := differing(k, p.State, state)
	return lists.Set(append(paths, p.Ahead...)), err
}

func differing(k *work.Attempt, a, b history.StateID) ([]string, error) {
	trees, err := k.Trees(a, b)
	if err != nil {
		return nil, err
	}
	return differingPaths(trees[0], trees[1])
}

func differingPaths(a, b tree.Tree) (paths []string, err error) {
	err = a.Diff(b, func(was, is tree.Entry) error {
		if was.File != is.File {
			paths = append(paths, was.Path)
		}
		return nil
	})
	return paths, err
}

// StatesIn lists what garbage collection must keep for an entry of store.Objects, if that is a link.
func StatesIn(key, value []byte) []history.StateID { return linkIn(key, value).states() }

// LinkedStates lists what it must keep for all links.
func LinkedStates(tx *store.Tx) (states []history.StateID, err error) {
	err = history.Scan(tx, store.Objects, gitLinkKey(""), func(_ string, link *gitLink) { states = append(states, link.states()...) })
	return states, err
}
