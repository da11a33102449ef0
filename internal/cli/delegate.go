package cli

import (
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type delegateCmd struct {
	Add     delegateAddCmd     `cmd:"" help:"Let a key sign for you, or change what it may."`
	Request delegateRequestCmd `cmd:"" help:"Make an agent key on a device without the owner key, and ask for its grant."`
	Remove  delegateRemoveCmd  `cmd:"" help:"End a key's grant. What it has signed stays valid."`
	List    delegateListCmd    `cmd:"" default:"1" help:"List the keys that sign, or once signed, for you."`
}

type kindFlag struct {
	Kind *identity.Kind `enum:"agent,device,host" placeholder:"KIND" help:"What holds the key: agent, device or host."`
}

func (f kindFlag) kind() identity.Kind {
	if f.Kind == nil {
		return ""
	}
	return *f.Kind
}

type delegateAddCmd struct {
	Key     string         `arg:"" complete:"delegate" help:"A delegate's name, or the ID of an imported or requested key. Any other name makes an agent key."`
	Scope   identity.Scope `placeholder:"SCOPE" help:"Any of changes, refs and seal, joined by commas. A new grant has changes."`
	Expires expiry         `placeholder:"DURATION" help:"How long it may sign, such as 90d, or never. A new agent has 8h."`
	kindFlag
}

func (c *delegateAddCmd) run(a *app) error {
	added, err := a.repo.AddDelegate(a.ctx, c.Key, oxygen.AddDelegateOptions{Scope: c.Scope, Expires: time.Duration(c.Expires), Kind: c.kind()})
	return report(a, added, err, func(d oxygen.Delegate) {
		a.chat.line("The %s %s, with key %s, has scope %s and %s.", d.Kind, bold.of(d.Name), d.Key.Short(), d.Scope.String(), expiresAt(d.Expires))
		if d.Scope.Has(identity.ScopeRefs) {
			a.chat.hint(`It can land wherever you can, unless the bookmark's rule says delegates = "none".`)
		}
	})
}

type delegateRequestCmd struct {
	Name string `arg:"" help:"What to call the key. Hooks use claude-code or codex."`
}

func (c *delegateRequestCmd) run(a *app) error {
	offered, err := a.repo.RequestDelegate(a.ctx, c.Name, oxygen.RequestDelegateOptions{})
	return report(a, offered, err, func(d oxygen.Delegate) {
		if d.Live {
			a.chat.line("The agent %s, with key %s, has its grant, and %s.", bold.of(d.Name), d.Key.Short(), expiresAt(d.Expires))
			a.chat.hint("`oxy agent start SESSION --as %s` uses it.", d.Name)
			return
		}
		a.chat.line("Asked for a grant for the agent %s. Where the owner key is, run:", bold.of(d.Name))
		a.out.line("  oxy fetch && oxy identity delegate add %s --expires 30d && oxy push", d.Key.String())
		a.chat.hint("Then, here: `oxy fetch`, and `oxy agent start SESSION --as %s` for each session.", d.Name)
	})
}

type delegateRemoveCmd struct {
	Key string `arg:"" complete:"delegate" help:"The delegate's name or ID."`
}

func (c *delegateRemoveCmd) run(a *app) error {
	removed, err := a.repo.RemoveDelegate(a.ctx, c.Key, oxygen.RemoveDelegateOptions{})
	return report(a, removed, err, func(d oxygen.Delegate) {
		a.chat.line("Removed the %s %s, with key %s.", d.Kind, bold.of(d.Name), d.Key.Short())
		a.chat.hint("What it has signed stays valid. If you doubt that work, run `oxy identity revoke %s`.", d.Key.Short())
	})
}

type delegateListCmd struct{}

func (*delegateListCmd) run(a *app) error {
	me, err := a.repo.Identity(a.ctx, "")
	return report(a, me.Delegates, err, func(delegates []oxygen.Delegate) { a.showDelegates("", delegates) })
}

func (a *app) showDelegates(indent string, delegates []oxygen.Delegate) {
	if len(delegates) == 0 {
		a.chat.line("%sNo delegates.", indent)
		return
	}
	rows := lists.Map(delegates, func(d oxygen.Delegate) []span {
		return []span{cyan.of(d.Name), plain.of(string(d.Kind)), plain.of(d.Key.Short()), plain.of(d.Scope.String()), standing(d)}
	})
	a.out.table(indent, append([][]span{heading("DELEGATE", "KIND", "KEY", "SCOPE", "STANDING")}, rows...))
}

func standing(d oxygen.Delegate) span {
	switch {
	case d.Revoked != 0:
		return red.of("revoked at " + localTime(d.Revoked))
	case d.Removed != 0:
		return dim.of("removed at " + localTime(d.Removed))
	case d.Kind == identity.KindRecovery:
		return green.of("can replace the other keys")
	case !d.Live:
		return dim.of("expired at " + localTime(d.Expires))
	}
	return green.of("live, " + expiresAt(d.Expires))
}
