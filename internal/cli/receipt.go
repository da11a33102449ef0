package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/oxygen-vcs/oxy/oxygen"
)

type receiptCmd struct {
	Name string `arg:"" help:"The receipt's name, as policy spells it."`
	landingArgs
	Command []string `arg:"" help:"After --, a program and its arguments. It runs without a shell, among the files that would land."`
}

func (c *receiptCmd) run(a *app) error {
	check := func(ctx context.Context, dir string) (bool, error) { return c.check(ctx, a, dir) }
	result, err := a.repo.Receipt(a.ctx, c.Name, c.Source, check, oxygen.ReceiptOptions{Into: c.Into, Command: c.Command})
	err = report(a, result, err, func(r oxygen.ReceiptResult) {
		p, outcome := a.chat, green.of("passed")
		if !r.Passed {
			p, outcome = a.out, red.of("failed")
		}
		p.line("Signed that %s %s, for landing %s from %s on %s.", bold.of(r.Name), outcome, count(len(r.Changes), "change"), c.Source, bold.of(r.Into))
	})
	return checked(result.Passed, codeFailed, err)
}

func (c *receiptCmd) check(ctx context.Context, a *app, dir string) (passed bool, err error) {
	process := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	process.Dir, process.Stdout, process.Stderr = dir, os.Stdout, os.Stderr
	process.Env = withoutSecrets(process.Environ())
	if a.JSON {
		process.Stdout = os.Stderr
	}
	a.interrupt() // so that Ctrl-C leaves no directory behind
	a.progress.clear()
	err = process.Run()
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		return false, failf(codeFailed, "the command could not start, so nothing was signed: %v", err)
	}
	return err == nil, nil
}
