package gitbridge

import (
	"crypto/rand"
	"os"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// PlanPrivate returns the step that gives a workspace a git repository of
// its own, based on a bookmark's state. The step does nothing if git is not
// there, and does not use the attempt, so it can run beside it.
func PlanPrivate(k *work.Attempt, rec *work.Record, bookmark string, state history.StateID) (lend func() error, err error) {
	nothing := func() error { return nil }
	link, err := loadLink(k, bookmark)
	if link == nil && err == nil {
		link, err = loadLink(k, k.Meta.Trunk)
	}
	if link == nil || rec.InMemory || !rec.IsAgent() {
		return nothing, err
	}
	c, err := openCheckout(k)
	if c == nil {
		return nothing, err
	}
	isNew := rec.Pin == ""
	if isNew {
		rec.Pin = rec.Name + "-" + strings.ToLower(rand.Text()[:8])
	}
	private := gitdir.Private{Dir: k.Space.Repo.DirOf(rec), Pin: rec.Pin, Branch: gitdir.PrivateBranch(rec.Name), Base: link.Branch}
	// With a commit of exactly these files, git shows and discards only the agent's own edits.
	private.Commit, err = writeCommit(k, link.At, state, holding{}, gitdir.Draft{Message: "What Oxygen has committed on " + bookmark + "\n", Unsigned: true})
	if err != nil {
		// There is a conflict, or a confined agent cannot write to the checkout.
		private.Commit = link.At.Commit
	}
	return func() error {
		if isNew {
			if err := atomicfile.Write(k.Space.Repo.Path(layout.PinsDir, private.Pin), nil); err != nil {
				return err
			}
		}
		return c.Lend(k.Ctx, private)
	}, nil
}

// followPrivately ends a sync, in the command that made it or, after a crash, in the next.
func followPrivately(k *work.Attempt) error {
	if err := rebasePrivate(k); err != nil {
		return err
	}
	k.Locked, k.Record.PrivateLags = true, false
	return k.CommitRecord()
}

// rebasePrivate bases an agent's git repository on what the agent has synced
// with. Otherwise `git stash` and `git reset --hard` there would take that back.
func rebasePrivate(k *work.Attempt) error {
	if k.Record.Pin == "" || !gitdir.HasPrivate(k.Space.Dir) {
		return nil
	}
	name, base, err := k.BaseOf(k.Record)
	if err != nil {
		return err
	}
	// If more has landed in the meantime, the next sync sees to it.
	if synced, err := k.Contains(k.Record.State, base.State); !synced {
		return err
	}
	lend, err := PlanPrivate(k, k.Record, name, base.State)
	if err != nil {
		return err
	}
	return lend()
}

// Unpin lets git collect what a workspace's git repository borrowed.
func Unpin(k *work.Attempt, rec *work.Record) error {
	if rec.Pin == "" {
		return nil
	}
	c, err := openCheckout(k)
	if c != nil && err == nil {
		err = c.Unpin(k.Ctx, rec.Pin)
	}
	if err != nil {
		return err
	}
	return errkind.UnlessAbsent(os.Remove(k.Space.Repo.Path(layout.PinsDir, rec.Pin)))
}
