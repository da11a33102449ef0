package role

import (
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/xwing"
	"github.com/oxygen-vcs/oxy/vault"
)

// A View is the register as of some event. What it does needs no ledger, so a
// session that is no member can do it from a copy.
type View struct {
	*Register
	Rules
	// Head is the last event that it takes in.
	Head Head
	// Member is the key that appends, if there is one.
	Member vault.Member
}

// A Registration describes a new session.
type Registration struct {
	// Key is the session's own. Its X-Wing key is derived from it.
	Key vault.Key
	// Label names the session, in one line.
	Label string
	// Replaces is the ID of the role's [Register.Latest] session, as the caller last saw it.
	Replaces identity.ID
}

// SignRegistration returns the record with which a session asks for a role.
func (v View) SignRegistration(role string, r Registration) (*Record, error) {
	role, err := ParseName(role)
	if err != nil {
		return nil, err
	}
	if err := identity.CheckLabel(r.Label); err != nil {
		return nil, errkind.New(ErrInvalid, "%w", err)
	}
	private, err := encryptionKey(r.Key)
	if err != nil {
		return nil, err
	}
	return sign(r.Key, statement{Vault: v.Keyring.Vault, Role: role, Session: r.Replaces, Registration: &registration{r.Label, private.PublicKey().Bytes()}})
}

func (v View) about(s Session) statement {
	return statement{Vault: v.Keyring.Vault, Role: s.Role, Session: s.ID}
}

// SignAnswer returns the record that answers an open challenge to a role's holder.
func (v View) SignAnswer(role string, key vault.Key) (*Record, error) {
	private, err := encryptionKey(key)
	if err != nil {
		return nil, err
	}
	holder, err := v.holderWith(role, key)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(v.session(holder.ID).Challenges) {
		nonce, err := xwing.Open(private, info(nonceDomain, holder.ID, identity.KeyID{}), c.Sealed)
		// The digest shows that the challenger knew the nonce, so to reveal it gives nothing away.
		if err == nil && challengeDigest(holder.ID, [32]byte(nonce)) == c.Digest {
			s := v.about(holder)
			s.Answer = &answer{[32]byte(nonce)}
			return sign(key, s)
		}
	}
	return nil, errkind.New(ErrNotFound, "no challenge to session %s of %s waits for an answer: the sender runs `oxy role challenge` first", holder.ID.Short(), holder.Role)
}

// holderWith returns a role's holder, if the key is that session's.
func (v View) holderWith(role string, key identity.Signer) (Session, error) {
	if key == nil {
		return Session{}, errkind.New(ErrInvalid, "this needs the session's key")
	}
	holder, err := v.Holder(role)
	if err == nil {
		err = v.checkKey(holder, key)
	}
	return holder, err
}

func (v View) checkKey(s Session, key identity.Signer) error {
	switch id := key.Public().ID(); {
	case id == s.Key:
		return nil
	case v.Lapsed(id):
		return superseded(v.byKey.last(id).Session)
	default:
		return errkind.New(ErrNotAllowed, "this takes the key of session %s of %s, which is %s and not %s", s.ID.Short(), s.Role, s.Key.Short(), id.Short())
	}
}

// Recipient returns the log entry that a ticket names, and the session whose key opens it.
func (v View) Recipient(ticket Ticket) (Handover, Session, error) {
	h := v.logged[ticket.Handover]
	if h == nil {
		return Handover{}, Session{}, errkind.New(ErrUnverified, "the ledger, as far as event %d, has no handover %s: fetch, or check that the ticket is for this vault", v.Head.Event, ticket.Handover.Short())
	}
	return h.Handover, v.session(h.Handover.Session).Session, nil
}

// Open returns a secret, if the ledger logs its handover, the sender had the
// right and has not been revoked, and key's session still holds the role.
func (v View) Open(ticket Ticket, key vault.Key) ([]byte, error) {
	private, err := encryptionKey(key)
	if err != nil {
		return nil, err
	}
	h, s, err := v.Recipient(ticket)
	if err == nil {
		err = v.standing(s)
	}
	if err == nil {
		err = v.checkKey(s, key)
	}
	switch {
	case err != nil:
		return nil, err
	case h.Rotated.Event != 0:
		return nil, errkind.New(ErrNotAllowed, "the secret %q was rotated at event %d: ask for the new one", h.Name, h.Rotated.Event)
	case slices.Contains(v.Keyring.Revoked, h.Sender):
		return nil, errkind.New(ErrNotAllowed, "the sender's key, %s, has since been removed from the vault: ask for the secret again", h.Sender.Short())
	}
	secret, err := vault.NewContentKey(v.Keyring.Repo, ticket.key).Open(vault.PurposeRole, s.ID, v.logged[h.ID].Sealed)
	if err == nil {
		secret, err = xwing.Open(private, info(secretDomain, s.ID, h.Sender), secret)
	}
	if err != nil {
		return nil, errkind.New(ErrUnverified, "handover %s does not open with this ticket", h.ID.Short())
	}
	return secret, nil
}
