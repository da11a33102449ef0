package review

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// State is what a ledger's events have left, in a table of the caller's.
type State struct {
	// Get returns nil for a key that has no value. It sees what Put has written.
	Get func(key string) ([]byte, error)
	Put func(key string, value []byte)
	// Scan visits the values whose keys have a prefix, in order. It need not see what Put has written.
	Scan func(prefix string, visit func(key string, value []byte) error) error
}

const (
	countKey      = "n"
	proposalTable = "p" // number: Proposal
	bodyTable     = "d" // number: the description
	entryTable    = "e" // number, place: Entry
	leaseTable    = "j" // number, job: Lease
	logTable      = "l" // number, job: its latest log
	openTable     = "o" // bookmark: the numbers of the open proposals from it or into it
	runnerTable   = "r" // key: Registration
)

func keyOf(table string, numbers ...uint64) string {
	key := []byte(table)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return string(key)
}

// load returns the zero value for a key that has none.
func load[T any](s State, key string) (value T, err error) {
	data, err := s.Get(key)
	if data != nil && err == nil {
		err = decode(data, &value)
	}
	return value, err
}

// decode hides its error's kind, since damage here must not pass for an event's fault.
func decode[T any](data []byte, value *T) error {
	if err := codec.DecodeStored("a stored proposal", data, value); codec.IsNewer(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("the stored proposals are damaged: %s", err.Error())
	}
	return nil
}

func save[T any](s State, key string, value T) { s.Put(key, codec.Encode(&value)) }

func all[T any](s State, prefix string) (values []*T, err error) {
	err = s.Scan(prefix, func(_ string, data []byte) error {
		values = append(values, new(T))
		return decode(data, values[len(values)-1])
	})
	return values, err
}

// An Actor is who signed an event, as the ledger then knew them.
type Actor struct {
	Key    identity.KeyID `cbor:"0,keyasint"`
	Person identity.KeyID `cbor:"1,keyasint"`
	Name   string         `cbor:"2,keyasint,omitempty"`
	// Agent or Runner names a key that acts for the person.
	Agent  string `cbor:"3,keyasint,omitempty"`
	Runner string `cbor:"4,keyasint,omitempty"`
}

// What a proposal can be.
const (
	IsOpen   = "open"
	IsLanded = "landed"
	IsClosed = "closed"
)

// A Proposal is how one stands.
type Proposal struct {
	Number uint64 `cbor:"0,keyasint"`
	// ID is that of the event which opened it.
	ID      identity.ID   `cbor:"1,keyasint"`
	Status  string        `cbor:"2,keyasint"`
	Title   string        `cbor:"3,keyasint"`
	Source  string        `cbor:"4,keyasint"`
	Into    string        `cbor:"5,keyasint"`
	Author  Actor         `cbor:"6,keyasint"`
	Opened  identity.Time `cbor:"7,keyasint"`
	Updated identity.Time `cbor:"8,keyasint"`
	// Revision counts, from 1, the moves of the source and the changes of Into.
	Revision uint64 `cbor:"9,keyasint"`
	// Head and Base are the last moves of Source and Into, while it was open.
	Head identity.ID `cbor:"10,keyasint"`
	Base identity.ID `cbor:"11,keyasint"`
	// Intent is the merge intent for this revision.
	Intent *Wish `cbor:"12,keyasint,omitempty"`

	Entries  uint64 `cbor:"13,keyasint"`
	Comments int    `cbor:"14,keyasint,omitempty"`
	Edits    int    `cbor:"15,keyasint,omitempty"`
}

// A Wish is a merge intent that stands.
type Wish struct {
	By   Actor `cbor:"0,keyasint"`
	Fold bool  `cbor:"1,keyasint,omitempty"`
}

// What an entry can record.
const (
	Opened    = "opened"
	Edited    = "edited"
	Pushed    = "pushed"
	Commented = "commented"
	Reviewed  = "reviewed"
	Objected  = "requested-changes"
	Approved  = "approved"
	Intended  = "intended"
	Withdrew  = "withdrew"
	Passed    = "passed"
	Failed    = "failed"
	Landed    = "landed"
	Closed    = "closed"
)

// An Entry is one thing that happened to a proposal.
type Entry struct {
	Action   string        `cbor:"0,keyasint"`
	By       Actor         `cbor:"1,keyasint"`
	Time     identity.Time `cbor:"2,keyasint"`
	Event    uint64        `cbor:"3,keyasint"`
	Revision uint64        `cbor:"4,keyasint"`
	// Text is what was said. For a receipt it is the job's name, and for an edit the title.
	Text string `cbor:"5,keyasint,omitempty"`
	Path []byte `cbor:"6,keyasint,omitempty"`
	Line uint32 `cbor:"7,keyasint,omitempty"`
	// About and Signer are those of an approval or a receipt.
	About  *policy.Candidate `cbor:"8,keyasint,omitempty"`
	Signer identity.KeyID    `cbor:"9,keyasint,omitzero"`
}

// Proposal returns the one with a number.
func (s State) Proposal(number uint64) (*Proposal, error) {
	p, err := load[*Proposal](s, keyOf(proposalTable, number))
	if p == nil && err == nil {
		err = errkind.New(ErrNotFound, "there is no proposal %d: `oxy proposal list --all` shows them", number)
	}
	return p, err
}

// Proposals returns all of them, oldest first.
func (s State) Proposals() ([]*Proposal, error) { return all[Proposal](s, proposalTable) }

// Latest returns the number of the newest proposal, or 0.
func (s State) Latest() (uint64, error) { return load[uint64](s, countKey) }

// AllOpen returns the open proposals, oldest first, and reads no other.
func (s State) AllOpen() ([]*Proposal, error) {
	rows, err := all[[]uint64](s, openTable)
	var numbers []uint64
	for _, list := range rows {
		numbers = append(numbers, *list...)
	}
	return s.each(lists.Set(numbers), err)
}

// OpenOn returns the open proposals from a bookmark or into it, oldest first.
func (s State) OpenOn(bookmark string) ([]*Proposal, error) {
	return s.each(load[[]uint64](s, openTable+bookmark))
}

func (s State) each(numbers []uint64, err error) ([]*Proposal, error) {
	list := make([]*Proposal, len(numbers))
	for i := 0; i < len(numbers) && err == nil; i++ {
		list[i], err = s.Proposal(numbers[i])
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Body returns a proposal's description.
func (s State) Body(p *Proposal) (string, error) { return load[string](s, keyOf(bodyTable, p.Number)) }

// Entries returns what has happened to a proposal, oldest first.
func (s State) Entries(p *Proposal) ([]*Entry, error) {
	return all[Entry](s, keyOf(entryTable, p.Number))
}

// index adds a proposal to the open ones of its bookmarks, or takes it out.
func (s State) index(p *Proposal, open bool) error {
	for _, bookmark := range [...]string{p.Source, p.Into} {
		numbers, err := load[[]uint64](s, openTable+bookmark)
		at, listed := slices.BinarySearch(numbers, p.Number)
		switch {
		case err != nil:
			return err
		case open && len(numbers) >= MaxOpen:
			return errkind.New(ErrRefused, "%q has %d open proposals, which is the limit: land or close some", bookmark, MaxOpen)
		case open:
			numbers = slices.Insert(numbers, at, p.Number)
		case listed:
			numbers = slices.Delete(numbers, at, at+1)
		}
		save(s, openTable+bookmark, numbers)
	}
	return nil
}

// Objections returns the requests for changes to the present revision that their signers have not followed with an approval.
func Objections(p *Proposal, entries []*Entry) (standing []*Entry) {
	for _, e := range entries {
		if e.Revision != p.Revision || e.Action != Objected && e.Action != Approved {
			continue
		}
		standing = slices.DeleteFunc(standing, func(earlier *Entry) bool { return earlier.By.Person == e.By.Person })
		if e.Action == Objected {
			standing = append(standing, e)
		}
	}
	return standing
}

// ActorOf names a member of a keyring by a ledger's identities, or else by its own label.
func ActorOf(people *identity.Directory, m vault.Member) Actor {
	person, _ := people.Person(m.Person)
	grant, _ := people.Member(m.Person, m.Key)
	a := Actor{Key: m.Key, Person: m.Person, Name: cmp.Or(person.Name, "unknown key "+m.Person.Short())}
	switch label := cmp.Or(grant.Label, m.Label, m.Key.Short()); {
	case grant.Kind == identity.KindAgent || m.Role == vault.RoleAgent:
		a.Agent = label
	case grant.Kind == identity.KindHost || m.Role == vault.RoleRunner:
		a.Runner = label
	}
	return a
}
