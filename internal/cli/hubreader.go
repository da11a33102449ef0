package cli

import "github.com/oxygen-vcs/oxy/oxygen"

type hubReaderCmd struct {
	Add    hubReaderAddCmd    `cmd:"" help:"Let the hub, and so its operator, read this repository. It then shows it to members, and refuses moves that fail policy."`
	Remove hubReaderRemoveCmd `cmd:"" help:"Remove the hub's key, and start a new epoch. The hub deletes its plaintext."`
}

type hubReaderAddCmd struct {
	Fingerprint string `required:"" placeholder:"TEXT" help:"The hub's, as its operator gives it."`
	vaultFlag
}

func (c *hubReaderAddCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.Admission, error) {
		return v.AddHubReader(a.ctx, c.Fingerprint, oxygen.AddHubReaderOptions{})
	}, func(r oxygen.Admission) {
		a.chat.line("Admitted the hub's key %s, as %s. The hub and its operator can read all history.", r.Key.Short(), r.Role)
		a.chat.hint("Members see the pages once they log in to the hub in a browser. `oxy hub reader remove` ends this.")
		a.warn(r.Notices)
	})
}

type hubReaderRemoveCmd struct{ vaultFlag }

func (c *hubReaderRemoveCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.RemoveHubReader(a.ctx, oxygen.RemoveHubReaderOptions{})
	}, a.showEpoch)
}
