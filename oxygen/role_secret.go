package oxygen

import (
	"cmp"
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// RequestSecrets logs all that a role's holder asks for, in place of its last request. The
// holder's key must be here: that of an earlier session is refused. [Vault.SealSecret] answers it.
func (v *Vault) RequestSecrets(ctx context.Context, name string, secrets []role.RequestedSecret) (RoleResult, error) {
	return v.asHolder(ctx, name,
		func(view role.View, key vault.Key) (*role.Record, error) { return view.SignRequest(name, key, secrets) },
		func(c role.Client, key vault.Key) (role.Session, error) { return c.Request(ctx, name, key, secrets) })
}

// SealSecretOptions describe a secret. Every member of the vault can read them.
type SealSecretOptions struct {
	// Need says what the session needs it for, in one line. It is required unless
	// the session has asked for a secret of that name, and so has stated one.
	Need string
	// Name says which secret it is. The default is the need.
	Name string
	// Session, if it is set, is the ID or label of the holder that the sender expects.
	Session string
}

// A SealedSecret is a handover, and the ticket to give to its session.
type SealedSecret struct {
	role.Handover
	// Ticket is what [Vault.OpenSecret] takes, as text.
	Ticket role.Ticket `json:"ticket"`
}

// SealSecret encrypts a secret to a role's holder, which must have answered a challenge, and logs the handover.
func (v *Vault) SealSecret(ctx context.Context, name string, secret []byte, options SealSecretOptions) (SealedSecret, error) {
	return withRoles(ctx, v, func(_ *access, c role.Client) (result SealedSecret, err error) {
		seal := role.SealOptions{Need: options.Need, Name: options.Name}
		if options.Session != "" {
			view, err := c.Fetch(ctx)
			if err != nil {
				return result, err
			}
			expected, err := findSession(view, name, options.Session)
			if err != nil {
				return result, err
			}
			seal.Session = expected.ID
		}
		result.Handover, result.Ticket, err = c.Seal(ctx, name, secret, seal)
		return result, err
	})
}

// OpenSecret returns the secret that a ticket stands for, and its log entry. The
// session's key must be here, and the session must still hold its role.
func (v *Vault) OpenSecret(ctx context.Context, text string) (secret []byte, h role.Handover, err error) {
	defer func() { err = roleError(err) }()
	ticket, err := role.ParseTicket(text)
	if err != nil {
		return nil, h, err
	}
	view, err := v.roles(ctx)
	if err != nil {
		return nil, h, err
	}
	h, session, err := view.Recipient(ticket)
	if err != nil {
		return nil, h, err
	}
	key, err := v.sessionKey(session)
	if err == nil {
		secret, err = view.Open(ticket, key)
	}
	return secret, h, err
}

// MarkSecretRotated records that a secret is worthless now, and returns the handovers
// that this settles. It takes the secret's name, which stands for each handover of
// it to a session that has lost its role or, if there is none, to one that holds it; or a handover's ID.
func (v *Vault) MarkSecretRotated(ctx context.Context, secret string) ([]role.Handover, error) {
	return withRoles(ctx, v, func(_ *access, c role.Client) ([]role.Handover, error) {
		view, err := c.Fetch(ctx)
		if err != nil {
			return nil, err
		}
		// The new value may already have gone to the new holder, under the same name.
		var former, current []role.Handover
		for _, name := range view.Roles() {
			for _, s := range view.History(name) {
				given := slices.DeleteFunc(view.Unrotated(s.ID), func(h role.Handover) bool { return h.Name != secret && !hasPrefix(identity.KeyID(h.ID), secret) })
				if s.Holds() {
					current = append(current, given...)
				} else {
					former = append(former, given...)
				}
			}
		}
		if len(former) == 0 {
			former = current
		}
		if len(former) == 0 {
			return nil, errkind.New(ErrNotFound, "no secret %q waits to be rotated: `oxy role who` lists the handovers", secret)
		}
		slices.SortFunc(former, func(a, b role.Handover) int { return cmp.Compare(a.Logged.Event, b.Logged.Event) })
		for i := range former {
			if former[i], err = c.MarkRotated(ctx, former[i].ID); err != nil {
				return former[:i], err
			}
		}
		return former, nil
	})
}
