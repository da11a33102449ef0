package hub

import (
	"context"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

const pageEntries = 1024

func (c *call) audit(in wire.Range) (entries [][]byte, err error) {
	err = c.proveHead(func(r kv.Reader, head wire.Head) error {
		if in.From == 0 || in.From > head.Entries {
			in.From = head.Entries
		}
		var keys []string
		for n := in.From; n > 0 && len(keys) < min(in.Limit, pageEntries); n-- {
			keys = append(keys, c.repo.keys().entry(n))
		}
		entries, err = r.GetMany(keys)
		return err
	})
	return entries, err
}

// auditRefusal records what a member or a token was refused, in its repository's log.
func (c *call) auditRefusal(reason string) error {
	var id identity.ID
	switch {
	case c.credential.isAgent():
		id = c.credential.Vault
	case c.repo != nil:
		id = c.repo.Listed.Vault
	default:
		return nil
	}
	if !c.limits.refusals.allow(string(c.key[:]), time.Now()) {
		return nil // it is still in the hub's own log
	}
	// A caller that hangs up must not escape the record.
	return c.commit(context.WithoutCancel(c.ctx), func(w kv.Writer) error {
		p, err := load[repository](w, repoKeys(id).head())
		if p == nil || err != nil {
			return err
		}
		return c.record(w, p, reason)
	})
}

// report records an attempt that a client has stopped by itself.
func (c *call) report(kind vault.Kind) (none wire.None, _ error) {
	if !c.limits.refusals.allow(string(c.key[:]), time.Now()) {
		return none, fail(wire.TooOften, "too many refusals")
	}
	c.kind = coarse(kind)
	reason := "its own client stopped it"
	if c.member.Role == vault.RoleAgent && !c.member.Allows(kind) {
		reason = agentRefusal(c.kind) + "; " + reason
	}
	err := c.update(func(w kv.Writer) error {
		if repeated, err := c.repeated(w); repeated || err != nil {
			return err
		}
		return c.record(w, c.repo, reason)
	})
	if err != nil {
		return none, err
	}
	return none, c.proveHead(nil)
}
