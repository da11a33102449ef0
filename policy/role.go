package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/oxygen-vcs/oxy/identity"
)

// A RoleRule says who may register, replace and retire the sessions of the
// roles that its pattern matches.
type RoleRule struct {
	// Pattern is a glob over role names, which are in lower case.
	Pattern string `cbor:"0,keyasint" json:"pattern"`
	// Replace says whose word replaces a role's key.
	Replace Replace `cbor:"1,keyasint" json:"replace"`
	// Owners are people, for [ReplaceOwners]. With none, a role belongs to whoever first registered it.
	Owners []identity.KeyID `cbor:"2,keyasint,omitempty" json:"owners,omitempty"`
	// Keys are for [ReplaceKeys]. A person's ID stands for their current owner key.
	Keys []identity.KeyID `cbor:"3,keyasint,omitempty" json:"keys,omitempty"`
}

// Replace says whose word replaces a role's key.
type Replace uint8

// The choices.
const (
	ReplaceOwners  Replace = iota // the owner key of one of the role's owners
	ReplaceKeys                   // one of the named keys
	ReplaceWriters                // any writer of the vault: the push is the authorisation
)

func replaceNames() []string { return []string{"owners", "keys", "writers"} }

// String returns the value as TOML writes it.
func (r Replace) String() string {
	if r > ReplaceWriters {
		return "invalid"
	}
	return replaceNames()[r]
}

// MarshalText implements [encoding.TextMarshaler].
func (r Replace) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Replace) UnmarshalText(text []byte) error {
	i := slices.Index(replaceNames(), string(text))
	if i < 0 {
		return fmt.Errorf(`is %.40q: write "owners", "keys" or "writers"`, text)
	}
	*r = Replace(i)
	return nil
}

// MatchRole returns the first rule that matches a role. If none does, it returns
// the zero rule, which leaves the role to whoever first registered it.
func (p Policy) MatchRole(role string) RoleRule {
	for _, rule := range p.Roles {
		// A bad pattern stops the search, lest a laxer rule stand in for it.
		if matched, err := doublestar.Match(rule.Pattern, role); matched || err != nil {
			return rule
		}
	}
	return RoleRule{}
}

func (p Policy) firstRoleMistake() *InvalidError {
	if len(p.Roles) > MaxRules {
		return mistake("roles", fmt.Sprintf("number more than %d", MaxRules))
	}
	for i, rule := range p.Roles {
		if err := rule.firstMistake(); err != nil {
			err.Role = i + 1
			return err
		}
	}
	return nil
}

func (r RoleRule) firstMistake() *InvalidError {
	neverInName := func(c rune) bool {
		return !strings.ContainsRune(`abcdefghijklmnopqrstuvwxyz0123456789._-*?[]{},!^\`, c)
	}
	switch {
	case r.Pattern == "":
		return mistake("pattern", `is missing: name a role, or write a glob such as "deploy-*"`)
	case strings.ContainsFunc(r.Pattern, neverInName):
		return mistake("pattern", "can match no role: their names have only small ASCII letters, digits, '.', '_' and '-'")
	case !doublestar.ValidatePattern(r.Pattern):
		return mistake("pattern", `is not a glob: close each [ and {`)
	case r.Replace > ReplaceWriters:
		return mistake("replace", "has an unknown value")
	case r.Replace != ReplaceOwners && len(r.Owners) > 0:
		return mistake("owners", `counts only with replace = "owners"`)
	case r.Replace != ReplaceKeys && len(r.Keys) > 0:
		return mistake("keys", `counts only with replace = "keys"`)
	case r.Replace == ReplaceKeys && len(r.Keys) == 0:
		return mistake("keys", "is empty: list at least one key")
	}
	return cmp.Or(mistake("pattern", checkText(r.Pattern, maxPattern)), mistake("owners", checkKeys(r.Owners)), mistake("keys", checkKeys(r.Keys)))
}
