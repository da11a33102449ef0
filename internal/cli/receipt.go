package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type receiptCmd struct {
	Name string `arg:"" help:"The receipt's name, as policy spells it."`
	landingArgs
	confinementFlags
	Command []string `arg:"" help:"After --, a program and its arguments. It runs without a shell, among the files that would land."`
}

func (c *receiptCmd) run(a *app) error {
	a.interrupt() // so that Ctrl-C leaves no directory behind
	options := a.commandOptions(c.confinementFlags)
	options.Starting = a.progress.clear
	check := a.repo.CommandCheck(c.Command, options)
	result, err := a.repo.SignReceipt(a.ctx, c.Name, c.Source, check, oxygen.ReceiptOptions{Into: c.Into, Command: c.Command})
	err = report(a, result, err, func(r oxygen.ReceiptResult) {
		p, outcome := a.chat, green.of("passed")
		if !r.Passed {
			p, outcome = a.out, red.of("failed")
		}
		p.line("Signed that %s %s, for landing %s from %s on %s.", bold.of(r.Name), outcome, prose.Count(len(r.Changes), "change"), c.Source, bold.of(r.Into))
		a.warnIfUnasked(r)
	})
	return checked(result.Passed, codeFailed, err)
}

// warnIfUnasked catches a misspelt name.
func (a *app) warnIfUnasked(r oxygen.ReceiptResult) {
	status, err := a.repo.Policy(a.ctx)
	rule, _ := status.Match(r.Into)
	asked := lists.Set(slices.Concat(rule.Checks.Receipts, rule.AgentWork.Receipts, rule.AgentResolutions.Receipts))
	if err == nil && len(asked) > 0 && !slices.Contains(asked, r.Name) {
		a.warn([]string{fmt.Sprintf("policy asks for no receipt %q on %s, but for %s", r.Name, r.Into, strings.Join(asked, ", "))})
	}
}
