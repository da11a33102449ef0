package vault

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// ErrTampered marks every way in which a store fails verification: a broken
// chain, a rollback, a fork, a non-member's signature, and a missing or altered
// chunk. Nothing that it was returned for has been accepted.
var ErrTampered = errors.New(failsVerification)

// ErrChunkLost marks a chunk that is missing or altered. It also matches
// [ErrTampered]. If nothing brings the chunk back, see [Vault.Repair].
var ErrChunkLost = errkind.Narrower(ErrTampered, failsVerification)

const failsVerification = "the vault's storage fails verification"

// Errors that [Vault.Publish] answers by trying again.
var (
	// ErrBehind means that another event has taken the number.
	ErrBehind = errors.New("the ledger has newer events: replay them and try again")
	// ErrEpochReplaced means that a stream is under a key that a removed member has.
	ErrEpochReplaced = errors.New("the vault's key was replaced while the stream was written: write it again")
)

// Errors about rights.
var (
	// ErrNotAllowed means that the member's role or the keyring's rules forbid an event.
	ErrNotAllowed = errors.New("the keyring does not allow this")
	ErrNotMember  = errors.New("the key is not a member of the vault")
	// ErrRemoved also matches ErrNotMember.
	ErrRemoved = errkind.Narrower(ErrNotMember, "the key was removed from the vault")
)

// Other errors. Test for them with [errors.Is].
var (
	// ErrUnreadable marks an envelope that does not open. In an event or a
	// stream, a member signed it so: the event is void, and replay can go on.
	ErrUnreadable = errors.New("the encrypted data does not open")
	// ErrAbandoned stops a replay whose earlier events [Vault.Repair] has voided.
	ErrAbandoned = errors.New("an admin has voided events that were already read here: replay the vault from its start")
	// ErrInvalid means that an argument is malformed, or past a limit.
	ErrInvalid = errors.New("invalid vault input")
	// ErrUnpinned means that a bare location names no vault that was seen here.
	ErrUnpinned = errors.New("the location is not known here: give the vault's whole address, with the part after '#'")
	// ErrNoVault means that a location holds none.
	ErrNoVault = errors.New("there is no vault")
	// ErrExists means that a store which should be empty is not.
	ErrExists = errors.New("a vault is already there")
	// ErrNoChunk is a [Store]'s answer for a chunk that it lacks.
	ErrNoChunk = errors.New("the store has no such chunk")
)

// A BadWrapError stops a replay at an epoch whose key a member did not pass on
// correctly. A member who can read that epoch mends it with [Edit.Rotate]. If
// none can or will, an admin gives the epoch up with [Vault.Repair].
type BadWrapError struct {
	// Epoch is the one that cannot be read.
	Epoch uint32
	// Device and Person signed the event that holds the bad wrap.
	Device, Person identity.KeyID
}

func (e *BadWrapError) Error() string {
	return fmt.Sprintf("device %s of %s passed on a bad key for epoch %d: a member who can read it must rotate the vault's key, or an admin must repair the vault",
		e.Device.Short(), e.Person.Short(), e.Epoch)
}

// because returns an error that matches kind and nothing else.
func because(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
