package gitbridge

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// OwnWork returns the state to merge in place of a source's. Git branches
// share their history through git, and an absorbed change says only how one
// bookmark followed its branch: on another it could undo later commits. So an
// agent's work comes without the branch that it started from, and any other
// source is refused if one of its changes stands for more than a commit.
func OwnWork(k *work.Attempt, source, into string, m merge.Pair) (history.StateID, error) {
	if linked, err := loadLink(k, into); linked == nil && !Beside(k) || err != nil {
		return m.From, err
	}
	numbers, err := k.Beyond(m.From, m.Into)
	if err != nil {
		return m.From, err
	}
	agent, err := sessionOn(k, source)
	if err != nil {
		return m.From, err
	}
	own, err := withoutBranch(k, numbers, agent)
	switch {
	case err != nil || len(own) == len(numbers):
		return m.From, err
	case agent == nil:
		return m.From, errkind.New(errkind.Blocked, "%q has followed a git branch through a switch, rebase or reset: merge that branch with git", source)
	}
	return transplant(k, own, m)
}

// sessionOn returns the session whose bookmark or name this is, or nil.
func sessionOn(k *work.Attempt, name string) (*work.Record, error) {
	if rec, err := work.LoadRecord(k, name); err != nil || rec != nil && rec.IsAgent() && rec.Name == name {
		return rec, err
	}
	sessions, err := k.Sessions()
	if i := slices.IndexFunc(sessions, func(rec *work.Record) bool { return rec.Bookmark == name }); i >= 0 {
		return sessions[i], err
	}
	return nil, err
}

// withoutBranch leaves out what an agent has of git's branches, and of tools' edits in the checkout.
// Without an agent, it leaves out only leaps.
func withoutBranch(k *work.Attempt, numbers []history.Number, agent *work.Record) (own []history.Number, err error) {
	if agent != nil {
		link, err := loadLink(k, agent.Base)
		if err != nil {
			return nil, err
		}
		if link != nil {
			inGit, err := k.Members(link.At.State)
			if err != nil {
				return nil, err
			}
			numbers = work.Without(numbers, inGit)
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
func transplant(k *work.Attempt, own []history.Number, m merge.Pair) (history.StateID, error) {
	have, err := k.Members(m.Into)
	if err != nil {
		return m.From, err
	}
	folded, err := folding.WithSources(k, have.Clone())
	if err != nil {
		return m.From, err
	}
	own = work.Without(own, folded)
	closure, _, err := k.Closure(own, have)
	if err != nil {
		return m.From, err
	}
	if len(closure) == len(own) {
		return k.Include(m.Into, own)
	}
	before, _, err := k.Without(m.From, history.SetOf(own))
	if err != nil {
		return m.From, err
	}
	changes, err := k.Changes(own)
	if err != nil {
		return m.From, err
	}
	r, mirrored, err := merge.Mirror(k, before, m.From, m.Into, changes, work.Signing{By: k.Principal, Message: folding.Summary("Fold", changes)})
	if err == nil && !mirrored {
		err = errkind.New(errkind.Blocked, "the work builds on commits or edits of another git branch, and conflicts without them: land it on the branch that it started from, and merge the branches with git")
	}
	return r.State, err
}
