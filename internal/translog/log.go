// Package translog is the hub's side of a transparency log. A [Log] appends
// changes and proves states, a [Publisher] has it cosigned, and a [Mirror] is
// a monitor's copy. docs/transparency.md describes them.
package translog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/mod/sumdb/note"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/vrf"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A cached record takes about 2 KB, besides its state.
const (
	cachedRecords   = 1 << 15
	cachedBlindings = 1 << 15
	cachedTiles     = 1 << 11
)

// ErrBadRequest marks a request that is outside the log's limits.
var ErrBadRequest = errors.New("bad request to the transparency log")

// A Log holds a log's keys and caches; all of its state is in the caller's
// storage. It is safe for concurrent use, with one storage only.
type Log struct {
	key       *wire.LogKey
	signer    note.Signer
	blinder   *vrf.PrivateKey
	records   *lru.Cache[int64, *record]
	blindings *lru.Cache[wire.Hash, blinding]
	tiles     *lru.Cache[tileID, *tile]
}

// New derives a log's keys from a secret seed. The name is for people, such
// as the hub's host name. Neither can change later.
func New(name string, seed [32]byte) (*Log, error) {
	if seed == [32]byte{} {
		return nil, errors.New("the log needs a random seed")
	}
	l := &Log{
		blinder:   vrf.NewPrivateKey(codec.Sum("oxy/log/blinding-key/v1", seed[:])),
		records:   newCache[int64, *record](cachedRecords),
		blindings: newCache[wire.Hash, blinding](cachedBlindings),
		tiles:     newCache[tileID, *tile](cachedTiles),
	}
	origin, err := wire.Origin(name, &l.blinder.PublicKey)
	if err != nil {
		return nil, err
	}
	private, public, err := wire.NewKeyPair(origin, codec.Sum("oxy/log/signing-key/v1", seed[:]))
	if err != nil {
		return nil, err
	}
	if l.signer, err = note.NewSigner(private); err != nil {
		return nil, err
	}
	if l.key, err = wire.ParseLogKey(public); err != nil {
		return nil, err
	}
	return l, nil
}

// Key returns the public key that clients and witnesses need.
func (l *Log) Key() string { return l.key.String() }

// A Change is a subject's new state.
type Change struct {
	Subject transparency.Subject
	State   []byte // at most transparency.MaxState bytes
}

// Append adds a leaf for each change, and returns the log's new size. After an
// error the caller must roll back.
func (l *Log) Append(tx kv.Writer, changes ...Change) (int64, error) {
	for _, change := range changes {
		if len(change.State) > wire.MaxState {
			return 0, fmt.Errorf("%w: a state has %d bytes, and the limit is %d", ErrBadRequest, len(change.State), wire.MaxState)
		}
	}
	h, err := loadHead(tx, l.key.Name())
	if err != nil {
		return 0, err
	}
	t := trie{r: tx, cache: l.records}
	for _, change := range changes {
		at := l.blind(change.Subject).position
		p, err := t.find(h, at)
		if err != nil {
			return 0, err
		}
		var salt [32]byte
		rand.Read(salt[:])
		entry := wire.Entry{Position: at, Version: p.Entry(at).Version + 1, Commitment: wire.Commit(salt, change.State)}
		r, replaced := t.put(h, p, entry)
		r.Salt, r.State = salt, slices.Clone(change.State)
		h.push(tx, codec.Encode(&wire.Leaf{Format: wire.Format, Entry: entry, MapRoot: h.MapRoot}), replaced)
	}
	t.flush(tx, h)
	return h.Size, nil
}

// Size returns the number of changes appended, cosigned or not.
func (l *Log) Size(r kv.Reader) (int64, error) {
	h, err := loadHead(r, l.key.Name())
	if err != nil {
		return 0, err
	}
	return h.Size, nil
}

// Prepare does the costly part of a first Append or Prove for a subject, so
// that it need not happen inside a transaction. It is optional.
func (l *Log) Prepare(subjects ...transparency.Subject) {
	for _, subject := range subjects {
		l.blind(subject)
	}
}

type blinding struct {
	position wire.Position
	proof    []byte
}

func (l *Log) blind(subject transparency.Subject) blinding {
	input := wire.BlindingInput(subject.Kind, subject.Name)
	b, ok := l.blindings.Get(input)
	if !ok {
		output, proof := l.blinder.Prove(input[:])
		b = blinding{wire.Position(output[:]), proof}
		l.blindings.Add(input, b)
	}
	return b
}
