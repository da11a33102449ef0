// Package change is the stored form of a change: who made it, and its edits
// to each file. docs/merge-model.md describes the bytes.
package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

// Domain separates a change's ID and signature from those of other objects.
const Domain = "oxy/change/v1"

const version = 1

// A Change is a set of edits. It has no parent and no snapshot.
type Change struct {
	Author  identity.KeyID
	Time    int64 // Unix milliseconds, as the signer claims
	Message string
	Edits   []Edit
	Folds   []ID
	Origin  *Origin // set when it was made from a git commit

	// Decode and Bind fill these in.
	ID     ID
	Signer identity.KeyID
	Deps   []ID // every change that the edits refer to, in ID order

	// own says that this process made the change, and so the blobs that it names.
	own bool
}

// body is what is signed. Field 9, "extra", is reserved and must be empty;
// empty fields are left out, so a canonical body never has it.
type body struct {
	Version uint           `cbor:"0,keyasint"`
	Author  identity.KeyID `cbor:"1,keyasint"`
	Time    int64          `cbor:"2,keyasint"`
	Message string         `cbor:"3,keyasint,omitempty"`
	Deps    []ID           `cbor:"4,keyasint,omitempty"`
	Edits   []edit[uint32] `cbor:"5,keyasint,omitempty"`
	Folds   []ID           `cbor:"6,keyasint,omitempty"`
	Origin  *Origin        `cbor:"7,keyasint,omitempty"`
}

// Body returns the bytes to sign.
func (c *Change) Body() ([]byte, error) {
	b := body{Version: version, Author: c.Author, Time: c.Time, Message: c.Message, Folds: c.Folds, Origin: c.Origin}
	b.Deps, b.Edits = pack(c.ID, c.Edits)
	if err := b.check(); err != nil {
		return nil, err
	}
	data := codec.Encode(&b)
	if len(data) > maxBody {
		return nil, invalid("it takes %d bytes, and the limit is %d: commit fewer files at once", len(data), maxBody)
	}
	c.Deps = b.Deps
	return data, nil
}

// Bind gives a new change its ID, and points its references to itself at that ID.
func (c *Change) Bind(id ID, signer identity.KeyID) {
	for i := range c.Edits {
		c.Edits[i] = mapEdit(&c.Edits[i], func(r ID) ID {
			if r == c.ID {
				return id
			}
			return r
		})
	}
	c.ID, c.Signer, c.own = id, signer, true
}

// Decode parses a body, and refuses one that is not canonical or not well
// formed. Whether its references exist is for the gap graph to say. The hunks
// share their text with data, which must never change.
func Decode(id ID, signer identity.KeyID, data []byte) (*Change, error) {
	if len(data) > maxBody {
		return nil, invalid("it is larger than %d bytes", maxBody)
	}
	if err := codec.CheckVersion("a change", data, version); errors.Is(err, codec.ErrMalformed) {
		return nil, invalid("%w", err)
	} else if err != nil {
		return nil, err
	}
	b, err := readBody(data)
	if err != nil {
		return nil, invalid("%w", err)
	}
	if err := b.check(); err != nil {
		return nil, err
	}
	edits, err := unpack(id, b.Deps, b.Edits)
	if err != nil {
		return nil, err
	}
	return &Change{
		Author: b.Author, Time: b.Time, Message: b.Message, Edits: edits, Folds: b.Folds, Origin: b.Origin,
		ID: id, Signer: signer, Deps: b.Deps,
	}, nil
}

// Resolves reports whether the change settles any clash.
func (c *Change) Resolves() bool {
	for i := range c.Edits {
		e := &c.Edits[i]
		if e.Into != nil || e.Path != nil && len(e.Path.Replaces) > 1 || e.Mode != nil && len(e.Mode.Replaces) > 1 {
			return true
		}
		for j := range e.Hunks {
			if e.Hunks[j].IsResolution() {
				return true
			}
		}
	}
	return false
}

// SettlesOnly reports whether the change does nothing but settle what others left open.
func (c *Change) SettlesOnly() bool {
	joins := slices.ContainsFunc(c.Edits, func(e Edit) bool { return e.Into != nil })
	return joins || len(c.Edits) > 0 && !slices.ContainsFunc(c.Edits, func(e Edit) bool {
		return e.Path != nil || e.Mode != nil || slices.ContainsFunc(e.Hunks, func(h Hunk) bool { return !h.IsResolution() })
	})
}

// Blobs lists the content that is stored beside the change, with the hunk that holds each.
func (c *Change) Blobs(yield func(*Blob, *Hunk) bool) {
	for i := range c.Edits {
		for j := range c.Edits[i].Hunks {
			if h := &c.Edits[i].Hunks[j]; h.Blob != nil && !yield(h.Blob, h) {
				return
			}
		}
	}
}

// CheckBlobs refuses a received change whose text blobs are not as its hunks describe them, and any with an impossible link.
func (c *Change) CheckBlobs(ctx context.Context, load func(*Blob) (string, error)) error {
	var hunks []*Hunk
	for _, h := range c.Blobs {
		if !h.IsOpaque() && !c.own || h.Blob.Kind == Symlink {
			hunks = append(hunks, h)
		}
	}
	return parallel.For(ctx, len(hunks), func(i int) error {
		h := hunks[i]
		text, err := load(h.Blob)
		if err == nil && h.IsOpaque() {
			// No system can make such a link, so a checkout of it would never finish.
			if len(text) >= content.MaxPath || strings.IndexByte(text, 0) >= 0 {
				err = fmt.Errorf("%w %s: a link's target has a zero byte, or more than %d bytes", ErrInvalid, c.ID, content.MaxPath-1)
			}
		} else if err == nil && (int64(len(text)) != h.Blob.Size || CheckText(text, h.Atoms) != nil) {
			err = fmt.Errorf("%w %s: content %s is not the text that it claims", ErrInvalid, c.ID, h.Blob.ID)
		}
		return err
	})
}

// pack replaces IDs with numbers into a sorted table.
func pack(self ID, edits []Edit) ([]ID, []edit[uint32]) {
	numbers := map[ID]uint32{}
	for i := range edits {
		edits[i].Refs(func(id ID) { numbers[id] = 0 })
	}
	delete(numbers, self)
	deps := slices.SortedFunc(maps.Keys(numbers), ID.Compare)
	for i, id := range deps {
		numbers[id] = uint32(i + 1)
	}
	packed := make([]edit[uint32], len(edits))
	for i := range edits {
		packed[i] = mapEdit(&edits[i], func(id ID) uint32 { return numbers[id] })
	}
	return deps, packed
}

// unpack is the inverse of pack. The table must hold exactly what is referred to.
func unpack(self ID, deps []ID, packed []edit[uint32]) ([]Edit, error) {
	used := make([]bool, len(deps))
	var err error
	lookup := func(n uint32) ID {
		if n == 0 {
			return self
		}
		if uint64(n) > uint64(len(deps)) {
			err = invalid("it refers to dependency %d of %d", n, len(deps))
			return self
		}
		used[n-1] = true
		return deps[n-1]
	}
	edits := make([]Edit, len(packed))
	for i := range packed {
		edits[i] = mapEdit(&packed[i], lookup)
	}
	if err == nil && slices.Contains(used, false) {
		err = invalid("it lists a dependency that no edit refers to")
	}
	return edits, err
}
