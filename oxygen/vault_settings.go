package oxygen

import "context"

// VaultSettings are what a vault's admins have chosen.
type VaultSettings struct {
	// AgentsLand lets agents push any move that policy lets them sign. Without it, they push only under agents/.
	AgentsLand bool `json:"agents_land"`
}

// Settings returns the vault's settings.
func (v *Vault) Settings(ctx context.Context) (VaultSettings, error) {
	return visit(ctx, v, nil, func(a *access) (VaultSettings, error) {
		return VaultSettings{AgentsLand: a.open.Keyring().AgentsLand}, nil
	})
}

// EditSettingsOptions change [VaultSettings]. What is nil stays as it is.
type EditSettingsOptions struct {
	// AgentsLand is as in [VaultSettings].
	AgentsLand *bool
}

// EditSettings changes the vault's settings, with an admin's owner key.
func (v *Vault) EditSettings(ctx context.Context, options EditSettingsOptions) (KeyringResult, error) {
	return v.editKeyring(ctx, func(c *keyringEdit) error {
		if on := options.AgentsLand; on != nil && *on != c.ring.AgentsLand {
			c.AgentsLand = on
		}
		return nil
	})
}
