// Package kvtest is a database in memory, for tests that need many, or a copy of one.
package kvtest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/internal/kv"
)

// Memory returns an empty database.
func Memory() *kv.DB { return kv.New(new(Engine)) }

// Clone returns a copy of any database, in memory, that goes its own way.
func Clone(db *kv.DB) *kv.DB {
	e := &Engine{values: map[string][]byte{}}
	if err := db.View(context.Background(), func(r kv.Reader) error {
		entries, err := r.Scan(kv.Range{})
		for _, entry := range entries {
			e.values[entry.Key] = entry.Value
		}
		return err
	}); err != nil {
		panic(err)
	}
	return kv.New(e)
}

// An Engine is a kv.Engine that counts its work. The zero value is empty.
type Engine struct {
	Reads, Writes atomic.Int64 // round trips that read; entries put or deleted
	Commits       atomic.Int64
	Bytes         atomic.Int64 // in the keys and values that it holds

	mu     sync.RWMutex
	values map[string][]byte
}

// Read implements kv.Engine.
func (e *Engine) Read(context.Context) (kv.Snapshot, error) {
	e.mu.RLock()
	return transaction{e, e.mu.RUnlock}, nil
}

// Write implements kv.Engine.
func (e *Engine) Write(context.Context) (kv.Transaction, error) {
	e.mu.Lock()
	return transaction{e, e.mu.Unlock}, nil
}

// Close implements kv.Engine.
func (*Engine) Close() error { return nil }

type transaction struct {
	*Engine
	unlock func()
}

func (t transaction) End() { t.unlock() }

func (t transaction) GetMany(keys []string) (values [][]byte, _ error) {
	t.Reads.Add(1)
	for _, key := range keys {
		values = append(values, t.values[key])
	}
	return values, nil
}

func (t transaction) Scan(r kv.Range) (entries []kv.Entry, _ error) {
	t.Reads.Add(1)
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if strings.HasPrefix(key, r.Prefix) && key >= r.From && (r.Limit == 0 || len(entries) < r.Limit) {
			entries = append(entries, kv.Entry{Key: key, Value: t.values[key]})
		}
	}
	return entries, nil
}

func (t transaction) Commit(writes []kv.Entry) error {
	if t.values == nil {
		t.values = map[string][]byte{}
	}
	t.Commits.Add(1)
	t.Writes.Add(int64(len(writes)))
	for _, w := range writes {
		if old, ok := t.values[w.Key]; ok {
			t.Bytes.Add(-int64(len(w.Key) + len(old)))
			delete(t.values, w.Key)
		}
		if w.Value != nil {
			t.Bytes.Add(int64(len(w.Key) + len(w.Value)))
			t.values[w.Key] = w.Value
		}
	}
	return nil
}
