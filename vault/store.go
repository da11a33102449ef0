package vault

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Limits on what a store holds, in bytes.
const (
	// MaxEvent is the size of the largest event.
	MaxEvent = 8 << 20
	// MaxChunk is that of the largest chunk's ciphertext.
	MaxChunk = headerSize + paddedChunk + tagSize
)

const chunkDomain = "oxy/vault/chunk/v1"

// A Store holds one vault's bytes. Nothing that it returns is trusted. It must
// be safe for concurrent use, and a write must be durable when it returns.
// Package storetest checks all that is promised here.
type Store interface {
	// Events returns consecutive events, beginning with number from; the first
	// is number 1. It returns at most limit of them, and may return fewer to
	// bound its memory, but none only if there is none.
	Events(ctx context.Context, from uint64, limit int) ([][]byte, error)
	// Append stores an event under the next number, whole or not at all. If
	// other bytes have that number the error is ErrBehind, and if the same bytes
	// have it there is none. A number further on is an error.
	Append(ctx context.Context, sequence uint64, event []byte) error

	// PutChunk stores data under its ChunkName, and refuses any other name.
	PutChunk(ctx context.Context, name identity.ID, data []byte) error
	// GetChunk returns a chunk, or ErrNoChunk.
	GetChunk(ctx context.Context, name identity.ID) ([]byte, error)
	HasChunk(ctx context.Context, name identity.ID) (bool, error)
	// ListChunks returns the next chunks in order of name, after a name that need not
	// be stored. It returns as many as it likes, but none only if there is none.
	ListChunks(ctx context.Context, after identity.ID) ([]StoredChunk, error)
	// DeleteChunk removes a chunk, if it is there. Only [Vault.Prune] knows when that is safe.
	DeleteChunk(ctx context.Context, name identity.ID) error
}

// A StoredChunk is an item of a [Store]'s listing.
type StoredChunk struct {
	// Name is its [ChunkName].
	Name identity.ID `cbor:"0,keyasint"`
	// Size is that of its ciphertext, in bytes.
	Size int64 `cbor:"1,keyasint"`
}

// An Opener returns the store at an address, or nil if it is not for that address.
type Opener func(context.Context, Address) (Store, error)

// StoreAt returns the store of the first opener that has one, or else a [Dir]. An opener may be nil.
func StoreAt(ctx context.Context, address Address, openers ...Opener) (Store, error) {
	for _, open := range openers {
		if open == nil {
			continue
		}
		if store, err := open(ctx, address); store != nil || err != nil {
			return store, err
		}
	}
	if address.IsURL() {
		return nil, because(ErrInvalid, "%s is a URL, and this program has no client for a hub", address.Location)
	}
	return Dir(address.Location), nil
}

// ChunkName returns the name under which a chunk's ciphertext is stored.
func ChunkName(data []byte) identity.ID { return codec.Sum(chunkDomain, data) }
