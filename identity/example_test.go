package identity_test

import (
	"fmt"
	"log"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
)

// An owner delegates to an agent for eight hours. What the agent signs is valid
// if it was seen in that time, and late otherwise.
func Example() {
	now := identity.At(time.Now())
	owner, agent := identity.GenerateKey(), identity.GenerateKey()
	person := owner.Public().ID()
	people := identity.NewDirectory(identity.RepoID{1})

	introduction, err := people.Introduce(agent, identity.Introduction{Person: person, Kind: identity.KindAgent, Name: "coder"})
	if err != nil {
		log.Fatal(err)
	}
	first, err := people.Next(person, owner, identity.Edit{
		Time:    now,
		Profile: &identity.Profile{Name: "Owner"},
		Grant: []identity.Grant{{
			Key: agent.Public().ID(), Kind: identity.KindAgent, Name: "coder",
			Scope: identity.ScopeChanges, Expires: now.Add(8 * time.Hour),
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := people.Add(introduction.Data, first.Data); err != nil {
		log.Fatal(err)
	}

	const domain = "example/note/v1"
	note, id, err := identity.Sign(agent, domain, []byte("Refresh the token"))
	if err != nil {
		log.Fatal(err)
	}
	for _, seen := range []identity.Time{now, now.Add(24 * time.Hour)} {
		act := identity.Act{Key: note.Signer, Author: person, Scope: identity.ScopeChanges, Time: now, Seen: seen}
		verdict := people.Verify(domain, id, note.Signature, act)
		fmt.Println(verdict.Member.Label, verdict.Status)
	}
	// Output:
	// coder valid
	// coder late
}
