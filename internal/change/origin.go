package change

import (
	"errors"
	"slices"
	"strings"
)

// Limits on an origin.
const (
	MaxIdent     = 4096         // bytes of a name, or of an email address
	MaxIdentTime = 253402214399 // the year 9999 in every zone
	MaxZone      = 2359
	MaxParents   = 1024
)

// An Origin is the git commit that a change was made from. Whoever imported
// it copied its text from git, so it proves nothing of the people it names.
type Origin struct {
	// Commit is the commit's ID: 20 bytes, or 32 in a SHA-256 repository.
	Commit string `cbor:"0,keyasint"`
	Author Ident  `cbor:"1,keyasint"`
	// Committer is nil when it equals Author.
	Committer *Ident `cbor:"2,keyasint,omitempty"`
	// Parents are the changes of the commit's parents, in git's order. They
	// are not dependencies: a state may hold the change without them.
	Parents []ID `cbor:"3,keyasint,omitempty"`
	// Whole says that the change and those reachable through Parents show exactly the commit's tree.
	Whole bool `cbor:"4,keyasint,omitempty"`
	// Includes are the changes, in ID order, that the commit was itself made from. They count as reachable.
	Includes []ID `cbor:"5,keyasint,omitempty"`
}

// An Ident is a person and a moment, as git recorded them.
type Ident struct {
	_           struct{} `cbor:",toarray"`
	Name, Email string   // any bytes but NUL, LF, < and >
	Time        int64    // Unix seconds
	Zone        int16    // as git writes it: -0730 is -730
}

func (o *Origin) check() error {
	switch {
	case len(o.Commit) != 20 && len(o.Commit) != 32:
		return errors.New("a commit ID has 20 or 32 bytes")
	case len(o.Parents) > MaxParents:
		return errors.New("it has too many parents")
	case !ascending(o.Includes):
		return errors.New("its included changes are out of order")
	case !o.Author.valid() || o.Committer != nil && (!o.Committer.valid() || *o.Committer == o.Author):
		return errors.New("its author or committer is malformed")
	}
	if slices.Contains(o.Parents, ID{}) {
		return errors.New("a parent is missing")
	}
	return nil
}

func (i *Ident) valid() bool {
	return len(i.Name) <= MaxIdent && len(i.Email) <= MaxIdent && !strings.ContainsAny(i.Name+i.Email, "\x00\n<>") &&
		i.Time >= 0 && i.Time <= MaxIdentTime && i.Zone >= -MaxZone && i.Zone <= MaxZone
}
