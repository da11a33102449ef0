// Package kv is the hub's database: ordered keys, snapshots for readers, and
// one writer at a time across all the processes that share it.
//
// Keys are strings of any bytes, in byte order. Values belong to the database:
// do not change one that was read or put. They stay valid after a transaction.
package kv

import (
	"context"
	"errors"
	"fmt"
)

// Limits on what is stored, in bytes.
const (
	MaxKey   = 1024
	MaxValue = 64 << 20
)

// Errors of every engine.
var (
	ErrClosed = errors.New("the database is closed")
	ErrSize   = fmt.Errorf("a key has 1 to %d bytes, and a value at most %d", MaxKey, MaxValue)
)

// A Reader sees one state of the database. It is valid only inside the function
// that received it, and is not safe for concurrent use.
type Reader interface {
	// Get returns a key's value: nil if there is none, and otherwise never nil.
	Get(key string) ([]byte, error)
	// GetMany is Get for each key, in at most one round trip. Reading the same
	// keys again costs none, so it also serves to fetch ahead.
	GetMany(keys []string) ([][]byte, error)
	// Scan returns the entries of a range, in order.
	Scan(r Range) ([]Entry, error)
}

// A Writer is a Reader that sees its own writes. It holds them in memory until
// the commit, so a write cannot fail, except with [ErrSize] from [DB.Update].
type Writer interface {
	Reader
	Put(key string, value []byte)
	Delete(key string)
}

// An Entry is a whole key and its value.
type Entry struct {
	Key   string
	Value []byte
}

// A Range is the keys that begin with a prefix.
type Range struct {
	Prefix string
	From   string // leaves out the keys below this whole key
	Limit  int    // the most entries to return; 0 for all
}

// Bounds returns the range's lowest key, and the lowest key above it, which is
// empty if there is none.
func (r Range) Bounds() (from, to string) {
	end := []byte(r.Prefix)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) > 0 {
		end[len(end)-1]++
	}
	return max(r.Prefix, r.From), string(end)
}

// An Engine keeps a [DB]'s entries.
type Engine interface {
	// Read begins a snapshot that has every commit that has returned.
	Read(ctx context.Context) (Snapshot, error)
	// Write is Read, once no other process is writing.
	Write(ctx context.Context) (Transaction, error)
	Close() error
}

// A Snapshot is an engine's, and lasts until End or the end of its context.
type Snapshot interface {
	GetMany(keys []string) ([][]byte, error)
	Scan(r Range) ([]Entry, error)
	End()
}

// A Transaction is a writer's snapshot.
type Transaction interface {
	Snapshot
	// Commit durably stores all the entries or none. They are in order, and a
	// nil value deletes.
	Commit(writes []Entry) error
}
