package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type file struct {
	Path   oxygen.Path     `json:"path"`
	Status oxygen.FileVerb `json:"status" jsonschema:"added, modified, deleted or renamed."`
	From   oxygen.Path     `json:"from,omitempty" jsonschema:"The earlier path of a renamed file."`
}

func fileOf(f oxygen.FileStatus) file { return file(f) }

// paths undoes the quoting that results give to a name that is not UTF-8.
func paths(in []oxygen.Path) []string {
	return lists.Map(in, func(p oxygen.Path) string { return string(p) })
}

type statusOut struct {
	Session   string               `json:"session"`
	Dir       string               `json:"dir" jsonschema:"Where the working files are."`
	Bookmark  string               `json:"bookmark"`
	Files     []file               `json:"files"`
	Conflicts []conflictPlace      `json:"conflicts" jsonschema:"The conflicts tool has their sides."`
	Skipped   []oxygen.SkippedFile `json:"skipped" jsonschema:"What cannot be committed, and why."`
	Omitted   int                  `json:"omitted,omitempty" jsonschema:"How many conflicts and skipped paths are left out."`
	pageOut
}

func (t *tools) status(ctx context.Context, _ pageIn) (listing[*statusOut], error) {
	s, err := t.session.Status(ctx, oxygen.StatusOptions{})
	all := statusOut{Session: t.session.Name(), Dir: t.session.Dir(), Bookmark: s.Bookmark}
	all.Conflicts, all.Skipped = few(lists.Map(s.Conflicts, placeOf), &all.Omitted), few(s.Skipped, &all.Omitted)
	return listOf(lists.Map(s.Files, fileOf), func(files []file) *statusOut {
		page := all
		page.Files = files
		return &page
	}), err
}

type diffIn struct {
	Revset string        `json:"revset,omitempty" jsonschema:"The changes to show: an ID, latest(@) for the last commit, or main..@ for all that main lacks. A bookmark alone is its whole history. The default is the uncommitted edits."`
	Paths  []oxygen.Path `json:"paths,omitempty" jsonschema:"Only these files and directories."`
	Stat   bool          `json:"stat,omitempty" jsonschema:"Count lines, and leave the patches out."`
	pageIn
}

type diffOut struct {
	Files []diffPart `json:"files"`
	pageOut
}

type diffPart struct {
	file
	Added     int      `json:"added"`
	Removed   int      `json:"removed"`
	Binary    bool     `json:"binary" jsonschema:"A binary file has no patch."`
	Patch     string   `json:"patch,omitempty"`
	Encoding  encoding `json:"encoding,omitempty" jsonschema:"Of the patch: utf-8, or base64 for text in another encoding."`
	Continued bool     `json:"continued,omitempty" jsonschema:"This is a further part of the entry before."`
}

func (t *tools) diff(ctx context.Context, in diffIn) (listing[*diffOut], error) {
	diffs, err := t.session.Diff(ctx, oxygen.DiffOptions{Revset: in.Revset, Paths: paths(in.Paths), Stat: in.Stat})
	parts := []diffPart{}
	for _, d := range diffs {
		part := diffPart{file: fileOf(d.FileStatus), Added: d.Added, Removed: d.Removed, Binary: d.Binary}
		if d.Binary || d.Patch == "" {
			parts = append(parts, part)
			continue
		}
		part.Encoding = encodingOf(d.Patch)
		for rest := d.Patch; rest != ""; part.Continued = true {
			text, used := part.Encoding.cut(rest, pageBytes/2-512) // two parts to a page
			part.Patch, rest = text, rest[used:]
			parts = append(parts, part)
		}
	}
	return listOf(parts, func(parts []diffPart) *diffOut { return &diffOut{Files: parts} }), err
}

type catIn struct {
	Path oxygen.Path `json:"path,omitempty" jsonschema:"The file. It is required for the first page."`
	At   string      `json:"at,omitempty" jsonschema:"A change, bookmark or agent. The default is this session's last commit."`
	pageIn
}

type catOut struct {
	Content  string   `json:"content"`
	Encoding encoding `json:"encoding" jsonschema:"utf-8, or base64 for any other file."`
	Offset   int      `json:"offset" jsonschema:"Where in the file this page begins, in bytes."`
	Size     int      `json:"size" jsonschema:"Of the whole file, in bytes."`
	pageOut
}

// maxFile is the size limit of a file to read.
const maxFile = 64 << 20

type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxFile {
		return 0, fmt.Errorf("the file is larger than %d MiB: `oxy cat` can write it out", maxFile>>20)
	}
	return b.text.Write(data)
}

func (t *tools) cat(ctx context.Context, in catIn) (listing[*catOut], error) {
	if in.Path == "" {
		return listing[*catOut]{}, errors.New("give the path of a file")
	}
	var read boundedText
	err := t.session.Cat(ctx, &read, string(in.Path), oxygen.CatOptions{At: in.At})
	data := read.text.String()
	e := encodingOf(data)
	return listing[*catOut]{len(data), func(_ context.Context, from int) (*catOut, int, error) {
		content, used := e.cut(data[from:], pageBytes)
		page := &catOut{Content: content, Encoding: e, Offset: from, Size: len(data)}
		if from+used == len(data) {
			return page, 0, nil
		}
		return page, from + used, nil
	}}, err
}
