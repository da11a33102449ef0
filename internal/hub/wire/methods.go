package wire

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Method is a name, and the types of the two bodies.
type Method[In, Out any] string

// None is an empty body.
type None struct{}

// Methods for anyone.
const (
	Hello  Method[None, Greeting]    = "hello"
	Prove  Method[None, None]        = "prove"
	Leaves Method[LeafRange, []byte] = "leaves"

	Register    Method[Registration, Exchange] = "register"
	Signup      Method[Password, Document]     = "signup"
	Recover     Method[Password, Document]     = "recover"
	StartLogin  Method[Exchange, Exchange]     = "start-login"
	FinishLogin Method[Exchange, Document]     = "finish-login"
)

// Methods for a session.
const (
	Enrol       Method[None, Document]    = "enrol"
	ShowAccount Method[None, Document]    = "account"
	List        Method[None, Document]    = "repositories"
	Invite      Method[identity.ID, None] = "invite"
	Logout      Method[None, None]        = "logout"
)

// Methods on a repository.
const (
	Create      Method[Creation, Page]                   = "create"
	Events      Method[Range, Page]                      = "events"
	Append      Method[Entry, Page]                      = "append"
	PutChunk    Method[[]byte, None]                     = "put-chunk"
	GetChunk    Method[identity.ID, []byte]              = "get-chunk"
	HasChunk    Method[identity.ID, bool]                = "has-chunk"
	ListChunks  Method[identity.ID, []vault.StoredChunk] = "list-chunks"
	DeleteChunk Method[identity.ID, None]                = "delete-chunk"
	Audit       Method[Range, [][]byte]                  = "audit"
	Report      Method[vault.Kind, None]                 = "report"
	CreateToken Method[Grant, Document]                  = "create-token"
	RevokeToken Method[identity.ID, Document]            = "revoke-token"
	ListTokens  Method[None, Document]                   = "tokens"
	OfferReader Method[None, Document]                   = "offer-reader"
)

// Methods on a repository's mailbox. Anyone may post a request to join, and members take it by its code.
const (
	Post    Method[[]byte, None]   = "post-request"
	Collect Method[string, []byte] = "collect-request"
	Discard Method[string, None]   = "discard-request"
)

// A Greeting is what a client pins at first contact.
type Greeting struct {
	Trust string `cbor:"0,keyasint"`
}

// A LeafRange asks for a monitor's next page.
type LeafRange struct {
	From int64 `cbor:"0,keyasint"`
	Size int64 `cbor:"1,keyasint"`
}

// An Exchange is another message of OPAQUE.
type Exchange struct {
	Name    string `cbor:"0,keyasint,omitempty"`
	Message []byte `cbor:"1,keyasint"`
	// Login is the hub's name for a login that is under way.
	Login   identity.ID `cbor:"2,keyasint,omitzero"`
	Session Session     `cbor:"3,keyasint,omitzero"`
}

// A Registration is OPAQUE's first message towards a new [Password], with the same name and code.
type Registration struct {
	Name    string `cbor:"0,keyasint"`
	Message []byte `cbor:"1,keyasint"`
	Code    string `cbor:"2,keyasint,omitempty"`
	Recover bool   `cbor:"3,keyasint,omitempty"`
}

// A Session asks for one. The client chooses the secret, so that it can repeat the request.
type Session struct {
	ID identity.ID `cbor:"0,keyasint"`
	// Native lets it enrol one device, for a short time.
	Native bool `cbor:"1,keyasint,omitempty"`
}

// A Password makes an account, or replaces its password.
type Password struct {
	Name   string `cbor:"0,keyasint"`
	Record []byte `cbor:"1,keyasint"`
	// Recovery is the SecretID of the code that will replace this password.
	Recovery identity.ID `cbor:"2,keyasint"`
	Session  Session     `cbor:"3,keyasint"`
	// Code is an invitation, or the present recovery code.
	Code string `cbor:"4,keyasint,omitempty"`
}

// A Creation begins a repository.
type Creation struct {
	Name  string `cbor:"0,keyasint"`
	Event []byte `cbor:"1,keyasint"`
}

// A Range asks for events from a number up, or for audit entries from a number down. There, 0 is the newest.
type Range struct {
	From  uint64 `cbor:"0,keyasint"`
	Limit int    `cbor:"1,keyasint"`
}

// An Entry is an event and its number.
type Entry struct {
	Sequence uint64 `cbor:"0,keyasint"`
	Event    []byte `cbor:"1,keyasint"`
}

// A Page is consecutive events, and what ties them to a [Head]. One that acknowledges an append leaves the event out.
type Page struct {
	// Before is the link of the event before the first.
	Before identity.ID `cbor:"0,keyasint,omitzero"`
	Events [][]byte    `cbor:"1,keyasint,omitempty"`
	// Proof puts the last event's link in the head's tree, unless it is the head's own.
	Proof []tlog.Hash `cbor:"2,keyasint,omitempty"`
}

// A Grant asks for an agent token. The zero Grant asks only whether the caller may make one.
type Grant struct {
	ID      identity.ID    `cbor:"0,keyasint"`
	Key     identity.KeyID `cbor:"1,keyasint"`
	Agent   string         `cbor:"2,keyasint"`
	Expires identity.Time  `cbor:"3,keyasint"`
}
