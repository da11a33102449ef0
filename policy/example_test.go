package policy_test

import (
	"fmt"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// An agent may move its own bookmarks, and only its owner may land on main.
func Example() {
	now := identity.At(time.Now())
	owner, agent := identity.GenerateKey(), identity.GenerateKey()
	person, coder := owner.Public().ID(), agent.Public().ID()
	genesis := must(policy.NewGenesis([32]byte{1}, []*identity.PublicKey{owner.Public()}, policy.Default(person, "main")))

	people := identity.NewDirectory(genesis.Repo)
	introduction := must(people.Introduce(agent, identity.Introduction{Person: person, Kind: identity.KindAgent, Name: "coder"}))
	first := must(people.Next(person, owner, identity.Edit{
		Time:    now,
		Profile: &identity.Profile{Name: "Owner"},
		Grant:   []identity.Grant{{Key: coder, Kind: identity.KindAgent, Name: "coder", Scope: identity.ScopeChanges}},
	}))
	if err := people.Add(introduction.Data, first.Data); err != nil {
		panic(err)
	}

	rules := genesis.First
	fmt.Println(rules.MayMove(people, coder, "agents/coder/1", now).Allowed)
	fmt.Println(rules.MayMove(people, coder, "main", now).Err())

	change := policy.Change{ID: identity.ID{7}, Author: person, Signer: coder, Status: identity.StatusValid, Agent: true}
	move := policy.Move{Repo: genesis.Repo, Bookmark: "main", Added: []identity.ID{change.ID}, Policy: rules.ID, Time: now}
	decision := must(rules.Evaluate(must(move.Sign(owner)), policy.Facts{People: people, Seen: now, Changes: []policy.Change{change}}))
	fmt.Println(decision.Allowed)
	// Output:
	// true
	// policy refuses to move "main": agent "coder" has no refs scope, so its owner must make this move
	// true
}

func ExampleParseTOML() {
	_, err := policy.ParseTOML([]byte(`roots = ["1111111111111111111111111111111111111111111111111111111111111111"]

[[rules]]
pattern = "main"
keys = ["1111111111111111111111111111111111111111111111111111111111111111"]
threshold = 2
`))
	fmt.Println(err)
	// Output: policy, line 6, rule 1: threshold is 2: with the people listed it must be from 1 to 1
}
