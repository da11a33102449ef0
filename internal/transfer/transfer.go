// Package transfer is the form in which a repository's data travels in a
// ledger's events. docs/remote-format.md describes the bytes.
package transfer

import (
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

const version = 1

// A Header is an event's data.
type Header struct {
	Version uint `cbor:"0,keyasint"`
	// Time is when its signer says that the event was made.
	Time identity.Time `cbor:"1,keyasint"`
	// Genesis and Trunk, the repository's first bookmark, are in the first event alone.
	Genesis []byte `cbor:"2,keyasint,omitempty"`
	Trunk   string `cbor:"3,keyasint,omitempty"`
	// Records are identity records that take effect with the event.
	Records [][]byte `cbor:"4,keyasint,omitempty"`
	// Body belongs to the feature that handles the event's kind.
	Body []byte `cbor:"5,keyasint,omitempty"`
}

// Encode returns the header's bytes, in the current version.
func (h Header) Encode() []byte {
	h.Version = version
	return codec.Encode(&h)
}

// ParseHeader reads what [Header.Encode] writes, and nothing else.
func ParseHeader(data []byte) (h Header, err error) {
	if err := codec.CheckVersion("a remote's event", data, version); err != nil {
		return h, err
	}
	if err = codec.DecodeCanonical(data, &h); err == nil && h.Time <= 0 {
		err = malformed("the event has no time")
	}
	return h, err
}

// The streams of a push, in order. Each is written by itself, so that a push which
// loses a race sends only its steps again.
const (
	BlobStream = iota
	ChangeStream
	StepStream
	Streams
)

// A Change is a signed change, and when its sender first saw it.
type Change struct {
	Seen     identity.Time
	Envelope identity.Signed
	// Encoded is the envelope's bytes.
	Encoded []byte
}

// A Step is one statement. Each is judged by those before it. Exactly one field after Seen is set.
type Step struct {
	// Seen is when the sender first saw the statement or, for Witnessed, the change.
	Seen identity.Time `cbor:"0,keyasint,omitempty"`

	Records [][]byte         `cbor:"1,keyasint,omitempty"`
	Policy  *Policy          `cbor:"2,keyasint,omitempty"`
	Seal    *identity.Signed `cbor:"3,keyasint,omitempty"`
	Move    *Move            `cbor:"4,keyasint,omitempty"`
	// Approval and Receipt are for a move that is yet to be made.
	Approval *identity.Signed `cbor:"5,keyasint,omitempty"`
	Receipt  *identity.Signed `cbor:"6,keyasint,omitempty"`
	// Witnessed is a change that came into the ledger on no person's word.
	Witnessed identity.ID `cbor:"7,keyasint,omitzero"`
	// Pointer is an unsigned bookmark. Only a direct copy has one, and never a ledger.
	Pointer *Pointer `cbor:"8,keyasint,omitempty"`
}

// A Policy is the next revision.
type Policy struct {
	Envelope identity.Cosigned `cbor:"0,keyasint"`
	// Waiting says that it lacks signatures, and is not to come into force.
	Waiting bool `cbor:"1,keyasint,omitempty"`
}

// A Move is a signed move, with the evidence that it needs.
type Move struct {
	Envelope identity.Cosigned `cbor:"0,keyasint"`
	// Waiting says that it lacks signatures, and is not to be made.
	Waiting   bool              `cbor:"1,keyasint,omitempty"`
	Approvals []identity.Signed `cbor:"2,keyasint,omitempty"`
	Receipts  []identity.Signed `cbor:"3,keyasint,omitempty"`
}

// A Pointer is what a bookmark has gained and lost since its last move.
type Pointer struct {
	Bookmark string        `cbor:"0,keyasint"`
	Added    []identity.ID `cbor:"1,keyasint,omitempty"`
	Removed  []identity.ID `cbor:"2,keyasint,omitempty"`
}

// Check refuses a step that is not exactly one statement.
func (s *Step) Check() error {
	statements := 0
	for _, set := range [...]bool{
		len(s.Records) > 0, s.Policy != nil, s.Seal != nil, s.Move != nil,
		s.Approval != nil, s.Receipt != nil, s.Witnessed != identity.ID{}, s.Pointer != nil,
	} {
		if set {
			statements++
		}
	}
	if statements != 1 || s.Seen < 0 {
		return malformed("a step holds %d statements, seen at %d", statements, s.Seen)
	}
	return nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", codec.ErrMalformed, fmt.Sprintf(format, args...))
}
