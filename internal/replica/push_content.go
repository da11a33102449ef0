package replica

import (
	"io"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/policy"
)

// A packedBlob goes as its bytes or, if it has parts, as the list of them.
type packedBlob struct {
	id    content.ID
	size  int64
	parts []content.ID
}

// A packedChange keeps its envelope, unless the parcel holds too many bytes already.
type packedChange struct {
	number   history.Number
	id       change.ID
	seen     identity.Time
	envelope []byte
}

// carry packs the changes that a step's state has beyond the bookmark's head in the ledger.
func (p *parcel) carry(s *transfer.Step, state history.StateID) error {
	if s.Pointer != nil {
		return p.carryFor(s.Pointer.Bookmark, state)
	}
	move, err := policy.ParseMove(s.Move.Envelope.Body)
	if err != nil {
		return errkind.With(change.ErrInvalid, err)
	}
	return p.carryFor(move.Bookmark, state)
}

func (p *parcel) carryFor(bookmark string, state history.StateID) error {
	head, err := p.Head(bookmark)
	if err != nil {
		return err
	}
	added, err := p.Beyond(state, head.State)
	if err != nil {
		return err
	}
	visited, err := tracking.LandedIn(p.Attempt, p.Remote.Ledger)
	if err != nil {
		return err
	}
	visited.InPlaceUnion(&p.carried)
	j, err := p.newJudge()
	if err != nil {
		return err
	}
	// Each change follows what it refers to.
	var visit func(numbers []history.Number) error
	visit = func(numbers []history.Number) error {
		for some := range slices.Chunk(slices.DeleteFunc(numbers, func(n history.Number) bool { return visited.Test(uint(n)) }), changesAtOnce) {
			changes, err := p.lacking(j, some)
			for i := 0; i < len(some) && err == nil; i++ {
				c, first := changes[i], !visited.Test(uint(some[i]))
				if visited.Set(uint(some[i])); c == nil || !first {
					continue
				}
				if err = visit(c.before); err == nil {
					err = p.carryOne(c)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return visit(added)
}

// changesAtOnce is how many changes are read together, on all cores.
const changesAtOnce = 512

// A lackingChange is what packing needs of a change, which is parsed only once.
type lackingChange struct {
	*summary
	seen     identity.Time
	envelope []byte
	// before lists its dependencies and sources, in order of arrival.
	before  []history.Number
	verdict *gate.Verdict
}

// lacking parses and judges the changes, and gives nil for each that the ledger has.
func (p *parcel) lacking(j *gate.Judge, numbers []history.Number) ([]*lackingChange, error) {
	changes, vouches := make([]*lackingChange, len(numbers)), p.vouches()
	return changes, parallel.For(p.Ctx, len(numbers), func(i int) error {
		c, err := p.Change(numbers[i])
		if err != nil {
			return err
		}
		if held, err := p.has(tracking.ChangeTable, c.ID[:]); held || err != nil {
			return err
		}
		l := &lackingChange{summary: summarise(c), seen: c.Header.Seen, envelope: c.Header.Envelope, before: slices.Concat(c.Header.Deps, c.Header.Folds)}
		slices.Sort(l.before)
		// The time of hearsay depends on the judge.
		if l.verdict, err = j.CheckArrived(c, c.Signature, p.seen(l.seen)); vouches {
			l.verdict.Footing = p.footing
		}
		changes[i] = l
		return err
	})
}

func (p *parcel) carryOne(c *lackingChange) error {
	for _, blob := range c.blobs {
		if err := p.carryBlob(blob.ID, blob.Size); err != nil {
			return err
		}
	}
	packed := packedChange{number: c.number, id: c.id, seen: c.seen}
	if p.held += len(c.envelope); p.held <= maxHeld {
		packed.envelope = c.envelope
	}
	p.changes, p.checked[c.number] = append(p.changes, packed), c.verdict
	return p.addChange(c.summary, tracking.Arrival{Seen: p.seen(c.seen), Hearsay: !p.vouches()})
}

// carryBlob packs a large blob as the chunks that the store keeps it in, so that an edit sends only those that it touches.
func (p *parcel) carryBlob(id content.ID, size int64) (err error) {
	const small = 1 << 20
	if held, err := p.has(tracking.BlobTable, id[:]); held || err != nil {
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
	err = parallel.For(p.Ctx, len(parts), func(i int) error {
		if held, err := p.has(tracking.BlobTable, parts[i][:]); held || err != nil {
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
		for i := range p.changes {
			sum.Write(p.changes[i].id[:])
		}
	}
	return identity.ID(sum.Sum(nil)), size
}

// write writes one of the streams. The same parcel gives the same content and changes again, so an upload resumes.
func (p *parcel) write(stream int, w io.Writer) (err error) {
	switch stream {
	case transfer.BlobStream:
		const atOnce = 1 << 20 // bytes
		for left := p.blobs; len(left) > 0 && err == nil; {
			n := 1
			for size := left[0].size; n < min(len(left), changesAtOnce) && size+left[n].size <= atOnce; n++ {
				size += left[n].size
			}
			left, err = left[n:], p.writeBlobs(w, left[:n])
		}
	case transfer.ChangeStream:
		for changes := range slices.Chunk(p.changes, changesAtOnce) {
			if err == nil {
				err = p.writeChanges(w, changes)
			}
		}
	default:
		for i := 0; i < len(p.steps) && err == nil; i++ {
			err = transfer.WriteStep(w, p.steps[i])
		}
	}
	return err
}

// writeBlobs streams one blob, or reads several on all cores.
func (p *parcel) writeBlobs(w io.Writer, blobs []packedBlob) (err error) {
	read := make([][]byte, len(blobs))
	if len(blobs) > 1 {
		err = parallel.For(p.Ctx, len(blobs), func(i int) (err error) {
			if blobs[i].parts == nil {
				read[i], err = p.Blob(blobs[i].id)
			}
			return err
		})
	}
	for i := 0; i < len(blobs) && err == nil; i++ {
		if blobs[i].parts != nil {
			err = transfer.WriteJoin(w, blobs[i].parts)
		} else if err = transfer.BeginFrame(w, blobs[i].size); err == nil && read[i] == nil {
			err = p.WriteBlob(w, blobs[i].id)
		} else if err == nil {
			_, err = w.Write(read[i])
		}
	}
	return err
}

func (p *parcel) writeChanges(w io.Writer, changes []packedChange) error {
	envelopes := make([][]byte, len(changes))
	err := parallel.For(p.Ctx, len(changes), func(i int) (err error) {
		if envelopes[i] = changes[i].envelope; envelopes[i] == nil {
			_, envelopes[i], err = p.Encoded(changes[i].number)
		}
		return err
	})
	for i := 0; i < len(changes) && err == nil; i++ {
		err = transfer.WriteChange(w, changes[i].seen, envelopes[i])
	}
	return err
}
