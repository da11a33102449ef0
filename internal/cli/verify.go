package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type verifyCmd struct {
	Revset string `short:"r" placeholder:"REVSET" complete:"bookmark" help:"Check only these changes. Every move is checked all the same."`
}

func (c *verifyCmd) run(a *app) error {
	result, err := a.repo.Verify(a.ctx, oxygen.VerifyOptions{Revset: c.Revset})
	return checked(result.OK, report(a, result, err, a.showVerification))
}

func (a *app) showVerification(v oxygen.Verification) {
	findings, total := findingsOf(v), count(len(v.Changes), "change")+" and "+count(len(v.Moves), "move")
	switch {
	case !v.OK:
		a.out.line("%s of %s, %d did not pass.", red.of("Verification failed:"), total, len(findings))
	case len(findings) > 0:
		a.out.line("%s %s, with %d to look at again.", yellow.of("Verified"), total, len(findings))
	default:
		a.chat.line("%s %s: all valid.", green.of("Verified"), total)
	}
	showAgentChanges(a.chat, v.Changes)
	showAgentMoves(a.chat, v.Moves)
	if len(findings) == 0 {
		return
	}
	a.out.line("Not valid:")
	a.out.table("  ", findings)
	if v.OK {
		a.chat.hint("Late and revoked changes are really signed. Read them with `oxy show ID`; `oxy land --accept REVSET` lets them land.")
	} else {
		a.chat.hint("Do not trust these. `oxy fsck` tells whether the store is damaged, and `oxy revert ID` takes a change back.")
	}
}

func findingsOf(v oxygen.Verification) (rows [][]span) {
	for _, c := range v.Changes {
		if c.Status != identity.StatusValid {
			signer := "key " + c.Signer.Short()
			if c.Agent != "" {
				signer = fmt.Sprintf("agent %s, %s", c.Agent, signer)
			}
			rows = append(rows, []span{red.of(string(c.Status)), plain.of("change " + string(c.ID)), plain.of(signer), plain.of(c.Reason)})
		}
	}
	for _, m := range v.Moves {
		if m.Status != identity.StatusValid {
			rows = append(rows, []span{red.of(string(m.Status)), plain.of("move " + m.ID.String()), plain.of("of " + m.Bookmark), plain.of(m.Reason)})
		}
	}
	return rows
}

// showAgentChanges counts the changes that were signed under each grant.
func showAgentChanges(p *printer, changes []oxygen.VerifiedChange) {
	var grants []identity.Member
	signed := map[identity.Member]int{}
	for _, c := range changes {
		if c.Agent != "" && c.Delegation != nil {
			if signed[*c.Delegation]++; signed[*c.Delegation] == 1 {
				grants = append(grants, *c.Delegation)
			}
		}
	}
	if len(grants) > 0 {
		p.line("Changes signed by agents:")
		p.table("  ", mapped(grants, func(g identity.Member) []span {
			return []span{cyan.of(g.Label), plain.of(count(signed[g], "change")), plain.of(delegation(g))}
		}))
	}
}

func showAgentMoves(p *printer, moves []oxygen.VerifiedMove) {
	var rows [][]span
	for _, m := range moves {
		for _, signer := range m.Signers {
			if signer.Kind == identity.KindAgent {
				what := fmt.Sprintf("added %s to %s at %s", count(m.Added, "change"), m.Bookmark, localTime(m.Time))
				rows = append(rows, []span{cyan.of(signer.Label), plain.of(what), plain.of(delegation(signer))})
			}
		}
	}
	if len(rows) > 0 {
		p.line("Moves signed by agents:")
		p.table("  ", rows)
	}
}

func delegation(m identity.Member) string {
	parts := []string{
		fmt.Sprintf("key %s, delegated by %s", m.Key.Short(), m.Person.Short()),
		"scope " + m.Scope.String(),
		"from " + localTime(m.Since),
	}
	if end := cmp.Or(m.Removed, m.Expires); end != 0 {
		parts[2] += " to " + localTime(end)
	}
	if m.Revoked != 0 {
		parts = append(parts, "revoked "+localTime(m.Revoked))
	}
	return strings.Join(parts, ", ")
}
