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
	s.Message = strings.TrimRight(s.Message, "\n") + "\n"
	for i, c := range changes {
		// The signed list is whole; the footer must fit in a message.
		if line := "\n" + folding.FooterKey + c.ID.String(); len(s.Message) < change.MaxMessage/2 {
			s.Message += line
		} else {
			s.Message += fmt.Sprintf("\n(and %d more)", len(changes)-i)
			break
		}
	}
	r, mirrored, err := Mirror(k, onto, want, onto, changes, s)
	if err == nil && !mirrored {
		err = errkind.New(errkind.Blocked, "the selected changes leave a conflict, which one change cannot hold: resolve it, and select the resolution too")
	}
	return r, err
}
