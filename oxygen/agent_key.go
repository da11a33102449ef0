package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// AgentKey returns the live agent key of that name which this machine holds:
// the one that [AgentOptions.As] and [CommitOptions.As] would use.
func (r *Repo) AgentKey(ctx context.Context, name string) (Delegate, error) {
	if err := r.space.PersonOnly("use another agent's key"); err != nil {
		return Delegate{}, err
	}
	return work.Query(ctx, r.space, func(k *work.Attempt) (Delegate, error) {
		by, err := namedAgent(k, name)
		return Delegate{by.Member, err == nil}, err
	})
}

// Grant returns what the session's key may do, and until when.
func (s *Session) Grant(ctx context.Context) (Delegate, error) {
	return work.Query(ctx, s.space, func(k *work.Attempt) (Delegate, error) {
		roles, err := k.Roles(s.key)
		if len(roles) == 0 {
			return Delegate{}, err
		}
		m := roles[max(0, slices.IndexFunc(roles, func(m identity.Member) bool { return m.Live(k.Now) }))]
		return Delegate{m, m.Live(k.Now)}, nil
	})
}

func namedAgent(k *work.Attempt, name string) (work.Actor, error) {
	g, err := findGrant(k, name, AgentOptions{As: name})
	if err != nil {
		return work.Actor{}, err
	}
	return k.Act(k.Space.Keys.AgentKey(g.Key), identity.ScopeChanges)
}

// signingOf says how a commit of these files is signed.
func signingOf(k *work.Attempt, options CommitOptions, files []FileStatus) work.Signing {
	s := work.Signing{By: k.Recorder, Message: options.Message}
	if options.MessageFunc != nil && len(files) > 0 {
		s.Message = options.MessageFunc(files)
	}
	if options.As != "" {
		s.By = func() (work.Actor, error) {
			if err := k.Space.PersonOnly("use another agent's key"); err != nil {
				return work.Actor{}, err
			}
			return namedAgent(k, options.As)
		}
	}
	return s
}
