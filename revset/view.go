package revset

import (
	"context"
	"time"

	"github.com/bits-and-blooms/bitset"
)

// A View is a change graph with its names, at one moment.
//
// Changes have dense numbers in order of arrival, so a dependency has a lower
// number than its dependant. Numbers may be unused. A set is closed when it
// holds the dependencies of all its members.
//
// The evaluator never modifies what a view returns, and passes its errors on.
// An empty set is a new BitSet, and never nil.
type View interface {
	// Visible returns the closed set that all() stands for.
	Visible(ctx context.Context) (*bitset.BitSet, error)
	// Refs lists the bookmarks, remote bookmarks and tags.
	Refs(ctx context.Context) ([]Ref, error)
	// Resolve returns the closed set that ref stands for, or [ErrNotFound].
	Resolve(ctx context.Context, ref Ref) (*bitset.BitSet, error)
	// Find returns the changes, visible or not, whose ID starts with prefix.
	// It may stop at two. The prefix is any non-empty name that is no ref.
	Find(ctx context.Context, prefix string) ([]uint32, error)
	// Graph returns a function that lists the direct dependencies of any
	// change, visible or not. An evaluation calls Graph at most once, never
	// asks about an unused number, and keeps no list past the next call.
	Graph(ctx context.Context) (dependencies func(change uint32) []uint32, err error)
}

// A History is a [View] that can also look inside changes and into the past.
// With a plain View, the functions that need one fail with
// [errors.ErrUnsupported].
//
// The sets passed to its methods are never empty and must not be modified.
type History interface {
	View
	// Filter returns the candidates that satisfy p. Other changes in the result
	// are ignored, so an index can answer with a set that it already has.
	Filter(ctx context.Context, candidates *bitset.BitSet, p Predicate) (*bitset.BitSet, error)
	// Times returns a function that tells when each of changes was recorded.
	Times(ctx context.Context, changes *bitset.BitSet) (func(change uint32) time.Time, error)
	// FoldSources returns the changes that the folds among changes replaced
	// directly.
	FoldSources(ctx context.Context, changes *bitset.BitSet) (*bitset.BitSet, error)
	// At returns the view after an operation, with the same change numbers, or
	// [ErrNotFound].
	At(ctx context.Context, op Operation) (View, error)
}

// RefKind tells what sort of name a [Ref] is.
type RefKind uint8

// The kinds of [Ref].
const (
	Bookmark       RefKind = iota // Name
	RemoteBookmark                // Name@Remote
	Tag                           // Name
	Current                       // @, the current bookmark; Name is empty
	Agent                         // Name, an agent's session, which stands for its bookmark. [View.Refs] lists none
)

// A Ref names a closed set of changes.
type Ref struct {
	// Kind says which of the other fields count.
	Kind RefKind
	// Name is the bookmark's, the tag's or the agent's.
	Name string
	// Remote is set for a [RemoteBookmark].
	Remote string
}

// String returns the ref as it is written in an expression.
func (r Ref) String() string {
	switch r.Kind {
	case Current:
		return "@"
	case RemoteBookmark:
		return quoteIfNeeded(r.Name) + "@" + quoteIfNeeded(r.Remote)
	default:
		return quoteIfNeeded(r.Name)
	}
}

// An Operation is the first argument of at_operation.
type Operation struct {
	// ID is an operation's ID or a prefix of it. It is empty for @, the
	// operation that the view shows.
	ID string
	// Back is how many operations to go back from there: 2 for @--.
	Back int
}
