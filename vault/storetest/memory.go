package storetest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// Memory is a [vault.Store] in memory. The zero value is empty.
type Memory struct {
	mu     sync.Mutex
	events [][]byte
	chunks map[identity.ID][]byte
}

// Copy returns a store's first events, and their chunks. A member who appends
// to both the copy and the store makes a fork; the copy alone is a rollback.
func Copy(ctx context.Context, store vault.Store, events uint64) (*Memory, error) {
	m := &Memory{chunks: map[identity.ID][]byte{}}
	var at vault.Verifier
	for uint64(len(m.events)) < events {
		page, err := store.Events(ctx, uint64(len(m.events))+1, 1)
		if err != nil || len(page) == 0 {
			return m, err
		}
		var header vault.Header
		if at, header, err = at.Next(page[0]); err != nil {
			return nil, err
		}
		m.events = append(m.events, page[0])
		for _, name := range header.Chunks {
			if m.chunks[name], err = store.GetChunk(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

// Chunks returns the names of the chunks, in order.
func (m *Memory) Chunks() []identity.ID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Keys(m.chunks), identity.ID.Compare)
}

// Events implements [vault.Store].
func (m *Memory) Events(ctx context.Context, from uint64, limit int) (events [][]byte, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for n := from; n >= 1 && n <= uint64(len(m.events)) && len(events) < limit; n++ {
		events = append(events, bytes.Clone(m.events[n-1]))
	}
	return events, ctx.Err()
}

// Append implements [vault.Store].
func (m *Memory) Append(ctx context.Context, sequence uint64, event []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch next := uint64(len(m.events)) + 1; {
	case ctx.Err() != nil:
		return ctx.Err()
	case sequence == 0 || sequence > next || len(event) > vault.MaxEvent:
		return fmt.Errorf("%w: the next event is number %d, of at most %d bytes", vault.ErrInvalid, next, vault.MaxEvent)
	case sequence == next:
		m.events = append(m.events, bytes.Clone(event))
	case !bytes.Equal(m.events[sequence-1], event):
		return vault.ErrBehind
	}
	return nil
}

// PutChunk implements [vault.Store].
func (m *Memory) PutChunk(_ context.Context, name identity.ID, data []byte) error {
	if len(data) > vault.MaxChunk || vault.ChunkName(data) != name {
		return fmt.Errorf("%w: a chunk is named by its hash, and has at most %d bytes", vault.ErrInvalid, vault.MaxChunk)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.chunks == nil {
		m.chunks = map[identity.ID][]byte{}
	}
	m.chunks[name] = bytes.Clone(data)
	return nil
}

// GetChunk implements [vault.Store].
func (m *Memory) GetChunk(_ context.Context, name identity.ID) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, found := m.chunks[name]
	if !found {
		return nil, vault.ErrNoChunk
	}
	return bytes.Clone(data), nil
}

// HasChunk implements [vault.Store].
func (m *Memory) HasChunk(_ context.Context, name identity.ID) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, found := m.chunks[name]
	return found, nil
}

// ListChunks implements [vault.Store].
func (m *Memory) ListChunks(ctx context.Context, after identity.ID) (chunks []vault.StoredChunk, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.SortedFunc(maps.Keys(m.chunks), identity.ID.Compare) {
		if name.Compare(after) > 0 {
			chunks = append(chunks, vault.StoredChunk{Name: name, Size: int64(len(m.chunks[name]))})
		}
	}
	return chunks, ctx.Err()
}

// DeleteChunk implements [vault.Store].
func (m *Memory) DeleteChunk(_ context.Context, name identity.ID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.chunks, name)
	return nil
}
