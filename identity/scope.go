package identity

import (
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// A Scope is a set of things that a delegate may sign for its owner.
type Scope uint8

// The scopes. Combine them with |.
const (
	ScopeChanges Scope = 1 << iota // changes
	ScopeRefs                      // moves of bookmarks and tags
	ScopeSeal                      // seals

	allScopes = ScopeChanges | ScopeRefs | ScopeSeal
)

func scopeNames() []string { return []string{"changes", "refs", "seal"} }

// ParseScope reads a list such as "changes,refs".
func ParseScope(text string) (Scope, error) {
	var scope Scope
	for name := range strings.SplitSeq(text, ",") {
		bit := slices.Index(scopeNames(), strings.TrimSpace(name))
		if bit < 0 {
			return 0, errkind.New(ErrMalformed, "unknown scope %.40q: choose from %s", name, allScopes)
		}
		scope |= 1 << bit
	}
	return scope, nil
}

// Has reports whether s includes all of other.
func (s Scope) Has(other Scope) bool { return s&other == other }

// String returns a list such as "changes,refs".
func (s Scope) String() string {
	var names []string
	for bit, name := range scopeNames() {
		if s.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// MarshalText implements [encoding.TextMarshaler].
func (s Scope) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Scope) UnmarshalText(text []byte) (err error) {
	if *s = 0; len(text) > 0 {
		*s, err = ParseScope(string(text))
	}
	return err
}

// A Kind says what holds a key.
type Kind string

// The kinds. All but KindOwner are delegates.
const (
	KindOwner Kind = "owner"
	// KindDevice is a person's machine.
	KindDevice Kind = "device"
	// KindAgent is a program that writes changes for a person.
	KindAgent Kind = "agent"
	// KindHost is a machine that serves people, such as a runner.
	KindHost Kind = "host"
	// KindRecovery has no scope and no expiry. It signs only [Directory.Recover].
	KindRecovery Kind = "recovery"
)

func (k Kind) checkName(name string) error {
	switch k {
	case KindAgent:
		return CheckAgentName(name)
	case KindDevice, KindHost, KindRecovery:
		return checkText(string(k)+" name", name)
	}
	return &NameError{"delegate kind", string(k), "is not agent, device or host"}
}
