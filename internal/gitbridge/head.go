package gitbridge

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
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// absorbHead brings the workspace to the bookmark and the files of git's HEAD. It touches no working file.
func absorbHead(k *work.Attempt, head gitdir.Head) error {
	c, err := openCheckout(k)
	if err != nil {
		return err
	}
	if err := checkWhole(c); err != nil {
		return err
	}
	was := k.Record.Bookmark
	link, err := loadLink(k, was)
	if err != nil {
		return err
	}
	if k.Record.Git == nil || link == nil {
		link, k.Record.Git = &gitLink{}, &work.GitStand{Head: gitdir.Head{Branch: head.Branch}}
	}
	a := &absorption{Attempt: k, checkout: c, bookmark: was, link: link, base: k.Record.State, inFiles: true}
	if head.Branch != k.Record.Git.Head.Branch {
		if err := a.switchTo(head); err != nil {
			return err
		}
	}
	a.link.Branch, k.Record.Git.Head, k.Record.Bookmark = head.Branch, head, a.bookmark
	if k.Record.State, err = a.run(head.Commit); err != nil || k.Preview {
		return err
	}
	// Each time, since .git may have been made anew.
	return k.Space.Repo.SetLocalRule(k.Ctx, c.Dirs.ExcludeFile(), layout.StoreDir, true)
}

// switchTo finds the bookmark for another branch, and the state to go on from.
func (a *absorption) switchTo(head gitdir.Head) error {
	links, err := loadLinks(a.Attempt)
	if err != nil {
		return err
	}
	name, known := linkedBookmark(links, head.Branch)
	if !known {
		if renamed, err := a.wasRenamed(head); renamed || err != nil {
			return err
		}
	}
	stand := a.Record.Git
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
	if a.bookmark, err = bookmarkFor(a.Attempt, head.Branch); err != nil {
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

// BookmarkOf takes the name of a git branch for its bookmark, which after
// `git branch -m` is called something else. Any other name stays as it is.
func BookmarkOf(k *work.Attempt, name string) (string, error) {
	if name == "" || !Beside(k) {
		return name, nil
	}
	links, err := loadLinks(k)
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
	if old, err := a.checkout.Branch(a.Ctx, a.link.Branch); old != "" || err != nil {
		return false, err
	}
	ancestors, err := a.checkout.Ancestry(a.Ctx, head.Commit, mostSteps, "--first-parent")
	return a.link.At.Commit == "" || slices.Contains(ancestors, a.link.At.Commit), err
}

// bookmarkName returns what a branch's bookmark is called, unless that name is taken.
func bookmarkName(branch string) string {
	switch {
	case branch == "":
		return "git/detached"
	case policy.CheckBookmark(branch) != nil || work.IsTag(branch) || strings.HasPrefix(branch, "agents/"):
		return fmt.Sprintf("git/%.200s", url.PathEscape(branch))
	}
	return branch
}

func bookmarkFor(k *work.Attempt, branch string) (string, error) {
	for n, name := 2, bookmarkName(branch); ; n++ {
		if taken, err := k.LoadBookmark(k, name); taken == nil {
			return name, err
		}
		name = fmt.Sprintf("%s-%d", bookmarkName(branch), n)
	}
}

// fork starts a new link from the nearest commit that is known, or else from the current link.
func (a *absorption) fork(commit git.ID) error {
	a.link = &gitLink{At: a.link.At}
	nearest, err := nearestPoint(a.Attempt, a.checkout, commit, func(gitPoint) (bool, error) { return true, nil })
	if nearest != nil && nearest.Commit != a.link.At.Commit {
		a.link.At, a.base, a.inFiles = *nearest, nearest.State, false
	}
	return err
}

// AbsorbBranch brings a bookmark that is not checked out up to its git branch.
// With create, a git branch of that name that has no bookmark gets one.
// Under the workspace's lock it stores the result, and has the attempt begin again.
func AbsorbBranch(k *work.Attempt, bookmark string, create bool) error {
	if !Beside(k) || bookmark == k.Record.Bookmark {
		return nil
	}
	c, err := openCheckout(k)
	if err != nil {
		return err
	}
	a := &absorption{Attempt: k, checkout: c, bookmark: bookmark}
	if a.link, err = loadLink(k, bookmark); err != nil {
		return err
	}
	target, err := k.LoadBookmark(k, bookmark)
	if err != nil || a.link == nil && (!create || target != nil) {
		return err
	}
	branch := cmp.Or(a.link, &gitLink{Branch: bookmark}).Branch
	commit, err := c.Branch(k.Ctx, branch)
	if commit == "" || a.link != nil && commit == a.link.At.Commit && target != nil {
		return err
	}
	if a.link == nil {
		if a.link, err = loadLink(k, k.Record.Bookmark); err != nil {
			return err
		}
		a.base = a.link.At.State
		err = a.fork(commit)
	} else {
		a.base = cmp.Or(k.Record.Git.Left[bookmark], a.link.At.State)
		delete(k.Record.Git.Left, bookmark)
	}
	if k.Preview = k.Preview || !k.Locked; err == nil {
		a.link.Branch = branch
		_, err = a.run(commit)
	}
	if err != nil || k.Preview {
		return gitError(err)
	}
	return k.CommitNote("absorb git's branch " + describeHead(a.link.head()))
}

// AbsorbSource is [AbsorbBranch] for an agent, bookmark or branch that the user has named. It returns Oxygen's name for that.
func AbsorbSource(k *work.Attempt, name string, create bool) (_ string, err error) {
	if !Beside(k) {
		return name, nil
	}
	if agent, err := sessionOn(k, name); agent != nil || err != nil {
		return name, err
	}
	if name, err = BookmarkOf(k, name); err != nil {
		return name, err
	}
	return name, AbsorbBranch(k, name, create)
}
