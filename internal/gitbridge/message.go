package gitbridge

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// mostTrailers is how many changes a commit names.
const mostTrailers = 100

func isUnlisted(c *history.Change) bool { return c.SettlesOnly() && len(c.Folds) == 0 }

// gitMessage describes the changes that a commit adds, and names them and their agents in trailers.
func (l Landing) gitMessage(from, to history.StateID, held holding) (string, error) {
	numbers, err := l.Beyond(to, from)
	if err != nil {
		return "", err
	}
	changes, err := l.Changes(numbers)
	if err == nil {
		changes, err = l.leaveOut(changes, held)
	}
	if err != nil {
		return "", err
	}
	changes = slices.DeleteFunc(changes, isUnlisted)
	text := l.Message
	if text == "" && len(changes) > 0 {
		text = folding.Summary("Land", changes)
	}
	trailers, err := agentTrailers(l.Attempt, changes)
	for _, c := range changes[:min(len(changes), mostTrailers)] {
		trailers = append(trailers, git.Trailer{Key: git.ChangeKey, Value: c.ID.String()})
	}
	if work.Subject(text) == "" {
		text = "Land " + cmp.Or(l.From, l.Into)
	}
	return git.Message(text, trailers), err
}

func agentTrailers(k *work.Attempt, changes []*history.Change) (trailers []git.Trailer, err error) {
	all := &bitset.BitSet{}
	for _, c := range changes {
		sources, err := folding.Sources(k, c.Number)
		if err != nil {
			return nil, err
		}
		all.InPlaceUnion(sources.Set(uint(c.Number)))
	}
	for _, n := range history.NumbersIn(all) {
		header, err := k.Header(n)
		if err != nil {
			return nil, err
		}
		signer, err := k.SignerOf(header.Signer)
		if err != nil {
			return nil, err
		}
		agent := signer.Agent()
		for _, t := range [...]git.Trailer{{Key: git.AgentKey, Value: agent}, {Key: git.SessionKey, Value: header.Session}} {
			if agent != "" && t.Value != "" && (t.Key == git.AgentKey || t.Value != agent && !isUnasked(header)) && !slices.Contains(trailers, t) {
				trailers = append(trailers, t)
			}
		}
	}
	return trailers, nil
}
