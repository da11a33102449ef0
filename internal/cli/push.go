package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

type pushCmd struct {
	Bookmarks []string `arg:"" optional:"" complete:"source" help:"Bookmarks, agents or tags. The default is the current bookmark."`
	remoteFlag
	All     bool   `help:"Push every bookmark, agents' too."`
	Tags    bool   `help:"Push every tag."`
	Delete  bool   `help:"Delete the named bookmarks from the remote."`
	Replace bool   `help:"Drop what only the remote's bookmarks have, if they have not moved since the last fetch."`
	Accept  string `placeholder:"REVSET" help:"Late or revoked changes that may go all the same."`
}

func (c *pushCmd) run(a *app) error {
	result, err := a.repo.Push(a.ctx, oxygen.PushOptions{
		Remote: c.Remote, Bookmarks: c.Bookmarks, All: c.All, Tags: c.Tags, Delete: c.Delete, Replace: c.Replace, Accept: c.Accept,
	})
	if a.serving() && errors.Is(err, fs.ErrPermission) {
		err = failf(codeRefused, "a confined agent can push to a hub, but cannot write a directory: its owner can run `oxy push %s` (%v)", a.only.Name, err)
	}
	a.warnOf(result.RemoteReport, err)
	return report(a, result, err, func(r oxygen.PushResult) {
		moved := false
		for _, b := range r.Bookmarks {
			moved = c.show(a.chat, r.Remote, b) || moved
		}
		if !r.Pushed {
			a.chat.line("Nothing to push to %s.", r.Remote)
		} else if !moved {
			a.chat.line("Pushed what has been signed here to %s. No bookmark moved.", r.Remote)
		}
		a.hintAtGit(slices.ContainsFunc(r.Bookmarks, func(b oxygen.PushedBookmark) bool { return b.Merged > 0 && b.Name == a.repo.Bookmark() }))
	})
}

func (c *pushCmd) show(p *printer, remote string, b oxygen.PushedBookmark) (moved bool) {
	if b.Merged > 0 {
		p.line("%s had moved in %s: merged %s.", bold.of(b.Name), remote, prose.Count(b.Merged, "change"))
	}
	switch moved = b.Added+b.Removed > 0; {
	case c.Delete && moved:
		p.line("Deleted %s from %s.", bold.of(b.Name), remote)
	case b.Removed > 0:
		p.line("Pushed %s to %s: %s added, %d removed.", bold.of(b.Name), remote, prose.Count(b.Added, "change"), b.Removed)
	case moved:
		p.line("Pushed %s to %s: %s.", bold.of(b.Name), remote, prose.Count(b.Added, "change"))
	case b.Behind > 0:
		p.line("%s is %s behind %s: `oxy pull`, on that bookmark, catches up.", bold.of(b.Name), prose.Count(b.Behind, "change"), remote)
	}
	if b.Waiting {
		p.line("A move of %s waits in %s: the others can pull, and run `oxy cosign %s`.", bold.of(b.Name), remote, shellword.Quote(b.Name))
	}
	return moved
}

// warnOf shows a report, unless the JSON result will hold it.
func (a *app) warnOf(r oxygen.RemoteReport, err error) {
	if a.progress.clear(); !a.JSON || err != nil {
		a.showReport(r)
	}
}

type fetchCmd struct{ remoteFlag }

func (c *fetchCmd) run(a *app) error {
	result, err := a.repo.Fetch(a.ctx, oxygen.FetchOptions{Remote: c.Remote})
	a.warnOf(result.RemoteReport, err)
	return report(a, result, err, func(r oxygen.FetchResult) {
		if r.Events == 0 {
			a.chat.line("Nothing is new in %s.", r.Remote)
			return
		}
		moved := ""
		if len(r.Moved) > 0 {
			moved = fmt.Sprintf(" Moved: %s.", strings.Join(r.Moved, ", "))
		}
		a.chat.line("Fetched %s, with %s, from %s.%s", prose.Count(r.Events, "event"), prose.Count(r.Changes, "change"), r.Remote, moved)
	})
}

type pullCmd struct{ remoteFlag }

func (c *pullCmd) run(a *app) error {
	result, err := a.repo.Pull(a.ctx, oxygen.PullOptions{Remote: c.Remote})
	a.warnOf(result.RemoteReport, err)
	return report(a, result, err, func(r oxygen.PullResult) {
		if len(r.Added) == 0 {
			a.chat.line("Nothing to pull: %s has all that %s has of it.", a.repo.Bookmark(), r.Remote)
		} else {
			a.chat.line("Pulled %s from %s into %s.", prose.Count(len(r.Added), "change"), r.Remote, bold.of(a.repo.Bookmark()))
		}
		a.showOutcome(r.Conflicts, r.Unmerged)
		a.hintAtGit(len(r.Added) > 0 && len(r.Conflicts) == 0)
	})
}

type cloneCmd struct {
	URL string `arg:"" help:"A vault's address, or the directory of another repository."`
	Dir string `arg:"" optional:"" help:"Where to make the clone. The default is the last name in the URL."`
}

type cloneResult struct {
	// Dir is the new repository.
	Dir string `json:"dir"`
	// Bookmark is the one that it has checked out.
	Bookmark string `json:"bookmark"`
	oxygen.RemoteReport
}

func (c *cloneCmd) run(a *app) (err error) {
	var result cloneResult
	options := oxygen.CloneOptions{Report: &result.RemoteReport}
	if options.Options, err = a.options(a.dir); err != nil {
		return err
	}
	location := a.location(c.URL)
	if c.Dir = cmp.Or(c.Dir, lastName(location)); c.Dir == "" {
		return failf(codeUsage, "name a directory for the clone, after the URL")
	}
	if a.repo, err = oxygen.Clone(a.ctx, location, a.path(c.Dir), options); err != nil {
		return err
	}
	defer a.repo.Close()
	result.Dir, result.Bookmark = a.repo.Dir(), a.repo.Bookmark()
	a.warnOf(result.RemoteReport, nil)
	return report(a, result, nil, func(r cloneResult) {
		a.chat.line("Cloned %s into %s, on %s.", prose.Count(r.Changes, "change"), a.nearby(r.Dir), bold.of(r.Bookmark))
	})
}

// lastName returns the last element of an address's path, or "" if it has none.
func lastName(location string) string {
	if address, err := vault.ParseAddress(location); err == nil {
		location = address.Location
	}
	if _, rest, isURL := strings.Cut(location, "://"); isURL {
		_, location, _ = strings.Cut(rest, "/")
	}
	if name := filepath.Base(location); name != "." && filepath.IsLocal(name) {
		return name
	}
	return ""
}
