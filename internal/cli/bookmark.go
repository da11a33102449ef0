package cli

import (
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type bookmarkCmd struct {
	List   bookmarkListCmd   `cmd:"" default:"1" help:"List the bookmarks."`
	Create bookmarkCreateCmd `cmd:"" help:"Make a bookmark, and stay on this one."`
	Delete bookmarkDeleteCmd `cmd:"" help:"Delete a bookmark. Its changes stay stored."`
	Rename bookmarkRenameCmd `cmd:"" help:"Give a bookmark another name."`
}

type bookmarkListCmd struct {
	Remote bool `help:"List the remotes' bookmarks, as of the last fetch or push."`
}

func (c *bookmarkListCmd) run(a *app) error {
	bookmarks, err := a.repo.Bookmarks(a.ctx, oxygen.ListBookmarksOptions{Remote: c.Remote})
	return report(a, bookmarks, err, func(bookmarks []oxygen.Bookmark) {
		a.out.table("", lists.Map(bookmarks, func(b oxygen.Bookmark) []span { return bookmarkRow(starred(b.Name, b.Current), b) }))
	})
}

func bookmarkRow(name span, b oxygen.Bookmark) []span {
	return []span{name, shortID(b.Latest), plain.of(prose.Count(b.Changes, "change"))}
}

func starred(name string, current bool) span {
	if current {
		return green.of("* " + name)
	}
	return plain.of("  " + name)
}

type bookmarkCreateCmd struct {
	Name string `arg:"" help:"The new bookmark."`
	At   string `placeholder:"REVSET" complete:"bookmark" help:"Start at this bookmark or change. The default is the current bookmark."`
}

func (c *bookmarkCreateCmd) run(a *app) error {
	bookmark, err := a.repo.CreateBookmark(a.ctx, c.Name, oxygen.CreateBookmarkOptions{At: c.At})
	return report(a, bookmark, err, func(b oxygen.Bookmark) {
		a.chat.line("Made bookmark %s, with %s.", bold.of(b.Name), prose.Count(b.Changes, "change"))
		a.chat.hint("`oxy switch %s` moves you to it.", shellword.Quote(b.Name))
	})
}

// namedBookmark is the result of a call that returns none.
type namedBookmark struct {
	// Name is the bookmark's or the remote's.
	Name string `json:"name"`
	// From is its name before a rename.
	From string `json:"from,omitempty"`
}

type bookmarkDeleteCmd struct {
	Name string `arg:"" complete:"bookmark" help:"The bookmark."`
}

func (c *bookmarkDeleteCmd) run(a *app) error {
	return report(a, namedBookmark{Name: c.Name}, a.repo.DeleteBookmark(a.ctx, c.Name, oxygen.DeleteBookmarkOptions{}), func(b namedBookmark) {
		a.chat.line("Deleted bookmark %s. `oxy undo` brings it back.", bold.of(b.Name))
	})
}

type bookmarkRenameCmd struct {
	Name    string `arg:"" complete:"bookmark" help:"The bookmark."`
	NewName string `arg:"" help:"Its new name."`
}

func (c *bookmarkRenameCmd) run(a *app) error {
	return report(a, namedBookmark{c.NewName, c.Name}, a.repo.RenameBookmark(a.ctx, c.Name, c.NewName, oxygen.RenameBookmarkOptions{}), func(b namedBookmark) {
		a.chat.line("Renamed bookmark %s to %s.", b.From, bold.of(b.Name))
	})
}

type switchCmd struct {
	Bookmark string `arg:"" complete:"bookmark" help:"The bookmark to work on."`
}

func (c *switchCmd) run(a *app) error {
	result, err := a.repo.Switch(a.ctx, c.Bookmark, oxygen.SwitchOptions{})
	return report(a, result, err, func(r oxygen.SwitchResult) {
		a.chat.line("Now on %s.", bold.of(r.Bookmark))
		a.showOutcome(r.Conflicts, r.Unmerged)
	})
}
