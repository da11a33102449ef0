package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

type conflict struct {
	oxygen.Conflict
	// Agent is set if the conflict is not there yet, and landing that agent would meet it.
	Agent string
}

// Argument is the path as a command at the workspace's root takes it.
func (c conflict) Argument() string { return shellWord("./" + string(c.Path)) }

type conflictsView struct {
	Agent     string
	Conflicts paged[conflict]
	// Tried places the agents whose landings were tried among all.
	Tried *pager
}

func (conflictsView) title() string { return "Conflicts" }

func (s *site) conflicts(r *http.Request) (v conflictsView, err error) {
	var all []conflict
	if v.Agent = r.URL.Query().Get("agent"); v.Agent == "" {
		own, err := s.repo.Conflicts(r.Context(), oxygen.ListConflictsOptions{})
		if err != nil {
			return v, err
		}
		for _, c := range own {
			all = append(all, conflict{Conflict: c})
		}
	}
	// Other agents have other conflicts, so the links to them start at the first.
	others := r.Clone(r.Context())
	others.URL.RawQuery = strings.TrimPrefix(withParameters(r.URL.Query(), "page", ""), "?")
	if v.Tried, err = newPager(others, "agents", mergesPerPage); err != nil {
		return v, err
	}
	fleet, err := s.agents(r.Context(), v.Tried, oxygen.ListAgentsOptions{Name: v.Agent, NoOverlaps: true})
	if err != nil {
		return v, err
	}
	// Landing meets the bookmark's own conflicts too, which are listed once.
	listed := map[string]bool{}
	for _, c := range all {
		listed[conflictKey(c.Conflict)] = true
	}
	for _, a := range fleet {
		for _, c := range a.Conflicts {
			if !listed[conflictKey(c)] {
				all = append(all, conflict{c, a.Name})
			}
		}
	}
	v.Conflicts, err = paginate(r, "page", conflictsPerPage, all)
	return v, err
}

func conflictKey(c oxygen.Conflict) string { return fmt.Sprint(c.Node, c.Kind, c.Changes) }
