package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/oxygen-vcs/oxy/identity"
)

// Limits on a policy and on the names that it judges.
const (
	// MaxRules is the most rules in a policy.
	MaxRules    = 1024
	MaxKeys     = identity.MaxCosignatures // in one list
	MaxBookmark = 1024                     // bytes

	maxPattern = 2 * MaxBookmark // room to escape every byte
	maxPolicy  = 1 << 20         // bytes, encoded
)

// A Policy is the rules of a repository, and who may change them. People are
// listed by their ID, which outlives the rotation of their owner key.
type Policy struct {
	// Roots are the people who may change the policy.
	Roots []identity.KeyID `cbor:"0,keyasint" json:"roots"`
	// RootThreshold is how many of them must sign.
	RootThreshold int `cbor:"1,keyasint" json:"root_threshold"`
	// Rules govern bookmarks. The first that matches applies.
	Rules []Rule `cbor:"2,keyasint" json:"rules"`
	// Roles govern the role register.
	Roles []RoleRule `cbor:"3,keyasint,omitempty" json:"roles,omitempty"`
}

// A Rule governs the bookmarks that its pattern matches.
type Rule struct {
	// Pattern is a glob: * stays within one part of a name, and ** spans parts.
	Pattern string `cbor:"0,keyasint" json:"pattern"`
	// Keys are the people who may sign moves and approve.
	Keys []identity.KeyID `cbor:"1,keyasint" json:"keys"`
	// Threshold is how many of them must sign a move.
	Threshold int `cbor:"2,keyasint" json:"threshold"`
	// RequireSigned admits only changes signed for one of those people.
	RequireSigned bool `cbor:"3,keyasint,omitempty" json:"require_signed"`
	// Delegates says which of their delegates may sign moves too.
	Delegates Delegates `cbor:"4,keyasint" json:"delegates"`
	// Checks is what every move needs.
	Checks Checks `cbor:"5,keyasint,omitzero" json:"checks,omitzero"`
	// AgentWork is what a move needs besides, if it adds an agent's work.
	AgentWork Checks `cbor:"6,keyasint,omitzero" json:"agent_work,omitzero"`
	// AgentResolutions is the same for an agent's resolution of a conflict.
	AgentResolutions Checks `cbor:"7,keyasint,omitzero" json:"agent_resolutions,omitzero"`
	// Runners sign receipts: people, with their owner keys, or delegates of
	// anyone that the rule lists.
	Runners []identity.KeyID `cbor:"8,keyasint,omitempty" json:"runners,omitempty"`
	// Rewrite lets a move remove changes.
	Rewrite bool `cbor:"9,keyasint,omitempty" json:"rewrite"`
}

// Checks are a number of approvals, and the names of receipts that must pass.
type Checks struct {
	// Approvals is how many people must approve.
	Approvals int `cbor:"0,keyasint,omitempty" json:"approvals,omitempty" toml:"approvals"`
	// Receipts names the checks that must pass.
	Receipts []string `cbor:"1,keyasint,omitempty" json:"receipts,omitempty" toml:"receipts"`
}

// IsZero reports whether the checks ask for nothing.
func (c Checks) IsZero() bool { return c.Approvals == 0 && len(c.Receipts) == 0 }

// Delegates says which delegates may sign a move.
type Delegates uint8

// The choices.
const (
	DelegatesRefs Delegates = iota // those with refs scope
	DelegatesNone                  // none: owner keys only
	DelegatesAny                   // changes scope will do, for an agent only under agents/NAME/
)

func delegatesNames() []string { return []string{"refs", "none", "any"} }

// String returns the value as TOML writes it.
func (d Delegates) String() string {
	if d > DelegatesAny {
		return "invalid"
	}
	return delegatesNames()[d]
}

// MarshalText implements [encoding.TextMarshaler].
func (d Delegates) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Delegates) UnmarshalText(text []byte) error {
	i := slices.Index(delegatesNames(), string(text))
	if i < 0 {
		return fmt.Errorf(`is %.40q: write "refs", "none" or "any"`, text)
	}
	*d = Delegates(i)
	return nil
}

// Default returns the policy of a new repository: its first bookmark, release/*
// and tags are protected, and the rest are open to the owner's delegates.
func Default(owner identity.KeyID, bookmark string) Policy {
	only := func() []identity.KeyID { return []identity.KeyID{owner} }
	return Policy{Roots: only(), RootThreshold: 1, Rules: []Rule{
		{Pattern: Literal(bookmark), Keys: only(), Threshold: 1, RequireSigned: true},
		{Pattern: "release/*", Keys: only(), Threshold: 1, RequireSigned: true},
		{Pattern: TagPrefix + "**", Keys: only(), Threshold: 1, RequireSigned: true},
		{Pattern: "**", Keys: only(), Threshold: 1, Delegates: DelegatesAny, Rewrite: true},
	}}
}

// Literal returns the pattern that matches exactly one bookmark.
func Literal(bookmark string) string {
	var pattern strings.Builder
	for _, c := range []byte(bookmark) {
		if strings.IndexByte(`\*?[]{}`, c) >= 0 {
			pattern.WriteByte('\\')
		}
		pattern.WriteByte(c)
	}
	return pattern.String()
}

// Match returns the first rule that matches. No rule matches a name that
// [CheckBookmark] refuses.
func (p Policy) Match(bookmark string) (Rule, bool) {
	if CheckBookmark(bookmark) != nil {
		return Rule{}, false
	}
	for _, rule := range p.Rules {
		// A bad pattern stops the search, lest a laxer rule stand in for it.
		if matched, err := doublestar.Match(rule.Pattern, bookmark); err != nil {
			break
		} else if matched {
			return rule, true
		}
	}
	return Rule{}, false
}

// CheckBookmark returns an [*identity.NameError] for a name that could pass for
// another, or that no pattern could spell.
func CheckBookmark(name string) error {
	if reason := checkPath(name, MaxBookmark); reason != "" {
		return &identity.NameError{What: "bookmark", Name: name, Reason: reason}
	}
	return nil
}

// An InvalidError reports a mistake in a policy.
type InvalidError struct {
	Line  int    // in the TOML, or 0
	Rule  int    // counted from 1, or 0 outside the rules
	Role  int    // the same for the rules about roles
	Field string // as TOML spells it; empty for a syntax error
	// Reason says what is wrong.
	Reason string
}

func (e *InvalidError) Error() string {
	where := "policy"
	if e.Line > 0 {
		where += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Rule > 0 {
		where += fmt.Sprintf(", rule %d", e.Rule)
	}
	if e.Role > 0 {
		where += fmt.Sprintf(", role rule %d", e.Role)
	}
	return where + ": " + strings.TrimSpace(e.Field+" "+e.Reason)
}

// Validate returns an [*InvalidError] for a policy that is ill-formed, or that
// asks for what nobody could supply.
func (p Policy) Validate() error {
	if err := p.firstMistake(); err != nil {
		return err
	}
	return nil
}

func (p Policy) firstMistake() *InvalidError {
	if len(p.Rules) > MaxRules {
		return mistake("rules", fmt.Sprintf("number more than %d", MaxRules))
	}
	if len(p.Roots) == 0 {
		return mistake("roots", "is empty, so nobody could change the policy again: list at least one person")
	}
	if err := cmp.Or(mistake("roots", checkKeys(p.Roots)), mistake("root_threshold", checkCount(p.RootThreshold, 1, len(p.Roots)))); err != nil {
		return err
	}
	for i, rule := range p.Rules {
		if err := rule.firstMistake(); err != nil {
			err.Rule = i + 1
			return err
		}
	}
	return p.firstRoleMistake()
}

func (r Rule) firstMistake() *InvalidError {
	switch {
	case r.Pattern == "":
		return mistake("pattern", `is missing: name a bookmark, or write a glob such as "release/*"`)
	case !doublestar.ValidatePattern(r.Pattern):
		return mistake("pattern", `is not a glob: close each [ and {, or escape it with \`)
	case len(r.Keys) == 0:
		return mistake("keys", "is empty: list at least one person")
	case r.Delegates > DelegatesAny:
		return mistake("delegates", "has an unknown value")
	}
	spare := len(r.Keys) - r.Checks.Approvals
	return cmp.Or(
		mistake("pattern", checkPath(r.Pattern, maxPattern)),
		mistake("keys", checkKeys(r.Keys)),
		mistake("threshold", checkCount(r.Threshold, 1, len(r.Keys))),
		mistake("runners", checkKeys(r.Runners)),
		r.checksMistake("", r.Checks, len(r.Keys)),
		r.checksMistake("agent_work.", r.AgentWork, spare),
		r.checksMistake("agent_resolutions.", r.AgentResolutions, spare),
	)
}

func (r Rule) checksMistake(prefix string, checks Checks, approvers int) *InvalidError {
	if len(checks.Receipts) > 0 && len(r.Runners) == 0 {
		return mistake(prefix+"receipts", "can never be met: list the keys that may sign them as runners")
	}
	for _, name := range checks.Receipts {
		if reason := checkText(name, identity.MaxName); reason != "" {
			return mistake(prefix+"receipts", "has a name that "+reason)
		}
	}
	return mistake(prefix+"approvals", checkCount(checks.Approvals, 0, approvers))
}

// mistake returns nil if there is no reason. The checks below return one, or "".
func mistake(field, reason string) *InvalidError {
	if reason == "" {
		return nil
	}
	return &InvalidError{Field: field, Reason: reason}
}

func checkText(text string, limit int) string {
	if text == "" || len(text) > limit || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Sprintf("must be 1 to %d bytes of UTF-8 without control characters", limit)
	}
	return ""
}

func checkPath(text string, limit int) string {
	unclear := func(part string) bool { return part == "" || part == "." || part == ".." }
	reason := checkText(text, limit)
	if reason == "" && slices.ContainsFunc(strings.Split(text, "/"), unclear) {
		return `may not have an empty, "." or ".." part`
	}
	return reason
}

func checkKeys(keys []identity.KeyID) string {
	if len(keys) > MaxKeys {
		return fmt.Sprintf("lists more than %d keys", MaxKeys)
	}
	for i, key := range keys {
		if slices.Contains(keys[:i], key) {
			return fmt.Sprintf("lists %s twice", key.Short())
		}
	}
	return ""
}

func checkCount(n, least, most int) string {
	if n < least || n > most {
		return fmt.Sprintf("is %d: with the people listed it must be from %d to %d", n, least, most)
	}
	return ""
}
