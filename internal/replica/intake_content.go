package replica

import (
	"bytes"
	"cmp"
	"io"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
)

// A backlog holds items until there are enough to share among the cores, and no more.
type backlog[T any] struct {
	items []T
	bytes int
	take  func([]T) error
}

func (b *backlog[T]) add(item T, size int) error {
	const maxItems, maxBytes = 1024, 8 << 20
	if b.items, b.bytes = append(b.items, item), b.bytes+size; len(b.items) < maxItems && b.bytes < maxBytes {
		return nil
	}
	return b.flush()
}

func (b *backlog[T]) flush() error {
	items := b.items
	b.items, b.bytes = nil, 0
	return b.take(items)
}

func (in *intake) readBlobs(r io.Reader) error {
	const large = 8 << 20 // no chunk is larger
	small := backlog[[]byte]{take: func(blobs [][]byte) error {
		ids := make([]content.ID, len(blobs))
		err := parallel.For(in.Ctx, len(blobs), func(i int) (err error) {
			ids[i], err = in.PutBlob(blobs[i])
			return err
		})
		for i, id := range ids {
			in.addBlob(id, int64(len(blobs[i])))
		}
		return err
	}}
	err := transfer.EachFrame(r, func(f *transfer.Frame) error {
		if f.Join {
			if err := small.flush(); err != nil {
				return err
			}
			return in.readJoin(f)
		} else if f.Size > large {
			id, size, err := in.CopyBlob(f)
			in.addBlob(id, size)
			return err
		}
		data, err := f.Bytes()
		if err != nil {
			return err
		}
		return small.add(data, len(data))
	})
	return cmp.Or(err, small.flush())
}

// readJoin takes a blob that is made up of others, which the ledger must have by now.
func (in *intake) readJoin(f *transfer.Frame) error {
	parts, err := f.Parts()
	if err != nil {
		return err
	}
	size, err := in.useParts(parts)
	if err != nil {
		return err
	}
	id, err := in.JoinBlobs(parts)
	in.addBlob(id, size)
	return err
}

// useParts returns the size of the blob that these make up.
func (in *intake) useParts(parts []content.ID) (total int64, err error) {
	for _, part := range parts {
		size, held, err := in.blobSize(part)
		if err != nil || !held {
			return 0, cmp.Or(err, errkind.New(change.ErrInvalid, "a large file is made of content that the remote does not have"))
		}
		delete(in.unused, part)
		if total, in.joined = total+size, in.joined+size; in.joined > transfer.MaxJoined {
			return 0, errkind.New(errkind.Invalid, "one push may bring %d GiB of large files: push fewer changes at a time", transfer.MaxJoined>>30)
		}
	}
	return total, nil
}

func (in *intake) blobSize(id content.ID) (size int64, held bool, err error) {
	held, err = history.Load(in, store.Objects, in.Remote.Ledger.Key(tracking.BlobTable, id[:]), &size)
	return size, held, err
}

func (in *intake) addBlob(id content.ID, size int64) {
	in.unused[id] = true
	in.Put(store.Objects, in.Remote.Ledger.Key(tracking.BlobTable, id[:]), codec.Encode(&size))
}

func (in *intake) readChanges(r io.Reader) error {
	waiting := backlog[*transfer.Change]{take: func(items []*transfer.Change) error {
		changes := make([]*change.Change, len(items))
		err := parallel.For(in.Ctx, len(items), func(i int) (err error) {
			envelope := items[i].Envelope
			if n := len(envelope.Signature); n != 0 && n != identity.SignatureSize {
				return errkind.New(change.ErrInvalid, "a change has a signature of %d bytes", n)
			}
			changes[i], err = change.Decode(change.ID(envelope.ID(change.Domain)), envelope.Signer, envelope.Body)
			return err
		})
		for i := 0; i < len(items) && err == nil; i++ {
			err = in.receive(changes[i], items[i])
		}
		return err
	}}
	if err := transfer.EachChange(r, func(c *transfer.Change) error { return waiting.add(c, len(c.Encoded)) }); err != nil {
		return err
	}
	return waiting.flush()
}

func (in *intake) receive(c *change.Change, sent *transfer.Change) error {
	if held, err := in.has(tracking.ChangeTable, c.ID[:]); held || err != nil {
		return cmp.Or(err, errkind.New(errkind.Invalid, "it sends change %s again", c.ID.Short()))
	}
	for _, ids := range [...][]change.ID{c.Deps, c.Folds} {
		for _, id := range ids {
			if _, err := in.numberOf(id); err != nil {
				return err
			}
		}
	}
	n, err := in.Number(c.ID)
	if err != nil {
		return err
	}
	var own *history.Change
	if n != 0 {
		own, err = in.Change(n)
	} else {
		// Hearsay is enough for replay, but whoever lands the change needs evidence of their own.
		in.held += len(sent.Encoded)
		from := history.Provenance{Seen: in.Now, Bulk: in.held > maxHeld, Encoded: sent.Encoded}
		if in.vouches() {
			from.Seen = in.seen(sent.Seen)
		}
		own, err = in.Add(c, sent.Envelope, from)
		in.received++
	}
	if err != nil {
		return err
	}
	a := tracking.Arrival{Seen: in.seen(sent.Seen), Hearsay: !in.vouches()}
	if !bytes.Equal(own.Signature, sent.Envelope.Signature) {
		a.Signature = &identity.Cosignature{Signature: sent.Envelope.Signature}
	}
	return in.addChange(summarise(own), a)
}

// A summary is what a ledger takes from a change.
type summary struct {
	number history.Number
	id     change.ID
	signer identity.KeyID
	blobs  []change.Blob
}

func summarise(c *history.Change) *summary {
	s := &summary{number: c.Number, id: c.ID, signer: c.Signer}
	for blob := range c.Blobs {
		s.blobs = append(s.blobs, *blob)
	}
	return s
}

// addChange gives the ledger a change, whose content it must have by now.
func (in *intake) addChange(c *summary, a tracking.Arrival) error {
	for _, blob := range c.blobs {
		if size, found, err := in.blobSize(blob.ID); err != nil {
			return err
		} else if !found || size != blob.Size {
			return errkind.New(change.ErrInvalid, "change %s names content that the remote does not have", c.id.Short())
		}
		delete(in.unused, blob.ID)
	}
	in.carried.Set(uint(c.number))
	in.signed[c.signer] = append(in.signed[c.signer], c.id)
	if in.Put(store.Objects, in.Remote.Ledger.Key(tracking.ChangeTable, c.id[:]), codec.Encode(&a)); a.Hearsay {
		in.mark(tracking.HearsayTable, c.id[:])
	}
	return nil
}
