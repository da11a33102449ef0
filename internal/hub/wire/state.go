package wire

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// RepositorySubject has a [Head] for its state.
func RepositorySubject(id identity.ID) transparency.Subject {
	return transparency.Subject{Kind: "repository", Name: id.String()}
}

// AccountSubject has the hash of an [Account].
func AccountSubject(name string) transparency.Subject {
	return transparency.Subject{Kind: "account", Name: name}
}

// ListingSubject has the hash of a [Listing].
func ListingSubject(key identity.KeyID) transparency.Subject {
	return transparency.Subject{Kind: "listing", Name: key.String()}
}

// TokensSubject has the hash of a repository's [Tokens].
func TokensSubject(id identity.ID) transparency.Subject {
	return transparency.Subject{Kind: "tokens", Name: id.String()}
}

// ReaderSubject has the hash of a repository's latest [Offer].
func ReaderSubject(id identity.ID) transparency.Subject {
	return transparency.Subject{Kind: "reader", Name: id.String()}
}

// An Offer is the hub's own request to join a repository, as text.
type Offer struct {
	Request string `cbor:"1,keyasint"`
}

// A Head is the end of a repository's ledger, and of its audit log.
type Head struct {
	Version  uint        `cbor:"0,keyasint"`
	Sequence uint64      `cbor:"1,keyasint"`
	Link     identity.ID `cbor:"2,keyasint"`
	// Root is that of a Merkle tree with each event's link for a leaf.
	Root    tlog.Hash   `cbor:"3,keyasint"`
	Entries uint64      `cbor:"4,keyasint"`
	Entry   identity.ID `cbor:"5,keyasint"`
}

// Link hashes an event with all that came before it.
func Link(before identity.ID, event []byte) identity.ID {
	return codec.Sum("oxy/hub/link/v1", before[:], event)
}

// Check verifies that a page holds the ledger's events from a number on, and is empty only past its end.
func (h Head) Check(from uint64, page Page) error {
	link, last := page.Before, from+uint64(len(page.Events))-1
	for _, event := range page.Events {
		link = Link(link, event)
	}
	switch {
	case len(page.Events) == 0 && from > h.Sequence:
		return nil
	case len(page.Events) == 0:
		return fmt.Errorf("it withholds event %d of %d", from, h.Sequence)
	case from == 0 || from > h.Sequence || last > h.Sequence:
		return errors.New("it has events past the ledger's proven end")
	case last == h.Sequence && link == h.Link:
		return nil
	case last < h.Sequence && tlog.CheckRecord(page.Proof, int64(h.Sequence), h.Root, int64(last-1), tlog.RecordHash(link[:])) == nil:
		return nil
	}
	return fmt.Errorf("events %d to %d are not those of the proven ledger", from, last)
}

// An AuditEntry records one action, or its refusal.
type AuditEntry struct {
	Number   uint64         `cbor:"1,keyasint"`
	Previous identity.ID    `cbor:"2,keyasint,omitzero"`
	Time     identity.Time  `cbor:"3,keyasint"`
	Account  string         `cbor:"4,keyasint,omitempty"`
	Agent    string         `cbor:"5,keyasint,omitempty"`
	Key      identity.KeyID `cbor:"6,keyasint"`
	Method   string         `cbor:"7,keyasint"`
	Kind     vault.Kind     `cbor:"8,keyasint,omitempty"`
	// Object is an event's number, a chunk's name, or an agent's name.
	Object  string `cbor:"9,keyasint,omitempty"`
	Refusal string `cbor:"10,keyasint,omitempty"`
}

// EntryID hashes an encoded [AuditEntry].
func EntryID(data []byte) identity.ID { return codec.Sum("oxy/hub/audit/v1", data) }

// A Document is an encoded [Account], [Listing], [Tokens] or [Offer]. It is empty if the subject has no state.
type Document []byte

// State is what the log holds for a document.
func (d Document) State() []byte {
	if len(d) == 0 {
		return nil
	}
	sum := codec.Sum("oxy/hub/document/v1", d)
	return sum[:]
}

// An Account is what its holder may see of one.
type Account struct {
	// Generation counts its passwords, and Password hashes the record of the latest.
	Generation uint64           `cbor:"1,keyasint"`
	Password   identity.ID      `cbor:"2,keyasint"`
	Devices    []identity.KeyID `cbor:"3,keyasint,omitempty"`
}

// RecordID hashes an OPAQUE record.
func RecordID(record []byte) identity.ID { return codec.Sum("oxy/hub/password/v1", record) }

// A Listing has the repositories of which a key is a member, oldest first.
type Listing []Repository

// A Repository is an item of a [Listing].
type Repository struct {
	Name  string          `cbor:"1,keyasint"`
	Repo  identity.RepoID `cbor:"2,keyasint"`
	Vault identity.ID     `cbor:"3,keyasint"`
}

// Tokens are a repository's, oldest first.
type Tokens []Token

// A Token is an agent's credential, without its secret.
type Token struct {
	Grant
	Account string `cbor:"4,keyasint"`
	// Device made it, for Person.
	Device identity.KeyID `cbor:"5,keyasint"`
	Person identity.KeyID `cbor:"6,keyasint"`
	// Revoked is when it was revoked, or when its key or that device left the keyring.
	Revoked identity.Time `cbor:"7,keyasint,omitempty"`
}

// Limits on names, in bytes.
const (
	maxAccountName    = 64
	maxRepositoryName = 256
)

// CheckAccountName allows one spelling of each name, so that none can pass for another.
func CheckAccountName(name string) error {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
	if name == "" || len(name) > maxAccountName || strings.Trim(name, letters+"._-") != "" || !strings.Contains(letters, name[:1]) {
		return fmt.Errorf("%.80q cannot name an account: use up to %d letters, digits, '.', '_' and '-', beginning with a letter or digit", name, maxAccountName)
	}
	return nil
}

// CheckRepositoryName checks the path of a repository's URL, which may be empty.
func CheckRepositoryName(name string) error {
	odd := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(" ?#", r) }
	if len(name) > maxRepositoryName || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("a repository's name has at most %d bytes of printable text, without a space, '?' or '#'", maxRepositoryName)
	}
	return nil
}
