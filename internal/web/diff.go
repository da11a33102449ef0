package web

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

type diffLine struct {
	Class    string
	Old, New int
	Text     string
}

type fileDiff struct {
	oxygen.FileDiff
	// Notes are the patch's words on modes.
	Notes []string
	Lines []diffLine
	// Cut says that only the patch at Raw has all of it.
	Cut       bool
	Raw, View string
}

// layOut numbers the lines of patches, as far as a page has room for them.
func layOut(diffs []oxygen.FileDiff, links func(oxygen.FileDiff) (raw, view string)) []fileDiff {
	files, room := make([]fileDiff, len(diffs)), diffLinesPerPage
	for i, d := range diffs {
		f := &files[i]
		f.FileDiff, f.Cut = d, d.Patch == ""
		f.Raw, f.View = links(d)
		if !d.Binary {
			f.read(min(room, diffLinesPerFile))
			room -= len(f.Lines)
		}
	}
	return files
}

func (f *fileDiff) read(most int) {
	var before, after int
	inHunk := false
	for text := range strings.Lines(f.Patch) {
		text = strings.TrimSuffix(text, "\n")
		var line diffLine
		switch {
		case strings.HasPrefix(text, "@@ -"):
			was, is, _ := strings.Cut(text, " +")
			_, _ = fmt.Sscanf(was, "@@ -%d", &before)
			_, _ = fmt.Sscanf(is, "%d", &after)
			inHunk, line = true, diffLine{Class: "hunk", Text: text}
		case !inHunk || text == "" || !strings.ContainsAny(text[:1], `+- \`):
			if inHunk = false; strings.HasPrefix(text, "old mode") || strings.HasPrefix(text, "new mode") {
				f.Notes = append(f.Notes, text)
			}
			continue
		case text[0] == '+':
			line, after = diffLine{"add", 0, after, text[1:]}, after+1
		case text[0] == '-':
			line, before = diffLine{"del", before, 0, text[1:]}, before+1
		case text[0] == ' ':
			line, before, after = diffLine{"same", before, after, text[1:]}, before+1, after+1
		default:
			line = diffLine{Class: "hunk", Text: text}
		}
		if len(f.Lines) == most {
			f.Cut = true
			return
		}
		// A change of line endings alone must not look like no change.
		if rest, found := strings.CutSuffix(line.Text, "\r"); found {
			line.Text, line.Class = rest, line.Class+" cr"
		}
		f.Cut = f.Cut || len(line.Text) > maxLine
		line.Text = clip(maxLine, line.Text)
		f.Lines = append(f.Lines, line)
	}
}

// writePatch sends the patch of the file that a request names, or of all.
func writePatch(w http.ResponseWriter, r *http.Request, diffs []oxygen.FileDiff) {
	asText(w)
	path := oxygen.Path(r.URL.Query().Get("path"))
	for _, d := range diffs {
		if path == "" || d.Path == path {
			_, _ = io.WriteString(w, d.Patch)
		}
	}
}
