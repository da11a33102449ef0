package role

import (
	"crypto/hpke"
	"crypto/rand"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/xwing"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	encryptionDomain = "oxy/role/x-wing/v1"
	// A challenge is sealed under another domain than a secret, so no answer can give a secret away.
	nonceDomain  = "oxy/role/nonce/v1"
	secretDomain = "oxy/role/secret/v1"

	challengeSize = 32 + xwing.Overhead
)

func encryptionKey(key vault.Key) (hpke.PrivateKey, error) {
	if key == nil {
		return nil, errkind.New(ErrInvalid, "this needs the session's key")
	}
	return xwing.Key(key.Derive, encryptionDomain)
}

// info binds a ciphertext to its use, its recipient and its sender.
func info(domain string, session identity.ID, sender identity.KeyID) []byte {
	return slices.Concat([]byte(domain+"\x00"), session[:], sender[:])
}

func challengeDigest(session identity.ID, nonce [32]byte) identity.ID {
	return codec.Sum(nonceDomain, session[:], nonce[:])
}

func randomBytes() (b [32]byte) {
	rand.Read(b[:])
	return b
}
