package identity

import (
	"crypto/sha512"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

const (
	hour       = Time(time.Hour / time.Millisecond)
	day        = 24 * hour
	start Time = 1_800_000_000_000
)

var testKeys sync.Map

// key returns the same key for the same name.
func key(name string) *PrivateKey {
	k, _ := testKeys.LoadOrStore(name, KeyFromSeed(sha512.Sum512([]byte(name))))
	return k.(*PrivateKey)
}

func id(name string) KeyID { return key(name).Public().ID() }

func agent(name string, expires Time) Grant {
	return Grant{Key: id(name), Kind: KindAgent, Name: name, Scope: ScopeChanges, Expires: expires}
}

// A machine is a directory, and every record that it has loaded.
type machine struct {
	*Directory
	t       require.TestingT
	records [][]byte
}

func emptyMachine(t require.TestingT) *machine {
	return &machine{Directory: NewDirectory(RepoID{1}), t: t}
}

// newMachine knows the owner.
func newMachine(t require.TestingT) *machine {
	m := emptyMachine(t)
	m.person("owner")
	return m
}

func (m *machine) load(record Record, err error) Record {
	require.NoError(m.t, err)
	require.NoError(m.t, m.Add(record.Data))
	m.records = append(m.records, record.Data)
	return record
}

func (m *machine) person(name string) {
	m.load(m.Next(id(name), key(name), Edit{Time: start, Profile: &Profile{Name: name}}))
}

func (m *machine) edit(edit Edit) Record { return m.load(m.Next(id("owner"), key("owner"), edit)) }

func (m *machine) delegate(owner string, at Time, grant Grant) Record {
	m.load(m.Introduce(key(grant.Name), Introduction{id(owner), grant.Kind, grant.Name}))
	return m.load(m.Next(id(owner), key(owner), Edit{Time: at, Grant: []Grant{grant}}))
}

func (m *machine) remove(name string, at Time) Record {
	return m.edit(Edit{Time: at, Remove: []KeyID{id(name)}})
}

func (m *machine) rotate(to string, at Time) {
	m.load(m.Introduce(key(to), Introduction{Person: id("owner"), Kind: KindOwner}))
	m.edit(Edit{Time: at, NewOwner: key(to).Public()})
}

func (m *machine) pull(other *machine) {
	require.NoError(m.t, m.Add(other.records...))
	m.records = append(m.records, other.records...)
}

func (m *machine) clone() *machine {
	other := emptyMachine(m.t)
	other.SetRoots(m.roots)
	other.pull(m)
	return other
}

func (m *machine) live(name string, now Time) bool {
	member, _ := m.Member(id("owner"), id(name))
	return member.Live(now)
}

func (m *machine) status(name string, signed, seen Time) Status {
	return m.Judge(Act{Key: id(name), Author: id("owner"), Scope: ScopeChanges, Time: signed, Seen: seen}).Status
}

func (m *machine) heads() []ID {
	person, _ := m.Person(id("owner"))
	return person.Heads
}

// forge signs a successor of the owner's identity that Next would not make.
func (m *machine) forge(signer string, change func(*identityBody)) []byte {
	body, _, err := m.successor(id("owner"), key("owner").Public())
	require.NoError(m.t, err)
	change(body)
	return m.signed(signer, body.header, codec.Encode(body))
}

func (m *machine) signed(signer string, h header, body []byte) []byte {
	record, err := signRecord(key(signer), h, body)
	require.NoError(m.t, err)
	return record.Data
}
