package vault

import (
	"context"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Backup returns [identity.Home.Backup] of the vault's Home, with a note of how
// far the vault was seen, so that [Restore] accepts no older state.
func (v *Vault) Backup(passphrase string) ([]byte, error) {
	if _, err := v.Member(); err != nil {
		return nil, err
	}
	device, err := v.home.Device()
	if err != nil {
		return nil, err
	}
	if device.Public().ID() != v.keys.member {
		return nil, because(ErrInvalid, "the vault was opened with another device than the one in %s", v.home)
	}
	return v.home.Backup(passphrase, v.state.Load().mark().encode())
}

// Restore writes a backup's keys into a Home that has none, if the vault's
// keyring, verified to its end, has the backup's device as a member. Otherwise
// the error is [ErrRemoved] or [ErrNotMember], and no key is written.
func Restore(ctx context.Context, store Store, address Address, home identity.Home, backup *identity.Backup) error {
	v, err := Open(ctx, store, address, Options{Device: backup.Device})
	if err != nil {
		return err
	}
	if len(backup.Note) > 0 {
		var noted mark
		if err := signed.Decode("the backup's note", backup.Note, maxMark, &noted); err != nil {
			return err
		}
		if noted.Vault == address.Vault {
			v.seen.Store(new(noted.position()))
		}
	}
	v.home = home
	end, err := v.walk(ctx, Verifier{}, nil)
	if err != nil {
		return err
	}
	if _, _, err := end.Member(v.keys.member); err != nil {
		return fmt.Errorf("the backup's device: %w", err)
	}
	if err := marksIn(home).raise(ctx, end); err != nil {
		return err
	}
	return backup.Restore(home)
}
