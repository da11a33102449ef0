package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type diffCmd struct {
	Revset string `short:"r" placeholder:"REVSET" complete:"bookmark" help:"Show the combined effect of these changes."`
	diffArgs
}

func (c *diffCmd) run(a *app) error { return c.show(a, oxygen.DiffOptions{Revset: c.Revset}) }

type agentDiffCmd struct {
	Name string `arg:"" complete:"agent" help:"The agent."`
	diffArgs
}

func (c *agentDiffCmd) run(a *app) error { return c.show(a, oxygen.DiffOptions{Landing: c.Name}) }

type diffArgs struct {
	Stat  bool     `help:"Count the lines of each file, and leave the patch out."`
	Paths []string `arg:"" optional:"" name:"path" help:"Only these files and directories."`
}

func (c *diffArgs) show(a *app, options oxygen.DiffOptions) error {
	options.Paths, options.Stat = a.paths(c.Paths), c.Stat
	diff, err := a.repo.Diff(a.ctx, options)
	if c.Stat {
		return report(a, diff, err, a.showStat)
	}
	return report(a, diff, err, a.showPatches)
}

func (a *app) showStat(diff []oxygen.FileDiff) {
	if len(diff) == 0 {
		return
	}
	var added, removed int
	a.out.table("", lists.Map(diff, func(f oxygen.FileDiff) []span {
		name := plain.of(fileLabel(f.FileStatus))
		if f.Binary {
			return []span{name, dim.of("binary")}
		}
		added, removed = added+f.Added, removed+f.Removed
		return []span{name, green.of(fmt.Sprint("+", f.Added)), red.of(fmt.Sprint("-", f.Removed))}
	}))
	a.out.line("%s, %s added, %d removed", prose.Count(len(diff), "file"), prose.Count(added, "line"), removed)
}

// showPatches is byte-exact for programs, and coloured and escaped for a terminal.
func (a *app) showPatches(diff []oxygen.FileDiff) {
	for _, f := range diff {
		if !a.out.terminal {
			a.out.raw(f.Patch)
			continue
		}
		inHunks := false
		for line := range strings.Lines(f.Patch) {
			if line == "GIT binary patch\n" {
				a.out.line("%s", dim.of("(binary)"))
				break
			}
			// A change of type is two patches in one.
			inHunks = strings.HasPrefix(line, "@@") || inHunks && !strings.HasPrefix(line, "diff ")
			a.out.line("%s", patchStyle(line[0], inHunks).content(strings.TrimSuffix(line, "\n")))
		}
	}
}

func patchStyle(first byte, inHunks bool) style {
	switch {
	case !inHunks:
		return bold
	case first == '@':
		return cyan
	case first == '+':
		return green
	case first == '-':
		return red
	}
	return plain
}

type showCmd struct {
	Change string `arg:"" optional:"" default:"@" help:"An ID, a revset of one change, or a bookmark or agent for its newest. The default is this bookmark."`
}

func (c *showCmd) run(a *app) error {
	shown, err := a.repo.Show(a.ctx, c.Change, oxygen.ShowOptions{})
	return report(a, shown, err, func(s oxygen.ShowResult) {
		field := func(name string, value span) {
			if value.text != "" {
				a.out.line("%s %s", pad(name, 7), value)
			}
		}
		field("Change", yellow.of(string(s.ID)))
		by := creditStyle(s.Agent).of(credit(s.Agent, nameAndEmail(authorName(s.Change), s.AuthorEmail)))
		if s.Git != nil {
			field("Git", plain.of(s.Git.Commit))
			if s.Git.Name+s.Git.Email != "" {
				field("Author", plain.of(strconv.Quote(nameAndEmail(s.Git.Name, s.Git.Email))+", as git says (unverified)"))
			}
			by.text = "imported by " + by.text + " at " + localTime(s.Git.Imported)
		}
		field("By", by)
		field("Key", plain.of(s.Signer.Short()))
		field("Time", plain.of(s.Time.Time().Local().Format("2006-01-02 15:04:05 -0700")))
		field("Needs", plain.of(shortIDs(s.Deps)))
		if len(s.Folds) > 0 {
			field("Folds", plain.of(prose.Count(len(s.Folds), "change")))
		}
		a.out.line("")
		// Indented, so that no line of a message passes for a field or a patch.
		for line := range strings.Lines(s.Message) {
			a.out.line("    %s", plain.content(withoutLineEnd(line)))
		}
		if len(s.Diff) > 0 {
			a.out.line("")
		}
		a.showPatches(s.Diff)
	})
}

func withoutLineEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}
