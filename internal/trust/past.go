package trust

import (
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

// An arrival is an identity record, and the generation in which it was stored.
type arrival struct {
	data       []byte
	generation uint64
}

// A Past shows what was known in earlier generations. A statement is judged by
// that: a revocation, a pick or a removal that arrives later does not unsign it.
type Past struct {
	view   *View
	people *identity.Directory
	ahead  []arrival
}

// Past starts before the first generation. Only a verified view knows any but the present people.
func (v *View) Past() *Past { return &Past{v, identity.NewDirectory(v.Policy.Repo), v.arrivals} }

// In returns the policy and the people of a generation, until the next call.
// Generations must not fall, so that one directory serves them all.
func (p *Past) In(generation uint64) (*policy.Revision, *identity.Directory, error) {
	v := p.view
	rules := v.Policy
	if i := slices.IndexFunc(v.stored, func(s *storedPolicy) bool { return s.Generation > generation }); i >= 0 {
		rules = v.policies[i]
	}
	if former, err := v.formerIn(generation); err != nil {
		return nil, nil, err
	} else if former != nil {
		rules = former
	}
	if len(p.ahead) == 0 || p.ahead[len(p.ahead)-1].generation <= generation {
		return rules, v.People, nil
	}
	var records [][]byte
	for ; p.ahead[0].generation <= generation; p.ahead = p.ahead[1:] {
		records = append(records, p.ahead[0].data)
	}
	return rules, p.people, p.people.Restore(records...)
}

// CheckPolicies verifies that each policy was authorised by the one before. In
// a view of the present a failure may only mean that a key has since been replaced.
func (v *View) CheckPolicies() error {
	past := v.Past()
	for i, stored := range v.stored {
		_, people, err := past.In(stored.Generation)
		if err == nil {
			_, err = v.policies[i].Accept(stored.Envelope, people, stored.Seen)
		}
		if err != nil {
			return fmt.Errorf("policy %d: %w", v.policies[i].Number+1, err)
		}
	}
	return nil
}
