package translog

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// ErrNotPublished is returned until a [Publisher] has stored a first checkpoint.
var ErrNotPublished = errors.New("the transparency log has no cosigned checkpoint yet")

// published is the latest cosigned checkpoint, and the head that it signs.
type published struct {
	Format     uint   `cbor:"0,keyasint"`
	Checkpoint []byte `cbor:"1,keyasint"`
	Head       head   `cbor:"2,keyasint"`
	Witnessed  int64  `cbor:"3,keyasint"` // the oldest cosignature's Unix time
	Pruned     int64  `cbor:"4,keyasint"` // how many tiles' replaced records are deleted
}

const publishedKey = "log/published"

func (l *Log) published(r kv.Reader) (*published, error) {
	p := new(published)
	found, err := stored.Load(r, publishedKey, p)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, ErrNotPublished
	}
	return p, p.Head.belongsTo(l.key.Name())
}

// Prove returns a bundle for [transparency.Trust.Verify], as of the latest
// cosigned checkpoint. It holds the subjects' states, so the caller decides
// who may ask. Sizes are those of the client's pin.
func (l *Log) Prove(r kv.Reader, sizes []int64, subjects ...transparency.Subject) ([]byte, error) {
	if len(sizes) > wire.MaxSizes || len(subjects) > wire.MaxSubjects {
		return nil, fmt.Errorf("%w: the limits are %d pinned sizes and %d subjects", ErrBadRequest, wire.MaxSizes, wire.MaxSubjects)
	}
	p, err := l.published(r)
	if err != nil {
		return nil, err
	}
	log, states := tree{&p.Head, r, l.tiles}, trie{r: r, cache: l.records}
	bundle := wire.Bundle{Format: wire.Format, Checkpoint: p.Checkpoint}
	for _, size := range sizes {
		if size < 1 {
			return nil, fmt.Errorf("%w: a pinned size is %d", ErrBadRequest, size)
		}
		if size > log.Size {
			continue // the checkpoint will show the client that the log went back
		}
		prefix, err := log.prefix(size, log.Size)
		if err != nil {
			return nil, err
		}
		bundle.Prefixes = append(bundle.Prefixes, prefix)
	}
	if bundle.Latest, err = log.inclusion(log.Size); err != nil {
		return nil, err
	}
	for _, subject := range subjects {
		b := l.blind(subject)
		found, err := states.find(log.head, b.position)
		if err != nil {
			return nil, err
		}
		opening := wire.Opening{Blinding: b.proof, Path: found.Path}
		if found.Entry(b.position).Version > 0 {
			opening.Salt, opening.State = &found.end.Salt, found.end.State
		}
		bundle.Openings = append(bundle.Openings, opening)
	}
	return codec.Encode(&bundle), nil
}

// Leaves returns a page for [Mirror.Extend]: up to 4,096 leaves that follow the
// first from, and the proof that they are in the log at a cosigned size.
func (l *Log) Leaves(r kv.Reader, from, size int64) ([]byte, error) {
	p, err := l.published(r)
	if err != nil {
		return nil, err
	}
	if from < 0 || from >= size || size > p.Head.Size {
		return nil, fmt.Errorf("%w: leaves %d to %d are not among the %d that are cosigned", ErrBadRequest, from, size, p.Head.Size)
	}
	end := min(size, from+wire.MaxLeaves)
	// A monitor reads each tile once, and would only empty the cache.
	leaves, err := tree{head: &p.Head, r: r}.leaves(from, end)
	if err != nil {
		return nil, err
	}
	prefix, err := tree{&p.Head, r, l.tiles}.prefix(end, size)
	if err != nil {
		return nil, err
	}
	return codec.Encode(&wire.Page{Format: wire.Format, Leaves: leaves, Proof: prefix.Proof}), nil
}
