package hub

import (
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// An access says who may call a method.
type access uint8

const (
	anyone     access = 0
	sessions   access = 1 << iota // any session of an account
	members                       // a session whose device is in the repository's keyring
	agents                        // an agent token for the repository, or a runner's signature
	recovering                    // a member's signature without a credential: see admitByKey
	signing                       // the key must also sign the request
)

const (
	sessionLife   = 30 * 24 * time.Hour
	enrolmentLife = time.Hour
	// An ended token's row stays for a while, so that the audit log shows who still tries it.
	tokenAfterlife = 30 * 24 * time.Hour
)

// A credential is a session or an agent token, under the hash of its secret.
type credential struct {
	Account string         `cbor:"1,keyasint"`
	Key     identity.KeyID `cbor:"2,keyasint,omitzero"`
	Expires identity.Time  `cbor:"3,keyasint"`
	// Generation is that of the account's password when the session began.
	Generation uint64 `cbor:"4,keyasint,omitempty"`
	// Enrols is until when a session can get its Key.
	Enrols identity.Time `cbor:"5,keyasint,omitempty"`

	// Agent and Vault are set only in a token.
	Agent   string      `cbor:"6,keyasint,omitempty"`
	Vault   identity.ID `cbor:"7,keyasint,omitzero"`
	Revoked bool        `cbor:"8,keyasint,omitempty"`
}

func (c *credential) isAgent() bool { return c != nil && c.Agent != "" }

func (c *credential) save(w kv.Writer, id identity.ID) {
	until := c.Expires
	if c.isAgent() {
		until = until.Add(tokenAfterlife)
	}
	storeUntil(w, credentialKey(id), c, until)
}

func (c *call) findCredential(r kv.Reader) (*credential, error) {
	found, err := loadUntil[credential](r, credentialKey(c.bearer), c.now)
	if found == nil && err == nil {
		err = fail(wire.NeedsLogin, "the session or token has expired, or is unknown")
	}
	return found, err
}

func (c *call) authorize() error {
	if c.needs == anyone {
		return nil
	}
	if err := c.DB.View(c.ctx, c.admit); err != nil || c.needs&signing == 0 || c.credential == nil {
		return err
	}
	_, public, err := c.repo.verifier.Member(c.key)
	if err != nil {
		return err
	}
	return c.checkSignature(public)
}

// update runs a write, if the caller is still admitted when its turn comes.
func (c *call) update(write func(kv.Writer) error) error {
	return c.commit(c.ctx, func(w kv.Writer) error {
		if err := c.admit(w); err != nil {
			return err
		}
		return write(w)
	})
}

func (c *call) admit(r kv.Reader) (err error) {
	if c.bearer == (identity.ID{}) {
		return c.admitByKey(r)
	}
	if _, err := r.GetMany([]string{credentialKey(c.bearer), repoKeys(c.Vault).head()}); err != nil {
		return err
	}
	if c.credential, err = c.findCredential(r); err != nil {
		return err
	}
	if c.key = c.credential.Key; c.credential.isAgent() {
		return c.admitAgent(r)
	}
	secret, err := load[password](r, passwordKey(c.credential.Account))
	switch {
	case err != nil:
		return err
	case secret != nil && secret.removed():
		return fail(wire.Refused, "its operator has removed the account %q", c.credential.Account)
	case secret == nil || secret.Generation != c.credential.Generation:
		return fail(wire.NeedsLogin, "the account's password was replaced, which ended this session")
	case c.needs&members == 0:
		return nil
	case c.key == identity.KeyID{}:
		return errNoDevice()
	}
	if err := c.enter(r); err != nil {
		return err
	}
	// Otherwise an agent could outlast its token, by making an account.
	if c.member.Delegated && !c.isRunner() || c.member.Role == vault.RoleRecovery {
		return fail(wire.Refused, "key %s is no person's device, and cannot use a session: an agent needs a token from its owner, which `oxy token create` makes", c.key.Short())
	}
	return nil
}

func errNotLoggedIn() error { return fail(wire.NeedsLogin, "this device is not logged in") }

func errNoDevice() error {
	return fail(wire.NeedsLogin, "this session has no device, and reaches no repository")
}

func (c *call) admitAgent(r kv.Reader) error {
	switch token := c.credential; {
	case token.Revoked:
		return fail(wire.Refused, "the token of agent %q was revoked, or its key was", token.Agent)
	case token.Expires <= c.now:
		return fail(wire.Refused, "the token of agent %q expired at %s: its owner can make another", token.Agent, token.Expires)
	case c.needs&agents == 0:
		return fail(wire.Refused, "an agent token cannot make or manage tokens, repositories, their storage or accounts: %s can", token.Account)
	case token.Vault != c.Vault:
		return fail(wire.Refused, "the token of agent %q is for another repository", token.Agent)
	}
	return c.enter(r)
}

func (c *call) isRunner() bool { return c.member.Delegated && c.member.Role == vault.RoleRunner }

// admitByKey serves a runner and the hub itself, which have no account. It also serves someone who
// has lost their machine, and so their session: a recovery key, the device that
// it has admitted, or a device from a backup. Those can read, and append only
// edits of the keyring, which an owner key signs too.
func (c *call) admitByKey(r kv.Reader) error {
	if c.needs&agents == 0 || c.Signature == nil {
		return errNotLoggedIn()
	}
	if c.key == (identity.KeyID{}) {
		public, err := c.shownKey()
		if err != nil {
			return err
		}
		c.key = public.ID()
	}
	if err := c.enter(r); err != nil || c.isRunner() || c.isReader() {
		return err
	} else if c.needs&recovering == 0 {
		return errNotLoggedIn()
	} else if c.member.Role == vault.RoleRecovery {
		return nil
	}
	if known, err := r.Get(deviceKey(c.key)); err != nil {
		return err
	} else if known == nil || c.member.Delegated {
		return errNotLoggedIn()
	}
	return nil
}

// enter finds the repository. To a key that is no member, it is as if there were none.
func (c *call) enter(r kv.Reader) error {
	c.repo = nil
	repo, err := c.loadRepository(r, c.Vault)
	if err != nil {
		return err
	}
	if repo != nil {
		if c.member, _, err = repo.verifier.Member(c.key); err == nil {
			c.repo = repo
			return nil
		}
	}
	return fail(wire.NotMember, "there is no such repository, or the key is not a member of it")
}

// shownKey returns the public key that comes with a request, if that has signed it.
func (c *call) shownKey() (*identity.PublicKey, error) {
	if c.Signature == nil {
		return nil, c.checkSignature(nil)
	}
	public, err := identity.ParsePublicKey(c.Signature.Key)
	if err != nil {
		return nil, fail(wire.Invalid, "the request's public key does not parse")
	}
	return public, c.checkSignature(public)
}

func (c *call) checkSignature(public *identity.PublicKey) error {
	if c.Signature == nil {
		return fail(wire.Refused, "this needs a device's signature, and a token alone does nothing")
	}
	if c.Signature.Time < c.now.Add(-wire.MaxSkew) || c.Signature.Time > c.now.Add(wire.MaxSkew) {
		return fail(wire.Refused, "the request was not signed within %s of the hub's time, %s: check this machine's clock", wire.MaxSkew, c.now)
	}
	if digest := c.Digest(c.method, c.bearer); public.Verify(wire.SignatureDomain, digest[:], c.Signature.Value) != nil {
		return fail(wire.Refused, "the request's signature is not that of key %s", public.ID().Short())
	}
	return nil
}

// repeated reports whether this very request has been carried out before, and notes that it now is.
func (c *call) repeated(w kv.Writer) (bool, error) {
	key := temporaryKey("request", c.Digest(c.method, c.bearer))
	seen, err := w.Get(key)
	// Twice the skew allows for replicas whose clocks differ.
	storeUntil(w, key, &wire.None{}, c.Signature.Time.Add(2*wire.MaxSkew))
	return seen != nil, err
}
