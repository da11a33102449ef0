package cli

import (
	"context"
	"errors"
	"os"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

const recoveryVariable = "OXY_RECOVERY_CODE"

type accountCmd struct {
	Signup  accountSignupCmd  `cmd:"" help:"Make an account on a hub, and log this device in."`
	Login   accountLoginCmd   `cmd:"" help:"Log this device in."`
	Recover accountRecoverCmd `cmd:"" help:"Replace a lost password, with the recovery code."`
	Logout  accountLogoutCmd  `cmd:"" help:"End this device's session."`
	Show    accountShowCmd    `cmd:"" help:"Show who is logged in, and their devices."`
	Repos   accountReposCmd   `cmd:"" help:"List the repositories that this device can read."`
	Invite  accountInviteCmd  `cmd:"" help:"Make a code with which someone can sign up."`
}

type hubArg struct {
	URL string `arg:"" help:"The hub, which may end in '#' and its fingerprint, or the address of one of its vaults."`
}

type accountArgs struct {
	hubArg
	Name string `arg:"" help:"The account."`
}

type passwordProof func(context.Context, *hub.Client, string, hub.LoginOptions) (hub.Account, error)

// prove runs a command that takes a password. prepare may make keys, once the arguments have passed.
func (c accountArgs) prove(a *app, do passwordProof, isNew bool, prepare func(*hub.LoginOptions) error, done string) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	if isNew { // a recovery code comes with the password
		if err := a.mayPrintSecret(); err != nil {
			return err
		}
	}
	// A URL that is refused must not first cost a password.
	if _, err := client.Trust(a.ctx, c.URL); err != nil {
		return err
	}
	options := hub.LoginOptions{Name: c.Name}
	if options.Password, err = a.password(isNew); err != nil {
		return err
	}
	if err := prepare(&options); err != nil {
		return err
	}
	if device, err := keyHome().Device(); err == nil {
		options.Device = device
	} else if !errors.Is(err, identity.ErrNoKey) {
		return err
	}
	account, err := do(a.ctx, client, c.URL, options)
	if err != nil && account.RecoveryCode != "" {
		f := a.describe(err)
		f.detail = append(f.detail, "The password is set, and `oxy account login` does the rest. The recovery code is "+account.RecoveryCode)
		return f
	}
	return report(a, account, err, func(r hub.Account) {
		a.chat.line("%s %s on %s, whose fingerprint is %s.", done, bold.of(r.Name), r.URL, r.Fingerprint)
		if r.RecoveryCode != "" {
			a.chat.line("This code replaces a lost password. It is shown only now, and opens no repository:")
			a.out.line("%s", r.RecoveryCode)
		}
		if !r.Enrolled {
			a.chat.line("There are no keys here yet. The first that use the hub within an hour are logged in.")
		}
	})
}

func (a *app) password(isNew bool) (string, error) {
	if given := os.Getenv(passwordVariable); given != "" {
		return given, nil
	} else if !a.canPrompt() {
		return "", failf(codeLocked, "this needs the account's password: set %s, or run it on a terminal", passwordVariable)
	} else if !isNew {
		return a.prompt("Password: ")
	}
	first, err := a.prompt("New password: ")
	if err != nil {
		return "", err
	}
	second, err := a.prompt("The same again: ")
	if err == nil && second != first {
		err = failf(codeFailed, "those differ, and nothing was changed")
	}
	return first, err
}

type accountSignupCmd struct {
	accountArgs
	Invitation string `aliases:"invite" placeholder:"CODE" help:"For a hub that asks for one."`
}

func (c *accountSignupCmd) run(a *app) error {
	return a.inHubProgram(func(program *HubProgram) error {
		return c.prove(a, program.Signup, true, func(options *hub.LoginOptions) error {
			options.Code = c.Invitation
			fresh, err := a.expectKeys(a.dir, "")
			if fresh == nil {
				return err
			}
			if err := keyHome().Init(*fresh, a.passphrase); err != nil {
				return err
			}
			if !a.JSON {
				showNewKeys(a.chat, *fresh)
			}
			a.warnIfUnlocked(keyHome())
			return nil
		}, "Signed up as")
	})
}

type accountLoginCmd struct{ accountArgs }

// run makes no keys, since a backup or a recovery may be about to bring them.
func (c *accountLoginCmd) run(a *app) error {
	return a.inHubProgram(func(program *HubProgram) error {
		return c.prove(a, program.Login, false, func(*hub.LoginOptions) error { return nil }, "Logged in as")
	})
}

type accountRecoverCmd struct {
	accountArgs
	Code string `placeholder:"CODE" help:"The recovery code. The default is OXY_RECOVERY_CODE, a prompt, or standard input."`
}

func (c *accountRecoverCmd) run(a *app) error {
	return a.inHubProgram(func(program *HubProgram) error {
		return c.prove(a, program.Recover, true, func(options *hub.LoginOptions) (err error) {
			if options.Code = c.Code; options.Code == "" {
				options.Code = os.Getenv(recoveryVariable)
			}
			if options.Code == "" {
				options.Code, err = a.readSecret("", "Recovery code: ")
			}
			return err
		}, "Ended every session, and replaced the password of")
	})
}

type accountLogoutCmd struct{ hubArg }

func (c *accountLogoutCmd) run(a *app) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	return report(a, hubResult{c.URL}, client.Logout(a.ctx, c.URL), func(r hubResult) { a.chat.line("Logged out of %s.", r.URL) })
}

type accountShowCmd struct{ hubArg }

func (c *accountShowCmd) run(a *app) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	account, err := client.Account(a.ctx, c.URL)
	return report(a, account, err, func(r hub.Account) {
		a.out.line("%s on %s#%s", bold.of(r.Name), r.URL, r.Fingerprint)
		showSection(a.out, bold.of("Devices"), lists.Map(r.Devices, func(key identity.KeyID) []span { return []span{plain.of(key.Short())} }))
	})
}

type accountReposCmd struct{ hubArg }

func (c *accountReposCmd) run(a *app) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	repositories, err := client.Repositories(a.ctx, c.URL)
	return report(a, repositories, err, func(all []hub.Repository) {
		if len(all) == 0 {
			a.chat.line("This device is a member of no repository there. `oxy vault init` makes one, and `oxy vault device request` asks to join one.")
		}
		a.out.table("", lists.Map(all, func(r hub.Repository) []span { return []span{bold.of("/" + r.Name), plain.of(r.Address.String())} }))
	})
}

type accountInviteCmd struct{ hubArg }

func (c *accountInviteCmd) run(a *app) error {
	client, err := a.ownHubClient()
	if err != nil {
		return err
	}
	invitation, err := client.Invite(a.ctx, c.URL, hub.InviteOptions{})
	return report(a, invitation, err, func(r hub.Invitation) {
		a.out.line("%s", r.Code)
		aside := a.aside()
		defer aside.flush()
		aside.hint("It works once, within a week: `oxy account signup URL NAME --invitation CODE`.")
	})
}
