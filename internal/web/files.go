package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

type filesView struct {
	oxygen.FileEntry
	At      string
	Unsized bool
	Crumbs  []oxygen.FileEntry
	Entries paged[oxygen.FileEntry]
	Lines   paged[sourceLine]
	// Unshown says why there are no lines.
	Unshown string
	Blame   bool
	Writers []writer
}

func (v filesView) title() string { return cmp.Or(pathText(v.Path), "Files") }

type sourceLine struct {
	oxygen.BlamedLine
	// Starts says that the line before is another change's.
	Starts bool
	Credit badge
	Colour string
}

// A writer is an entry in blame's legend.
type writer struct {
	Credit badge
	Colour string
	Lines  int
}

// blameColours is how many agents, and how many people, have a colour of their own. The others of each kind share one.
const blameColours = 4

func (s *site) files(r *http.Request) (v filesView, err error) {
	query := r.URL.Query()
	v.At, v.Blame = strings.TrimSpace(query.Get("at")), query.Get("view") == "blame"
	listing, err := s.repo.ListFiles(r.Context(), cmp.Or(query.Get("path"), "."), oxygen.ListFilesOptions{At: v.At})
	if err != nil {
		return v, err
	}
	v.FileEntry, v.Unsized = listing.FileEntry, listing.Unsized
	for p := string(v.Path); p != "" && p != "."; p = path.Dir(p) {
		v.Crumbs = slices.Insert(v.Crumbs, 0, oxygen.FileEntry{Path: oxygen.Path(p)})
	}
	switch {
	case v.IsDir():
		slices.SortStableFunc(listing.Entries, func(a, b oxygen.FileEntry) int { return rank(b.IsDir()) - rank(a.IsDir()) })
		v.Entries, err = paginate(r, "page", entriesPerPage, listing.Entries)
	case v.Mode == "submodule":
		v.Unshown = "This is a submodule."
	case v.Size > maxFile:
		v.Unshown = "This file is too large to show here."
	default:
		err = s.readLines(r, &v)
	}
	return v, err
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *site) readLines(r *http.Request, v *filesView) (err error) {
	var lines []oxygen.BlamedLine
	if v.Blame {
		if lines, err = s.repo.Blame(r.Context(), string(v.Path), oxygen.BlameOptions{At: v.At}); errors.Is(err, oxygen.ErrInvalid) {
			v.Unshown = "This file is binary or a link, so it has no blame."
			return nil
		}
	} else {
		var content bytes.Buffer
		if err = s.repo.Cat(r.Context(), &content, string(v.Path), oxygen.CatOptions{At: v.At}); bytes.IndexByte(content.Bytes(), 0) >= 0 {
			v.Unshown = "This file is binary."
			return err
		}
		for text := range strings.Lines(content.String()) {
			lines = append(lines, oxygen.BlamedLine{Line: len(lines) + 1, Text: text})
		}
	}
	if err != nil {
		return err
	} else if len(lines) == 0 {
		v.Unshown = "This file is empty."
	}
	shown, err := paginate(r, "page", linesPerPage, lines)
	v.Lines = paged[sourceLine]{make([]sourceLine, len(shown.Items)), shown.Pager}
	for i, line := range shown.Items {
		line.Text = clip(maxLine, strings.TrimSuffix(strings.TrimSuffix(line.Text, "\n"), "\r"))
		v.Lines.Items[i] = sourceLine{BlamedLine: line, Starts: i == 0 || line.Change != shown.Items[i-1].Change}
	}
	v.Writers = colour(v.Lines.Items)
	return err
}

// colour gives agents one range of colours and people another, and returns the legend.
func colour(lines []sourceLine) (writers []writer) {
	index := map[badge]int{}
	for i := range lines {
		line := &lines[i]
		if line.Change == "" {
			continue
		}
		line.Credit = credit(line.Agent, cmp.Or(line.AuthorName, "unknown key"), line.Git)
		if _, known := index[line.Credit]; !known {
			index[line.Credit], writers = len(writers), append(writers, writer{Credit: line.Credit})
		}
		writers[index[line.Credit]].Lines++
	}
	isAgent := func(w writer) bool { return w.Credit.Class == "agent" }
	slices.SortStableFunc(writers, func(a, b writer) int { return cmp.Or(rank(isAgent(b))-rank(isAgent(a)), b.Lines-a.Lines) })
	colours, used := map[badge]string{}, [2]int{}
	var legend []writer
	for _, w := range writers {
		kind := rank(isAgent(w))
		w.Colour = fmt.Sprintf("%c%d", "pa"[kind], min(used[kind], blameColours))
		colours[w.Credit] = w.Colour
		if used[kind]++; used[kind] <= blameColours+1 {
			legend = append(legend, w)
			continue
		}
		others := &legend[len(legend)-1]
		others.Credit.Text, others.Lines = fmt.Sprint(used[kind]-blameColours, []string{" other people", " other agents"}[kind]), others.Lines+w.Lines
	}
	for i := range lines {
		lines[i].Colour = colours[lines[i].Credit]
	}
	return legend
}

func (s *site) raw(w http.ResponseWriter, r *http.Request) error {
	name, options := r.URL.Query().Get("path"), oxygen.CatOptions{At: r.URL.Query().Get("at")}
	out := &startedWriter{ResponseWriter: w}
	asText(w)
	err := s.repo.Cat(r.Context(), out, name, options)
	if err != nil && out.started {
		panic(http.ErrAbortHandler) // so that part of a file cannot pass for all of it
	} else if err != nil {
		protect(w.Header())
	}
	return err
}

type startedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *startedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(data)
}
