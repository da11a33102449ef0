package cli

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

type policyCmd struct {
	Show    policyShowCmd    `cmd:"" default:"1" help:"Print the policy, as TOML to edit."`
	Set     policySetCmd     `cmd:"" help:"Sign the next policy, as a root."`
	Explain policyExplainCmd `cmd:"" help:"List what policy requires of a move, as met or unmet."`
}

type policyShowCmd struct{}

func (*policyShowCmd) run(a *app) error {
	status, err := a.repo.Policy(a.ctx)
	var people []oxygen.Identity
	if err == nil && !a.JSON {
		people, err = a.repo.Identities(a.ctx)
	}
	return report(a, status, err, func(s oxygen.PolicyStatus) {
		a.out.line("# Revision %d. Edit this, and give it to `oxy policy set`.", s.Number)
		a.out.line("# The first rule that matches a bookmark applies.\n#\n# People known here:")
		for _, p := range people {
			a.out.line("#   %s  %s", p.ID.String(), nameAndEmail(p.Name, p.Email))
		}
		a.out.line("")
		showTOML(a.out, "", s.Policy)
		if s.Waiting != nil {
			a.out.line("\n# Revision %d waits for `oxy cosign policy`:\n#", s.Waiting.Number)
			showTOML(a.out, "# ", s.Waiting.Policy)
		}
	})
}

// showTOML loses nothing by escaping: TOML spells what a valid policy can hold as Go does.
func showTOML(p *printer, prefix string, rules policy.Policy) {
	for line := range strings.Lines(string(rules.TOML())) {
		p.line("%s", strings.TrimRight(prefix+line, " \n"))
	}
}

type policySetCmd struct {
	File string `arg:"" help:"The policy as TOML, or - for standard input."`
}

func (c *policySetCmd) run(a *app) error {
	text, err := a.readInput(c.File)
	if err != nil {
		return err
	}
	next, err := policy.ParseTOML(text)
	if err != nil {
		return failf(codeInvalid, "%s: %v", inputName(c.File), err)
	}
	before, err := a.repo.Policy(a.ctx)
	if err != nil {
		return err
	}
	remotes, err := a.repo.Remotes(a.ctx)
	if err != nil {
		return err
	}
	status, err := a.repo.SetPolicy(a.ctx, next, oxygen.SetPolicyOptions{})
	return report(a, status, err, func(s oxygen.PolicyStatus) {
		a.showInForce(s)
		a.warn(likelySlips(before.Policy, s.Policy, a.repo.Bookmark()))
		if len(remotes) > 0 {
			a.chat.hint("Other clones get it once you `oxy push`.")
		}
	})
}

// likelySlips lists what a valid policy does that its author may not have meant. A misspelt pattern lets another rule apply.
func likelySlips(before, after policy.Policy, bookmark string) (slips []string) {
	if bytes.Equal(before.TOML(), after.TOML()) {
		return []string{"it is the same as the one before: was the file saved?"}
	}
	was, had := before.Match(bookmark)
	if is, has := after.Match(bookmark); had && !has {
		slips = append(slips, fmt.Sprintf("no rule matches %s now, so nothing can land on it", bookmark))
	} else if had && is.Pattern != was.Pattern && is.Pattern != bookmark {
		slips = append(slips, fmt.Sprintf("%s now falls under the rule for %s, and no longer under one for %s", bookmark, is.Pattern, was.Pattern))
	}
	const session = "agents/NAME/s1"
	_, had = before.Match(session)
	if _, has := after.Match(session); had && !has {
		slips = append(slips, "no rule matches agents/** now, so agents cannot commit")
	}
	return slips
}

func (a *app) showInForce(s oxygen.PolicyStatus) {
	a.chat.line("Revision %d of the policy is in force, with %s.", s.Number, prose.Count(len(s.Rules), "rule"))
}

type policyExplainCmd struct {
	Bookmark string `arg:"" complete:"source" help:"A bookmark to move, or an agent whose work would land."`
}

func (c *policyExplainCmd) run(a *app) error {
	explanation, err := a.repo.ExplainPolicy(a.ctx, c.Bookmark, oxygen.ExplainPolicyOptions{})
	return report(a, explanation, err, func(e oxygen.PolicyExplanation) {
		if e.Rule == nil {
			a.out.line("No rule matches %s, so nobody may move it.", bold.of(e.Bookmark))
		} else {
			a.out.line("%s falls under the rule for %s.", bold.of(e.Bookmark), e.Rule.Pattern)
		}
		switch {
		case len(e.Conflicts) > 0:
			a.out.line("%s cannot land, whatever policy says.", e.From)
			a.listConflicts(e.Conflicts)
		case len(e.Requirements) == 0:
			a.out.line("%s has nothing to land.", e.From)
		case e.Waiting:
			a.out.line("A move of it waits for signatures:")
		case e.From != "":
			a.out.line("To land %s there:", e.From)
		default:
			a.out.line("To sign it as it stands:")
		}
		showRequirements(a.out, e.Requirements)
	})
}
