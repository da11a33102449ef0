package identity

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Home is the path of a directory that keeps one person's keys:
//
//	person/owner.key  person/device.key  person/profile
//	person/owners/N/owner.key
//	agents/KEYID/agent.key
//
// Any number of processes may use it at once. Keys are never overwritten. A .gitignore
// beside them keeps Oxygen and git from committing them.
type Home string

const (
	personDir, agentsDir             = "person", "agents"
	ownerFile, deviceFile, agentFile = "owner.key", "device.key", "agent.key"
	profileFile, ownersDir           = "profile", "owners"
)

type profileWire struct {
	Version uint    `cbor:"0,keyasint"`
	Profile Profile `cbor:"1,keyasint"`
	Person  KeyID   `cbor:"2,keyasint,omitzero"` // unless the first owner key names them
	// Checksum is a CRC-32 of the encoding without it. Nothing else would show a damaged name.
	Checksum uint32 `cbor:"3,keyasint,omitempty"`
}

func (w profileWire) summed() *profileWire {
	w.Checksum = 0
	w.Checksum = crc32.ChecksumIEEE(codec.Encode(&w))
	return &w
}

// Init makes the owner key, the device key and the profile, all or none. If
// they exist it does nothing, and does not look at its arguments. The owner
// key is locked if ask, which may be nil, gives a passphrase.
func (h Home) Init(profile Profile, ask PassphraseFunc) error {
	return h.create(KeyID{}, profile, lockedOwner(ask))
}

// InitAs is [Home.Init] for a person who has lost their keys, and is about to
// [Directory.Recover]. It can be repeated, but gives [ErrHomeInUse] if the
// directory holds someone else's keys.
func (h Home) InitAs(person KeyID, profile Profile, ask PassphraseFunc) error {
	return h.createAs(person, profile, lockedOwner(ask))
}

// InitDevice is [Home.InitAs] for a further machine of a person: it makes a
// device key, and no owner key.
func (h Home) InitDevice(person KeyID, profile Profile) error {
	return h.createAs(person, profile, nil)
}

// lockedOwner returns what makes an owner key's file.
func lockedOwner(ask PassphraseFunc) func() ([]byte, error) {
	return func() ([]byte, error) {
		passphrase, err := ask.get()
		if err != nil {
			return nil, err
		}
		return GenerateKey().Export(passphrase)
	}
}

func (h Home) createAs(person KeyID, profile Profile, owner func() ([]byte, error)) error {
	if err := h.create(person, profile, owner); err != nil {
		return err
	}
	holder, err := h.Person()
	if err == nil && holder != person {
		return fmt.Errorf("%s: %w", h, ErrHomeInUse)
	}
	return err
}

func (h Home) create(person KeyID, profile Profile, owner func() ([]byte, error)) (err error) {
	if _, err := h.Profile(); !errors.Is(err, ErrNoKey) {
		return err
	}
	if err := profile.check(); err != nil {
		return err
	}
	files := map[string][]byte{profileFile: codec.Encode(profileWire{Version: signed.Version, Profile: profile, Person: person}.summed())}
	if owner != nil {
		if files[ownerFile], err = owner(); err != nil {
			return err
		}
	}
	if files[deviceFile], err = GenerateKey().Export(""); err != nil {
		return err
	}
	if err := publish(h.PersonDir(), files); err != nil {
		return err
	}
	_, err = h.Profile() // what was in the way may be incomplete
	return err
}

// PersonDir returns the directory that a sandbox must hide from agents.
func (h Home) PersonDir() string { return filepath.Join(string(h), personDir) }

// AgentDir returns the directory that holds one agent's key and nothing else.
func (h Home) AgentDir(key KeyID) string { return filepath.Join(string(h), agentsDir, key.String()) }

// Profile returns what [Home.Init] recorded, or [ErrNoKey] before that.
func (h Home) Profile() (Profile, error) {
	wire, err := h.readProfile()
	return wire.Profile, err
}

// Person returns the ID of the person whose keys these are: the one given to
// [Home.InitAs], or else that of the first owner key.
func (h Home) Person() (KeyID, error) {
	wire, err := h.readProfile()
	if err != nil || wire.Person != (KeyID{}) {
		return wire.Person, err
	}
	first, err := h.readKey(h.ownerPath(0), nil)
	if err != nil {
		return KeyID{}, err
	}
	return first.Public().ID(), nil
}

func (h Home) readProfile() (profileWire, error) {
	return readFile(h, filepath.Join(h.PersonDir(), profileFile), func(data []byte) (wire profileWire, err error) {
		if err := signed.Decode("profile", data, maxKeyFile, &wire); err != nil {
			return profileWire{}, err
		}
		if wire.Checksum != wire.summed().Checksum {
			return profileWire{}, malformed("the profile fails its checksum: restore it from a backup")
		}
		return wire, wire.Profile.check()
	})
}

// Device returns the device key.
func (h Home) Device() (*StoredKey, error) {
	return h.readKey(filepath.Join(h.PersonDir(), deviceFile), nil)
}

// Agent returns an agent's key, or [ErrNoKey].
func (h Home) Agent(key KeyID) (*StoredKey, error) {
	path := filepath.Join(h.AgentDir(key), agentFile)
	stored, err := h.readKey(path, nil)
	if err == nil && stored.Public().ID() != key {
		return nil, fmt.Errorf("%s: %w", path, malformed("the file holds another key"))
	}
	return stored, err
}

// SaveAgent stores an agent's key, without a passphrase.
func (h Home) SaveAgent(key *PrivateKey) error {
	if h == "" {
		return ErrNoHome
	}
	data, err := key.Export("")
	if err != nil {
		return err
	}
	return publish(h.AgentDir(key.Public().ID()), map[string][]byte{agentFile: data})
}

// RemoveAgent deletes an agent's key, if it is there.
func (h Home) RemoveAgent(key KeyID) error {
	if h == "" {
		return ErrNoHome
	}
	return os.RemoveAll(h.AgentDir(key))
}

func (h Home) readKey(path string, ask PassphraseFunc) (*StoredKey, error) {
	return readFile(h, path, func(data []byte) (*StoredKey, error) { return ParseKeyFile(data, ask) })
}

func readFile[T any](h Home, path string, parse func([]byte) (T, error)) (value T, err error) {
	if h == "" {
		return value, ErrNoHome
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, fmt.Errorf("%w: %s is missing: create it, or use the key directory that holds it", ErrNoKey, path)
	} else if err != nil {
		return value, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return value, err
	}
	if value, err = parse(data); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
