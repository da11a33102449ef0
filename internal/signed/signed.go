// Package signed holds what the formats of signed objects have in common.
package signed

import (
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Version is field 0 of every envelope, key file, identity and policy object.
const Version = 1

// Decode reads untrusted bytes: at most limit of them, in this version, and in
// canonical form. What names the object in errors.
func Decode[T any](what string, data []byte, limit int, v *T) error {
	_, err := Read(what, data, limit, func(data []byte) (struct{}, error) { return struct{}{}, codec.DecodeCanonical(data, v) })
	return err
}

// Read is Decode for a type that has a codec.Reader of its own.
func Read[T any](what string, data []byte, limit int, read func([]byte) (T, error)) (v T, err error) {
	if err := CheckSize(what, data, limit); err != nil {
		return v, err
	}
	if err := codec.CheckVersion(what, data, Version); err != nil {
		return v, err
	}
	if v, err = read(data); err != nil {
		err = fmt.Errorf("%s: %w", what, err)
	}
	return v, err
}

// CheckSize refuses more than limit bytes.
func CheckSize(what string, data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("%w: %s has more than %d bytes", codec.ErrMalformed, what, limit)
	}
	return nil
}

// MaxTime is the end of the year 9999, the last that RFC 3339 can write, in
// Unix milliseconds.
const MaxTime = 253402300799999

// CheckTime refuses a time that could be signed but never shown.
func CheckTime[T ~int64](what string, t T) error {
	if t < 0 || t > MaxTime {
		return fmt.Errorf("%w: %s has a time outside the years 1970 to 9999", codec.ErrMalformed, what)
	}
	return nil
}

// Ascending reports whether items are sorted and distinct, which is the one
// encoding of a set.
func Ascending[T any](items []T, compare func(a, b T) int) bool {
	for i := 1; i < len(items); i++ {
		if compare(items[i-1], items[i]) >= 0 {
			return false
		}
	}
	return true
}
