package hub

import (
	"context"
	"errors"
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// An AuditEntry is the hub's record of an action on a repository, or of its refusal.
type AuditEntry struct {
	// Number is its place in the log.
	Number uint64 `json:"number"`
	// Time is by the hub's clock.
	Time identity.Time `json:"time"`
	// Actor is "AGENT on behalf of ACCOUNT", an account's name, or a key.
	Actor string `json:"actor"`
	// Account is the one that acted, if there was one.
	Account string `json:"account"`
	// Agent is set if a token was used.
	Agent string `json:"agent"`
	// Key is the member that acted.
	Key identity.KeyID `json:"key"`
	// Action is the protocol's method.
	Action string `json:"action"`
	// Kind is that of the event, if there is one.
	Kind vault.Kind `json:"kind"`
	// Object is an event's number, a chunk's name, or an agent's name.
	Object string `json:"object"`
	// Refusal is why the action was not done, or empty.
	Refusal string `json:"refusal"`
}

// AuditOptions say how much of an audit log to read.
type AuditOptions struct {
	// Limit is the most entries to return. Zero means all.
	Limit int
}

// Audit returns the repository's audit log, newest first. The hub cannot leave
// out or change an entry that it has once logged.
func (s *Store) Audit(ctx context.Context, options AuditOptions) ([]AuditEntry, error) {
	if options.Limit <= 0 {
		options.Limit = math.MaxInt32
	}
	entries := []AuditEntry{}
	var next wire.Range
	var wanted identity.ID
	takes := func(page [][]byte, code wire.Code, head wire.Head) error {
		if next.From == 0 {
			wanted = head.Entry
		}
		if code != "" || len(page) == 0 || len(page) > next.Limit {
			return errors.New("it withholds audit entries")
		}
		for _, data := range page {
			var e wire.AuditEntry
			if wire.EntryID(data) != wanted || wire.Decode(data, &e) != nil {
				return errors.New("an audit entry is not the one that is proven")
			}
			entries, wanted, next.From = append(entries, describeEntry(e)), e.Previous, e.Number-1
		}
		return nil
	}
	for {
		next.Limit = options.Limit - len(entries)
		if _, err := call(ctx, s, wire.Audit, unsigned, next, takes); err != nil {
			return nil, err
		}
		if next.From == 0 || len(entries) == options.Limit {
			return entries, nil
		}
	}
}

func describeEntry(e wire.AuditEntry) AuditEntry {
	actor := e.Account
	if e.Agent != "" {
		actor = e.Agent + " on behalf of " + e.Account
	} else if actor == "" {
		actor = "key " + e.Key.Short()
	}
	return AuditEntry{
		Number: e.Number, Time: e.Time, Actor: actor, Account: e.Account, Agent: e.Agent, Key: e.Key,
		Action: e.Method, Kind: e.Kind, Object: e.Object, Refusal: e.Refusal,
	}
}

// ReportRefusal has the audit log note an event that this key wanted to append,
// and that its own client stopped. The hub learns only the kind.
func (s *Store) ReportRefusal(ctx context.Context, kind vault.Kind) error {
	_, err := call(ctx, s, wire.Report, signed, kind, done)
	return err
}
