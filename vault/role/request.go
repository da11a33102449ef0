package role

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// MaxRequested is the most secrets in one request.
const MaxRequested = 64

// An Access says what a session would do with what a secret opens. It is for
// the sender, who chooses a secret that allows no more.
type Access string

// The kinds of access.
const (
	AccessRead  Access = "read"
	AccessWrite Access = "write"
)

// A RequestedSecret is one that a session asks for. Every member of the vault can read this.
type RequestedSecret struct {
	// Name says which secret it is, in one line.
	Name string `cbor:"0,keyasint" json:"name"`
	// Need says what the session needs it for, in one line.
	Need string `cbor:"1,keyasint" json:"need"`
	// Access is read or write.
	Access Access `cbor:"2,keyasint" json:"access"`
}

// A Request is all that a session asks for. It replaces that session's last, and no other session inherits it.
type Request struct {
	// ID is that of its record.
	ID identity.ID `cbor:"0,keyasint" json:"id"`
	// Secrets are in order of name.
	Secrets []RequestedSecret `cbor:"1,keyasint" json:"secrets"`
	// Head is the last event that the session had read.
	Head Head `cbor:"2,keyasint" json:"head"`
	// Logged is when it reached the ledger.
	Logged Moment `cbor:"3,keyasint" json:"logged"`
}

// find looks for a secret in a request, which may be nil.
func (r *Request) find(name string) (RequestedSecret, bool) {
	if r != nil {
		if i := slices.IndexFunc(r.Secrets, func(s RequestedSecret) bool { return s.Name == name }); i >= 0 {
			return r.Secrets[i], true
		}
	}
	return RequestedSecret{}, false
}

func (r *request) check() error {
	if len(r.Secrets) == 0 || len(r.Secrets) > MaxRequested {
		return errkind.New(ErrInvalid, "a request names 1 to %d secrets", MaxRequested)
	}
	for i, s := range r.Secrets {
		switch {
		case !isLine(s.Name) || !isLine(s.Need):
			return errkind.New(ErrInvalid, "a request gives each secret's name and need, each in one line of at most %d bytes: see %.80q", MaxNeed, s.Name)
		case s.Access != AccessRead && s.Access != AccessWrite:
			return errkind.New(ErrInvalid, "the access to %.80q is read or write, not %.40q", s.Name, s.Access)
		case i > 0 && r.Secrets[i-1].Name >= s.Name:
			return errkind.New(ErrInvalid, "a request names each secret once, in order: see %.80q", s.Name)
		}
	}
	return nil
}

// SignRequest returns the record with which a role's holder asks for secrets. It
// refuses any key but the holder's: that of an earlier session with [ErrSuperseded].
func (v View) SignRequest(role string, key identity.Signer, secrets []RequestedSecret) (*Record, error) {
	holder, err := v.holderWith(role, key)
	if err != nil {
		return nil, err
	}
	s := v.about(holder)
	s.Request = &request{slices.SortedFunc(slices.Values(secrets), func(a, b RequestedSecret) int { return cmp.Compare(a.Name, b.Name) }), v.Head}
	if err := cmp.Or(s.Request.check(), v.standing(holder)); err != nil {
		return nil, err
	}
	return sign(key, s)
}

// Request logs what a role's holder asks for, under the holder's key. [Client.Seal] answers it.
func (c Client) Request(ctx context.Context, role string, key identity.Signer, secrets []RequestedSecret) (Session, error) {
	holder, _, err := c.toHolder(ctx, role, func(v View, _ *session) (*Record, error) { return v.SignRequest(role, key, secrets) })
	return holder, err
}

func (s *step) request(target *session) (func(), error) {
	body := s.body.Request
	if s.signer != target.Session.Key {
		return nil, errkind.New(ErrNotAllowed, "only session %s says what it needs", target.Session.ID.Short())
	}
	if err := cmp.Or(s.rules.standing(target.Session), body.check()); err != nil {
		return nil, err
	}
	// Or else whoever kept an old request could put it back.
	latest := cmp.Or(target.Session.Request, &Request{Logged: target.Session.From}).Logged.Event
	if body.Head.Event < latest || body.Head.Event >= s.at.Event {
		return nil, errkind.New(ErrInvalid, "the request was made as of event %d, and must follow event %d of this ledger: fetch, and ask again", body.Head.Event, latest)
	}
	return func() { target.Session.Request = &Request{s.id, body.Secrets, body.Head, s.at} }, nil
}
