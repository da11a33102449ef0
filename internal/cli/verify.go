package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

type verifyCmd struct {
	Revset string `short:"r" placeholder:"REVSET" complete:"bookmark" help:"Check only these changes. Every move is checked all the same."`
}

func (c *verifyCmd) run(a *app) error {
	result, err := a.repo.Verify(a.ctx, oxygen.VerifyOptions{Revset: c.Revset})
	return checked(result.OK, codeUnverified, report(a, result, err, a.showVerification))
}

func (a *app) showVerification(v oxygen.VerifyResult) {
	findings, total := findingsOf(v), prose.Count(len(v.Changes), "change")+" and "+prose.Count(len(v.Moves), "move")
	if len(v.Seals) > 0 {
		total = strings.Replace(total, " and", ",", 1) + " and " + prose.Count(len(v.Seals), "seal")
	}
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
	showTags(a.chat, v.Moves)
	showSeals(a.chat, v.Seals)
	if len(findings) == 0 {
		return
	}
	if v.OK {
		showSection(a.out, plain.of("To look at again:"), findings)
		a.chat.hint("These changes are really signed. Read them with `oxy show ID`; `oxy land --accept REVSET` lets late and revoked ones land.")
	} else {
		showSection(a.out, plain.of("Not valid:"), findings)
		a.chat.hint("Do not trust these. `oxy fsck` tells whether the store is damaged, and `oxy revert ID` takes a change back.")
	}
}

func findingsOf(v oxygen.VerifyResult) (rows [][]span) {
	for _, c := range v.Changes {
		if c.Status != identity.StatusValid || c.Flagged != "" {
			label := statusLabel(c.Status)
			if c.Status == identity.StatusValid {
				label = yellow.of("valid but flagged")
			}
			signer := "key " + c.Signer.Short()
			if c.Agent != "" {
				signer = fmt.Sprintf("agent %s, %s", c.Agent, signer)
			}
			rows = append(rows, []span{label, plain.of("change " + string(c.ID)), plain.of(signer), plain.of(strings.Trim(c.Reason+"; "+c.Flagged, "; "))})
		}
	}
	for _, m := range v.Moves {
		if m.Status != identity.StatusValid {
			rows = append(rows, []span{statusLabel(m.Status), plain.of("move " + m.ID.String()), plain.of("of " + m.Bookmark), plain.of(m.Reason)})
		}
	}
	for _, s := range v.Seals {
		if s.Status != identity.StatusValid {
			rows = append(rows, []span{statusLabel(s.Status), plain.of("seal " + s.ID.String()), plain.of("of " + prose.Count(s.Changes, "change")), plain.of(s.Reason)})
		}
	}
	return rows
}

func statusLabel(s identity.Status) span {
	if s == identity.StatusRevoked {
		return yellow.of("valid but revoked")
	}
	return red.of(string(s))
}

// showAgentChanges lists the changes that were signed under each grant.
func showAgentChanges(p *printer, changes []oxygen.VerifiedChange) {
	var grants []identity.Member
	signed := map[identity.Member][]oxygen.ChangeID{}
	for _, c := range changes {
		if c.Agent != "" && c.Delegation != nil {
			if signed[*c.Delegation] == nil {
				grants = append(grants, *c.Delegation)
			}
			signed[*c.Delegation] = append(signed[*c.Delegation], c.ID)
		}
	}
	var rows [][]span
	for _, g := range grants {
		rows = append(rows, []span{cyan.of(g.Label), plain.of(prose.Count(len(signed[g]), "change")), plain.of(delegation(g))})
		const perLine = 6
		for ids := range slices.Chunk(signed[g], perLine) {
			rows = append(rows, []span{{}, {}, yellow.of(shortIDs(ids))})
		}
	}
	showSection(p, plain.of("Changes signed by agents:"), rows)
}

func showAgentMoves(p *printer, moves []oxygen.Move) {
	var rows [][]span
	for _, m := range moves {
		for _, signer := range m.Signers {
			if signer.Kind == identity.KindAgent {
				what := fmt.Sprintf("added %s to %s at %s", prose.Count(m.Added, "change"), m.Bookmark, localTime(m.Time))
				rows = append(rows, []span{cyan.of(signer.Label), plain.of(what), plain.of(delegation(signer))})
			}
		}
	}
	showSection(p, plain.of("Moves signed by agents:"), rows)
}

func showTags(p *printer, moves []oxygen.Move) {
	var rows [][]span
	for _, m := range moves {
		if name, isTag := strings.CutPrefix(m.Bookmark, policy.TagPrefix); isTag && m.Status == identity.StatusValid {
			rows = append(rows, []span{bold.of(name), plain.of(prose.Count(m.Added, "change")), signedBy(m.Signers...)})
		}
	}
	showSection(p, plain.of("Tags:"), rows)
}

func showSeals(p *printer, seals []oxygen.VerifiedSeal) {
	var rows [][]span
	for _, s := range seals {
		if s.Status == identity.StatusValid {
			rows = append(rows, []span{shortID(oxygen.ChangeID(s.ID.String())), plain.of(prose.Count(s.Changes, "change")), signedBy(s.Signer)})
		}
	}
	showSection(p, plain.of("Seals:"), rows)
}

func signedBy(signers ...identity.Member) span {
	return plain.of("signed by " + strings.Join(lists.Map(signers, func(m identity.Member) string {
		return fmt.Sprintf("%s (%s key %s)", m.Label, m.Kind, m.Key.Short())
	}), ", "))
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
