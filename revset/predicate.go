package revset

import "time"

// A Predicate is a question about one change, for [History.Filter] to answer.
// It is a value of one of the types below, each named for its function. Their
// func fields are never nil and are safe for concurrent use.
type Predicate interface {
	cost() cost
}

// An Identity is a person or an agent, as a pattern sees it. Any field may be
// empty.
type Identity struct {
	// Name is a person's or an agent's.
	Name string
	// Email is a person's.
	Email string
	KeyID string // in lower-case hexadecimal
}

type (
	// SignedBy holds when the signer, agent or person, matches.
	SignedBy struct{ Match func(Identity) bool }
	// Agents holds when the signer is an agent and matches.
	Agents struct{ Match func(Identity) bool }
	// Author holds when the author matches.
	Author struct{ Match func(Identity) bool }
	// Mine holds when the author is the current user.
	Mine struct{}
	// Session holds when the change was recorded in a matching agent session.
	Session struct{ Match func(name string) bool }
	// Sealed holds when the change is sealed.
	Sealed struct{}
	// Date holds when the time of the change matches.
	Date struct{ Match func(time.Time) bool }
	// Description holds when the whole description matches.
	Description struct{ Match func(description string) bool }
	// Empty holds when the change edits nothing.
	Empty struct{}
	// Files holds when the change touches a matching path. Paths have forward
	// slashes and are relative to the root.
	Files struct {
		Match func(path string) bool
		// Under is a path that all matches are at or below. Empty is the root.
		Under string
	}
	// Conflicts holds when the change takes part in a conflict of the current
	// bookmark.
	Conflicts struct{}
	// DiffLines holds when the change adds or removes a matching line in a file
	// with a matching path. A line may be given with its terminator.
	DiffLines struct {
		MatchLine func(line string) bool
		MatchPath func(path string) bool
	}
)

func (SignedBy) cost() cost    { return costIndex }
func (Agents) cost() cost      { return costIndex }
func (Author) cost() cost      { return costIndex }
func (Mine) cost() cost        { return costIndex }
func (Session) cost() cost     { return costIndex }
func (Sealed) cost() cost      { return costIndex }
func (Date) cost() cost        { return costIndex }
func (Description) cost() cost { return costRead }
func (Empty) cost() cost       { return costRead }
func (Files) cost() cost       { return costPaths }
func (Conflicts) cost() cost   { return costPaths }
func (DiffLines) cost() cost   { return costContent }
