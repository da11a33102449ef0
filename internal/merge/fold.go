package merge

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// RecordFold records, on one state, the change that gives it the files of another.
func RecordFold(k *work.Attempt, onto, want history.StateID, sources []history.Number, s work.Signing) (work.Recorded, error) {
	changes, err := k.Changes(sources)
	if err == nil {
		err = gate.CheckUnsealed(k, history.SetOf(sources))
	}
	if err != nil {
		return work.Recorded{}, err
	}
	if s.Message == "" {
		s.Message = folding.Summary("Fold", changes)
	}
	message := []byte(strings.TrimRight(s.Message, "\n") + "\n")
	for i, c := range changes {
		// The signed list is whole; the footer must fit in a message.
		if len(message) >= change.MaxMessage/2 {
			message = fmt.Appendf(message, "\n(and %d more)", len(changes)-i)
			break
		}
		message = fmt.Appendf(message, "\n%s%s", folding.FooterKey, c.ID)
	}
	s.Message = string(message)
	r, mirrored, err := Mirror(k, onto, want, onto, changes, s)
	if err == nil && !mirrored {
		err = errkind.New(errkind.Blocked, "the selected changes leave a conflict, which one change cannot hold: resolve it, and select the resolution too")
	}
	return r, err
}
