package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/oplog"
)

// An AgentStatus is one session in the fleet view.
type AgentStatus struct {
	Name     string         `json:"name"`
	Dir      string         `json:"dir"`
	Bookmark string         `json:"bookmark"`
	Key      identity.KeyID `json:"key"`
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
	Expired bool           `json:"expired"`
	// Archived says that Dir has been removed until it is needed. Saved lists the
	// uncommitted files that then come back.
	Archived bool   `json:"archived"`
	Saved    []Path `json:"saved"`
}

// Agents lists the running sessions by name. It reads their commits, not their working files.
func (r *Repo) Agents(ctx context.Context) ([]AgentStatus, error) {
	return view(ctx, r.Workspace, func(k *work) ([]AgentStatus, error) {
		k.trial = true
		records, err := k.sessions()
		if err != nil {
			return nil, err
		}
		fleet := make([]AgentStatus, len(records))
		touching := map[touched][]int{}
		for i, rec := range records {
			changes, err := k.describeAgent(rec, &fleet[i])
			if err != nil {
				return nil, err
			}
			for t := range touches(changes, fleet[i].Files) {
				touching[t] = append(touching[t], i)
			}
		}
		noteOverlaps(fleet, touching)
		return fleet, nil
	})
}

func (k *work) sessions() ([]*workspaceRecord, error) {
	records, err := k.workspaces()
	return slices.DeleteFunc(records, func(rec *workspaceRecord) bool { return !rec.isAgent() }), err
}

// A touched is a path or a node: two agents may know one file by different names.
type touched struct {
	path Path
	node change.NodeID
}

func touches(changes []*history.Change, files []Path) map[touched]bool {
	set := map[touched]bool{}
	for _, path := range files {
		set[touched{path: path}] = true
	}
	for _, c := range changes {
		for i := range c.Edits {
			set[touched{node: c.Edits[i].Node}] = true
		}
	}
	return set
}

func noteOverlaps(fleet []AgentStatus, touching map[touched][]int) {
	shared := make([][][]int, len(fleet))
	for _, agents := range touching {
		for _, i := range agents {
			shared[i] = append(shared[i], agents)
		}
	}
	for i := range fleet {
		overlaps := make([]bool, len(fleet))
		for _, agents := range shared[i] {
			for _, j := range agents {
				overlaps[j] = j != i
			}
		}
		for j := range fleet {
			if overlaps[j] {
				fleet[i].Overlaps = append(fleet[i].Overlaps, fleet[j].Name)
			}
		}
	}
}

func (k *work) describeAgent(rec *workspaceRecord, a *AgentStatus) (changes []*history.Change, err error) {
	*a = AgentStatus{
		Name: rec.Name, Dir: k.ws.core.dirOf(rec), Bookmark: rec.Bookmark, Key: rec.Agent,
		Files: []Path{}, Conflicts: []Conflict{}, Overlaps: []string{}, Expired: true,
		Archived: rec.archived(), Saved: rec.savedPaths(),
	}
	view, err := k.present(rec.Agent)
	if err != nil {
		return nil, err
	}
	for _, m := range view.People.Lookup(rec.Agent) {
		a.Scope, a.Expires, a.Expired = m.Scope, m.Expires, !m.Live(k.now)
	}
	numbers, err := k.unlanded(rec)
	if err == nil {
		changes, err = k.Changes(numbers)
	}
	if a.Changes = convert(changes, func(c *history.Change) ChangeID { return changeID(c.ID) }); err != nil || len(changes) == 0 {
		return nil, err
	}
	own := k.bookmarks[rec.Bookmark].After.State
	names, err := k.newNamer(own)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		paths, err := names.paths(c)
		if err != nil {
			return nil, err
		}
		a.Files = append(a.Files, paths...)
	}
	a.Files = sortedSet(a.Files)
	m := merging{into: k.bookmarks[k.landingPlace()].After.State, from: own}
	var state history.StateID
	if m.from, err = k.ownWork(rec.Name, k.landingPlace(), m); err == nil {
		state, err = k.union(m)
	}
	if isBlocked(err) {
		a.Blocked = err.Error()
		return changes, nil
	} else if err != nil {
		return nil, err
	}
	a.Conflicts, err = k.conflicts(state)
	return changes, err
}

// baseOf returns the bookmark that a session started from or, if that is gone, the first.
func (k *work) baseOf(rec *workspaceRecord) (string, oplog.Target, error) {
	if base, err := k.loadBookmark(k, rec.Base); base != nil {
		return rec.Base, *base, err
	}
	target, err := k.bookmark(k.meta.Trunk)
	return k.meta.Trunk, target, err
}

// unlanded returns a session's changes that are not, as they are or folded, on
// its base, the first bookmark or where work lands.
func (k *work) unlanded(rec *workspaceRecord) ([]history.Number, error) {
	own, err := k.bookmark(rec.Bookmark)
	if err != nil {
		return nil, err
	}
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
	return k.BeyondSet(own.State, landed)
}
