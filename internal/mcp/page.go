package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// pageBytes is how much JSON fills a page: a few thousand tokens, well below where clients cut a result off.
	pageBytes = 24 << 10
	// asideBytes bounds a list or a text that is only part of an entry.
	asideBytes = 4 << 10

	// The shelf keeps the newest listing, and earlier ones up to these limits.
	shelfListings = 64
	shelfBytes    = 128 << 20
)

var errCursor = errors.New("that cursor has expired, or is not from this tool: call again without one")

type pageIn struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the page before. The other arguments are then those of the first page."`
}

func (p pageIn) cursor() string { return p.Cursor }

type pageOut struct {
	Next string `json:"next_cursor,omitempty" jsonschema:"Set if there is another page."`
}

func (p *pageOut) setNext(cursor string) { p.Next = cursor }

// A listing is a result as it was at the first page, so that later edits and
// commits neither repeat nor skip anything.
type listing[Out any] struct {
	bytes int
	// page returns what begins at an offset, and where the next begins: zero after the last.
	page func(ctx context.Context, from int) (out Out, next int, err error)
}

// A shelf holds the listings that cursors name, the least recently read first.
type shelf struct {
	mu   sync.Mutex
	kept []*shelved
}

type shelved struct {
	id    string
	bytes int
	// listing is a listing of some tool's output.
	listing any
	// offsets are those that have been handed out.
	offsets sync.Map
}

func (s *shelf) keep(entry *shelved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(slices.DeleteFunc(s.kept, func(e *shelved) bool { return e == entry }), entry)
	total := 0
	for _, e := range s.kept {
		total += e.bytes
	}
	for len(s.kept) > shelfListings || len(s.kept) > 1 && total > shelfBytes {
		total -= s.kept[0].bytes
		s.kept = slices.Delete(s.kept, 0, 1)
	}
}

func (s *shelf) find(cursor string) (_ *shelved, offset int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, number, _ := strings.Cut(cursor, ".")
	offset, _ = strconv.Atoi(number)
	for _, e := range s.kept {
		if _, issued := e.offsets.Load(offset); issued && e.id == id {
			return e, offset
		}
	}
	return &shelved{}, 0
}

// paged turns a function that makes a listing into a tool.
func paged[In interface{ cursor() string }, Out interface{ setNext(string) }](s *shelf, list func(context.Context, In) (listing[Out], error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		entry, from := s.find(in.cursor())
		if in.cursor() == "" {
			l, err := list(ctx, in)
			if err != nil {
				return out, err
			}
			entry = &shelved{id: rand.Text()[:10], bytes: l.bytes, listing: l}
		}
		l, found := entry.listing.(listing[Out])
		if !found {
			return out, errCursor
		}
		out, next, err := l.page(ctx, from)
		if err == nil && next > 0 {
			entry.offsets.Store(next, true)
			s.keep(entry)
			out.setNext(entry.id + "." + strconv.Itoa(next))
		}
		return out, err
	}
}

// listOf pages through items.
func listOf[T, Out any](items []T, wrap func([]T) Out) listing[Out] {
	bytes := 0
	for _, item := range items {
		bytes += sizeOf(item)
	}
	return listing[Out]{bytes, func(_ context.Context, from int) (Out, int, error) {
		page := fit(items[from:], pageBytes)
		if next := from + len(page); next < len(items) {
			return wrap(page), next, nil
		}
		return wrap(page), 0, nil
	}}
}

func sizeOf[T any](item T) int {
	encoded, _ := json.Marshal(item) // the output types always encode
	return len(encoded) + len(",")
}

// fit returns the first item, and as many more as a budget of JSON allows.
func fit[T any](items []T, budget int) []T {
	for i, item := range items {
		if budget -= sizeOf(item); budget < 0 && i > 0 {
			return items[:i]
		}
	}
	return items
}

// few is fit for a list that is not paged. It counts what it leaves out.
func few[T any](items []T, omitted *int) []T {
	kept := fit(items, asideBytes)
	*omitted += len(items) - len(kept)
	return kept
}
