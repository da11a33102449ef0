package oxygen

import (
	"cmp"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
)

// See docs/formats.md for when these rise.
const (
	// formatVersion covers all of .oxy but the indexes and caches.
	formatVersion = 1
	// indexVersion covers the index tables. Older ones are derived again.
	indexVersion = 1
)

// meta is what holds for the whole repository.
type meta struct {
	Version uint `cbor:"0,keyasint"`
	// Trunk is the first bookmark, where work lands by default.
	Trunk string `cbor:"1,keyasint"`
	// Epoch grows when what was read earlier may be void, as after an index is rebuilt.
	Epoch           uint64 `cbor:"2,keyasint,omitempty"`
	NoExecutableBit bool   `cbor:"3,keyasint,omitempty"`
	// FirstOperation is the oldest that garbage collection has left.
	FirstOperation oplog.Number `cbor:"4,keyasint,omitempty"`
	// Index is the version of the index tables.
	Index uint `cbor:"5,keyasint"`
}

const metaKey = "repository"

func loadMeta(from history.Getter) (m meta, err error) {
	data, err := from.Get(store.Meta, []byte(metaKey))
	if err != nil {
		return m, err
	}
	if data == nil {
		return m, errInitCutShort()
	}
	if err := codec.CheckVersion("the repository", data, formatVersion); err != nil {
		return m, err
	}
	if err = codec.DecodeStored("the repository", data, &m); err == nil && m.Index > indexVersion {
		err = &codec.VersionError{What: "the repository's index", Found: m.Index, Known: indexVersion}
	}
	return m, err
}

func saveMeta(tx *store.Tx, m meta) { tx.Put(store.Meta, []byte(metaKey), codec.Encode(&m)) }

// rootName is the name of the first workspace.
const rootName = layout.RootName

// A workspaceRecord is written only under its workspace's lock, apart from Head.
type workspaceRecord struct {
	Name   string `cbor:"0,keyasint"`
	Serial uint64 `cbor:"1,keyasint"`
	// Dir is set for a workspace outside its usual place, and is absolute.
	Dir      string `cbor:"2,keyasint,omitempty"`
	InMemory bool   `cbor:"3,keyasint,omitempty"`

	Bookmark string `cbor:"4,keyasint"`
	// State is what the files are based on. It lags when the bookmark is moved from elsewhere.
	State history.StateID `cbor:"5,keyasint,omitzero"`
	Head  oplog.Number    `cbor:"6,keyasint"`
	// Pending is set while the files are on their way to State.
	Pending *pendingCheckout `cbor:"7,keyasint,omitempty"`
	// Untracked lists paths that stay untracked although no rule ignores them any longer.
	Untracked []string `cbor:"8,keyasint,omitempty"`
	// Marked lists files with conflict markers that no state knows of, and their lengths.
	Marked map[string][]int `cbor:"9,keyasint,omitempty"`
	// Disputed lists files whose uncommitted edit would, without any marker to show it, take back what came in.
	Disputed []string `cbor:"12,keyasint,omitempty"`

	// Agent is the key of an agent's session, and Base the bookmark that it syncs with.
	Agent identity.KeyID `cbor:"10,keyasint,omitzero"`
	Base  string         `cbor:"11,keyasint,omitempty"`

	// Git is set in the first workspace, if that is a git checkout too.
	Git *gitStand `cbor:"13,keyasint,omitempty"`
	// Pin names the git refs that keep what an agent's private git repository borrows.
	Pin string `cbor:"14,keyasint,omitempty"`
	// Unsynced is set from the first checkout until the machine has restarted.
	Unsynced *unsynced `cbor:"15,keyasint,omitempty"`
	// PrivateLags is set from a sync until the agent's git repository has followed it.
	PrivateLags bool `cbor:"16,keyasint,omitempty"`
}

type pendingCheckout struct {
	From  history.StateID `cbor:"0,keyasint"`
	Edits []checkout.Edit `cbor:"1,keyasint,omitempty"`
	// Seed marks the edits of a restored in-memory session. They stay stored for
	// whichever program goes on with the session, until that writes.
	Seed bool `cbor:"2,keyasint,omitempty"`
	// Archived says that the directory has been removed, and that Edits are its uncommitted files.
	Archived bool `cbor:"3,keyasint,omitempty"`
}

func (r *workspaceRecord) isAgent() bool { return r.Agent != identity.KeyID{} }

// mark notes that a file may hold conflict markers of these lengths.
func (r *workspaceRecord) mark(path string, widths ...int) {
	if len(widths) == 0 {
		return
	}
	if r.Marked == nil {
		r.Marked = map[string][]int{}
	}
	r.Marked[path] = sortedSet(slices.Concat(r.Marked[path], widths))
}

func (r *workspaceRecord) position() oplog.Position {
	return oplog.Position{Bookmark: r.Bookmark, State: r.State}
}

// workspaceKey ignores letter case, as some file systems do with directories.
func workspaceKey(name string) []byte { return []byte(strings.ToLower(name)) }

// loadWorkspace returns nil if there is no such workspace.
func loadWorkspace(from history.Getter, name string) (*workspaceRecord, error) {
	rec := &workspaceRecord{}
	if found, err := history.Load(from, store.Workspaces, workspaceKey(name), rec); !found {
		return nil, err
	}
	return rec, nil
}

func saveWorkspace(tx *store.Tx, rec *workspaceRecord) {
	tx.Put(store.Workspaces, workspaceKey(rec.Name), codec.Encode(rec))
}

func (c *core) dirOf(rec *workspaceRecord) string {
	switch {
	case rec.InMemory || rec.Dir != "":
		return rec.Dir
	case rec.isAgent():
		return c.path(agentsDir, rec.Name)
	}
	return filepath.Clean(c.root)
}

// A droppedRecord is all that it takes to bring a workspace back.
type droppedRecord struct {
	Workspace workspaceRecord `cbor:"0,keyasint"`
	// Target is where an agent's bookmark stood.
	Target *oplog.Target   `cbor:"1,keyasint,omitempty"`
	Edits  []checkout.Edit `cbor:"2,keyasint,omitempty"`
	Time   identity.Time   `cbor:"3,keyasint"`
}

// droppedKey sorts the drops of one name by serial number.
func droppedKey(name string, serial uint64) []byte {
	return binary.BigEndian.AppendUint64(droppedPrefix(name), serial)
}

func droppedPrefix(name string) []byte { return append(workspaceKey(name), 0) }

func operationKey(n oplog.Number) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// operation is an oplog.Loader.
func (k *work) operation(n oplog.Number) (*oplog.Operation, error) {
	if n < k.meta.FirstOperation {
		return nil, nil
	}
	data, err := k.Get(store.Operations, operationKey(n))
	if data == nil {
		return nil, cmp.Or(err, store.Corrupt("operation %d is missing", n))
	}
	return oplog.Parse(data)
}

// workspaces returns all workspace records, by name.
func (k *work) workspaces() (records []*workspaceRecord, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Workspaces, nil, func(_ string, rec *workspaceRecord) { records = append(records, rec) })
	})
	return records, err
}
