package gitremote

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	cacheDir    = "oxy-remote"
	cacheDomain = "oxy/git-remote/cache/v1"
	// slotSize is an entry of the index: a push's offset in the log, and its length.
	slotSize = 12
)

var errDamaged = errors.New("the cache of the vault's pushes is damaged")

// A push is what a fetch needs of an event. Any other event, or a void one, has only its Sequence.
type push struct {
	Sequence uint64         `cbor:"0,keyasint"`
	Signer   identity.KeyID `cbor:"1,keyasint,omitzero"`
	Tips     []git.ID       `cbor:"2,keyasint,omitempty"`
	Needs    []git.ID       `cbor:"3,keyasint,omitempty"`
	After    []uint64       `cbor:"4,keyasint,omitempty"`
	Objects  uint32         `cbor:"5,keyasint,omitempty"`
	Pack     vault.Stream   `cbor:"6,keyasint,omitzero"`
}

// A cache keeps a state, and a log of pushes with an index by sequence number.
// All of it follows from the ledger and has checksums, so it needs neither locks
// nor syncs: processes write the same, and what a crash tears is replayed.
//
// A nil cache keeps nothing.
type cache struct {
	dir        string
	log, index *os.File
}

func openCache(dir string) (_ *cache, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	c := &cache{dir: dir}
	if c.log, err = os.OpenFile(c.path("log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, err
	}
	if c.index, err = os.OpenFile(c.path("index"), os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, errors.Join(err, c.log.Close())
	}
	return c, nil
}

func (c *cache) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cache) close() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.log.Close(), c.index.Close())
}

func (c *cache) discard() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.close(), os.RemoveAll(c.dir))
}

func withChecksum[T any](v *T) []byte {
	data := codec.Encode(v)
	sum := codec.Sum(cacheDomain, data)
	return append(data, sum[:]...)
}

func decodeChecked[T any](data []byte, v *T) bool {
	end := len(data) - sha256.Size
	if end < 0 {
		return false
	}
	sum := codec.Sum(cacheDomain, data[:end])
	return bytes.Equal(sum[:], data[end:]) && codec.Decode(data[:end], v) == nil
}

// load returns the saved state, or else the one before the first event.
func (c *cache) load() *state {
	s := newState()
	if c == nil {
		return s
	}
	if data, err := os.ReadFile(c.path("state")); err != nil || !decodeChecked(data, s) || s.Version != signed.Version {
		return newState()
	}
	for name := range s.Refs {
		countBelow(s.below, name, 1)
	}
	return s
}

func (c *cache) save(s *state) error {
	if c == nil {
		return nil
	}
	temp := c.path("new-" + rand.Text())
	err := os.WriteFile(temp, withChecksum(s), 0o666)
	if err == nil {
		err = os.Rename(temp, c.path("state"))
	}
	if err != nil {
		_ = os.Remove(temp) // it may not have been made
	}
	return err
}

func (c *cache) add(p *push) error {
	if c == nil {
		return nil
	}
	data := withChecksum(p)
	if _, err := c.log.Write(data); err != nil {
		return err
	}
	end, err := c.log.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	slot := binary.BigEndian.AppendUint64(nil, uint64(end)-uint64(len(data)))
	_, err = c.index.WriteAt(binary.BigEndian.AppendUint32(slot, uint32(len(data))), int64(p.Sequence)*slotSize)
	return err
}

func (c *cache) push(sequence uint64) (*push, error) {
	var slot [slotSize]byte
	if _, err := c.index.ReadAt(slot[:], int64(sequence)*slotSize); err != nil {
		return nil, errors.Join(errDamaged, err)
	}
	size := binary.BigEndian.Uint32(slot[8:])
	if size > 2*maxRecord {
		return nil, errDamaged
	}
	data, p := make([]byte, size), new(push)
	_, err := c.log.ReadAt(data, int64(binary.BigEndian.Uint64(slot[:])))
	if err != nil || !decodeChecked(data, p) || p.Sequence != sequence {
		return nil, errors.Join(errDamaged, err)
	}
	return p, nil
}

// walk visits pushes, each once. The visitor says whether to go on to those that one builds on.
func (c *cache) walk(from []uint64, visit func(*push) (bool, error)) error {
	seen := map[uint64]bool{}
	for todo := from; len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		p, err := c.push(todo[0])
		if err != nil {
			return err
		}
		if deeper, err := visit(p); err != nil {
			return err
		} else if deeper {
			todo = append(todo, p.After...)
		}
	}
	return nil
}
