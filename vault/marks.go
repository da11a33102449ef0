package vault

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const (
	marksDir       = "vaults"
	locationDomain = "oxy/vault/location/v1"
	maxMark        = 512
)

// A mark is the furthest event of a vault that this user has verified. The
// zero mark says that none is known.
type mark struct {
	Version uint            `cbor:"0,keyasint"`
	Repo    identity.RepoID `cbor:"1,keyasint"`
	Vault   identity.ID     `cbor:"2,keyasint"`
	// Sequence is big-endian, so that a mark has one size and is rewritten in place.
	Sequence [8]byte     `cbor:"3,keyasint"`
	Event    identity.ID `cbor:"4,keyasint"`
}

func (m mark) encode() []byte { return codec.Encode(&m) }

func (m mark) position() position { return position{binary.BigEndian.Uint64(m.Sequence[:]), m.Event} }

// marks is the part of a key directory that remembers vaults. Without a key
// directory it is empty, and remembers nothing.
type marks string

func marksIn(home identity.Home) marks {
	if home == "" {
		return ""
	}
	return marks(filepath.Join(string(home), marksDir))
}

// MarksDir returns the one part of a key directory that opening a vault writes to. It holds no secret.
func MarksDir(home identity.Home) string { return string(marksIn(home)) }

func vaultFile(vault identity.ID) string { return vault.String() }

func locationFile(location string) string {
	return "at-" + identity.ID(codec.Sum(locationDomain, []byte(location))).String()
}

// Resolve is [ParseAddress], but completes a bare location with the vault that
// was last opened or created there with this key directory. If there was none,
// the error is [ErrUnpinned].
func Resolve(ctx context.Context, home identity.Home, text string) (Address, error) {
	address, err := ParseAddress(text)
	if err != nil || address.pinned() {
		return address, err
	}
	known, err := marksIn(home).load(ctx, locationFile(address.Location))
	if err != nil {
		return Address{}, err
	}
	if address.Repo, address.Vault = known.Repo, known.Vault; !address.pinned() {
		return Address{}, fmt.Errorf("%s: %w", address.Location, ErrUnpinned)
	}
	return address, nil
}

// Remember has [Resolve] complete a whole address's location, as opening it does.
func Remember(ctx context.Context, home identity.Home, address Address) error {
	return marksIn(home).locate(ctx, address)
}

// KnowsAnother reports whether a key directory has seen a further vault of an address's repository.
func KnowsAnother(ctx context.Context, home identity.Home, address Address) (found bool, err error) {
	m := marksIn(home)
	err = m.locked(ctx, func() error {
		entries, err := os.ReadDir(string(m))
		for _, e := range entries {
			var vault identity.ID
			if vault.UnmarshalText([]byte(e.Name())) == nil && vault != address.Vault && err == nil {
				var other mark
				other, err = m.read(e.Name())
				found = found || other.Repo == address.Repo
			}
		}
		return err
	})
	return found, err
}

// Forget drops how far this key directory has seen a vault, so that an older
// state opens again. Call it only at the user's word, as when the store was
// restored from a backup: it also forgets any removal since.
func Forget(ctx context.Context, home identity.Home, address Address) error {
	m := marksIn(home)
	return m.locked(ctx, func() error {
		if err := atomicfile.Remove(filepath.Join(string(m), vaultFile(address.Vault))); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (m marks) locked(ctx context.Context, do func() error) error {
	if m == "" {
		return nil
	}
	if err := atomicfile.MakeDir(string(m), 0o700); err != nil {
		return err
	}
	held, err := lock.Acquire(ctx, filepath.Join(string(m), "lock"), lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	return do()
}

func (m marks) load(ctx context.Context, name string) (found mark, err error) {
	err = m.locked(ctx, func() error {
		found, err = m.read(name)
		return err
	})
	return found, err
}

func (m marks) read(name string) (found mark, err error) {
	path := filepath.Join(string(m), name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, nil
	}
	if err != nil {
		return mark{}, fmt.Errorf("%s: %w", path, err)
	}
	if err := signed.Decode("vault mark", data, maxMark, &found); errors.Is(err, identity.ErrMalformed) {
		return mark{}, fmt.Errorf("%s is damaged: delete it, which forgets how far this machine has seen that vault: %w", path, err)
	} else if err != nil {
		return mark{}, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

// write makes a mark whole or not at all. A later one fits in its sector, so a crash leaves the old mark or the new.
func (m marks) write(name string, next mark, durable bool) error {
	path := filepath.Join(string(m), name)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		first, err := atomicfile.Create(path, 0o600)
		if err != nil {
			return err
		}
		defer first.Close()
		return first.Save(next.encode())
	} else if err != nil {
		return err
	}
	if _, err = file.Write(next.encode()); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// raise records a verified position, unless a later one is known. It syncs only
// a mark that passes a keyring event: losing another costs no secrecy.
func (m marks) raise(ctx context.Context, to Verifier) error {
	if to.ring == nil {
		return nil
	}
	// What was seen is remembered even if the caller has given up.
	return m.locked(context.WithoutCancel(ctx), func() error {
		name := vaultFile(to.ring.Vault)
		old, err := m.read(name)
		if err != nil || old.position().Sequence >= to.head.Sequence {
			return errors.Join(err, old.position().check(to.head))
		}
		return m.write(name, to.mark(), old.position().Sequence < to.ring.Sequence)
	})
}

// locate records which vault is at a location.
func (m marks) locate(ctx context.Context, a Address) error {
	return m.locked(ctx, func() error {
		name, next := locationFile(a.Location), mark{Version: signed.Version, Repo: a.Repo, Vault: a.Vault}
		if old, err := m.read(name); err != nil || old == next {
			return err
		}
		return m.write(name, next, true)
	})
}
