package gap

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

var markers = Markers{Label: func(id change.ID) string { return id.String()[:6] }}

// A state is a file's entries, each after its dependencies.
type state []change.Entry

func (s state) has(id change.ID) bool {
	return slices.ContainsFunc(s, func(e change.Entry) bool { return e.Change == id })
}

func (s state) with(other state) state {
	return slices.Concat(s, slices.DeleteFunc(slices.Clone(other), func(e change.Entry) bool { return s.has(e.Change) }))
}

// A crowd is people who edit one file and merge at random.
type crowd struct {
	*rapid.T
	people []state
	clock  int64
	// Few letters make equal edits common, and many make conflicts common.
	letters int
}

func (c *crowd) below(n int) int { return rapid.IntRange(0, 1<<16).Draw(c.T, "") % n }

// render also checks that honest hunks always form a path.
func (c *crowd) render(s state) *View {
	g, err := New(s, nil)
	require.NoError(c, err)
	v, err := g.Render()
	require.NoError(c, err)
	require.Nil(c, v.wreck)
	return v
}

func (c *crowd) entry(hunks []change.Hunk) change.Entry {
	c.clock++
	signed := change.Change{Time: c.clock, Edits: []change.Edit{{Node: change.NodeID{Change: change.ID{1}}, Hunks: hunks}}}
	signed.Bind(sha256.Sum256(fmt.Append(nil, c.clock, c.letters)), signed.Signer)
	return signed.Entry(0)
}

func (c *crowd) record(s state, want Content, reach Reach) state {
	v := c.render(s)
	hunks, held, err := v.Record(want, markers, reach)
	require.NoError(c, err)
	if len(hunks) == 0 {
		require.True(c, held != nil || want.Equal(v.Show(markers).Content))
		return s
	}
	e := c.entry(hunks)
	c.Logf("  %.6s records %q", e.Change, want.lines())
	s = s.with(state{e})
	after := c.render(s)
	require.Equal(c, want, after.Show(Markers{Label: markers.Label, Style: v.Style()}).Content)
	require.False(c, reach != Touched && after.HasQuiet() || reach == All && !after.Settled())
	c.compareLayout(v, after, e, reach)
	return s
}

// compareLayout checks the short cut against the graph, wherever it does not give up.
func (c *crowd) compareLayout(before, after *View, e change.Entry, reach Reach) {
	have, want := before.Show(markers), after.Show(Markers{Label: markers.Label, Style: before.Style()})
	layout, disputes := c.outline(before, have)
	if layout == nil {
		return
	}
	if hunks, ok := layout.Record(have.Content, want.Content); ok && (reach == Touched || before.Settled()) {
		require.Equal(c, e.Hunks, hunks)
	}
	layout, got, ok, err := layout.Apply(have.Content, e, nil)
	require.NoError(c, err)
	if ok {
		require.Equal(c, want.Content, got)
		whole, same := c.outline(after, want)
		require.Equal(c, same, disputes)
		// The short cut may go on calling a stretch contested, but never misses one.
		require.True(c, slices.EqualFunc(whole, layout, func(graph, short Stretch) bool {
			return graph.Run == short.Run && (short.Contested || !graph.Contested)
		}))
	}
}

// outline also checks that the conflicts and their style can be read back.
func (c *crowd) outline(v *View, shown Shown) (Layout, []Dispute) {
	layout, disputes := v.Outline(shown)
	if layout == nil {
		return nil, nil
	}
	conflicts, _, ok := layout.Conflicts(shown.Text, disputes)
	require.True(c, ok)
	for i := range shown.Conflicts {
		shown.Conflicts[i].Ancestor.Opaque = nil // nobody is shown that
	}
	require.Equal(c, shown.Conflicts, conflicts)
	style, _ := layout.Style(shown.Text, disputes)
	require.Equal(c, v.Style(), style)
	return layout, disputes
}

func (c *crowd) edit(shown Shown) Content {
	if c.below(25) == 24 {
		return Content{Opaque: &change.Blob{Kind: change.Binary, Size: int64(1 + c.below(2))}}
	}
	lines := diff.Lines(shown.Text)
	for _, conflict := range slices.Backward(shown.Conflicts) {
		if conflict.End > 0 && c.below(4) < 3 {
			var kept string
			for range 1 + c.below(2) {
				kept += conflict.Sides[c.below(len(conflict.Sides))].Text
			}
			lines = slices.Replace(lines, conflict.Start, conflict.End, diff.Lines(kept)...)
		}
	}
	for range c.below(3) {
		at := c.below(len(lines) + 1)
		lines = slices.Delete(lines, at, min(at+c.below(3), len(lines)))
		for range c.below(3) {
			lines = slices.Insert(lines, at, fmt.Sprintf("%c\n", 'a'+c.below(c.letters)))
		}
	}
	if text := strings.Join(lines, ""); c.below(12) < 11 {
		return Content{Text: text}
	}
	return Content{Text: strings.TrimSuffix(strings.Join(lines, ""), "\n")}
}

func (c *crowd) act(*rapid.T) {
	who, whom := c.below(len(c.people)), c.below(len(c.people))
	s, other := c.people[who], c.people[whom]
	switch action := c.below(8); action {
	case 0, 1, 2, 3:
		c.Logf("%d edits", who)
		s = c.record(s, c.edit(c.render(s).Show(markers)), Touched)
	case 4, 5, 6:
		// An earlier state of the other's makes merges cross.
		other = other[:max(len(other)-c.below(2), 1)]
		c.Logf("%d merges %d up to %.6s", who, whom, other[len(other)-1].Change)
		s = s.with(other)
		if shown := c.render(s).Show(markers); action > 4 && (shown.Conflicts == nil || shown.Style.Width > 0) {
			s = c.record(s, shown.Content, Quiet)
		}
	case 7:
		id := other[c.below(len(other))].Change
		c.Logf("%d picks %.6s", who, id)
		s = s.with(closure(other, id))
	}
	c.people[who] = s
}

func closure(s state, id change.ID) state {
	needed := map[change.ID]bool{id: true}
	for _, e := range slices.Backward(s) {
		if needed[e.Change] {
			e.Refs(func(id change.ID) { needed[id] = true })
		}
	}
	return slices.DeleteFunc(slices.Clone(s), func(e change.Entry) bool { return !needed[e.Change] })
}

func (c *crowd) shuffle(s state) (shuffled state) {
	for len(shuffled) < len(s) {
		rest := shuffled.with(s)[len(shuffled):]
		shuffled = shuffled.with(closure(s, rest[c.below(len(rest))].Change))
	}
	return shuffled
}

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &crowd{T: t}
		c.letters = 2 + c.below(12)
		lines := c.below(9)
		first := c.entry([]change.Hunk{{Atoms: uint32(lines), Text: "a\nb\nc\nd\ne\nf\ng\nh\n"[:2*lines]}})
		c.people = slices.Repeat([]state{{first}}, 2+c.below(4))
		for range 2 {
			t.Repeat(map[string]func(*rapid.T){"act": c.act})
		}
		all := state{}
		for _, s := range c.people {
			all = all.with(s)
		}
		v := c.render(all)
		require.Equal(c, v.Show(markers), c.render(c.shuffle(all)).Show(markers))
		for n := range number(len(v.g.hunks)) {
			needed := v.g.reach([]number{n}, depsOf)
			alone, err := v.g.keep(func(n number) bool { return needed[n] })
			require.NoError(c, err)
			require.NotContains(c, alone.taint(), true, "the closure of %.6s has an open pair", v.g.hunks[n].id.Change)
		}
		c.record(all, c.edit(Shown{Content: Content{Text: "a\nb\nc\n"}}), All)
	})
}
