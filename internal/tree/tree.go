// Package tree is the files and conflicts of a set of changes. A Tree is
// immutable and is an index: Apply derives the next one from changes, at the
// cost of what they touch, and a Draft derives a change from edited files.
package tree

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/btree"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// A Root names a stored tree. The zero Root is the empty one.
type Root struct {
	_ struct{} `cbor:",toarray"`
	// Files maps paths to entries, and Nodes maps node IDs to nodes.
	Files, Nodes record.Ref
	// Notes lists the nodes that are not settled, and each path of those that
	// have been renamed or deleted. It also remembers directory hashes.
	Notes record.Ref
}

// Prefixes of the keys in Root.Notes.
const (
	unsettledNote = 'u'
	hashNote      = 'h'
	passedNote    = 'p'
)

// Flags in the value of an unsettledNote.
const (
	unsettledNode = 1 << iota
	displacedNode
)

// A Forest is where trees are read and written.
type Forest struct {
	*record.Store
	// Name returns what conflict markers call a signer.
	Name func(identity.KeyID) string

	unsettled renderings
}

// A Tree is safe for concurrent use.
type Tree struct {
	*Forest
	Root Root
}

func (t Tree) files() btree.Map { return btree.Map{Store: t.Store, Root: t.Root.Files} }
func (t Tree) nodes() btree.Map { return btree.Map{Store: t.Store, Root: t.Root.Nodes} }
func (t Tree) notes() btree.Map { return btree.Map{Store: t.Store, Root: t.Root.Notes} }

// An Entry is what a path shows. The zero File means that nothing is there.
type Entry struct {
	Path string
	content.File
	// Ref holds the content, unless it is zero and a blob does.
	Ref record.Ref
	// Nodes is in ID order. It has more than one when files met at one path.
	Nodes []change.NodeID
	// Markers is the length of the conflict markers in the content, or 0.
	Markers int
	// Conflicted says that the path has a conflict of any kind.
	Conflicted bool
}

const (
	nodeKeySize = len(change.ID{}) + 4
	entryHead   = 1 + 1 + 4 + 8 + len(content.ID{}) + len(record.Ref{})
)

func appendNodeKey(key []byte, id change.NodeID) []byte {
	return binary.BigEndian.AppendUint32(append(key, id.Change[:]...), id.Index)
}

func parseNodeKey(key []byte) change.NodeID {
	return change.NodeID{Change: change.ID(key), Index: binary.BigEndian.Uint32(key[len(change.ID{}):])}
}

// Entries have a fixed layout, since a checkout reads them all.
func (e *Entry) encode() []byte {
	data := append(make([]byte, 0, entryHead+len(e.Nodes)*nodeKeySize), byte(e.Mode), 0)
	if e.Conflicted {
		data[1] = 1
	}
	data = binary.BigEndian.AppendUint32(data, uint32(e.Markers))
	data = binary.BigEndian.AppendUint64(data, uint64(e.Size))
	data = append(append(data, e.ID[:]...), e.Ref[:]...)
	for _, id := range e.Nodes {
		data = appendNodeKey(data, id)
	}
	return data
}

func decodeEntry(path string, data []byte) (Entry, error) {
	e := Entry{Path: path}
	if data == nil {
		return e, nil
	}
	if len(data) <= entryHead || (len(data)-entryHead)%nodeKeySize != 0 || content.Mode(data[0]) > content.Submodule {
		return e, store.Corrupt("the index entry of %q is malformed", path)
	}
	e.Mode, e.Conflicted = content.Mode(data[0]), data[1] == 1
	e.Markers, e.Size = int(binary.BigEndian.Uint32(data[2:])), int64(binary.BigEndian.Uint64(data[6:]))
	e.ID, e.Ref = content.ID(data[14:]), record.Ref(data[14+len(e.ID):])
	for data = data[entryHead:]; len(data) > 0; data = data[nodeKeySize:] {
		e.Nodes = append(e.Nodes, parseNodeKey(data))
	}
	return e, nil
}

// Lookup returns the entry at a path.
func (t Tree) Lookup(path string) (Entry, error) {
	data, err := t.files().Get([]byte(path))
	if err != nil {
		return Entry{}, err
	}
	return decodeEntry(path, data)
}

// Under yields the file at a path or all files below it, in byte order. The empty path is the root.
func (t Tree) Under(path string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if path != "" {
			if e, err := t.Lookup(path); err != nil || e.Exists() {
				yield(e, err)
				return
			}
		}
		t.below(path)(yield)
	}
}

func (t Tree) below(dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for item, err := range t.files().Prefix([]byte(dirPrefix(dir))) {
			var e Entry
			if err == nil {
				e, err = decodeEntry(string(item.Key), item.Value)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

func dirPrefix(dir string) string {
	if dir == "" {
		return ""
	}
	return dir + "/"
}

// IsDir reports whether any file lies below a path.
func (t Tree) IsDir(path string) (bool, error) {
	for _, err := range t.files().Prefix([]byte(dirPrefix(path))) {
		return err == nil, err
	}
	return path == "", nil
}

// List returns what is directly in a directory, in byte order. A
// subdirectory is an entry with no File, whose path ends in a slash.
func (t Tree) List(dir string) ([]Entry, error) {
	prefix := []byte(dirPrefix(dir))
	var list []Entry
	for from, more := prefix, true; more; {
		more = false
		for item, err := range t.files().From(from) {
			if err != nil {
				return nil, err
			}
			if !bytes.HasPrefix(item.Key, prefix) {
				break
			}
			if i := bytes.IndexByte(item.Key[len(prefix):], '/'); i >= 0 {
				sub := string(item.Key[:len(prefix)+i])
				list = append(list, Entry{Path: sub + "/"})
				from, more = append([]byte(sub), '/'+1), true
				break
			}
			e, err := decodeEntry(string(item.Key), item.Value)
			if err != nil {
				return nil, err
			}
			list = append(list, e)
		}
	}
	return list, nil
}

// Diff visits each path whose entry differs in the other tree, in byte order.
// The Files of the two entries may still be equal.
func (t Tree) Diff(other Tree, visit func(was, is Entry) error) error {
	return btree.Diff(t.files(), other.files(), func(key, before, after []byte) error {
		path := string(key)
		was, err := decodeEntry(path, before)
		if err != nil {
			return err
		}
		is, err := decodeEntry(path, after)
		if err != nil {
			return err
		}
		return visit(was, is)
	})
}

// Bytes returns an entry's content. The caller must not change it.
func (f *Forest) Bytes(e Entry) ([]byte, error) {
	if e.Size == 0 {
		return nil, nil
	}
	return f.Read(record.Source{Ref: e.Ref, Blob: e.ID})
}

// Copy streams an entry's content, and checks it against its hash.
func (f *Forest) Copy(w io.Writer, e Entry) error {
	if e.Ref.IsZero() && e.Size > 0 {
		return f.WriteBlob(w, e.ID)
	}
	data, err := f.Bytes(e)
	if err != nil {
		return err
	}
	if content.Sum(data) != e.ID {
		return store.Corrupt("the index has the wrong content for %q", e.Path)
	}
	_, err = w.Write(data)
	return err
}

// directoriesOf returns each directory above any of the paths, without the root.
func directoriesOf(paths []string) []string {
	var dirs []string
	seen := map[string]bool{}
	for _, path := range paths {
		for dir := range content.Parents(path) {
			if seen[dir] {
				break
			}
			dirs, seen[dir] = append(dirs, dir), true
		}
	}
	return dirs
}
