// Package revset is a query language for sets of changes, with the syntax and
// precedence of Jujutsu's revsets:
//
//	signed_by(aider) & main..agents/aider/s1
//
// Start with [Parse], then call [Expression.Evaluate] with a [View] of your
// change graph. A View serves names and graph queries. One that is also a
// [History] serves the functions that look inside changes. A mistake in an
// expression is an [*Error], which can point at its place.
//
// The package does no I/O and reads no clock. It asks a view for as little as
// it can: for the graph only when set algebra cannot answer, and for a
// [Predicate] only on the changes that the rest of the expression leaves.
//
// The language is described in docs/revsets.md.
//
// Later releases may add functions and kinds of [Predicate], so a [History] should
// answer one that it does not know with errors.ErrUnsupported. An expression that
// is valid now keeps its meaning.
package revset

// Limits on an expression. One that passes a limit fails with [ErrLimit].
const (
	// MaxLength is the most bytes in an expression or an alias definition.
	MaxLength = 128 << 10
	// MaxNesting is how deep parentheses, calls, patterns and negations may
	// nest, and how deep aliases may use other aliases.
	MaxNesting = 100
	// MaxTerms is the most names, calls and operations in an expression once
	// its aliases are expanded.
	MaxTerms = 10_000
)
