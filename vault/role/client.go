package role

import (
	"context"
	"errors"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/internal/xwing"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Client writes to a register. Each call fetches first, and appends nothing
// that the other members would find void.
type Client struct {
	// Ledger is where the register is kept.
	Ledger Ledger
	// Signer signs challenges, handovers, retirements and rotations. It is a
	// member's key, or that of a session which holds a role.
	Signer identity.Signer
	// Authorities can authorise a registration or a retirement. Only the first that policy accepts signs.
	Authorities []identity.Signer
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// Fetch returns the view at the ledger's head.
func (c Client) Fetch(ctx context.Context) (View, error) {
	return c.Ledger.Update(ctx, func(View) ([]byte, error) { return nil, nil })
}

// publish appends the record that build returns, if any.
func (c Client) publish(ctx context.Context, build func(View) (*Record, error)) (View, error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	return c.Ledger.Update(ctx, func(v View) ([]byte, error) {
		record, err := build(v)
		if err != nil || record == nil {
			return nil, err
		}
		e := entry{Version: signed.Version, Time: identity.At(c.Now()), Record: record.envelope.Encode()}
		s, err := v.read(codec.Encode(&e), v.Head.Event+1, v.Member, v.Rules)
		if err != nil {
			return nil, err
		}
		if _, err = s.judge(); errors.Is(err, ErrNotAllowed) {
			e.Authority, err = c.authorize(s, err)
		}
		return codec.Encode(&e), err
	})
}

// authorize has a key sign that would turn a refusal round.
func (c Client) authorize(s *step, refusal error) (*authority, error) {
	for _, key := range c.Authorities {
		s.authority = key.Public().ID()
		if _, err := s.judge(); err == nil {
			signature, err := key.Sign(authorityDomain, s.id[:])
			return &authority{key.Public().Bytes(), signature}, err
		}
	}
	return nil, refusal
}

// Relay appends a record that any key has signed, and returns the session that
// it is about. A registration or a standing request that the ledger has already is no error.
func (c Client) Relay(ctx context.Context, record *Record) (Session, error) {
	about := record.body.Session
	if record.body.Registration != nil {
		about = record.id
	}
	v, err := c.publish(ctx, func(v View) (*Record, error) {
		if s := v.session(about); s != nil && (about == record.id || s.Session.Request != nil && s.Session.Request.ID == record.id) {
			return nil, v.standing(s.Session)
		}
		return record, nil
	})
	if err != nil {
		return Session{}, err
	}
	return v.session(about).Session, nil
}

// Register makes a session the holder of a role, and closes the window of the
// one that it replaces. If that is not the latest, the error is a [*LostError].
func (c Client) Register(ctx context.Context, role string, r Registration) (Session, error) {
	var record *Record
	v, err := c.publish(ctx, func(v View) (_ *Record, err error) {
		record, err = v.SignRegistration(role, r)
		return record, err
	})
	if err != nil {
		return Session{}, err
	}
	return v.session(record.id).Session, nil
}

// toHolder publishes a statement about a role's holder.
func (c Client) toHolder(ctx context.Context, role string, build func(View, *session) (*Record, error)) (Session, View, error) {
	var holder Session
	v, err := c.publish(ctx, func(v View) (_ *Record, err error) {
		if holder, err = v.Holder(role); err != nil {
			return nil, err
		}
		return build(v, v.session(holder.ID))
	})
	if err != nil {
		return Session{}, v, err
	}
	return v.session(holder.ID).Session, v, nil
}

// Challenge asks a role's holder to show that it has its encryption key.
func (c Client) Challenge(ctx context.Context, role string) (Session, error) {
	holder, _, err := c.toHolder(ctx, role, func(v View, to *session) (*Record, error) {
		nonce, s := randomBytes(), v.about(to.Session)
		sealed, err := xwing.Seal(to.Encryption, info(nonceDomain, s.Session, identity.KeyID{}), nonce[:])
		if err != nil {
			return nil, err
		}
		s.Challenge = &challenge{challengeDigest(s.Session, nonce), sealed}
		return sign(c.Signer, s)
	})
	return holder, err
}

// Answer answers an open challenge with the holder's key.
func (c Client) Answer(ctx context.Context, role string, key vault.Key) (Session, error) {
	holder, _, err := c.toHolder(ctx, role, func(v View, _ *session) (*Record, error) { return v.SignAnswer(role, key) })
	return holder, err
}

// Retire ends a session for good, and closes its window if that is open. It can
// be repeated. What the session holds besides is the caller's to take away: see
// [Register.Unrotated].
func (c Client) Retire(ctx context.Context, session identity.ID) (Session, error) {
	v, err := c.publish(ctx, func(v View) (*Record, error) {
		target := v.session(session)
		if target == nil {
			return nil, errkind.New(ErrNotFound, "there is no session %s", session.Short())
		} else if target.Session.Retired.Event != 0 {
			return nil, nil
		}
		s := v.about(target.Session)
		s.Retirement = &struct{}{}
		return sign(c.Signer, s)
	})
	if err != nil {
		return Session{}, err
	}
	return v.session(session).Session, nil
}

// MarkRotated records that a secret which was handed over is worthless now. It can be repeated.
func (c Client) MarkRotated(ctx context.Context, handover identity.ID) (Handover, error) {
	v, err := c.publish(ctx, func(v View) (*Record, error) {
		h := v.logged[handover]
		if h == nil {
			return nil, errkind.New(ErrNotFound, "there is no handover %s", handover.Short())
		} else if h.Handover.Rotated.Event != 0 {
			return nil, nil
		}
		s := v.about(v.session(h.Handover.Session).Session)
		s.Rotation = &rotation{handover}
		return sign(c.Signer, s)
	})
	if err != nil {
		return Handover{}, err
	}
	return v.logged[handover].Handover, nil
}
