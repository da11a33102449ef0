package revset_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/revset"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

type change struct {
	dependencies []uint32
	folds        []uint32
	signer       revset.Identity
	author       revset.Identity
	session      string // empty unless the signer is an agent
	time         time.Time
	description  string
	path, line   string // empty in an empty change
	sealed       bool
	conflicted   bool
}

// history is a [revset.History] in memory that logs what it is asked.
type history struct {
	changes []*change // nil for an unused number
	refs    map[revset.Ref]*bitset.BitSet
	before  *history
	asked   []string
}

func changeID(number uint32) string { return fmt.Sprintf("c%05d", number) }

func setOf(numbers ...uint) *bitset.BitSet {
	set := &bitset.BitSet{}
	for _, n := range numbers {
		set.Set(n)
	}
	return set
}

func (h *history) Visible(context.Context) (*bitset.BitSet, error) {
	h.asked = append(h.asked, "visible")
	visible := setOf()
	for ref, set := range h.refs {
		if ref.Kind == revset.Bookmark {
			visible.InPlaceUnion(set)
		}
	}
	return visible, nil
}

func (h *history) Refs(context.Context) ([]revset.Ref, error) {
	return slices.DeleteFunc(slices.Collect(maps.Keys(h.refs)), func(r revset.Ref) bool { return r.Kind == revset.Current }), nil
}

func (h *history) Resolve(_ context.Context, ref revset.Ref) (*bitset.BitSet, error) {
	if set, ok := h.refs[ref]; ok {
		return set, nil
	}
	return nil, revset.ErrNotFound
}

func (h *history) Find(_ context.Context, prefix string) ([]uint32, error) {
	var number uint32
	if _, err := fmt.Sscanf(prefix, "c%d", &number); err != nil || int(number) >= len(h.changes) || h.changes[number] == nil {
		return nil, nil
	}
	if prefix != changeID(number) {
		return []uint32{0, 1}, nil
	}
	return []uint32{number}, nil
}

func (h *history) Graph(context.Context) (func(uint32) []uint32, error) {
	h.asked = append(h.asked, "graph")
	return func(n uint32) []uint32 { return h.changes[n].dependencies }, nil
}

func (h *history) Filter(_ context.Context, candidates *bitset.BitSet, p revset.Predicate) (*bitset.BitSet, error) {
	h.asked = append(h.asked, fmt.Sprint(strings.TrimPrefix(fmt.Sprintf("%T:", p), "revset."), candidates.Count()))
	if candidates.None() {
		return nil, errors.New("no candidates")
	}
	kept := bitset.New(candidates.Len())
	for n := range candidates.EachSet() {
		kept.SetTo(n, h.changes[n].satisfies(p))
	}
	return kept, nil
}

func (c *change) satisfies(p revset.Predicate) bool {
	switch p := p.(type) {
	case revset.SignedBy:
		return p.Match(c.signer)
	case revset.Agents:
		return c.session != "" && p.Match(c.signer)
	case revset.Author:
		return p.Match(c.author)
	case revset.Mine:
		return c.author == dba
	case revset.Session:
		return c.session != "" && p.Match(c.session)
	case revset.Sealed:
		return c.sealed
	case revset.Date:
		return p.Match(c.time)
	case revset.Description:
		return p.Match(c.description)
	case revset.Empty:
		return c.path == ""
	case revset.Files:
		return c.path != "" && p.Match(c.path) && (p.Under == "" || strings.HasPrefix(c.path+"/", p.Under+"/"))
	case revset.Conflicts:
		return c.conflicted
	case revset.DiffLines:
		return c.path != "" && p.MatchPath(c.path) && p.MatchLine(c.line)
	}
	panic(p)
}

func (h *history) Times(context.Context, *bitset.BitSet) (func(uint32) time.Time, error) {
	return func(n uint32) time.Time { return h.changes[n].time }, nil
}

func (h *history) FoldSources(_ context.Context, folds *bitset.BitSet) (*bitset.BitSet, error) {
	sources := setOf()
	for n := range folds.EachSet() {
		for _, source := range h.changes[n].folds {
			sources.Set(uint(source))
		}
	}
	return sources, nil
}

func (h *history) At(_ context.Context, op revset.Operation) (revset.View, error) {
	h.asked = append(h.asked, fmt.Sprintf("at:%s:%d", op.ID, op.Back))
	switch {
	case op == revset.Operation{}:
		return h, nil
	case op == revset.Operation{Back: 1} && h.before != nil:
		return h.before, nil
	}
	return nil, revset.ErrNotFound
}

var (
	dba      = revset.Identity{Name: "DBA Team", Email: "dba@example.org", KeyID: "0123456789ab"}
	reviewer = revset.Identity{Name: "Reviewer", KeyID: "dba0ffee0000"}
	aider    = revset.Identity{Name: "aider", KeyID: "5e5510aa0001"}
	aider2   = revset.Identity{Name: "aider2", KeyID: "77777777bbbb"}
)

// sample has a hole at 4. The fold 7 replaced 5 and 6, which are now hidden.
//
//	0 ── 1 ──── 7      main
//	│    └─ 5 ─ 6      main, one operation ago
//	└─── 2 ──── 3      agents/aider/s1, with 1
//	     └───── 8      agents/claude-code/s-1
func sample() *history {
	changes := []*change{
		0: {signer: dba, description: "Start", path: "README.md", sealed: true},
		1: {signer: reviewer, description: "Add a parser", path: "src/parse.go", dependencies: []uint32{0}},
		2: {signer: aider, session: "s1", description: "Fix the lexer", path: "src/lex.go", dependencies: []uint32{0}},
		3: {signer: aider, session: "s1", description: "Fix it again", path: "src/lex.go", dependencies: []uint32{2}},
		5: {signer: aider, session: "s0", path: "doc.go", dependencies: []uint32{1}},
		6: {signer: aider, session: "s0", path: "doc.go", dependencies: []uint32{5}},
		7: {signer: dba, description: "Document", path: "doc.go", dependencies: []uint32{1}, folds: []uint32{5, 6}},
		8: {signer: aider2, session: "s-1", dependencies: []uint32{2}},
	}
	main := revset.Ref{Name: "main"}
	return &history{
		changes: changes,
		before:  &history{changes: changes, refs: map[revset.Ref]*bitset.BitSet{main: setOf(0, 1, 5, 6)}},
		refs: map[revset.Ref]*bitset.BitSet{
			main:                             setOf(0, 1, 7),
			{Kind: revset.Current}:           setOf(0, 1, 7),
			{Name: "agents/aider/s1"}:        setOf(0, 1, 2, 3),
			{Name: "agents/claude-code/s-1"}: setOf(0, 2, 8),
			{Kind: revset.Tag, Name: "v1.0"}: setOf(0),
			{Kind: revset.Tag, Name: "main"}: setOf(0),
			{Kind: revset.RemoteBookmark, Name: "main", Remote: "origin"}: setOf(0, 1),
		},
	}
}

// members lets a test compare a set with a slice, or take an error as it comes.
func members(ctx context.Context, view revset.View, text string, opts revset.Options) ([]uint, error) {
	expression, err := revset.Parse(text)
	if err != nil {
		return nil, err
	}
	set, err := expression.Evaluate(ctx, view, opts)
	if err != nil {
		return nil, err
	}
	defer set.ClearAll() // the result is the caller's to change
	return slices.Collect(set.EachSet()), nil
}

func selected(t *testing.T, view revset.View, text string, opts revset.Options) []uint {
	t.Helper()
	numbers, err := members(t.Context(), view, text, opts)
	require.NoError(t, err, text)
	return numbers
}
