package kv

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// A gate holds each commit until the test says how it ends.
type gate struct {
	Engine
	outcomes chan error
}

type gated struct {
	Transaction
	outcomes chan error
}

func (g gate) Write(ctx context.Context) (Transaction, error) {
	tx, err := g.Engine.Write(ctx)
	return gated{tx, g.outcomes}, err
}

func (g gated) Commit(writes []Entry) error {
	if err := <-g.outcomes; err != nil {
		return err
	}
	return g.Transaction.Commit(writes)
}

func TestWaitingUpdatesShareACommit(t *testing.T) {
	errTaken, errDisk := errors.New("taken"), errors.New("disk full")
	for _, outcome := range []error{nil, errDisk} {
		synctest.Test(t, func(t *testing.T) {
			file, err := OpenFile(filepath.Join(t.TempDir(), "hub.db"))
			require.NoError(t, err)
			g := gate{file.engine, make(chan error)}
			db, results := New(g), make(chan error, groupUpdates)
			claim := func(key string) {
				results <- db.Update(t.Context(), func(w Writer) error {
					if held, _ := w.Get(key); held != nil {
						return errTaken
					}
					w.Put(key, nil)
					return nil
				})
			}
			go claim("first")
			synctest.Wait()
			for i := range 100 {
				go claim(strconv.Itoa(i / 2))
			}
			synctest.Wait()
			g.outcomes <- nil
			require.NoError(t, <-results)
			synctest.Wait()
			require.Empty(t, results, "nobody has an answer before the commit")

			g.outcomes <- outcome
			got, want := map[error]int{}, map[error]int{nil: 50, errTaken: 50}
			for range 100 {
				if err = <-results; errors.Is(err, errDisk) {
					err = errDisk
				}
				got[err]++
			}
			if outcome != nil {
				want = map[error]int{errDisk: 100}
			}
			require.Equal(t, want, got)
			require.NoError(t, db.Close())
		})
	}
}

func TestReadersWaitForTheSync(t *testing.T) {
	errSync := errors.New("input/output error")
	for _, outcome := range []error{nil, errSync} {
		synctest.Test(t, func(t *testing.T) {
			db, err := OpenFile(filepath.Join(t.TempDir(), "hub.db"))
			require.NoError(t, err)
			defer db.Close()
			e, id, seen := db.engine.(*boltEngine), 0, make(chan error, 1)
			e.settle(e.synced+1, errors.New("disk full")) // which never showed, and does no harm

			require.NoError(t, e.file.Update(func(tx *bbolt.Tx) error { id = tx.ID(); return nil }))
			go func() { seen <- db.View(t.Context(), func(Reader) error { return nil }) }()
			synctest.Wait()
			require.Empty(t, seen)
			e.settle(id, outcome)
			require.ErrorIs(t, <-seen, outcome)
			require.ErrorIs(t, db.Update(t.Context(), func(Writer) error { return nil }), outcome)
		})
	}
}
