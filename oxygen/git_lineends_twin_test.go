package oxygen_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

var twinRuns = flag.Int("twin-runs", 3, "how many histories to play in a checkout with LF and in one with CRLF")

// A twin is a checkout of files that are recorded with LF. If it converts, its working files get CRLF after each step.
type twin struct {
	*gitFixture
	session  *oxygen.Session
	converts bool
	random   *rand.Rand
}

var markerLine = regexp.MustCompile(`(?m)^[<=>|%+-]{7}.*\n`)

func plain(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// withoutMarkers leaves out the markers of conflicts and the order of their sides, which go by the changes' IDs.
func withoutMarkers(text string) string {
	if !markerLine.MatchString(text) {
		return text
	}
	return "conflict\n" + strings.Join(slices.Sorted(strings.Lines(markerLine.ReplaceAllString(text, ""))), "")
}

func (w *twin) pick(in workspace) (path, text string) {
	found := w.onDisk(in)
	paths := slices.Sorted(maps.Keys(found))
	path = paths[w.random.IntN(len(paths))]
	return path, found[path]
}

func (w *twin) edit(in workspace, word string) {
	path, text := w.pick(in)
	all := slices.Collect(strings.Lines(plain(text)))
	if markerLine.MatchString(text) {
		all = slices.Collect(strings.Lines(withoutMarkers(plain(text))))[1:]
	}
	all[w.random.IntN(len(all))] = word + "\n"
	edited := strings.Join(all, "")
	if strings.Contains(text, "\r\n") {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	w.writeAt(in.Dir(), files{path: edited})
}

func (w *twin) step(word string) (name string, err error) {
	move := func(in workspace) error {
		path, text := w.pick(in)
		if strings.Contains(text, "\na") != (in == w.session) {
			return nil // each renames one file, so that few histories end in a conflict of names
		}
		return os.Rename(filepath.Join(in.Dir(), path), filepath.Join(in.Dir(), word))
	}
	commit := func(in workspace) error { return errOf(in.Commit(w.ctx, oxygen.CommitOptions{Message: word})) }
	switch n := w.random.IntN(20); {
	case n < 4:
		w.edit(w, word)
		return "edit", nil
	case n < 6:
		return "commit", commit(w)
	case n < 10:
		w.edit(w.session, word)
		return "agent edits", commit(w.session)
	case n < 12:
		return "land", errOf(w.Land(w.ctx, "s", oxygen.LandOptions{}))
	case n < 13:
		return "merge", errOf(w.Merge(w.ctx, "s", oxygen.MergeOptions{}))
	case n < 15:
		_, err := w.Undo(w.ctx, oxygen.UndoOptions{})
		if _, missing := os.Stat(w.session.Dir()); missing != nil {
			must(w.Redo(w.ctx, oxygen.RedoOptions{}))(w.fixture)
		}
		return "undo", err
	case n < 16:
		return "redo", errOf(w.Redo(w.ctx, oxygen.RedoOptions{}))
	case n < 17:
		path, _ := w.pick(w)
		return "restore", errOf(w.Restore(w.ctx, []string{path}, oxygen.RestoreOptions{From: []string{"", "s"}[w.random.IntN(2)]}))
	case n < 18:
		inGit := w.random.IntN(2) == 0
		if inGit { // git and Oxygen must both know the file by its present name
			w.git("add", "-A")
			w.git("commit", "--allow-empty", "-m", word)
			require.NoError(w.t, commit(w))
		}
		if require.NoError(w.t, move(w)); inGit {
			w.git("add", "-A")
			w.git("commit", "--allow-empty", "-m", word)
			return "git renames", commit(w)
		}
		return "rename", commit(w)
	case n < 19:
		require.NoError(w.t, move(w.session))
		return "agent renames", commit(w.session)
	}
	w.git("add", "-A")
	w.git("commit", "--allow-empty", "-m", word)
	return "git commit", errOf(w.Commit(w.ctx, oxygen.CommitOptions{Message: word}))
}

// look returns all that the twins must agree on, and has git's line ends put on what is committed.
func (w *twin) look() map[string]string {
	seen := map[string]string{}
	for path, text := range w.onDisk(w) {
		if strings.Contains(text, "\r") {
			require.Equal(w.t, strings.Count(text, "\n"), strings.Count(text, "\r\n"), "%s has mixed ends: %q", path, text)
		}
		seen["working "+path] = withoutMarkers(plain(text))
		var committed bytes.Buffer
		if w.Cat(w.ctx, &committed, path, oxygen.CatOptions{}) == nil {
			seen["committed "+path] = withoutMarkers(committed.String())
			if w.converts && !strings.Contains(text, "\r") {
				w.writeAt(w.root, files{path: strings.ReplaceAll(text, "\n", "\r\n")})
			}
		}
	}
	seen["status"] = fmt.Sprint(w.status(w))
	return seen
}

func TestACheckoutWithGitsLineEndsBehavesAsOneWithout(t *testing.T) {
	for seed := range uint64(*twinRuns) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var twins [2]*twin
			for i := range twins {
				g := newCheckout(t, files{"a": lines("a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12"), "b": lines("b1 b2 b3 b4 b5 b6 b7 b8 b9 b10 b11 b12")}).init()
				twins[i] = &twin{g, g.agent("s"), i == 1, rand.New(rand.NewPCG(seed, 0))}
				g.git("config", "core.autocrlf", fmt.Sprint(i == 1))
				twins[i].look()
			}
			var story []string
			for n := range 20 {
				word := fmt.Sprint("w", n)
				name, err := twins[0].step(word)
				_, other := twins[1].step(word)
				story = append(story, name)
				require.Equal(t, err == nil, other == nil, "%q: %v, and %v", story, err, other)
				conflicts := must(twins[0].Status(t.Context(), oxygen.StatusOptions{}))(twins[0].fixture).Conflicts
				if slices.ContainsFunc(conflicts, func(c oxygen.Conflict) bool { return c.Kind == oxygen.ConflictName }) {
					return // which of its names such a file shows under goes by the changes' IDs
				}
				require.Equal(t, twins[0].look(), twins[1].look(), "%q", story)
			}
		})
	}
}
