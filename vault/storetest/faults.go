package storetest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Harm is one way for a store to misbehave.
type Harm string

// The harms. Swap takes the next object, and Replay the one before.
const (
	Flip     Harm = "flip"     // change one bit
	Drop     Harm = "drop"     // leave the object out; later events move up
	Swap     Harm = "swap"     // exchange it with another
	Truncate Harm = "truncate" // serve its first half
	Replay   Harm = "replay"   // serve an older object in its place
	Rollback Harm = "rollback" // end the ledger before the event
	Fork     Harm = "fork"     // from the event on, serve another store's ledger
)

// A Fault is a harm to one event, or else to one chunk.
type Fault struct {
	// Harm is what goes wrong.
	Harm Harm
	// Event is the number of the event that is harmed, or zero.
	Event uint64
	// Chunk is the name of the chunk that is harmed, if no event is.
	Chunk identity.ID
	// Offset is the byte that Flip changes, modulo the object's size.
	Offset int
	// Other is the store that Fork serves: see [Copy].
	Other vault.Store
}

// String names the fault, as a subtest might.
func (f Fault) String() string {
	if f.Event > 0 {
		return fmt.Sprintf("%s event %d", f.Harm, f.Event)
	}
	return fmt.Sprintf("%s chunk %s", f.Harm, f.Chunk.Short())
}

// Faults lists every harm but Fork to every object in a store. Some only hide
// the ledger's end, which a client can notice only if it has seen that end: see
// [Fault.HidesEnd].
func Faults(ctx context.Context, store vault.Store) ([]Fault, error) {
	all, err := Copy(ctx, store, math.MaxUint64)
	if err != nil {
		return nil, err
	}
	var faults []Fault
	for _, harm := range []Harm{Flip, Drop, Swap, Truncate, Replay, Rollback} {
		for i, event := range all.events {
			if len(all.events) > 1 || harm != Swap && harm != Replay {
				faults = append(faults, Fault{Harm: harm, Event: uint64(i + 1), Offset: len(event) / 3})
			}
		}
		for _, name := range all.Chunks() {
			if harm != Rollback {
				faults = append(faults, Fault{Harm: harm, Chunk: name, Offset: len(all.chunks[name]) / 3})
			}
		}
	}
	return faults, nil
}

// HidesEnd reports whether the fault leaves an honest, older state of a ledger
// that has so many events.
func (f Fault) HidesEnd(events uint64) bool {
	return f.Event > 1 && (f.Harm == Rollback || f.Harm == Drop && f.Event == events)
}

// Misbehave returns a copy of a store, with a fault. Writes go to the copy. The
// chunks that a ledger does not name are left out.
func Misbehave(ctx context.Context, store vault.Store, fault Fault) (*Memory, error) {
	m, err := Copy(ctx, store, math.MaxUint64)
	if err != nil {
		return nil, err
	}
	if fault.Event == 0 {
		return m, m.harmChunk(fault)
	}
	i := int(fault.Event) - 1
	if i >= len(m.events) {
		return nil, fmt.Errorf("%s: the store has %d events", fault, len(m.events))
	}
	switch fault.Harm {
	case Drop:
		m.events = slices.Delete(m.events, i, i+1)
	case Rollback:
		m.events = m.events[:i]
	case Fork:
		other, err := Copy(ctx, fault.Other, math.MaxUint64)
		if err != nil {
			return nil, err
		}
		m.events = append(m.events[:i], other.events[min(i, len(other.events)):]...)
		maps.Copy(m.chunks, other.chunks)
	default:
		return m, harm(m.events, i, fault)
	}
	return m, nil
}

func (m *Memory) harmChunk(fault Fault) error {
	names := m.Chunks()
	i := slices.Index(names, fault.Chunk)
	if i < 0 {
		return fmt.Errorf("%s: no event names it", fault)
	}
	if fault.Harm == Drop {
		delete(m.chunks, fault.Chunk)
		return nil
	}
	var objects [][]byte
	for _, name := range names {
		objects = append(objects, m.chunks[name])
	}
	if len(objects) == 1 {
		objects = append(objects, m.events[0]) // something to take its place
	}
	err := harm(objects, i, fault)
	for i, name := range names {
		m.chunks[name] = objects[i]
	}
	return err
}

func harm(objects [][]byte, i int, fault Fault) error {
	next, previous := (i+1)%len(objects), (i+len(objects)-1)%len(objects)
	switch fault.Harm {
	case Flip:
		objects[i] = bytes.Clone(objects[i])
		objects[i][fault.Offset%len(objects[i])] ^= 1
	case Truncate:
		objects[i] = objects[i][:len(objects[i])/2]
	case Swap:
		objects[i], objects[next] = objects[next], objects[i]
	case Replay:
		objects[i] = objects[previous]
	default:
		return fmt.Errorf("%s: no such fault", fault)
	}
	return nil
}

// Save puts the store's objects into a new directory as they are, right or
// wrong, for tests of programs that take a path.
func (m *Memory) Save(ctx context.Context, dir vault.Dir) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	for i, event := range m.events {
		if err := dir.Append(ctx, uint64(i+1), event); err != nil {
			return err
		}
	}
	for name, data := range m.chunks {
		// PutChunk would refuse a chunk that is not what its name says.
		shard := filepath.Join(string(dir), "chunks", name.String()[:2])
		if err := os.MkdirAll(shard, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(shard, name.String()), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
