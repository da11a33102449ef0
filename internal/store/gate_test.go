package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

func isFree(t *testing.T, db *DB) bool {
	t.Helper()
	held, err := lock.Try(filepath.Join(db.gate.dir, storeLockFile), lock.Exclusive)
	require.NoError(t, err)
	held.Release()
	return held != nil
}

// hold keeps everybody out of the store, as another process would.
func hold(t *testing.T, db *DB) *lock.Lock {
	t.Helper()
	held, err := takeTurn(t.Context(), db.gate.dir, lock.Exclusive)
	require.NoError(t, err)
	t.Cleanup(held.Release)
	return held
}

func awaitQueue(t *testing.T, db *DB, length int) {
	t.Helper()
	require.Eventually(t, func() bool {
		db.queue.mu.Lock()
		defer db.queue.mu.Unlock()
		return len(db.queue.waiting) == length
	}, time.Minute, time.Millisecond)
}

// increment adds one to a counter, and notes who did.
func increment(name string) func(*Tx) error {
	return func(tx *Tx) error {
		value, err := tx.Get(Meta, []byte("count"))
		n, _ := strconv.Atoi(string(value))
		return errors.Join(err, put(Meta, "count", strconv.Itoa(n+1))(tx), put(Operations, name, "")(tx))
	}
}

// agrees tests that the counter and the notes come from one moment.
func agrees(tx *Tx) error {
	notes := 0
	value, err := tx.Get(Meta, []byte("count"))
	err = errors.Join(err, tx.Keys(Operations, nil, nil, func([]byte) error {
		notes++
		return nil
	}))
	if n, _ := strconv.Atoi(string(value)); err == nil && n != notes {
		return fmt.Errorf("the count is %d, with %d notes", n, notes)
	}
	return err
}

func TestTheLockIsFreeWhenNothingIsGoingOn(t *testing.T) {
	db := newDB(t)
	require.NoError(t, db.View(t.Context(), func(*Tx) error {
		assert.False(t, isFree(t, db))
		return nil
	}))
	assert.True(t, isFree(t, db), "after a view")

	b := begin(t, db)
	require.NoError(t, b.View(nothing))
	b.Yield()
	assert.True(t, isFree(t, db), "after yielding")

	require.NoError(t, b.Commit(put(Meta, "k", "v")))
	hold(t, db).Release() // returns only if the idle batch lets go

	require.NoError(t, b.Commit(put(Meta, "k", "w")))
	b.Close()
	assert.True(t, isFree(t, db), "after closing")
}

func TestABatchThatExpectsToCommitOpensForWriting(t *testing.T) {
	b := begin(t, newDB(t))
	isReadOnly := func() (readOnly bool) {
		b.Yield()
		require.NoError(t, b.View(func(tx *Tx) error {
			readOnly = tx.bolt.DB().IsReadOnly()
			return nil
		}))
		return readOnly
	}
	done := b.db.ExpectCommit()
	assert.False(t, isReadOnly())
	require.NoError(t, b.Commit(nothing))
	done()
	assert.True(t, isReadOnly())
}

func TestCommitsShareATransactionAndFailAlone(t *testing.T) {
	db, refusal := newDB(t), errors.New("refused")
	held := hold(t, db)
	var transactions []int
	var commits sync.WaitGroup
	queued := 0
	enqueue := func(ctx context.Context, fn func(*Tx) error, check func(commit func() error)) {
		b := db.Begin(ctx)
		b.Put(Objects, []byte(strconv.Itoa(queued)), noise(1, 100_000))
		commits.Go(func() {
			defer b.Close()
			check(func() error {
				return b.Commit(func(tx *Tx) error {
					transactions = append(transactions, tx.bolt.ID())
					_, err := tx.Next(Meta)
					return errors.Join(err, increment(strconv.Itoa(len(transactions)))(tx), fn(tx))
				})
			})
		})
		queued++
		awaitQueue(t, db, queued)
	}
	gives := func(want error) func(func() error) {
		return func(commit func() error) { assert.ErrorIs(t, commit(), want) }
	}
	ctx, cancel := context.WithCancel(t.Context())
	enqueue(ctx, nothing, gives(context.Canceled)) // the one that waits for the lock
	enqueue(t.Context(), nothing, gives(nil))
	enqueue(ctx, nothing, gives(context.Canceled))
	enqueue(t.Context(), func(*Tx) error { return refusal }, gives(refusal))
	enqueue(t.Context(), put(Meta, "", "no key"), func(commit func() error) { assert.ErrorContains(t, commit(), "cannot hold") })
	enqueue(t.Context(), func(*Tx) error { panic("bug") }, func(commit func() error) {
		defer func() { assert.Contains(t, recover(), "bug") }()
		_ = commit()
	})
	enqueue(t.Context(), nothing, gives(nil))
	cancel()
	awaitQueue(t, db, queued-2)
	held.Release()
	commits.Wait()

	require.Len(t, transactions, 5)
	assert.Equal(t, transactions[0], transactions[4])
	assert.Equal(t, map[string]string{"count": "2"}, contents(t, db, Meta))
	assert.Len(t, contents(t, db, Objects), 2)
	assert.Len(t, packFiles(t, db), 2)
	assert.EqualValues(t, 3, next(t, db, Meta))
}

func TestAWaitingReaderCanBeCancelled(t *testing.T) {
	db := newDB(t)
	held := hold(t, db)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, db.View(ctx, nothing), context.DeadlineExceeded)
	held.Release()
	assert.NoError(t, commit(db, put(Meta, "k", "v")))
}

// Readers and writers that never pause must still let each other finish.
func TestNobodyStarvesAndNoWriteIsLost(t *testing.T) {
	const writers, rounds = 24, 10
	first := newDB(t)
	handles := []*DB{first, Open(first.gate.dir), Open(first.gate.dir)}
	var finished atomic.Bool
	var busy, working sync.WaitGroup
	for i, db := range handles {
		b := begin(t, db)
		busy.Go(func() {
			for !finished.Load() && assert.NoError(t, b.View(agrees)) {
				if i == 0 {
					assert.NoError(t, b.Commit(put(Bookmarks, "busy", "")))
				}
			}
		})
	}
	for w := range writers {
		working.Go(func() {
			for r := range rounds {
				db := handles[w%len(handles)]
				assert.NoError(t, commit(db, increment(fmt.Sprint(w, r))))
				assert.NoError(t, db.View(t.Context(), agrees))
			}
		})
	}
	working.Wait()
	finished.Store(true)
	busy.Wait()
	assert.Equal(t, strconv.Itoa(writers*rounds), contents(t, first, Meta)["count"])
}
