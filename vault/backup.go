package vault

import (
	"context"
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// Backup returns [identity.Home.Backup] of the vault's Home, with a note of where
// the vault is and how far it was seen, so that [Restore] accepts no older state.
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
	return v.home.Backup(passphrase, codec.Encode(&backupNote{signed.Version, v.address.Location, v.state.Load().mark(), v.address.Hub}))
}

type backupNote struct {
	Version  uint   `cbor:"0,keyasint"`
	Location string `cbor:"1,keyasint"`
	Mark     mark   `cbor:"2,keyasint"`
	Hub      string `cbor:"3,keyasint,omitempty"`
}

func noteOf(backup *identity.Backup) (note backupNote, err error) {
	if len(backup.Note) > 0 {
		err = signed.Decode("the backup's note", backup.Note, maxMark+maxLocation, &note)
	}
	return note, err
}

// BackupAddress returns the address of the vault that made a backup. It is zero if none did.
func BackupAddress(backup *identity.Backup) (Address, error) {
	note, err := noteOf(backup)
	return Address{note.Location, note.Mark.Repo, note.Mark.Vault, note.Hub}, err
}

// Restore writes a backup's keys into a Home that has none, if the vault's
// keyring, verified to its end, has the backup's device as a member. Otherwise
// the error is [ErrRemoved] or [ErrNotMember], and no key is written.
func Restore(ctx context.Context, store Store, address Address, home identity.Home, backup *identity.Backup) error {
	v, err := Open(ctx, store, address, Options{Device: backup.Device})
	if err != nil {
		return err
	}
	note, err := noteOf(backup)
	if err != nil {
		return err
	}
	if note.Mark.Vault == address.Vault {
		v.seen.Store(new(note.Mark.position()))
	}
	v.home = home
	end, err := v.walk(ctx, Verifier{}, nil)
	if err != nil {
		return err
	}
	if _, _, err := end.Member(v.keys.member); err != nil {
		return fmt.Errorf("the backup's device: %w", err)
	}
	if err := errors.Join(marksIn(home).raise(ctx, end), marksIn(home).locate(ctx, address)); err != nil {
		return err
	}
	return backup.Restore(home)
}
