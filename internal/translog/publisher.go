package translog

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/singleflight"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

const (
	publishTimeout = 15 * time.Second
	// pruneTiles bounds the deletions in one transaction.
	pruneTiles = 1024
)

// A Publisher signs what a log has committed, gathers a quorum of
// cosignatures, and stores the checkpoint for [Log.Prove]. Each replica has its
// own. It shows a signature only once the leaves are committed, since one on
// leaves that were then rolled back would be evidence of a fork.
type Publisher struct {
	log     *Log
	db      *kv.DB
	quorum  *witness.Quorum
	own     *witness.Witness // takes the quorum's place, if it is set
	refresh time.Duration    // the age at which a checkpoint is cosigned again
	rounds  singleflight.Group
	size    atomic.Int64 // known to be published, or -1
	awaited atomic.Int64 // a size whose Update has returned
}

// NewPublisher returns a publisher whose checkpoints satisfy the trust.
func NewPublisher(log *Log, db *kv.DB, trust *transparency.Trust, cosigners ...witness.Cosigner) (*Publisher, error) {
	if trust.LogKey() != log.Key() {
		return nil, fmt.Errorf("the trust settings name the log %s, and this one is %s", trust.LogKey(), log.Key())
	}
	quorum, err := witness.NewQuorum(trust, cosigners...)
	if err != nil {
		return nil, err
	}
	p := &Publisher{log: log, db: db, quorum: quorum, refresh: trust.MaxAge() / 3}
	p.size.Store(-1)
	return p, nil
}

// NewOwnPublisher is NewPublisher for a log whose one witness keeps its state in
// the same database. A checkpoint then takes one commit, or none: see [Publisher.PublishIn].
func NewOwnPublisher(log *Log, db *kv.DB, trust *transparency.Trust, own *witness.Witness) (*Publisher, error) {
	p, err := NewPublisher(log, db, trust, own)
	if err == nil {
		p.own = own
	}
	return p, err
}

// PublishIn ends an update that has appended. If it can, it puts the checkpoint
// in the same commit, so that [Publisher.Await] need not write. The signatures
// are then rolled back with the leaves, and nobody has seen them.
func (p *Publisher) PublishIn(tx kv.Writer) error {
	if p.own == nil || p.db.Queued() {
		return nil
	}
	return p.cosignIn(tx)
}

func (p *Publisher) cosignIn(tx kv.Writer) error {
	h, err := loadHead(tx, p.log.key.Name())
	if err != nil {
		return err
	}
	signed, err := p.log.sign(h)
	if err != nil {
		return err
	}
	next := &published{Format: wire.Format, Head: *h, Witnessed: time.Now().Unix()}
	next.Checkpoint, err = p.own.CosignIn(tx, signed, func(last int64) (tlog.TreeProof, error) {
		if last == 0 || last >= h.Size {
			return nil, nil
		}
		return tlog.ProveTree(h.Size, last, tree{head: h, r: tx})
	})
	if err != nil {
		return err
	}
	return p.log.store(tx, next)
}

// Await returns once a checkpoint of at least this size is stored. Call it
// after the Append's Update has returned, and outside any transaction. Concurrent
// calls share their requests to the witnesses. After an error the changes stay
// in the log, and a later round publishes them.
func (p *Publisher) Await(ctx context.Context, size int64) error {
	if size > p.awaited.Load() {
		p.awaited.Store(size)
	}
	// The first round may have read the log before the commit. The second cannot have.
	for round := 0; p.size.Load() < size; round++ {
		if round == 2 {
			return fmt.Errorf("the log has not committed %d changes", size)
		}
		if err := p.Publish(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Run keeps the checkpoint fresh, and publishes what nobody awaited, until ctx
// ends. It gives each failure to report.
func (p *Publisher) Run(ctx context.Context, report func(error)) {
	ticker := time.NewTicker(min(p.refresh/2, 5*time.Second))
	defer ticker.Stop()
	for {
		if err := p.Publish(ctx); err != nil && ctx.Err() == nil {
			report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Publish runs a round, or joins the one that is under way. A round asks the
// witnesses only if the log has grown, or a third of the maximum age has passed.
func (p *Publisher) Publish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	round := p.rounds.DoChan("", func() (any, error) {
		// One caller that gives up must not fail the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
		defer cancel()
		return nil, p.round(ctx)
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-round:
		return result.Err
	}
}

func (p *Publisher) round(ctx context.Context) error {
	h, current, err := p.read(ctx)
	if err != nil {
		return err
	}
	for wanted := h.Size; ; {
		if current != nil && current.Head.Size >= wanted && time.Since(time.Unix(current.Witnessed, 0)).Abs() < p.refresh {
			p.size.Store(current.Head.Size)
			return nil
		}
		if p.own != nil {
			if err = p.db.Update(ctx, p.cosignIn); err == nil {
				p.size.Store(wanted)
			}
			return err
		}
		if err := p.publish(ctx, h); !errors.Is(err, witness.ErrOvertaken) {
			return err
		}
		if h, current, err = p.read(ctx); err != nil {
			return err
		}
	}
}

func (p *Publisher) read(ctx context.Context) (h *head, current *published, err error) {
	err = p.db.View(ctx, func(r kv.Reader) error {
		if current, err = p.log.published(r); err != nil && !errors.Is(err, ErrNotPublished) {
			return err
		}
		h, err = loadHead(r, p.log.key.Name())
		return err
	})
	return h, current, err
}

func (l *Log) sign(h *head) ([]byte, error) {
	// The edge alone gives the root.
	root, err := tlog.TreeHash(h.Size, tree{head: h})
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: wire.CheckpointText(h.Origin, tlog.Tree{N: h.Size, Hash: root})}, l.signer)
}

func (p *Publisher) publish(ctx context.Context, h *head) error {
	// A power cut must not take back what a witness has seen signed. An empty
	// update waits out any commit that shows before its last sync has ended.
	if h.Size != p.awaited.Load() {
		if err := p.db.Update(ctx, func(kv.Writer) error { return nil }); err != nil {
			return err
		}
	}
	signed, err := p.log.sign(h)
	if err != nil {
		return err
	}
	cosigned, witnessed, err := p.quorum.Gather(ctx, witness.Request{
		Checkpoint: signed,
		Size:       h.Size,
		Prove: func(ctx context.Context, old int64) (proof tlog.TreeProof, err error) {
			err = p.db.View(ctx, func(r kv.Reader) error {
				proof, err = tlog.ProveTree(h.Size, old, tree{h, r, p.log.tiles})
				return err
			})
			return proof, err
		},
		Reached: func(ctx context.Context, size int64) bool {
			latest, _, err := p.read(ctx)
			return err != nil || latest.Size >= size // the next try reports a failed read
		},
	})
	if err != nil {
		return err
	}
	next := &published{Format: wire.Format, Checkpoint: cosigned, Head: *h, Witnessed: witnessed.Unix()}
	if err := p.db.Update(ctx, func(tx kv.Writer) error { return p.log.store(tx, next) }); err != nil {
		return err
	}
	p.size.Store(h.Size)
	return nil
}

// store makes a checkpoint the one that proofs use, unless another replica has
// stored a later one, and deletes the records that no proof needs any more.
func (l *Log) store(tx kv.Writer, next *published) error {
	switch current, err := l.published(tx); {
	case errors.Is(err, ErrNotPublished):
	case err != nil:
		return err
	case current.Head.Size > next.Head.Size, current.Head.Size == next.Head.Size && current.Witnessed > next.Witnessed:
		return nil
	default:
		next.Pruned = current.Pruned
	}
	log := tree{head: &next.Head, r: tx}
	for end := min(log.Size/tileWidth, next.Pruned+pruneTiles); next.Pruned < end; next.Pruned++ {
		old, err := log.tile(tileID{0, next.Pruned}, tileWidth)
		if err != nil {
			return err
		}
		for _, number := range old.Replaced {
			if number != 0 {
				l.records.Remove(number)
				tx.Delete(recordKey(number))
			}
		}
	}
	stored.Put(tx, publishedKey, next)
	return nil
}
