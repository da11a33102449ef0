// Package oxygen is version control for people who work with many AI coding
// agents. It is the package that a harness imports.
//
// Start with [Init] or [Open], which give a [Repo]. [Repo.StartAgent] gives an
// agent a [Session]: its own key, workspace and bookmark. The agent edits
// files, calls [Workspace.Commit], and takes in others' work with
// [Session.Sync]. Its owner calls [Workspace.Land].
//
// A Repo and a Session are each a [Workspace], and act with different keys: a
// Session holds the agent's key and no other.
//
// A conflict, or finding nothing to do, is a result and not an error. Results
// marshal to the JSON that the oxy command prints. Errors match [ErrRefused],
// [ErrNotFound] and the others with errors.Is, and say what to do next.
//
// All types are safe for concurrent use, and any number of processes may work
// in one repository. The package never prints, prompts or reads the environment.
package oxygen
