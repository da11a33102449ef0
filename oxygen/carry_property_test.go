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

// Two workspaces share two bookmarks, and always have uncommitted edits. Nobody
// removes a line, so each must stay in some file; and no marker may become content.
func TestUncommittedEditsSurviveEverything(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w := &world{rt: rt}
		w.fixture = newFixture(rt, files{"a": strings.Join(w.newLines(4), ""), "b": strings.Join(w.newLines(4), "")})
		must(w.CreateBookmark(w.ctx, "topic", oxygen.CreateBookmarkOptions{}))(w.fixture)
		both := []*oxygen.Repo{w.Repo, w.neighbour()}
		w.commit(w.fixture, files{"c": strings.Join(w.newLines(1), "")})
		floor := len(w.operations())
		for range rapid.IntRange(10, 30).Draw(rt, "steps") {
			repo := pickOne(w, "workspace", both)
			var err error
			switch pickOne(w, "step", strings.Fields("insert insert insert insert rename tidy commit commit merge land switch undo redo status")) {
			case "insert":
				name := pickOne(w, "file", []string{"a", "b", "c", "d/e"})
				text := slices.Collect(strings.Lines(w.read(repo)[name]))
				w.write(repo, files{name: strings.Join(slices.Insert(text, rapid.IntRange(0, len(text)).Draw(rt, "at"), w.newLines(1)...), "")})
			case "rename":
				from, to := pickOne(w, "file", []string{"a", "b", "c"}), pickOne(w, "to", []string{"a", "b", "c", "d/e"})
				if now := w.read(repo); now[from] != "" && now[to] == "" {
					w.write(repo, files{from: gone, to: now[from]})
				}
			case "tidy":
				for name, text := range w.read(repo) {
					w.write(repo, files{name: strings.Join(ownLines(text), "")})
				}
			case "commit":
				err = errOf(repo.Commit(w.ctx, oxygen.CommitOptions{}))
			case "merge":
				err = errOf(repo.Merge(w.ctx, pickOne(w, "source", []string{"main", "topic"}), oxygen.MergeOptions{}))
			case "land":
				err = errOf(repo.Land(w.ctx, "topic", oxygen.LandOptions{}))
			case "switch":
				err = errOf(repo.Switch(w.ctx, pickOne(w, "bookmark", []string{"main", "topic"}), oxygen.SwitchOptions{}))
			case "undo":
				if repo != w.Repo || len(w.operations()) > floor && !strings.HasPrefix(w.operations()[0].Description, "undo") {
					err = errOf(repo.Undo(w.ctx, oxygen.UndoOptions{}))
				}
			case "redo":
				err = errOf(repo.Redo(w.ctx, oxygen.RedoOptions{}))
			case "status":
				err = errOf(repo.Status(w.ctx, oxygen.StatusOptions{}))
			}
			if !errors.Is(err, oxygen.ErrBlocked) {
				require.NoError(rt, err)
			}
			w.requireAllLines(both)
		}
	})
}

func (w *world) requireAllLines(workspaces []*oxygen.Repo) {
	have := map[string]bool{}
	for _, repo := range workspaces {
		maps.Copy(have, allLines(w.read(repo)))
	}
	for _, bookmark := range []string{"main", "topic"} {
		committed := w.committed(bookmark)
		maps.Copy(have, allLines(committed))
		for path, text := range committed {
			if strings.Contains(text, "<<<<<<<") {
				for _, line := range must(w.Blame(w.ctx, path, oxygen.BlameOptions{At: bookmark}))(w.fixture) {
					require.True(w.t, line.Text[0] == 'L' || line.Change == "", "a marker is content in %s on %s:\n%s", path, bookmark, text)
				}
			}
		}
	}
	for n := 1; n <= w.written; n++ {
		require.True(w.t, have[fmt.Sprintf("L%d\n", n)], "line %d is gone", n)
	}
}
