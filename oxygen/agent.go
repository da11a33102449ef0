package oxygen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// DefaultExpiry is how long a new agent key may sign, unless AgentOptions say otherwise.
const DefaultExpiry = 8 * time.Hour

// AgentOptions describe an agent's session.
type AgentOptions struct {
	// As names a live agent key to use. By default the key has the session's
	// name, and is made if there is none. Using a live key needs no owner key.
	As string
	// Expires and Scope are the key's grant. The defaults are DefaultExpiry and
	// identity.ScopeChanges for a new key, and what it has for a live one.
	Expires time.Duration
	Scope   identity.Scope

	// Dir is where the files go, in place of .oxy/agents/NAME. It must be empty or absent.
	Dir string
	// InMemory keeps the files in memory: see [Session.FS].
	InMemory bool
}

// StartAgent starts a session from the current bookmark: a workspace, a
// bookmark under agents/, and a key that signs on the owner's behalf. It does
// all of that or none of it. If the session exists and its key has expired,
// StartAgent renews the key and returns that session.
func (r *Repo) StartAgent(ctx context.Context, name string, options AgentOptions) (*Session, error) {
	if err := r.space.PersonOnly("start agents"); err != nil {
		return nil, err
	}
	if err := checkAgentOptions(name, options); err != nil {
		return nil, err
	}
	if err := gitbridge.Absorb(ctx, r.space, ""); err != nil {
		return nil, err
	}
	held, err := r.space.Repo.LockWorkspace(ctx, name)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return work.Query(ctx, r.space, func(k *work.Attempt) (*Session, error) {
		rec, err := startAgent(k, name, options)
		if err != nil {
			return nil, err
		}
		return r.session(rec, k.Meta), nil
	})
}

func checkAgentOptions(name string, options AgentOptions) error {
	switch {
	case options.Expires < 0:
		return errkind.New(ErrInvalid, "an agent cannot expire in the past")
	case options.InMemory && options.Dir != "":
		return errkind.New(ErrInvalid, "an in-memory session has no directory")
	case options.Scope != 0 && !options.Scope.Has(identity.ScopeChanges):
		return errkind.New(ErrInvalid, "an agent's scope must include changes")
	}
	if err := lifecycle.CheckName(name); err != nil || options.As == "" {
		return err
	}
	return errkind.With(ErrInvalid, identity.CheckAgentName(options.As))
}

func startAgent(k *work.Attempt, name string, options AgentOptions) (_ *work.Record, err error) {
	existing, err := work.LoadRecord(k, name)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return existing, renewGrant(k, existing, name, options)
	}
	rec := &work.Record{Name: name, InMemory: options.InMemory, Base: k.Record.Bookmark, State: k.Current().State}
	g, err := findGrant(k, cmp.Or(options.As, name), options)
	if err != nil {
		return nil, err
	}
	rec.Agent = g.Key
	if rec.Bookmark, err = sessionBookmark(k, g.Name, name); err != nil {
		return nil, err
	}
	k.SetBookmark(rec.Bookmark, &oplog.Target{State: rec.State})
	if rec.Dir, err = lifecycle.NewDir(k.Space.Repo, options.Dir, rec.Name); err != nil {
		return nil, err
	}
	view, err := signGrant(k, g)
	if err != nil {
		return nil, err
	}
	// Otherwise the agent would find out only after it has done its work.
	if err := k.AgentMayPoint(view, g.Grant, rec.Bookmark); err != nil {
		return nil, fmt.Errorf("agent %q could not commit, and was not started: %w", name, err)
	}
	if g.fresh != nil {
		forget, keepErr := k.Space.Keys.Keep(g.fresh)
		if keepErr != nil {
			return nil, keepErr
		}
		defer func() {
			if err != nil && !lifecycle.MayHaveAdded(k, rec) {
				forget()
			}
		}()
	}
	return rec, lifecycle.Add(k, rec, "start agent "+name)
}

// A grant is the key for a session, and what it should be allowed.
type grant struct {
	identity.Grant
	person identity.KeyID
	// fresh is the key, if it is new. due says that the owner has to sign.
	fresh *identity.PrivateKey
	due   bool
}

// findGrant returns the live agent key with a name, if this machine holds it, or else a new one.
func findGrant(k *work.Attempt, name string, options AgentOptions) (g grant, err error) {
	me, err := k.Recorder()
	if err != nil {
		return g, err
	}
	view, err := k.Present()
	if err != nil {
		return g, err
	}
	g.person = me.Person
	live := view.People.Named(g.person, name, k.Now)
	i := slices.IndexFunc(live, func(g identity.Grant) bool { return g.Kind == identity.KindAgent && holdsAgent(k, g.Key) })
	switch {
	case i >= 0:
		g.Grant = live[i]
	case options.As != "":
		return g, errkind.New(ErrNotFound, "no live agent key here is named %q: `oxy identity delegate list` shows them, and `oxy agent start %s` makes one", name, name)
	default:
		g.fresh = identity.GenerateKey()
		g.Grant = identity.Grant{Key: g.fresh.Public().ID(), Name: name, Kind: identity.KindAgent}
		options.Scope, options.Expires = cmp.Or(options.Scope, identity.ScopeChanges), cmp.Or(options.Expires, DefaultExpiry)
	}
	if options.Scope != 0 && options.Scope != g.Scope {
		g.Scope, g.due = options.Scope, true
	}
	if options.Expires != 0 {
		g.Expires, g.due = k.Now.Add(max(options.Expires, time.Millisecond)), true
	}
	return g, nil
}

// signGrant has the owner sign a grant that is due, as part of the work. It returns a view that has the grant.
func signGrant(k *work.Attempt, g grant) (*trust.View, error) {
	if !g.due {
		return k.Present(g.Key)
	}
	owner, err := k.Principal()
	if err != nil {
		return nil, err
	}
	if owner.Kind != identity.KindOwner && g.fresh != nil {
		return nil, errOwnerElsewhere(k, owner, g.Name, identity.KeyID{})
	} else if owner.Kind != identity.KindOwner {
		return nil, errOwnerElsewhere(k, owner, g.Name, g.Key)
	}
	view, err := trust.Heads(k.Batch)
	if err == nil {
		err = view.Introduce(k.Batch, g.Key)
	}
	if err != nil {
		return nil, err
	}
	var newcomer identity.Signer
	if g.fresh != nil {
		newcomer = g.fresh
	}
	records, err := keychain.Delegate(view.People, g.person, owner.Signer, identity.Edit{Time: k.Now, Grant: []identity.Grant{g.Grant}}, newcomer)
	k.Also = append(k.Also, func(tx *store.Tx) error { return trust.Save(tx, view.People, records...) })
	return view, err
}

// renewGrant gives an expired session's key a new grant.
func renewGrant(k *work.Attempt, rec *work.Record, name string, options AgentOptions) error {
	if !rec.IsAgent() || rec.Name != name {
		return lifecycle.TakenError(rec)
	}
	signer, err := k.SignerOf(rec.Agent)
	if err != nil {
		return err
	}
	view, err := k.Present(rec.Agent)
	if err != nil {
		return err
	}
	old, listed := view.People.Member(signer.Person, rec.Agent)
	if listed && old.Live(k.Now) {
		return lifecycle.TakenError(rec)
	}
	if old.Removed != 0 || old.Revoked != 0 {
		return errkind.New(ErrRefused, "the key of agent %q was removed or revoked: drop the session, and start another", name)
	}
	// A grant that a rotation elsewhere knew nothing of is gone, and leaves only the key's own word.
	if offers := view.People.Introductions(rec.Agent); !listed && len(offers) > 0 {
		signer.Person, signer.Label = offers[0].Person, offers[0].Name
	}
	_, err = signGrant(k, grant{person: signer.Person, due: true, Grant: identity.Grant{
		Key: rec.Agent, Name: signer.Label, Kind: identity.KindAgent,
		Scope: cmp.Or(options.Scope, identity.ScopeChanges), Expires: k.Now.Add(cmp.Or(options.Expires, DefaultExpiry)),
	}})
	if err != nil {
		return err
	}
	k.Op.Kind = oplog.Note
	return k.CommitOp("renew agent " + name)
}

// sessionBookmark returns a free name under the key's own agents/NAME/. It
// passes over those of dropped sessions, which may come back, and those that a
// remote has from another machine.
func sessionBookmark(k *work.Attempt, keyName, session string) (string, error) {
	remotes, err := tracking.Remotes(k)
	if err != nil {
		return "", err
	}
	dropped, err := k.DroppedAs(session)
	for n := 1; err == nil; n++ {
		name := fmt.Sprintf("agents/%s/s%d", keyName, n)
		if keyName != session {
			name = fmt.Sprintf("agents/%s/%s-s%d", keyName, session, n)
		}
		if slices.ContainsFunc(dropped, func(d *work.Dropped) bool { return d.Workspace.Bookmark == name }) {
			continue
		}
		var taken *oplog.Target
		taken, err = k.LoadBookmark(k, name)
		for i := 0; i < len(remotes) && taken == nil && err == nil; i++ {
			taken, err = tracking.Target(k, name, remotes[i].Name)
		}
		if taken == nil {
			return name, err
		}
	}
	return "", err
}
