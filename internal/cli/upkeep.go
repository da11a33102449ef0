package cli

import (
	"cmp"
	"time"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type gcCmd struct {
	Keep *duration `placeholder:"DURATION" help:"How long operations stay undoable, and dropped agents restorable. The default is 30d; 0 keeps nothing."`
}

func (c *gcCmd) run(a *app) error {
	var options oxygen.GCOptions
	if c.Keep != nil {
		options.Keep = cmp.Or(time.Duration(*c.Keep), -1) // to the library, zero means the default
	}
	result, err := a.repo.GC(a.ctx, options)
	return report(a, result, err, func(r oxygen.GCResult) {
		a.chat.line("Dropped %s, %s and %s. The store went from %s to %s.",
			prose.Count(r.Changes, "change"), prose.Count(r.Operations, "operation"), prose.Count(r.Workspaces, "saved workspace"),
			prose.Size(r.BytesBefore), prose.Size(r.BytesAfter))
		if len(r.Strays) > 0 {
			a.out.line("%s", yellow.of("A crash left these without a workspace. Their files are stored nowhere else, so delete them when you have looked:"))
		}
		for _, dir := range r.Strays {
			a.out.line("  %s", dir)
		}
	})
}

type fsckCmd struct {
	Rebuild bool `help:"First derive every index again from the signed changes."`
}

func (c *fsckCmd) run(a *app) error {
	result, err := oxygen.Fsck(a.ctx, a.dir, oxygen.FsckOptions{Rebuild: c.Rebuild, Progress: a.progressFunc()})
	err = report(a, result, err, func(r oxygen.FsckResult) {
		for _, repair := range r.Repairs {
			a.out.line("%s %s", yellow.of("Repaired:"), repair)
		}
		if r.OK {
			a.chat.line("%s checked %s and %s.", green.of("The store is sound:"), prose.Count(r.Changes, "change"), prose.Count(r.Blobs, "blob"))
			return
		}
		a.out.line("%s", red.of("The store is damaged. "+prose.Count(len(r.Problems), "problem")+":"))
		for _, problem := range r.Problems {
			a.out.line("  %s", problem)
		}
		if c.Rebuild {
			a.chat.hint("Rebuilding cannot repair these. Copy your working files somewhere safe, and restore .oxy from a backup.")
		} else {
			a.chat.hint("`oxy fsck --rebuild` repairs damaged indexes. Damaged changes or content need .oxy from a backup.")
		}
	})
	return checked(result.OK, codeUnverified, err)
}
