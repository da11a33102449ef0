package identity

import (
	"bytes"
	"encoding/hex"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

const (
	idSize      = 32
	shortIDSize = 6
)

// A KeyID is the hash of a public key. It also names a person: the one whose
// first owner key it was.
type KeyID [idSize]byte

// A RepoID is the hash of a repository's genesis record.
type RepoID [idSize]byte

// An ID is the hash of an object. It never covers signature bytes.
type ID [idSize]byte

// ParseKeyID reads what [KeyID.String] writes.
func ParseKeyID(text string) (KeyID, error) {
	var id KeyID
	err := id.UnmarshalText([]byte(text))
	return id, err
}

// String returns 64 hexadecimal digits.
func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// Short returns the first 12 digits, for messages.
func (id KeyID) Short() string { return hex.EncodeToString(id[:shortIDSize]) }

// Compare orders IDs by their bytes.
func (id KeyID) Compare(other KeyID) int { return bytes.Compare(id[:], other[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id KeyID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *KeyID) UnmarshalText(text []byte) error { return (*ID)(id).UnmarshalText(text) }

// String returns 64 hexadecimal digits.
func (id RepoID) String() string { return ID(id).String() }

// MarshalText implements [encoding.TextMarshaler].
func (id RepoID) MarshalText() ([]byte, error) { return ID(id).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *RepoID) UnmarshalText(text []byte) error { return (*ID)(id).UnmarshalText(text) }

// String returns 64 hexadecimal digits.
func (id ID) String() string { return KeyID(id).String() }

// Short returns the first 12 digits, for messages.
func (id ID) Short() string { return KeyID(id).Short() }

// Compare orders IDs by their bytes.
func (id ID) Compare(other ID) int { return KeyID(id).Compare(KeyID(other)) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return KeyID(id).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(raw) != idSize {
		return errkind.New(ErrMalformed, "%.80q is not an ID: give all %d hexadecimal digits, which `oxy identity show` prints", text, 2*idSize)
	}
	*id = ID(raw)
	return nil
}
