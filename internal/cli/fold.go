package cli

import (
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type foldCmd struct {
	Revset string `short:"r" required:"" placeholder:"REVSET" complete:"bookmark" help:"The changes to replace."`
	messageFlag
	Bookmark string `placeholder:"NAME" complete:"bookmark" help:"The bookmark to rewrite. The default is the one that has them all."`
}

func (c *foldCmd) run(a *app) error {
	result, err := a.repo.Fold(a.ctx, c.Revset, oxygen.FoldOptions{Message: c.message(), Bookmark: c.Bookmark})
	return report(a, result, err, a.showFold)
}

type squashCmd struct {
	Change string `arg:"" help:"The later change."`
	Into   string `required:"" placeholder:"CHANGE" help:"The change that it depends on."`
	messageFlag
}

func (c *squashCmd) run(a *app) error {
	result, err := a.repo.Squash(a.ctx, c.Change, c.Into, oxygen.FoldOptions{Message: c.message()})
	return report(a, result, err, a.showFold)
}

func (a *app) showFold(r oxygen.FoldResult) {
	if r.Change == "" {
		a.chat.line("Nothing to fold: that selects no change.")
		return
	}
	a.chat.line("Folded %s into %s on %s.", prose.Count(len(r.Folds), "change"), shortID(r.Change), bold.of(r.Bookmark))
	if len(r.Rerecorded) > 0 {
		a.chat.line("Recorded %s again on top of it.", prose.Count(len(r.Rerecorded), "later change"))
	}
}
