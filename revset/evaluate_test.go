package revset_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/revset"
)

var sampleQueries = map[string][]uint{
	"signed_by(aider) & main..agents/aider/s1": {2, 3},
	"agents/claude-code/s-1":                   {0, 2, 8},
	"agents/claude-code/s-1-":                  {0, 2},
	"main":                                     {0, 1, 7}, // not the tag
	"tags(main) | v1.0":                        {0},
	"main@origin..@":                           {7},
	"main ~ c00000 & c00001":                   {1},
	"bookmarks(agents/*) ~ main":               {2, 3, 8},
	"bookmarks(~agents/*)":                     {0, 1, 7},
	"bookmarks(agents)":                        nil,
	"remote_bookmarks(remote=origin)":          {0, 1},
	"remote_bookmarks(main, fork)":             nil,
	"all()":                                    {0, 1, 2, 3, 7, 8},
	"c00006 & agents()":                        {6},
	"(c00006 | all()) ~ bookmarks()":           {5, 6},
	"agents(aider*)":                           {2, 3, 8},
	"session(s1)":                              {2, 3},
	"session(s0)":                              nil,
	"folded_from(main) & session(s0)":          {5, 6},
	"at_operation(@-, main) ~ main":            {5, 6},
	"~at_operation(@-, all())":                 {2, 3, 7, 8},
	"fork_point(main | agents/aider/s1)":       {1},
	"fork_point(bookmarks(agents/*))":          {2},
	"fork_point(c00003 | c00008)":              {2},
	"fork_point(main | c00006)":                {1},
	"exactly(heads(main), 1)":                  {7},
	"coalesce(main, exactly(main, 9))":         {0, 1, 7},
	"coalesce()":                               nil,
	"present(at_operation(gone, main))":        nil,
	"description(fix) & files(src)":            {2, 3},
}

func TestEvaluate(t *testing.T) {
	h := sample()
	for text, want := range sampleQueries {
		assert.Equal(t, want, selected(t, h, text, revset.Options{}), text)
	}
	assert.Equal(t, sample().refs, h.refs, "the view's sets are untouched")
}

func TestAsksTheViewForLittle(t *testing.T) {
	for text, want := range map[string]string{
		"main..agents/aider/s1":                           "",
		"::(main | tags())":                               "",
		"(::main & v1.0)..connected(bookmarks(agents/*))": "",
		"~main & agents/aider/s1":                         "",
		"main..":                                          "visible",
		"c00003 | ~main":                                  "visible",
		"heads(main) | ::c00003 | roots(main)":            "graph",
		"main..agents/aider/s1 & files(a)":                "Files:2",
		"files(a) & main..agents/aider/s1":                "Files:2",
		"~empty() & main":                                 "Empty:3",
		"main ~ files(a)":                                 "Files:3",
		"main..main & files(a)":                           "",
		"c00006 & description(x)":                         "Description:1",
		"diff_lines(x) & signed_by(aider)":                "visible SignedBy:6 DiffLines:2",
		"(files(a) & agents()) & agents/aider/s1":         "Agents:4 Files:2",
		"(files(a) | description(start)) & main":          "Description:3 Files:2",
		"files(a) | main":                                 "visible Files:3",
		"empty() & (v1.0 & files(*) | c00003)":            "Files:1 Empty:2",
		"at_operation(@, files(a)) & c00003":              "at::0 visible Files:1",
		"present(at_operation(ab12--, main))":             "at:ab12:2",
	} {
		h := sample()
		selected(t, h, text, revset.Options{})
		assert.Equal(t, want, strings.Join(h.asked, " "), text)
	}
}

// graphOf makes a history with every change on main.
func graphOf(size uint, dependencies func(n uint32) []uint32) *history {
	h := &history{refs: map[revset.Ref]*bitset.BitSet{{Name: "main"}: bitset.New(size).SetAll()}}
	h.changes = append(h.changes, &change{})
	for n := range uint32(size - 1) {
		h.changes = append(h.changes, &change{dependencies: dependencies(n + 1)})
	}
	return h
}

func TestLongWalks(t *testing.T) {
	chain := graphOf(300, func(n uint32) []uint32 { return []uint32{n - 1} })
	for _, steps := range []uint{62, 63, 64, 126, 127, 299} {
		assert.Equal(t, []uint{299 - steps}, selected(t, chain, "c00299"+strings.Repeat("-", int(steps)), revset.Options{}))
		assert.Equal(t, []uint{steps}, selected(t, chain, fmt.Sprintf("children(c00000, %d)", steps), revset.Options{}))
	}
	assert.Empty(t, selected(t, chain, "main"+strings.Repeat("-", 100_000), revset.Options{}))
	assert.Equal(t, []uint{7}, selected(t, chain, strings.Repeat("c00007|", revset.MaxTerms-2)+"c00007", revset.Options{}))
}

func TestForkPointOfManyChanges(t *testing.T) {
	for _, width := range []uint32{2, 70} {
		// A row of changes depends on 0, and all later ones on the whole row.
		var row []uint32
		for n := range width {
			row = append(row, n+1)
		}
		h := graphOf(200, func(n uint32) []uint32 {
			if n <= width {
				return []uint32{0}
			}
			return row
		})
		assert.Len(t, selected(t, h, "fork_point(heads(main))", revset.Options{}), int(width))
		h.changes[199].dependencies = []uint32{2}
		assert.Equal(t, []uint{2}, selected(t, h, "fork_point(heads(main))", revset.Options{}))
	}
}

func TestAliases(t *testing.T) {
	opts := revset.Options{Aliases: map[string]string{
		"trunk":       "main@origin",
		"new()":       "new(@)",
		"new(x)":      "trunk..x",
		"either(a,b)": "a | b",
		"own(main)":   "main & outer",
		"outer":       "main",
		"grep:x":      "description(regex:x)",
		"bot":         "aider",
		"empty()":     "c00001",
		"v1.0":        "none()",
		"broken":      "(",
	}}
	for text, want := range map[string][]uint{
		"new()":                          {7},
		"new(new(agents/aider/s1))":      {2, 3},
		"either(c00001, c00002) & trunk": {1},
		"own(agents/aider/s1)":           {0, 1},
		`grep:"^Fix i"`:                  {3},
		"signed_by(bot)":                 {2, 3},
		"empty()":                        {1},
		"v1.0":                           nil,
		`"v1.0"`:                         {0},
	} {
		assert.Equal(t, want, selected(t, sample(), text, opts), text)
	}
}

var errBroken = errors.New("broken")

// brokenHistory fails wherever the evaluator loads something late.
type brokenHistory struct{ *history }

func (brokenHistory) Visible(context.Context) (*bitset.BitSet, error)      { return nil, errBroken }
func (brokenHistory) Graph(context.Context) (func(uint32) []uint32, error) { return nil, errBroken }

func (brokenHistory) Filter(context.Context, *bitset.BitSet, revset.Predicate) (*bitset.BitSet, error) {
	return nil, errBroken
}

func TestErrorsOfTheViewPassThrough(t *testing.T) {
	for _, text := range []string{
		"~main", "main-", "roots(c00003)", "main ~ empty()", "present(heads(main)) | main",
		"fork_point(c00003)", "folded_from(all())", "coalesce(all(), main)",
	} {
		_, err := members(t.Context(), brokenHistory{sample()}, text, revset.Options{})
		assert.ErrorIs(t, err, errBroken, text)
	}
}

func TestPlainViewRefusesWhatNeedsAHistory(t *testing.T) {
	plain := struct{ revset.View }{sample()}
	assert.Equal(t, []uint{7}, selected(t, plain, "heads(main)", revset.Options{}))
	for _, text := range []string{"mine()", "latest(main)", "folded_from(main)", "at_operation(@, main)"} {
		_, err := members(t.Context(), plain, text, revset.Options{})
		assert.ErrorIs(t, err, errors.ErrUnsupported, text)
	}
}

func TestMisnumberedGraphIsRefused(t *testing.T) {
	h := graphOf(3, func(uint32) []uint32 { return []uint32{900} })
	for _, text := range []string{"::c00002", "c00000::"} {
		_, err := members(t.Context(), h, text, revset.Options{})
		assert.ErrorContains(t, err, "not an earlier one", text)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := members(ctx, sample(), "main", revset.Options{})
	assert.ErrorIs(t, err, context.Canceled)
}

func FuzzEvaluate(f *testing.F) {
	for text := range sampleQueries {
		f.Add(text, "f(main)")
	}
	f.Add(`f(glob-i:"{a,[b-c]}*")`, `files(x) | date(after:"2 days ago") | diff_lines(x, root:"..")`)
	f.Fuzz(func(t *testing.T, text, definition string) {
		opts := revset.Options{Aliases: map[string]string{"f(x)": definition}, Dir: "src", Now: now}
		numbers, err := members(t.Context(), sample(), text, opts)
		if err != nil {
			var mistake *revset.Error
			require.ErrorAs(t, err, &mistake)
		}
		require.Subset(t, []uint{0, 1, 2, 3, 5, 6, 7, 8}, numbers)
	})
}
