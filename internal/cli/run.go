package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type confinementFlags struct {
	AllowWrite []string `sep:"none" placeholder:"PATH" xor:"confinement" help:"Let the command also write this file, directory, device or socket. Can be repeated."`
	Unconfined bool     `xor:"confinement" help:"Give the command all of your access, keys included. Needed where it cannot be confined."`
}

// commandOptions keeps standard output for the result, if that is JSON.
func (a *app) commandOptions(flags confinementFlags) oxygen.CommandOptions {
	hideProcess()
	options := oxygen.CommandOptions{
		Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr,
		Writable: a.paths(flags.AllowWrite), Unconfined: flags.Unconfined,
	}
	if a.JSON {
		options.Stdout = os.Stderr
	}
	return options
}

type agentRunCmd struct {
	agentStartCmd
	Message string `short:"m" placeholder:"MSG" help:"The message of the commit at the end. The default names the program."`
	confinementFlags
	Command []string `arg:"" help:"After --, a program and its arguments. It runs without a shell, in the agent's workspace."`
}

func (c *agentRunCmd) run(a *app) error {
	agent, err := c.options(a)
	if err != nil {
		return err
	}
	options := oxygen.RunOptions{CommandOptions: a.commandOptions(c.confinementFlags), Message: c.Message}
	if options.Oxy, err = os.Executable(); err != nil {
		return err
	}
	// Until the command has started, a signal ends this one. From then on it is the command's affair.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stop := context.AfterFunc(a.ctx, cancel)
	signals := make(chan os.Signal, len(forwardedSignals()))
	options.Stdin, options.Signals = os.Stdin, signals
	options.Starting = func() {
		stop()
		a.progress.clear()
		if !c.Unconfined && !a.Quiet && nestsSandbox(c.Command) {
			a.errOut.line("Codex's own sandbox cannot start when it is confined, so its edits and commands fail. Unless its settings turn that off, give it `--sandbox danger-full-access`.")
		}
		a.errOut.flush()
		catchSignals(signals)
	}
	result, err := a.repo.RunAgent(ctx, c.Name, c.Command, oxygen.RunAgentOptions{AgentOptions: agent, RunOptions: options})
	if err := report(a, result, err, a.showRun); err != nil || result.ExitCode == 0 {
		return err
	}
	return exitWith(result.ExitCode)
}

// nestsSandbox reports whether a command is Codex with its sandbox left on, which needs to mount.
func nestsSandbox(command []string) bool {
	return filepath.Base(command[0]) == "codex" && !slices.ContainsFunc(command, func(arg string) bool {
		return strings.Contains(arg, "danger-full-access") || arg == "--dangerously-bypass-approvals-and-sandbox" || arg == "--yolo"
	})
}

// exitWith ends with another program's status.
func exitWith(status int) error { return &failure{code: code{exit: status}} }

// catchSignals keeps this process alive to commit, and passes on the signals that the command has not had too.
func catchSignals(pass chan<- os.Signal) {
	caught := make(chan os.Signal, cap(pass))
	for _, s := range forwardedSignals() {
		if !signal.Ignored(s) { // as under nohup, which the command then inherits
			signal.Notify(caught, s)
		}
	}
	go func() {
		for s := range caught {
			if !fromKeyboard(s) {
				pass <- s
			}
		}
	}()
}

// showRun writes to standard error, since standard output is the command's.
func (a *app) showRun(r oxygen.RunResult) {
	out := a.out
	defer func() {
		a.errOut.flush()
		a.out = out
	}()
	if a.out = a.errOut; !a.Quiet {
		a.chat = a.errOut
	}
	if r.Signal != 0 {
		a.chat.line("Signal %d ended the command.", r.Signal)
	} else if r.ExitCode != 0 {
		a.chat.line("The command exited with %d.", r.ExitCode)
	}
	if r.Change != "" {
		a.showCommit(r.CommitResult, r.Bookmark, r.Message)
	} else {
		a.showUncommitted(r.CommitResult)
	}
	// Hooks, or the command itself, may have committed all along.
	agents, err := a.repo.Agents(context.WithoutCancel(a.ctx), oxygen.ListAgentsOptions{Name: r.Name, NoOverlaps: true})
	switch {
	case err != nil: // the run has succeeded all the same
	case len(agents[0].Changes) == 0:
		a.chat.line("%s has nothing to land.", bold.of(r.Name))
		return
	default:
		a.chat.line("%s has %s to land.", bold.of(r.Name), prose.Count(len(agents[0].Changes), "change"))
	}
	a.chat.hint("`oxy agent diff %s` shows its work, and `oxy land %[1]s` takes it.", r.Name)
}
