package role

import "github.com/oxygen-vcs/oxy/identity"

// A Moment is a place in the ledger. The zero Moment has not come.
type Moment struct {
	// Event is what every decision rests on.
	Event uint64 `cbor:"0,keyasint" json:"event"`
	// Time is only the word of the member who appended the event. It is raised
	// to that of the role's last registration or retirement, so that a role's
	// history never runs backwards.
	Time identity.Time `cbor:"1,keyasint" json:"time"`
}

// A Head is the last event that a sender had read.
type Head struct {
	// Event is its number.
	Event uint64 `cbor:"0,keyasint" json:"event"`
	// ID is its hash.
	ID identity.ID `cbor:"1,keyasint" json:"id"`
}

// A Session is one key's turn in a role.
type Session struct {
	// ID is that of its registration.
	ID identity.ID `cbor:"0,keyasint" json:"id"`
	// Role is the role's name.
	Role string `cbor:"1,keyasint" json:"role"`
	// Key is the session's own.
	Key identity.KeyID `cbor:"2,keyasint" json:"key"`
	// Label names it, for people.
	Label string `cbor:"3,keyasint" json:"label"`
	// Person authorised the registration.
	Person identity.KeyID `cbor:"4,keyasint" json:"person"`
	// Relay is the member that appended the registration.
	Relay identity.KeyID `cbor:"5,keyasint" json:"relay"`
	// Replaces is the session before it, or zero for the first.
	Replaces identity.ID `cbor:"6,keyasint,omitzero" json:"replaces,omitzero"`
	// From is when its window opened.
	From Moment `cbor:"7,keyasint" json:"from"`
	// Until is when its window closed, or zero while it holds the role.
	Until Moment `cbor:"8,keyasint,omitzero" json:"until,omitzero"`
	// Proven is the event in which it first answered a challenge, or zero.
	Proven uint64 `cbor:"9,keyasint,omitempty" json:"proven,omitempty"`
	// Retired is when it was ended for good, or zero.
	Retired Moment `cbor:"10,keyasint,omitzero" json:"retired,omitzero"`
	// Flags lists what its key signed that reached the ledger after its window.
	Flags []Flag `cbor:"11,keyasint,omitempty" json:"flags,omitempty"`
	// Request is the latest that it has made, if any.
	Request *Request `cbor:"12,keyasint,omitempty" json:"request,omitempty"`
}

// Holds reports whether the session's window is open.
func (s Session) Holds() bool { return s.From.Event != 0 && s.Until.Event == 0 }

// A Flag marks something that a session signed too late.
type Flag struct {
	// Event is the one that brought it.
	Event uint64 `cbor:"0,keyasint" json:"event"`
	// Kind says what was signed.
	Kind string `cbor:"1,keyasint" json:"kind"`
	// ID is that object's.
	ID identity.ID `cbor:"2,keyasint" json:"id"`
}

// A Handover is the log entry of a secret that was sealed to a session.
type Handover struct {
	// ID is what a [Ticket] names.
	ID identity.ID `cbor:"0,keyasint" json:"id"`
	// Role is the role's name.
	Role string `cbor:"1,keyasint" json:"role"`
	// Session is the one that can open it.
	Session identity.ID `cbor:"2,keyasint" json:"session"`
	// Name says which secret it is.
	Name string `cbor:"3,keyasint" json:"name"`
	// Need says what the session needs it for.
	Need string `cbor:"4,keyasint" json:"need"`
	// Sender is the key that signed it.
	Sender identity.KeyID `cbor:"5,keyasint" json:"sender"`
	// Person is whom the sender acts for.
	Person identity.KeyID `cbor:"6,keyasint" json:"person"`
	// Head is the last event that the sender had read.
	Head Head `cbor:"7,keyasint" json:"head"`
	// Logged is when it reached the ledger.
	Logged Moment `cbor:"8,keyasint" json:"logged"`
	// Rotated is when someone said that the secret is worthless now, or zero.
	Rotated Moment `cbor:"9,keyasint,omitzero" json:"rotated,omitzero"`
	// Request is the one that it answers, or zero if the session had not asked for the secret.
	Request identity.ID `cbor:"10,keyasint,omitzero" json:"request,omitzero"`
	// Access is what that request asked for.
	Access Access `cbor:"11,keyasint,omitempty" json:"access,omitempty"`
}
