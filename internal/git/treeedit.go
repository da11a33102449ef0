package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// Trees reads and stores trees one directory at a time, so an edit costs the
// directories that it touches. An index would cost all the files.
type Trees struct {
	repo    *Repo
	objects *Objects
	empty   ID
	// known holds the directories that have been read or made.
	known    map[ID]directory
	unstored map[ID][]byte
}

const treeMode = "40000"

// A directory maps names to files. A subdirectory has an ID and no mode.
type directory map[string]File

func (f File) isTree() bool { return f.Mode == content.Absent && f.ID != "" }

// Trees starts an editor, which the caller must close.
func (r *Repo) Trees(ctx context.Context) (*Trees, error) {
	objects, err := r.Objects(ctx)
	return &Trees{r, objects, r.EmptyTree(), map[ID]directory{"": {}}, map[ID][]byte{}}, err
}

// Close ends the editor.
func (t *Trees) Close() { t.objects.Close() }

// Root returns a commit's tree. That of no commit is the empty tree.
func (t *Trees) Root(commit ID) (ID, error) {
	if commit == "" {
		return t.empty, nil
	}
	data, err := t.objects.Read(commit, "commit")
	if err != nil {
		return "", err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return ParseID(bytes.TrimPrefix(line, []byte("tree ")))
}

func (t *Trees) read(id ID) (directory, error) {
	if dir, ok := t.known[id]; ok {
		return dir, nil
	}
	data, err := t.objects.Read(id, "tree")
	dir := directory{}
	for rest := string(data); rest != "" && err == nil; {
		head, tail, _ := strings.Cut(rest, "\x00")
		mode, name, ok := strings.Cut(head, " ")
		if !ok || len(tail) < len(id) {
			return nil, fmt.Errorf("git tree %s is malformed", id)
		}
		f := File{ID: ID(tail[:len(id)])}
		if strings.TrimLeft(mode, "0") != treeMode {
			f.Mode, err = parseMode(mode)
		}
		dir[name], rest = f, tail[len(id):]
	}
	if err == nil {
		t.known[id] = dir
	}
	return dir, err
}

// Lookup returns the file at a path, or the zero File.
func (t *Trees) Lookup(tree ID, path string) (File, error) {
	f := File{ID: tree}
	for name := range strings.SplitSeq(path, "/") {
		if !f.isTree() {
			return File{}, nil
		}
		dir, err := t.read(f.ID)
		if err != nil {
			return File{}, err
		}
		f = dir[name]
	}
	if f.isTree() {
		return File{}, nil
	}
	return f, nil
}

// Edit stores a tree with some files set or deleted. As in an index, a file
// takes the place of a directory, and the other way round. Scratch is a
// directory for temporary files.
func (t *Trees) Edit(ctx context.Context, tree ID, entries []Entry, scratch string) (ID, error) {
	id, err := t.edit(tree, entries)
	if err != nil {
		return "", err
	}
	return id, t.store(ctx, scratch)
}

func (t *Trees) edit(tree ID, entries []Entry) (ID, error) {
	old, err := t.read(tree)
	if err != nil {
		return "", err
	}
	dir, below := maps.Clone(old), map[string][]Entry{}
	for _, e := range entries {
		switch name, rest, deep := strings.Cut(e.Path, "/"); {
		case deep:
			below[name] = append(below[name], Entry{rest, e.File})
		case e.Mode != content.Absent:
			dir[name] = e.File
		case !dir[name].isTree():
			delete(dir, name)
		}
	}
	for name, entries := range below {
		var sub ID
		if old[name].isTree() {
			sub = old[name].ID
		}
		switch sub, err = t.edit(sub, entries); {
		case err != nil:
			return "", err
		case sub != t.empty:
			dir[name] = File{ID: sub}
		case dir[name].isTree():
			delete(dir, name)
		}
	}
	return t.add(dir), nil
}

// add names a directory, and keeps its object for store.
func (t *Trees) add(dir directory) ID {
	// Git sorts a subdirectory as if its name ended in a slash.
	keys := make([]string, 0, len(dir))
	for name, f := range dir {
		if f.isTree() {
			name += "/"
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	var object []byte
	for _, key := range keys {
		name, isTree := strings.CutSuffix(key, "/")
		mode := treeMode
		if !isTree {
			mode = FormatMode(dir[name].Mode)
		}
		object = append(object, mode+" "+name+"\x00"+string(dir[name].ID)...)
	}
	h := t.repo.NewHash("tree", int64(len(object)))
	h.Write(object)
	id := ID(h.Sum(nil))
	if _, known := t.known[id]; !known {
		t.known[id], t.unstored[id] = dir, object
	}
	return id
}

// store writes the new directories, by way of files in scratch. Unlike
// `git mktree`, this does not look up every entry's object.
func (t *Trees) store(ctx context.Context, scratch string) error {
	var paths, want strings.Builder
	for id, object := range t.unstored {
		path := filepath.Join(scratch, id.String())
		if err := os.WriteFile(path, object, 0o600); err != nil {
			return err
		}
		paths.WriteString(Quote(path) + "\n")
		want.WriteString(id.String() + "\n")
	}
	got, err := t.repo.Run(ctx, Command{
		Args: []string{"hash-object", "-w", "-t", "tree", "--literally", "--no-filters", "--stdin-paths"}, Stdin: strings.NewReader(paths.String()),
	})
	if err == nil && string(got) != want.String() {
		return errors.New("git hash-object gave a tree another name than expected")
	} else if err == nil {
		clear(t.unstored)
	}
	return err
}
