package oxygen

import (
	"crypto/rand"
	"os"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
)

// pinsDir has an empty file for each pin, from before its refs are made. Linked
// worktrees share their refs, so a pin that no record has may be another repository's.
const pinsDir = "pins"

// planPrivateGit returns the step that gives a workspace a git repository of
// its own, based on a bookmark's state. The step does nothing if git is not
// there, and does not use the work, so it can run beside it.
func (k *work) planPrivateGit(rec *workspaceRecord, bookmark string, state history.StateID) (lend func() error, err error) {
	nothing := func() error { return nil }
	link, err := k.link(bookmark)
	if link == nil && err == nil {
		link, err = k.link(k.meta.Trunk)
	}
	if link == nil || rec.InMemory || !rec.isAgent() {
		return nothing, err
	}
	c, err := k.gitCheckout()
	if c == nil {
		return nothing, err
	}
	isNew := rec.Pin == ""
	if isNew {
		rec.Pin = rec.Name + "-" + strings.ToLower(rand.Text()[:8])
	}
	private := gitdir.Private{Dir: k.ws.core.dirOf(rec), Pin: rec.Pin, Branch: "oxy-" + rec.Name, Base: link.Branch}
	// With a commit of exactly these files, git shows and discards only the agent's own edits.
	private.Commit, err = k.writeCommit(link.At, state, holding{}, gitdir.Draft{Message: "What Oxygen has committed on " + bookmark + "\n", Unsigned: true})
	if err != nil {
		// There is a conflict, or a confined agent cannot write to the checkout.
		private.Commit = link.At.Commit
	}
	return func() error {
		if isNew {
			if err := atomicfile.Write(k.ws.core.path(pinsDir, private.Pin), nil); err != nil {
				return err
			}
		}
		return c.Lend(k.ctx, private)
	}, nil
}

// followInPrivateGit ends a sync, in the command that made it or, after a crash, in the next.
func (k *work) followInPrivateGit() error {
	if err := k.rebasePrivateGit(); err != nil {
		return err
	}
	k.locked, k.record.PrivateLags = true, false
	return k.save(nil)
}

// rebasePrivateGit bases an agent's git repository on what the agent has synced
// with. Otherwise `git stash` and `git reset --hard` there would take that back.
func (k *work) rebasePrivateGit() error {
	if k.record.Pin == "" || !gitdir.HasPrivate(k.ws.dir) {
		return nil
	}
	name, base, err := k.baseOf(k.record)
	if err != nil {
		return err
	}
	// If more has landed in the meantime, the next sync sees to it.
	if synced, err := k.contains(k.record.State, base.State); !synced {
		return err
	}
	lend, err := k.planPrivateGit(k.record, name, base.State)
	if err != nil {
		return err
	}
	return lend()
}

// unpin lets git collect what a workspace's git repository borrowed.
func (k *work) unpin(rec *workspaceRecord) error {
	if rec.Pin == "" {
		return nil
	}
	c, err := k.gitCheckout()
	if c != nil && err == nil {
		err = c.Unpin(k.ctx, rec.Pin)
	}
	if err != nil {
		return err
	}
	return unlessAbsent(os.Remove(k.ws.core.path(pinsDir, rec.Pin)))
}
