package revset_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/revset"
)

// The model follows the definitions word for word, on maps.
type set map[uint32]bool

func (s set) where(keep func(uint32) bool) set {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(n uint32, _ bool) bool { return !keep(n) })
	return kept
}

func (s set) and(o set) set { return s.where(func(n uint32) bool { return o[n] }) }
func (s set) not(o set) set { return s.where(func(n uint32) bool { return !o[n] }) }

func (s set) or(o set) set {
	both := set{}
	maps.Copy(both, s)
	maps.Copy(both, o)
	return both
}

// repeat applies step until it finds nothing new, and at most depth-1 times.
func (s set) repeat(step func(set) set, depth int) set {
	found := set{}
	for ; depth > 0 && len(s) > 0; depth-- {
		found = found.or(s)
		s = step(s).not(found)
	}
	return found
}

const forever = 1 << 30

type model struct {
	*history
	all set
}

func (m model) follow(s set, edges func(*change) []uint32) set {
	next := set{}
	for n := range s {
		for _, other := range edges(m.changes[n]) {
			next[other] = true
		}
	}
	return next
}

func (m model) parents(s set) set {
	return m.follow(s, func(c *change) []uint32 { return c.dependencies })
}

func (m model) sources(s set) set { return m.follow(s, func(c *change) []uint32 { return c.folds }) }

func (m model) children(s set) set {
	return m.all.where(func(n uint32) bool { return len(m.parents(set{n: true}).and(s)) > 0 })
}

func (m model) ancestors(s set) set   { return s.repeat(m.parents, forever) }
func (m model) descendants(s set) set { return s.repeat(m.children, forever) }
func (m model) heads(s set) set       { return s.not(m.ancestors(m.parents(s))) }

func (m model) named(keep func(revset.Ref) bool) set {
	found := set{}
	for ref, changes := range m.refs {
		for n := range changes.EachSet() {
			if keep(ref) {
				found[uint32(n)] = true
			}
		}
	}
	return found
}

// A query is a random expression with its meaning.
type query struct {
	text     string
	mentions set
	value    func(model) set
}

func (q query) scope(h *history) model {
	m := model{history: h}
	m.all = m.ancestors(q.mentions.or(m.named(func(r revset.Ref) bool { return r.Kind == revset.Bookmark })))
	return m
}

func drawHistory(t *rapid.T) *history {
	h := &history{}
	var used []uint32
	for n := range uint32(rapid.SampledFrom([]int{1, 6, 12, 12, 25, 150}).Draw(t, "size")) {
		if n > 0 && rapid.IntRange(0, 7).Draw(t, "hole") == 7 {
			h.changes = append(h.changes, nil)
			continue
		}
		c := &change{
			signer: rapid.SampledFrom([]revset.Identity{dba, aider, aider2}).Draw(t, "signer"),
			path:   rapid.SampledFrom([]string{"a/x", "b", ""}).Draw(t, "path"),
			time:   time.Unix(rapid.Int64Range(0, 9).Draw(t, "time"), 0),
			sealed: rapid.Bool().Draw(t, "sealed"),
		}
		if n > 0 {
			c.dependencies = rapid.SliceOfN(rapid.SampledFrom(used), 0, 3).Draw(t, "dependencies")
			c.folds = rapid.SliceOfN(rapid.SampledFrom(used), 0, 1).Draw(t, "folds")
		}
		h.changes, used = append(h.changes, c), append(used, n)
	}
	h.before = &history{changes: h.changes}
	h.before.before = h
	for _, view := range []*history{h, h.before} {
		view.refs = map[revset.Ref]*bitset.BitSet{}
		for _, ref := range modelRefs {
			tips := set{}
			for _, n := range used {
				if rapid.IntRange(0, 3).Draw(t, "tip") == 0 {
					tips[n] = true
				}
			}
			view.refs[ref] = setOf()
			for n := range (model{history: h}).ancestors(tips) {
				view.refs[ref].Set(uint(n))
			}
		}
	}
	return h
}

var modelRefs = []revset.Ref{
	{Name: "main"}, {Name: "agents/a-1"}, {Kind: revset.Current},
	{Kind: revset.Tag, Name: "v1"}, {Kind: revset.RemoteBookmark, Name: "main", Remote: "origin"},
}

func fixed(text string, s set) query { return query{text, s, func(model) set { return s }} }

func drawRef(t *rapid.T, h *history) query {
	ref := rapid.SampledFrom(modelRefs).Draw(t, "ref")
	return fixed(ref.String(), model{history: h}.named(func(r revset.Ref) bool { return r == ref }))
}

func drawLeaf(t *rapid.T, h *history) query {
	n := uint32(rapid.IntRange(0, len(h.changes)-1).Draw(t, "change"))
	id := fixed(changeID(n), set{n: true})
	if h.changes[n] == nil {
		id = fixed("present("+changeID(n)+")", set{})
	}
	filter := func(text string, keep func(*change) bool) query {
		return query{text: text, value: func(m model) set {
			return m.all.where(func(n uint32) bool { return keep(m.changes[n]) })
		}}
	}
	ofKind := func(text string, kind revset.RefKind) query {
		return fixed(text, model{history: h}.named(func(r revset.Ref) bool { return r.Kind == kind }))
	}
	leaves := []query{
		id, id, id, drawRef(t, h), drawRef(t, h),
		filter("signed_by(aider)", func(c *change) bool { return c.signer == aider }),
		filter("files(a)", func(c *change) bool { return c.path == "a/x" }),
		filter("empty()", func(c *change) bool { return c.path == "" }),
		filter("sealed()", func(c *change) bool { return c.sealed }),
		filter("all()", func(*change) bool { return true }),
		filter("(..)", func(*change) bool { return true }),
		ofKind("bookmarks()", revset.Bookmark), ofKind("tags()", revset.Tag), ofKind("remote_bookmarks()", revset.RemoteBookmark),
		fixed("none()", set{}), fixed("present(v1 | missing)", set{}),
	}
	return leaves[drawIndex(t, len(leaves))]
}

// drawIndex undoes rapid's preference for small numbers.
func drawIndex(t *rapid.T, n int) int {
	return int(rapid.Uint32().Draw(t, "choice")*2654435761>>8) % n
}

// An operator has a format in which X and Y are operands and N is a number.
type operator struct {
	format string
	value  func(m model, x, y set, n int) set
}

func times(n int, step func(set) set, s set) set {
	for range n {
		s = step(s)
	}
	return s
}

var operators = []operator{
	{"(X | Y)", func(_ model, x, y set, _ int) set { return x.or(y) }},
	{"(Y | X)", func(_ model, x, y set, _ int) set { return x.or(y) }},
	{"(X & Y)", func(_ model, x, y set, _ int) set { return x.and(y) }},
	{"(X ~ Y)", func(_ model, x, y set, _ int) set { return x.not(y) }},
	{"(~X & Y)", func(m model, x, y set, _ int) set { return m.all.not(x).and(y) }},
	{"(~X)", func(m model, x, _ set, _ int) set { return m.all.not(x) }},
	{"(X..Y)", func(m model, x, y set, _ int) set { return m.ancestors(y).not(m.ancestors(x)) }},
	{"(X::Y)", func(m model, x, y set, _ int) set { return m.descendants(x).and(m.ancestors(y)) }},
	{"(::X)", func(m model, x, _ set, _ int) set { return m.ancestors(x) }},
	{"(X::)", func(m model, x, _ set, _ int) set { return m.descendants(x) }},
	{"(X..)", func(m model, x, _ set, _ int) set { return m.all.not(m.ancestors(x)) }},
	{"X-", func(m model, x, _ set, _ int) set { return m.parents(x) }},
	{"X+", func(m model, x, _ set, _ int) set { return m.children(x) }},
	{"parents(X, N)", func(m model, x, _ set, n int) set { return times(n, m.parents, x) }},
	{"children(X, N)", func(m model, x, _ set, n int) set { return times(n, m.children, x) }},
	{"ancestors(X, N)", func(m model, x, _ set, n int) set { return x.repeat(m.parents, n) }},
	{"descendants(X, depth=N)", func(m model, x, _ set, n int) set { return x.repeat(m.children, n) }},
	{"connected(X)", func(m model, x, _ set, _ int) set { return m.descendants(x).and(m.ancestors(x)) }},
	{"heads(X)", func(m model, x, _ set, _ int) set { return m.heads(x) }},
	{"roots(X)", func(m model, x, _ set, _ int) set { return x.not(m.descendants(m.children(x))) }},
	{"present(X)", func(_ model, x, _ set, _ int) set { return x }},
	{"coalesce(X, Y)", func(_ model, x, y set, _ int) set {
		if len(x) > 0 {
			return x
		}
		return y
	}},
	{"fork_point(X & all())", func(m model, x, _ set, _ int) set {
		common := m.ancestors(x)
		for n := range x {
			common = common.and(m.ancestors(set{n: true}))
		}
		return m.heads(common)
	}},
	{"latest(X, N)", func(m model, x, _ set, n int) set {
		oldestFirst := slices.SortedFunc(maps.Keys(x), func(a, b uint32) int {
			return cmp.Or(m.changes[a].time.Compare(m.changes[b].time), cmp.Compare(a, b))
		})
		return x.where(func(c uint32) bool { return slices.Index(oldestFirst, c) >= len(x)-n })
	}},
}

func drawQuery(t *rapid.T, h *history, depth int) query {
	choice := drawIndex(t, len(operators)+6) - len(operators)
	switch {
	case depth == 0 || choice > 2:
		return drawLeaf(t, h)
	case choice == 0:
		x := drawQuery(t, h.before, depth-1)
		past := x.scope(h.before)
		return query{"at_operation(@-, " + x.text + ")", past.all, func(model) set { return x.value(past) }}
	case choice == 1:
		x := drawQuery(t, h, depth-1)
		m := x.scope(h)
		return fixed("folded_from("+x.text+")", m.sources(x.value(m)).repeat(m.sources, forever))
	case choice == 2:
		a, b := drawRef(t, h), drawRef(t, h)
		return query{fmt.Sprintf("fork_point(%s | %s)", a.text, b.text), a.mentions.or(b.mentions),
			func(m model) set { return m.heads(a.mentions.and(b.mentions)) }}
	}
	op := operators[choice+len(operators)]
	x, y, n := drawQuery(t, h, depth-1), fixed("", set{}), drawIndex(t, 4)
	if strings.Contains(op.format, "Y") {
		y = drawQuery(t, h, depth-1)
	}
	return query{
		text:     strings.NewReplacer("X", x.text, "Y", y.text, "N", fmt.Sprint(n)).Replace(op.format),
		mentions: x.mentions.or(y.mentions),
		value:    func(m model) set { return op.value(m, x.value(m), y.value(m), n) },
	}
}

func TestEvaluatorAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		for i := range 40 {
			q := drawQuery(t, h, 1+i%4)
			var want []uint
			for _, n := range slices.Sorted(maps.Keys(q.value(q.scope(h)))) {
				want = append(want, uint(n))
			}
			got, err := members(t.Context(), h, q.text, revset.Options{})
			require.NoError(t, err, q.text)
			require.Equal(t, want, got, q.text)
		}
	})
}
