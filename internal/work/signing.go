package work

import (
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// Signing says how a draft becomes a change.
type Signing struct {
	// By is called only if there is something to sign.
	By      func() (Actor, error)
	Message string
	Folds   []change.ID
	// Origin is set for what is absorbed from git. Such a change is dated as soon
	// after Since as its key allows, so that every command works out the same ID.
	Origin *change.Origin
	Since  identity.Time
}

// Recorded is a draft's change, or none if the draft was empty, and the state after it.
type Recorded struct {
	Change *history.Change
	State  history.StateID
	// Remarked is what Draft.Check returned.
	Remarked []tree.Entry
}

// RecordDraft signs a draft that was made on a state, adds it, and checks that
// the result shows exactly what was drafted.
func (k *Attempt) RecordDraft(state history.StateID, draft *tree.Draft, s Signing) (r Recorded, err error) {
	r.State = state
	if len(s.Message) > change.MaxMessage {
		return r, errkind.New(errkind.Invalid, "the message has %d bytes, and the limit is %d", len(s.Message), change.MaxMessage)
	}
	edits, err := draft.Edits()
	if err != nil || len(edits) == 0 && len(s.Folds) == 0 {
		return r, err
	}
	if r.Change, err = k.sign(edits, s); err != nil {
		return r, err
	}
	if r.State, err = k.Extend(state, r.Change); err != nil {
		return r, err
	}
	after, err := k.Tree(r.State)
	if err == nil {
		r.Remarked, err = draft.Check(after)
	}
	return r, err
}

func (k *Attempt) sign(edits []change.Edit, s Signing) (*history.Change, error) {
	var by Actor
	var err error
	if !k.Trial {
		// Reading needs no keys.
		if by, err = s.By(); err != nil && !k.Preview {
			return nil, err
		}
	}
	c := &change.Change{Author: by.Person, Time: int64(k.Now), Message: s.Message, Edits: edits, Origin: s.Origin}
	if s.Origin != nil {
		c.Time = int64(min(max(s.Since, by.Since, 1), k.Now))
	}
	c.Folds = slices.SortedFunc(slices.Values(s.Folds), change.ID.Compare)
	envelope := identity.Signed{Signer: by.Key}
	// Making the same file twice in one millisecond would make the same change twice.
	for ; ; c.Time++ {
		if envelope.Body, err = c.Body(); err != nil {
			return nil, errkind.New(errkind.Invalid, "cannot record this: %s", err.Error())
		}
		if known, err := k.Number(change.ID(envelope.ID(change.Domain))); err != nil {
			return nil, err
		} else if known == 0 {
			break
		}
	}
	id := envelope.ID(change.Domain)
	if !k.Trial && !k.Preview {
		if envelope, id, err = identity.Sign(by.Signer, change.Domain, envelope.Body); err != nil {
			return nil, keychain.SigningError(err)
		}
	}
	c.Bind(change.ID(id), by.Key)
	from := history.Provenance{Seen: k.Now}
	if k.Record.IsAgent() || by.Kind == identity.KindAgent {
		from.Session = k.Record.Name
	}
	return k.Add(c, envelope, from)
}

// ReadWorking reads a file. One that is too large for memory goes straight into the store.
func (k *Attempt) ReadWorking(path string) (tree.Working, error) {
	data, file, err := k.Space.Files.Read(k.Ctx, path)
	w := tree.Working{Path: path, Mode: file.Mode, Data: data, ID: file.ID}
	if _, large := errors.AsType[*worktree.TooLargeError](err); large {
		file, err = checkout.SaveLarge(k.Ctx, k.Space.Files, k.Batch, path)
		w.Mode, w.Blob = file.Mode, &change.Blob{Kind: change.Binary, Size: file.Size, ID: file.ID}
	}
	return w, err
}
