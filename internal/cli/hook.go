package cli

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/hook"
)

type hookCmd struct {
	Install   hookInstallCmd   `cmd:"" help:"Have a coding tool record its work, and delegate or renew its key for 90 days."`
	Uninstall hookUninstallCmd `cmd:"" help:"Take those hooks out of the tool's settings."`
	Run       hookRunCmd       `cmd:"" help:"Act on one event from standard input. The tools run this."`
}

// asHook runs a hook command. To a coding tool, exit code 2 means "block", and
// Go uses that for a crash as this program does for wrong usage.
func (a *app) asHook(run func() int) (exit int) {
	debug.SetTraceback("crash") // what cannot be recovered ends by a signal
	defer func() {
		if cause := recover(); cause != nil {
			failf(codeFailed, "internal error: %v", cause).print(a.errOut)
			exit = exitFailed
		}
	}()
	return min(run(), exitFailed)
}

type hookInstallCmd struct {
	Tool   string `arg:"" enum:"claude,codex" help:"claude or codex."`
	Shared bool   `help:"Write hooks to commit for a whole team, which find oxy on the PATH."`
}

func (c *hookInstallCmd) run(a *app) error {
	program, err := ownPath()
	if err = cmp.Or(err, a.open()); err != nil {
		return err
	}
	defer a.repo.Close()
	options := hook.InstallOptions{Program: program, Shared: c.Shared}
	if os.Getenv("OXY_HOME") != "" {
		options.Home = keyHome()
	}
	result, err := hook.Install(a.ctx, a.repo, hook.Tool(c.Tool), options)
	return report(a, result, err, func(r hook.Installation) {
		a.chat.line("Installed the hooks in %s. They sign as %s until %s.", a.nearby(r.Settings), bold.of(r.Agent), localTime(r.Expires))
		if !r.Renewed {
			a.chat.hint("To renew the key, run `oxy identity delegate add %s --expires 90d` and `oxy push` where the owner key is, and `oxy fetch` here.", r.Key.Short())
		}
		if r.Visible {
			a.out.line("That file is not ignored, so it shows as changed. Agents' workspaces get the hooks once it is committed.")
		}
		if r.Tool == hook.Codex {
			a.chat.hint("Codex runs them once you trust the directory and its hooks. It asks here, and again in each agent's workspace.")
		} else {
			a.chat.hint("`claude -w NAME` now works in a session of its own, and `oxy land NAME` takes its work.")
		}
	})
}

// ownPath prefers the name on the PATH, which outlasts an upgrade where the file behind a link does not.
func ownPath() (string, error) {
	own, err := os.Executable()
	if named, missing := exec.LookPath("oxy"); missing == nil && filepath.IsAbs(named) {
		a, _ := os.Stat(named)
		if b, _ := os.Stat(own); os.SameFile(a, b) {
			return named, nil
		}
	}
	return own, err
}

type hookUninstallCmd struct {
	Tool string `arg:"" enum:"claude,codex" help:"claude or codex."`
}

func (c *hookUninstallCmd) run(a *app) error {
	var result hook.Removal
	err := a.open()
	if errors.Is(err, oxygen.ErrNoRepository) {
		result, err = hook.UninstallAt(a.dir, hook.Tool(c.Tool), hook.UninstallOptions{})
	} else if err == nil {
		defer a.repo.Close()
		result, err = hook.Uninstall(a.ctx, a.repo, hook.Tool(c.Tool), hook.UninstallOptions{})
	}
	return report(a, result, err, func(r hook.Removal) {
		if !r.Removed {
			a.chat.line("There are no hooks of Oxygen's in %s.", a.nearby(r.Settings))
			return
		}
		if a.chat.line("Took the hooks out of %s.", a.nearby(r.Settings)); a.repo != nil {
			a.chat.hint("Sessions keep their key until it expires. `oxy identity delegate remove %s` ends it now.", r.Tool.Agent())
		}
	})
}

type hookRunCmd struct {
	Tool *string `enum:"claude,codex" placeholder:"TOOL" help:"claude or codex. By default the event tells."`
	Home string  `placeholder:"DIR" help:"Where the keys are, in place of OXY_HOME."`
}

// worksAnywhere lets a hook start in a directory that has just been archived.
func (*hookRunCmd) worksAnywhere() {}

func (c *hookRunCmd) run(a *app) error {
	if isTerminal(os.Stdin) {
		return failf(codeUsage, "this reads a coding tool's event from standard input: `oxy hook install` sets that up")
	}
	event, err := untilInterrupted(a.ctx, func() (hook.Event, error) { return hook.Read(os.Stdin) })
	if err == nil && c.Home != "" {
		err = os.Setenv("OXY_HOME", c.Home)
	}
	if err != nil {
		return err
	}
	a.newPassphrase = func() (string, error) { return "", identity.ErrNoPassphrase }
	runner := hook.Runner{Dir: a.dir, Open: a.openAt}
	if c.Tool != nil {
		runner.Tool = hook.Tool(*c.Tool)
	}
	outcome, err := runner.Run(a.ctx, event)
	return report(a, outcome, err, func(o hook.Outcome) {
		switch {
		case o.Path != "":
			a.out.raw(o.Path + "\n")
		case o.Context != "" || o.Warning != "" && event.ShowsWarnings():
			a.printJSON(answerFor(o))
		case o.Warning != "":
			failf(codeFailed, "%s", o.Warning).print(a.errOut)
		}
	})
}

// A hookAnswer is what both tools read from a hook's standard output.
type hookAnswer struct {
	ToPerson string `json:"systemMessage,omitempty"`
	ToModel  struct {
		Event   string `json:"hookEventName"`
		Context string `json:"additionalContext"`
	} `json:"hookSpecificOutput,omitzero"`
}

func answerFor(o hook.Outcome) (answer hookAnswer) {
	if o.Warning != "" {
		answer.ToPerson = "oxy: " + o.Warning
	}
	if o.Context != "" {
		answer.ToModel.Event, answer.ToModel.Context = "SessionStart", o.Context
	}
	return answer
}

func (a *app) openAt(dir string) (*oxygen.Repo, error) {
	if a.dir = dir; !filepath.IsAbs(dir) {
		return nil, oxygen.ErrNoRepository // the current directory is gone
	}
	err := a.open()
	return a.repo, err
}
