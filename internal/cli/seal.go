package cli

import (
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type sealCmd struct {
	Revset string `arg:"" complete:"bookmark" help:"The changes to make final."`
}

func (c *sealCmd) run(a *app) error {
	result, err := a.repo.Seal(a.ctx, c.Revset, oxygen.SealOptions{})
	return report(a, result, err, func(r oxygen.SealResult) {
		if r.Seal == "" {
			a.chat.line("Nothing to seal.")
		} else {
			a.chat.line("Sealed %s with seal %s. That is final.", prose.Count(len(r.Changes), "change"), shortID(oxygen.ChangeID(r.Seal)))
		}
	})
}

type tagCmd struct {
	Name string `arg:"" optional:"" help:"The new tag. Without one, the tags are listed."`
	At   string `placeholder:"REVSET" complete:"bookmark" help:"Tag this bookmark or change. The default is the current bookmark."`
	acceptFlag
}

func (c *tagCmd) run(a *app) error {
	if c.Name == "" {
		return c.list(a)
	}
	result, err := a.repo.Tag(a.ctx, c.Name, oxygen.TagOptions{At: c.At, Accept: c.Accept})
	return a.reportMove(result, err, func(r oxygen.LandResult) {
		if r.Landed {
			a.chat.line("Made tag %s, with %s.", bold.of(c.Name), prose.Count(len(r.Added), "change"))
		} else {
			a.out.line("Nothing was tagged: resolve the conflicts first.")
			a.listConflicts(r.Conflicts)
		}
	})
}

func (c *tagCmd) list(a *app) error {
	if c.At != "" || c.Accept != "" {
		return failf(codeUsage, "name the tag, as in `oxy tag v1.0 --at main`")
	}
	tags, err := a.repo.Tags(a.ctx, oxygen.ListTagsOptions{})
	return report(a, tags, err, func(tags []oxygen.Bookmark) {
		if len(tags) == 0 {
			a.chat.line("No tags. `oxy tag NAME` makes one.")
		}
		a.out.table("", lists.Map(tags, func(t oxygen.Bookmark) []span { return bookmarkRow(plain.of(t.Name), t) }))
	})
}
