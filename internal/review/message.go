// Package review holds the state of proposals and of runners' jobs, and the rules
// by which a ledger's events change it. It is pure: no I/O and no clock.
// docs/proposals.md and docs/runners.md describe the bytes.
package review

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// Limits. Sizes are in bytes.
const (
	MaxTitle = 1024
	MaxText  = 64 << 10
	MaxLog   = 256 << 10
	// MaxOpen counts the open proposals from or into one bookmark.
	MaxOpen = 1000
	// MaxRemarks counts a proposal's comments and edits.
	MaxRemarks = 5000
	MaxLease   = time.Hour

	maxMessage = 512 << 10
)

// Kinds of error. Each makes an event void.
var (
	ErrInvalid  = errors.New("invalid")
	ErrRefused  = errors.New("refused")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("exists")
	// ErrOvertaken means that the proposal, or the lease, is no longer what the signer saw.
	ErrOvertaken = errors.New("overtaken")
)

// A Message is the body of one event. Exactly one field after Revision is set.
type Message struct {
	Version uint `cbor:"0,keyasint"`
	// Proposal and Revision say what the signer saw. Open and Register have neither.
	Proposal uint64 `cbor:"1,keyasint,omitempty"`
	Revision uint64 `cbor:"2,keyasint,omitempty"`

	Open     *Open     `cbor:"3,keyasint,omitempty"`
	Edit     *Edit     `cbor:"4,keyasint,omitempty"`
	Close    *Close    `cbor:"5,keyasint,omitempty"`
	Comment  *Comment  `cbor:"6,keyasint,omitempty"`
	Review   *Review   `cbor:"7,keyasint,omitempty"`
	Intent   *Intent   `cbor:"8,keyasint,omitempty"`
	Register *Register `cbor:"9,keyasint,omitempty"`
	Accept   *Accept   `cbor:"10,keyasint,omitempty"`
	Result   *Result   `cbor:"11,keyasint,omitempty"`
}

// An Edit is all that can be edited of a proposal.
type Edit struct {
	Title string `cbor:"0,keyasint"`
	Body  string `cbor:"1,keyasint,omitempty"`
	Into  string `cbor:"2,keyasint"`
}

// Open proposes to land one of the ledger's bookmarks on another.
type Open struct {
	Edit
	Source string `cbor:"3,keyasint"`
}

// Close gives a proposal up.
type Close struct {
	Text string `cbor:"0,keyasint,omitempty"`
}

// A Comment may name a file, and a line of it as the source has it.
type Comment struct {
	Text string `cbor:"0,keyasint"`
	Path []byte `cbor:"1,keyasint,omitempty"`
	Line uint32 `cbor:"2,keyasint,omitempty"`
}

// A Review approves, asks for changes, or does neither. One that asks for changes may withdraw an approval.
type Review struct {
	Text     string           `cbor:"0,keyasint,omitempty"`
	Objects  bool             `cbor:"1,keyasint,omitempty"`
	Approval *identity.Signed `cbor:"2,keyasint,omitempty"`
}

func (r *Review) withdraws() bool {
	approval, _ := policy.ParseApproval(r.Approval.Body) // the event's handler refuses one that does not parse
	return approval.Withdrawn
}

// An Intent asks for a revision to land, or withdraws that wish.
type Intent struct {
	Fold     bool `cbor:"0,keyasint,omitempty"`
	Withdraw bool `cbor:"1,keyasint,omitempty"`
}

// Register announces a runner.
type Register struct {
	Platform string `cbor:"0,keyasint"`
	Confined bool   `cbor:"1,keyasint,omitempty"`
}

// A Token tells one lease from another, also between two processes that have the same key.
type Token [16]byte

// Accept takes a job's lease, renews it or, for no seconds, gives it up.
type Accept struct {
	Name string `cbor:"0,keyasint"`
	// Base is the last move of the bookmark to land on.
	Base    identity.ID `cbor:"1,keyasint"`
	Token   Token       `cbor:"2,keyasint"`
	Seconds uint32      `cbor:"3,keyasint,omitempty"`
}

// A Result ends a lease with a receipt.
type Result struct {
	Token   Token           `cbor:"0,keyasint"`
	Receipt identity.Signed `cbor:"1,keyasint"`
	Log     []byte          `cbor:"2,keyasint,omitempty"`
}

// Kind returns the kind of event that may carry the message, or "" unless it does exactly one thing.
func (m *Message) Kind() (kind vault.Kind) {
	for _, action := range [...]struct {
		set  bool
		kind vault.Kind
	}{
		{m.Open != nil, vault.KindProposal}, {m.Edit != nil, vault.KindProposal}, {m.Close != nil, vault.KindProposal},
		{m.Comment != nil, vault.KindComment}, {m.Review != nil, vault.KindReview}, {m.Intent != nil, vault.KindMergeIntent},
		{m.Register != nil, vault.KindRunner}, {m.Accept != nil, vault.KindJob}, {m.Result != nil, vault.KindReceipt},
	} {
		if action.set && kind != "" {
			return ""
		} else if action.set {
			kind = action.kind
		}
	}
	return kind
}

// Encode returns the message's bytes, in the current version.
func (m Message) Encode() []byte {
	m.Version = signed.Version
	return codec.Encode(&m)
}

// Parse reads what [Message.Encode] writes of a message that passes [Message.Check], and nothing else.
func Parse(data []byte) (*Message, error) {
	m := &Message{}
	if err := signed.Decode("a proposal's or runner's event", data, maxMessage, m); err != nil {
		return nil, err
	}
	return m, m.Check()
}

// Check refuses a message that is ill-formed, whatever the ledger holds.
func (m *Message) Check() error {
	general := m.Open != nil || m.Register != nil
	switch {
	case m.Kind() == "" || general != (m.Proposal == 0) || general != (m.Revision == 0):
		return errkind.New(ErrInvalid, "an event does one thing, to one revision of one proposal")
	case m.Open != nil:
		return cmp.Or(m.Open.check(), checkBookmark(m.Open.Source))
	case m.Edit != nil:
		return m.Edit.check()
	case m.Close != nil:
		return checkText("the reason", m.Close.Text, MaxText)
	case m.Comment != nil:
		return m.Comment.check()
	case m.Review != nil && m.Review.Approval != nil && m.Review.Objects != m.Review.withdraws():
		return errkind.New(ErrInvalid, "a review cannot both approve and ask for changes, and withdraws an approval only by asking for them")
	case m.Review != nil && (m.Review.Approval == nil || m.Review.Objects) && blank(m.Review.Text):
		return errkind.New(ErrInvalid, "a review that does not approve needs some text")
	case m.Review != nil:
		return checkText("the review", m.Review.Text, MaxText)
	case m.Intent != nil && m.Intent.Fold && m.Intent.Withdraw:
		return errkind.New(ErrInvalid, "an intent that is withdrawn cannot ask for a fold")
	case m.Register != nil:
		return checkText("the platform", m.Register.Platform, identity.MaxName)
	case m.Accept != nil && time.Duration(m.Accept.Seconds)*time.Second > MaxLease:
		return errkind.New(ErrInvalid, "a lease lasts at most %v, and can be renewed", MaxLease)
	case m.Result != nil && len(m.Result.Log) > MaxLog:
		return errkind.New(ErrInvalid, "a log has at most %d bytes", MaxLog)
	}
	return nil
}

func (e *Edit) check() error {
	if blank(e.Title) || strings.ContainsAny(e.Title, "\r\n") {
		return errkind.New(ErrInvalid, "a proposal needs a title of one line")
	}
	return cmp.Or(checkText("the title", e.Title, MaxTitle), checkText("the description", e.Body, MaxText), checkBookmark(e.Into))
}

func (c *Comment) check() error {
	switch {
	case blank(c.Text):
		return errkind.New(ErrInvalid, "a comment needs some text")
	case len(c.Path) == 0 && c.Line > 0:
		return errkind.New(ErrInvalid, "a comment on a line must name the file")
	case len(c.Path) > 0:
		if err := content.CheckPath(string(c.Path)); err != nil {
			return errkind.New(ErrInvalid, "%v", err)
		}
	}
	return checkText("the comment", c.Text, MaxText)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func checkText(what, text string, limit int) error {
	if len(text) > limit {
		return errkind.New(ErrInvalid, "%s has %d bytes, and the limit is %d", what, len(text), limit)
	} else if !utf8.ValidString(text) {
		return errkind.New(ErrInvalid, "%s is not UTF-8", what)
	}
	return nil
}

func checkBookmark(name string) error {
	if err := policy.CheckBookmark(name); err != nil {
		return errkind.New(ErrInvalid, "%v", err)
	} else if strings.HasPrefix(name, policy.TagPrefix) {
		return errkind.New(ErrInvalid, "%q is a tag, and a proposal is between bookmarks", name)
	}
	return nil
}
