package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

type changeView struct {
	row
	// Owner is nil if the author is not known here.
	Owner *oxygen.Identity
	Graph graph
	Diff  paged[fileDiff]
}

func (v changeView) title() string { return subject(v.Message) }

// named returns the change whose ID, or the start of it, a request's path has.
func (s *site) named(r *http.Request) (oxygen.ChangeID, error) {
	prefix := r.PathValue("id")
	if strings.Trim(prefix, "0123456789abcdef") != "" {
		return "", errNoPage
	}
	found, err := s.repo.Select(r.Context(), prefix, oxygen.SelectOptions{Page: oxygen.Page{Limit: 1}})
	if err != nil {
		return "", err
	} else if found.Total != 1 || !strings.HasPrefix(string(found.Changes[0]), prefix) {
		return "", errNoPage
	}
	return found.Changes[0], nil
}

func (s *site) change(r *http.Request) (v changeView, err error) {
	ctx := r.Context()
	id, err := s.named(r)
	if err != nil {
		return v, err
	}
	if v.Diff.Pager, err = newPager(r, "page", filesPerPage); err != nil {
		return v, err
	}
	shown, err := s.repo.Show(ctx, string(id), oxygen.ShowOptions{Page: v.Diff.Pager.Page, MaxSize: maxFile})
	if err != nil {
		return v, err
	}
	rows, err := s.verified(ctx, []oxygen.Change{shown.Change})
	if err != nil {
		return v, err
	}
	v.row = rows[0]
	people, err := s.repo.Identities(ctx)
	if err != nil {
		return v, err
	}
	for i := range people {
		if people[i].ID == v.Author && v.AuthorName != "" {
			v.Owner = &people[i]
		}
	}
	if v.Graph, err = s.drawDependencies(ctx, v.Change); err != nil {
		return v, err
	}
	v.Diff.Items = layOut(shown.Diff, func(d oxygen.FileDiff) (raw, view string) {
		if d.Status != oxygen.FileDeleted {
			view = s.link("/files", "at", string(id), "path", string(d.Path))
		}
		return s.link("/change/"+string(id)+"/patch", "path", string(d.Path)), view
	})
	return v, v.Diff.Pager.of(shown.DiffTotal)
}

func (s *site) changePatch(w http.ResponseWriter, r *http.Request) error {
	id, err := s.named(r)
	if err != nil {
		return err
	}
	options := oxygen.DiffOptions{Revset: string(id)}
	if path := r.URL.Query().Get("path"); path != "" {
		options.Paths = []string{path}
	}
	diffs, err := s.repo.Diff(r.Context(), options)
	if err == nil {
		writePatch(w, r, diffs)
	}
	return err
}

// A graph has what a change needs on its left, and what folded into it below those.
type graph struct {
	Width, Height int
	Boxes         []box
	Edges         []edge
}

type box struct {
	X, Y                     int
	Class, Head, Label, Link string
}

type edge struct{ Class, Path string }

const (
	boxWidth, boxHeight = 250, 44
	boxPitch, boxGap    = 54, 70
	mostNeighbours      = 5
)

func (s *site) drawDependencies(ctx context.Context, c oxygen.Change) (g graph, err error) {
	needs, err := s.column(ctx, c.Deps, "parents("+string(c.ID)+")", "needs")
	if err != nil {
		return g, err
	}
	folds, err := s.column(ctx, c.Folds, "folded_from("+string(c.ID)+")", "folds")
	if err != nil {
		return g, err
	}
	left := slices.Concat(needs, folds)
	if len(left) == 0 {
		return g, nil
	}
	g.Width, g.Height = 2*boxWidth+boxGap+2, len(left)*boxPitch-(boxPitch-boxHeight)+2
	own := box{boxWidth + boxGap + 1, (g.Height - boxHeight) / 2, "own", c.ID.Short(), clip(34, subject(c.Message)), s.changeLink(c.ID)}
	for i, b := range left {
		b.X, b.Y = 1, 1+i*boxPitch
		x, from, to := b.X+boxWidth, b.Y+boxHeight/2, own.Y+boxHeight/2
		e := edge{"needs", fmt.Sprintf("M%d %dC%d %[2]d %[3]d %[4]d %[5]d %[4]d", x, from, x+boxGap/2, to, own.X)}
		if i >= len(needs) {
			e.Class = "folds"
		}
		g.Boxes, g.Edges = append(g.Boxes, b), append(g.Edges, e)
	}
	g.Boxes = append(g.Boxes, own)
	return g, nil
}

// column has a box for each of the first changes, and one that leads to a revset of them all.
func (s *site) column(ctx context.Context, ids []oxygen.ChangeID, revset, verb string) (boxes []box, err error) {
	changes, err := s.briefly(ctx, first(mostNeighbours, ids))
	for _, c := range changes {
		boxes = append(boxes, box{Class: changeCredit(c).Class, Head: verb + " " + c.ID.Short(), Label: clip(34, subject(c.Message)), Link: s.changeLink(c.ID)})
	}
	if more := len(ids) - len(changes); more > 0 {
		boxes = append(boxes, box{Class: "more", Head: verb, Label: fmt.Sprintf("%d more", more), Link: s.link("/", "q", revset)})
	}
	return boxes, err
}
