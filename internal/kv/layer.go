package kv

import (
	"maps"
	"slices"
	"strings"
)

type source interface {
	GetMany(keys []string) ([][]byte, error)
	Scan(r Range) ([]Entry, error)
}

// A memo remembers what it has read from an engine. A failed read may have
// ended the engine's transaction, so the failure is final.
type memo struct {
	tx    Snapshot
	known map[string][]byte
	err   error
}

func newMemo(tx Snapshot) *memo {
	return &memo{tx: tx, known: map[string][]byte{}}
}

func (m *memo) Get(key string) ([]byte, error) { return getOne(m, key) }

func (m *memo) GetMany(keys []string) ([][]byte, error) {
	if m.err != nil {
		return nil, m.err
	}
	return getThrough(m.known, keys, func(missing []string) (values [][]byte, _ error) {
		values, m.err = m.tx.GetMany(missing)
		for i, value := range values {
			m.known[missing[i]] = value
		}
		return values, m.err
	})
}

func (m *memo) Scan(r Range) (entries []Entry, _ error) {
	if m.err == nil {
		entries, m.err = m.tx.Scan(r)
	}
	return entries, m.err
}

// A layer holds writes above a source.
type layer struct {
	below  source
	writes map[string][]byte // nil deletes
	size   int
	err    error
}

func newLayer(below source) *layer { return &layer{below: below, writes: map[string][]byte{}} }

func (l *layer) Get(key string) ([]byte, error) { return getOne(l, key) }

func (l *layer) GetMany(keys []string) ([][]byte, error) {
	return getThrough(l.writes, keys, l.below.GetMany)
}

func (l *layer) Scan(r Range) ([]Entry, error) {
	own, wider := l.sorted(r), r
	if r.Limit > 0 {
		for _, entry := range own {
			if entry.Value == nil {
				wider.Limit++
			}
		}
	}
	entries, err := l.below.Scan(wider)
	if err != nil || len(own) == 0 {
		return entries, err
	}
	entries = append(own, entries...)
	slices.SortStableFunc(entries, byKey)
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Key == b.Key })
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Value == nil })
	if r.Limit > 0 {
		entries = entries[:min(r.Limit, len(entries))]
	}
	return entries, nil
}

func (l *layer) Put(key string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	l.set(key, value)
}

func (l *layer) Delete(key string) { l.set(key, nil) }

func (l *layer) set(key string, value []byte) {
	if key == "" || len(key) > MaxKey || len(value) > MaxValue {
		l.err = ErrSize
		return
	}
	l.writes[key] = value
	l.size += len(key) + len(value)
}

func (l *layer) absorb(above *layer) {
	maps.Copy(l.writes, above.writes)
	l.size += above.size
}

// sorted returns the layer's own writes in a range, whatever its limit.
func (l *layer) sorted(r Range) (entries []Entry) {
	for key, value := range l.writes {
		if strings.HasPrefix(key, r.Prefix) && key >= r.From {
			entries = append(entries, Entry{key, value})
		}
	}
	slices.SortFunc(entries, byKey)
	return entries
}

func byKey(a, b Entry) int { return strings.Compare(a.Key, b.Key) }

func getOne(from source, key string) ([]byte, error) {
	values, err := from.GetMany([]string{key})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// getThrough answers from known, and asks fetch once for the rest.
func getThrough(known map[string][]byte, keys []string, fetch func([]string) ([][]byte, error)) ([][]byte, error) {
	values := make([][]byte, len(keys))
	var missing []string
	var places []int
	for i, key := range keys {
		var found bool
		if values[i], found = known[key]; !found {
			missing, places = append(missing, key), append(places, i)
		}
	}
	if len(missing) == 0 {
		return values, nil
	}
	fetched, err := fetch(missing)
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		values[place] = fetched[i]
	}
	return values, nil
}
