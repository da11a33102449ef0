package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// RegisterRoleOptions describe a role's next session.
type RegisterRoleOptions struct {
	// Agent names the agent whose key the session has. In an agent's workspace it
	// is that agent. Otherwise the default is a new key, which is kept in Home.
	Agent string
	// Label names the session. The default is the agent's name, or the device's label.
	Label string
	// Replaces is the ID, or a prefix, of the session to replace. The default is the
	// latest that this repository had fetched, so nobody replaces one that they have not seen.
	Replaces string
}

// A RoleResult is a session after some record about it was signed.
type RoleResult struct {
	role.Session
	// Record is set if the signer is an agent that is no member of the vault. It
	// has no effect until a member passes it to [Vault.RelayRole].
	Record *role.Record `json:"record,omitempty"`
}

// roles returns the register after a fetch or, for an agent that is no member and so cannot, as last fetched.
func (v *Vault) roles(ctx context.Context) (role.View, error) {
	if view, outside, err := v.outsideRoles(ctx); outside || err != nil {
		return view, err
	}
	return withRoles(ctx, v, func(_ *access, c role.Client) (role.View, error) { return c.Fetch(ctx) })
}

// outsideRoles reports whether this is an agent that is no member, and gives it the register as last fetched.
func (v *Vault) outsideRoles(ctx context.Context) (view role.View, outside bool, err error) {
	if !v.inAgent() {
		return view, false, nil
	}
	key, err := v.ws.space.AgentKey()
	if err == nil {
		view, err = v.fetchedRoles(ctx)
	}
	if err != nil {
		return view, false, err
	}
	_, member := view.Keyring.Member(key.Public().ID())
	return view, !member, nil
}

// sessionKey loads a session's key. In an agent's workspace, only the agent's is tried.
func (v *Vault) sessionKey(s role.Session) (vault.Key, error) {
	if v.inAgent() {
		return vaultKey(v.ws.space.AgentKey())
	}
	key, err := vaultKey(v.keys.AgentKey(s.Key)())
	if errors.Is(err, identity.ErrNoKey) {
		err = errkind.New(ErrRefused, "the key of session %s (%s) of %s is not here: run this where that session was registered", s.ID.Short(), s.Label, s.Role)
	}
	return key, err
}

// RegisterRole makes a session the holder of a role, and closes the window of the
// one before. If another was registered meanwhile, the error is also a *role.LostError.
func (v *Vault) RegisterRole(ctx context.Context, name string, options RegisterRoleOptions) (result RoleResult, err error) {
	defer func() { err = roleError(err) }()
	if name, err = role.ParseName(name); err != nil {
		return result, err
	}
	var seen role.View
	if v.ws != nil && options.Replaces == "" {
		seen, err = v.fetchedRoles(ctx)
	}
	if err == nil && seen.Head.Event == 0 {
		seen, err = v.roles(ctx)
	}
	if err != nil {
		return result, err
	}
	r := role.Registration{Label: cmp.Or(options.Label, options.Agent), Replaces: seen.Latest(name).ID}
	if options.Replaces != "" {
		replaced, err := findSession(seen, name, options.Replaces)
		if err != nil {
			return result, err
		}
		r.Replaces = replaced.ID
	}
	forget := func() {}
	switch {
	case options.Agent != "":
		r.Key, err = v.namedAgentKey(ctx, options.Agent)
	case v.inAgent():
		r.Label = cmp.Or(r.Label, v.ws.space.Name)
		r.Key, err = vaultKey(v.ws.space.AgentKey())
	default:
		fresh := identity.GenerateKey()
		r.Key = fresh
		forget, err = v.keys.Keep(fresh)
	}
	if err != nil {
		return result, err
	}
	if view, outside, err := v.outsideRoles(ctx); err != nil {
		return result, err
	} else if outside {
		if result.Record, err = view.SignRegistration(name, r); err == nil {
			result.Session = role.Session{ID: result.Record.ID(), Role: name, Key: r.Key.Public().ID(), Label: r.Label, Replaces: r.Replaces}
		}
		return result, err
	}
	result.Session, err = withRoles(ctx, v, func(a *access, c role.Client) (role.Session, error) {
		me, _ := a.open.Member()
		r.Label = cmp.Or(r.Label, me.Label, name)
		return c.Register(ctx, name, r)
	})
	// After any other failure, the event may be in the ledger all the same.
	if errors.Is(err, ErrRefused) || errors.Is(err, ErrInvalid) {
		forget()
	}
	return result, err
}

func findSession(view role.View, name, prefix string) (role.Session, error) {
	found := slices.DeleteFunc(view.History(name), func(s role.Session) bool { return !hasPrefix(identity.KeyID(s.ID), prefix) && s.Label != prefix })
	switch len(found) {
	case 0:
		return role.Session{}, errkind.New(ErrNotFound, "the role %q has no session %q: `oxy role who` lists them", name, prefix)
	case 1:
		return found[0], nil
	}
	return role.Session{}, errkind.New(ErrInvalid, "%q names %d sessions of %s: give the ID of one, as `oxy role who` shows it", prefix, len(found), name)
}

// RelayRoleOptions adjust [Vault.RelayRole]. There are none yet.
type RelayRoleOptions struct{}

// RelayRole appends a record that a session has signed. If policy asks for this
// person's consent to a registration, their key gives it.
func (v *Vault) RelayRole(ctx context.Context, text string, _ RelayRoleOptions) (role.Session, error) {
	record, err := role.ParseRecord(text)
	if err != nil {
		return role.Session{}, roleError(err)
	}
	return withRoles(ctx, v, func(_ *access, c role.Client) (role.Session, error) { return c.Relay(ctx, record) })
}

// ChallengeRoleOptions adjust [Vault.ChallengeRole]. There are none yet.
type ChallengeRoleOptions struct{}

// ChallengeRole asks a role's holder to show that it has its encryption key.
func (v *Vault) ChallengeRole(ctx context.Context, name string, _ ChallengeRoleOptions) (role.Session, error) {
	return withRoles(ctx, v, func(_ *access, c role.Client) (role.Session, error) { return c.Challenge(ctx, name) })
}

// AnswerRoleOptions adjust [Vault.AnswerRole]. There are none yet.
type AnswerRoleOptions struct{}

// AnswerRole answers a challenge to a role's holder, whose key must be here.
func (v *Vault) AnswerRole(ctx context.Context, name string, _ AnswerRoleOptions) (RoleResult, error) {
	return v.asHolder(ctx, name,
		func(view role.View, key vault.Key) (*role.Record, error) { return view.SignAnswer(name, key) },
		func(c role.Client, key vault.Key) (role.Session, error) { return c.Answer(ctx, name, key) })
}

// asHolder publishes a record under the key of a role's holder. An agent that is no member only signs it.
func (v *Vault) asHolder(ctx context.Context, name string,
	sign func(role.View, vault.Key) (*role.Record, error), publish func(role.Client, vault.Key) (role.Session, error),
) (result RoleResult, err error) {
	defer func() { err = roleError(err) }()
	holderKey := func(view role.View) (key vault.Key, err error) {
		if result.Session, err = view.Holder(name); err != nil {
			return nil, err
		}
		return v.sessionKey(result.Session)
	}
	if view, outside, err := v.outsideRoles(ctx); err != nil {
		return result, err
	} else if outside {
		key, err := holderKey(view)
		if err == nil {
			result.Record, err = sign(view, key)
		}
		return result, err
	}
	result.Session, err = withRoles(ctx, v, func(_ *access, c role.Client) (role.Session, error) {
		view, err := c.Fetch(ctx)
		if err != nil {
			return role.Session{}, err
		}
		key, err := holderKey(view)
		if err != nil {
			return role.Session{}, err
		}
		return publish(c, key)
	})
	return result, err
}

// RoleOptions ask about the past. With neither, the answer is about now.
type RoleOptions struct {
	// At rests on the clocks of those who registered and retired the sessions.
	At time.Time
	// Event rests on the ledger alone: it asks who held the role just after that event.
	Event uint64
}

// A RoleStatus is a name that outlives its sessions.
type RoleStatus struct {
	// Role is its name.
	Role string `json:"role"`
	// Holder is nil if nobody held it at the moment that was asked about.
	Holder *role.Session `json:"holder"`
	// Sessions are all that it has had, oldest first.
	Sessions []role.Session `json:"sessions"`
	// Handovers are all that were made to them, oldest first.
	Handovers []role.Handover `json:"handovers"`
	// Head is the last event that was read.
	Head role.Head `json:"head"`
}

// Role says which session holds or held a role, and gives its whole history.
func (v *Vault) Role(ctx context.Context, name string, options RoleOptions) (RoleStatus, error) {
	view, err := v.roles(ctx)
	if err != nil {
		return RoleStatus{}, err
	}
	if _, err := view.Holder(name); errors.Is(err, role.ErrNotFound) {
		return RoleStatus{}, roleError(err)
	}
	return describeRole(view, view.Latest(name).Role, options), nil
}

// Roles is [Vault.Role] for every role, in order of name.
func (v *Vault) Roles(ctx context.Context, options RoleOptions) ([]RoleStatus, error) {
	view, err := v.roles(ctx)
	if err != nil {
		return nil, err
	}
	return lists.Map(view.Roles(), func(name string) RoleStatus { return describeRole(view, name, options) }), nil
}

func describeRole(view role.View, name string, options RoleOptions) RoleStatus {
	result := RoleStatus{Role: name, Sessions: view.History(name), Handovers: view.Handovers(name), Head: view.Head}
	holder, held := view.HolderAfter(name, cmp.Or(options.Event, view.Head.Event))
	if !options.At.IsZero() {
		holder, held = view.HolderAt(name, identity.At(options.At))
	}
	if held {
		result.Holder = &holder
	}
	return result
}
