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

// RequestSecretsOptions adjust [Vault.RequestSecrets]. There are none yet.
type RequestSecretsOptions struct{}

// RequestSecrets logs all that a role's holder asks for, in place of its last request. The
// holder's key must be here: that of an earlier session is refused. [Vault.SealSecret] answers it.
func (v *Vault) RequestSecrets(ctx context.Context, name string, secrets []role.RequestedSecret, _ RequestSecretsOptions) (RoleResult, error) {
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
		sealed, err := c.Seal(ctx, name, secret, seal)
		return SealedSecret(sealed), err
	})
}

// OpenSecretOptions adjust [Vault.OpenSecret]. There are none yet.
type OpenSecretOptions struct{}

// An OpenedSecret is a secret, and the log entry of its handover.
type OpenedSecret struct {
	role.Handover
	// Secret is left out of JSON, so that logging a result does not leak it.
	Secret []byte `json:"-"`
}

// OpenSecret returns the secret that a ticket stands for. The
// session's key must be here, and the session must still hold its role.
func (v *Vault) OpenSecret(ctx context.Context, text string, _ OpenSecretOptions) (_ OpenedSecret, err error) {
	defer func() { err = roleError(err) }()
	ticket, err := role.ParseTicket(text)
	if err != nil {
		return OpenedSecret{}, err
	}
	view, err := v.roles(ctx)
	if err != nil {
		return OpenedSecret{}, err
	}
	h, session, err := view.Recipient(ticket)
	if err != nil {
		return OpenedSecret{}, err
	}
	key, err := v.sessionKey(session)
	if err != nil {
		return OpenedSecret{}, err
	}
	secret, err := view.Open(ticket, key)
	return OpenedSecret{h, secret}, err
}

// MarkSecretRotatedOptions adjust [Vault.MarkSecretRotated]. There are none yet.
type MarkSecretRotatedOptions struct{}

// A MarkSecretRotatedResult says what a rotation has settled.
type MarkSecretRotatedResult struct {
	// Handovers are those that are now marked, oldest first.
	Handovers []role.Handover `json:"handovers"`
}

// MarkSecretRotated records that a secret is worthless now.
// It takes the secret's name, which stands for each handover of
// it to a session that has lost its role or, if there is none, to one that holds it; or a handover's ID.
func (v *Vault) MarkSecretRotated(ctx context.Context, secret string, _ MarkSecretRotatedOptions) (result MarkSecretRotatedResult, err error) {
	result.Handovers, err = withRoles(ctx, v, func(_ *access, c role.Client) ([]role.Handover, error) {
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
	return result, err
}
