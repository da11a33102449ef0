package identity

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// MaxBackup is the most bytes in a backup.
const MaxBackup = 4 << 20

const backupDomain = "oxy/backup/v1"

type backupFile struct {
	Version uint    `cbor:"0,keyasint"`
	Lock    keyLock `cbor:"1,keyasint"`
	Sealed  []byte  `cbor:"2,keyasint"` // a backupBody
}

// header is what the seal authenticates.
func (f backupFile) header() []byte {
	f.Sealed = nil
	return slices.Concat([]byte(backupDomain+"\x00"), codec.Encode(&f))
}

type backupBody struct {
	Profile profileWire `cbor:"0,keyasint"`
	Device  []byte      `cbor:"1,keyasint"`
	Owners  [][]byte    `cbor:"2,keyasint"` // key files, oldest first
	Note    []byte      `cbor:"3,keyasint"`
}

// Backup returns the profile, the device key, every owner key and the caller's
// note, encrypted under a passphrase. An owner key that is locked stays locked
// under its own. Agents' keys are left out.
func (h Home) Backup(passphrase string, note []byte) (data []byte, err error) {
	if passphrase == "" {
		return nil, fmt.Errorf("a backup needs a passphrase: %w", ErrNoPassphrase)
	}
	body := backupBody{Note: note}
	if body.Profile, err = h.readProfile(); err != nil {
		return nil, err
	}
	if body.Device, err = readFile(h, filepath.Join(h.PersonDir(), deviceFile), checkedKeyFile); err != nil {
		return nil, err
	}
	numbers, err := h.ownerNumbers()
	if err != nil {
		return nil, err
	}
	for _, n := range slices.Backward(numbers) {
		owner, err := readFile(h, h.ownerPath(n), checkedKeyFile)
		if errors.Is(err, ErrNoKey) && len(numbers) == 1 && body.Profile.Person != (KeyID{}) {
			break // a further device has none
		} else if err != nil {
			return nil, err
		}
		body.Owners = append(body.Owners, owner)
	}
	file := backupFile{Version: signed.Version, Lock: *newKeyLock()}
	aead, err := file.Lock.cipher(passphrase)
	if err != nil {
		return nil, err
	}
	file.Sealed = aead.Seal(nil, nil, codec.Encode(&body), file.header())
	data = codec.Encode(&file)
	return data, signed.CheckSize("backup", data, MaxBackup)
}

// checkedKeyFile keeps a damaged key from being found out only when it is needed.
func checkedKeyFile(data []byte) ([]byte, error) {
	key, err := ParseKeyFile(data, nil)
	if err == nil && !key.Protected() {
		err = key.Unlock()
	}
	return data, err
}

// A Backup is what [Home.Backup] saved, decrypted.
type Backup struct {
	// Device is the device key.
	Device *StoredKey
	// Note is what the caller of [Home.Backup] gave.
	Note []byte

	// These are functions, so that printing shows no secret.
	files  func() map[string][]byte
	owners func() [][]byte
}

// OpenBackup decrypts a backup. Damage to its ciphertext reads as [ErrWrongPassphrase].
func OpenBackup(data []byte, passphrase string) (*Backup, error) {
	var file backupFile
	if err := signed.Decode("backup", data, MaxBackup, &file); err != nil {
		return nil, err
	}
	if !file.Lock.inBounds() {
		return nil, malformed("the backup's Argon2id parameters are out of bounds")
	}
	aead, err := file.Lock.cipher(passphrase)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, file.Sealed, file.header())
	if err != nil {
		return nil, ErrWrongPassphrase
	}
	var body backupBody
	if err := codec.DecodeCanonical(plain, &body); err != nil {
		return nil, err
	}
	device, err := ParseKeyFile(body.Device, nil)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{profileFile: codec.Encode(&body.Profile), deviceFile: body.Device}
	for n, owner := range body.Owners {
		files[ownerName(n)] = owner
	}
	return &Backup{device, body.Note, func() map[string][]byte { return files }, func() [][]byte { return body.Owners }}, nil
}

// Restore writes the keys into a Home, all or none. One that has the same device
// key gains the owner keys that it lacks. If it lacks none, or has other keys, the
// error is [ErrHomeInUse]. Package vault has a Restore that first checks that the
// device is still a member.
func (b *Backup) Restore(h Home) error {
	if h == "" {
		return ErrNoHome
	}
	inUse := fmt.Errorf("%s: %w", h, ErrHomeInUse)
	if hasEntries(h.PersonDir()) {
		if device, err := h.Device(); err != nil || device.Public().ID() != b.Device.Public().ID() {
			return inUse
		}
		if added, err := b.addOwners(h); added || err != nil {
			return err
		}
		return inUse
	}
	if err := publish(h.PersonDir(), b.files()); err != nil {
		return err
	}
	device, err := h.Device()
	if err == nil && device.Public().ID() != b.Device.Public().ID() {
		return inUse // another process was first
	}
	return err
}

func (b *Backup) addOwners(h Home) (added bool, _ error) {
	for _, file := range b.owners() {
		key, err := ParseKeyFile(file, nil)
		if err != nil {
			return added, err
		}
		if _, err := h.OwnerKey(key.Public().ID(), nil); err == nil {
			continue
		}
		if err := h.addOwnerFile(key.Public().ID(), file); err != nil {
			return added, err
		}
		added = true
	}
	return added, nil
}
