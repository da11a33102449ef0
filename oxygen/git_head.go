package oxygen

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
)

// absorbHead brings the workspace to the bookmark and the files of git's HEAD. It touches no working file.
func (k *work) absorbHead(head gitdir.Head) error {
	c, err := k.gitCheckout()
	if err != nil {
		return err
	}
	if err := checkWhole(c); err != nil {
		return err
	}
	was := k.record.Bookmark
	link, err := k.link(was)
	if err != nil {
		return err
	}
	if k.record.Git == nil || link == nil {
		link, k.record.Git = &gitLink{}, &gitStand{Head: gitdir.Head{Branch: head.Branch}}
	}
	a := &absorption{work: k, checkout: c, bookmark: was, link: link, base: k.record.State, inFiles: true}
	if head.Branch != k.record.Git.Head.Branch {
		if err := a.switchTo(head); err != nil {
			return err
		}
	}
	a.link.Branch, k.record.Git.Head, k.record.Bookmark = head.Branch, head, a.bookmark
	if k.record.State, err = a.run(head.Commit); err != nil || k.preview {
		return err
	}
	// Each time, since .git may have been made anew.
	return k.ws.core.setLocalRule(k.ctx, c.Dirs.ExcludeFile(), storeDir, true)
}

// switchTo finds the bookmark for another branch, and the state to go on from.
func (a *absorption) switchTo(head gitdir.Head) error {
	links, err := a.links()
	if err != nil {
		return err
	}
	name, known := linkedBookmark(links, head.Branch)
	if !known {
		if renamed, err := a.wasRenamed(head); renamed || err != nil {
			return err
		}
	}
	stand := a.record.Git
	if a.base != a.link.At.State || len(a.link.At.Ahead) > 0 {
		if stand.Left == nil {
			stand.Left = map[string]history.StateID{}
		}
		stand.Left[a.bookmark] = a.base
	}
	if known {
		a.bookmark, a.link = name, links[name]
		if a.base, a.inFiles = stand.Left[name]; !a.inFiles {
			a.base = a.link.At.State
		}
		delete(stand.Left, name)
		return nil
	}
	if a.bookmark, err = a.bookmarkFor(head.Branch); err != nil {
		return err
	}
	return a.fork(head.Commit)
}

// linkedBookmark returns the bookmark of a branch. Failing that, it is the one
// of that name that began on a detached HEAD.
func linkedBookmark(links map[string]*gitLink, branch string) (string, bool) {
	names := slices.Sorted(maps.Keys(links))
	if i := slices.IndexFunc(names, func(name string) bool { return links[name].Branch == branch }); i >= 0 {
		return names[i], true
	}
	link := links[branch]
	return branch, link != nil && link.Branch == ""
}

// bookmarkOf takes the name of a git branch for its bookmark, which after
// `git branch -m` is called something else. Any other name stays as it is.
func (k *work) bookmarkOf(name string) (string, error) {
	if name == "" || !k.besideGit() {
		return name, nil
	}
	links, err := k.links()
	if bookmark, linked := linkedBookmark(links, name); linked {
		return bookmark, err
	}
	return name, err
}

// wasRenamed reports whether the branch that was checked out goes on under a new name.
func (a *absorption) wasRenamed(head gitdir.Head) (bool, error) {
	if a.link.Branch == "" || head.Branch == "" {
		return false, nil
	}
	if old, err := a.checkout.Branch(a.ctx, a.link.Branch); old != "" || err != nil {
		return false, err
	}
	ancestors, err := a.checkout.Ancestry(a.ctx, head.Commit, mostSteps, "--first-parent")
	return a.link.At.Commit == "" || slices.Contains(ancestors, a.link.At.Commit), err
}

// bookmarkName returns what a branch's bookmark is called, unless that name is taken.
func bookmarkName(branch string) string {
	switch {
	case branch == "":
		return "git/detached"
	case policy.CheckBookmark(branch) != nil || isTag(branch) || strings.HasPrefix(branch, "agents/"):
		return fmt.Sprintf("git/%.200s", url.PathEscape(branch))
	}
	return branch
}

func (k *work) bookmarkFor(branch string) (string, error) {
	for n, name := 2, bookmarkName(branch); ; n++ {
		if taken, err := k.loadBookmark(k, name); taken == nil {
			return name, err
		}
		name = fmt.Sprintf("%s-%d", bookmarkName(branch), n)
	}
}

// fork starts a new link from the nearest commit that is known, or else from the current link.
func (a *absorption) fork(commit git.ID) error {
	a.link = &gitLink{At: a.link.At}
	nearest, err := a.nearestPoint(a.checkout, commit, func(gitPoint) (bool, error) { return true, nil })
	if nearest != nil && nearest.Commit != a.link.At.Commit {
		a.link.At, a.base, a.inFiles = *nearest, nearest.State, false
	}
	return err
}

// absorbBranch brings a bookmark that is not checked out up to its git branch.
// With create, a git branch of that name that has no bookmark gets one.
// Under the workspace's lock it stores the result, and has the work begin again.
func (k *work) absorbBranch(bookmark string, create bool) error {
	if !k.besideGit() || bookmark == k.record.Bookmark {
		return nil
	}
	c, err := k.gitCheckout()
	if err != nil {
		return err
	}
	a := &absorption{work: k, checkout: c, bookmark: bookmark}
	if a.link, err = k.link(bookmark); err != nil {
		return err
	}
	target, err := k.loadBookmark(k, bookmark)
	if err != nil || a.link == nil && (!create || target != nil) {
		return err
	}
	branch := cmp.Or(a.link, &gitLink{Branch: bookmark}).Branch
	commit, err := c.Branch(k.ctx, branch)
	if commit == "" || a.link != nil && commit == a.link.At.Commit && target != nil {
		return err
	}
	if a.link == nil {
		if a.link, err = k.link(k.record.Bookmark); err != nil {
			return err
		}
		a.base = a.link.At.State
		err = a.fork(commit)
	} else {
		a.base = cmp.Or(k.record.Git.Left[bookmark], a.link.At.State)
		delete(k.record.Git.Left, bookmark)
	}
	if k.preview = k.preview || !k.locked; err == nil {
		a.link.Branch = branch
		_, err = a.run(commit)
	}
	if err != nil || k.preview {
		return gitError(err)
	}
	return k.commitNote("absorb git's branch " + describeHead(a.link.head()))
}

// absorbSource is absorbBranch for an agent, bookmark or branch that the user has named. It returns Oxygen's name for that.
func (k *work) absorbSource(name string, create bool) (_ string, err error) {
	if !k.besideGit() {
		return name, nil
	}
	if agent, err := k.sessionOn(name); agent != nil || err != nil {
		return name, err
	}
	if name, err = k.bookmarkOf(name); err != nil {
		return name, err
	}
	return name, k.absorbBranch(name, create)
}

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
		if lacks, err := a.checkout.Lacks(a.ctx, commit, made); !lacks {
			return target, err
		}
		made, state = landing.Before.Commit, landing.Target.State
		// Files that have changed may hold the work, amended or rebased.
		if disjoint, err := a.checkout.Disjoint(a.ctx, made, tip, commit); err != nil {
			return nil, err
		} else if disjoint {
			a.link.At, a.base, target = landing.Before, state, &landing.Target
			a.setBookmark(a.bookmark, target)
		}
	}
	return target, nil
}
