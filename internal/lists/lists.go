// Package lists holds the operations on slices that package slices lacks.
package lists

import (
	"cmp"
	"slices"
)

// Map returns f of each item. The result is never nil, so it is [] in JSON.
func Map[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i := range in {
		out[i] = f(in[i])
	}
	return out
}

// Set sorts a list in place, and returns it with each item once.
func Set[S ~[]T, T cmp.Ordered](list S) S {
	slices.Sort(list)
	return slices.Compact(list)
}

// SetFunc is [Set] in the order of compare.
func SetFunc[S ~[]T, T comparable](list S, compare func(a, b T) int) S {
	slices.SortFunc(list, compare)
	return slices.Compact(list)
}
