package oxygen

import "github.com/oxygen-vcs/oxy/internal/work"

// A Workspace is a set of working files, a current bookmark and a log of operations.
type Workspace struct {
	space *work.Space
	// repo drops and restores workspaces for an undo. A Session that a Repo hands out has none.
	repo *Repo
}

// Name returns the workspace's name: its agent's, or "default" for the first.
func (w *Workspace) Name() string { return w.space.Name }

// IsAgent reports whether the workspace is an agent's, where only that agent's key is used.
func (w *Workspace) IsAgent() bool { return w.space.AgentKey != nil }

// Dir returns the absolute path of the working files, or "" for an in-memory session.
func (w *Workspace) Dir() string { return w.space.Dir }

// Bookmark returns the current bookmark, as of the latest call on this Workspace.
func (w *Workspace) Bookmark() string { return w.space.Bookmark() }
