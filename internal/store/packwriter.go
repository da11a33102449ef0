package store

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/lock"
)

// syncStep is how much may be written before syncing starts in the background.
const syncStep = 2 << 20

// A packWriter appends frames to a new pack. No table names the pack until it
// is synced; until one does, its lock keeps Compact from deleting it.
type packWriter struct {
	name   packName
	file   *os.File
	lock   *lock.Lock
	buffer *bufio.Writer
	size   int64

	syncing chan error // holds a result whenever no sync is under way
	synced  int64      // the size when the last sync started
}

func (p *packs) create(origin byte) (*packWriter, error) {
	for {
		w := &packWriter{name: packName{origin}, size: int64(len(packHeader)), syncing: make(chan error, 1)}
		w.syncing <- nil
		rand.Read(w.name[1:])
		var err error
		if w.file, err = os.OpenFile(p.path(w.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return nil, err
		}
		claimed, err := w.claim()
		if claimed {
			w.buffer = bufio.NewWriterSize(w.file, 256<<10)
			return w, nil
		}
		if w.discard(); err != nil {
			return nil, err
		}
	}
}

// claim locks the new file, and reports false if Compact took it for an orphan first.
func (w *packWriter) claim() (bool, error) {
	// On Windows the lock would forbid this write.
	_, err := w.file.WriteString(packHeader)
	if err != nil {
		return false, err
	}
	if w.lock, err = lock.Try(w.file.Name(), lock.Exclusive); w.lock == nil {
		return false, err
	}
	// Locking makes the file again if it was deleted, but then it is empty.
	info, err := os.Stat(w.file.Name())
	return err == nil && info.Size() > 0, err
}

// add writes a frame, and returns the frame that points at it.
func (w *packWriter) add(frame []byte) ([]byte, error) {
	if len(frame) > maxFrame {
		return nil, fmt.Errorf("a value of %d bytes is too large to store", len(frame))
	}
	at := place{w.name, w.size, uint32(len(frame)), crc32.ChecksumIEEE(frame)}
	w.size += int64(len(frame))
	_, err := w.buffer.Write(frame)
	if w.size-w.synced >= syncStep {
		w.syncAhead()
	}
	return at.frame(), err
}

// syncAhead lets the disk work while the pack is still being written. A
// failure is kept for finish, because the system reports it only once.
func (w *packWriter) syncAhead() {
	select {
	case earlier := <-w.syncing:
		w.synced = w.size
		go func() { w.syncing <- errors.Join(earlier, w.file.Sync()) }()
	default:
	}
}

// finish makes the pack durable.
func (w *packWriter) finish() error {
	if err := errors.Join(w.buffer.Flush(), <-w.syncing); err != nil {
		return err
	}
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(w.file.Name()))
}

// keep lets go of a finished pack, which the tables may now name.
func (w *packWriter) keep() { w.lock.Release() }

func (w *packWriter) discard() {
	// What is left behind is only wasted space: nothing names it.
	_ = w.file.Close()
	w.lock.Release()
	_ = os.Remove(w.file.Name())
}
