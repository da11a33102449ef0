// Package oxy is the root of Oxygen: version control for people who work with
// many AI coding agents. It holds no code.
//
// A program that runs agents imports [github.com/oxygen-vcs/oxy/oxygen]. These
// packages are useful without a repository too:
//
//   - [github.com/oxygen-vcs/oxy/identity]: keys, hybrid signatures and delegation
//   - [github.com/oxygen-vcs/oxy/policy]: who may move a bookmark
//   - [github.com/oxygen-vcs/oxy/conflict]: text merge and conflict markers
//   - [github.com/oxygen-vcs/oxy/revset]: the query language for changes
//   - [github.com/oxygen-vcs/oxy/oplog]: operations, undo and redo
//
// The oxy command is in cmd/oxy, and uses only these.
package oxy
