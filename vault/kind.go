package vault

import (
	"slices"
	"strings"
)

// A Kind is what a store can see of an event's meaning. It is the signer's
// claim: an application voids an event whose data does more than its kind says.
type Kind string

// The kinds that edit the keyring. They follow from a [Draft]'s [Edit].
const (
	KindCreate   Kind = "create"   // the first event
	KindKeyring  Kind = "keyring"  // signed by a device and by its person's owner key
	KindRecovery Kind = "recovery" // signed by a recovery key
)

// The kinds for applications.
const (
	KindSettings    Kind = "settings"     // policy and identities
	KindPush        Kind = "push"         // moves any bookmark, so it can land
	KindAgentPush   Kind = "agent-push"   // moves only agents' bookmarks
	KindGitRefs     Kind = "git-refs"     // a push by git
	KindProposal    Kind = "proposal"     // opens or updates a proposal
	KindComment     Kind = "comment"      // on a proposal
	KindReview      Kind = "review"       // reviews and approvals
	KindMergeIntent Kind = "merge-intent" // asks for a proposal to land
	KindRunner      Kind = "runner"       // registers a runner
	KindJob         Kind = "job"          // offers or accepts a job
	KindReceipt     Kind = "receipt"      // a job's result
	KindRole        Kind = "role"         // the role register
)

func (k Kind) editsKeyring() bool { return k == KindCreate || k == KindKeyring || k == KindRecovery }

// purpose is zero for an unknown kind.
func (k Kind) purpose() Purpose {
	switch k {
	case KindCreate, KindKeyring, KindRecovery, KindSettings:
		return PurposeEvent
	case KindPush, KindAgentPush, KindGitRefs:
		return PurposeRefs
	case KindProposal, KindMergeIntent:
		return PurposeProposal
	case KindComment:
		return PurposeComment
	case KindReview:
		return PurposeReview
	case KindRunner, KindJob, KindReceipt:
		return PurposeJob
	case KindRole:
		return PurposeRole
	}
	return 0
}

// A Role says what a member may append. Every member can read everything.
type Role string

// The roles.
const (
	RoleAdmin  Role = "admin"  // a writer who also edits other people's membership
	RoleWriter Role = "writer" // every kind for applications
	RoleAgent  Role = "agent"  // agent-push, proposal, comment and role
	RoleRunner Role = "runner" // runner, job, receipt and role
	RoleReader Role = "reader" // nothing
	// RoleRecovery is the role of a recovery key. No person has it.
	RoleRecovery Role = "recovery"
)

// ParseRole reads a person's role, in any letter case.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(text)))
	if !role.forPeople() {
		return "", because(ErrInvalid, "unknown role %.40q: choose admin, writer, agent, runner or reader", text)
	}
	return role, nil
}

func (r Role) forPeople() bool {
	return slices.Contains([]Role{RoleAdmin, RoleWriter, RoleAgent, RoleRunner, RoleReader}, r)
}

func (r Role) forDelegates() bool { return r == RoleAgent || r == RoleRunner }

// Writes reports whether the role is a writer's or an admin's.
func (r Role) Writes() bool { return r == RoleAdmin || r == RoleWriter }

// Allows reports whether the role may append events of a kind for applications.
// It is false for those that edit the keyring, where owner keys decide: see [Edit].
func (r Role) Allows(kind Kind) bool {
	switch r {
	case RoleAdmin, RoleWriter:
		return kind.purpose() != 0 && !kind.editsKeyring()
	case RoleAgent:
		return kind == KindAgentPush || kind == KindProposal || kind == KindComment || kind == KindRole
	case RoleRunner:
		return kind == KindRunner || kind == KindJob || kind == KindReceipt || kind == KindRole
	}
	return false
}
