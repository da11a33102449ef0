// Package opaque proves a password to a server that never sees it: OPAQUE-3DH
// (RFC 9807) over ristretto255 and SHA-512, with Argon2id.
//
// Messages are the RFC's, each of one exact size. They need a private channel.
// An account's name is its credential identifier and its client identity, and
// the server's identity is its public key.
package opaque

import (
	"errors"
	"fmt"

	rfc "github.com/bytemare/opaque"
)

// Limits on what people type.
const (
	MinPassword = 8    // characters, when one is chosen
	MaxPassword = 1024 // bytes
	MaxName     = 256  // bytes
)

// Errors of both sides.
var (
	ErrDenied    = errors.New("the name or the password is wrong")
	ErrExpired   = errors.New("the login took too long: try again")
	ErrMalformed = errors.New("malformed password exchange")
	ErrPassword  = errors.New("a password is UTF-8 text of at least 8 characters and at most 1024 bytes")
	ErrName      = errors.New("an account's name has 1 to 256 bytes")
)

// A suite is all that the RFC leaves to an application. Its test vectors have
// their own, with every random value fixed.
type suite struct {
	config     *rfc.Configuration
	identities func(name string) (client, server []byte)

	start, finish rfc.ClientOptions
	respond       rfc.ServerOptions
}

// standard fixes the cost of a guess here, so that no server can lower it. The
// cost is RFC 9106's second choice, which a browser can afford too.
func standard() suite {
	const passes, memoryKiB, lanes = 3, 64 << 10, 4
	config := rfc.DefaultConfiguration()
	config.Context = []byte("oxy/hub/opaque/v1")
	return suite{
		config:     config,
		identities: func(name string) (client, server []byte) { return []byte(name), nil },
		finish: rfc.ClientOptions{
			KSFParameters: []uint64{passes, memoryKiB, lanes},
			KSFSalt:       make([]byte, 16),
			KSFLength:     config.Hash.Size(),
		},
	}
}

func checkName(name string) error {
	if name == "" || len(name) > MaxName {
		return ErrName
	}
	return nil
}

func malformed(message string) error { return fmt.Errorf("%w: the %s", ErrMalformed, message) }
