package cli

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/role"
)

type roleRequestCmd struct {
	roleArg
	Read  []string `sep:"none" placeholder:"NAME=NEED" help:"A secret that the session will only read with, and what for. Can be repeated."`
	Write []string `sep:"none" placeholder:"NAME=NEED" help:"The same for one that it will write with."`
}

func (*roleRequestCmd) Help() string {
	return "Name all that the session needs: a request replaces its last one. Every member of the vault can read it."
}

func (c *roleRequestCmd) run(a *app) error {
	var secrets []role.RequestedSecret
	for i, text := range slices.Concat(c.Read, c.Write) {
		name, need, found := strings.Cut(text, "=")
		if !found {
			return failf(codeUsage, "%q does not say what the secret is needed for: write NAME=NEED, as in --write 'site-token=publish the site'", text)
		}
		secret := role.RequestedSecret{Name: strings.TrimSpace(name), Need: strings.TrimSpace(need), Access: role.AccessWrite}
		if i < len(c.Read) {
			secret.Access = role.AccessRead
		}
		secrets = append(secrets, secret)
	}
	if len(secrets) == 0 {
		return failf(codeUsage, "name each secret and its need, with --read NAME=NEED or --write NAME=NEED")
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RoleResult, error) {
		return v.RequestSecrets(a.ctx, c.Role, secrets, oxygen.RequestSecretsOptions{})
	}, a.unlessUnsent(func(s role.Session) {
		a.showRequest(s)
		a.hintAtHandover(s)
	}))
}

func (a *app) showRequest(s role.Session) {
	if s.Request == nil {
		return
	}
	a.out.line("Session %s (%s) of %s asks for these, as of event %d:", yellow.of(s.ID.Short()), s.Label, bold.of(s.Role), s.Request.Head.Event)
	a.out.table("  ", append([][]span{heading("SECRET", "ACCESS", "NEED")}, lists.Map(s.Request.Secrets, func(secret role.RequestedSecret) []span {
		return []span{cyan.of(secret.Name), plain.of(string(secret.Access)), plain.of(secret.Need)}
	})...))
	a.out.line("  Signed by its key, %s.", s.Key.String())
}

func (a *app) hintAtHandover(s role.Session) {
	if s.Proven == 0 {
		a.chat.hint("Before a handover: `oxy role challenge %s`, and then `oxy role answer %[1]s`.", s.Role)
	} else if s.Request != nil {
		a.chat.hint("Whoever has one of them: `oxy role seal %s --session %s --name SECRET`.", s.Role, s.ID.Short())
	}
}
