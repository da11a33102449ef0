package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/lists"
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

// log reads the history a page at a time. Each goes on after the last change of the one before, whatever has arrived since.
func (t *tools) log(_ context.Context, in logIn) (listing[*logOut], error) {
	limit := min(cmp.Or(int(in.Limit), defaultLimit), maxLimit)
	var mu sync.Mutex
	before := map[int]oxygen.ChangeID{} // by the offset of a page
	return listing[*logOut]{pageBytes, func(ctx context.Context, from int) (*logOut, int, error) {
		mu.Lock()
		defer mu.Unlock()
		log, err := t.session.Log(ctx, oxygen.LogOptions{Revset: in.Revset, Paths: paths(in.Paths), After: before[from], Limit: limit + 1})
		if err != nil {
			return nil, 0, err
		} else if from > 0 && len(log) == 0 {
			return nil, 0, errors.New("the history has been rewritten since the first page: call again without a cursor")
		}
		page := &logOut{Changes: fit(lists.Map(log[:min(limit, len(log))], changeOf), pageBytes)}
		shown := len(page.Changes)
		if shown == len(log) {
			return page, 0, nil
		}
		before[from+shown] = log[shown-1].ID
		return page, from + shown, nil
	}}, nil
}
