package hub

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/opaque"
)

const (
	invitationLife = 7 * 24 * time.Hour
	// maxDevices is how many an account lists. The oldest makes room.
	maxDevices = 256
)

// A password is the part of an account that never leaves the hub.
type password struct {
	Generation uint64      `cbor:"1,keyasint"`
	Record     []byte      `cbor:"2,keyasint"`
	Recovery   identity.ID `cbor:"3,keyasint"`
}

// removed reports whether the row only keeps a name taken.
func (p *password) removed() bool { return len(p.Record) == 0 }

func checkName(name string) error {
	if err := wire.CheckAccountName(name); err != nil {
		return fail(wire.Invalid, "%v", err)
	}
	return nil
}

func passwordFailure(err error) error {
	switch {
	case errors.Is(err, opaque.ErrDenied), errors.Is(err, opaque.ErrExpired):
		return fail(wire.Refused, "%v", err)
	case errors.Is(err, opaque.ErrMalformed):
		return fail(wire.Invalid, "%v", err)
	}
	return err
}

func invitationKey(code string) string { return temporaryKey("invitation", wire.SecretID(code)) }

// maySet checks that the caller may make an account, or replace its password.
func (c *call) maySet(r kv.Reader, name, code string, recovering bool) error {
	old, err := load[password](r, passwordKey(name))
	if err != nil {
		return err
	}
	if recovering {
		if given := wire.SecretID(code); old == nil || code == "" || subtle.ConstantTimeCompare(given[:], old.Recovery[:]) != 1 {
			return fail(wire.Refused, "the name or the recovery code is wrong")
		}
		return nil
	}
	switch c.Signup {
	case SignupOpen:
	case SignupInvite:
		if invited, err := loadUntil[wire.None](r, invitationKey(code), c.now); err != nil {
			return err
		} else if invited == nil {
			return fail(wire.Refused, "signing up takes an invitation that is not used or expired: someone with an account makes one with `oxy account invite`")
		}
	default:
		return fail(wire.Refused, "it takes no new accounts")
	}
	if old != nil {
		return fail(wire.Exists, "the name %q is taken", name)
	}
	return nil
}

// register would test a guess at the password of a name that is taken, so it
// asks for the same right as the step that follows it.
func (c *call) register(in wire.Registration) (out wire.Exchange, err error) {
	if err := checkName(in.Name); err != nil {
		return out, err
	}
	if err := c.limitPasswords(); err != nil {
		return out, err
	}
	err = c.DB.Update(c.ctx, func(w kv.Writer) error {
		if err := c.maySet(w, in.Name, in.Code, in.Recover); err != nil || in.Recover {
			return err
		}
		return c.countGuess(w, in.Name) // the name may have a password one day
	})
	if err != nil {
		return out, err
	}
	out.Message, err = c.passwords.Register(in.Name, in.Message)
	return out, passwordFailure(err)
}

func (c *call) signup(in wire.Password) (wire.Document, error) { return c.setPassword(in, false) }

func (c *call) recoverAccount(in wire.Password) (wire.Document, error) {
	return c.setPassword(in, true)
}

func (c *call) setPassword(in wire.Password, recovering bool) (wire.Document, error) {
	if err := errors.Join(checkName(in.Name), c.limitPasswords(), passwordFailure(opaque.CheckRecord(in.Record))); err != nil {
		return nil, err
	}
	subject := wire.AccountSubject(in.Name)
	err := c.commit(c.ctx, func(w kv.Writer) error {
		if old, err := load[password](w, passwordKey(in.Name)); err != nil {
			return err
		} else if old != nil && old.Recovery == in.Recovery && bytes.Equal(old.Record, in.Record) {
			return nil // the request is a repeat
		}
		if err := c.maySet(w, in.Name, in.Code, recovering); err != nil {
			return err
		}
		account, err := loadDocument[wire.Account](w, subject)
		if err == nil {
			err = c.occupy(w, rowBytes, c.overdraft(false))
		}
		if err != nil {
			return err
		}
		// Each session and login belongs to one generation, so this ends them all.
		account.Generation, account.Password = account.Generation+1, wire.RecordID(in.Record)
		store(w, passwordKey(in.Name), &password{account.Generation, in.Record, in.Recovery})
		w.Delete(invitationKey(in.Code))
		c.forgetGuesses(w, in.Name)
		return errors.Join(c.beginSession(w, in.Name, account.Generation, in.Session), storeDocument(c, w, subject, account))
	})
	if err != nil {
		return nil, err
	}
	return c.proveDocument(subject)
}

func (c *call) beginSession(w kv.Writer, name string, generation uint64, asked wire.Session) error {
	if taken, err := w.Get(credentialKey(asked.ID)); err != nil {
		return err
	} else if taken != nil || asked.ID == (identity.ID{}) {
		return fail(wire.Invalid, "a session needs a new secret")
	}
	session := &credential{Account: name, Generation: generation, Expires: c.now.Add(sessionLife)}
	if asked.Native {
		session.Enrols = c.now.Add(enrolmentLife)
	}
	session.save(w, asked.ID)
	return nil
}

// A login is one that is under way, or has just given a session.
type login struct {
	State   []byte      `cbor:"1,keyasint"`
	Session identity.ID `cbor:"2,keyasint,omitzero"`
}

func (c *call) startLogin(in wire.Exchange) (out wire.Exchange, err error) {
	if err := errors.Join(checkName(in.Name), c.limitPasswords()); err != nil {
		return out, err
	}
	var record []byte // without one, the answer is made from a fake
	err = c.DB.View(c.ctx, func(r kv.Reader) error {
		secret, err := load[password](r, passwordKey(in.Name))
		if secret != nil && !secret.removed() {
			record = secret.Record
		}
		return err
	})
	if err != nil {
		return out, err
	}
	var begun login
	if out.Message, begun.State, err = c.passwords.StartLogin(in.Name, record, in.Message); err != nil {
		return out, passwordFailure(err)
	}
	rand.Read(out.Login[:])
	// The answer tells the client whether its guess is right, so it is counted now.
	return out, c.DB.Update(c.ctx, func(w kv.Writer) error {
		storeUntil(w, temporaryKey("login", out.Login), &begun, c.now.Add(opaque.LoginWindow))
		return c.countGuess(w, in.Name)
	})
}

func (c *call) finishLogin(in wire.Exchange) (wire.Document, error) {
	if err := errors.Join(checkName(in.Name), c.limitPasswords()); err != nil {
		return nil, err
	}
	key := temporaryKey("login", in.Login)
	err := c.DB.Update(c.ctx, func(w kv.Writer) error {
		begun, loginErr := loadUntil[login](w, key, c.now)
		secret, err := load[password](w, passwordKey(in.Name))
		if err := errors.Join(loginErr, err); err != nil {
			return err
		} else if begun == nil || begun.Session != (identity.ID{}) && begun.Session != in.Session.ID {
			return passwordFailure(opaque.ErrExpired)
		} else if secret == nil || secret.removed() {
			secret = new(password)
		}
		if _, err := c.passwords.FinishLogin(in.Name, secret.Record, begun.State, in.Message); err != nil || begun.Session != (identity.ID{}) {
			return passwordFailure(err)
		}
		begun.Session = in.Session.ID
		storeUntil(w, key, begun, c.now.Add(opaque.LoginWindow))
		c.forgetGuesses(w, in.Name)
		return c.beginSession(w, in.Name, secret.Generation, in.Session)
	})
	if err != nil {
		return nil, err
	}
	return c.proveDocument(wire.AccountSubject(in.Name))
}

// enrol gives a session its one device, soon after the password was proved.
func (c *call) enrol(wire.None) (wire.Document, error) {
	public, err := c.shownKey()
	if err != nil {
		return nil, err
	}
	subject := wire.AccountSubject(c.credential.Account)
	err = c.update(func(w kv.Writer) error {
		session, key := c.credential, public.ID()
		if session.Key == key {
			return nil
		} else if session.Key != (identity.KeyID{}) || session.Enrols <= c.now {
			return fail(wire.NeedsLogin, "enrolling a device takes a fresh proof of the password")
		}
		session.Key, session.Enrols = key, 0
		session.save(w, c.bearer)
		w.Put(deviceKey(key), []byte{})
		account, err := loadDocument[wire.Account](w, subject)
		if err != nil || slices.Contains(account.Devices, key) {
			return err
		}
		if err := c.occupy(w, rowBytes, c.overdraft(false)); err != nil {
			return err
		}
		account.Devices = append(account.Devices[max(0, len(account.Devices)-maxDevices+1):], key)
		return storeDocument(c, w, subject, account)
	})
	if err != nil {
		return nil, err
	}
	return c.proveDocument(subject)
}

func (c *call) showAccount(wire.None) (wire.Document, error) {
	return c.proveDocument(wire.AccountSubject(c.credential.Account))
}

func (c *call) logout(none wire.None) (wire.None, error) {
	return none, c.update(func(w kv.Writer) error {
		w.Delete(credentialKey(c.bearer))
		return nil
	})
}

func (c *call) invite(code identity.ID) (none wire.None, _ error) {
	switch {
	case c.Signup == SignupClosed:
		return none, fail(wire.Refused, "it takes no new accounts")
	case code == identity.ID{}:
		return none, fail(wire.Invalid, "an invitation needs a code")
	}
	if err := c.limitPasswords(); err != nil {
		return none, err
	}
	return none, c.update(func(w kv.Writer) error {
		storeUntil(w, temporaryKey("invitation", code), &none, c.now.Add(invitationLife))
		return nil
	})
}

// FirstInvitation returns a code for the operator if sign-up takes one and there
// is no account, and otherwise "".
func (s *Server) FirstInvitation(ctx context.Context) (code string, err error) {
	if s.Signup != SignupInvite {
		return "", nil
	}
	err = s.DB.Update(ctx, func(w kv.Writer) error {
		errLive := errors.New("there is an account")
		err := eachRow(w, passwordPrefix, func(name string) error {
			if secret, err := load[password](w, passwordKey(name)); err != nil || secret.removed() {
				return err
			}
			return errLive
		})
		if errors.Is(err, errLive) {
			return nil
		} else if err == nil {
			code = rand.Text()
			storeUntil(w, invitationKey(code), &wire.None{}, identity.At(s.Now()).Add(invitationLife))
		}
		return err
	})
	return code, err
}
