// Package oxy is the root of Oxygen: version control for people who work with
// many AI coding agents. It holds only [VersionError], which all packages share.
//
// Start with [github.com/oxygen-vcs/oxy/oxygen], which a program that runs
// agents imports. Beside it are [github.com/oxygen-vcs/oxy/oxygen/hook], for coding
// tools' hooks, and [github.com/oxygen-vcs/oxy/oxygen/gitconfig], for git's settings.
// These packages are useful without a repository too:
//
//   - [github.com/oxygen-vcs/oxy/identity]: keys, hybrid signatures and delegation
//   - [github.com/oxygen-vcs/oxy/policy]: who may move a bookmark
//   - [github.com/oxygen-vcs/oxy/conflict]: text merge and conflict markers
//   - [github.com/oxygen-vcs/oxy/revset]: the query language for changes
//   - [github.com/oxygen-vcs/oxy/oplog]: operations, undo and redo
//   - [github.com/oxygen-vcs/oxy/vault]: a signed, encrypted ledger on storage that nobody trusts
//   - [github.com/oxygen-vcs/oxy/vault/hub]: the client of a server that stores vaults
//   - [github.com/oxygen-vcs/oxy/vault/transparency]: checking that a hub shows everyone the same
//   - [github.com/oxygen-vcs/oxy/vault/role]: roles that outlive their sessions, and their secrets
//   - [github.com/oxygen-vcs/oxy/vault/gitremote]: a git repository in a vault
//
// The oxy command is in cmd/oxy, and does nothing to a repository that these cannot.
//
// # Compatibility
//
// In every package outside internal, cmd and examples, a later release keeps
// the exported names and what their comments say, the kinds of errors, and the
// fields of results in JSON. It opens whatever an earlier release has stored.
//
// It may add fields, methods, constants and kinds of error. So give the fields
// of a struct literal by name, and let a switch over constants have a default.
// An interface that callers can implement, such as vault.Store, gains no method:
// a new ability is a further interface, as vault.Mailbox is.
// The zero value of a new option keeps the earlier behaviour. The text of errors
// and notices is for people, and may change.
package oxy
