package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/oplog"
)

// An AgentStatus is one session in the fleet view.
type AgentStatus struct {
	// Name is the session's.
	Name string `json:"name"`
	// Dir holds its files.
	Dir string `json:"dir"`
	// Bookmark is the one that it commits on.
	Bookmark string `json:"bookmark"`
	// Key is the agent's.
	Key identity.KeyID `json:"key"`
	// Changes are those that have not landed, oldest first, and Files what they touch.
	Changes []ChangeID `json:"changes"`
	Files   []Path     `json:"files"`
	// Conflicts are those that landing it now would meet. With none, it lands cleanly.
	Conflicts []Conflict `json:"conflicts"`
	// Blocked says why it cannot be merged at all, if that is so.
	Blocked string `json:"blocked,omitempty"`
	// Overlaps names the other agents that touch some of the same files.
	Overlaps []string `json:"overlaps"`
	// Scope and Expires are the key's grant.
	Scope   identity.Scope `json:"scope"`
	Expires identity.Time  `json:"expires"`
	// Expired says that the key may not sign now.
	Expired bool `json:"expired"`
	// Archived says that Dir has been removed until it is needed. Saved lists the
	// uncommitted files that then come back.
	Archived bool   `json:"archived"`
	Saved    []Path `json:"saved"`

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

	record  *workspaceRecord
	changes []*history.Change
	// merged is what landing it leads to, if that is without conflict.
	merged history.StateID
}

// Agents lists the running sessions by name, and tries to merge each that it lists. It reads
// their commits, not their working files. To count sessions, use [Repo.Workspaces].
func (r *Repo) Agents(ctx context.Context, options ListAgentsOptions) ([]AgentStatus, error) {
	return view(ctx, r.Workspace, func(k *work) ([]AgentStatus, error) {
		k.trial, k.browsing = true, true
		all, err := k.sessions()
		if err != nil {
			return nil, err
		}
		chosen := all
		if options.Name != "" {
			if chosen = slices.DeleteFunc(slices.Clone(all), func(rec *workspaceRecord) bool { return rec.Name != options.Name }); len(chosen) == 0 {
				return nil, errorf(ErrNotFound, "there is no agent %q: `oxy agent list` shows them", options.Name)
			}
		}
		if chosen = window(chosen, options.Page); options.NoOverlaps {
			all = chosen
		}
		unlanded, err := k.unlanded(all)
		if err == nil && options.Judge > 0 && len(chosen) > 0 {
			err = k.hashLandingPlace()
		}
		agents := make([]fleetAgent, len(chosen))
		for i := 0; i < len(chosen) && err == nil; i++ {
			agents[i], err = k.describeAgent(chosen[i], unlanded[chosen[i]])
		}
		if err == nil && !options.NoOverlaps && len(all) > 1 {
			err = k.noteOverlaps(agents, all, unlanded)
		}
		if err == nil && options.Activity {
			err = k.noteActivity(agents)
		}
		if err == nil && options.Judge > 0 {
			err = k.noteRequirements(agents, options.Judge)
		}
		return convert(agents, func(a fleetAgent) AgentStatus { return a.AgentStatus }), err
	})
}

func (k *work) sessions() ([]*workspaceRecord, error) {
	records, err := k.workspaces()
	return slices.DeleteFunc(records, func(rec *workspaceRecord) bool { return !rec.isAgent() }), err
}

func (k *work) describeAgent(rec *workspaceRecord, unlanded []history.Number) (a fleetAgent, err error) {
	a = fleetAgent{record: rec}
	a.AgentStatus = AgentStatus{
		Name: rec.Name, Dir: k.ws.core.dirOf(rec), Bookmark: rec.Bookmark, Key: rec.Agent,
		Files: []Path{}, Conflicts: []Conflict{}, Overlaps: []string{}, Expired: true,
		Archived: rec.archived(), Saved: rec.savedPaths(),
	}
	view, err := k.present(rec.Agent)
	if err != nil {
		return a, err
	}
	for _, m := range view.People.Lookup(rec.Agent) {
		a.Scope, a.Expires, a.Expired = m.Scope, m.Expires, !m.Live(k.now)
	}
	if a.changes, err = k.Changes(unlanded); err != nil {
		return a, err
	}
	if a.Changes = convert(a.changes, func(c *history.Change) ChangeID { return changeID(c.ID) }); len(unlanded) == 0 {
		return a, nil
	}
	own := k.bookmarks[rec.Bookmark].After.State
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
	a.Files = sortedSet(a.Files)
	_, state, err := k.tryLanding(rec.Name, own)
	if isBlocked(err) {
		a.Blocked = err.Error()
		return a, nil
	} else if err != nil {
		return a, err
	}
	if a.Conflicts, err = k.conflicts(state); len(a.Conflicts) == 0 {
		a.merged = state
	}
	return a, err
}

// tryLanding returns where work lands by default, as it stands and with a source's state merged in.
func (k *work) tryLanding(source string, state history.StateID) (before, after history.StateID, err error) {
	target, err := k.bookmark(k.landingPlace())
	m := merging{into: target.State, from: state}
	if err == nil {
		m.from, err = k.ownWork(source, k.landingPlace(), m)
	}
	if err == nil {
		after, err = k.union(m)
	}
	return target.State, after, err
}

// baseOf returns the bookmark that a session started from or, if that is gone, the first.
func (k *work) baseOf(rec *workspaceRecord) (string, oplog.Target, error) {
	if base, err := k.loadBookmark(k, rec.Base); base != nil {
		return rec.Base, *base, err
	}
	target, err := k.bookmark(k.meta.Trunk)
	return k.meta.Trunk, target, err
}

// unlanded returns each session's changes that are not, as they are or folded, on
// its base, the first bookmark or where work lands.
func (k *work) unlanded(records []*workspaceRecord) (map[*workspaceRecord][]history.Number, error) {
	const many = 16
	if len(records) > many { // one pass is then quicker than a search for each
		if _, err := k.allBookmarks(); err != nil {
			return nil, err
		}
	}
	unlanded, byBase := make(map[*workspaceRecord][]history.Number, len(records)), map[string]*history.Outside{}
	for _, rec := range records {
		own, err := k.bookmark(rec.Bookmark)
		if err == nil && byBase[rec.Base] == nil {
			byBase[rec.Base], err = k.outsideBase(rec)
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

func (k *work) outsideBase(rec *workspaceRecord) (*history.Outside, error) {
	base, _, err := k.baseOf(rec)
	if err != nil {
		return nil, err
	}
	landed, err := k.absorbed(base)
	if err != nil {
		return nil, err
	}
	for _, other := range slices.Compact([]string{base, k.meta.Trunk, k.landingPlace()})[1:] {
		there, err := k.absorbed(other)
		if err != nil {
			return nil, err
		}
		landed = landed.Union(there)
	}
	return k.Outside(landed), nil
}
