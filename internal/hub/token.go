package hub

import (
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	maxTokenLife = 366 * 24 * time.Hour
	// maxTokens bounds a repository's list. The oldest that have ended make room.
	maxTokens = 4096
)

func (c *call) listTokens(wire.None) (wire.Document, error) {
	return c.proveDocument(wire.TokensSubject(c.Vault))
}

func (c *call) createToken(in wire.Grant) (wire.Document, error) {
	if in == (wire.Grant{}) {
		if err := c.checkMakesTokens(); err != nil {
			return nil, err
		}
		return c.listTokens(wire.None{})
	}
	if err := identity.CheckAgentName(in.Agent); err != nil {
		return nil, fail(wire.Invalid, "%.300v", err)
	}
	if in.Expires <= c.now || in.Expires > c.now.Add(maxTokenLife) {
		return nil, fail(wire.Invalid, "a token must expire, within a year")
	}
	c.object = in.Agent
	err := c.update(func(w kv.Writer) error {
		if repeated, err := c.repeated(w); repeated || err != nil {
			return err
		}
		if err := c.checkMakesTokens(); err != nil {
			return err
		}
		if agent, _, err := c.repo.verifier.Member(in.Key); err != nil || !agent.Delegated || agent.Role != vault.RoleAgent || agent.Person != c.member.Person {
			return fail(wire.Refused, "key %s is not in the keyring as an agent of yours", in.Key.Short())
		}
		if taken, err := w.Get(credentialKey(in.ID)); err != nil {
			return err
		} else if taken != nil || in.ID == (identity.ID{}) {
			return fail(wire.Exists, "a token needs a new secret")
		}
		return c.addToken(w, wire.Token{Grant: in, Account: c.credential.Account, Device: c.key, Person: c.member.Person})
	})
	if err != nil {
		return nil, err
	}
	return c.listTokens(wire.None{})
}

func (c *call) checkMakesTokens() error {
	if !c.member.Role.Allows(vault.KindSettings) {
		return fail(wire.Refused, "only a writer or an admin makes tokens, and key %s has the role %s", c.key.Short(), c.member.Role)
	}
	return nil
}

func (c *call) addToken(w kv.Writer, token wire.Token) error {
	tokens, err := loadDocument[wire.Tokens](w, wire.TokensSubject(c.Vault))
	if err != nil {
		return err
	}
	if len(tokens) >= maxTokens {
		ended := slices.IndexFunc(tokens, func(t wire.Token) bool { return t.Revoked != 0 || t.Expires <= c.now })
		if ended < 0 {
			return fail(wire.Refused, "a repository has at most %d live tokens: revoke some", maxTokens)
		}
		tokens = slices.Delete(tokens, ended, ended+1)
	}
	c.credentialOf(token).save(w, token.ID)
	if err := storeDocument(c, w, wire.TokensSubject(c.Vault), append(tokens, token)); err != nil {
		return err
	}
	return c.record(w, c.repo, "")
}

func (c *call) credentialOf(t wire.Token) *credential {
	return &credential{Account: t.Account, Key: t.Key, Expires: t.Expires, Agent: t.Agent, Vault: c.Vault, Revoked: t.Revoked != 0}
}

func (c *call) revokeToken(id identity.ID) (wire.Document, error) {
	err := c.update(func(w kv.Writer) error {
		tokens, err := loadDocument[wire.Tokens](w, wire.TokensSubject(c.Vault))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(tokens, func(t wire.Token) bool { return t.ID == id })
		if i < 0 {
			return fail(wire.Invalid, "the repository has no token %s", id.Short())
		}
		if c.object = tokens[i].Agent; tokens[i].Person != c.member.Person && c.member.Role != vault.RoleAdmin {
			return fail(wire.Refused, "only an admin revokes another person's token")
		} else if tokens[i].Revoked != 0 {
			return nil
		}
		if err := c.endTokens(w, func(t wire.Token) bool { return t.ID == id }); err != nil {
			return err
		}
		return c.record(w, c.repo, "")
	})
	if err != nil {
		return nil, err
	}
	return c.listTokens(wire.None{})
}

func (c *call) endTokens(w kv.Writer, ends func(wire.Token) bool) error {
	tokens, err := loadDocument[wire.Tokens](w, wire.TokensSubject(c.Vault))
	changed := false
	for i, t := range tokens {
		if t.Revoked == 0 && ends(t) {
			tokens[i].Revoked, changed = c.now, true
			c.credentialOf(tokens[i]).save(w, t.ID)
		}
	}
	if !changed || err != nil {
		return err
	}
	return storeDocument(c, w, wire.TokensSubject(c.Vault), tokens)
}
