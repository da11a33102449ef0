package role

import (
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Register is the replay of a ledger's role events. The zero Register is
// empty. It is not safe for concurrent use.
type Register struct {
	sessions  []*session // in the ledger's order
	handovers []*logged
	// changed holds the parts that Changes has yet to return.
	changed map[uint64]registerWire

	byRole, byID index[string]
	byKey        index[identity.KeyID]
	logged       map[identity.ID]*logged
}

type index[K comparable] map[K][]*session

func (x *index[K]) add(key K, s *session) {
	if *x == nil {
		*x = index[K]{}
	}
	(*x)[key] = append((*x)[key], s)
}

func (x index[K]) last(key K) *session {
	if list := x[key]; len(list) > 0 {
		return list[len(list)-1]
	}
	return nil
}

// A session keeps what only its holder needs until its window closes.
type session struct {
	Session    Session     `cbor:"0,keyasint"`
	Encryption []byte      `cbor:"1,keyasint,omitempty"`
	Challenges []challenge `cbor:"2,keyasint,omitempty"`

	given []*logged
}

type logged struct {
	Handover Handover `cbor:"0,keyasint"`
	Sealed   []byte   `cbor:"1,keyasint,omitempty"`
}

type registerWire struct {
	Version   uint       `cbor:"0,keyasint"`
	Sessions  []*session `cbor:"1,keyasint,omitempty"`
	Handovers []*logged  `cbor:"2,keyasint,omitempty"`
}

// Encode returns the register's whole state. It holds no secret, but is not
// signed: keep it where the pin is, and never take one from a store.
func (r *Register) Encode() []byte {
	return codec.Encode(&registerWire{signed.Version, r.sessions, r.handovers})
}

// Parse reads what [Register.Encode] returns. No bytes are the empty register.
func Parse(data []byte) (*Register, error) {
	r := new(Register)
	if len(data) == 0 {
		return r, nil
	}
	return r, r.Load(data)
}

// Changes returns the parts of the state that have changed since the last call,
// by number. A large register is cheaper to store so than whole.
func (r *Register) Changes() map[uint64][]byte {
	parts := map[uint64][]byte{}
	for number, part := range r.changed {
		parts[number] = codec.Encode(&part)
	}
	clear(r.changed)
	return parts
}

func (r *Register) touch(number uint64, part registerWire) {
	if r.changed == nil {
		r.changed = map[uint64]registerWire{}
	}
	part.Version = signed.Version
	r.changed[number] = part
}

func (r *Register) touchSession(s *session) {
	r.touch(s.Session.From.Event, registerWire{Sessions: []*session{s}})
}

func (r *Register) touchHandover(h *logged) {
	r.touch(h.Handover.Logged.Event, registerWire{Handovers: []*logged{h}})
}

// Load adds a stored part. Give it the latest of each number, in ascending order.
func (r *Register) Load(data []byte) error {
	var wire registerWire
	if err := signed.Decode("the role register", data, len(data), &wire); err != nil {
		return err
	}
	if slices.Contains(wire.Sessions, nil) {
		return identity.ErrMalformed
	}
	for _, s := range wire.Sessions {
		r.addSession(s)
	}
	for _, h := range wire.Handovers {
		if h == nil || r.session(h.Handover.Session) == nil {
			return identity.ErrMalformed
		}
		r.addHandover(h)
	}
	return nil
}

func (r *Register) addSession(s *session) {
	r.sessions = append(r.sessions, s)
	r.byRole.add(s.Session.Role, s)
	r.byID.add(string(s.Session.ID[:]), s)
	r.byKey.add(s.Session.Key, s)
}

func (r *Register) addHandover(h *logged) {
	if r.logged == nil {
		r.logged = map[identity.ID]*logged{}
	}
	s := r.session(h.Handover.Session)
	r.handovers, r.logged[h.Handover.ID], s.given = append(r.handovers, h), h, append(s.given, h)
}

func (r *Register) session(id identity.ID) *session { return r.byID.last(string(id[:])) }

// Roles lists the roles that were ever registered, in order of name.
func (r *Register) Roles() []string { return slices.Sorted(maps.Keys(r.byRole)) }

// History returns a role's sessions, oldest first.
func (r *Register) History(role string) []Session {
	history := []Session{}
	for _, s := range r.byRole[strings.ToLower(role)] {
		history = append(history, s.Session)
	}
	return history
}

// Latest returns the session that a registration must name as the one that it
// replaces, whether or not that still holds the role. It is zero for a new role.
func (r *Register) Latest(role string) Session {
	if s := r.byRole.last(strings.ToLower(role)); s != nil {
		return s.Session
	}
	return Session{}
}

// Holder returns the session that holds a role, or an error that says why none does.
func (r *Register) Holder(role string) (Session, error) {
	s := r.Latest(role)
	switch {
	case s.From.Event == 0:
		return Session{}, errkind.New(ErrNotFound, "no session has registered for the role %.80q", role)
	case !s.Holds():
		return Session{}, errkind.New(ErrSuperseded, "nobody holds the role %s: its last session, %s, was retired at event %d", s.Role, s.ID.Short(), s.Until.Event)
	}
	return s, nil
}

// HolderAt returns the session that held a role at a time. See [Moment.Time] for what that rests on.
func (r *Register) HolderAt(role string, at identity.Time) (Session, bool) {
	return r.holderWhen(role, func(m Moment) bool { return m.Time <= at })
}

// HolderAfter returns the session that held a role just after an event.
func (r *Register) HolderAfter(role string, event uint64) (Session, bool) {
	return r.holderWhen(role, func(m Moment) bool { return m.Event <= event })
}

func (r *Register) holderWhen(role string, passed func(Moment) bool) (Session, bool) {
	for _, s := range r.History(role) {
		if passed(s.From) && (s.Holds() || !passed(s.Until)) {
			return s, true
		}
	}
	return Session{}, false
}

// Handovers returns the log of a role's handovers, oldest first.
func (r *Register) Handovers(role string) []Handover {
	log := []Handover{}
	for _, s := range r.byRole[strings.ToLower(role)] {
		for _, h := range s.given {
			log = append(log, h.Handover)
		}
	}
	return log
}

// Unrotated lists the secrets that a session was given, and that nobody has marked as rotated.
func (r *Register) Unrotated(session identity.ID) []Handover {
	log := []Handover{}
	if s := r.session(session); s != nil {
		for _, h := range s.given {
			if h.Handover.Rotated.Event == 0 {
				log = append(log, h.Handover)
			}
		}
	}
	return log
}

// Holding returns a session in which a key holds some role.
func (r *Register) Holding(key identity.KeyID) (Session, bool) {
	for _, s := range slices.Backward(r.byKey[key]) {
		if s.Session.Holds() {
			return s.Session, true
		}
	}
	return Session{}, false
}

// Lapsed reports whether a key has held a role, and holds none now.
func (r *Register) Lapsed(key identity.KeyID) bool {
	_, holds := r.Holding(key)
	return len(r.byKey[key]) > 0 && !holds
}

// Note flags something that a key signed, if the key has [Register.Lapsed], and
// reports whether it did. An application calls it for the signed objects in
// each event, as it replays.
func (r *Register) Note(key identity.KeyID, flag Flag) bool {
	if !r.Lapsed(key) {
		return false
	}
	s := r.byKey.last(key)
	s.Session.Flags = append(s.Session.Flags, flag)
	r.touchSession(s)
	return true
}
