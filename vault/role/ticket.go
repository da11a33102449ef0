package role

import (
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

const (
	// Every character is in a QR code's compact alphabet.
	ticketName   = "OXY-HANDOVER-"
	ticketPrefix = ticketName + "1:"
	ticketDomain = "oxy/role/ticket/v1"
	checkSize    = 6
)

// A Ticket is the part of a handover that travels by hand, in 127 characters.
// It names the log entry, and holds the key of the outer of two layers: a secret
// opens only with the ticket, the ledger and the session's key together.
type Ticket struct {
	// Handover is the ID of the log entry.
	Handover identity.ID
	key      [32]byte
}

// String returns what [ParseTicket] reads.
func (t Ticket) String() string {
	check := codec.Sum(ticketDomain, t.Handover[:], t.key[:])
	return ticketPrefix + base32.StdEncoding.EncodeToString(slices.Concat(t.Handover[:], t.key[:], check[:checkSize]))
}

// MarshalText implements [encoding.TextMarshaler].
func (t Ticket) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// ParseTicket reads a ticket, whatever its letter case, spaces and line breaks.
func ParseTicket(text string) (t Ticket, err error) {
	const longest = 4 << 10
	text = strings.ToUpper(withoutSpace(text[:min(len(text), longest)]))
	encoded, found := strings.CutPrefix(text, ticketPrefix)
	if !found {
		var version uint
		if _, err := fmt.Sscanf(text, ticketName+"%d:", &version); err == nil && version > 1 {
			return t, &codec.VersionError{What: "the ticket", Found: version, Known: 1}
		}
		return t, errkind.New(ErrInvalid, "a handover's ticket begins with %q", ticketPrefix)
	}
	if data, err := base32.StdEncoding.DecodeString(encoded); err == nil && len(data) == len(t.Handover)+len(t.key)+checkSize {
		copy(t.key[:], data[copy(t.Handover[:], data):])
	}
	if t.String() != text {
		return Ticket{}, errkind.New(ErrInvalid, "the ticket is mistyped or cut short: copy all of it, and nothing else")
	}
	return t, nil
}
