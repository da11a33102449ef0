// Package monitor follows a hub's log, and checks that each state in its map
// follows from the changes before. It learns no names and no states.
package monitor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A Source is a log as its hub serves it. Nothing that it returns is trusted.
type Source interface {
	// Prove returns what [translog.Log.Prove] does for no subjects.
	Prove(ctx context.Context, sizes []int64) ([]byte, error)
	// Leaves returns what [translog.Log.Leaves] does.
	Leaves(ctx context.Context, from, size int64) ([]byte, error)
}

// Options adjust a monitor.
type Options struct {
	// EvidenceDir is where evidence is saved. Without it, only the error carries it.
	EvidenceDir string
	// Now tells the time. The default is time.Now.
	Now func() time.Time
}

// A Monitor keeps its place in a DB, which no log or other monitor uses.
type Monitor struct {
	trust   *transparency.Trust
	db      *kv.DB
	source  Source
	mirror  *translog.Mirror
	options Options
	mu      sync.Mutex
}

const pinKey = "monitor/pin"

// New returns a monitor of the log that the trust names.
func New(trust *transparency.Trust, db *kv.DB, source Source, options Options) (*Monitor, error) {
	mirror, err := translog.NewMirror(trust.LogKey())
	if err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Monitor{trust: trust, db: db, source: source, mirror: mirror, options: options}, nil
}

// Poll verifies the latest checkpoint as a client would, replays the leaves
// that are new, and returns the log's size. Its errors are those of
// [transparency.Trust.Verify], and of the source.
func (m *Monitor) Poll(ctx context.Context) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	result, err := m.catchUp(ctx)
	if err != nil {
		return 0, m.save(err)
	}
	return result.Size, nil
}

// Compare polls, and checks that a checkpoint which the hub showed to someone
// else is in the same history. If not, the hub cannot withhold the evidence.
func (m *Monitor) Compare(ctx context.Context, checkpoint []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// What is already replayed may settle it, even if the hub has stopped answering.
	err := m.compare(ctx, checkpoint)
	if err != nil && transparency.EvidenceOf(err) == nil {
		if _, err = m.catchUp(ctx); err == nil {
			err = m.compare(ctx, checkpoint)
		}
	}
	return m.save(err)
}

func (m *Monitor) compare(ctx context.Context, checkpoint []byte) error {
	return m.db.View(ctx, func(r kv.Reader) error {
		pin, err := loadPin(r)
		if err != nil {
			return err
		}
		if pin.Size() == 0 {
			return errors.New("the monitor has seen no changes to compare with")
		}
		return m.mirror.Compare(r, pin.Checkpoint(), checkpoint)
	})
}

func (m *Monitor) catchUp(ctx context.Context) (*transparency.Result, error) {
	var pin transparency.Pin
	var size int64
	if err := m.db.View(ctx, func(r kv.Reader) (err error) {
		if size, err = m.mirror.Size(r); err == nil {
			pin, err = loadPin(r)
		}
		return err
	}); err != nil {
		return nil, err
	}
	bundle, err := m.source.Prove(ctx, pin.Sizes())
	if err != nil {
		return nil, err
	}
	result, err := m.trust.Verify(bundle, pin, m.options.Now())
	if err != nil {
		return nil, err
	}
	// The pin moves first, so that a log cannot take back a leaf that fails the replay.
	if result.Size > pin.Size() {
		if err := m.db.Update(ctx, func(tx kv.Writer) error { return storePin(tx, result.Pin) }); err != nil {
			return nil, err
		}
	}
	for size < result.Size {
		page, err := m.source.Leaves(ctx, size, result.Size)
		if err != nil {
			return nil, err
		}
		if err := m.db.Update(ctx, func(tx kv.Writer) (err error) {
			size, err = m.mirror.Extend(tx, result.Checkpoint, page)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func loadPin(r kv.Reader) (pin transparency.Pin, err error) {
	data, err := r.Get(pinKey)
	if err == nil && data != nil {
		err = pin.UnmarshalBinary(data)
	}
	return pin, err
}

func storePin(tx kv.Writer, pin transparency.Pin) error {
	data, err := pin.MarshalBinary()
	if err == nil {
		tx.Put(pinKey, data)
	}
	return err
}

// save writes the evidence that an error carries, and adds where to the error.
func (m *Monitor) save(cause error) error {
	evidence := transparency.EvidenceOf(cause)
	if evidence == nil || m.options.EvidenceDir == "" {
		return cause
	}
	finding, err := transparency.CheckEvidence(m.trust.LogKey(), evidence)
	if err != nil {
		return errors.Join(cause, err)
	}
	// Each poll finds a fault again, under a newer checkpoint. One file is enough.
	log := sha256.Sum256([]byte(m.trust.LogKey()))
	path := filepath.Join(m.options.EvidenceDir, fmt.Sprintf("%x-%s-%d.evidence", log[:4], finding.Fault, finding.Size))
	if err = os.MkdirAll(m.options.EvidenceDir, 0o700); err == nil {
		err = atomicfile.Write(path, evidence)
	}
	if err != nil {
		return errors.Join(cause, fmt.Errorf("saving the evidence: %w", err))
	}
	return fmt.Errorf("%w, which is in %s", cause, path)
}
