package web

import (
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
	Agents                         paged[agentRow]
	Clean, Conflicting, Unlandable int
	// Since is where the charts of activity begin.
	Since    identity.Time
	Overlaps overlapMap
}

func (fleetView) title() string { return "Fleet" }

type agentRow struct {
	oxygen.AgentStatus
	Latest *oxygen.Change
	// Charted counts the changes in Bars, which are the latest.
	Charted int
	Bars    []bar
}

type bar struct{ X, Y, Height, Changes int }

const (
	chartBars, barPitch, chartHeight = 30, 6, 28
	mostCharted                      = 2000 // changes on a page
	mostDrawn                        = 24   // agents
)

func (s *site) fleet(r *http.Request) (v fleetView, err error) {
	agents, err := s.repo.Agents(r.Context())
	if err != nil {
		return v, err
	}
	rows := make([]agentRow, len(agents))
	for i, a := range agents {
		switch rows[i].AgentStatus = a; {
		case len(a.Conflicts) > 0:
			v.Conflicting++
		case a.Blocked != "":
			v.Unlandable++
		case len(a.Changes) > 0:
			v.Clean++
		}
	}
	if v.Agents, err = paginate(r, "page", rowsPerPage, rows); err != nil {
		return v, err
	}
	v.Overlaps = drawOverlaps(agents)
	v.Since, err = s.chart(r.Context(), v.Agents.Items)
	return v, err
}

// chart draws each agent's unlanded changes on one axis of time, and returns where that begins.
func (s *site) chart(ctx context.Context, rows []agentRow) (since identity.Time, err error) {
	var ids []oxygen.ChangeID
	for i, a := range rows {
		rows[i].Charted = min(len(a.Changes), mostCharted/len(rows))
		ids = append(ids, a.Changes[len(a.Changes)-rows[i].Charted:]...)
	}
	changes, err := s.repo.Describe(ctx, ids)
	if err != nil {
		return 0, err
	}
	now := identity.At(time.Now())
	since = now.Add(-10 * time.Minute)
	for _, c := range changes {
		since = min(since, c.Time)
	}
	for i := range rows {
		own := changes[:rows[i].Charted]
		changes = changes[len(own):]
		var counts [chartBars]int
		for j, c := range own {
			counts[int(float64(min(c.Time, now)-since)/float64(now-since)*(chartBars-1))]++
			rows[i].Latest = &own[j]
		}
		for j, n := range counts {
			height := 1
			if n > 0 {
				height = 4 + (chartHeight-4)*n/slices.Max(counts[:])
			}
			rows[i].Bars = append(rows[i].Bars, bar{j * barPitch, chartHeight - height, height, n})
		}
	}
	return since, nil
}

// An overlapMap puts agents on a ring, and joins those that touch the same files.
type overlapMap struct {
	Nodes  []overlapNode
	Chords []string
	// Undrawn counts the overlapping agents that it has no room for.
	Undrawn int
}

type overlapNode struct {
	Name, Class, Anchor  string
	X, Y, LabelX, LabelY int
}

func drawOverlaps(agents []oxygen.AgentStatus) (m overlapMap) {
	const centreX, centreY, radiusX, radiusY = 320, 150, 150, 115
	all := slices.DeleteFunc(slices.Clone(agents), func(a oxygen.AgentStatus) bool { return len(a.Overlaps) == 0 })
	drawn := first(mostDrawn, all)
	m.Undrawn = len(all) - len(drawn)
	for i, a := range drawn {
		sin, cos := math.Sincos(math.Pi + 2*math.Pi*(float64(i)+0.25)/float64(len(drawn)))
		n := overlapNode{Name: a.Name, Class: "clean", Anchor: "start", X: centreX + int(radiusX*cos), Y: centreY + int(radiusY*sin)}
		n.LabelX, n.LabelY = n.X+int(16*cos), n.Y+int(18*sin)+4
		if cos < 0 {
			n.Anchor = "end"
		}
		if len(a.Conflicts) > 0 || a.Blocked != "" {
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
