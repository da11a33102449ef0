package oxygen

import (
	"io"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/policy"
)

// A packedBlob goes as its bytes or, if it has parts, as the list of them.
type packedBlob struct {
	id    content.ID
	size  int64
	parts []content.ID
}

// carry packs the changes that a step's state has beyond the bookmark's head in the ledger.
func (p *parcel) carry(s *transfer.Step, state history.StateID) error {
	if s.Pointer != nil {
		return p.carryFor(s.Pointer.Bookmark, state)
	}
	move, err := policy.ParseMove(s.Move.Envelope.Body)
	if err != nil {
		return withKind(ErrUnverified, err)
	}
	return p.carryFor(move.Bookmark, state)
}

func (p *parcel) carryFor(bookmark string, state history.StateID) error {
	head, err := p.head(bookmark)
	if err != nil {
		return err
	}
	added, err := p.Beyond(state, head.State)
	if err != nil {
		return err
	}
	visited, err := p.landedIn(p.remote.Ledger)
	if err != nil {
		return err
	}
	visited.InPlaceUnion(&p.carried)
	var lacking []history.Number
	var visit func(numbers []history.Number) error
	visit = func(numbers []history.Number) error {
		for _, n := range numbers {
			if visited.Test(uint(n)) {
				continue
			}
			visited.Set(uint(n))
			header, err := p.History.Header(n)
			if err != nil {
				return err
			}
			if held, err := p.has(changeTable, header.ID[:]); err != nil {
				return err
			} else if held {
				continue
			}
			if err := visit(slices.Sorted(slices.Values(slices.Concat(header.Deps, header.Folds)))); err != nil {
				return err
			}
			lacking = append(lacking, n)
		}
		return nil
	}
	if err := visit(added); err != nil {
		return err
	}
	j, err := p.newJudge()
	const atOnce = 1024
	for numbers := range slices.Chunk(lacking, atOnce) {
		if err == nil {
			err = p.carryAll(j, numbers)
		}
	}
	return err
}

// carryAll checks the changes' signatures too, while they are parsed.
func (p *parcel) carryAll(j *judge, numbers []history.Number) error {
	changes, err := p.Changes(numbers)
	for i := 0; i < len(changes) && err == nil; i++ {
		err = p.carryOne(changes[i])
	}
	if err != nil {
		return err
	}
	verdicts := make([]*verdict, len(changes))
	err = parallel.For(p.ctx, len(changes), func(i int) (err error) {
		verdicts[i], err = j.checkParsed(changes[i])
		return err
	})
	for i, n := range numbers {
		p.checked[n] = verdicts[i]
	}
	return err
}

func (p *parcel) carryOne(c *history.Change) error {
	for blob := range c.Blobs {
		if err := p.carryBlob(blob.ID, blob.Size); err != nil {
			return err
		}
	}
	p.changes = append(p.changes, c.Number)
	return p.addChange(c, arrival{Seen: p.seen(c.Header.Seen), Hearsay: !p.vouches()})
}

// carryBlob packs a large blob as the chunks that the store keeps it in, so that an edit sends only those that it touches.
func (p *parcel) carryBlob(id content.ID, size int64) (err error) {
	const small = 1 << 20
	if held, err := p.has(blobTable, id[:]); held || err != nil {
		return err
	}
	var parts []content.ID
	if size > small {
		if parts, err = p.Batch.Chunks(id); err != nil {
			return err
		}
	}
	if len(parts) < 2 {
		p.addBlob(id, size)
		p.blobs = append(p.blobs, packedBlob{id: id, size: size})
		return nil
	}
	sizes := make([]byteCount, len(parts))
	err = parallel.For(p.ctx, len(parts), func(i int) error {
		if held, err := p.has(blobTable, parts[i][:]); held || err != nil {
			return err
		}
		return p.WriteBlob(&sizes[i], parts[i])
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = p.carryBlob(parts[i], int64(sizes[i]))
	}
	if err == nil {
		size, err = p.useParts(parts)
	}
	p.addBlob(id, size)
	p.blobs = append(p.blobs, packedBlob{id: id, parts: parts})
	return err
}

// A byteCount counts what is written to it.
type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// describe returns a name for a stream's bytes, and their number if that is known.
func (p *parcel) describe(stream int) (name identity.ID, size int64) {
	sum := codec.NewHash("oxy/stream/v1")
	sum.Write([]byte{byte(stream)})
	switch stream {
	case transfer.BlobStream:
		for _, blob := range p.blobs {
			sum.Write(blob.id[:])
			size += blob.size
		}
	case transfer.ChangeStream:
		for _, n := range p.changes {
			sum.Write(codec.Encode(&n))
			if p.IsNew(n) {
				header, _ := p.History.Header(n) // it is in memory
				sum.Write(header.ID[:])
			}
		}
	}
	return identity.ID(sum.Sum(nil)), size
}

// write writes one of the streams. The same parcel gives the same content and changes again, so an upload resumes.
func (p *parcel) write(stream int, w io.Writer) (err error) {
	switch stream {
	case transfer.BlobStream:
		for i := 0; i < len(p.blobs) && err == nil; i++ {
			if blob := p.blobs[i]; blob.parts != nil {
				err = transfer.WriteJoin(w, blob.parts)
			} else if err = transfer.BeginFrame(w, blob.size); err == nil {
				err = p.WriteBlob(w, blob.id)
			}
		}
	case transfer.ChangeStream:
		for i := 0; i < len(p.changes) && err == nil; i++ {
			var c transfer.Change
			var header history.Header
			if header, c.Envelope, err = p.Envelope(p.changes[i]); err == nil {
				c.Seen = header.Seen
				err = transfer.Write(w, &c)
			}
		}
	default:
		for i := 0; i < len(p.steps) && err == nil; i++ {
			err = transfer.Write(w, p.steps[i])
		}
	}
	return err
}
