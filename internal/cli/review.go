package cli

import (
	"slices"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type approveCmd struct {
	landingArgs
	Withdraw bool `help:"Take your approval back."`
}

func (c *approveCmd) run(a *app) error {
	approval, err := a.repo.Approve(a.ctx, c.Source, oxygen.ApproveOptions{Into: c.Into, Withdraw: c.Withdraw})
	return report(a, approval, err, func(r oxygen.ApproveResult) {
		if r.Withdrawn {
			a.chat.line("Withdrew your approval of landing %s on %s.", c.Source, bold.of(r.Into))
			a.chat.hint("If you have pushed it, push again: until then it counts for others.")
			return
		}
		a.chat.line("Approved landing %s from %s on %s:", prose.Count(len(r.Changes), "change"), c.Source, bold.of(r.Into))
		a.showSigned(r.Changes)
		a.chat.hint("That holds until either side moves.")
	})
}

// showSigned lists the newest of the changes that a signature has just covered.
func (a *app) showSigned(ids []oxygen.ChangeID) {
	if a.Quiet || len(ids) == 0 {
		return
	}
	shown := ids[max(0, len(ids)-shortList):]
	// The signature is stored by now, so a failure here costs only the subjects.
	changes, _ := a.repo.Log(a.ctx, oxygen.LogOptions{Changes: shown, Brief: true})
	for _, id := range slices.Backward(shown) {
		if i := slices.IndexFunc(changes, func(c oxygen.Change) bool { return c.ID == id }); i >= 0 {
			a.chat.line("  %s %s", shortID(id), subject(changes[i].Message))
		} else {
			a.chat.line("  %s", shortID(id))
		}
	}
	showRest(a.chat, len(ids)-len(shown))
}

// cosignPolicy is the argument of cosign that names no bookmark.
const cosignPolicy = "policy"

type cosignCmd struct {
	Bookmark string `arg:"" complete:"cosign" help:"A bookmark or tags/NAME whose move waits for signatures, or the word policy."`
}

func (c *cosignCmd) run(a *app) error {
	if c.Bookmark == cosignPolicy {
		return a.cosignPolicy()
	}
	shown, err := a.repo.ExplainPolicy(a.ctx, c.Bookmark, oxygen.ExplainPolicyOptions{})
	if err != nil {
		return err
	}
	if shown.Waiting && !a.JSON {
		a.progress.clear()
		a.chat.line("The move of %s adds %s:", bold.of(shown.Bookmark), prose.Count(len(shown.Added), "change"))
		a.showSigned(shown.Added)
		a.chat.flush() // before the passphrase is asked for
	}
	result, err := a.repo.Cosign(a.ctx, c.Bookmark, oxygen.CosignOptions{Move: shown.Move})
	return a.reportMove(result, err, func(r oxygen.LandResult) {
		a.chat.line("Yours was the last signature needed, and the move is made.")
		a.showOutcome(r.Conflicts, r.Unmerged)
	})
}

func (a *app) cosignPolicy() error {
	status, err := a.repo.Policy(a.ctx)
	if err != nil {
		return err
	}
	if status.Waiting != nil && !a.JSON {
		a.chat.line("Signing revision %d of the policy:", status.Waiting.Number)
		showTOML(a.chat, "  ", status.Waiting.Policy)
		a.chat.flush() // before the passphrase is asked for
	}
	if status.Waiting != nil {
		status, err = a.repo.SetPolicy(a.ctx, status.Waiting.Policy, oxygen.SetPolicyOptions{}) // signs exactly what was shown
	} else {
		status, err = a.repo.CosignPolicy(a.ctx, oxygen.CosignPolicyOptions{})
	}
	return report(a, status, err, a.showInForce)
}
