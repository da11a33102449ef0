package gitremote

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	maxRecord = 64 << 20 // about half a million refs in one push
	maxName   = 1024
	// maxNamePart leaves room for ".lock" in a file's name.
	maxNamePart = 250

	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

// A record is one push. It is its event's first stream, and the pack, if there
// are new objects, is the second.
type record struct {
	Version uint      `cbor:"0,keyasint"`
	Format  string    `cbor:"1,keyasint"`
	Moves   []refMove `cbor:"2,keyasint"` // in order of name
	// Head, if set, becomes the default branch.
	Head string `cbor:"3,keyasint,omitempty"`
	// Objects is how many the pack has.
	Objects uint32 `cbor:"4,keyasint,omitempty"`
	// Needs are the objects that the pack leaves out, with all that they reach.
	// The earlier pushes in After give them. Both are in ascending order.
	Needs []git.ID `cbor:"5,keyasint,omitempty"`
	After []uint64 `cbor:"6,keyasint,omitempty"`
}

// A refMove creates a ref if Old is empty, and deletes it if New is.
type refMove struct {
	Name string `cbor:"0,keyasint"`
	Old  git.ID `cbor:"1,keyasint,omitempty"`
	New  git.ID `cbor:"2,keyasint,omitempty"`
}

func byName(a, b refMove) int { return strings.Compare(a.Name, b.Name) }

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", vault.ErrInvalid, fmt.Sprintf(format, args...))
}

// idSize is zero for an unknown object format.
func idSize(format string) int {
	switch format {
	case "sha1":
		return 20
	case "sha256":
		return 32
	}
	return 0
}

// check judges what can be judged of a record without the refs.
func (c *record) check(e *vault.Event) error {
	size := idSize(c.Format)
	badID := func(id git.ID) bool { return len(id) != size || strings.Trim(string(id), "\x00") == "" }
	switch {
	case size == 0:
		return invalidf("unknown object format %+.20q", c.Format)
	case len(c.Moves) == 0 && c.Head == "":
		return invalidf("the push changes nothing")
	case len(e.Streams) != 1+int(min(c.Objects, 1)) || len(e.Data) > 0:
		return invalidf("the event's streams do not fit its push")
	case !signed.Ascending(c.Moves, byName) || !signed.Ascending(c.Needs, cmp.Compare) || !signed.Ascending(c.After, cmp.Compare):
		return invalidf("a list is out of order, or repeats itself")
	case slices.ContainsFunc(c.Needs, badID) || len(c.After) > 0 && (c.After[0] == 0 || slices.Max(c.After) >= e.Sequence):
		return invalidf("the push builds on what cannot exist")
	}
	for _, m := range c.Moves {
		if !validName(m.Name) {
			return invalidf("%+.80q cannot name a ref", m.Name)
		}
		if m.Old == m.New || m.Old != "" && badID(m.Old) || m.New != "" && badID(m.New) {
			return invalidf("%s has a malformed object ID", m.Name)
		}
	}
	return nil
}

// validName has the rules of git-check-ref-format(1), and also refuses what a
// file system could not store or what would drive a terminal. Every member must
// find the same, so it asks neither git nor Unicode's tables.
func validName(name string) bool {
	rest, found := strings.CutPrefix(name, "refs/")
	if !found || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, barredInName) ||
		strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".") ||
		name+"/" == branchPrefix || name+"/" == tagPrefix {
		return false
	}
	for part := range strings.SplitSeq(rest, "/") {
		if part == "" || len(part) > maxNamePart || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

func barredInName(r rune) bool {
	control := r <= ' ' || 0x7f <= r && r <= 0x9f
	reorders := r == 0x61c || r == 0x200e || r == 0x200f || 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
	return control || reorders || strings.ContainsRune(`~^:?*[\`, r)
}
