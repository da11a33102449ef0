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
	// Latest is its last unlanded change, if it has any.
	Latest *row
	// Charted counts the changes in Bars.
	Charted int
	Bars    []bar
}

// Doubted says that its work cannot land as it is, for its key was revoked or had ended.
func (a agentRow) Doubted() bool {
	return a.Latest != nil && a.Latest.Verdict.Status != identity.StatusValid
}

type bar struct{ X, Y, Height, Changes int }

const (
	chartBars, barPitch, chartHeight = 30, 6, 28
	mostCharted                      = 2000 // changes on a page
	mostDrawn                        = 24   // agents
)

func (s *site) fleet(r *http.Request) (v fleetView, err error) {
	rows, err := s.agentRows(r.Context())
	if err != nil {
		return v, err
	}
	for _, a := range rows {
		switch {
		case len(a.Conflicts) > 0:
			v.Conflicting++
		case a.Blocked != "" || a.Doubted():
			v.Unlandable++
		case len(a.Changes) > 0:
			v.Clean++
		}
	}
	if v.Agents, err = paginate(r, "page", rowsPerPage, rows); err != nil {
		return v, err
	}
	v.Overlaps = drawOverlaps(rows)
	v.Since, err = s.chart(r.Context(), v.Agents.Items)
	return v, err
}

func (s *site) agentRows(ctx context.Context) ([]agentRow, error) {
	agents, err := s.repo.Agents(ctx)
	if err != nil {
		return nil, err
	}
	var ids []oxygen.ChangeID
	for _, a := range agents {
		ids = append(ids, a.Changes[max(len(a.Changes)-1, 0):]...)
	}
	latest, err := s.rowsOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	rows := make([]agentRow, len(agents))
	for i, a := range agents {
		if rows[i].AgentStatus = a; len(a.Changes) > 0 {
			rows[i].Latest, latest = &latest[0], latest[1:]
		}
	}
	return rows, nil
}

// chart draws the fleet's latest changes, landed or not, on one axis of time, and returns where that begins.
func (s *site) chart(ctx context.Context, rows []agentRow) (since identity.Time, err error) {
	found, err := s.repo.Select(ctx, byAgents, oxygen.SelectOptions{Limit: mostCharted})
	if err != nil {
		return 0, err
	}
	changes, err := s.repo.Describe(ctx, found.Changes)
	if err != nil {
		return 0, err
	}
	now := identity.At(time.Now())
	since = now.Add(-10 * time.Minute)
	times := make([][]identity.Time, len(rows))
	for _, c := range changes {
		if i := slices.IndexFunc(rows, func(a agentRow) bool { return a.Key == c.Signer && (c.Session == "" || a.Name == string(c.Session)) }); i >= 0 {
			since, times[i] = min(since, c.Time), append(times[i], min(c.Time, now))
		}
	}
	for i := range rows {
		var counts [chartBars]int
		for _, t := range times[i] {
			counts[int((float64(t)-float64(since))/(float64(now)-float64(since))*(chartBars-1))]++
		}
		for j, n := range counts {
			height := 1
			if n > 0 {
				height = 4 + (chartHeight-4)*n/slices.Max(counts[:])
			}
			rows[i].Charted, rows[i].Bars = len(times[i]), append(rows[i].Bars, bar{j * barPitch, chartHeight - height, height, n})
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

func drawOverlaps(agents []agentRow) (m overlapMap) {
	const centreX, centreY, radiusX, radiusY = 320, 150, 150, 115
	all := slices.DeleteFunc(slices.Clone(agents), func(a agentRow) bool { return len(a.Overlaps) == 0 })
	drawn := first(mostDrawn, all)
	m.Undrawn = len(all) - len(drawn)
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
