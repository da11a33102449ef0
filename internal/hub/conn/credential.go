package conn

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const (
	// An agent token begins with its name and its version.
	agentName   = "oxy_agent_"
	agentPrefix = agentName + "1_"
	secretText  = 26 // the length of rand.Text
)

// A Session is a login, as its client keeps it.
type Session struct {
	Version uint   `cbor:"0,keyasint"`
	Account string `cbor:"1,keyasint"`
	Secret  string `cbor:"2,keyasint"`
	// Device is zero until one is enrolled.
	Device identity.KeyID `cbor:"3,keyasint,omitzero"`
}

// NewSession returns one that the hub is yet to accept.
func NewSession(account string) *Session {
	return &Session{Version: wire.Version, Account: account, Secret: "oxy_session_" + rand.Text()}
}

// Session returns the stored one, or nil.
func (c *Conn) Session() (*Session, error) {
	data, err := c.read(sessionFile)
	if data == nil {
		return nil, err
	}
	s := new(Session)
	if err := signed.Decode("the session", data, wire.Overhead, s); codec.IsNewer(err) {
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.dir, sessionFile), err)
	} else if err != nil {
		return nil, errkind.New(ErrNeedsLogin, "%s is damaged, so log in again: %v", filepath.Join(c.dir, sessionFile), err)
	}
	return s, nil
}

// SaveSession replaces the stored one. Nil removes it.
func (c *Conn) SaveSession(s *Session) error {
	if s == nil {
		return c.write(sessionFile, nil)
	}
	return c.write(sessionFile, encode(*s))
}

// Enrol binds a new session to a device, and stores it.
func (c *Conn) Enrol(ctx context.Context, s *Session, device identity.Signer) (account wire.Account, err error) {
	key := device.Public().ID()
	_, err = Call(ctx, c, wire.Enrol, Caller{Token: s.Secret, Key: device, Sign: true, ShowKey: true}, wire.None{},
		Document(wire.AccountSubject(s.Account), &account, func() bool { return slices.Contains(account.Devices, key) }))
	if err != nil {
		return account, err
	}
	s.Device = key
	return account, c.SaveSession(s)
}

// NeedsLogin is the error for a call that cannot do without a session.
func (c *Conn) NeedsLogin() error {
	return c.failure(&wire.Response{Code: wire.NeedsLogin, Message: "this device is not logged in"})
}

// Caller returns how a key asks about a repository: with an agent token, with
// its own session, or else, as during a recovery, by its signature alone.
func (c *Conn) Caller(ctx context.Context, key identity.Signer, vault identity.ID) (by Caller, err error) {
	by = Caller{Vault: vault, Key: key}
	if by.Token, err = c.agentToken(ctx, key.Public().ID(), vault); by.Token != "" || err != nil {
		return by, err
	}
	s, err := c.Session()
	if err != nil {
		return by, err
	}
	if s != nil && s.Device == (identity.KeyID{}) && c.isDevice(key) {
		if _, err := c.Enrol(ctx, s, key); err != nil {
			return by, err
		}
	}
	if s != nil && s.Device == key.Public().ID() {
		by.Token = s.Secret
	} else {
		by.Sign, by.ShowKey = true, true
	}
	return by, nil
}

func (c *Conn) isDevice(key identity.Signer) bool {
	device, err := c.client.Home.Device()
	return err == nil && device.Public().ID() == key.Public().ID()
}

// mark begins each agent token of a hub and a key, so that it is sent to no other hub, and for no other key.
func mark(hub identity.ID, key identity.KeyID) (forHub, forKey string) {
	forHub = agentPrefix + hub.Short() + "_"
	return forHub, forHub + key.Short() + "_"
}

// NewAgentToken returns one that the hub is yet to accept.
func (c *Conn) NewAgentToken(ctx context.Context, key identity.KeyID) (string, error) {
	hub, err := c.hub(ctx)
	if err != nil {
		return "", err
	}
	_, prefix := mark(hub.id, key)
	return prefix + rand.Text(), nil
}

func tokenFile(vault identity.ID) string { return fmt.Sprintf("token-%s", vault) }

func (c *Conn) agentToken(ctx context.Context, key identity.KeyID, vault identity.ID) (string, error) {
	token := strings.TrimSpace(c.client.Token)
	if token == "" && c.agent {
		data, err := c.read(tokenFile(vault))
		if token = string(data); data == nil && err == nil {
			err = errkind.New(ErrNeedsLogin, "this agent has no token for %s: its owner can push for it, or give it one with `oxy token create AGENT`", c.Origin)
		}
		if err != nil {
			return "", err
		}
	}
	if token == "" {
		return "", nil
	}
	var version uint
	if _, err := fmt.Sscanf(token, agentName+"%3d_", &version); err == nil && version > 1 {
		return "", &codec.VersionError{What: "the agent token", Found: version, Known: 1}
	}
	hub, err := c.hub(ctx)
	if err != nil {
		return "", err
	}
	forHub, forKey := mark(hub.id, key)
	switch odd := func(r rune) bool { return r <= ' ' || r > '~' }; {
	case !strings.HasPrefix(token, agentPrefix) || len(token) != len(forKey)+secretText || strings.ContainsFunc(token, odd):
		return "", errkind.New(ErrNeedsLogin, "the agent token (OXY_TOKEN) is damaged or cut short: it begins with %s, and has %d characters", agentPrefix, len(forKey)+secretText)
	case !strings.HasPrefix(token, forHub):
		return "", errkind.New(ErrNeedsLogin, "the agent token (OXY_TOKEN) is for another hub than %s, and was not sent", c.Origin)
	case !strings.HasPrefix(token, forKey):
		return "", errkind.New(ErrNeedsLogin, "the agent token (OXY_TOKEN) is bound to another key than the one in use here, %s: use it in its agent's workspace", key.Short())
	}
	return token, nil
}

// HasAgentToken reports whether the client was given one.
func (c *Conn) HasAgentToken() bool { return strings.TrimSpace(c.client.Token) != "" }

// KeepToken stores a token beside its agent's key, with the hub's keys as its owner has pinned them.
func (c *Conn) KeepToken(ctx context.Context, key identity.KeyID, vault identity.ID, token string) error {
	hub, err := c.hub(ctx)
	if err != nil {
		return err
	}
	agent := c.forAgent(key)
	if err := agent.write(trustFile, []byte(hub.String())); err != nil {
		return err
	}
	return agent.write(tokenFile(vault), []byte(token))
}
