package policy

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
)

// A Kind says what a [Requirement] is about.
type Kind string

// The kinds of requirement.
const (
	KindRepo       Kind = "repository" // made for this repository
	KindPolicy     Kind = "policy"     // made under this revision
	KindSequence   Kind = "sequence"   // follows the last move or policy
	KindTag        Kind = "tag"        // a tag has no earlier move
	KindRule       Kind = "rule"       // some rule matches the bookmark
	KindSigner     Kind = "signer"     // the key may move the bookmark
	KindSignatures Kind = "signatures" // no signature is forged or damaged
	KindThreshold  Kind = "threshold"  // enough people signed
	KindRewrite    Kind = "rewrite"    // changes are removed only where allowed
	KindBase       Kind = "base"       // the base's changes need no second judgement
	KindChanges    Kind = "changes"    // the added changes may land here
	KindAccepted   Kind = "accepted"   // an owner accepts late and revoked changes
	// KindApprovals asks that enough people have approved.
	KindApprovals Kind = "approvals"
	// KindReceipt asks that a named check has passed.
	KindReceipt Kind = "receipt"
	KindLockOut Kind = "lock-out" // the new roots could sign another policy
)

// A Requirement is one condition, and how it stands.
type Requirement struct {
	// Kind says what it is about.
	Kind Kind `json:"kind"`
	// Met says that it does not stand in the way.
	Met bool `json:"met"`
	// Reason says what was found and, if unmet, what to do.
	Reason string `json:"reason"`
	// Receipt is the name, for [KindReceipt].
	Receipt string `json:"receipt,omitempty"`
	// Changes are those at fault, for [KindChanges] and [KindAccepted].
	Changes []identity.ID `json:"changes,omitempty"`
}

// A Decision says whether something is allowed, and why. Its zero value refuses.
type Decision struct {
	// Allowed says that every requirement is met.
	Allowed bool `json:"allowed"`
	// Bookmark is the one that would move.
	Bookmark string `json:"bookmark,omitempty"`
	Pattern  string `json:"pattern,omitempty"` // of the rule that applied
	// Requirements lists them all, met or unmet.
	Requirements []Requirement `json:"requirements"`
	// Signers are the keys that have standing, each with its grant.
	Signers []identity.Member `json:"signers,omitempty"`
}

// Unmet returns the requirements that stand in the way.
func (d Decision) Unmet() []Requirement {
	var unmet []Requirement
	for _, r := range d.Requirements {
		if !r.Met {
			unmet = append(unmet, r)
		}
	}
	return unmet
}

// Err returns a [*RefusedError] unless the decision allows.
func (d Decision) Err() error {
	if d.Allowed {
		return nil
	}
	return &RefusedError{d}
}

func (d *Decision) add(r Requirement) bool {
	d.Allowed = r.Met && (d.Allowed || len(d.Requirements) == 0)
	d.Requirements = append(d.Requirements, r)
	return r.Met
}

func (d *Decision) require(kind Kind, met bool, ifMet, ifUnmet string) bool {
	if met {
		return d.add(Requirement{Kind: kind, Met: true, Reason: ifMet})
	}
	return d.add(Requirement{Kind: kind, Reason: ifUnmet})
}

// A RefusedError is a [Decision] that refuses.
type RefusedError struct {
	Decision Decision
}

func (e *RefusedError) Error() string {
	var reasons []string
	for _, r := range e.Decision.Unmet() {
		reasons = append(reasons, r.Reason)
	}
	what := "this"
	if e.Decision.Bookmark != "" {
		what = fmt.Sprintf("to move %.80q", e.Decision.Bookmark)
	}
	return fmt.Sprintf("policy refuses %s: %s", what, strings.Join(reasons, "; "))
}
