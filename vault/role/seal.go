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
	// Need says what the session needs the secret for, in one line. It is required.
	Need string
	// Name says which secret it is. The default is the need.
	Name string
	// Session, if it is set, is the holder that the sender expects.
	Session identity.ID
}

func (h *handover) check() error {
	for _, text := range []string{h.Need, h.Name} {
		if strings.TrimSpace(text) == "" || len(text) > MaxNeed || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return errkind.New(ErrInvalid, "a handover states its need, and its name if it has one, each in one line of at most %d bytes", MaxNeed)
		}
	}
	return nil
}

// Seal encrypts a secret to a role's holder, and logs the handover. The holder
// must have answered a challenge. If it is replaced while Seal runs, nothing is
// sealed: the error is [ErrSuperseded].
func (c Client) Seal(ctx context.Context, role string, secret []byte, options SealOptions) (Handover, Ticket, error) {
	if len(secret) == 0 || len(secret) > MaxSecret || c.Signer == nil {
		return Handover{}, Ticket{}, errkind.New(ErrInvalid, "a handover has a sender, and a secret of 1 to %d bytes", MaxSecret)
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
		s := v.about(to.Session)
		inner, err := xwing.Seal(to.Encryption, info(secretDomain, s.Session, c.Signer.Public().ID()), secret)
		if err != nil {
			return nil, err
		}
		sealed := vault.NewContentKey(v.Keyring.Repo, ticket.key).Seal(vault.PurposeRole, s.Session, inner)
		s.Handover = &handover{cmp.Or(options.Name, options.Need), options.Need, v.Head, sealed}
		record, err := sign(c.Signer, s)
		if err == nil {
			ticket.Handover = record.id
		}
		return record, err
	})
	if err != nil {
		return Handover{}, Ticket{}, err
	}
	return v.logged[ticket.Handover].Handover, ticket, nil
}
