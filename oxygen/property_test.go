package oxygen_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// A world is a random history: an owner with several bookmarks, and agents in memory and on disk.
type world struct {
	*fixture
	rt     *rapid.T
	agents []*oxygen.Session
	// written counts the lines so far; each is unique. removed holds those that somebody took out.
	written int
	removed map[string]bool
}

func pickOne[T any](w *world, label string, list []T) T {
	return rapid.SampledFrom(list).Draw(w.rt, label)
}

func (w *world) actor() (workspace, *oxygen.Workspace) {
	if i := rapid.IntRange(-1, len(w.agents)-1).Draw(w.rt, "actor"); i >= 0 {
		return w.agents[i], w.agents[i].Workspace
	}
	return w.fixture, w.Workspace
}

func (w *world) newLines(n int) (text []string) {
	for range n {
		w.written++
		text = append(text, fmt.Sprintf("L%d\n", w.written))
	}
	return text
}

func ownLines(text string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return line[0] != 'L' })
}

// allLines returns the set of lines in files, markers aside.
func allLines(all files) map[string]bool {
	set := map[string]bool{}
	for _, text := range all {
		for _, line := range ownLines(text) {
			set[line] = true
		}
	}
	return set
}

// edit changes one file at random, which also resolves its conflicts, and commits.
func (w *world) edit() {
	ws, _ := w.actor()
	before := w.read(ws)
	name, edits := pickOne(w, "file", []string{"a", "b", "c", "d/e"}), files{}
	text, exists := before[name]
	kept := ownLines(text)
	switch kind := rapid.IntRange(0, 9).Draw(w.rt, "edit"); {
	case exists && kind == 0:
		edits[name] = gone
	case exists && kind == 1:
		if to := pickOne(w, "to", []string{"a", "b", "c", "d/e"}); before[to] == "" && to != name {
			edits[name], edits[to] = gone, strings.Join(kept, "")
		}
	default:
		at := rapid.IntRange(0, len(kept)).Draw(w.rt, "at")
		end := min(len(kept), at+rapid.IntRange(0, 2).Draw(w.rt, "remove"))
		edits[name] = strings.Join(slices.Replace(kept, at, end, w.newLines(rapid.IntRange(0, 2).Draw(w.rt, "add"))...), "")
	}
	w.write(ws, edits)
	w.commitAll(ws, before)
}

func (w *world) commitAll(ws workspace, before files) {
	want := w.read(ws)
	w.noteRemoved(before, want)
	result := must(ws.Commit(w.ctx, oxygen.CommitOptions{}))(w.fixture)
	require.Empty(w.t, result.Held)
	require.Empty(w.t, w.status(ws))
	if len(result.Conflicts) == 0 {
		require.Equal(w.t, want, w.committed(ws.(interface{ Bookmark() string }).Bookmark()), "a commit renders as committed")
	}
}

func (w *world) noteRemoved(before, after files) {
	still := allLines(after)
	for line := range allLines(before) {
		w.removed[line] = w.removed[line] || !still[line]
	}
}

// committed reads a bookmark's files from the store alone.
func (w *world) committed(bookmark string) files {
	found := files{}
	for _, name := range []string{"a", "b", "c", "d/e"} {
		var text strings.Builder
		if err := w.Cat(w.ctx, &text, name, oxygen.CatOptions{At: bookmark}); !errors.Is(err, oxygen.ErrNotFound) {
			require.NoError(w.t, err)
			found[name] = text.String()
		}
	}
	return found
}

func (w *world) bookmarks() []string {
	var names []string
	for _, b := range must(w.Bookmarks(w.ctx, oxygen.ListBookmarksOptions{}))(w.fixture) {
		names = append(names, b.Name)
	}
	return names
}

// allow reports whether a command went through. One that is turned down must change nothing.
func (w *world) allow(command func() error) bool {
	before := len(w.operations())
	err := command()
	if errors.Is(err, oxygen.ErrBlocked) || errors.Is(err, oxygen.ErrRefused) || errors.Is(err, oxygen.ErrInvalid) {
		require.Len(w.t, w.operations(), before)
		return false
	}
	require.NoError(w.t, err)
	return true
}

// requireKept checks that no line that nobody removed has gone missing.
func (w *world) requireKept(ws workspace, from ...files) {
	status := must(ws.Status(w.ctx, oxygen.StatusOptions{}))(w.fixture)
	have := allLines(w.read(ws))
	for _, c := range status.Conflicts {
		for _, side := range c.Sides {
			maps.Copy(have, allLines(files{"": side.Text}))
		}
	}
	for _, source := range from {
		for line := range allLines(source) {
			require.True(w.t, have[line] || w.removed[line], "%q is missing from %v", line, w.read(ws))
		}
	}
}

func (w *world) merge() {
	ws, api := w.actor()
	source := pickOne(w, "source", w.bookmarks())
	ours, theirs := w.committed(api.Bookmark()), w.committed(source)
	if w.allow(func() error { return errOf(api.Merge(w.ctx, source, oxygen.MergeOptions{})) }) {
		w.requireKept(ws, ours, theirs)
		require.Empty(w.t, must(api.Merge(w.ctx, source, oxygen.MergeOptions{}))(w.fixture).Added, "a second merge adds nothing")
	}
}

func (w *world) land() {
	agent, fold := pickOne(w, "agent", w.agents), rapid.Bool().Draw(w.rt, "fold")
	var plain, result oxygen.LandResult
	if !w.allow(func() (err error) { plain, err = w.Land(w.ctx, agent.Name(), oxygen.LandOptions{}); return err }) || !plain.Landed {
		return
	}
	if want := w.committed("main"); fold {
		w.undo()
		result = must(w.Land(w.ctx, agent.Name(), oxygen.LandOptions{Fold: true}))(w.fixture)
		require.True(w.t, result.Landed)
		require.Equal(w.t, want, w.committed("main"), "a fold lands the same files")
	}
}

func (w *world) someChanges(bookmark string) (string, bool) {
	log := w.log(bookmark)
	if len(log) < 2 {
		return "", false
	}
	log = log[:len(log)-1]
	return fmt.Sprintf("connected(%s | %s)", pickOne(w, "change", log), pickOne(w, "other", log)), true
}

func (w *world) fold() {
	bookmark := pickOne(w, "bookmark", w.bookmarks())
	selection, ok := w.someChanges(bookmark)
	if !ok {
		return
	}
	before := w.committed(bookmark)
	folded := w.allow(func() error {
		if ids := w.log(selection); len(ids) == 2 && rapid.Bool().Draw(w.rt, "squash") {
			return errOf(w.Squash(w.ctx, string(ids[0]), string(ids[1]), oxygen.FoldOptions{Bookmark: bookmark}))
		}
		return errOf(w.Fold(w.ctx, selection, oxygen.FoldOptions{Bookmark: bookmark}))
	})
	if folded && !strings.Contains(fmt.Sprint(before), "<<<<<<<") {
		require.Equal(w.t, before, w.committed(bookmark), "a fold has the same effect")
	}
}

func (w *world) pick() {
	_, api := w.actor()
	if selection, ok := w.someChanges(pickOne(w, "bookmark", w.bookmarks())); ok {
		w.allow(func() error { return errOf(api.Pick(w.ctx, selection, oxygen.PickOptions{})) })
	}
}

func (w *world) take() {
	ws, api := w.actor()
	status, before := must(ws.Status(w.ctx, oxygen.StatusOptions{}))(w.fixture), w.read(ws)
	if len(status.Conflicts) == 0 {
		return
	}
	for i, c := range status.Conflicts {
		for j, side := range c.Sides {
			before[fmt.Sprint(i, j)] = side.Text
		}
	}
	if w.allow(func() error {
		return errOf(api.Resolve(w.ctx, oxygen.ResolveOptions{Take: pickOne(w, "side", []string{"1", "2"})}))
	}) {
		w.noteRemoved(before, w.read(ws))
	}
}

// undoAndRedo checks that the two cancel out.
func (w *world) undoAndRedo() {
	ws, api := w.actor()
	w.status(ws)
	before, log := w.read(ws), w.log(api.Bookmark())
	var undone oxygen.UndoResult
	if w.allow(func() (err error) { undone, err = api.Undo(w.ctx, oxygen.UndoOptions{}); return err }) && len(undone.Reversed) > 0 {
		must(api.Redo(w.ctx, oxygen.RedoOptions{}))(w.fixture)
		require.ElementsMatch(w.t, log, w.log(api.Bookmark()))
		require.Equal(w.t, before, w.read(ws))
	}
}

// answers is what the repository says about every bookmark.
func (w *world) answers() string {
	all := fmt.Sprint(must(w.Log(w.ctx, oxygen.LogOptions{Revset: "all()"}))(w.fixture), w.log("heads(all())"))
	for _, name := range w.bookmarks() {
		all += fmt.Sprint(name, w.committed(name))
		for path := range w.committed(name) {
			must(w.Blame(w.ctx, path, oxygen.BlameOptions{At: name}))(w.fixture)
		}
	}
	return all
}

func (w *world) rebuild() {
	before := w.answers()
	if rapid.Bool().Draw(w.rt, "collect") {
		must(w.GC(w.ctx, oxygen.GCOptions{Keep: -1}))(w.fixture)
	} else {
		require.Empty(w.t, must(oxygen.Fsck(w.ctx, w.Dir(), oxygen.FsckOptions{Rebuild: true}))(w.fixture).Problems)
	}
	require.Equal(w.t, before, w.answers())
}

func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w := &world{rt: rt, removed: map[string]bool{}}
		w.fixture = newFixture(rt, files{"a": strings.Join(w.newLines(5), ""), "b": strings.Join(w.newLines(3), "")})
		for i := range 3 {
			w.agents = append(w.agents, must(w.StartAgent(w.ctx, fmt.Sprint("agent", i), oxygen.AgentOptions{InMemory: i > 0}))(w.fixture))
		}
		w.branch("topic")
		steps := map[string]func(){
			"merge": w.merge, "land": w.land, "fold": w.fold, "pick": w.pick, "take": w.take, "undo": w.undoAndRedo, "rebuild": w.rebuild,
			"edit": w.edit, "switch": func() { w.switchTo(pickOne(w, "to", []string{"main", "topic"})) },
		}
		menu := strings.Fields("edit edit edit edit edit edit edit merge merge merge land land fold pick take undo switch")
		for range rapid.IntRange(10, 30).Draw(rt, "steps") {
			steps[pickOne(w, "step", menu)]()
		}
		w.rebuild()
	})
}
