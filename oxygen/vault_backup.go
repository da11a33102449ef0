package oxygen

import (
	"context"
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/vault"
)

// BackupOptions adjust [Vault.Backup]. There are none yet.
type BackupOptions struct{}

// Backup returns the owner and device keys in Options.Home, and the vault's
// address, encrypted under a passphrase. A locked owner key stays locked under its own.
func (v *Vault) Backup(ctx context.Context, passphrase string, _ BackupOptions) ([]byte, error) {
	if err := v.personOnly("back up keys"); err != nil {
		return nil, err
	} else if passphrase == "" {
		return nil, errkind.New(ErrInvalid, "a backup needs a passphrase")
	}
	return visit(ctx, v, nil, func(a *access) ([]byte, error) { return a.open.Backup(passphrase) })
}

// RestoreKeysOptions say where a backup's keys go.
type RestoreKeysOptions struct {
	// Options.Home gets the keys.
	Options
	// URL is the vault's address. The default is the one in the backup.
	URL string
	// Lost, if it is set, says that someone else may have the keys. They are then
	// used only to make this the person's recovery key, which replaces them as
	// [Vault.Recover] does. Options.Passphrase unlocks the old owner key and locks the new.
	Lost *identity.RecoveryKey
}

// RestoreKeys writes a backup's keys into a Home that has none, if its device is still a member of the vault.
// A Home with that device's key gains the owner keys that it lacks, as after a rotation elsewhere.
func RestoreKeys(ctx context.Context, data []byte, passphrase string, options RestoreKeysOptions) (result RecoverResult, err error) {
	backup, err := identity.OpenBackup(data, passphrase)
	switch {
	case errors.Is(err, identity.ErrWrongPassphrase):
		return result, errkind.With(ErrRefused, errkind.New(err, "the backup does not open with that passphrase, or is damaged"))
	case codec.IsNewer(err):
		return result, err
	case err != nil:
		return result, errkind.With(ErrInvalid, errkind.New(err, "that is not a backup that `oxy vault backup` wrote, or not all of one; a recovery key is for `oxy vault recovery use`"))
	}
	if options.Home == "" {
		return result, errkind.New(ErrInvalid, "the keys need somewhere to go: set Options.Home")
	}
	address, err := vault.BackupAddress(backup)
	if err == nil && options.URL != "" {
		noted := address
		if address, err = vault.ParseAddress(options.URL); address.Vault == (identity.ID{}) {
			address.Repo, address.Vault = noted.Repo, noted.Vault
		}
	}
	if err != nil {
		return result, replica.VaultError(err)
	}
	old := options.Options
	if options.Lost != nil {
		if device, err := old.Home.Device(); err == nil && device.Public().ID() == backup.Device.Public().ID() {
			return result, errkind.New(ErrExists, "%s holds the keys that are to be replaced: set OXY_HOME to an empty directory", old.Home)
		}
		if err := atomicfile.MakeDir(string(old.Home), 0o700); err != nil {
			return result, err
		}
		dir, err := copyDir(old.Home)
		if err != nil {
			return result, err
		}
		defer dir.Remove() //nolint:errcheck // the next copy tries again
		old.Home = identity.Home(dir.Path)
	}
	v, err := restoreInto(ctx, address, backup, old)
	if err != nil {
		return result, err
	}
	if options.Lost == nil {
		return v.describeRestored(ctx, backup.Device)
	}
	if _, err := v.SetRecoveryKey(ctx, options.Lost, SetRecoveryKeyOptions{}); err != nil {
		return result, err
	}
	if v, err = OpenVault(ctx, v.URL(), options.Options); err == nil {
		result, err = v.Recover(ctx, options.Lost, RecoverOptions{})
	}
	if err != nil {
		err = errkind.New(ErrPartial, "any earlier recovery key is replaced, but the backup's keys are not, so keep the backup and run this again: %w", err)
	}
	return result, err
}

func restoreInto(ctx context.Context, address vault.Address, backup *identity.Backup, options Options) (*Vault, error) {
	v, err := OpenVault(ctx, address.String(), options)
	if err != nil {
		return nil, err
	}
	storage, err := replica.StoreAt(ctx, v.core, address)
	if err == nil {
		err = vault.Restore(ctx, storage, address, options.Home, backup)
	}
	switch {
	case errors.Is(err, identity.ErrHomeInUse):
		return nil, errkind.With(ErrExists, err)
	case errors.Is(err, vault.ErrNotMember):
		return nil, errkind.New(ErrRefused, "nothing was restored, and only a recovery key or an admin can help: %w", err)
	}
	return v, replica.VaultError(err)
}

func (v *Vault) describeRestored(ctx context.Context, device vault.Key) (result RecoverResult, err error) {
	open, err := v.openPlain(ctx, device)
	if err == nil {
		err = open.Replay(ctx, nil)
	}
	if err != nil {
		return result, replica.VaultError(err)
	}
	ring := open.Keyring()
	me, _ := ring.Member(device.Public().ID())
	profile, err := v.keys.Home.Profile()
	result = RecoverResult{KeyringResult{"", ring.Epoch, []vault.Member{}, []string{}}, VaultPerson{Name: profile.Name, Email: profile.Email}, v.URL(), me.Key}
	result.Person, _ = ring.Person(me.Person)
	if newest, err := v.keys.OwnerKey(result.OwnerKey); err == nil && newest.Public().ID() != result.OwnerKey {
		result.Notices = append(result.Notices, fmt.Sprintf("the backup lacks owner key %s, so these keys cannot land or delegate: restore one that was made with that key, or use your recovery key with an empty OXY_HOME", result.OwnerKey.Short()))
	}
	return result, err
}
