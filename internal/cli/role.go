package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/role"
)

type roleCmd struct {
	Who       roleWhoCmd       `cmd:"" default:"withargs" help:"Show who holds or held a role, with its sessions and handovers."`
	Register  roleRegisterCmd  `cmd:"" help:"Make a new session the holder of a role."`
	Challenge roleChallengeCmd `cmd:"" help:"Ask a role's holder to show that it has its encryption key."`
	Answer    roleAnswerCmd    `cmd:"" help:"Answer a challenge, where the holder's key is."`
	Request   roleRequestCmd   `cmd:"" help:"Ask for the secrets that a role's holder needs, where its key is."`
	Relay     roleRelayCmd     `cmd:"" help:"Publish a registration, an answer or a request for an agent that is no member of the vault."`
	Seal      roleSealCmd      `cmd:"" help:"Encrypt a secret to a role's holder, log that, and print its ticket."`
	Open      roleOpenCmd      `cmd:"" help:"Verify a handover, and print its secret."`
	Retire    roleRetireCmd    `cmd:"" help:"End a session and its rights, and list the secrets that it knows."`
	Rotated   roleRotatedCmd   `cmd:"" help:"Record that a secret which was handed over is worthless now."`
}

type roleArg struct {
	Role string `arg:"" help:"The role's name."`
	vaultFlag
}

type roleRegisterCmd struct {
	roleArg
	Agent    string `placeholder:"NAME" complete:"agent" help:"Register this agent's key. The default is a new key or, in an agent's workspace, that agent's."`
	Label    string `placeholder:"TEXT" help:"What to call the session."`
	Replaces string `placeholder:"SESSION" help:"The session to replace. The default is the latest that was fetched before now."`
}

func (c *roleRegisterCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RoleResult, error) {
		return v.RegisterRole(a.ctx, c.Role, oxygen.RegisterRoleOptions{Agent: c.Agent, Label: c.Label, Replaces: c.Replaces})
	}, a.unlessUnsent(a.showHolder))
}

// unlessUnsent prints a record that has yet to be relayed, or else the session.
func (a *app) unlessUnsent(show func(role.Session)) func(oxygen.RoleResult) {
	return func(r oxygen.RoleResult) {
		if r.Record == nil {
			show(r.Session)
			return
		}
		a.out.line("%s", r.Record.String())
		aside := a.aside()
		defer aside.flush()
		aside.line("This agent is no member of the vault, so nothing has changed yet: its owner can give that line to `oxy role relay`.")
	}
}

func (a *app) showHolder(s role.Session) {
	a.chat.line("Session %s (%s), with key %s, holds %s since event %d.", yellow.of(s.ID.Short()), s.Label, s.Key.Short(), bold.of(s.Role), s.From.Event)
	if s.Proven != 0 {
		a.chat.line("It has shown that it has its encryption key.")
	}
	a.showRequest(s)
	a.hintAtHandover(s)
}

type roleChallengeCmd struct{ roleArg }

func (c *roleChallengeCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (role.Session, error) {
		return v.ChallengeRole(a.ctx, c.Role, oxygen.ChallengeRoleOptions{})
	}, func(s role.Session) {
		a.chat.line("Challenged session %s (%s).", yellow.of(s.ID.Short()), s.Label)
		a.chat.hint("Where its key is, run `oxy role answer %s`.", s.Role)
	})
}

type roleAnswerCmd struct{ roleArg }

func (c *roleAnswerCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RoleResult, error) {
		return v.AnswerRole(a.ctx, c.Role, oxygen.AnswerRoleOptions{})
	}, a.unlessUnsent(a.showHolder))
}

type roleRelayCmd struct {
	Record string `arg:"" default:"-" help:"The record, a file that holds it, or - for standard input."`
	vaultFlag
}

func (c *roleRelayCmd) run(a *app) error {
	text, err := a.textOrFile(c.Record, "oxy-role:")
	if err != nil {
		return err
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (role.Session, error) {
		return v.RelayRole(a.ctx, string(text), oxygen.RelayRoleOptions{})
	}, a.showHolder)
}

type roleRetireCmd struct {
	roleArg
	Session string `arg:"" optional:"" help:"Its ID or label. The default is the oldest that is not retired, so the holder comes last."`
}

func (c *roleRetireCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RetireRoleResult, error) {
		return v.RetireRole(a.ctx, c.Role, oxygen.RetireRoleOptions{Session: c.Session})
	}, func(r oxygen.RetireRoleResult) {
		a.chat.line("Retired session %s (%s) of %s.", yellow.of(r.ID.Short()), r.Label, bold.of(r.Role))
		if r.GrantEnded {
			a.chat.line("Key %s has lost its grant.", r.Key.Short())
		}
		if r.NewEpoch != 0 {
			a.chat.line("It has left the vault, which is now in epoch %d.", r.NewEpoch)
		}
		if len(r.Unrotated) > 0 {
			a.out.line("It was given %s that nobody has rotated:", prose.Count(len(r.Unrotated), "secret"))
			a.showHandovers(r.Unrotated)
			a.chat.hint("Replace each where it is used, and then run `oxy role rotated NAME`.")
		}
		a.warn(r.Notices)
	})
}

type roleWhoCmd struct {
	Role  string `arg:"" optional:"" help:"The role's name. The default is every role."`
	At    string `placeholder:"TIME" xor:"when" help:"Ask about a time, such as 2027-01-31T09:00. That rests on the clocks of those who registered."`
	Event uint64 `placeholder:"N" xor:"when" help:"Ask about just after an event of the ledger."`
	vaultFlag
}

func (c *roleWhoCmd) run(a *app) (err error) {
	options := oxygen.RoleOptions{Event: c.Event}
	if c.At != "" {
		if options.At, err = parseTime(c.At); err != nil {
			return err
		}
	}
	if c.Role != "" {
		return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RoleStatus, error) { return v.Role(a.ctx, c.Role, options) }, c.show(a))
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) ([]oxygen.RoleStatus, error) { return v.Roles(a.ctx, options) }, func(roles []oxygen.RoleStatus) {
		for i, r := range roles {
			if i > 0 {
				a.out.line("")
			}
			c.show(a)(r)
		}
	})
}

// parseTime takes a time without a zone as local.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	return time.Time{}, failf(codeUsage, "%q is not a time such as 2027-01-31, 2027-01-31T09:00 or 2027-01-31T09:00:00Z", text)
}

func (c *roleWhoCmd) show(a *app) func(oxygen.RoleStatus) {
	return func(r oxygen.RoleStatus) {
		verb := "is"
		if c.At != "" || c.Event != 0 {
			verb = "was"
		}
		if r.Holder == nil {
			a.out.line("%s %s held by nobody.", bold.of(r.Role), verb)
		} else {
			a.out.line("%s %s held by session %s (%s).", bold.of(r.Role), verb, yellow.of(r.Holder.ID.Short()), r.Holder.Label)
		}
		a.out.table("  ", append([][]span{heading("SESSION", "LABEL", "KEY", "FROM", "UNTIL", "STANDING")}, lists.Map(r.Sessions, func(s role.Session) []span {
			return []span{yellow.of(s.ID.Short()), cyan.of(s.Label), plain.of(s.Key.Short()), plain.of(moment(s.From)), plain.of(moment(s.Until)), sessionStanding(s)}
		})...))
		a.showHandovers(r.Handovers)
		if r.Holder != nil && r.Holder.Holds() {
			a.showRequest(*r.Holder)
		}
		for _, s := range r.Sessions {
			for _, f := range s.Flags {
				a.out.line("  %s %s %s reached the ledger at event %d, after the window of session %s.", red.of("Flagged:"), f.Kind, f.ID.Short(), f.Event, s.ID.Short())
			}
		}
	}
}

func moment(m role.Moment) string {
	if m.Event == 0 {
		return "-"
	}
	return fmt.Sprintf("%s (event %d)", localTime(m.Time), m.Event)
}

func sessionStanding(s role.Session) span {
	switch {
	case s.Retired.Event != 0:
		return dim.of("retired")
	case !s.Holds():
		return red.of("superseded, not retired")
	case s.Proven == 0:
		return yellow.of("holds, not proven")
	}
	return green.of("holds, proven")
}

func (a *app) showHandovers(handovers []role.Handover) {
	if len(handovers) == 0 {
		return
	}
	a.out.table("  ", append([][]span{heading("HANDOVER", "SECRET", "TO", "SENDER", "ROTATED", "ASKED", "NEED")}, lists.Map(handovers, func(h role.Handover) []span {
		return []span{yellow.of(h.ID.Short()), cyan.of(h.Name), plain.of(h.Session.Short()), plain.of(h.Sender.Short()), plain.of(moment(h.Rotated)), plain.of(cmp.Or(string(h.Access), "no")), plain.of(h.Need)}
	})...))
}
