package transparency

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// Limits of a log and of a request.
const (
	MaxState    = wire.MaxState    // 4 KiB, in a subject's state
	MaxSubjects = wire.MaxSubjects // 1,024, in one bundle
	MaxBundle   = wire.MaxEncoded  // 8 MiB, in a bundle
)

// A Subject is something whose state a hub logs, such as an account or the
// head of a repository's ledger. Both fields are compared byte for byte.
type Subject struct {
	// Kind says what sort of thing it is.
	Kind string `json:"kind"`
	// Name says which.
	Name string `json:"name"`
}

// A State is the latest that a hub has logged for a subject.
type State struct {
	// Version counts the subject's changes. At 0, the hub has proved that it has none.
	Version uint64 `json:"version"`
	// Data is in the hub's own encoding for that kind.
	Data []byte `json:"data,omitempty"`
}

// A Result is what a bundle proves.
type Result struct {
	States     []State   `json:"states"`     // for each subject, in order
	Size       int64     `json:"size"`       // of the log
	Witnessed  time.Time `json:"witnessed"`  // a quorum saw no longer log at this time or later
	Checkpoint []byte    `json:"checkpoint"` // signed and cosigned
	// Pin is the pin that Verify was given, advanced. If the stored pin may
	// have moved since, use [Pin.Advance] on that one instead.
	Pin Pin `json:"-"`

	origin    string
	head      head
	extends   []head
	sightings []*sighting
}

// Verify checks a hub's bundle for the subjects. The pin must be the one whose
// Sizes went with the request: the hub's log had reached it by then, whatever
// other answers have come since. Every refusal matches [ErrUnverified].
func (t *Trust) Verify(bundle []byte, pin Pin, now time.Time, subjects ...Subject) (*Result, error) {
	if err := pin.belongsTo(t.log.Name()); err != nil {
		return nil, err
	}
	var b wire.Bundle
	if err := wire.Decode("the proof bundle", bundle, &b); err != nil {
		return nil, badProof(err)
	}
	checkpoint, err := wire.OpenCheckpoint(b.Checkpoint, t.log, t.witnesses...)
	if err != nil {
		return nil, badProof(err)
	}
	r := &Result{
		Size: checkpoint.N, Checkpoint: b.Checkpoint,
		origin: t.log.Name(), head: head{checkpoint.N, checkpoint.Hash, checkpoint.Bare}, extends: pin.asked(),
	}
	// What the log's signature alone convicts it of comes before the
	// witnesses, so that a hub cannot withhold evidence by leaving them out.
	if err := r.checkHistory(b.Prefixes); err != nil {
		return nil, err
	}
	if err := r.open(t.log, &b, subjects); err != nil {
		return nil, badProof(err)
	}
	if r.Pin, err = pin.Advance(r); err != nil {
		return nil, err
	}
	if r.Witnessed, err = t.witnessed(checkpoint.Cosigned, now); err != nil {
		return nil, err
	}
	return r, nil
}

// checkHistory verifies that the checkpoint extends each one that was asked about.
func (r *Result) checkHistory(prefixes []wire.Prefix) error {
	var missing error
	for _, pinned := range r.extends {
		shown := wire.Whole(r.head.tree())
		if i := slices.IndexFunc(prefixes, func(p wire.Prefix) bool { return p.Size == pinned.Size }); i >= 0 && prefixes[i].Check(r.head.tree()) == nil {
			shown = prefixes[i]
		} else {
			missing = fmt.Errorf("it does not show that the log at size %d extends the log at size %d", r.Size, pinned.Size)
		}
		if shown.Size == pinned.Size && shown.Root != pinned.Root {
			return fork(pinned, wire.View{Checkpoint: r.head.Checkpoint, Prefix: shown})
		}
	}
	if n := len(r.extends); n > 0 && r.Size < r.extends[n-1].Size {
		return &RollbackError{Pinned: r.extends[n-1].Size, Shown: r.Size}
	}
	if missing != nil {
		return badProof(missing)
	}
	if len(prefixes) != len(r.extends) {
		return badProof(errors.New("it answers a request from another pin"))
	}
	return nil
}

// open verifies each subject's state against the map in the log's last leaf.
func (r *Result) open(log *wire.LogKey, b *wire.Bundle, subjects []Subject) error {
	if b.Latest.Size != r.Size {
		return errors.New("its leaf is not the log's latest")
	}
	if err := b.Latest.Check(r.head.tree()); err != nil {
		return err
	}
	root, err := b.Latest.MapRoot()
	if err != nil {
		return err
	}
	if len(b.Openings) != len(subjects) {
		return fmt.Errorf("it covers %d subjects, not %d", len(b.Openings), len(subjects))
	}
	for i, opening := range b.Openings {
		input := wire.BlindingInput(subjects[i].Kind, subjects[i].Name)
		blinded, ok := log.Blinding.Verify(input[:], opening.Blinding)
		if !ok {
			return fmt.Errorf("it is not about %s %q", subjects[i].Kind, subjects[i].Name)
		}
		entry, err := opening.Path.Lookup(root, wire.Position(blinded[:]))
		if err != nil {
			return err
		}
		absent := entry.Version == 0 && opening.Salt == nil && len(opening.State) == 0
		present := entry.Version > 0 && opening.Salt != nil && wire.Commit(*opening.Salt, opening.State) == entry.Commitment
		if !absent && !present {
			return fmt.Errorf("the state of %s %q is not the one in the log", subjects[i].Kind, subjects[i].Name)
		}
		view := r.head.view()
		view.Leaf, view.Path = b.Latest, opening.Path
		r.States = append(r.States, State{entry.Version, opening.State})
		r.sightings = append(r.sightings, &sighting{entry.Position, view})
	}
	return nil
}

// witnessed returns the latest time from which a quorum of cosignatures counts.
func (t *Trust) witnessed(cosigned []time.Time, now time.Time) (time.Time, error) {
	if len(cosigned) < t.quorum {
		return time.Time{}, &QuorumError{Have: len(cosigned), Need: t.quorum}
	}
	slices.SortFunc(cosigned, time.Time.Compare)
	past := len(cosigned)
	for past > 0 && cosigned[past-1].Sub(now) > wire.MaxAhead {
		past--
	}
	if past < t.quorum {
		return time.Time{}, &FutureError{Ahead: cosigned[t.quorum-1].Sub(now)}
	}
	at := cosigned[past-t.quorum]
	if age := now.Sub(at); age > t.maxAge {
		return time.Time{}, &StaleError{Age: age, MaxAge: t.maxAge}
	}
	return at.UTC(), nil
}
