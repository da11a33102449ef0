// Package gitbridge keeps a repository in step with the git checkout that it shares its files with.
//
// Each bookmark has a link to a branch. What git has done is absorbed as changes, a [Landing]
// makes a commit, and git follows each operation. An agent's workspace gets a git repository of its own.
package gitbridge
