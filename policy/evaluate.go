package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
)

// Facts are what the caller knows about a move, apart from the move's own word.
// The caller also checks that the move's changes and tree are what it says.
type Facts struct {
	// People says whose key is whose.
	People *identity.Directory
	// Previous is the ID of the bookmark's last move, or zero if it has none.
	Previous identity.ID
	// Base describes the move's base, if it names one.
	Base Base
	// Seen is when the move was first seen: now, for a new one.
	Seen identity.Time
	// Changes describes every change that the move adds, in any order.
	Changes []Change
	// Sources is as for [Move.Candidate].
	Sources []identity.ID
	// Approvals and Receipts may include stale or bad ones, which do not count.
	// Leave out no receipt: a failure cancels the passes before it.
	Approvals, Receipts []identity.Signed
	// WouldSign counts these keys as if they signed now. It is for a dry run,
	// whose decision authorises nothing.
	WouldSign []identity.KeyID
}

// A Change is what the caller found out about one added change. For a fold,
// Agent and Resolves also cover the changes that it folds.
type Change struct {
	// ID is the change's hash.
	ID identity.ID
	// Author is the person, and Signer the key that signed for them.
	Author, Signer identity.KeyID
	// Status is the verdict on its signature.
	Status   identity.Status
	Agent    bool // it is an agent's work
	Resolves bool // it resolves a conflict
	// FoldedSigners are the keys that signed the changes that it folds.
	FoldedSigners []identity.KeyID
}

// MayMove says whether key's signature would count towards a move of bookmark
// now. It checks no signature. A move may need more: see [Revision.Evaluate].
func (r *Revision) MayMove(people *identity.Directory, key identity.KeyID, bookmark string, now identity.Time) Decision {
	d := Decision{Bookmark: bookmark}
	if rule, ok := r.ruleFor(&d, r.Repo, people); ok {
		t := rule.tally(people, bookmark, now)
		t.addLive(key)
		d.Signers = t.counted
		d.require(KindSigner, len(t.counted) > 0, "the key may move it", strings.Join(t.notes, "; "))
	}
	return d
}

// Evaluate judges a move's envelope under r, the revision in force. The error
// is only for a body that does not parse: a refusal is a [Decision].
func (r *Revision) Evaluate(envelope identity.Cosigned, facts Facts) (Decision, error) {
	move, err := ParseMove(envelope.Body)
	if err != nil {
		return Decision{}, err
	}
	e := evaluation{Decision: Decision{Bookmark: move.Bookmark}, move: move, facts: facts}
	var ok bool
	if e.rule, ok = r.ruleFor(&e.Decision, move.Repo, facts.People); !ok {
		return e.Decision, nil
	}
	e.require(KindPolicy, move.Policy == r.ID,
		fmt.Sprintf("made under policy %d", r.Number),
		fmt.Sprintf("not made under the current policy, number %d: make the move again", r.Number))
	e.require(KindSequence, move.Previous == facts.Previous,
		"follows the bookmark's last move", "does not follow the bookmark's last move: make it again from there")
	if strings.HasPrefix(move.Bookmark, TagPrefix) {
		e.require(KindTag, facts.Previous == identity.ID{} && move.Previous == identity.ID{},
			"the tag is new", "the tag exists, and a tag never moves: use another name")
	}
	e.checkSigners(envelope)
	if move.Base != (identity.ID{}) {
		e.require(KindBase, move.Base == facts.Base.Move && r.MayInherit(move.Bookmark, facts.Base),
			fmt.Sprintf("builds on what has landed on %q", facts.Base.Bookmark),
			"the rule asks more of the base's changes than they have met: make the move again")
	} else if len(move.Removed) > 0 {
		e.require(KindRewrite, e.rule.Rewrite, "the rule lets a move remove changes",
			"the rule does not let a move remove changes: revert them instead")
	}
	e.checkEvidence(e.checkChanges())
	return e.Decision, nil
}

func (r *Revision) ruleFor(d *Decision, repo identity.RepoID, people *identity.Directory) (Rule, bool) {
	if !r.checkRepo(d, repo, people) {
		return Rule{}, false
	}
	rule, ok := r.Match(d.Bookmark)
	d.Pattern = rule.Pattern
	refusal := "no rule matches the bookmark: use another name, or have a root add a rule"
	if err := CheckBookmark(d.Bookmark); err != nil {
		refusal = err.Error()
	}
	return rule, d.require(KindRule, ok, fmt.Sprintf("rule %q applies", rule.Pattern), refusal)
}

// tally returns an empty count of those who may sign a move of bookmark.
func (r Rule) tally(people *identity.Directory, bookmark string, seen identity.Time) *tally {
	standing := func(m identity.Member) string {
		own := "agents/" + m.Name + "/"
		switch {
		case m.Kind == identity.KindOwner || r.Delegates == DelegatesNone:
			return ownerKeysOnly(m)
		case m.Scope.Has(identity.ScopeRefs):
			return ""
		case r.Delegates != DelegatesAny && m.Kind == identity.KindDevice:
			return fmt.Sprintf("%s has no refs scope: make this move where the owner key is, or allow it there with `oxy identity delegate add %s --scope %s`",
				describe(m), m.Key.Short(), m.Scope|identity.ScopeRefs)
		case r.Delegates != DelegatesAny || !m.Scope.Has(identity.ScopeChanges):
			return fmt.Sprintf("%s has no refs scope, so its owner must make this move", describe(m))
		case m.Kind == identity.KindAgent && !strings.HasPrefix(bookmark, own):
			return fmt.Sprintf("%s may move only bookmarks under %s", describe(m), own)
		}
		return ""
	}
	return &tally{people: people, listed: r.Keys, seen: seen, standing: standing}
}

type evaluation struct {
	Decision
	rule  Rule
	move  Move
	facts Facts
}

func (e *evaluation) checkSigners(envelope identity.Cosigned) {
	t := e.rule.tally(e.facts.People, e.move.Bookmark, e.facts.Seen)
	t.addSignatures(&e.Decision, MoveDomain, envelope.ID(MoveDomain), envelope.Signatures, e.move.Time)
	for _, key := range e.facts.WouldSign {
		t.addLive(key)
	}
	e.Signers = t.counted
	t.require(&e.Decision, KindThreshold, e.rule.Threshold, "signatures", "sign the move")
}

// checkChanges judges the added changes, and returns the checks that they call for.
func (e *evaluation) checkChanges() Checks {
	known := make(map[identity.ID]Change, len(e.facts.Changes))
	for _, c := range e.facts.Changes {
		known[c.ID] = c
	}
	var barred, doubted []identity.ID
	var objection string
	var work, resolutions Checks
	for _, id := range e.move.Added {
		c := known[id]
		listed := c.Status != identity.StatusUnknown && slices.Contains(e.rule.Keys, c.Author)
		if reason := e.rule.objection(c, listed); reason != "" {
			barred, objection = append(barred, id), cmp.Or(objection, "change "+id.Short()+" "+reason)
		}
		if c.Status == identity.StatusLate || c.Status == identity.StatusRevoked {
			doubted = append(doubted, id)
		}
		// An agent could make itself a stranger with a fresh key.
		if c.Agent || !listed {
			work = e.rule.AgentWork
			if c.Resolves {
				resolutions = e.rule.AgentResolutions
			}
		}
	}
	e.addChanges(KindChanges, barred, "every added change may land here", objection)
	if len(doubted) > 0 {
		e.checkAccepted(doubted)
	}
	receipts := slices.Concat(e.rule.Checks.Receipts, work.Receipts, resolutions.Receipts)
	return Checks{e.rule.Checks.Approvals + max(work.Approvals, resolutions.Approvals), lists.Set(receipts)}
}

// objection returns why a change cannot land even if an owner accepts it, or "".
func (r Rule) objection(c Change, listed bool) string {
	switch c.Status {
	case identity.StatusValid, identity.StatusLate, identity.StatusRevoked, identity.StatusUnknown:
		if r.RequireSigned && !listed {
			return fmt.Sprintf("is signed by %s, which acts for nobody listed: a listed person can fold it", c.Signer.Short())
		}
		return ""
	case identity.StatusInvalid:
		return "is invalid: leave it out"
	}
	return "was not verified"
}

func (e *evaluation) checkAccepted(doubted []identity.ID) {
	if slices.ContainsFunc(e.Signers, func(m identity.Member) bool { return m.Kind == identity.KindOwner }) {
		doubted = slices.DeleteFunc(doubted, func(id identity.ID) bool { return inSet(e.move.Accepted, id) })
	}
	var objection string
	if len(doubted) > 0 {
		objection = fmt.Sprintf("change %s is late or revoked: review it, and accept it in a move signed with an owner key", doubted[0].Short())
	}
	e.addChanges(KindAccepted, doubted, "an owner accepts the late and revoked changes", objection)
}

// addChanges records a requirement that is met if no change is at fault.
func (e *evaluation) addChanges(kind Kind, atFault []identity.ID, ifMet, firstObjection string) {
	if len(atFault) > 1 {
		firstObjection += fmt.Sprintf(" (and %d more)", len(atFault)-1)
	}
	e.add(Requirement{Kind: kind, Met: len(atFault) == 0, Reason: cmp.Or(firstObjection, ifMet), Changes: atFault})
}
