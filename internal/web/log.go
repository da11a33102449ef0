package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A row is a change with its standing.
type row struct {
	oxygen.Change
	Verdict oxygen.VerifiedChange
}

// Marks are what is amiss with the change.
func (r row) Marks() (marks []badge) {
	if r.Verdict.Status != identity.StatusValid {
		marks = append(marks, standing(r.Verdict.Status))
	}
	if r.Verdict.Flagged != "" {
		marks = append(marks, badge{"warn", "after its role"})
	}
	return marks
}

func (s *site) verified(ctx context.Context, changes []oxygen.Change) ([]row, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	ids := make([]oxygen.ChangeID, len(changes))
	for i, c := range changes {
		ids[i] = c.ID
	}
	found, err := s.repo.Verify(ctx, oxygen.VerifyOptions{Changes: ids})
	if err != nil {
		return nil, err
	}
	rows := make([]row, len(changes))
	for i, c := range changes {
		rows[i] = row{c, found.Changes[i]}
	}
	return rows, nil
}

func (s *site) briefly(ctx context.Context, ids []oxygen.ChangeID) ([]oxygen.Change, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return s.repo.Log(ctx, oxygen.LogOptions{Changes: ids, Brief: true})
}

func (s *site) rowsOf(ctx context.Context, ids []oxygen.ChangeID) ([]row, error) {
	changes, err := s.briefly(ctx, ids)
	if err != nil {
		return nil, err
	}
	return s.verified(ctx, changes)
}

type run struct {
	Rows  []row
	Files int
	// Marks has those of all its rows, so that folding hides none.
	Marks []badge
}

type logView struct {
	Revset        string
	Path          oxygen.Path
	Mistake       string
	Runs          []run
	Newest, Older string
}

func (logView) title() string { return "Log" }

func (s *site) log(r *http.Request) (v logView, err error) {
	query := r.URL.Query()
	v.Revset, v.Path = strings.TrimSpace(query.Get("q")), oxygen.Path(query.Get("path"))
	options := oxygen.LogOptions{Revset: v.Revset, Limit: changesPerPage + 1, After: oxygen.ChangeID(query.Get("after")), Brief: true}
	if v.Path != "" {
		options.Paths = []string{string(v.Path)}
	}
	if options.After != "" {
		v.Newest = here(r, "after", "")
	}
	changes, err := s.repo.Log(r.Context(), options)
	if v.Revset != "" && (errors.Is(err, oxygen.ErrInvalid) || errors.Is(err, oxygen.ErrNotFound)) {
		v.Mistake = err.Error() // beside the box, where it can be put right
		return v, nil
	} else if err != nil {
		return v, err
	}
	if len(changes) > changesPerPage {
		changes = changes[:changesPerPage]
		v.Older = here(r, "after", string(changes[changesPerPage-1].ID))
	}
	rows, err := s.verified(r.Context(), changes)
	if err != nil {
		return v, err
	}
	for _, folded := range oxygen.GroupChanges(changes) {
		next := run{Files: len(folded.Files)}
		for _, c := range folded.Changes {
			found := rows[slices.IndexFunc(rows, func(r row) bool { return r.ID == c.ID })]
			next.Rows = append(next.Rows, found)
			for _, mark := range found.Marks() {
				if !slices.Contains(next.Marks, mark) {
					next.Marks = append(next.Marks, mark)
				}
			}
		}
		v.Runs = append(v.Runs, next)
	}
	return v, nil
}
