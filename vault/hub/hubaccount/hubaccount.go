// Package hubaccount makes, logs in to and recovers accounts on a hub. It uses
// OPAQUE (RFC 9807), so the hub never gets a password.
//
// Each call leaves a session with the [hub.Client].
//
// Start with [Signup] or [Login]. An account that this release makes works with later ones.
package hubaccount

import (
	"context"
	"errors"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/opaque"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// An attempt is one proof of a password.
type attempt struct {
	hub.LoginOptions
	hub     *conn.Conn
	logKey  string
	session *conn.Session
	proven  wire.Account
}

func begin(ctx context.Context, client *hub.Client, url string, options hub.LoginOptions) (*attempt, error) {
	options.Name = strings.ToLower(strings.TrimSpace(options.Name))
	if err := wire.CheckAccountName(options.Name); err != nil {
		return nil, errkind.New(hub.ErrInvalid, "%v", err)
	}
	c, err := conn.Of(client).Dial(url)
	if err != nil {
		return nil, err
	}
	trust, err := c.Trust(ctx)
	if err != nil {
		return nil, err
	}
	return &attempt{LoginOptions: options, hub: c, logKey: trust.LogKey(), session: conn.NewSession(options.Name)}, nil
}

func (a *attempt) asked() wire.Session {
	return wire.Session{ID: wire.SecretID(a.session.Secret), Native: true}
}

// finish keeps the session, and enrols the device.
func (a *attempt) finish(ctx context.Context, code string) (account hub.Account, err error) {
	if a.Device == nil {
		err = a.hub.SaveSession(a.session)
	} else {
		a.proven, err = a.hub.Enrol(ctx, a.session, a.Device)
	}
	return hub.Account{
		Name: a.Name, URL: a.hub.Origin, Fingerprint: a.hub.Fingerprint(), RecoveryCode: code,
		Devices: append([]identity.KeyID{}, a.proven.Devices...), Enrolled: a.session.Device != identity.KeyID{},
	}, err
}

// Signup makes an account. If the result has a recovery code, the account was
// made, even though there is an error: show the code.
func Signup(ctx context.Context, client *hub.Client, url string, options hub.LoginOptions) (hub.Account, error) {
	a, err := begin(ctx, client, url, options)
	if err != nil {
		return hub.Account{}, err
	}
	return a.setPassword(ctx, wire.Signup, strings.ToUpper(strings.TrimSpace(a.Code)))
}

// Recover replaces an account's password and its recovery code, and ends its
// sessions. It gives access to no repository. Its result is as [Signup]'s.
func Recover(ctx context.Context, client *hub.Client, url string, options hub.LoginOptions) (hub.Account, error) {
	if strings.TrimSpace(options.Code) == "" {
		return hub.Account{}, errkind.New(hub.ErrInvalid, "this takes the recovery code that sign-up showed: give it in OXY_RECOVERY_CODE, or on standard input")
	}
	code, err := identity.ParseRecoveryKey(options.Code)
	if errors.Is(err, identity.ErrMistyped) {
		return hub.Account{}, errkind.New(hub.ErrInvalid, "the recovery code is mistyped: it ends in eight groups of five characters")
	} else if err != nil {
		return hub.Account{}, err
	}
	a, err := begin(ctx, client, url, options)
	if err != nil {
		return hub.Account{}, err
	}
	proof, err := a.proofOf(code)
	if err != nil {
		return hub.Account{}, err
	}
	return a.setPassword(ctx, wire.Recover, proof)
}

func (a *attempt) proofOf(code *identity.RecoveryKey) (string, error) {
	return wire.RecoveryProof(code, wire.HubID(a.logKey), a.Name)
}

func (a *attempt) setPassword(ctx context.Context, method wire.Method[wire.Password, wire.Document], given string) (hub.Account, error) {
	registration, request, err := opaque.StartRegistration(a.Password)
	if err != nil {
		return hub.Account{}, a.explain(err)
	}
	response, err := conn.Call(ctx, a.hub, wire.Register, conn.Caller{}, wire.Registration{Name: a.Name, Message: request, Code: given, Recover: method == wire.Recover}, nil)
	if err != nil {
		return hub.Account{}, err
	}
	record, err := registration.Finish(a.Name, response.Message)
	if err != nil {
		return hub.Account{}, a.explain(err)
	}
	code := identity.GenerateRecoveryKey()
	proof, err := a.proofOf(code)
	if err != nil {
		return hub.Account{}, err
	}
	password := wire.Password{Name: a.Name, Record: record, Recovery: wire.SecretID(proof), Session: a.asked(), Code: given}
	_, err = conn.Call(ctx, a.hub, method, conn.Caller{}, password,
		conn.Document(wire.AccountSubject(a.Name), &a.proven, func() bool { return a.proven.Password == wire.RecordID(record) }))
	if err != nil {
		return hub.Account{}, err
	}
	return a.finish(ctx, code.Text())
}

// Login proves the password. A wrong one and an unknown name give the same error.
func Login(ctx context.Context, client *hub.Client, url string, options hub.LoginOptions) (hub.Account, error) {
	a, err := begin(ctx, client, url, options)
	if err != nil {
		return hub.Account{}, err
	}
	login, first, err := opaque.StartLogin(a.Password)
	if errors.Is(err, opaque.ErrPassword) {
		err = opaque.ErrDenied // no account has such a password
	}
	if err != nil {
		return hub.Account{}, a.explain(err)
	}
	second, err := conn.Call(ctx, a.hub, wire.StartLogin, conn.Caller{}, wire.Exchange{Name: a.Name, Message: first}, nil)
	if err != nil {
		return hub.Account{}, err
	}
	third, _, err := login.Finish(a.Name, second.Message)
	if err != nil {
		return hub.Account{}, a.explain(err)
	}
	_, err = conn.Call(ctx, a.hub, wire.FinishLogin, conn.Caller{}, wire.Exchange{Name: a.Name, Message: third, Login: second.Login, Session: a.asked()},
		conn.Document(wire.AccountSubject(a.Name), &a.proven, func() bool { return a.proven.Generation > 0 }))
	if err != nil {
		return hub.Account{}, err
	}
	return a.finish(ctx, "")
}

func (a *attempt) explain(err error) error {
	switch {
	case errors.Is(err, opaque.ErrDenied):
		return errkind.New(hub.ErrRefused, "%v", err)
	case errors.Is(err, opaque.ErrMalformed):
		return a.hub.Unverified("%v", err)
	}
	return errkind.New(hub.ErrInvalid, "%v", err)
}
