package mcp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	defaultLimit = 20
	// maxLimit is more changes than fit a page.
	maxLimit = 200
)

type logIn struct {
	Revset string        `json:"revset,omitempty" jsonschema:"Which changes, such as a bookmark's name. The default is this session's history."`
	Paths  []oxygen.Path `json:"paths,omitempty" jsonschema:"Only changes to these files and directories."`
	Limit  uint16        `json:"limit,omitempty" jsonschema:"The most changes on a page. The default is 20."`
	pageIn
}

type logOut struct {
	Changes []change `json:"changes"`
	pageOut
}

type change struct {
	ID      string        `json:"id"`
	Author  string        `json:"author"`
	Agent   string        `json:"agent,omitempty" jsonschema:"Set if an agent signed it."`
	Time    string        `json:"time"`
	Message excerpt       `json:"message"`
	Files   []oxygen.Path `json:"files"`
	Omitted int           `json:"omitted,omitempty" jsonschema:"How many files are left out. diff lists them all."`
}

func changeOf(c oxygen.Change) change {
	out := change{
		ID: string(c.ID), Author: c.AuthorName, Agent: string(c.Agent),
		Time: c.Time.Time().UTC().Format(time.RFC3339), Message: excerptOf(c.Message, asideBytes),
	}
	out.Files = slices.Clone(few(c.Files, &out.Omitted))
	return out
}

// A history is read only as far as its pages are.
type history struct {
	session *oxygen.Session
	options oxygen.LogOptions

	mu      sync.Mutex
	changes []change
	whole   bool
}

// reach reads until there are n changes. Newer ones may have come since, so it goes on after the last that it has.
func (h *history) reach(ctx context.Context, n int) error {
	for !h.whole && len(h.changes) < n {
		h.options.Limit = max(n, 4*h.options.Limit)
		log, err := h.session.Log(ctx, h.options)
		if err != nil {
			return err
		}
		whole, last := len(log) < h.options.Limit, -1
		if len(h.changes) > 0 {
			last = slices.IndexFunc(log, func(c oxygen.Change) bool { return string(c.ID) == h.changes[len(h.changes)-1].ID })
			if last < 0 && whole {
				return errors.New("the history has been rewritten since the first page: call again without a cursor")
			} else if last < 0 {
				continue
			}
		}
		h.changes, h.whole = append(h.changes, convert(log[last+1:], changeOf)...), whole
	}
	return nil
}

func (t *tools) log(_ context.Context, in logIn) (listing[*logOut], error) {
	limit := min(int(in.Limit), maxLimit)
	if limit == 0 {
		limit = defaultLimit
	}
	h := &history{session: t.session, options: oxygen.LogOptions{Revset: in.Revset, Paths: paths(in.Paths)}, changes: []change{}}
	return listing[*logOut]{pageBytes, func(ctx context.Context, from int) (*logOut, int, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if err := h.reach(ctx, from+limit+1); err != nil {
			return nil, 0, err
		}
		page := &logOut{Changes: fit(h.changes[from:min(from+limit, len(h.changes))], pageBytes)}
		if next := from + len(page.Changes); next < len(h.changes) {
			return page, next, nil
		}
		return page, 0, nil
	}}, nil
}
