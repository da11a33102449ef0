package oxygen

import (
	"context"
	"errors"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/merge"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// An AgentStatus is one session in the fleet view.
type AgentStatus struct {
	// Name is the session's.
	Name string `json:"name"`
	// Dir holds its files.
	Dir string `json:"dir"`
	// Bookmark is the one that it commits on.
	Bookmark string `json:"bookmark"`
	// Base is the bookmark that a sync takes in.
	Base string `json:"base"`
	// Key is the agent's.
	Key identity.KeyID `json:"key"`
	// Changes are those that have not landed, oldest first.
	Changes []ChangeID `json:"changes"`
	// Files are those that they touch.
	Files []Path `json:"files"`
	// Conflicts are those that landing it now would meet. With none, it lands cleanly.
	Conflicts []Conflict `json:"conflicts"`
	// Blocked says why it cannot be merged at all, if that is so.
	Blocked string `json:"blocked,omitempty"`
	// Overlaps names the other agents that touch some of the same files.
	Overlaps []string `json:"overlaps"`
	// Scope is what its key may sign.
	Scope identity.Scope `json:"scope"`
	// Expires is when its key's grant ends.
	Expires identity.Time `json:"expires"`
	// Expired says that the key may not sign now.
	Expired bool `json:"expired"`
	// Ended says that the key was removed or revoked, so that starting the session again does not renew it.
	Ended bool `json:"ended"`
	// Archived says that Dir has been removed until it is needed.
	Archived bool `json:"archived"`
	// Saved lists the uncommitted files that come back with an archived session.
	Saved []Path `json:"saved"`

	// Requirements are what policy asks, if a person whom it lists lands the session now. There are none
	// without [ListAgentsOptions.Judge], or if it cannot be merged, has nothing to land, or would take the changes to verify past the limit.
	Requirements []Requirement `json:"requirements,omitempty"`
	// Activity, on request, has the time of each change that its key recorded under its name, landed or not.
	Activity []identity.Time `json:"activity,omitempty"`
}

// ListAgentsOptions choose sessions, and what to find out about them.
type ListAgentsOptions struct {
	// Page is the part of the list to return.
	Page
	// Name, if it is set, is the only session.
	Name string
	// NoOverlaps leaves Overlaps empty, and so reads no other session's changes.
	NoOverlaps bool
	// Activity fills in each session's, which reads the times of all changes.
	Activity bool
	// Judge is the most changes to verify, in all, to find the sessions' Requirements.
	Judge int
}

// A fleetAgent is a session while it is being described.
type fleetAgent struct {
	AgentStatus

	record  *work.Record
	changes []*history.Change
	// merged is what landing it leads to, if that is without conflict.
	merged history.StateID
}

// Agents lists the running sessions by name, and tries to merge each that it lists. It reads
// their commits, not their working files. To count sessions, use [Repo.Workspaces].
func (r *Repo) Agents(ctx context.Context, options ListAgentsOptions) ([]AgentStatus, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	return work.View(ctx, r.space, func(k *work.Attempt) ([]AgentStatus, error) {
		k.Trial, k.Browsing = true, true
		all, err := k.Sessions()
		if err != nil {
			return nil, err
		}
		chosen := all
		if options.Name != "" {
			if chosen = slices.DeleteFunc(slices.Clone(all), func(rec *work.Record) bool { return rec.Name != options.Name }); len(chosen) == 0 {
				return nil, errkind.New(ErrNotFound, "there is no agent %q: `oxy agent list` shows them", options.Name)
			}
		}
		if chosen = window(chosen, options.Page); options.NoOverlaps {
			all = chosen
		}
		unlanded, err := unlandedChanges(k, all)
		if err == nil && options.Judge > 0 && len(chosen) > 0 {
			err = hashLandingPlace(k)
		}
		agents := make([]fleetAgent, len(chosen))
		for i := 0; i < len(chosen) && err == nil; i++ {
			agents[i], err = describeAgent(k, chosen[i], unlanded[chosen[i]])
		}
		if err == nil && !options.NoOverlaps && len(all) > 1 {
			err = noteOverlaps(k, &r.touching, agents, all, unlanded)
		}
		if err == nil && options.Activity {
			err = noteActivity(k, agents)
		}
		if err == nil && options.Judge > 0 {
			err = noteRequirements(k, agents, options.Judge)
		}
		return lists.Map(agents, func(a fleetAgent) AgentStatus { return a.AgentStatus }), err
	})
}

func describeAgent(k *work.Attempt, rec *work.Record, unlanded []history.Number) (a fleetAgent, err error) {
	a = fleetAgent{record: rec}
	a.AgentStatus = AgentStatus{
		Name: rec.Name, Dir: k.Space.Repo.DirOf(rec), Bookmark: rec.Bookmark, Key: rec.Agent,
		Files: []Path{}, Conflicts: []Conflict{}, Overlaps: []string{}, Expired: true,
		Archived: rec.Archived(), Saved: savedPaths(rec),
	}
	if a.Base, _, err = k.BaseOf(rec); err != nil {
		return a, err
	}
	view, err := k.Present(rec.Agent)
	if err != nil {
		return a, err
	}
	for _, m := range view.People.Lookup(rec.Agent) {
		a.Scope, a.Expires, a.Expired, a.Ended = m.Scope, m.Expires, !m.Live(k.Now), m.Removed != 0 || m.Revoked != 0
	}
	if a.changes, err = k.Changes(unlanded); err != nil {
		return a, err
	}
	if a.Changes = lists.Map(a.changes, func(c *history.Change) ChangeID { return changeID(c.ID) }); len(unlanded) == 0 {
		return a, nil
	}
	own := k.Bookmarks[rec.Bookmark].After.State
	names, err := k.NewNamer(own)
	if err != nil {
		return a, err
	}
	for _, c := range a.changes {
		paths, err := pathsOf(names, c)
		if err != nil {
			return a, err
		}
		a.Files = append(a.Files, paths...)
	}
	a.Files = lists.Set(a.Files)
	_, state, err := tryLanding(k, rec.Name, own)
	if errors.Is(err, ErrBlocked) {
		a.Blocked = err.Error()
		return a, nil
	} else if err != nil {
		return a, err
	}
	if a.Conflicts, err = conflictsAt(k, state); len(a.Conflicts) == 0 {
		a.merged = state
	}
	return a, err
}

// tryLanding returns where work lands by default, as it stands and with a source's state merged in.
func tryLanding(k *work.Attempt, source string, state history.StateID) (before, after history.StateID, err error) {
	target, err := k.Bookmark(gitbridge.LandingPlace(k))
	m := merge.Onto(gitbridge.LandingPlace(k), target, state, "")
	if err == nil {
		m.From, err = gitbridge.OwnWork(k, source, gitbridge.LandingPlace(k), m)
	}
	if err == nil {
		after, err = merge.Union(k, m)
	}
	return target.State, after, err
}

// unlandedChanges returns each session's changes that are not, as they are or folded, on
// its base, the first bookmark or where work lands.
func unlandedChanges(k *work.Attempt, records []*work.Record) (map[*work.Record][]history.Number, error) {
	const many = 16
	if len(records) > many { // one pass is then quicker than a search for each
		if _, err := k.AllBookmarks(); err != nil {
			return nil, err
		}
	}
	unlanded, byBase := make(map[*work.Record][]history.Number, len(records)), map[string]*history.Outside{}
	for _, rec := range records {
		own, err := k.Bookmark(rec.Bookmark)
		if err == nil && byBase[rec.Base] == nil {
			byBase[rec.Base], err = outsideBase(k, rec)
		}
		if err == nil {
			unlanded[rec], err = byBase[rec.Base].Of(own.State)
		}
		if err != nil {
			return nil, err
		}
	}
	return unlanded, nil
}

func outsideBase(k *work.Attempt, rec *work.Record) (*history.Outside, error) {
	base, _, err := k.BaseOf(rec)
	if err != nil {
		return nil, err
	}
	landed, err := folding.Absorbed(k, base)
	if err != nil {
		return nil, err
	}
	for _, other := range slices.Compact([]string{base, k.Meta.Trunk, gitbridge.LandingPlace(k)})[1:] {
		there, err := folding.Absorbed(k, other)
		if err != nil {
			return nil, err
		}
		landed = landed.Union(there)
	}
	return k.Outside(landed), nil
}
