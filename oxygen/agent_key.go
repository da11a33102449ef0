package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
)

// AgentKey returns the live agent key of that name which this machine holds:
// the one that [AgentOptions.As] and [CommitOptions.As] would use.
func (r *Repo) AgentKey(ctx context.Context, name string) (Delegate, error) {
	if err := r.personOnly("use another agent's key"); err != nil {
		return Delegate{}, err
	}
	return query(ctx, r.Workspace, func(k *work) (Delegate, error) {
		by, err := k.namedAgent(name)
		return Delegate{by.Member, err == nil}, err
	})
}

// Grant returns what the session's key may do, and until when.
func (s *Session) Grant(ctx context.Context) (Delegate, error) {
	return query(ctx, s.Workspace, func(k *work) (Delegate, error) {
		roles, err := k.roles(s.key)
		if len(roles) == 0 {
			return Delegate{}, err
		}
		m := roles[max(0, slices.IndexFunc(roles, func(m identity.Member) bool { return m.Live(k.now) }))]
		return Delegate{m, m.Live(k.now)}, nil
	})
}

func (k *work) namedAgent(name string) (actor, error) {
	g, err := k.findGrant(name, AgentOptions{As: name})
	if err != nil {
		return actor{}, err
	}
	return k.act(k.ws.keys.AgentKey(g.Key), identity.ScopeChanges)
}

// signingOf says how a commit of these files is signed.
func (k *work) signingOf(options CommitOptions, files []FileStatus) signing {
	s := signing{by: k.recorder, message: options.Message}
	if options.MessageFunc != nil && len(files) > 0 {
		s.message = options.MessageFunc(files)
	}
	if options.As != "" {
		s.by = func() (actor, error) {
			if err := k.ws.personOnly("use another agent's key"); err != nil {
				return actor{}, err
			}
			return k.namedAgent(options.As)
		}
	}
	return s
}
