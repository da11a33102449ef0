// Package work runs a command against a repository: it reads without holding
// the store's lock, collects the command's effects, and writes them as one operation.
//
// A [Repo] is an open store, and a [Space] one of its workspaces with the keys that act there.
// [Query], [View], [Inspect] and [Update] each give a command an [Attempt], and run it
// again if that has gone stale. The package knows nothing of merging, policy's
// judgement or remotes, and reaches git only through [Git].
package work
