package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// servable reports whether a confined agent may have a command run. Each of these
// acts only with its key and in its session, and starts no program that it could choose.
func servable(path string) bool {
	first, _, _ := strings.Cut(path, " ")
	return slices.Contains([]string{
		"status", "diff", "commit", "restore", "log", "show", "blame", "cat", "verify", "land",
		"bookmark", "switch", "merge", "pick", "resolve", "revert", "fold", "squash", "undo", "redo", "op", "mcp",
		"push", "fetch", "pull", "proposal",
	}, first) || slices.Contains([]string{
		"agent list", "agent diff", "agent sync", "workspace list", "identity show", "identity delegate list", "policy show", "policy explain", "hook run",
		"role who", "role register", "role answer", "role request", "role open", "hub audit", "token create",
	}, path)
}

// serve takes the supervisor's arguments off those of the confined command that it acts for.
func (a *app) serve(args []string) []string {
	if len(args) < 3 || args[0] != oxygen.SupervisorCommand {
		return args
	}
	a.only = oxygen.WorkspaceRef{Root: args[1], Name: args[2]}
	return args[3:]
}

func (a *app) serving() bool { return a.only != oxygen.WorkspaceRef{} }

// delegate hands a command to the supervisor if this process is confined, and
// refuses what the supervisor must not run.
func (a *app) delegate(c call, args []string) (done bool, err error) {
	if a.serving() {
		if !servable(c.path) {
			return true, failf(codeRefused, "agent %q may not run `oxy %s`: its owner can, from their own workspace", a.only.Name, c.path)
		}
		return false, nil
	}
	if c.has(standalone) && !servable(c.path) {
		return false, nil
	}
	if a.startDir != "" {
		args = append([]string{"-C", a.startDir}, args...)
	}
	result, err := oxygen.ForwardToSupervisor(a.dir, args, oxygen.ForwardOptions{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err == nil && result.ExitCode != exitDone {
		err = exitWith(result.ExitCode)
	}
	return result.Forwarded, err
}
