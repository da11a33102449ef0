package role

import (
	"cmp"
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/xwing"
	"github.com/oxygen-vcs/oxy/vault"
)

// SealOptions describe a handover. Every member of the vault can read them.
type SealOptions struct {
	// Need says what the session needs the secret for, in one line. It is
	// required unless the session's [Request] has the name, and so a need.
	Need string
	// Name says which secret it is. The default is the need.
	Name string
	// Session, if it is set, is the holder that the sender expects.
	Session identity.ID
}

func isLine(text string) bool {
	return strings.TrimSpace(text) != "" && len(text) <= MaxNeed && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (h *handover) check() error {
	if !isLine(h.Need) || !isLine(h.Name) {
		return errkind.New(ErrInvalid, "a handover states its need, and its name if it has one, each in one line of at most %d bytes", MaxNeed)
	}
	return nil
}

// describe takes from the session's request what the sender has left out.
func (o SealOptions) describe(to Session) (*handover, error) {
	h := &handover{Name: cmp.Or(o.Name, o.Need), Need: o.Need}
	if asked, found := to.Request.find(h.Name); found {
		h.Need, h.Request = cmp.Or(h.Need, asked.Need), to.Request.ID
	} else if h.Need == "" && h.Name != "" {
		return nil, errkind.New(ErrNotFound, "session %s of %s has not asked for %.80q: name a secret in its request, or state the need yourself", to.ID.Short(), to.Role, h.Name)
	}
	return h, nil
}

// Sealed is a handover, and the ticket to give to its session.
type Sealed struct {
	Handover
	// Ticket is what [View.Open] takes.
	Ticket Ticket `json:"ticket"`
}

// Seal encrypts a secret to a role's holder, and logs the handover. The holder
// must have answered a challenge. If it is replaced while Seal runs, nothing is
// sealed: the error is [ErrSuperseded].
func (c Client) Seal(ctx context.Context, role string, secret []byte, options SealOptions) (Sealed, error) {
	if len(secret) == 0 {
		return Sealed{}, errkind.New(ErrInvalid, "the secret is empty")
	} else if len(secret) > MaxSecret || c.Signer == nil {
		return Sealed{}, errkind.New(ErrInvalid, "a handover has a sender, and a secret of 1 to %d bytes", MaxSecret)
	}
	ticket := Ticket{key: randomBytes()}
	_, v, err := c.toHolder(ctx, role, func(v View, to *session) (*Record, error) {
		options.Session = cmp.Or(options.Session, to.Session.ID)
		if to = v.session(options.Session); to == nil || to.Session.Role != strings.ToLower(role) {
			return nil, errkind.New(ErrNotFound, "the role %s has no session %s", role, options.Session.Short())
		}
		if err := v.mayReceive(to.Session); err != nil {
			return nil, err
		}
		body, err := options.describe(to.Session)
		if err != nil {
			return nil, err
		}
		s := v.about(to.Session)
		inner, err := xwing.Seal(to.Encryption, info(secretDomain, s.Session, c.Signer.Public().ID()), secret)
		if err != nil {
			return nil, err
		}
		body.Head, body.Sealed = v.Head, vault.NewContentKey(v.Keyring.Repo, ticket.key).Seal(vault.PurposeRole, s.Session, inner)
		s.Handover = body
		record, err := sign(c.Signer, s)
		if err == nil {
			ticket.Handover = record.id
		}
		return record, err
	})
	if err != nil {
		return Sealed{}, err
	}
	return Sealed{v.logged[ticket.Handover].Handover, ticket}, nil
}
