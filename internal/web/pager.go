package web

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// How much one page holds.
const (
	changesPerPage   = 100
	rowsPerPage      = 50
	agentsPerPage    = 20
	mergesPerPage    = 50  // agents whose landings the page of conflicts tries
	judgedPerPage    = 400 // changes that the fleet verifies for policy
	epochsPerPage    = 10
	entriesPerPage   = 500
	linesPerPage     = 1000
	conflictsPerPage = 20
	filesPerPage     = 25
	diffLinesPerFile = 500
	diffLinesPerPage = 2000
	maxLine          = 2000     // bytes
	maxText          = 16 << 10 // bytes of a message, a comment or a side
	maxFile          = 1 << 20  // bytes of a file that is shown or compared
)

// A pager is one page's place in a list.
type pager struct {
	From, To, Total int
	Previous, Next  string
	// Endless says that the list has not been counted.
	Endless bool

	request   *http.Request
	parameter string
	number    int
	oxygen.Page
}

func newPager(r *http.Request, parameter string, size int) (*pager, error) {
	p := &pager{request: r, parameter: parameter, number: 1}
	if text := r.URL.Query().Get(parameter); text != "" {
		n, err := strconv.ParseUint(text, 10, 20)
		if err != nil || n == 0 {
			return nil, fmt.Errorf("%w: %q is not the number of a page", oxygen.ErrInvalid, text)
		}
		p.number = int(n)
	}
	p.Skip, p.Limit = (p.number-1)*size, size
	return p, nil
}

// of places the page in a list of some length. Past its end there is no page.
func (p *pager) of(total int) error {
	if p.number > 1 && p.Skip >= total {
		return errNoPage
	}
	p.From, p.To, p.Total = p.Skip+1, min(p.Skip+p.Limit, total), total
	if p.number > 1 {
		p.Previous = here(p.request, p.parameter, strconv.Itoa(p.number-1))
	}
	if p.To < total {
		p.Next = here(p.request, p.parameter, strconv.Itoa(p.number+1))
	}
	return nil
}

// peek is the page's part of a list that is too costly to count, and one item more.
func (p *pager) peek() oxygen.Page {
	return oxygen.Page{Skip: p.Skip, Limit: p.Limit + 1}
}

// peeked makes a page of the items that peek has selected.
func peeked[T any](p *pager, items []T) (paged[T], error) {
	p.Endless = len(items) > p.Limit
	return paged[T]{first(p.Limit, items), p}, p.of(p.Skip + len(items))
}

// paged is one page of a list.
type paged[T any] struct {
	Items []T
	Pager *pager
}

func paginate[T any](r *http.Request, parameter string, size int, list []T) (paged[T], error) {
	p, err := newPager(r, parameter, size)
	if err == nil {
		err = p.of(len(list))
	}
	if err != nil {
		return paged[T]{}, err
	}
	return paged[T]{list[p.Skip:p.To], p}, nil
}

func first[T any](n int, list []T) []T { return list[:min(n, len(list))] }
