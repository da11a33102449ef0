package cli

import (
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

type tokenCmd struct {
	Create  tokenCreateCmd  `cmd:"" help:"Let an agent fetch, push its own bookmarks, propose and comment."`
	List    tokenListCmd    `cmd:"" default:"1" help:"List this repository's tokens."`
	Revoke  tokenRevokeCmd  `cmd:"" help:"End a token, or all of an agent's."`
	Landing tokenLandingCmd `cmd:"" help:"Show or set whether agents may also push what policy lets them land."`
}

type tokenCreateCmd struct {
	Agent   string   `arg:"" complete:"agent" help:"An agent on this machine, or the label or key of one in the vault."`
	Expires duration `placeholder:"TIME" help:"How long it lasts, within the agent's grant. The default is as long as that, or else 30d."`
	vaultFlag
}

func (c *tokenCreateCmd) run(a *app) error {
	if err := a.mayPrintSecret(); err != nil {
		return err
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.CreateTokenResult, error) {
		return v.CreateToken(a.ctx, c.Agent, oxygen.CreateTokenOptions{Expires: time.Duration(c.Expires)})
	}, func(t oxygen.CreateTokenResult) {
		a.out.line("%s", t.Secret)
		aside := a.aside()
		defer aside.flush()
		aside.line("That token lets %s act on behalf of %s until %s, and only with its key.", bold.of(t.Agent), t.Account, localTime(t.Expires))
		if t.Kept {
			aside.hint("It is kept beside that key, so `oxy push` now works in the agent's workspace.")
		} else {
			aside.hint("Set %s to it where the agent runs.", tokenVariable)
		}
	})
}

type tokenListCmd struct{ vaultFlag }

func (c *tokenListCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) ([]hub.Token, error) { return v.Tokens(a.ctx) }, func(tokens []hub.Token) {
		a.out.table("", lists.Map(tokens, func(t hub.Token) []span {
			state := plain.of("until " + localTime(t.Expires))
			if t.Revoked != 0 {
				state = red.of("revoked")
			} else if !t.Live {
				state = red.of("expired")
			}
			return []span{yellow.of(t.ID.Short()), bold.of(t.Agent + " on behalf of " + t.Account), plain.of("key " + t.Key.Short()), state}
		}))
	})
}

type tokenRevokeCmd struct {
	Token string `arg:"" complete:"agent" help:"A token's ID, or an agent's name or key."`
	vaultFlag
}

func (c *tokenRevokeCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RevokeTokensResult, error) {
		return v.RevokeTokens(a.ctx, c.Token, oxygen.RevokeTokensOptions{})
	}, func(r oxygen.RevokeTokensResult) {
		for _, t := range r.Tokens {
			a.chat.line("Revoked token %s of %s.", t.ID.Short(), bold.of(t.Agent))
		}
		a.chat.hint("The key stays in the vault: `oxy vault device revoke %s` removes it, and starts a new epoch.", r.Tokens[0].Key.Short())
	})
}

type tokenLandingCmd struct {
	Setting string `arg:"" optional:"" help:"on or off. Setting it takes an admin."`
	vaultFlag
}

func (c *tokenLandingCmd) run(a *app) error {
	setting := strings.ToLower(c.Setting)
	if setting != "" && setting != "on" && setting != "off" {
		return failf(codeUsage, "landing is on or off, not %q", c.Setting)
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.VaultSettings, error) {
		if setting == "" {
			return v.Settings(a.ctx)
		}
		on := setting == "on"
		_, err := v.EditSettings(a.ctx, oxygen.EditSettingsOptions{AgentsLand: &on})
		return oxygen.VaultSettings{AgentsLand: on}, err
	}, func(r oxygen.VaultSettings) {
		if r.AgentsLand {
			a.out.line("Landing is on: an agent may push whatever policy lets its key sign.")
		} else {
			a.out.line("Landing is off: an agent pushes only bookmarks under agents/.")
		}
	})
}
