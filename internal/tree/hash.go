package tree

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
)

const (
	directoryDomain = "oxy/tree/v1"
	conflictDomain  = "oxy/conflict/v1"
)

// What a directory's hash says of a child that is not a plain file, in place of its mode.
const (
	directoryChild  = 0x10
	conflictedChild = 0x11
)

// Hash returns the hash that a move signs: a Merkle tree over directories. It
// also returns an equal tree that remembers the directories' hashes, so that
// the next call costs only what changed in between.
func (t Tree) Hash() ([32]byte, Tree, error) {
	notes := map[string][]byte{}
	sum, err := t.hashDir("", notes)
	if err != nil {
		return sum, t, err
	}
	t, err = t.update(nil, nil, notes)
	return sum, t, err
}

func hashKey(dir string) string { return string(hashNote) + dir }

func (t Tree) hashDir(dir string, notes map[string][]byte) (sum [32]byte, err error) {
	if known, err := t.notes().Get([]byte(hashKey(dir))); err != nil {
		return sum, err
	} else if len(known) == len(sum) {
		return [32]byte(known), nil
	}
	children, err := t.List(dir)
	if err != nil {
		return sum, err
	}
	var listing []byte
	for _, e := range children {
		kind, id := byte(e.Mode), e.ID
		path, isDir := strings.CutSuffix(e.Path, "/")
		if isDir {
			kind = directoryChild
			id, err = t.hashDir(path, notes)
		} else if e.Conflicted {
			kind = conflictedChild
			id, err = t.hashConflict(e)
		}
		if err != nil {
			return sum, err
		}
		name := path[len(dirPrefix(dir)):]
		listing = append(append(append(listing, kind, byte(len(name))), name...), id[:]...)
	}
	sum = codec.Sum(directoryDomain, listing)
	notes[hashKey(dir)] = sum[:]
	return sum, nil
}

// hashConflict names a conflicted file by the changes behind it. Its bytes
// would not do: markers hold people's names, which a reader may not know.
func (t Tree) hashConflict(e Entry) (content.ID, error) {
	nodes, err := t.loadNodes(e.Nodes)
	if err != nil {
		return content.ID{}, err
	}
	var listing []byte
	for _, n := range nodes {
		var ids []change.ID
		if err := t.walk(n, func(e change.Entry) bool { ids = append(ids, e.Change); return true }); err != nil {
			return content.ID{}, err
		}
		slices.SortFunc(ids, change.ID.Compare)
		listing = binary.BigEndian.AppendUint32(appendNodeKey(listing, n.id), uint32(len(ids)))
		for _, id := range ids {
			listing = append(listing, id[:]...)
		}
	}
	return codec.Sum(conflictDomain, listing), nil
}

func (t Tree) forgetHashes(notes map[string][]byte, path string) {
	if t.Root.Notes.IsZero() {
		return
	}
	notes[hashKey("")] = nil
	for dir := range content.Parents(path) {
		if _, done := notes[hashKey(dir)]; done {
			return
		}
		notes[hashKey(dir)] = nil
	}
}
