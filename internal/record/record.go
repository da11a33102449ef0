// Package record stores the index's immutable values. A value that resembles
// an earlier one is kept as a delta, so a commit adds little to the store.
package record

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Ref names a record; the zero Ref names none. It begins with the time, so
// records are appended to their table, and is chosen without the store's lock.
type Ref [16]byte

// IsZero reports whether the Ref names no record.
func (r Ref) IsZero() bool { return r == Ref{} }

// A Source is where some bytes are: in a record or, failing that, in a blob.
type Source struct {
	Ref  Ref
	Blob content.ID
}

// A record is one of these tags, then what the tag says.
const (
	whole    = iota // the value
	onRecord        // the base's Ref, then a delta
	onBlob          // the base's ID, then a delta
)

// maxChain is the most deltas that lead to one value.
const maxChain = 256

// A Store reads and writes records through one batch. It is safe for concurrent use.
type Store struct {
	*store.Batch
	cache  *Cache
	prefix Ref
	count  atomic.Uint32
}

// NewStore returns a Store over a batch. Stores of one repository may share a cache.
func NewStore(batch *store.Batch, cache *Cache) *Store {
	s := &Store{Batch: batch, cache: cache}
	binary.BigEndian.PutUint64(s.prefix[:], uint64(time.Now().UnixNano()))
	binary.BigEndian.PutUint32(s.prefix[8:], rand.Uint32()) //nolint:gosec // it need only differ between processes
	return s
}

// NewRef returns a name that nothing in the repository has.
func (s *Store) NewRef() Ref {
	ref := s.prefix
	binary.BigEndian.PutUint32(ref[12:], s.count.Add(1))
	return ref
}

// A value is a record's bytes, and the length and size of the deltas that lead to them.
type value struct {
	data          []byte
	deltas, bytes int
	// parsed is what Parse made of the bytes, if it has been asked.
	parsed any
}

// Write collects a new record. base, which may be zero, names similar bytes.
// The caller must not change data afterwards.
func (s *Store) Write(data []byte, base Source) (Ref, error) {
	ref := s.NewRef()
	v, encoded := value{data: data}, []byte(nil)
	if base != (Source{}) {
		old, err := s.load(base)
		if err != nil {
			return Ref{}, err
		}
		// A longer chain takes longer to read, and pays off only for a larger value.
		if old.deltas < min(max(len(data)/1024, 16), maxChain) && max(len(data), len(old.data)) < maxDeltaValue {
			if encoded = append([]byte{onRecord}, base.Ref[:]...); base.Ref.IsZero() {
				encoded = append([]byte{onBlob}, base.Blob[:]...)
			}
			encoded = appendDelta(encoded, old.data, data)
			v.deltas, v.bytes = old.deltas+1, old.bytes+len(encoded)
		}
	}
	if encoded == nil || v.bytes > len(data) {
		v, encoded = value{data: data}, append([]byte{whole}, data...)
	}
	s.Put(store.Records, ref[:], encoded)
	s.cache.put(Source{Ref: ref}, v)
	return ref, nil
}

// Read returns the bytes at a source. The caller must not change them.
func (s *Store) Read(source Source) ([]byte, error) {
	v, err := s.load(source)
	return v.data, err
}

// ReadText is Read for a string. Values never change, so it needs no copy.
func (s *Store) ReadText(source Source) (string, error) {
	data, err := s.Read(source)
	return unsafe.String(unsafe.SliceData(data), len(data)), err //nolint:gosec // see above
}

// Bytes returns a text's own memory, for Write and whatever else only reads.
func Bytes(text string) []byte {
	return unsafe.Slice(unsafe.StringData(text), len(text)) //nolint:gosec // a large file is otherwise held twice
}

// Parse returns what parse makes of a record, and caches that with it. The caller must not change it.
func Parse[T any](s *Store, ref Ref, parse func([]byte) (T, error)) (T, error) {
	v, err := s.load(Source{Ref: ref})
	parsed, cached := v.parsed.(T)
	if cached || err != nil {
		return parsed, err
	}
	if parsed, err = parse(v.data); err == nil {
		v.parsed = parsed
		s.cache.put(Source{Ref: ref}, v)
	}
	return parsed, err
}

func (s *Store) load(source Source) (v value, err error) {
	if !source.Ref.IsZero() {
		source.Blob = content.ID{}
	}
	if v, cached := s.cache.get(source); cached {
		return v, nil
	}
	if source.Ref.IsZero() {
		v.data, err = s.Blob(source.Blob)
	} else {
		v, err = s.rebuild(source.Ref)
	}
	if err == nil {
		s.cache.put(source, v)
	}
	return v, err
}

// cutBase splits a record into its base and its delta or, if it has no base, its value.
func cutBase(encoded []byte) (base Source, rest []byte, ok bool) {
	switch {
	case len(encoded) > 0 && encoded[0] == whole:
		return base, encoded[1:], true
	case len(encoded) > len(base.Ref) && encoded[0] == onRecord:
		base.Ref, rest = Ref(encoded[1:]), encoded[1+len(base.Ref):]
	case len(encoded) > len(base.Blob) && encoded[0] == onBlob:
		base.Blob, rest = content.ID(encoded[1:]), encoded[1+len(base.Blob):]
	}
	return base, rest, base != Source{}
}

func malformed(ref Ref) error { return store.Corrupt("index record %x is missing or malformed", ref) }

// rebuild follows a chain of deltas to its base, and copies each byte once.
func (s *Store) rebuild(ref Ref) (v value, err error) {
	var plan []piece
	var base []byte
	for at, more := ref, true; more; {
		if known, cached := s.cache.peek(Source{Ref: at}); cached && at != ref {
			base, v.deltas, v.bytes = known.data, v.deltas+known.deltas, v.bytes+known.bytes
			break
		}
		encoded, err := s.Get(store.Records, at[:])
		if err != nil {
			return v, err
		}
		on, delta, ok := cutBase(encoded)
		switch {
		case !ok || v.deltas >= maxChain && !on.Ref.IsZero():
			return v, malformed(at)
		case on == Source{}:
			if base, more = delta, false; v.deltas == 0 {
				return value{data: base}, nil
			}
			continue
		case on.Ref.IsZero():
			if base, err = s.Read(on); err != nil {
				return v, err
			}
			more = false
		}
		at = on.Ref
		pieces, ok := parseDelta(delta)
		if ok && v.deltas > 0 {
			pieces, ok = compose(plan, pieces)
		}
		if !ok {
			return v, store.Corrupt("index record %x has a malformed delta", ref)
		}
		plan, v.deltas, v.bytes = pieces, v.deltas+1, v.bytes+len(encoded)
	}
	var ok bool
	if v.data, ok = assemble(plan, base); !ok {
		err = store.Corrupt("index record %x does not fit its base", ref)
	}
	return v, err
}
