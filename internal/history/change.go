package history

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Header is what is known of a change without parsing it.
type Header struct {
	ID     change.ID      `cbor:"0,keyasint"`
	Signer identity.KeyID `cbor:"1,keyasint"`
	Author identity.KeyID `cbor:"2,keyasint"`
	Time   identity.Time  `cbor:"3,keyasint"`
	Deps   []Number       `cbor:"4,keyasint,omitempty"`
	Folds  []Number       `cbor:"5,keyasint,omitempty"`
	Git    *change.Origin `cbor:"11,keyasint,omitempty"`

	// Seen is when the change arrived, by this machine's clock.
	Seen identity.Time `cbor:"6,keyasint"`
	// Birth is the first state that held it.
	Birth StateID `cbor:"7,keyasint"`
	// Session names the workspace in which an agent on this machine recorded it, if one did.
	Session string `cbor:"8,keyasint,omitempty"`

	// The signed bytes are in Envelope or, if they are large or came in bulk, in Blob.
	Envelope []byte     `cbor:"9,keyasint,omitempty"`
	Blob     content.ID `cbor:"10,keyasint,omitzero"`
	// Message repeats a short one of a large change, so that a log need not read that.
	Message string `cbor:"12,keyasint,omitempty"`
}

// inlineEnvelope is the largest signed change that its header holds.
const inlineEnvelope = 16 << 10

// A Change is a parsed change with its local bookkeeping.
type Change struct {
	*change.Change
	Number    Number
	Header    Header
	Signature []byte
}

// IsNew reports whether a change was added in this unit of work.
func (h *History) IsNew(n Number) bool { return n >= h.provisional }

// Header returns the header of a change.
func (h *History) Header(n Number) (Header, error) {
	if n >= h.provisional {
		return h.unsaved[n-h.provisional].Header, nil
	}
	return loadHeader(h, n)
}

func loadHeader(from Getter, n Number) (header Header, err error) {
	found, err := findHeader(from, n, &header)
	if err == nil && !found {
		err = missing("change", n)
	}
	return header, err
}

func findHeader(from Getter, n Number, header *Header) (found bool, err error) {
	data, err := from.Get(store.Changes, n.key())
	if data != nil && readHeader(data, header) != nil {
		return false, store.Corrupt("the header of change %s is malformed", n)
	}
	return data != nil, err
}

// Change parses a change, and checks that its bytes are canonical and have its ID.
func (h *History) Change(n Number) (*Change, error) {
	header, err := h.Header(n)
	if err != nil {
		return nil, err
	}
	return h.parse(n, header, change.Decode)
}

// Summary is Change without the edits, the dependencies and the origin, unless those of its signer are wanted.
func (h *History) Summary(n Number, wanted func(signer identity.KeyID) bool) (*Change, error) {
	header, err := h.Header(n)
	switch {
	case err != nil:
		return nil, err
	case wanted(header.Signer):
		return h.parse(n, header, change.Decode)
	case header.Message == "":
		return h.parse(n, header, change.Summarize)
	}
	folds, err := h.IDs(header.Folds)
	c := &change.Change{ID: header.ID, Signer: header.Signer, Author: header.Author, Time: int64(header.Time), Message: header.Message, Folds: folds}
	return &Change{Change: c, Number: n, Header: header}, err
}

func (h *History) parse(n Number, header Header, decode func(change.ID, identity.KeyID, []byte) (*change.Change, error)) (*Change, error) {
	if n >= h.provisional && h.unsaved[n-h.provisional].Change != nil {
		return h.unsaved[n-h.provisional], nil
	}
	signed, err := h.signed(&header)
	if err != nil {
		return nil, err
	}
	if change.ID(signed.ID(change.Domain)) != header.ID {
		return nil, fmt.Errorf("%w %s: its bytes do not match its ID", change.ErrInvalid, header.ID)
	}
	parsed, err := decode(header.ID, signed.Signer, signed.Body)
	if err != nil {
		return nil, fmt.Errorf("change %s: %w", header.ID, err)
	}
	return &Change{Change: parsed, Number: n, Header: header, Signature: signed.Signature}, nil
}

// Envelope returns a change's header and signed bytes, unchecked.
func (h *History) Envelope(n Number) (header Header, signed identity.Signed, err error) {
	if header, err = h.Header(n); err == nil {
		signed, err = h.signed(&header)
	}
	return header, signed, err
}

// Encoded is Envelope without parsing.
func (h *History) Encoded(n Number) (header Header, data []byte, err error) {
	if header, err = h.Header(n); err == nil {
		data, err = h.encoded(&header)
	}
	return header, data, err
}

func (h *History) encoded(header *Header) ([]byte, error) {
	if header.Envelope != nil {
		return header.Envelope, nil
	}
	return h.Blob(header.Blob)
}

func (h *History) signed(header *Header) (signed identity.Signed, err error) {
	data, err := h.encoded(header)
	if err != nil {
		return signed, err
	}
	if signed, err = identity.ParseSigned(data); err != nil {
		err = fmt.Errorf("%w %s: %w", change.ErrInvalid, header.ID, err)
	}
	return signed, err
}

// Changes is Change for many, on all cores. It may leave out their signatures and envelopes, which are most of a small one.
func (h *History) Changes(numbers []Number) ([]*Change, error) {
	changes := make([]*Change, len(numbers))
	return changes, parallel.For(h.Context(), len(numbers), func(i int) (err error) {
		changes[i], err = h.withoutSignature(numbers[i])
		return err
	})
}

func (h *History) withoutSignature(n Number) (*Change, error) {
	header, err := h.Header(n)
	if err != nil {
		return nil, err
	} else if h.IsNew(n) || header.Envelope == nil {
		return h.parse(n, header, change.Decode)
	}
	c, err := h.parse(n, header, func(id change.ID, signer identity.KeyID, body []byte) (*change.Change, error) {
		return change.Decode(id, signer, bytes.Clone(body)) // which would otherwise keep the whole envelope in memory
	})
	if err == nil {
		c.Header.Envelope, c.Signature = nil, nil
	}
	return c, err
}

// Number returns the number of a change, or 0 if it is not here.
func (h *History) Number(id change.ID) (Number, error) {
	if n := h.unsavedNumbers[id]; n != 0 {
		return n, nil
	}
	n, err := numberOf(h, id)
	if n >= h.provisional {
		return 0, ErrStale
	}
	return n, err
}

func numberOf(from Getter, id change.ID) (Number, error) {
	data, err := from.Get(store.ChangeNumbers, id[:])
	if len(data) != 4 {
		return 0, err
	}
	return Number(binary.BigEndian.Uint32(data)), nil
}

// Find returns the first few changes whose IDs begin with these hexadecimal digits.
func (h *History) Find(prefix string) (ids []change.ID, err error) {
	const few = 5
	prefix = strings.ToLower(prefix)
	from, err := hex.DecodeString(prefix + "0"[:len(prefix)%2])
	if err != nil || prefix == "" {
		return nil, nil //nolint:nilerr // what is not hexadecimal names no change
	}
	for _, c := range h.unsaved {
		if len(ids) < few && strings.HasPrefix(c.Header.ID.String(), prefix) {
			ids = append(ids, c.Header.ID)
		}
	}
	err = h.View(func(tx *store.Tx) error {
		return tx.Keys(store.ChangeNumbers, nil, from, func(key []byte) error {
			if len(key) != len(change.ID{}) || len(ids) == few || !strings.HasPrefix(hex.EncodeToString(key), prefix) {
				return store.Stop
			}
			ids = append(ids, change.ID(key))
			return nil
		})
	})
	return ids, err
}

// Provenance is how a change came to be here.
type Provenance struct {
	Seen    identity.Time
	Session string
	// Bulk says that it is one of too many to hold in memory. Its bytes go to disk, and only its header stays.
	Bulk bool
	// Encoded, if it is set, is the envelope's bytes.
	Encoded []byte
}

// Add takes in a change under its envelope, and gives it a provisional number.
// It is saved once a saved state holds it.
func (h *History) Add(c *change.Change, signed identity.Signed, from Provenance) (added *Change, err error) {
	header := Header{
		ID: c.ID, Signer: c.Signer, Author: c.Author, Time: identity.Time(c.Time), Git: c.Origin,
		Seen: from.Seen, Session: from.Session, Envelope: from.Encoded,
	}
	if header.Envelope == nil {
		header.Envelope = signed.Encode()
	}
	if len(header.Envelope) > inlineEnvelope && len(c.Message) < inlineEnvelope/4 {
		header.Message = c.Message
	}
	if len(header.Envelope) > inlineEnvelope || from.Bulk {
		if header.Blob, err = h.PutBlob(header.Envelope); err != nil {
			return nil, err
		}
		header.Envelope = nil
	}
	if header.Deps, err = h.numbers(c.Deps); err != nil {
		return nil, err
	}
	if header.Folds, err = h.numbers(c.Folds); err != nil {
		return nil, err
	}
	added = &Change{Change: c, Number: h.provisional + Number(len(h.unsaved)), Header: header, Signature: signed.Signature}
	kept := added
	if from.Bulk {
		kept = &Change{Number: added.Number, Header: header}
	}
	h.unsaved, h.unsavedNumbers[c.ID] = append(h.unsaved, kept), added.Number
	return added, nil
}

func (h *History) numbers(ids []change.ID) (numbers []Number, err error) {
	numbers = make([]Number, len(ids))
	for i, id := range ids {
		if numbers[i], err = h.Number(id); err != nil {
			return nil, err
		} else if numbers[i] == 0 {
			return nil, fmt.Errorf("%w: it refers to change %s, which is not here", change.ErrInvalid, id)
		}
	}
	return numbers, nil
}

// IDs returns the IDs of changes.
func (h *History) IDs(numbers []Number) ([]change.ID, error) {
	indexed, err := h.allIDs(len(numbers))
	if err != nil {
		return nil, err
	}
	ids := make([]change.ID, len(numbers))
	for i, n := range numbers {
		if int(n) < len(indexed) && indexed[n] != (change.ID{}) {
			ids[i] = indexed[n]
			continue
		}
		header, err := h.Header(n)
		if err != nil {
			return nil, err
		}
		ids[i] = header.ID
	}
	return ids, nil
}

// allIDs returns the stored changes' IDs by number, or none if it is quicker to decode the wanted headers.
func (h *History) allIDs(wanted int) ([]change.ID, error) {
	const few, entriesPerHeader = 256, 8
	count := int(h.provisional - headroom)
	if wanted < few || wanted*entriesPerHeader < count {
		return nil, nil
	}
	ids := make([]change.ID, count+1)
	return ids, h.Sweep(store.ChangeNumbers, nil, func(id, value []byte) error {
		if len(id) == len(change.ID{}) && len(value) == 4 && int(binary.BigEndian.Uint32(value)) <= count {
			ids[binary.BigEndian.Uint32(value)] = change.ID(id)
		}
		return nil
	})
}

// Closure returns the changes and all that they depend on, less those in have,
// with dependencies first. neededBy says, of each dependency, which change brought it.
func (h *History) Closure(numbers []Number, have *bitset.BitSet) (closure []Number, neededBy map[Number]Number, err error) {
	set, neededBy := SetOf(numbers).Difference(have), map[Number]Number{}
	for queue := NumbersIn(set); len(queue) > 0; queue = queue[1:] {
		header, err := h.Header(queue[0])
		if err != nil {
			return nil, nil, err
		}
		for _, dep := range header.Deps {
			if !have.Test(uint(dep)) && !set.Test(uint(dep)) {
				set.Set(uint(dep))
				queue, neededBy[dep] = append(queue, dep), queue[0]
			}
		}
	}
	return NumbersIn(set), neededBy, nil
}

// SetOf returns the numbers as a set.
func SetOf(numbers []Number) *bitset.BitSet {
	set := &bitset.BitSet{}
	for _, n := range numbers {
		set.Set(uint(n))
	}
	return set
}

// NumbersIn lists a set in order of arrival.
func NumbersIn(set *bitset.BitSet) []Number {
	numbers := make([]Number, 0, set.Count())
	for n := range set.EachSet() {
		numbers = append(numbers, Number(n))
	}
	return numbers
}
