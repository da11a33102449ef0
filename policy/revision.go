package policy

import (
	"cmp"
	"fmt"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// RevisionDomain is the domain of a revision's [identity.Cosigned] envelope.
const RevisionDomain = "oxy/policy/v1"

// A Revision is a policy in its place in a repository's chain of policies.
// Treat it as read-only; it is then safe for concurrent use.
type Revision struct {
	// ID is the revision's hash.
	ID identity.ID `json:"id"`
	// Repo is the repository.
	Repo   identity.RepoID `json:"repo"`
	Number uint64          `json:"number"` // the first is 1
	// Previous is the ID of the one before, or zero for the first.
	Previous identity.ID `json:"previous,omitzero"`
	// Time is when it was proposed.
	Time identity.Time `json:"time"`
	Policy
}

type revisionWire struct {
	Version  uint            `cbor:"0,keyasint"`
	Repo     identity.RepoID `cbor:"1,keyasint"`
	Number   uint64          `cbor:"2,keyasint"`
	Previous identity.ID     `cbor:"3,keyasint,omitzero"`
	Time     identity.Time   `cbor:"4,keyasint,omitempty"`
	Policy   Policy          `cbor:"5,keyasint"`
}

// ParseRevision reads the body of a revision's envelope. It does not say that
// anyone authorised it: use it for one that [Revision.Accept] took earlier.
func ParseRevision(body []byte) (*Revision, error) {
	var wire revisionWire
	if err := signed.Decode("policy", body, maxPolicy, &wire); err != nil {
		return nil, err
	}
	if err := cmp.Or(signed.CheckTime("policy", wire.Time), wire.Policy.Validate()); err != nil {
		return nil, err
	}
	id := identity.Cosigned{Body: body}.ID(RevisionDomain)
	return &Revision{id, wire.Repo, wire.Number, wire.Previous, wire.Time, wire.Policy}, nil
}

// Propose returns the successor of r, for r's roots to cosign under
// [RevisionDomain].
func (r *Revision) Propose(next Policy, now identity.Time) (identity.Cosigned, error) {
	body := codec.Encode(&revisionWire{signed.Version, r.Repo, r.Number + 1, r.ID, now, next})
	if _, err := ParseRevision(body); err != nil {
		return identity.Cosigned{}, err
	}
	return identity.Cosigned{Body: body}, nil
}

// Accept returns the proposed revision if it may follow r: enough of r's roots
// signed it with their owner keys, and enough of its own could sign the next.
// Otherwise the error is a [*RefusedError]. Seen is when the signatures were
// first known to exist.
func (r *Revision) Accept(proposed identity.Cosigned, people *identity.Directory, seen identity.Time) (*Revision, error) {
	next, err := ParseRevision(proposed.Body)
	if err != nil {
		return nil, err
	}
	var d Decision
	if r.checkRepo(&d, next.Repo, people) {
		d.require(KindSequence, next.Previous == r.ID && next.Number == r.Number+1,
			fmt.Sprintf("follows policy %d", r.Number),
			fmt.Sprintf("policy %d does not follow the current one, number %d: propose it again", next.Number, r.Number))

		t := tally{people: people, listed: r.Roots, seen: seen, standing: ownerKeysOnly}
		t.addSignatures(&d, RevisionDomain, next.ID, proposed.Signatures, next.Time)
		t.require(&d, KindThreshold, r.RootThreshold, "root signatures", "cosign it")

		able := tally{people: people, listed: next.Roots, seen: seen, standing: ownerKeysOnly}
		for _, root := range next.Roots {
			if person, ok := people.Person(root); ok {
				able.addLive(person.OwnerKey)
			}
		}
		able.require(&d, KindLockOut, next.RootThreshold, "new roots able to sign the next policy", "have a live identity here first")
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	return next, nil
}

func (r *Revision) checkRepo(d *Decision, repo identity.RepoID, people *identity.Directory) bool {
	if people == nil || people.Repo() != r.Repo {
		return d.require(KindRepo, false, "", "the identities of this repository were not supplied")
	}
	return d.require(KindRepo, repo == r.Repo, "made for this repository", "made for another repository")
}
