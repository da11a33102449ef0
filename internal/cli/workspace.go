package cli

import (
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type workspaceCmd struct {
	Add    workspaceAddCmd    `cmd:"" help:"Check the repository out in another directory."`
	List   workspaceListCmd   `cmd:"" default:"1" help:"List the workspaces, agents' included."`
	Remove workspaceRemoveCmd `cmd:"" help:"Remove a workspace, after saving its uncommitted files."`
}

type workspaceAddCmd struct {
	Dir      string `arg:"" help:"A directory that is empty or absent."`
	Name     string `placeholder:"NAME" help:"The default is the directory's name."`
	Bookmark string `placeholder:"NAME" complete:"bookmark" help:"The bookmark to work on, made if need be. The default is the current one."`
}

func (c *workspaceAddCmd) run(a *app) error {
	added, err := a.repo.AddWorkspace(a.ctx, a.path(c.Dir), oxygen.AddWorkspaceOptions{Name: c.Name, Bookmark: c.Bookmark})
	if err != nil {
		return err
	}
	info := oxygen.WorkspaceInfo{Name: added.Name(), Dir: added.Dir(), Bookmark: added.Bookmark()}
	return report(a, info, nil, func(w oxygen.WorkspaceInfo) {
		a.chat.line("Made workspace %s on %s, in %s", bold.of(w.Name), w.Bookmark, w.Dir)
	})
}

type workspaceListCmd struct{}

func (*workspaceListCmd) run(a *app) error {
	workspaces, err := a.repo.Workspaces(a.ctx)
	return report(a, workspaces, err, func(workspaces []oxygen.WorkspaceInfo) {
		a.out.table("", lists.Map(workspaces, func(w oxygen.WorkspaceInfo) []span {
			if w.Agent {
				w.Name += " (agent)"
			}
			return []span{starred(w.Name, w.Current), plain.of(w.Bookmark), dim.of(w.Dir)}
		}))
	})
}

type workspaceRemoveCmd struct {
	Name string `arg:"" complete:"workspace" help:"The workspace's name."`
}

func (c *workspaceRemoveCmd) run(a *app) error {
	result, err := a.repo.RemoveWorkspace(a.ctx, c.Name, oxygen.RemoveWorkspaceOptions{})
	return report(a, result, err, func(r oxygen.DropResult) {
		a.chat.line("Removed workspace %s. Its bookmark, %s, stays.", bold.of(r.Name), r.Bookmark)
		a.showKept(r, "oxy undo")
	})
}

// showKept says what became of a removed workspace's files.
func (a *app) showKept(r oxygen.DropResult, wayBack string) {
	if len(r.Saved) > 0 {
		a.chat.line("Saved %s:", prose.Count(len(r.Saved), "uncommitted file"))
		showPaths(a.chat, r.Saved, shortList)
	}
	if r.Leftovers != "" {
		a.chat.line("What is not stored, such as ignored files, is in %s", r.Leftovers)
	}
	a.chat.hint("`%s` brings it all back.", wayBack)
}
