package store

import (
	"context"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/lock"
)

// The database file starts with two header pages, which commits write in turn.
// A header lies within one sector, so a crash does not tear it.
type header [64]byte

const (
	freeListField    = 32
	pagesField       = 40
	transactionField = 48
	checksumField    = 56
)

func headerAt(transaction uint64) int64 { return int64(transaction%2)*pageSize + pageHeaderSize }

func (h header) freeListID() uint64  { return native.Uint64(h[freeListField:]) }
func (h header) pages() uint64       { return native.Uint64(h[pagesField:]) }
func (h header) transaction() uint64 { return native.Uint64(h[transactionField:]) }

func (h header) isIntact() bool {
	sum := fnv.New64a()
	sum.Write(h[:checksumField])
	return sum.Sum64() == native.Uint64(h[checksumField:])
}

func (h header) withTransaction(transaction uint64) header {
	native.PutUint64(h[transactionField:], transaction)
	return h
}

// ErrLastCommitLost marks damage that may hide the last commit. It comes with
// ErrCorrupt, and stays until GiveUpLastCommit.
var ErrLastCommitLost = errors.New("the record of the last commit is unreadable")

// readHeader returns the newest intact header. bbolt would fall back to the
// older one in silence; here that comes with ErrLastCommitLost.
func readHeader(file *os.File) (header, error) {
	var both [2]header
	for i := range both {
		if _, err := file.ReadAt(both[i][:], headerAt(uint64(i))); errors.Is(err, io.EOF) {
			return header{}, cutShort()
		} else if err != nil {
			return header{}, err
		}
	}
	newest, other := both[0], both[1]
	if !newest.isIntact() || other.isIntact() && other.transaction() > newest.transaction() {
		newest, other = other, newest
	}
	switch n := newest.transaction(); {
	case !newest.isIntact():
		return newest, Corrupt("%s has no readable header", databaseFile)
	case other.transaction() != n-1 && !other.withTransaction(n-1).isIntact(), other.withTransaction(n + 1).isIntact():
		return newest, Corrupt("%s: %w", databaseFile, ErrLastCommitLost)
	}
	return newest, nil
}

func cutShort() error { return Corrupt("%s is cut short", databaseFile) }

// inspect tests what bbolt reads as it opens a file. A panic there would
// leave the file mapped, and so locked, for the life of the process.
func inspect(file *os.File, need access) error {
	h, err := readHeader(file)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case uint64(info.Size())/pageSize < h.pages():
		return cutShort()
	case need == reading:
		return nil
	}
	id, p := h.freeListID(), make(page, pageSize)
	if _, err := file.ReadAt(p, int64(id)*pageSize); err != nil {
		return err
	}
	if span := p.span(); span > 1 && id+span <= h.pages() {
		p = make(page, span*pageSize)
		if _, err := file.ReadAt(p, int64(id)*pageSize); err != nil {
			return err
		}
	}
	free, ok := p.freeList()
	for i, least := 0, uint64(firstDataPage); ok && i < free.count(); i++ {
		ok, least = free.at(i) >= least && free.at(i) < h.pages(), free.at(i)+1
	}
	if !ok || p.id() != id || uint64(len(p)) != p.span()*pageSize {
		return damagedPage(id)
	}
	return nil
}

// GiveUpLastCommit makes a store that fails with ErrLastCommitLost usable
// again, as of its intact header. It does nothing to any other store.
func (db *DB) GiveUpLastCommit(ctx context.Context) error {
	held, err := takeTurn(ctx, db.gate.dir, lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	file, err := os.OpenFile(filepath.Join(db.gate.dir, databaseFile), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	h, err := readHeader(file)
	if !errors.Is(err, ErrLastCommitLost) {
		return err
	}
	// This header fails its checksum too, but is plainly the older one.
	older := header{}.withTransaction(h.transaction() - 1)
	if _, err := file.WriteAt(older[:], headerAt(older.transaction())); err != nil {
		return err
	}
	return file.Sync()
}
