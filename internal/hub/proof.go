package hub

import (
	"bytes"
	"cmp"
	"context"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	logwire "github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// The cosigned log lags the tables. So every row of a subject notes the log's
// size after its last change; an answer waits until that is cosigned, and is
// then made from the state that is proven, which may be later still.

// commit runs an update that may call logChange.
func (c *call) commit(ctx context.Context, write func(kv.Writer) error) error {
	return c.DB.Update(ctx, func(w kv.Writer) error {
		c.logged = false
		if err := write(w); err != nil || !c.logged {
			return err
		}
		return c.publisher.PublishIn(w)
	})
}

// logChange returns the log's new size.
func (c *call) logChange(w kv.Writer, subject transparency.Subject, state []byte) (int64, error) {
	c.logged = true
	return c.log.Append(w, translog.Change{Subject: subject, State: state})
}

// prove puts a subject's proof in the response, and gives answer its proven state.
func (c *call) prove(subject transparency.Subject, size int64, answer func(r kv.Reader, state []byte) error) error {
	if err := c.publisher.Await(c.ctx, size); err != nil {
		return err
	}
	return c.DB.View(c.ctx, func(r kv.Reader) (err error) {
		if c.response.Bundle, err = c.log.Prove(r, c.Sizes, subject); err != nil || answer == nil {
			return err
		}
		var bundle logwire.Bundle
		if err := codec.Decode(c.response.Bundle, &bundle); err != nil {
			return err
		}
		return answer(r, bundle.Openings[0].State)
	})
}

// proveHead is prove for the caller's repository. Answer may be nil.
func (c *call) proveHead(answer func(kv.Reader, wire.Head) error) error {
	subject := wire.RepositorySubject(c.Vault)
	if answer == nil {
		return c.prove(subject, c.repo.LogSize, nil)
	}
	return c.prove(subject, c.repo.LogSize, func(r kv.Reader, state []byte) error {
		var head wire.Head
		if err := codec.Decode(state, &head); err != nil {
			return err
		}
		return answer(r, head)
	})
}

type documentRow struct {
	LogSize  int64         `cbor:"1,keyasint"`
	Document wire.Document `cbor:"2,keyasint"`
}

func loadDocument[T any](r kv.Reader, subject transparency.Subject) (v T, _ error) {
	row, err := load[documentRow](r, documentKey(subject))
	if row == nil || err != nil {
		return v, err
	}
	return v, codec.Decode(row.Document, &v)
}

func storeDocument[T any](c *call, w kv.Writer, subject transparency.Subject, v T) (err error) {
	row := documentRow{Document: codec.Encode(&v)}
	row.LogSize, err = c.logChange(w, subject, row.Document.State())
	store(w, documentKey(subject), &row)
	return err
}

// proveDocument returns a subject's document. Only the latest is kept, so it waits for that one's proof.
func (c *call) proveDocument(subject transparency.Subject) (wire.Document, error) {
	const tries = 16
	row, proven := new(documentRow), false
	reload := func(r kv.Reader) error {
		latest, err := load[documentRow](r, documentKey(subject))
		row = cmp.Or(latest, row)
		return err
	}
	if err := c.DB.View(c.ctx, reload); err != nil {
		return nil, err
	}
	for range tries {
		err := c.prove(subject, row.LogSize, func(r kv.Reader, state []byte) error {
			if proven = bytes.Equal(row.Document.State(), state); proven {
				return nil
			}
			return reload(r)
		})
		if proven || err != nil {
			return row.Document, err
		}
	}
	return nil, fail(wire.Unavailable, "the %s keeps changing", subject.Kind)
}

func (c *call) hello(wire.None) (wire.Greeting, error) {
	return wire.Greeting{Trust: c.trust.String()}, nil
}

func (c *call) proveNothing(none wire.None) (wire.None, error) {
	return none, c.DB.View(c.ctx, func(r kv.Reader) (err error) {
		c.response.Bundle, err = c.log.Prove(r, c.Sizes)
		return err
	})
}

func (c *call) leaves(in wire.LeafRange) (page []byte, err error) {
	err = c.DB.View(c.ctx, func(r kv.Reader) error {
		page, err = c.log.Leaves(r, in.From, in.Size)
		return err
	})
	return page, err
}
