package gitbridge

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/oplog"
)

// rewind takes back the latest lands if git has been reset to a commit without them, so that the work can land again.
func (a *absorption) rewind(commit git.ID, target *oplog.Target) (*oplog.Target, error) {
	if target == nil || target.State != a.base || a.base != a.link.At.State || commit == a.link.At.Commit {
		return target, nil
	}
	tip := a.link.At.Commit
	made, state := tip, a.base
	for _, landing := range slices.Backward(a.link.Landings) {
		if landing.State != state {
			continue
		}
		if lacks, err := a.lacks(commit, made, landing); !lacks {
			return target, err
		}
		made, state = landing.Before.Commit, landing.Target.State
		// The files may hold the work, amended or squashed.
		if holds, err := a.checkout.Resembles(a.Ctx, a.files.objects, made, tip, commit); err != nil {
			return nil, err
		} else if !holds {
			a.link.At, a.base, target = landing.Before, state, &landing.Target
			a.SetBookmark(a.bookmark, target)
		}
	}
	return target, nil
}

// lacks reports whether a commit's history has neither the commit that a land made, nor one with its trailers.
func (a *absorption) lacks(commit, made git.ID, landing gitLanding) (bool, error) {
	if lacks, err := a.checkout.Lacks(a.Ctx, commit, made); !lacks || commit == "" {
		return lacks, err
	}
	landed, err := a.Beyond(landing.State, landing.Before.State)
	if err != nil {
		return false, err
	}
	named, err := a.names(step{from: landing.Before.Commit, to: commit}, landed)
	return !named && err == nil, err
}
