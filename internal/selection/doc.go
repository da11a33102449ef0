// Package selection finds what a user has named: the changes of a revset, and the state or file at a bookmark, agent or change.
package selection
