package oxygen

import (
	"context"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A SealResult is a seal, or none if nothing was selected.
type SealResult struct {
	// Seal is its ID.
	Seal NullString `json:"seal"`
	// Changes are those that it covers.
	Changes []ChangeID `json:"changes"`
}

// SealOptions adjust [Workspace.Seal]. There are none yet.
type SealOptions struct{}

// Seal signs once over the selected changes. That makes them final: they are never collected or
// folded, and only a fold that has landed already takes their place in a merge. A person's seal also
// shows that they existed by now. It needs the owner key, or a delegate with seal scope.
func (w *Workspace) Seal(ctx context.Context, revset string, _ SealOptions) (SealResult, error) {
	return work.Update(ctx, w.space, func(k *work.Attempt) (result SealResult, err error) {
		result.Changes = []ChangeID{}
		by, err := k.Either(k.EverydayKey, k.OwnerKey, identity.ScopeSeal)
		if err != nil {
			return result, err
		}
		set, err := selection.Choose(k, revset)
		if err != nil || set.None() {
			return result, err
		}
		numbers := history.NumbersIn(set)
		j, err := gate.NewJudge(k)
		if err == nil {
			err = j.Check(numbers)
		}
		if err != nil {
			return result, err
		}
		var ids []identity.ID
		for _, n := range numbers {
			v := j.Verdicts[n]
			if v.Status == identity.StatusInvalid {
				return result, errkind.New(ErrUnverified, "change %s is invalid, so nothing was sealed: %s", v.ID.Short(), v.Reason)
			}
			ids, result.Changes = append(ids, identity.ID(v.ID)), append(result.Changes, changeID(v.ID))
		}
		seal, err := gate.AddSeal(k, by, numbers, ids)
		if result.Seal = nullID(seal); err != nil {
			return result, err
		}
		return result, k.CommitFinal(fmt.Sprintf("seal %d changes", len(ids)), func(*store.Tx) error { return nil })
	})
}
