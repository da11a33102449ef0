package revset

import (
	"errors"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// ref returns the first thing that a symbol may name.
func (n *node) ref() Ref {
	switch n.kind {
	case nodeCurrent:
		return Ref{Kind: Current}
	case nodeRemote:
		return Ref{Kind: RemoteBookmark, Name: n.text, Remote: n.remote}
	default:
		return Ref{Kind: Bookmark, Name: n.text}
	}
}

// symbol tries a name as a bookmark, then as a tag, an agent and a change ID.
func (s *scope) symbol(n *node) (*plan, error) {
	ref := n.ref()
	p, err := s.resolve(ref)
	if errors.Is(err, ErrNotFound) && ref.Kind == Bookmark {
		p, err = s.resolve(Ref{Kind: Tag, Name: n.text})
		if errors.Is(err, ErrNotFound) && n.text != "" {
			p, err = s.resolve(Ref{Kind: Agent, Name: n.text})
		}
		if errors.Is(err, ErrNotFound) && n.text != "" {
			p, err = s.change(n)
		}
	}
	if errors.Is(err, ErrNotFound) {
		return nil, s.unknownSymbol(n)
	}
	return p, err
}

func (s *scope) resolve(ref Ref) (*plan, error) {
	p, ok := s.resolved[ref]
	if !ok {
		set, err := s.view.Resolve(s.ctx, ref)
		if err != nil {
			return nil, err
		}
		p = constant(set)
		p.closed, p.isRef = true, true
		s.resolved[ref] = p
	}
	return s.mention(p), nil
}

func (s *scope) change(n *node) (*plan, error) {
	found, err := s.view.Find(s.ctx, n.text)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, ErrNotFound
	case len(found) > 1:
		return nil, n.at.errorf(ErrAmbiguous, "several change IDs start with %q; give more digits", n.text)
	}
	// The set is made when it is needed, so that a long list of IDs holds few.
	number := uint(found[0])
	return s.mention(derive(func(...*bitset.BitSet) (*bitset.BitSet, error) {
		return bitset.New(number + 1).Set(number), nil
	})), nil
}

func (s *scope) refs() ([]Ref, error) {
	if s.listed == nil {
		refs, err := s.view.Refs(s.ctx)
		if err != nil {
			return nil, err
		}
		s.listed = refs
	}
	return s.listed, nil
}

// matchingRefs plans the union of the refs that match.
func (s *scope) matchingRefs(match func(Ref) bool) (*plan, error) {
	refs, err := s.refs()
	if err != nil {
		return nil, err
	}
	var matched []*plan
	for _, ref := range refs {
		if !match(ref) {
			continue
		}
		p, err := s.resolve(ref)
		if err != nil {
			return nil, err
		}
		matched = append(matched, p)
	}
	return s.union(matched...), nil
}

func (s *scope) unknownSymbol(n *node) error {
	if n.kind == nodeCurrent {
		return n.at.errorf(ErrNotFound, "there is no current bookmark")
	}
	refs, err := s.refs()
	if err != nil {
		return err
	}
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.String()
	}
	slices.Sort(names)
	typed := n.ref().String()
	if n.kind == nodeRemote {
		return n.at.errorf(ErrNotFound, "no remote bookmark %s", typed).suggesting(nearest(typed, names))
	}
	near := nearest(typed, append(names, s.aliases.names(nodeWord)...))
	switch {
	case slices.Contains(s.functionNames(), n.text):
		near = n.text + "()"
	case n.text == "HEAD":
		near = "latest(@)" // `@` alone is the whole history, which nobody means to revert
	case strings.Contains(n.text, "*"):
		near = "bookmarks(" + typed + ")"
	}
	return n.at.errorf(ErrNotFound, "no bookmark, tag, agent or change %q", n.text).suggesting(near)
}
