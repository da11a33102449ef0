package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// A chunk's row is written after its blob, and deleted before it. Each upload
// has a blob of its own, so a slow deletion cannot take a later upload's.
type chunk struct {
	Upload string `cbor:"1,keyasint"`
	// Named is set once an event names it. It then stays for ever.
	Named bool  `cbor:"2,keyasint,omitempty"`
	Size  int64 `cbor:"3,keyasint"`
}

func (c *call) blobName(name identity.ID, row *chunk) string {
	return c.Vault.String() + "-" + name.String() + "-" + row.Upload
}

func (c *call) findChunk(name identity.ID) (row *chunk, err error) {
	err = c.DB.View(c.ctx, func(r kv.Reader) error {
		row, err = load[chunk](r, c.repo.keys().chunk(name))
		return err
	})
	return row, err
}

// dropBlob may fail: a blob without a row only takes room.
func (c *call) dropBlob(name identity.ID, row *chunk) {
	if err := c.Blobs.Delete(context.WithoutCancel(c.ctx), c.blobName(name, row)); err != nil {
		c.Logger.Warn("cannot delete a blob", "blob", c.blobName(name, row), "error", err)
	}
}

func (c *call) checkWrites() error {
	if c.member.Role == vault.RoleReader {
		return fail(wire.Refused, "key %s has the role %s, which writes nothing", c.key.Short(), c.member.Role)
	}
	return nil
}

func (c *call) putChunk(data []byte) (none wire.None, _ error) {
	if len(data) > vault.MaxChunk {
		return none, fail(wire.TooLarge, "a chunk has at most %d bytes", vault.MaxChunk)
	}
	if err := c.checkWrites(); err != nil {
		return none, err
	}
	name := vault.ChunkName(data)
	stored, err := c.findChunk(name)
	if err == nil && stored == nil {
		err = c.upload(name, data)
	} else if err == nil {
		err = c.repair(name, stored, data)
	}
	if err != nil {
		return none, err
	}
	return none, c.proveHead(nil)
}

// repair puts back a blob that is gone, as after a restore. Otherwise an event could name bytes that the hub lacks.
func (c *call) repair(name identity.ID, row *chunk, data []byte) error {
	if there, err := c.Blobs.Has(c.ctx, c.blobName(name, row)); there || err != nil {
		return err
	}
	return c.Blobs.Put(c.ctx, c.blobName(name, row), data)
}

func (c *call) upload(name identity.ID, data []byte) error {
	row := &chunk{Upload: strings.ToLower(rand.Text()), Size: int64(len(data))}
	if err := c.Blobs.Put(c.ctx, c.blobName(name, row), data); err != nil {
		return err
	}
	written := false
	err := c.update(func(w kv.Writer) error {
		if rival, err := w.Get(c.repo.keys().chunk(name)); rival != nil || err != nil {
			return err
		}
		if err := c.charge(w, c.repo, row.Size+rowBytes, 0); err != nil {
			return err
		}
		written = true
		store(w, c.repo.keys().chunk(name), row)
		store(w, c.repo.keys().head(), c.repo)
		return nil
	})
	// After a failed commit the row may be there all the same, so its blob stays.
	if !written {
		c.dropBlob(name, row)
	}
	return err
}

func (c *call) getChunk(name identity.ID) ([]byte, error) {
	absent := fail(wire.NoChunk, "there is no chunk %s", name.Short())
	row, err := c.findChunk(name)
	if err != nil {
		return nil, err
	} else if row == nil {
		return nil, absent
	}
	if err := c.answer.wait(c, row.Size); err != nil {
		return nil, err
	}
	data, err := c.Blobs.Get(c.ctx, c.blobName(name, row))
	if errors.Is(err, blob.ErrNotFound) {
		c.Logger.Warn("a chunk's blob is gone", "blob", c.blobName(name, row))
		return nil, absent
	} else if err != nil {
		return nil, err
	}
	return data, c.proveHead(nil)
}

func (c *call) hasChunk(name identity.ID) (bool, error) {
	row, err := c.findChunk(name)
	there := false
	if row != nil && err == nil {
		there, err = c.Blobs.Has(c.ctx, c.blobName(name, row))
	}
	if err != nil {
		return false, err
	}
	return there, c.proveHead(nil)
}

const pageChunks = 4096

func (c *call) listChunks(after identity.ID) (chunks []vault.StoredChunk, _ error) {
	keys := c.repo.keys()
	err := c.proveHead(func(r kv.Reader, _ wire.Head) error {
		rows, err := r.Scan(kv.Range{Prefix: keys.chunks(), From: keys.chunk(after) + "\x00", Limit: pageChunks})
		for _, entry := range rows {
			name, row, err := parseChunk(entry)
			if err != nil {
				return err
			}
			chunks = append(chunks, vault.StoredChunk{Name: name, Size: row.Size})
		}
		return err
	})
	return chunks, err
}

func parseChunk(entry kv.Entry) (name identity.ID, row *chunk, _ error) {
	copy(name[:], entry.Key[len(entry.Key)-len(name):])
	row = new(chunk)
	return name, row, codec.DecodeStored("the hub's database", entry.Value, row)
}

func (c *call) deleteChunk(name identity.ID) (none wire.None, _ error) {
	c.object = name.String()
	var deleted *chunk
	err := c.update(func(w kv.Writer) error {
		if repeated, err := c.repeated(w); repeated || err != nil {
			return err
		}
		row, err := load[chunk](w, c.repo.keys().chunk(name))
		switch {
		case !c.member.Role.Writes():
			return fail(wire.Refused, "only a writer or an admin deletes chunks, and key %s has the role %s", c.key.Short(), c.member.Role)
		case row == nil || err != nil:
			return err
		case row.Named:
			return fail(wire.Refused, "an event names chunk %s, so it cannot be deleted", name.Short())
		}
		if err := c.charge(w, c.repo, -row.Size-rowBytes, 0); err != nil {
			return err
		}
		deleted = row
		w.Delete(c.repo.keys().chunk(name))
		return c.record(w, c.repo, "")
	})
	if err != nil {
		return none, err
	}
	if deleted != nil {
		c.dropBlob(name, deleted)
	}
	return none, c.proveHead(nil)
}

// nameChunks checks that an event's chunks are here, and keeps them.
func (c *call) nameChunks(w kv.Writer, names []identity.ID) error {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = c.repo.keys().chunk(name)
	}
	if _, err := w.GetMany(keys); err != nil {
		return err
	}
	for i, key := range keys {
		row, err := load[chunk](w, key)
		switch {
		case err != nil:
			return err
		case row == nil:
			return fail(wire.Invalid, "the event names chunk %s, which has not been uploaded: push again", names[i].Short())
		case !row.Named:
			row.Named = true
			store(w, key, row)
		}
	}
	return nil
}
