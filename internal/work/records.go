package work

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oplog"
)

// See docs/formats.md for when these rise.
const (
	// FormatVersion covers all of .oxy but the indexes and caches.
	FormatVersion = 1
	// IndexVersion covers the index tables. Older ones are derived again.
	IndexVersion = 1
)

// Meta is what holds for the whole repository.
type Meta struct {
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

// LoadMeta reads what holds for the whole repository, and refuses a newer version.
func LoadMeta(from history.Getter) (m Meta, err error) {
	data, err := from.Get(store.Meta, []byte(metaKey))
	if err != nil {
		return m, err
	}
	if data == nil {
		return m, HalfMadeError()
	}
	if err := codec.CheckVersion("the repository", data, FormatVersion); err != nil {
		return m, err
	}
	if err = codec.DecodeStored("the repository", data, &m); err == nil && m.Index > IndexVersion {
		err = &codec.VersionError{What: "the repository's index", Found: m.Index, Known: IndexVersion}
	}
	return m, err
}

// SaveMeta stores what holds for the whole repository.
func SaveMeta(tx *store.Tx, m Meta) { tx.Put(store.Meta, []byte(metaKey), codec.Encode(&m)) }

// A Record is written only under its workspace's lock, apart from Head.
type Record struct {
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
	Pending *PendingCheckout `cbor:"7,keyasint,omitempty"`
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
	Git *GitStand `cbor:"13,keyasint,omitempty"`
	// Pin names the git refs that keep what an agent's private git repository borrows.
	Pin string `cbor:"14,keyasint,omitempty"`
	// Unsynced is set from the first checkout until the machine has restarted.
	Unsynced *Unsynced `cbor:"15,keyasint,omitempty"`
	// PrivateLags is set from a sync until the agent's git repository has followed it.
	PrivateLags bool `cbor:"16,keyasint,omitempty"`
}

// A PendingCheckout is the way that a workspace's files have yet to go.
type PendingCheckout struct {
	From  history.StateID `cbor:"0,keyasint"`
	Edits []checkout.Edit `cbor:"1,keyasint,omitempty"`
	// Seed marks the edits of a restored in-memory session. They stay stored for
	// whichever program goes on with the session, until that writes.
	Seed bool `cbor:"2,keyasint,omitempty"`
	// Archived says that the directory has been removed, and that Edits are its uncommitted files.
	Archived bool `cbor:"3,keyasint,omitempty"`
}

// IsAgent reports whether the workspace is an agent's session.
func (r *Record) IsAgent() bool { return r.Agent != identity.KeyID{} }

// Mark notes that a file may hold conflict markers of these lengths.
func (r *Record) Mark(path string, widths ...int) {
	if len(widths) == 0 {
		return
	}
	if r.Marked == nil {
		r.Marked = map[string][]int{}
	}
	r.Marked[path] = lists.Set(slices.Concat(r.Marked[path], widths))
}

// Position returns the workspace's bookmark, and what its files are based on.
func (r *Record) Position() oplog.Position {
	return oplog.Position{Bookmark: r.Bookmark, State: r.State}
}

// RecordKey ignores letter case, as some file systems do with directories.
func RecordKey(name string) []byte { return []byte(strings.ToLower(name)) }

// LoadRecord returns nil if there is no such workspace.
func LoadRecord(from history.Getter, name string) (*Record, error) {
	rec := &Record{}
	if found, err := history.Load(from, store.Workspaces, RecordKey(name), rec); !found {
		return nil, err
	}
	return rec, nil
}

// SaveRecord stores a workspace.
func SaveRecord(tx *store.Tx, rec *Record) {
	tx.Put(store.Workspaces, RecordKey(rec.Name), codec.Encode(rec))
}

// A Dropped is all that it takes to bring a workspace back.
type Dropped struct {
	Workspace Record `cbor:"0,keyasint"`
	// Target is where an agent's bookmark stood.
	Target *oplog.Target   `cbor:"1,keyasint,omitempty"`
	Edits  []checkout.Edit `cbor:"2,keyasint,omitempty"`
	Time   identity.Time   `cbor:"3,keyasint"`
}

// DroppedKey sorts the drops of one name by serial number.
func DroppedKey(name string, serial uint64) []byte {
	return binary.BigEndian.AppendUint64(droppedPrefix(name), serial)
}

func droppedPrefix(name string) []byte { return append(RecordKey(name), 0) }

// Workspaces returns all workspace records, by name.
func (k *Attempt) Workspaces() (records []*Record, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Workspaces, nil, func(_ string, rec *Record) { records = append(records, rec) })
	})
	return records, err
}

// Sessions returns the agents' workspaces, by name.
func (k *Attempt) Sessions() ([]*Record, error) {
	records, err := k.Workspaces()
	return slices.DeleteFunc(records, func(rec *Record) bool { return !rec.IsAgent() }), err
}

// A GitStand is what the first workspace knows of the git checkout that it shares its files with.
type GitStand struct {
	// Head is what git had checked out when it was last absorbed or, with Pending, what it will have.
	Head    gitdir.Head  `cbor:"0,keyasint"`
	Pending *gitdir.Move `cbor:"1,keyasint,omitempty"`
	// Left holds, by bookmark, what the files were based on when git switched away with edits that it had not committed.
	Left map[string]history.StateID `cbor:"2,keyasint,omitempty"`
}

// Unsynced says that a new workspace's files were left for the system to write
// when it likes. Syncing them would take longer than all the rest of making it.
type Unsynced struct {
	// Boot names the start of the machine in which they were written.
	Boot string `cbor:"0,keyasint"`
	// Until is a time by which they all were, on the machine's own clock.
	Until identity.Time `cbor:"1,keyasint"`
}

// Archived reports whether the session's directory has been removed until it is needed.
func (r *Record) Archived() bool { return r.Pending != nil && r.Pending.Archived }

// DroppedAs returns the dropped workspaces of a name, oldest first.
func (k *Attempt) DroppedAs(name string) (records []*Dropped, err error) {
	err = k.View(func(tx *store.Tx) error {
		return history.Scan(tx, store.Dropped, droppedPrefix(name), func(_ string, d *Dropped) { records = append(records, d) })
	})
	return records, err
}

// HalfMadeError says that making the repository was cut short.
func HalfMadeError() error {
	return errkind.New(errkind.NoRepository, "`oxy init` was cut short here: run it again")
}

// HasGit reports whether git may write the workspace's files: the checkout's, or an agent's private one.
func (r *Record) HasGit() bool { return r.Git != nil || r.Pin != "" }
