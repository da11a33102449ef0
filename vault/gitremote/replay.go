package gitremote

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

// replay brings the state and the cache up to the ledger's end.
func (r *Remote) replay(ctx context.Context) error {
	if r.vault == nil {
		return nil
	}
	return r.mending(ctx, func() error {
		if r.behind {
			return errDamaged
		}
		if err := r.vault.Replay(ctx, r.applier(ctx)); err != nil {
			return err
		}
		return r.save()
	})
}

// mending runs do, and once more from the ledger's start if the cache is of no use.
func (r *Remote) mending(ctx context.Context, do func() error) error {
	err := do()
	if !errors.Is(err, errDamaged) && !errors.Is(err, vault.ErrAbandoned) {
		return err
	}
	if err := r.cache.discard(); err != nil {
		return err
	}
	if err := r.open(ctx, r.address); err != nil {
		return err
	}
	if err := r.vault.Replay(ctx, r.applier(ctx)); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	return do()
}

func (r *Remote) save() error {
	if !r.unsaved {
		return nil
	}
	r.state.Pin, r.unsaved = r.vault.Pin(), false
	return r.cache.save(r.state)
}

func (r *Remote) applier(ctx context.Context) func(*vault.Event) error {
	return func(e *vault.Event) error {
		r.unsaved = true
		entry := &push{Sequence: e.Sequence}
		if e.Kind != vault.KindGitRefs {
			return r.cache.add(entry)
		}
		c, err := r.read(ctx, e)
		switch {
		case err != nil:
			return fmt.Errorf("event %d: %w", e.Sequence, err)
		case e.Void != nil && r.options.Void != nil:
			r.options.Void(e.Header)
			fallthrough
		case e.Void != nil:
			return r.cache.add(entry)
		}
		entry.Signer, entry.Objects, entry.Needs, entry.After = e.Signer.Key, c.Objects, c.Needs, c.After
		entry.Tips = newIDs(c.Moves)
		if c.Objects > 0 {
			entry.Pack = e.Streams[1]
		}
		if err := r.cache.add(entry); err != nil {
			return err
		}
		r.state.apply(c, e.Sequence)
		return nil
	}
}

// read returns an event's record, or sets its Void. An error is the store's
// fault or this program's age, which must never void an event.
func (r *Remote) read(ctx context.Context, e *vault.Event) (*record, error) {
	if e.Void == nil && (len(e.Streams) == 0 || e.Streams[0].Size > maxRecord) {
		e.Void = invalidf("the event holds no push of at most %d bytes", maxRecord)
	}
	if e.Void != nil {
		return nil, nil
	}
	stream := r.vault.NewReader(ctx, e.Streams[0], vault.ReaderOptions{})
	defer stream.Close()
	data, err := io.ReadAll(stream)
	if errors.Is(err, vault.ErrUnreadable) {
		e.Void = err
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := new(record)
	err = signed.Decode("a git push", data, maxRecord, c)
	if newer, ok := errors.AsType[*oxy.VersionError](err); ok && newer.Found > newer.Known {
		return nil, err
	} else if err != nil {
		e.Void = invalidf("the push does not decode")
	} else if e.Void = c.check(e); e.Void == nil {
		e.Void = r.state.judge(c)
	}
	return c, nil
}
