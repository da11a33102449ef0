package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

const (
	defaultTokenLife = 30 * 24 * time.Hour
	maxTokenLife     = 365 * 24 * time.Hour
	// minIDPrefix keeps a short name from being taken for the start of an ID.
	minIDPrefix = 6
)

// CreateTokenOptions describe an agent's token.
type CreateTokenOptions struct {
	// Expires is how long it lasts, up to a year. It never outlasts the key's grant,
	// and that is the default. For a grant without an end, the default is 30 days.
	Expires time.Duration
}

// A CreateTokenResult is a new token, with its secret.
type CreateTokenResult struct {
	hub.Token
	// Kept says that it lies beside the agent's key, where the agent's workspace finds it.
	Kept bool `json:"kept"`
}

// onHub runs fn on the vault's store, as the workspace's key or the device sees it.
func onHub[T any](ctx context.Context, v *Vault, fn func(*hub.Store) (T, error)) (result T, err error) {
	storage, err := replica.StoreAt(ctx, v.core, v.address)
	if err != nil {
		return result, err
	}
	hosted, ok := storage.(*hub.Store)
	if !ok {
		return result, errkind.New(ErrInvalid, "only a hub has tokens and an audit log, and %s is none: in a directory, the keyring alone says who takes part", v.address.Location)
	}
	load := func() (vault.Key, error) { return replica.DeviceKey(v.keys) }
	if v.ws != nil {
		load = func() (vault.Key, error) { return replica.MemberKey(v.ws.space) }
	}
	key, err := load()
	if err == nil {
		result, err = fn(hosted.For(key))
	}
	return result, replica.VaultError(err)
}

// CreateToken lets an agent use a hub on its owner's behalf: to fetch, push its
// own bookmarks, propose and comment. The agent is one on this machine, whose
// key is admitted to the vault if need be, or else the label or key of a member.
func (v *Vault) CreateToken(ctx context.Context, agent string, options CreateTokenOptions) (CreateTokenResult, error) {
	if options.Expires < 0 || options.Expires > maxTokenLife {
		return CreateTokenResult{}, errkind.New(ErrInvalid, "a token must expire, within a year")
	}
	return onHub(ctx, v, func(store *hub.Store) (CreateTokenResult, error) {
		// An agent is refused here, by the hub, which notes it. So is a missing login, before any key is admitted.
		if err := store.CheckCreateToken(ctx); err != nil {
			return CreateTokenResult{}, err
		}
		grant, err := v.admitForToken(ctx, agent)
		if err != nil {
			return CreateTokenResult{}, err
		}
		now, life := identity.At(v.core.Clock()), cmp.Or(options.Expires, maxTokenLife)
		if grant.Expires == 0 {
			grant.Expires = now.Add(cmp.Or(options.Expires, defaultTokenLife))
		}
		grant.Expires = min(grant.Expires, now.Add(life))
		token, err := store.CreateToken(ctx, grant)
		return CreateTokenResult{token, grant.Keep}, err
	})
}

// admitForToken describes an agent's token, with its grant's expiry.
func (v *Vault) admitForToken(ctx context.Context, agent string) (grant hub.TokenOptions, _ error) {
	local, localErr := v.namedAgentKey(ctx, agent)
	if localErr == nil {
		grant = hub.TokenOptions{Agent: agent, Key: local.Public().ID(), Keep: true}
		if _, err := v.AddAgent(ctx, agent, AddAgentOptions{}); err != nil && !errors.Is(err, ErrExists) {
			return grant, err
		}
	}
	return visit(ctx, v, nil, func(a *access) (hub.TokenOptions, error) {
		me, err := a.open.Member()
		if err != nil {
			return grant, err
		}
		if localErr != nil {
			named := slices.DeleteFunc(a.open.Keyring().Members, func(m vault.Member) bool {
				return !m.Delegated || m.Person != me.Person || m.Label != agent && !hasIDPrefix(m.Key.String(), agent)
			})
			switch {
			case len(named) > 1:
				return grant, errkind.New(ErrInvalid, "%q names several of your keys in the vault: give one's ID, from `oxy vault status`", agent)
			case len(named) == 0 && (errors.Is(localErr, ErrNotFound) || v.ws == nil):
				return grant, errkind.New(ErrNotFound, "you have no agent %q, here or in the vault: `oxy agent start` makes one, and `oxy vault device add --role agent` admits one from elsewhere", agent)
			case len(named) == 0:
				return grant, localErr
			}
			if grant.Key, grant.Agent = named[0].Key, named[0].Label; identity.CheckAgentName(grant.Agent) != nil {
				grant.Agent = grant.Key.Short()
			}
		}
		if a.ledger == nil {
			return grant, nil
		}
		// The repository's own identities may be ahead of the ledger's.
		roles, err := work.Query(ctx, a.ledger.Space, func(k *work.Attempt) ([]identity.Member, error) { return k.Roles(grant.Key) })
		if i := slices.IndexFunc(roles, func(m identity.Member) bool { return m.Person == me.Person }); i >= 0 {
			if grant.Expires = roles[i].Expires; !roles[i].Live(identity.At(v.core.Clock())) {
				return grant, errkind.New(ErrRefused, "the grant of agent %q has ended: `oxy identity delegate add %s` renews it", agent, grant.Key.Short())
			}
		}
		return grant, err
	})
}

func hasIDPrefix(id, text string) bool {
	return len(text) >= minIDPrefix && strings.HasPrefix(id, strings.ToLower(text))
}

// Tokens lists the repository's tokens on its hub, oldest first.
func (v *Vault) Tokens(ctx context.Context) ([]hub.Token, error) {
	return onHub(ctx, v, func(store *hub.Store) ([]hub.Token, error) { return store.Tokens(ctx) })
}

// RevokeTokensOptions adjust [Vault.RevokeTokens]. There are none yet.
type RevokeTokensOptions struct{}

// A RevokeTokensResult says which tokens have ended.
type RevokeTokensResult struct {
	// Tokens has at least one.
	Tokens []hub.Token `json:"tokens"`
}

// RevokeTokens ends the token with an ID, or all those of an agent's name or key.
// The key stays in the vault.
func (v *Vault) RevokeTokens(ctx context.Context, name string, _ RevokeTokensOptions) (result RevokeTokensResult, err error) {
	result.Tokens, err = onHub(ctx, v, func(store *hub.Store) ([]hub.Token, error) {
		tokens, err := store.Tokens(ctx)
		if err != nil {
			return nil, err
		}
		tokens = slices.DeleteFunc(tokens, func(t hub.Token) bool {
			return t.Agent != name && !hasIDPrefix(t.ID.String(), name) && !hasIDPrefix(t.Key.String(), name)
		})
		if live := slices.DeleteFunc(slices.Clone(tokens), func(t hub.Token) bool { return !t.Live }); len(live) > 0 {
			tokens = live
		}
		if len(tokens) == 0 {
			return nil, errkind.New(ErrNotFound, "no token has that ID, agent or key: `oxy token list` shows them")
		} else if slices.ContainsFunc(tokens, func(t hub.Token) bool { return t.Person != tokens[0].Person }) {
			return nil, errkind.New(ErrInvalid, "several people have an agent %q: give a key or a token's ID, from `oxy token list`", name)
		}
		for i, t := range tokens {
			if tokens[i], err = store.RevokeToken(ctx, t.ID); err != nil {
				return nil, err
			}
		}
		return tokens, nil
	})
	return result, err
}

// Audit returns the hub's record of what was done to the repository, and refused, newest first.
func (v *Vault) Audit(ctx context.Context, options hub.AuditOptions) ([]hub.AuditEntry, error) {
	return onHub(ctx, v, func(store *hub.Store) ([]hub.AuditEntry, error) { return store.Audit(ctx, options) })
}
