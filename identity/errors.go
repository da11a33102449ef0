package identity

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Errors about objects and signatures. Test for them with [errors.Is].
var (
	ErrMalformed     = codec.ErrMalformed
	ErrBadSignature  = errors.New("the signature does not verify")
	ErrOtherRepo     = errors.New("the object belongs to another repository")
	ErrMissingRecord = errors.New("an identity record is missing")
	ErrNotAuthorized = errors.New("the key may not sign this")
	ErrRivalRotation = errors.New("two identity records replace the same owner key")
	ErrInvalidEdit   = errors.New("the identity cannot change in this way")
)

// Errors about key files.
var (
	ErrNoKey           = errors.New("no such key")
	ErrNoPassphrase    = errors.New("the key is locked and no passphrase is available: supply one")
	ErrWrongPassphrase = errors.New("wrong passphrase: try again")
	ErrHomeInUse       = errors.New("the key directory already holds keys: use an empty one")
	ErrMistyped        = errors.New("the recovery key is mistyped")
)

// A VersionError reports an object or key file from a newer program.
type VersionError = codec.VersionError

// A RivalRotationError reports two records that replace the same owner key. It
// matches [ErrRivalRotation].
type RivalRotationError struct {
	Person KeyID
	// Loaded and Offered are the two new owner keys.
	Loaded, Offered KeyID
}

func (e *RivalRotationError) Error() string {
	return fmt.Sprintf("%s of %s, with %s and with %s: a policy root must pick one",
		ErrRivalRotation, e.Person.Short(), e.Loaded.Short(), e.Offered.Short())
}

// Unwrap returns [ErrRivalRotation].
func (e *RivalRotationError) Unwrap() error { return ErrRivalRotation }

// A NameError reports a name or email address that cannot be recorded.
type NameError struct {
	What, Name, Reason string
}

func (e *NameError) Error() string {
	return fmt.Sprintf("%s %.80q %s", e.What, e.Name, e.Reason)
}

func malformed(reason string) error { return fmt.Errorf("%w: %s", ErrMalformed, reason) }
