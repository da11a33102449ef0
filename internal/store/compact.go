package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/lock"
)

// copyStep is how many bytes one transaction of the copy holds in memory.
const copyStep = 8 << 20

// A Compaction says what Compact keeps.
type Compaction struct {
	// Prepare runs first, under the lock that keeps everybody else out. If it
	// fails, nothing changes. What it writes is in the new store whatever Keep
	// says, and a table that it clears is not even read. It may be nil.
	Prepare func(tx *Tx) error
	// Keep runs after it, more than once for each key, and must not use the
	// store. A key is valid only during the call. A kept blob keeps its
	// chunks. If Keep is nil, everything is kept.
	Keep func(table Table, key []byte) bool
}

// Compact writes the store anew and gives the spare space back. Others may be
// using the store; they wait. Next goes on where it was. A crash leaves the old
// store or the new, and so does an error: the new if only deleting failed.
func (db *DB) Compact(ctx context.Context, how Compaction) error {
	db.gate.yield()
	held, err := takeTurn(ctx, db.gate.dir, lock.Exclusive)
	if err != nil {
		return err
	}
	defer held.Release()
	current, draft := filepath.Join(db.gate.dir, databaseFile), filepath.Join(db.gate.dir, draftFile)
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c := &compactor{Compaction: how, ctx: ctx, chunks: map[content.ID]bool{}, repacker: newRepacker(&db.packs)}
	defer c.discard()
	defer os.Remove(draft)
	if err := c.writeDraft(db, draft); err != nil {
		return err
	}
	if info, err := os.Stat(current); err != nil {
		return err
	} else if err := os.Chmod(draft, info.Mode()); err != nil {
		return err
	}
	if err := os.Rename(draft, current); err != nil {
		return err
	}
	c.keep()
	// Until the new name is durable, a crash can bring back the old tables.
	if err := atomicfile.SyncDir(db.gate.dir); err != nil {
		return err
	}
	return c.deleteUnused()
}

type compactor struct {
	Compaction
	*repacker
	ctx    context.Context
	from   *Tx
	chunks map[content.ID]bool // of the blobs that are kept
}

func (c *compactor) writeDraft(db *DB, path string) error {
	old, err := openUnlocked(db.gate.dir, reading)
	if err != nil {
		return err
	}
	defer old.close()
	return db.view(old, func(tx *Tx) (err error) {
		if c.from = tx; c.Prepare != nil {
			if err := c.Prepare(tx); err != nil {
				return err
			}
		}
		for table := range Tables {
			if err := c.eachKept(table, func(_, frame []byte) error { return c.mark(frame) }); err != nil {
				return err
			}
		}
		if err := c.repack(c.ctx); err != nil {
			return err
		}
		draft, err := createDatabase(path)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, draft.Close()) }()
		return c.fill(draft)
	})
}

func (c *compactor) eachKept(table Table, visit func(key, frame []byte) error) error {
	if c.from.pending().cleared[table] {
		return nil
	}
	return c.from.scan(table, nil, nil, func(key, frame []byte) error {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		isChunk := table == Blobs && len(key) == len(content.ID{}) && c.chunks[content.ID(key)]
		if isChunk || c.Keep == nil || c.Keep(table, key) {
			return visit(key, frame)
		}
		return nil
	})
}

// mark notes what a kept frame points at.
func (c *compactor) mark(frame []byte) error {
	if frame[0] == tagPacked {
		return c.want(frame)
	}
	if frame[0] != tagChunks {
		return nil
	}
	ids, err := chunkIDs(frame)
	for i := 0; err == nil && i < len(ids); i++ {
		if id := ids[i]; !c.chunks[id] {
			c.chunks[id] = true
			if frame, err = c.from.frame(Blobs, id[:]); frame != nil {
				err = c.mark(frame)
			}
		}
	}
	return err
}

func (c *compactor) fill(draft *database) error {
	own := c.from.pending()
	for table := range Tables {
		if err := c.copyTable(draft, table); err != nil {
			return err
		}
		var err error
		if own.numbers[table], err = c.from.sequence(table); err != nil {
			return err
		}
	}
	if err := draft.Update(func(to *bolt.Tx) error { return own.apply(to, nil) }); err != nil {
		return err
	}
	return errors.Join(draft.withLatest(func(s *snapshot) error { return s.writeWitness(draft.file) }), draft.Sync())
}

func (c *compactor) copyTable(draft *database, table Table) error {
	var step []write
	size := 0
	flush := func() error {
		defer func() { step, size = step[:0], 0 }()
		return draft.Update(func(to *bolt.Tx) error { return putAll(to, step, func(Table) float64 { return 1 }) })
	}
	err := c.eachKept(table, func(key, frame []byte) (err error) {
		if frame[0] == tagPacked {
			if frame, err = c.moved(frame); err != nil {
				return err
			}
		}
		step = append(step, write{table, key, seal(table, key, cloneFrame(frame))})
		if size += len(key) + len(frame) + 2*elementSize; size > copyStep {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// Size returns the bytes in the store's files.
func (db *DB) Size() (int64, error) {
	paths, err := db.packs.list()
	if err != nil {
		return 0, err
	}
	var total int64
	for _, path := range append(paths, filepath.Join(db.gate.dir, databaseFile), filepath.Join(db.gate.dir, draftFile)) {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	return total, nil
}
