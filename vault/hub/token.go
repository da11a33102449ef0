package hub

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
)

// A Token lets an agent's key use one repository on its owner's behalf.
type Token struct {
	// ID names the token, and is no secret.
	ID identity.ID `json:"id"`
	// Agent names it in the audit log.
	Agent string `json:"agent"`
	// Key is the agent's.
	Key identity.KeyID `json:"key"`
	// Account is the one that made it.
	Account string `json:"account"`
	// Person is whom the key acts for.
	Person identity.KeyID `json:"person"`
	// Expires is when it ends.
	Expires identity.Time `json:"expires"`
	// Revoked is when it was revoked, or when its key or the device that made it left the keyring.
	Revoked identity.Time `json:"revoked"`
	// Live says that it is neither revoked nor expired.
	Live bool `json:"live"`
	// Secret is what the agent presents. It is given only when the token is made.
	Secret string `json:"token,omitempty"`
}

// TokenOptions describe a new token.
type TokenOptions struct {
	// Agent names it in the audit log.
	Agent string
	// Key must be in the keyring, as an agent of the caller's person.
	Key identity.KeyID
	// Expires is at most a year away.
	Expires identity.Time
	// Keep stores it beside the key in Home, where that key's stores find it.
	Keep bool
}

// CreateToken makes a token. That takes a writer's device.
func (s *Store) CreateToken(ctx context.Context, options TokenOptions) (Token, error) {
	secret, err := s.hub.NewAgentToken(ctx, options.Key)
	if err != nil {
		return Token{}, err
	}
	grant := wire.Grant{ID: wire.SecretID(secret), Key: options.Key, Agent: options.Agent, Expires: options.Expires}
	token, err := changeToken(ctx, s, wire.CreateToken, grant, func(t wire.Token) bool { return t.Grant == grant })
	if err != nil {
		return Token{}, err
	}
	if token.Secret = secret; options.Keep {
		err = s.hub.KeepToken(ctx, options.Key, *s.id.Load(), secret)
	}
	return token, err
}

// CheckCreateToken asks the hub whether this key may make tokens. A refusal goes into the audit log.
func (s *Store) CheckCreateToken(ctx context.Context) error {
	_, err := tokensAfter(ctx, s, wire.CreateToken, signed, wire.Grant{}, nil)
	return err
}

// RevokeTokens ends all the live tokens of a key.
func (s *Store) RevokeTokens(ctx context.Context, key identity.KeyID) error {
	tokens, err := s.Tokens(ctx)
	for _, t := range tokens {
		if t.Key == key && t.Live && err == nil {
			_, err = s.RevokeToken(ctx, t.ID)
		}
	}
	return err
}

// RevokeToken ends a token. That takes a device of its person, or of an admin.
func (s *Store) RevokeToken(ctx context.Context, id identity.ID) (Token, error) {
	return changeToken(ctx, s, wire.RevokeToken, id, func(t wire.Token) bool { return t.ID == id && t.Revoked != 0 })
}

// changeToken returns the token that shows the change in the proven list.
func changeToken[In any](ctx context.Context, s *Store, method wire.Method[In, wire.Document], in In, shows func(wire.Token) bool) (Token, error) {
	all, err := tokensAfter(ctx, s, method, signed, in, shows)
	if err != nil {
		return Token{}, err
	}
	return s.describe(all[slices.IndexFunc(all, shows)]), nil
}

// tokensAfter returns the proven list, in which shows, unless it is nil, must find a token.
func tokensAfter[In any](ctx context.Context, s *Store, method wire.Method[In, wire.Document], sign signing, in In, shows func(wire.Token) bool) (all wire.Tokens, _ error) {
	by, err := s.member(ctx, sign)
	if err != nil {
		return nil, err
	}
	agrees := func() bool { return shows == nil || slices.ContainsFunc(all, shows) }
	_, err = conn.Call(ctx, s.hub, method, by, in, conn.Document(wire.TokensSubject(by.Vault), &all, agrees))
	return all, err
}

// Tokens lists the repository's tokens, oldest first. One that has ended may be left out.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	all, err := tokensAfter(ctx, s, wire.ListTokens, unsigned, wire.None{}, nil)
	if err != nil {
		return nil, err
	}
	tokens := make([]Token, len(all))
	for i, t := range all {
		tokens[i] = s.describe(t)
	}
	return tokens, nil
}

func (s *Store) describe(t wire.Token) Token {
	return Token{
		ID: t.ID, Agent: t.Agent, Key: t.Key, Account: t.Account, Person: t.Person, Expires: t.Expires, Revoked: t.Revoked,
		Live: t.Revoked == 0 && identity.At(conn.Of(s.client).Now()) < t.Expires,
	}
}
