package cli

import (
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type identityCmd struct {
	Show     identityShowCmd   `cmd:"" default:"withargs" help:"Show a person, and the keys that act for them."`
	Export   identityExportCmd `cmd:"" help:"Print your identity, for someone to import. It holds no secret."`
	Import   identityImportCmd `cmd:"" help:"Store someone's identity. That grants nothing: policy does."`
	Edit     identityEditCmd   `cmd:"" help:"Change your name, email address or expiry."`
	Rotate   identityRotateCmd `cmd:"" help:"Replace your owner key. You keep your ID, your delegates and your place in policy."`
	Revoke   identityRevokeCmd `cmd:"" help:"End a key for good, and mark what it signed for a second look."`
	Delegate delegateCmd       `cmd:"" help:"Add, remove and list the keys that sign for you."`
}

type identityShowCmd struct {
	Person string `arg:"" optional:"" complete:"person" help:"A name, an email address or an ID. The default is you."`
	All    bool   `help:"Show everyone."`
}

func (c *identityShowCmd) run(a *app) error {
	if !c.All {
		person, err := a.repo.Identity(a.ctx, c.Person)
		return report(a, person, err, a.showIdentity)
	}
	if c.Person != "" {
		return failf(codeUsage, "name a person or give --all, but not both")
	}
	people, err := a.repo.Identities(a.ctx)
	return report(a, people, err, func(people []oxygen.Identity) {
		for i, person := range people {
			if i > 0 {
				a.out.line("")
			}
			a.showIdentity(person)
		}
	})
}

func (a *app) showIdentity(p oxygen.Identity) {
	a.out.line("%s%s", bold.of(nameAndEmail(p.Name, p.Email)), marks(p))
	rows := [][]span{
		{plain.of("ID"), yellow.of(p.ID.String())},
		{plain.of("Owner key"), plain.of(p.OwnerKey.String())},
		{plain.of("Expires"), plain.of(localTime(p.Expires))},
	}
	if p.Revoked != 0 {
		rows = append(rows, []span{red.of("Revoked"), plain.of(localTime(p.Revoked))})
	}
	a.out.table("  ", rows)
	a.showDelegates("  ", p.Delegates)
	if p.Mine && len(p.Heads) > 1 {
		a.chat.hint("This identity was edited in %d places. All of that counts, and `oxy identity edit` joins it.", len(p.Heads))
	}
}

func marks(p oxygen.Identity) string {
	switch {
	case p.Mine && p.Root:
		return " (you, a policy root)"
	case p.Mine:
		return " (you)"
	case p.Root:
		return " (a policy root)"
	}
	return ""
}

type identityEditCmd struct {
	Name    string `placeholder:"NAME" help:"Your name in this repository."`
	Email   string `placeholder:"EMAIL" help:"Your email address."`
	Expires expiry `placeholder:"DURATION" help:"How long you and all your delegates may sign, such as 90d, or never."`
}

func (c *identityEditCmd) run(a *app) error {
	me, err := a.repo.EditIdentity(a.ctx, oxygen.EditIdentityOptions{Name: c.Name, Email: c.Email, Expires: time.Duration(c.Expires)})
	return report(a, me, err, func(me oxygen.Identity) {
		a.chat.line("You are %s, and your identity %s.", bold.of(nameAndEmail(me.Name, me.Email)), expiresAt(me.Expires))
	})
}

func expiresAt(t identity.Time) string {
	if t == 0 {
		return "never expires"
	}
	return "expires at " + localTime(t)
}

type identityRotateCmd struct{}

func (*identityRotateCmd) run(a *app) error {
	choose := a.choosePassphrase
	if a.canPrompt() {
		choose = a.askNewPassphrase // the environment's is that of the old key
	}
	me, err := a.repo.RotateOwnerKey(a.ctx, oxygen.RotateOwnerKeyOptions{Passphrase: sync.OnceValues(choose)})
	return report(a, me, err, func(me oxygen.Identity) {
		a.chat.line("Your owner key is now %s. Your ID is still %s.", bold.of(me.OwnerKey.Short()), me.ID.Short())
		a.chat.hint("Run this in each of your other repositories too, and `oxy vault rotate` for any other vault that only git uses. Make a new backup if you keep one.")
		a.chat.hint("If the old key was stolen, also `oxy identity revoke` it, and any key in `oxy identity delegate list` that you did not make.")
	})
}

type identityRevokeCmd struct {
	Key string `arg:"" complete:"delegate" help:"The name of a delegate of yours, or any key's ID."`
}

func (c *identityRevokeCmd) run(a *app) error {
	result, err := a.repo.Revoke(a.ctx, c.Key, oxygen.RevokeOptions{})
	return report(a, result, err, func(r oxygen.RevokeResult) {
		a.chat.line("Revoked key %s.", bold.of(r.Key.Short()))
		for _, grant := range r.Grants {
			a.chat.line("  %s %s, of %s", grant.Kind, grant.Label, grant.Person.Short())
		}
		for _, remote := range r.Remotes {
			a.showEpoch(remote)
		}
		a.chat.hint("`oxy verify` lists what it signed. What has landed stays, and the rest needs `oxy land --accept`.")
	})
}
