package web

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type fleetView struct {
	Agents paged[agentRow]
	// These count the agents on the page.
	Ready, Waiting, Conflicting, Unlandable int
	// Since is where the charts of activity begin.
	Since    identity.Time
	Overlaps overlapMap
	// Only is the one agent that was asked for, if one was.
	Only string
}

func (fleetView) title() string { return "Fleet" }

type agentRow struct {
	oxygen.AgentStatus
	// Latest is its last unlanded change, if it has any.
	Latest *row
	Bars   []bar
}

// Doubted says that its work cannot land as it is, for its key was revoked or had ended.
func (a agentRow) Doubted() bool {
	return a.Latest != nil && a.Latest.Verdict.Status != identity.StatusValid
}

// Unmet is what policy still asks.
func (a agentRow) Unmet() []oxygen.Requirement {
	return slices.DeleteFunc(slices.Clone(a.Requirements), func(r oxygen.Requirement) bool { return r.Met })
}

type bar struct{ X, Y, Height, Changes int }

const (
	chartBars, barPitch, chartHeight = 30, 6, 28
)

// agents lists the sessions on a page, and places that among all.
func (s *site) agents(ctx context.Context, p *pager, options oxygen.ListAgentsOptions) ([]oxygen.AgentStatus, error) {
	options.Page = p.Page
	agents, err := s.repo.Agents(ctx, options)
	if err != nil || options.Name != "" {
		return agents, cmp.Or(err, p.of(1))
	}
	all, err := s.repo.Workspaces(ctx)
	return agents, cmp.Or(err, p.of(len(slices.DeleteFunc(all, func(w oxygen.WorkspaceInfo) bool { return !w.Agent }))))
}

func (s *site) fleet(r *http.Request) (v fleetView, err error) {
	if v.Agents.Pager, err = newPager(r, "page", agentsPerPage); err != nil {
		return v, err
	}
	v.Only = r.URL.Query().Get("agent")
	fleet, err := s.agents(r.Context(), v.Agents.Pager, oxygen.ListAgentsOptions{Name: v.Only, Activity: true, Judge: judgedPerPage})
	if err != nil {
		return v, err
	}
	var ids []oxygen.ChangeID
	for _, a := range fleet {
		ids = append(ids, a.Changes[max(len(a.Changes)-1, 0):]...)
	}
	latest, err := s.rowsOf(r.Context(), ids)
	if err != nil {
		return v, err
	}
	for _, agent := range fleet {
		a := agentRow{AgentStatus: agent}
		if len(a.Changes) > 0 {
			a.Latest, latest = &latest[0], latest[1:]
		}
		switch {
		case len(a.Conflicts) > 0:
			v.Conflicting++
		case a.Blocked != "" || a.Doubted():
			v.Unlandable++
		case len(a.Unmet()) > 0:
			v.Waiting++
		case len(a.Requirements) > 0:
			v.Ready++
		}
		v.Agents.Items = append(v.Agents.Items, a)
	}
	v.Overlaps, v.Since = drawOverlaps(v.Agents.Items), chart(v.Agents.Items)
	return v, nil
}

// chart draws the agents' changes, landed or not, on one axis of time, and returns where that begins.
func chart(rows []agentRow) (since identity.Time) {
	now := identity.At(time.Now())
	since = now.Add(-10 * time.Minute)
	for _, a := range rows {
		if len(a.Activity) > 0 {
			since = min(since, slices.Min(a.Activity))
		}
	}
	for i := range rows {
		var counts [chartBars]int
		for _, t := range rows[i].Activity {
			counts[int((float64(min(t, now))-float64(since))/(float64(now)-float64(since))*(chartBars-1))]++
		}
		for j, n := range counts {
			height := 1
			if n > 0 {
				height = 4 + (chartHeight-4)*n/slices.Max(counts[:])
			}
			rows[i].Bars = append(rows[i].Bars, bar{j * barPitch, chartHeight - height, height, n})
		}
	}
	return since
}

// An overlapMap puts agents on a ring, and joins those that touch the same files.
type overlapMap struct {
	Nodes  []overlapNode
	Chords []string
	// Undrawn counts the overlapping agents that are on other pages.
	Undrawn int
}

type overlapNode struct {
	Name, Class, Anchor  string
	X, Y, LabelX, LabelY int
}

func drawOverlaps(agents []agentRow) (m overlapMap) {
	const centreX, centreY, radiusX, radiusY = 320, 150, 150, 115
	drawn := slices.DeleteFunc(slices.Clone(agents), func(a agentRow) bool { return len(a.Overlaps) == 0 })
	undrawn := map[string]bool{}
	for _, a := range drawn {
		for _, name := range a.Overlaps {
			undrawn[name] = true
		}
	}
	for _, a := range drawn {
		delete(undrawn, a.Name)
	}
	m.Undrawn = len(undrawn)
	for i, a := range drawn {
		sin, cos := math.Sincos(math.Pi + 2*math.Pi*(float64(i)+0.25)/float64(len(drawn)))
		n := overlapNode{Name: a.Name, Class: "clean", Anchor: "start", X: centreX + int(radiusX*cos), Y: centreY + int(radiusY*sin)}
		n.LabelX, n.LabelY = n.X+int(16*cos), n.Y+int(18*sin)+4
		if cos < 0 {
			n.Anchor = "end"
		}
		if len(a.Conflicts) > 0 || a.Blocked != "" || a.Doubted() {
			n.Class = "conflicting"
		}
		for _, other := range m.Nodes {
			if slices.Contains(a.Overlaps, other.Name) {
				m.Chords = append(m.Chords, fmt.Sprintf("M%d %dQ%d %d %d %d", other.X, other.Y, centreX, centreY, n.X, n.Y))
			}
		}
		m.Nodes = append(m.Nodes, n)
	}
	return m
}
