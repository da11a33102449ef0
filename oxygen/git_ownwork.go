package oxygen

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/history"
)

// ownWork returns the state to merge in place of a source's. Git branches
// share their history through git, and an absorbed change says only how one
// bookmark followed its branch: on another it could undo later commits. So an
// agent's work comes without the branch that it started from, and any other
// source is refused if one of its changes stands for more than a commit.
func (k *work) ownWork(source, into string, m merging) (history.StateID, error) {
	if linked, err := k.link(into); linked == nil && !k.besideGit() || err != nil {
		return m.from, err
	}
	numbers, err := k.Beyond(m.from, m.into)
	if err != nil {
		return m.from, err
	}
	agent, err := k.sessionOn(source)
	if err != nil {
		return m.from, err
	}
	own, err := k.withoutBranch(numbers, agent)
	switch {
	case err != nil || len(own) == len(numbers):
		return m.from, err
	case agent == nil:
		return m.from, errorf(ErrBlocked, "%q has followed a git branch through a switch, rebase or reset: merge that branch with git", source)
	}
	return k.transplant(own, m)
}

// sessionOn returns the session whose bookmark or name this is, or nil.
func (k *work) sessionOn(name string) (*workspaceRecord, error) {
	if rec, err := loadWorkspace(k, name); err != nil || rec != nil && rec.isAgent() && rec.Name == name {
		return rec, err
	}
	sessions, err := k.sessions()
	if i := slices.IndexFunc(sessions, func(rec *workspaceRecord) bool { return rec.Bookmark == name }); i >= 0 {
		return sessions[i], err
	}
	return nil, err
}

// withoutBranch leaves out what an agent has of git's branches, and of tools' edits in the checkout.
// Without an agent, it leaves out only leaps.
func (k *work) withoutBranch(numbers []history.Number, agent *workspaceRecord) (own []history.Number, err error) {
	if agent != nil {
		link, err := k.link(agent.Base)
		if err != nil {
			return nil, err
		}
		if link != nil {
			inGit, err := k.Members(link.At.State)
			if err != nil {
				return nil, err
			}
			numbers = without(numbers, inGit)
		}
	}
	for _, n := range numbers {
		c, err := k.Change(n)
		if err != nil {
			return nil, err
		}
		if agent != nil && isUnasked(c.Header) {
			continue
		}
		if !isAbsorbed(c) || agent == nil && c.Origin.Author.Name+c.Origin.Author.Email != "" {
			own = append(own, n)
		}
	}
	return own, nil
}

// transplant returns the target with some changes: as they are if it has what they depend on, and otherwise as one fold.
func (k *work) transplant(own []history.Number, m merging) (history.StateID, error) {
	have, err := k.Members(m.into)
	if err != nil {
		return m.from, err
	}
	folded, err := k.withSources(have.Clone())
	if err != nil {
		return m.from, err
	}
	own = without(own, folded)
	closure, _, err := k.Closure(own, have)
	if err != nil {
		return m.from, err
	}
	if len(closure) == len(own) {
		return k.Include(m.into, own)
	}
	before, _, err := k.Without(m.from, history.SetOf(own))
	if err != nil {
		return m.from, err
	}
	changes, err := k.Changes(own)
	if err != nil {
		return m.from, err
	}
	r, mirrored, err := k.mirror(before, m.from, m.into, changes, signing{by: k.principal, message: summarize("Fold", changes)})
	if err == nil && !mirrored {
		err = errorf(ErrBlocked, "the work builds on commits or edits of another git branch, and conflicts without them: land it on the branch that it started from, and merge the branches with git")
	}
	return r.state, err
}
