// Package codec is the one encoding of stored objects: deterministic CBOR
// (RFC 8949, section 4.2.1), and SHA-256 with a domain for each type.
package codec

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/oxygen-vcs/oxy"
)

// maxElements bounds the length of any array or map in an object.
const maxElements = 1 << 24

// ErrMalformed marks bytes that are not the canonical encoding of the expected type.
var ErrMalformed = errors.New("malformed object")

// A VersionError reports data in a format that this program does not know.
type VersionError = oxy.VersionError

var modes = sync.OnceValues(func() (cbor.EncMode, cbor.DecMode) {
	options := cbor.CoreDetEncOptions()
	options.NilContainers = cbor.NilContainerAsEmpty
	// Go strings travel as byte strings: paths and messages need not be UTF-8.
	options.String = cbor.StringToByteString
	enc, err := options.EncMode()
	if err != nil {
		panic(err)
	}
	dec, err := cbor.DecOptions{
		MaxArrayElements:   maxElements,
		MaxMapPairs:        maxElements,
		IndefLength:        cbor.IndefLengthForbidden,
		TagsMd:             cbor.TagsForbidden,
		ByteStringToString: cbor.ByteStringToStringAllowed,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return enc, dec
})

var everyField = sync.OnceValue(func() cbor.DecMode {
	_, lenient := modes()
	options := lenient.DecOptions()
	options.ExtraReturnErrors = cbor.ExtraDecErrorUnknownField
	dec, err := options.DecMode()
	if err != nil {
		panic(err)
	}
	return dec
})

// Encode returns the canonical encoding of v. It panics on a type that CBOR
// cannot hold, which is a programming error.
func Encode[T any](v *T) []byte {
	enc, _ := modes()
	data, err := enc.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// Decode reads data that this program wrote, or has already verified.
func Decode[T any](data []byte, v *T) error {
	_, dec := modes()
	if err := dec.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// DecodeStored is Decode for a local record that may be written again. It refuses
// a field that v lacks, which that would drop, with a [*VersionError].
func DecodeStored[T any](what string, data []byte, v *T) error {
	err := everyField().Unmarshal(data, v)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return &VersionError{What: what}
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// IsNewer reports whether an error is, or wraps, a [*VersionError].
func IsNewer(err error) bool {
	_, newer := errors.AsType[*VersionError](err)
	return newer
}

// DecodeCanonical is Decode for untrusted data. It refuses anything that
// Encode would not have written, unknown fields included.
func DecodeCanonical[T any](data []byte, v *T) error {
	if err := CheckCounts(data); err != nil {
		return err
	}
	if err := Decode(data, v); err != nil {
		return err
	}
	if !bytes.Equal(Encode(v), data) {
		return fmt.Errorf("%w: not in canonical form", ErrMalformed)
	}
	return nil
}

// An element of one byte can decode into a struct of hundreds. So beyond the first
// freeElements, an object must have elementBytes for each element of its arrays.
const freeElements, elementBytes = 1 << 16, 8

// CheckCounts refuses untrusted data that would take far more memory than its size, before any is allocated.
func CheckCounts(data []byte) error {
	limit := freeElements + uint64(len(data))/elementBytes
	if uint64(len(data)) <= limit {
		return nil // Decode looks for each element's byte before it allocates
	}
	r := NewReader(data)
	if r.skip() > limit {
		return fmt.Errorf("%w: its lists have more than %d elements, and one for each %d bytes", ErrMalformed, freeElements, elementBytes)
	}
	return r.End()
}

// CheckVersion refuses an object whose field 0, its version, is not known.
// Call it before decoding, so that newer data is named as such.
func CheckVersion(what string, data []byte, known uint) error {
	// Canonical order puts key 0 straight after the map's header.
	const shortMap, longerMap = 0xa1, 0xb8 // with 1 field; with a byte that counts them
	key := 1
	if len(data) > 0 && data[0] == longerMap {
		key++
	}
	if len(data) <= key || data[0] < shortMap || data[0] > longerMap || data[key] != 0 {
		return fmt.Errorf("%w: %s has no version", ErrMalformed, what)
	}
	if known < oneByte && len(data) > key+1 && uint(data[key+1]) == known {
		return nil
	}
	_, dec := modes()
	var found uint
	if _, err := dec.UnmarshalFirst(data[key+1:], &found); err != nil || found == 0 {
		return fmt.Errorf("%w: %s has no version", ErrMalformed, what)
	}
	if found != known {
		return &VersionError{What: what, Found: found, Known: known}
	}
	return nil
}

// NewHash starts a SHA-256 hash with the domain and a zero byte.
func NewHash(domain string) hash.Hash {
	h := sha256.New()
	h.Write(append([]byte(domain), 0))
	return h
}

// Sum hashes the parts, one after another, in the given domain.
func Sum(domain string, parts ...[]byte) (sum [sha256.Size]byte) {
	h := NewHash(domain)
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}
