package hub

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// A page ends after this many events, or once it has two and this many bytes.
const (
	pageEvents = 1024
	pageBytes  = 2 << 20
)

// An edge has the roots of a Merkle tree's complete subtrees, largest first.
type edge []tlog.Hash

// push adds leaf number n, counted from 1, and returns the subtrees that it completes, by level.
func (e *edge) push(n uint64, leaf tlog.Hash) []tlog.Hash {
	completed := []tlog.Hash{leaf}
	for range bits.TrailingZeros64(n) {
		last := len(*e) - 1
		leaf, *e = tlog.NodeHash((*e)[last], leaf), (*e)[:last]
		completed = append(completed, leaf)
	}
	*e = append(*e, leaf)
	return completed
}

func (e edge) root() tlog.Hash {
	root := e[len(e)-1]
	for _, left := range slices.Backward(e[:len(e)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// eventHashes are stored for each event, and say where it is.
type eventHashes struct {
	Before    identity.ID `cbor:"1,keyasint"`
	Completed []tlog.Hash `cbor:"2,keyasint"`
	Size      int         `cbor:"3,keyasint"`
	LogSize   int64       `cbor:"4,keyasint"`
}

var errDamaged = errors.New("the database lacks part of a ledger")

func loadHashes(r kv.Reader, keys repoKeys, numbers ...uint64) ([]*eventHashes, error) {
	names := make([]string, len(numbers))
	for i, n := range numbers {
		names[i] = keys.hashes(n)
	}
	if _, err := r.GetMany(names); err != nil {
		return nil, err
	}
	rows := make([]*eventHashes, len(names))
	for i, name := range names {
		row, err := load[eventHashes](r, name)
		if err != nil {
			return nil, err
		} else if rows[i] = row; row == nil {
			return nil, fmt.Errorf("%w: event %d", errDamaged, numbers[i])
		}
	}
	return rows, nil
}

// proveEvent returns the proof of a page that ends with an event.
func proveEvent(r kv.Reader, keys repoKeys, head wire.Head, last uint64) ([]tlog.Hash, error) {
	if last == head.Sequence {
		return nil, nil
	}
	return tlog.ProveRecord(int64(head.Sequence), int64(last-1), tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		levels, numbers := make([]int, len(indexes)), make([]uint64, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			levels[i], numbers[i] = level, uint64(n+1)<<level
		}
		rows, err := loadHashes(r, keys, numbers...)
		hashes := make([]tlog.Hash, len(rows))
		for i, row := range rows {
			hashes[i] = row.Completed[levels[i]]
		}
		return hashes, err
	}))
}

func (c *call) events(in wire.Range) (page wire.Page, err error) {
	if in.From == 0 || in.Limit < 1 {
		return page, fail(wire.Invalid, "events are numbered from 1, and a page has room for at least one")
	}
	keys := c.repo.keys()
	err = c.proveHead(func(r kv.Reader, head wire.Head) error {
		var numbers []uint64
		for n := in.From; n <= head.Sequence && len(numbers) < min(in.Limit, pageEvents); n++ {
			numbers = append(numbers, n)
		}
		rows, err := loadHashes(r, keys, numbers...)
		if len(rows) == 0 || err != nil {
			return err
		}
		var names []string
		for i, size := 0, 0; i < len(rows) && (i < 2 || size+rows[i].Size <= pageBytes); i++ {
			names, size = append(names, eventKey(rows[i].LogSize)), size+rows[i].Size
		}
		if page.Events, err = r.GetMany(names); err != nil {
			return err
		}
		page.Before = rows[0].Before
		page.Proof, err = proveEvent(r, keys, head, numbers[len(names)-1])
		return err
	})
	return page, err
}

func (c *call) append(in wire.Entry) (wire.Page, error) {
	switch next := c.repo.Head.Sequence + 1; {
	case in.Sequence == 0 || in.Sequence > next:
		return wire.Page{}, fail(wire.Invalid, "the next event is number %d, not %d", next, in.Sequence)
	case in.Sequence < next:
		return c.acknowledgeIfSame(in)
	}
	at, err := c.repo.atHead()
	if err != nil {
		return wire.Page{}, err
	}
	after, header, err := c.judge(at, in.Event)
	if err == nil {
		err = c.judgeContent(header, in.Event)
	}
	if errors.Is(err, vault.ErrBehind) {
		return c.acknowledgeOvertaken(in)
	} else if err != nil {
		return wire.Page{}, err
	}
	overtaken := false
	err = c.update(func(w kv.Writer) error {
		if overtaken = c.repo.Head.Sequence >= in.Sequence; overtaken {
			return nil
		}
		return c.extend(w, after, header, in.Event)
	})
	if err != nil {
		return wire.Page{}, err
	} else if overtaken {
		return c.acknowledgeIfSame(in)
	}
	c.verifiers.Add(c.Vault, cachedVerifier{after, c.repo.Keyring})
	c.tellReader()
	return c.acknowledge(in)
}

// extend stores an event that judge has passed.
func (c *call) extend(w kv.Writer, after vault.Verifier, header vault.Header, event []byte) error {
	p := c.repo
	if err := c.charge(w, p, int64(len(event)), c.overdraft(false)); err != nil {
		return err
	}
	if err := c.nameChunks(w, header.Chunks); err != nil {
		return err
	}
	if editsKeyring(header.Kind) {
		p.Keyring = header.ID
		w.Put(p.keys().keyring(), after.Pin().Keyring)
		if err := c.relist(w, p.verifier.Keyring(), after.Keyring(), header.Kind); err != nil {
			return err
		}
		if err := c.followKeyring(w, after.Keyring()); err != nil {
			return err
		}
	}
	hashes := eventHashes{Before: p.Head.Link, Size: len(event)}
	p.Head.Sequence, p.Head.Link, p.Event = header.Sequence, wire.Link(p.Head.Link, event), header.ID
	hashes.Completed = p.Edge.push(header.Sequence, tlog.RecordHash(p.Head.Link[:]))
	p.Head.Root = p.Edge.root()
	c.object = strconv.FormatUint(header.Sequence, 10)
	if err := c.record(w, p, ""); err != nil {
		return err
	}
	hashes.LogSize = p.LogSize
	w.Put(eventKey(p.LogSize), event)
	store(w, p.keys().hashes(header.Sequence), &hashes)
	return nil
}

// acknowledgeOvertaken is acknowledgeIfSame for a call that has yet to see the head that overtook it.
func (c *call) acknowledgeOvertaken(in wire.Entry) (wire.Page, error) {
	if err := c.DB.View(c.ctx, c.admit); err != nil {
		return wire.Page{}, err
	}
	return c.acknowledgeIfSame(in)
}

// acknowledgeIfSame answers an append whose number is taken.
func (c *call) acknowledgeIfSame(in wire.Entry) (wire.Page, error) {
	err := c.DB.View(c.ctx, func(r kv.Reader) error {
		rows, err := loadHashes(r, c.repo.keys(), in.Sequence)
		if err != nil {
			return err
		}
		stored, err := r.Get(eventKey(rows[0].LogSize))
		if err == nil && !bytes.Equal(stored, in.Event) {
			err = fail(wire.Behind, "the ledger has another event %d", in.Sequence)
		}
		return err
	})
	if err != nil {
		return wire.Page{}, err
	}
	return c.acknowledge(in)
}

func (c *call) acknowledge(in wire.Entry) (page wire.Page, err error) {
	err = c.proveHead(func(r kv.Reader, head wire.Head) error {
		rows, err := loadHashes(r, c.repo.keys(), in.Sequence)
		if err != nil {
			return err
		}
		page.Before = rows[0].Before
		page.Proof, err = proveEvent(r, c.repo.keys(), head, in.Sequence)
		return err
	})
	return page, err
}
