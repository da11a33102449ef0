package identity

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Errors about objects and signatures. Test for them with [errors.Is].
var (
	// ErrMalformed means that bytes or text are not a canonical encoding of what was expected.
	ErrMalformed = codec.ErrMalformed
	// ErrBadSignature means that either half of a signature fails.
	ErrBadSignature = errors.New("the signature does not verify")
	// ErrOtherRepo means that an object was signed for another repository.
	ErrOtherRepo = errors.New("the object belongs to another repository")
	// ErrMissingRecord means that a record builds on one that is not loaded.
	ErrMissingRecord = errors.New("an identity record is missing")
	// ErrNotAuthorized means that a record's signer lacks the right to it.
	ErrNotAuthorized = errors.New("the key may not sign this")
	// ErrRivalRotation matches a [*RivalRotationError].
	ErrRivalRotation = errors.New("two identity records replace the same owner key")
	// ErrInvalid means that an argument is past a limit, or is a name that cannot be recorded.
	ErrInvalid = errors.New("invalid identity input")
	// ErrInvalidEdit means that an [Edit] asks for the impossible.
	ErrInvalidEdit = errors.New("the identity cannot change in this way")
)

// Errors about key files.
var (
	// ErrNoHome means that a [Home] is the empty path.
	ErrNoHome = errors.New("no key directory is set: give its path")
	// ErrNoKey means that a [Home] lacks the key.
	ErrNoKey = errors.New("no such key")
	// ErrNoPassphrase means that a locked key was needed, and nothing supplied its passphrase.
	ErrNoPassphrase = errors.New("the key is locked and no passphrase is available: supply one")
	// ErrWrongPassphrase means that a key or a backup did not open.
	ErrWrongPassphrase = errors.New("wrong passphrase: try again")
	// ErrHomeInUse means that keys would have been overwritten.
	ErrHomeInUse = errors.New("the key directory already holds keys: use an empty one")
	// ErrMistyped means that text is not a [RecoveryKey].
	ErrMistyped = errors.New("the recovery key is mistyped")
)

// A RivalRotationError reports two records that replace the same owner key. It
// matches [ErrRivalRotation].
type RivalRotationError struct {
	// Person is whose owner key it is.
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

// A NameError reports a name or email address that cannot be recorded. It matches [ErrInvalid].
type NameError struct {
	// What says which kind of name it is, Name is the text, and Reason its fault.
	What, Name, Reason string
}

func (e *NameError) Error() string {
	return fmt.Sprintf("%s %.80q %s", e.What, e.Name, e.Reason)
}

// Unwrap returns [ErrInvalid].
func (e *NameError) Unwrap() error { return ErrInvalid }

func malformed(reason string) error { return fmt.Errorf("%w: %s", ErrMalformed, reason) }
