// Package blob keeps the hub's bulk ciphertext, by name.
package blob

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Limits in bytes.
const (
	MaxName = 200
	MaxSize = 64 << 20
)

// Errors of every store.
var (
	ErrNotFound = errors.New("no such blob")
	ErrName     = fmt.Errorf("a blob's name has 1 to %d of a-z, 0-9 and -", MaxName)
	ErrSize     = fmt.Errorf("a blob has at most %d bytes", MaxSize)
)

// A Store is safe for concurrent use. A write is durable when it returns, and
// no reader sees part of one.
type Store interface {
	// Put stores data, in place of any under that name.
	Put(ctx context.Context, name string, data []byte) error
	// Get returns a blob, or ErrNotFound.
	Get(ctx context.Context, name string) ([]byte, error)
	Has(ctx context.Context, name string) (bool, error)
	// Delete removes a blob, if it is there.
	Delete(ctx context.Context, name string) error
}

// CheckName allows only names that mean the same in every file system and URL.
func CheckName(name string) error {
	if name == "" || len(name) > MaxName || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return ErrName
	}
	return nil
}
