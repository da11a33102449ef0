package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// SessionLife is how long a login lasts.
const SessionLife = sessionLife

// cookieID has a domain of its own, so the protocol takes no cookie for a bearer token.
func cookieID(cookie string) identity.ID { return codec.Sum("oxy/hub/cookie/v1", []byte(cookie)) }

// A Step is one message of a browser's sign-up or login, or its answer.
type Step struct {
	Name       string `json:"name,omitempty"`
	Invitation string `json:"invitation,omitempty"`
	// Message is OPAQUE's.
	Message []byte      `json:"message,omitempty"`
	Login   identity.ID `json:"login,omitzero"`
	// RecoveryCode and Cookie are set only in the last answer.
	RecoveryCode string `json:"recovery_code,omitempty"`
	Cookie       string `json:"-"`
}

// Explain returns the HTTP status of an error of this package, and what its caller may be told.
func Explain(err error) (int, string) {
	if f, ok := errors.AsType[*failure](err); ok {
		return status(f.code), f.message
	}
	return http.StatusServiceUnavailable, "the hub has failed, and its operator's log says how"
}

// Admit serves a browser's request within the limits of its address.
func (s *Server) Admit(r *http.Request, serve func() error) error {
	return s.limits.admit(s.addressOf(r), time.Now(), serve)
}

// TakeStep runs the protocol's register, signup, start-login or finish-login
// for a browser, under the same rules. Its session can enrol no device.
func (s *Server) TakeStep(r *http.Request, method string, in Step) (out Step, err error) {
	c := &call{Server: s, ctx: r.Context(), method: method, address: s.addressOf(r), now: identity.At(s.Now())}
	cookie := rand.Text()
	session, began := wire.Session{ID: cookieID(cookie)}, time.Now()
	var answer wire.Exchange
	switch method {
	case string(wire.Register):
		answer, err = c.register(wire.Registration{Name: in.Name, Message: in.Message, Code: in.Invitation})
	case string(wire.StartLogin):
		answer, err = c.startLogin(wire.Exchange{Name: in.Name, Message: in.Message})
	case string(wire.FinishLogin):
		out.Cookie = cookie
		_, err = c.finishLogin(wire.Exchange{Name: in.Name, Message: in.Message, Login: in.Login, Session: session})
	case string(wire.Signup):
		// The code replaces a password on this hub and does nothing else, so the hub gains nothing by making it.
		code := identity.GenerateRecoveryKey()
		var proof string
		out.Cookie, out.RecoveryCode = cookie, code.Text()
		if proof, err = wire.RecoveryProof(code, s.id, in.Name); err == nil {
			_, err = c.signup(wire.Password{Name: in.Name, Record: in.Message, Recovery: wire.SecretID(proof), Session: session, Code: in.Invitation})
		}
	default:
		return out, fail(wire.Invalid, "there is no such step")
	}
	outcome := "ok"
	if out.Message, out.Login = answer.Message, answer.Login; err != nil {
		out, outcome = Step{}, string(cmp.Or(codeOf(err), wire.Unavailable))
	}
	s.metrics.observe(method, outcome, time.Since(began), len(in.Message), len(out.Message))
	s.Logger.Info("request", "method", method, "outcome", outcome, "address", c.address, "browser", true)
	return out, err
}

// EndSession logs a browser out.
func (s *Server) EndSession(ctx context.Context, cookie string) error {
	return s.DB.Update(ctx, func(w kv.Writer) error {
		w.Delete(credentialKey(cookieID(cookie)))
		return nil
	})
}

// A Visitor is an account that is logged in from a browser, as of one request.
type Visitor struct {
	Name string
	// Devices are those that have logged in. The account is a member wherever one of them is.
	Devices []identity.KeyID
	server  *Server
}

// Visitor returns nil if the cookie has no live session.
func (s *Server) Visitor(ctx context.Context, cookie string) (v *Visitor, _ error) {
	err := s.DB.View(ctx, func(r kv.Reader) error {
		session, err := loadUntil[credential](r, credentialKey(cookieID(cookie)), identity.At(s.Now()))
		if session == nil || err != nil || session.isAgent() {
			return err
		}
		account, err := loadDocument[wire.Account](r, wire.AccountSubject(session.Account))
		if err == nil && account.Generation == session.Generation {
			v = &Visitor{session.Account, account.Devices, s}
		}
		return err
	})
	return v, err
}

// A Membership is a repository as a visitor stands in it.
type Membership struct {
	wire.Repository
	Role vault.Role
	// Reading is nil unless the hub is a member too.
	Reading *Reading
}

// Membership returns nil alike for a repository that does not exist, and one that is not the visitor's.
func (v *Visitor) Membership(ctx context.Context, id identity.ID) (m *Membership, err error) {
	err = v.server.DB.View(ctx, func(r kv.Reader) error {
		m, err = v.membership(r, id)
		return err
	})
	return m, err
}

func (v *Visitor) membership(r kv.Reader, id identity.ID) (*Membership, error) {
	p, err := v.server.loadRepository(r, id)
	if p == nil || err != nil {
		return nil, err
	}
	for _, key := range slices.Backward(v.Devices) {
		// As in the protocol, an agent's key gains nothing by making an account.
		if member, _, err := p.verifier.Member(key); err == nil && !member.Delegated && member.Role != vault.RoleRecovery {
			m := &Membership{Repository: p.Listed, Role: member.Role}
			if p.Reader != nil {
				m.Reading = new(v.server.reading(p))
			}
			return m, nil
		}
	}
	return nil, nil
}

// Memberships returns some of the visitor's repositories, by name, and whether more follow.
func (v *Visitor) Memberships(ctx context.Context, skip, limit int) (page []Membership, more bool, _ error) {
	err := v.server.DB.View(ctx, func(r kv.Reader) error {
		listed := map[identity.ID]bool{}
		var all wire.Listing
		for _, key := range v.Devices {
			listing, err := loadDocument[wire.Listing](r, wire.ListingSubject(key))
			if err != nil {
				return err
			}
			for _, repo := range listing {
				if !listed[repo.Vault] {
					listed[repo.Vault], all = true, append(all, repo)
				}
			}
		}
		slices.SortStableFunc(all, func(a, b wire.Repository) int { return cmp.Compare(a.Name, b.Name) })
		all = all[min(skip, len(all)):]
		more = len(all) > limit
		for _, repo := range all[:min(limit, len(all))] {
			if m, err := v.membership(r, repo.Vault); err != nil {
				return err
			} else if m != nil {
				page = append(page, *m)
			}
		}
		return nil
	})
	return page, more, err
}
