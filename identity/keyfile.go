package identity

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"sync"

	"golang.org/x/crypto/argon2"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const (
	maxKeyFile = 8 << 10
	aesKeySize = 32

	// The second recommended Argon2id setting of RFC 9106.
	lockPasses, lockMemoryKiB, lockLanes = 3, 64 << 10, 4
	// What a file may ask for, so that a damaged one cannot exhaust the machine.
	maxLockPasses, maxLockMemoryKiB, maxLockLanes = 16, 1 << 20, 16
)

type keyFile struct {
	Version uint     `cbor:"0,keyasint"`
	Public  []byte   `cbor:"1,keyasint"`
	Secret  []byte   `cbor:"2,keyasint"` // the seed, sealed if there is a lock
	Lock    *keyLock `cbor:"3,keyasint,omitempty"`
	// Checksum is a CRC-32 of the encoding without it. Damage would otherwise pass for another key, or a wrong passphrase.
	Checksum uint32 `cbor:"4,keyasint,omitempty"`
}

func (f keyFile) summed() *keyFile {
	f.Checksum = 0
	f.Checksum = crc32.ChecksumIEEE(codec.Encode(&f))
	return &f
}

type keyLock struct {
	Salt      [16]byte `cbor:"0,keyasint"`
	Passes    uint32   `cbor:"1,keyasint"`
	MemoryKiB uint32   `cbor:"2,keyasint"`
	Lanes     uint8    `cbor:"3,keyasint"`
}

func newKeyLock() *keyLock {
	l := &keyLock{Passes: lockPasses, MemoryKiB: lockMemoryKiB, Lanes: lockLanes}
	rand.Read(l.Salt[:])
	return l
}

func (l *keyLock) inBounds() bool {
	return 1 <= l.Passes && l.Passes <= maxLockPasses && 1 <= l.Lanes && l.Lanes <= maxLockLanes &&
		1 <= l.MemoryKiB && l.MemoryKiB <= maxLockMemoryKiB
}

func (l *keyLock) cipher(passphrase string) (cipher.AEAD, error) {
	block, err := aes.NewCipher(argon2.IDKey([]byte(passphrase), l.Salt[:], l.Passes, l.MemoryKiB, l.Lanes, aesKeySize))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// header is what the seal authenticates: everything but the secret and the checksum.
func (f keyFile) header() []byte {
	f.Secret, f.Checksum = nil, 0
	return codec.Encode(&f)
}

// Export returns the key as a key file, locked unless the passphrase is empty.
func (k *PrivateKey) Export(passphrase string) ([]byte, error) {
	seed := k.seed()
	file := keyFile{Version: signed.Version, Public: k.Public().encoded, Secret: seed[:]}
	if passphrase != "" {
		file.Lock = newKeyLock()
		aead, err := file.Lock.cipher(passphrase)
		if err != nil {
			return nil, err
		}
		file.Secret = aead.Seal(nil, nil, seed[:], file.header())
	}
	return codec.Encode(file.summed()), nil
}

// A PassphraseFunc supplies a passphrase when one is needed. Returning "" means
// that there is none.
type PassphraseFunc func() (string, error)

func (ask PassphraseFunc) get() (string, error) {
	if ask == nil {
		return "", nil
	}
	return ask()
}

// A StoredKey is a [Signer] read from a key file. Its public half needs no
// passphrase; the secret is unlocked on first use, and stays unlocked.
type StoredKey struct {
	public    *PublicKey
	protected bool
	open      func() (*PrivateKey, error)

	mu      sync.Mutex
	private *PrivateKey
}

// ParseKeyFile reads what [PrivateKey.Export] writes. It does not call ask,
// which may be nil.
func ParseKeyFile(data []byte, ask PassphraseFunc) (*StoredKey, error) {
	var file keyFile
	if err := signed.Decode("key file", data, maxKeyFile, &file); err != nil {
		return nil, err
	}
	if file.Lock != nil && !file.Lock.inBounds() {
		return nil, malformed("the key file's Argon2id parameters are out of bounds")
	}
	if file.Checksum != file.summed().Checksum {
		return nil, malformed("the key file fails its checksum: restore it from a backup")
	}
	public, err := ParsePublicKey(file.Public)
	if err != nil {
		return nil, err
	}
	open := func() (*PrivateKey, error) { return file.open(ask) }
	return &StoredKey{public: public, protected: file.Lock != nil, open: open}, nil
}

func (f keyFile) open(ask PassphraseFunc) (*PrivateKey, error) {
	seed := f.Secret
	if f.Lock != nil {
		passphrase, err := ask.get()
		if err != nil {
			return nil, err
		}
		if passphrase == "" {
			return nil, ErrNoPassphrase
		}
		aead, err := f.Lock.cipher(passphrase)
		if err != nil {
			return nil, err
		}
		if seed, err = aead.Open(nil, nil, f.Secret, f.header()); err != nil {
			return nil, ErrWrongPassphrase
		}
	}
	if len(seed) == SeedSize {
		if key := KeyFromSeed([SeedSize]byte(seed)); string(key.Public().encoded) == string(f.Public) {
			return key, nil
		}
	}
	return nil, malformed("the key file's halves do not match: restore it from a backup")
}

// Public implements [Signer].
func (k *StoredKey) Public() *PublicKey { return k.public }

// Protected reports whether the key file is under a passphrase.
func (k *StoredKey) Protected() bool { return k.protected }

// Unlock asks for the passphrase now, if one is needed, rather than at the
// first signature. After a failure, the next call asks again.
func (k *StoredKey) Unlock() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.private != nil {
		return nil
	}
	var err error
	if k.private, err = k.open(); err != nil {
		return fmt.Errorf("unlock key %s: %w", k.public.ID().Short(), err)
	}
	return nil
}

// Sign implements [Signer].
func (k *StoredKey) Sign(context string, message []byte) ([]byte, error) {
	if err := k.Unlock(); err != nil {
		return nil, err
	}
	return k.private.Sign(context, message)
}

// Derive unlocks the key, and is then [PrivateKey.Derive].
func (k *StoredKey) Derive(domain string) ([32]byte, error) {
	if err := k.Unlock(); err != nil {
		return [32]byte{}, err
	}
	return k.private.Derive(domain)
}
