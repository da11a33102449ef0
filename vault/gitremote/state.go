package gitremote

import (
	"iter"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

// A state is the replay of a ledger's pushes up to a pin.
type state struct {
	Version uint           `cbor:"0,keyasint"`
	Pin     vault.Pin      `cbor:"1,keyasint"`
	Format  string         `cbor:"2,keyasint"`
	Head    string         `cbor:"3,keyasint"`
	Refs    map[string]tip `cbor:"4,keyasint"`
	// Searched and Found spare a push the search of older pushes: see [Remote.shared].
	Searched uint64 `cbor:"5,keyasint"`
	Found    []tip  `cbor:"6,keyasint"`
	// Peeled has what each tag leads to, by its ID in hex: see [Remote.peelTags]. It is empty for a
	// tag that is not annotated, or that was not found.
	Peeled map[string]git.ID `cbor:"7,keyasint,omitempty"`

	// below counts the refs below each name that has any.
	below map[string]int
}

// A tip is an object, and a push that gives it with all that it reaches.
type tip struct {
	ID   git.ID `cbor:"0,keyasint"`
	Push uint64 `cbor:"1,keyasint"`
}

func newState() *state {
	return &state{Version: signed.Version, Refs: map[string]tip{}, below: map[string]int{}}
}

// parents yields the names that a ref lies below.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(name, '/'); end > len("refs"); end = strings.LastIndexByte(name[:end], '/') {
			if !yield(name[:end]) {
				return
			}
		}
	}
}

func countBelow(below map[string]int, name string, step int) {
	for parent := range parents(name) {
		if below[parent] += step; below[parent] == 0 {
			delete(below, parent)
		}
	}
}

// A trial is a state with some moves made, which leaves the state as it is.
type trial struct {
	*state
	moved map[string]bool // whether each ref now exists
	added map[string]int  // to below
}

func (s *state) trial() trial { return trial{s, map[string]bool{}, map[string]int{}} }

func (t trial) has(name string) bool {
	if exists, found := t.moved[name]; found {
		return exists
	}
	return t.Refs[name].ID != ""
}

// try makes a move, unless one ref would then lie below another, which git
// cannot store. Try deletions first.
func (t trial) try(m refMove) bool {
	switch {
	case m.New == "":
		countBelow(t.added, m.Name, -1)
	case m.Old == "":
		if t.below[m.Name]+t.added[m.Name] > 0 {
			return false
		}
		for parent := range parents(m.Name) {
			if t.has(parent) {
				return false
			}
		}
		countBelow(t.added, m.Name, 1)
	}
	t.moved[m.Name] = m.New != ""
	return true
}

// clashes tries all moves, and returns the names of those that failed.
func (t trial) clashes(moves []refMove) (names []string) {
	for _, deletions := range []bool{true, false} {
		for _, m := range moves {
			if (m.New == "") == deletions && !t.try(m) {
				names = append(names, m.Name)
			}
		}
	}
	return names
}

func (t trial) hasBranch(name string) bool {
	return strings.HasPrefix(name, branchPrefix) && t.has(name)
}

// judge says why a well-formed push is void in this state, if it is.
func (s *state) judge(c *record) error {
	if s.Format != "" && c.Format != s.Format {
		return invalidf("the push has %s objects, and the vault %s", c.Format, s.Format)
	}
	for _, m := range c.Moves {
		if s.Refs[m.Name].ID != m.Old {
			return invalidf("%s was not where the push says", m.Name)
		}
	}
	after := s.trial()
	if names := after.clashes(c.Moves); len(names) > 0 {
		return invalidf("%s lies above or below another ref", names[0])
	}
	if c.Head != "" && !after.hasBranch(c.Head) {
		return invalidf("the default branch %+.80q is no branch", c.Head)
	}
	return nil
}

// apply makes a push that was judged.
func (s *state) apply(c *record, sequence uint64) {
	for _, m := range c.Moves {
		if m.New == "" {
			delete(s.Refs, m.Name)
			countBelow(s.below, m.Name, -1)
			continue
		}
		if s.Refs[m.Name] = (tip{m.New, sequence}); m.Old == "" {
			countBelow(s.below, m.Name, 1)
		}
	}
	if c.Head != "" {
		s.Head = c.Head
	} else if s.Refs[s.Head].ID == "" {
		s.Head = ""
	}
	if s.Format = c.Format; len(s.Refs) == 0 {
		s.Format = ""
	}
}
