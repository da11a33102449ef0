package transparency

import (
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// A Fault is a way in which a log can be proved dishonest.
type Fault string

// The faults.
const (
	Fork      Fault = "fork"      // it signed two histories
	BadStep   Fault = "bad-step"  // a leaf does not follow from the one before
	Regressed Fault = "regressed" // a subject's version went back, or its state changed within a version
)

// A Finding is what evidence proves.
type Finding struct {
	// Origin is the log's name.
	Origin string `json:"origin"`
	// Fault is what it did.
	Fault Fault `json:"fault"`
	Size  int64 `json:"size"` // of the log, where the fault shows
}

func (f Finding) String() string {
	switch f.Fault {
	case Fork:
		return fmt.Sprintf("%s signed two histories of its first %d changes", f.Origin, f.Size)
	case BadStep:
		return fmt.Sprintf("%s signed a change, number %d, that does not follow from the state before it", f.Origin, f.Size)
	default:
		return fmt.Sprintf("%s signed a state, after %d changes, that takes back an earlier change", f.Origin, f.Size)
	}
}

// CheckEvidence says what a file proves against the log with this public key,
// or returns [ErrNoEvidence]. It needs no network, clock, witness or name.
func CheckEvidence(logKey string, evidence []byte) (Finding, error) {
	log, err := wire.ParseLogKey(logKey)
	if err != nil {
		return Finding{}, err
	}
	finding, err := judge(log, evidence)
	if err != nil {
		return Finding{}, fmt.Errorf("%w: %w", ErrNoEvidence, err)
	}
	return finding, nil
}

func judge(log *wire.LogKey, data []byte) (Finding, error) {
	var e wire.Evidence
	if err := wire.Decode("the evidence", data, &e); err != nil {
		return Finding{}, err
	}
	if err := errors.Join(checkView(log, &e.First), checkView(log, &e.Second)); err != nil {
		return Finding{}, err
	}
	switch e.Charge {
	case wire.Fork:
		return Finding{log.Name(), Fork, e.Second.Prefix.Size}, proveFork(&e.First.Prefix, &e.Second.Prefix)
	case wire.BadStep:
		return Finding{log.Name(), BadStep, e.Second.Leaf.Size}, proveBadStep(&e.First, &e.Second)
	case wire.Regressed:
		return Finding{log.Name(), Regressed, e.Second.Leaf.Size}, proveRegressed(&e)
	}
	return Finding{}, fmt.Errorf("its charge, %d, is unknown", e.Charge)
}

func checkView(log *wire.LogKey, v *wire.View) error {
	checkpoint, err := wire.OpenCheckpoint(v.Checkpoint, log)
	if err != nil {
		return err
	}
	if err := v.Prefix.Check(checkpoint.Tree); err != nil {
		return err
	}
	return v.Leaf.Check(tlog.Tree{N: v.Prefix.Size, Hash: v.Prefix.Root})
}

func proveFork(a, b *wire.Prefix) error {
	if a.Size != b.Size || a.Root == b.Root {
		return errors.New("the two histories do not differ")
	}
	return nil
}

func proveBadStep(before, after *wire.View) error {
	if after.Leaf.Size != before.Leaf.Size+1 {
		return errors.New("the two leaves are not neighbours")
	}
	// The origin fixes the format of leaves, so one that does not parse is a fault in itself.
	if leaf, err := wire.ParseLeaf(after.Leaf.Leaf); err == nil {
		if _, err := lookup(before, leaf.Entry.Position); err != nil {
			return err
		}
		if leaf.Follows(&before.Path) {
			return errors.New("the leaf follows from the one before")
		}
	}
	return nil
}

func proveRegressed(e *wire.Evidence) error {
	if e.Position == nil || e.First.Leaf.Size > e.Second.Leaf.Size {
		return errors.New("it does not show one subject at an earlier and a later time")
	}
	earlier, err := lookup(&e.First, *e.Position)
	if err != nil {
		return err
	}
	later, err := lookup(&e.Second, *e.Position)
	if err != nil {
		return err
	}
	if !regressed(earlier, later) {
		return errors.New("the later state can follow the earlier")
	}
	return nil
}

func lookup(v *wire.View, at wire.Position) (wire.Entry, error) {
	root, err := v.Leaf.MapRoot()
	if err != nil {
		return wire.Entry{}, err
	}
	return v.Path.Lookup(root, at)
}

func regressed(earlier, later wire.Entry) bool {
	return later.Version <= earlier.Version && later != earlier
}
