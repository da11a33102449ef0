package gittree

import (
	"fmt"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A Blob is the content of a git blob, and Oxygen's name for that.
type Blob struct {
	Data []byte
	ID   content.ID
}

// A Reader reads git's files, and remembers what it has seen them hold.
type Reader struct {
	Objects *git.Objects
	// Ahead holds blobs that have been read already.
	Ahead map[git.ID]Blob

	seen seenBlobs
}

// Recent is a map of bounded size, which forgets what was put longest ago. The zero value is ready.
type Recent[V any] struct{ young, older map[git.ID]V }

// Get returns a value, if it is remembered.
func (r *Recent[V]) Get(id git.ID) (value V, found bool) {
	if value, found = r.young[id]; !found {
		value, found = r.older[id]
	}
	return value, found
}

// Put remembers a value.
func (r *Recent[V]) Put(id git.ID, value V) {
	const generation = 1 << 17
	if r.young == nil || len(r.young) == generation {
		r.older, r.young = r.young, map[git.ID]V{}
	}
	r.young[id] = value
}

// seenBlobs remembers what git's blobs hold. A nil one remembers nothing.
type seenBlobs struct {
	mu    sync.Mutex
	files Recent[content.File]
}

func (s *seenBlobs) find(f git.File) (file content.File, found bool) {
	if s != nil && f.Mode != content.Submodule {
		s.mu.Lock()
		defer s.mu.Unlock()
		file, found = s.files.Get(f.ID)
		file.Mode = f.Mode
	}
	return file, found
}

func (s *seenBlobs) note(f git.File, file content.File) {
	if s != nil && f.Mode != content.Submodule {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.files.Put(f.ID, file)
	}
}

// Read returns a file of git's. One that is too large for memory goes straight into the store.
func Read(t tree.Tree, objects *git.Objects, e git.Entry) (tree.Working, error) {
	w := tree.Working{Path: e.Path, Mode: e.Mode}
	if e.Mode == content.Submodule {
		w.Data = []byte(e.ID.String())
		return w, nil
	}
	err := objects.Stream(e.ID, func(o git.Object) (err error) {
		switch {
		case o.Type != "blob":
			return fmt.Errorf("git object %s is a %s, not a file", o.ID, o.Type)
		case e.Mode == content.Symlink && (o.Size == 0 || o.Size > content.MaxPath):
			return &content.PathError{Path: e.Path, Reason: "is a symbolic link whose target is empty or too long"}
		case o.Size > content.TextLimit:
			w.Blob = &change.Blob{Kind: change.Binary}
			w.Blob.ID, w.Blob.Size, err = t.CopyBlob(o)
		default:
			w.Data, err = o.Bytes()
		}
		return err
	})
	return w, err
}

func describe(w tree.Working) content.File {
	if w.Blob != nil {
		return content.File{Mode: w.Mode, Size: w.Blob.Size, ID: w.Blob.ID}
	}
	return content.File{Mode: w.Mode, Size: int64(len(w.Data)), ID: w.ID}
}

// stored returns a file of another tree as a workspace would hold it.
func stored(t tree.Tree, e tree.Entry) (w tree.Working, err error) {
	w = tree.Working{Path: e.Path, Mode: e.Mode, ID: e.ID}
	if e.Size > content.TextLimit {
		w.Blob = &change.Blob{Kind: change.Binary, Size: e.Size, ID: e.ID}
	} else {
		w.Data, err = t.Bytes(e)
	}
	return w, err
}
