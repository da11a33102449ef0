package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/kv"
)

const (
	snapshotReaders = 64
	snapshotTimeout = time.Minute
)

// A sharer gives one snapshot to all the readers that wait for a connection
// together, and joins their queries. So the busier a hub is, the fewer round trips
// each request costs. A snapshot admits no reader once it could have been taken,
// so it has every commit from before any of them came.
type sharer struct {
	// begin must take its snapshot no earlier than the first read.
	begin func(context.Context) (kv.Snapshot, error)

	mu      sync.Mutex
	forming *snapshot
}

type snapshot struct {
	sharer  *sharer
	readers int // under sharer.mu
	cancel  context.CancelFunc
	left    chan struct{} // closed by the last reader

	// turn holds a token while the connection is free. Its holder may use tx and err.
	turn chan struct{}
	tx   kv.Snapshot
	err  error

	mu     sync.Mutex
	wanted map[string]bool
	known  map[string][]byte
}

func (s *sharer) join(ctx context.Context) kv.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forming == nil || s.forming.readers == snapshotReaders {
		// It must outlast any one reader.
		shared, cancel := context.WithTimeout(context.Background(), snapshotTimeout)
		s.forming = &snapshot{
			sharer: s, cancel: cancel, left: make(chan struct{}), turn: make(chan struct{}, 1),
			wanted: map[string]bool{}, known: map[string][]byte{},
		}
		go s.forming.run(shared)
	}
	s.forming.readers++
	return reader{ctx, s.forming}
}

func (s *snapshot) run(ctx context.Context) {
	defer s.cancel()
	tx, err := s.sharer.begin(ctx)
	s.sharer.mu.Lock()
	s.closeDoor()
	s.sharer.mu.Unlock()
	s.tx, s.err = tx, err
	s.turn <- struct{}{}
	if err == nil {
		<-s.left
		tx.End()
	}
}

func (s *snapshot) closeDoor() {
	if s.sharer.forming == s {
		s.sharer.forming = nil
	}
}

// lookUp returns the values if it has them all, and otherwise notes what is wanted.
func (s *snapshot) lookUp(keys []string) (values [][]byte, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values, complete = make([][]byte, len(keys)), true
	for i, key := range keys {
		var found bool
		if values[i], found = s.known[key]; !found {
			s.wanted[key], complete = true, false
		}
	}
	return values, complete
}

// fetch reads all that any reader wants.
func (s *snapshot) fetch() error {
	s.mu.Lock()
	keys := slices.Collect(maps.Keys(s.wanted))
	s.mu.Unlock()
	values, err := s.tx.GetMany(keys)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, value := range values {
		s.known[keys[i]] = value
		delete(s.wanted, keys[i])
	}
	return err
}

// A reader is one caller's part in a snapshot.
type reader struct {
	ctx context.Context
	*snapshot
}

func (r reader) inTurn(use func() error) error {
	select {
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-r.turn:
	}
	defer func() { r.turn <- struct{}{} }()
	if r.err == nil {
		r.err = use()
	}
	return r.err
}

func (r reader) GetMany(keys []string) ([][]byte, error) {
	values, complete := r.lookUp(keys)
	if complete {
		return values, nil
	}
	err := r.inTurn(func() (err error) {
		if values, complete = r.lookUp(keys); !complete {
			err = r.fetch()
			values, _ = r.lookUp(keys)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func (r reader) Scan(keys kv.Range) (entries []kv.Entry, _ error) {
	err := r.inTurn(func() (err error) {
		entries, err = r.tx.Scan(keys)
		return err
	})
	return entries, err
}

func (r reader) End() {
	r.sharer.mu.Lock()
	defer r.sharer.mu.Unlock()
	if r.readers--; r.readers == 0 {
		r.closeDoor()
		close(r.left)
	}
}
