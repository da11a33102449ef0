// Package oplog describes operations, and works out what undo and redo reverse.
//
// Every write to a repository is one [Operation] in the log of the workspace
// that made it. The log only grows: an undo is a new operation whose effects
// are the inverse of an earlier one's. Start with [Undoable], [Redoable] and
// [Since], which read a log through a [Loader].
//
// The encoding is versioned, and later releases read it. A repository's own
// log is reached through package oxygen.
package oplog

import (
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

const (
	domain  = "oxy/operation/v1"
	version = 1
)

// A Number is an operation's place among all of a repository's, from 1.
type Number uint64

// A State names a set of changes in the repository that holds the log.
type State = [16]byte

// A Kind says how an operation relates to undo and redo.
type Kind uint8

// The kinds.
const (
	Do    Kind = iota // an ordinary command
	Undo              // reverses the operations from Reverses on
	Redo              // reverses the undo Reverses
	Begin             // makes the workspace; undo stops here
	Note              // saves edits or does housekeeping; undo passes over it
	Final             // makes a signed statement that others may rely on; it is never reversed
)

// Files says what an operation did with the working files.
type Files uint8

// The ways to treat working files.
const (
	Follow    Files = iota // they moved with the workspace's state
	Recorded               // they stayed, and the state caught up with them, as in a commit
	Withdrawn              // they stayed, and are uncommitted again
)

// An Operation is one durable write.
type Operation struct {
	// Version is that of the encoding.
	Version uint `cbor:"0,keyasint"`
	// Number is its place among all of the repository's operations.
	Number Number `cbor:"1,keyasint"`
	Parent Number `cbor:"2,keyasint,omitempty"` // the one before it in its workspace
	// Time is when it was made.
	Time identity.Time `cbor:"3,keyasint"`
	// Description is one line, for people.
	Description string `cbor:"4,keyasint"`
	// Kind says what undo and redo do with it.
	Kind Kind `cbor:"5,keyasint,omitempty"`
	// Reverses is set for an [Undo] or a [Redo].
	Reverses Number `cbor:"6,keyasint,omitempty"`

	// Bookmarks are those that it made, moved or deleted.
	Bookmarks []BookmarkEffect `cbor:"7,keyasint,omitempty"`
	// Before and After say where the workspace stood.
	Before Position `cbor:"8,keyasint"`
	After  Position `cbor:"9,keyasint"`
	// Files says what it did with the working files.
	Files Files `cbor:"10,keyasint,omitempty"`
	// Saved holds the uncommitted edits that the operation had to rewrite.
	Saved []SavedFile `cbor:"11,keyasint,omitempty"`
	// Workspaces are the others that it added or removed.
	Workspaces []WorkspaceEffect `cbor:"12,keyasint,omitempty"`
	// Objects are the statements that it stored or deleted.
	Objects []ObjectEffect `cbor:"13,keyasint,omitempty"`
}

// A Position is a workspace's bookmark, and the state that its files are based on.
type Position struct {
	_ struct{} `cbor:",toarray"`
	// Bookmark is the current one.
	Bookmark string
	// State may lag behind the bookmark's.
	State State
}

// A Target is where a bookmark points. A bookmark that does not exist has none.
type Target struct {
	// State is the bookmark's set of changes.
	State State `cbor:"0,keyasint"`
	// Move is the bookmark's last signed move, if it has one.
	Move identity.ID `cbor:"1,keyasint,omitzero"`
}

// A BookmarkEffect makes, moves or deletes a bookmark.
type BookmarkEffect struct {
	_ struct{} `cbor:",toarray"`
	// Name is the bookmark's.
	Name string
	// Before is nil if it was made, and After if it was deleted.
	Before, After *Target
}

// A File is content in the repository's store. The zero File is no file.
type File struct {
	_ struct{} `cbor:",toarray"`
	// Mode is the store's code for a regular file, an executable, a link or a submodule.
	Mode uint8
	// Size is in bytes.
	Size int64
	// ID is the content's hash.
	ID [32]byte
}

// A SavedFile is what a path held before an operation, and what that left there.
type SavedFile struct {
	_ struct{} `cbor:",toarray"`
	// Path is relative to the workspace's root.
	Path string
	// Before is what it held, and After what the operation left.
	Before, After File
	// Markers lists the lengths of conflict markers in either, which must not be committed.
	Markers []int
}

// A WorkspaceEffect adds or removes another workspace.
type WorkspaceEffect struct {
	_ struct{} `cbor:",toarray"`
	// Name is the workspace's.
	Name string
	// Serial tells workspaces of the same name apart.
	Serial uint64
	// Agent is the session's key, or zero for a person's workspace.
	Agent identity.KeyID
	// Added is false if it was removed.
	Added bool
}

// An ObjectEffect stores, replaces or deletes a signed object that has not yet taken effect, such as an approval.
type ObjectEffect struct {
	_ struct{} `cbor:",toarray"`
	// Key names the object in the store.
	Key           []byte
	Before, After []byte // empty for none
}

// Encode returns the bytes to store.
func (op *Operation) Encode() []byte {
	stored := *op
	stored.Version = version
	return codec.Encode(&stored)
}

// Parse reads what [Operation.Encode] writes.
func Parse(data []byte) (*Operation, error) {
	if err := codec.CheckVersion("an operation", data, version); err != nil {
		return nil, err
	}
	op := &Operation{}
	if err := codec.DecodeStored("an operation", data, op); err != nil {
		return nil, err
	}
	if op.Parent >= op.Number || op.Reverses >= op.Number {
		return nil, fmt.Errorf("%w: operation %d follows a later one", codec.ErrMalformed, op.Number)
	}
	return op, nil
}

// ID returns the operation's hash in hexadecimal, by which people name it.
func (op *Operation) ID() string {
	sum := codec.Sum(domain, op.Encode())
	return hex.EncodeToString(sum[:])
}

// A Loader returns the operation with a number, or nil if it is too old to have been kept.
type Loader func(Number) (*Operation, error)

// Walk yields a log from its head back to its first operation.
func Walk(load Loader, head Number) iter.Seq2[*Operation, error] {
	return func(yield func(*Operation, error) bool) {
		for n := head; n != 0; {
			op, err := load(n)
			if op == nil && err == nil || !yield(op, err) || err != nil {
				return
			}
			n = op.Parent
		}
	}
}

// Undoable returns the latest operation whose effects still stand, or nil.
// Repeated undos thus go further and further back.
func Undoable(load Loader, head Number) (*Operation, error) {
	return search(load, head, Undo, func(op *Operation) bool { return op.Kind != Begin })
}

// Redoable returns the latest undo that no redo has reversed, or nil if there
// is none or another command has come since.
func Redoable(load Loader, head Number) (*Operation, error) {
	return search(load, head, Redo, func(op *Operation) bool { return op.Kind == Undo })
}

// search passes over notes, and over operations of one kind with all that they
// reverse. It returns the next operation if that is acceptable.
func search(load Loader, n Number, skip Kind, accept func(*Operation) bool) (*Operation, error) {
	for n != 0 {
		op, err := load(n)
		switch {
		case op == nil:
			return nil, err
		case op.Kind == skip:
			if op, err = load(op.Reverses); op == nil {
				return nil, err
			}
		case op.Kind == Note:
		case accept(op):
			return op, nil
		default:
			return nil, nil
		}
		n = op.Parent
	}
	return nil, nil
}

// Errors of [Since].
var (
	// ErrUnknown means that the prefix matches no operation.
	ErrUnknown = errors.New("no operation of this workspace has that ID")
	// ErrAmbiguous means that it matches several.
	ErrAmbiguous = errors.New("several operations have that ID prefix: give more digits")
)

// Since returns the operation whose ID has this prefix, and those after it, newest first.
func Since(load Loader, head Number, prefix string) (target *Operation, later []*Operation, err error) {
	prefix = strings.ToLower(prefix)
	for op, err := range Walk(load, head) {
		switch {
		case err != nil:
			return nil, nil, err
		case prefix != "" && strings.HasPrefix(op.ID(), prefix):
			if target != nil {
				return nil, nil, ErrAmbiguous
			}
			target = op
		case target == nil:
			later = append(later, op)
		}
	}
	if target == nil {
		return nil, nil, ErrUnknown
	}
	return target, later, nil
}
