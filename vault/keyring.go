package vault

import (
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Keyring says who is in a vault. It is the replay of the signed edits.
type Keyring struct {
	// Repo is the repository that the vault is for.
	Repo identity.RepoID `cbor:"1,keyasint" json:"repo"`
	// Vault is the ID of the first event.
	Vault identity.ID `cbor:"2,keyasint,omitzero" json:"vault"`
	// Head is the last event that edited the keyring.
	Head identity.ID `cbor:"3,keyasint,omitzero" json:"head"`
	// Epoch is the current one.
	Epoch uint32 `cbor:"4,keyasint" json:"epoch"`
	// Each list is in order of ID. Members holds devices, delegated keys and
	// recovery keys. A key in Revoked can join again only if it was removed with its person.
	People  []Person         `cbor:"5,keyasint" json:"people"`
	Members []Member         `cbor:"6,keyasint" json:"members"`
	Revoked []identity.KeyID `cbor:"7,keyasint" json:"revoked"`
	// AgentsLand gives agents [Member.Lands]. It is off in a new vault.
	AgentsLand bool `cbor:"8,keyasint,omitempty" json:"agents_land"`
}

// A Person is someone whose keys are members.
type Person struct {
	// ID is that of their first owner key.
	ID identity.KeyID `cbor:"0,keyasint" json:"id"`
	// OwnerKey is the current one, which signs their edits of the keyring.
	OwnerKey identity.KeyID `cbor:"1,keyasint" json:"owner_key"`
	// Role is what their devices may do.
	Role Role `cbor:"2,keyasint" json:"role"`
}

// A Member is a key that can read the vault.
type Member struct {
	// Key is its ID.
	Key identity.KeyID `cbor:"0,keyasint" json:"key"`
	// Person is whom it acts for.
	Person identity.KeyID `cbor:"1,keyasint" json:"person"`
	// Role is the person's, or that of a recovery key or a delegated key. A
	// delegated key is a reader while its person lacks the rights of its role.
	Role Role `cbor:"2,keyasint" json:"role"`
	// Delegated says that it is an agent's or a runner's key, and not a device's.
	Delegated bool `cbor:"3,keyasint,omitempty" json:"delegated"`
	// Label is the key's own word, and empty where there is no key to decrypt it.
	Label string `cbor:"4,keyasint,omitempty" json:"label"`
	// Lands is set for an agent if the vault lets agents land.
	Lands bool `cbor:"-" json:"lands,omitempty"`
}

// Allows is [Role.Allows], with the further kinds of an agent that may land.
func (m Member) Allows(kind Kind) bool {
	return m.Role.Allows(kind) || m.Lands && (kind == KindPush || kind == KindMergeIntent)
}

// Person returns the person with this ID.
func (k *Keyring) Person(id identity.KeyID) (Person, bool) {
	return find(k.People, id, func(p Person) identity.KeyID { return p.ID })
}

// Member returns the member with this key.
func (k *Keyring) Member(key identity.KeyID) (Member, bool) {
	return find(k.Members, key, func(m Member) identity.KeyID { return m.Key })
}

func find[T any](sorted []T, id identity.KeyID, idOf func(T) identity.KeyID) (item T, found bool) {
	i, found := slices.BinarySearchFunc(sorted, id, func(item T, id identity.KeyID) int { return idOf(item).Compare(id) })
	if found {
		item = sorted[i]
	}
	return item, found
}

// A ring is the keyring with its public keys and wraps. Once a Verifier that
// holds it is handed out, it never changes.
type ring struct {
	Version  uint             `cbor:"0,keyasint"`
	Repo     identity.RepoID  `cbor:"1,keyasint"`
	Vault    identity.ID      `cbor:"2,keyasint"`
	Head     identity.ID      `cbor:"3,keyasint"`
	Sequence uint64           `cbor:"4,keyasint"` // of Head
	People   []person         `cbor:"5,keyasint"`
	Devices  []*device        `cbor:"6,keyasint"`
	Revoked  []identity.KeyID `cbor:"7,keyasint"`
	Epochs   []epoch          `cbor:"8,keyasint"` // the first is epoch 1

	AgentsLand bool `cbor:"9,keyasint,omitempty"`
	// Voided has the events that a repair gave up, in order.
	Voided []uint64 `cbor:"10,keyasint,omitempty"`
	// Left has the keys that may join again, once for each time that they left.
	Left []departure `cbor:"11,keyasint,omitempty"`

	encodeOnce sync.Once
	encoding   []byte
}

// A departure is a key that was removed only because its person was.
type departure struct {
	Key     identity.KeyID `cbor:"0,keyasint"`
	Person  identity.KeyID `cbor:"1,keyasint"`
	Request identity.ID    `cbor:"2,keyasint"`
}

type person struct {
	Person
	Owner []byte `cbor:"3,keyasint"` // the public key
}

// A device is any member's keys.
type device struct {
	Key    identity.KeyID `cbor:"0,keyasint"`
	Person identity.KeyID `cbor:"1,keyasint"`
	// Role is empty for a device that has its person's.
	Role       Role   `cbor:"2,keyasint,omitempty"`
	Label      string `cbor:"3,keyasint,omitempty"`
	Signing    []byte `cbor:"4,keyasint"`
	Encryption []byte `cbor:"5,keyasint"`
	// Wrap holds the current epoch's key.
	Wrap      []byte `cbor:"6,keyasint"`
	WrappedBy author `cbor:"7,keyasint"`
	// Request is the hash of the details with which it asked to join.
	Request identity.ID `cbor:"8,keyasint,omitzero"`

	public func() *identity.PublicKey
}

type author struct {
	Device identity.KeyID `cbor:"0,keyasint"`
	Person identity.KeyID `cbor:"1,keyasint"`
}

type epoch struct {
	Start epochStart `cbor:"0,keyasint"`
	By    author     `cbor:"1,keyasint"`
	// After is the keyring's head before the epoch began.
	After identity.ID `cbor:"2,keyasint"`
	Lost  bool        `cbor:"3,keyasint,omitempty"` // a repair gave it up
}

// parseLater spares an open the cost of the keys that it does not use.
func (d *device) parseLater() {
	encoded := d.Signing
	d.public = sync.OnceValue(func() *identity.PublicKey { return must(identity.ParsePublicKey(encoded)) })
}

func decodeRing(data []byte) (*ring, error) {
	r := new(ring)
	if err := codec.CheckVersion("keyring", data, signed.Version); err != nil {
		return nil, err
	}
	if err := codec.DecodeStored("keyring", data, r); err != nil {
		return nil, err
	}
	broken := func(d *device) bool { return d == nil || len(d.Signing) != identity.PublicKeySize }
	if len(r.Epochs) == 0 || slices.ContainsFunc(r.Devices, broken) {
		return nil, because(codec.ErrMalformed, "the keyring is incomplete")
	}
	for _, d := range r.Devices {
		d.parseLater()
	}
	r.encodeOnce.Do(func() { r.encoding = slices.Clone(data) })
	return r, nil
}

func (r *ring) encoded() []byte {
	r.encodeOnce.Do(func() { r.encoding = codec.Encode(r) })
	return r.encoding
}

func (r *ring) clone() *ring {
	c := &ring{
		Version: r.Version, Repo: r.Repo, Vault: r.Vault, Head: r.Head, Sequence: r.Sequence, AgentsLand: r.AgentsLand,
		People: slices.Clone(r.People), Revoked: slices.Clone(r.Revoked), Epochs: slices.Clone(r.Epochs),
		Voided: r.Voided, Left: slices.Clone(r.Left),
	}
	for _, d := range r.Devices {
		c.Devices = append(c.Devices, new(*d))
	}
	return c
}

func (r *ring) epoch() uint32 { return uint32(len(r.Epochs)) }

func (r *ring) current() epoch { return r.Epochs[len(r.Epochs)-1] }

func (r *ring) person(id identity.KeyID) (person, bool) {
	return find(r.People, id, func(p person) identity.KeyID { return p.ID })
}

// device returns an active member, or nil. The ring may be nil too.
func (r *ring) device(key identity.KeyID) *device {
	if r == nil {
		return nil
	}
	d, _ := find(r.Devices, key, func(d *device) identity.KeyID { return d.Key })
	return d
}

func (r *ring) revoked(key identity.KeyID) bool {
	if r == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(r.Revoked, key, identity.KeyID.Compare)
	return found
}

// mayReturn reports whether a key has left with its person, and was never removed by itself.
func (r *ring) mayReturn(key identity.KeyID) bool {
	return slices.ContainsFunc(r.Left, func(left departure) bool { return left.Key == key })
}

func (r *ring) member(d *device) Member {
	p, _ := r.person(d.Person)
	m := Member{Key: d.Key, Person: d.Person, Role: d.Role, Delegated: d.Role.forDelegates(), Label: d.Label}
	if d.Role == "" {
		m.Role = p.Role
	} else if m.Delegated && !p.Role.Writes() && p.Role != d.Role {
		m.Role = RoleReader
	}
	m.Lands = r.AgentsLand && m.Role == RoleAgent
	return m
}

func (r *ring) view() *Keyring {
	k := &Keyring{Repo: r.Repo, Vault: r.Vault, Head: r.Head, Epoch: r.epoch(), AgentsLand: r.AgentsLand, Revoked: append([]identity.KeyID{}, r.Revoked...)}
	for _, p := range r.People {
		k.People = append(k.People, p.Person)
	}
	for _, d := range r.Devices {
		k.Members = append(k.Members, r.member(d))
	}
	return k
}

// allows judges an event that does not edit the keyring.
func (r *ring) allows(signer Member, e *record) error {
	switch {
	case !signer.Allows(e.Kind):
		return refuseKind(signer, e.Kind)
	case e.Epoch != r.epoch():
		return because(ErrNotAllowed, "the event is under epoch %d, and the vault under epoch %d", e.Epoch, r.epoch())
	case e.Change != nil || len(e.Snapshot) > 0 || len(e.Authority) > 0:
		return because(ErrInvalid, "a %s event cannot edit the keyring", e.Kind)
	}
	return nil
}

func refuseKind(signer Member, kind Kind) error {
	return because(ErrNotAllowed, "key %s has the role %s, which appends no %.40q event", signer.Key.Short(), signer.Role, kind)
}
