package vault

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

const (
	maxLocation    = 4096
	hubFingerprint = 32
)

// An Address says where a vault is and which one it is, so that a first clone
// takes nothing on the store's word. As text it is LOCATION#REPOID-VAULTID,
// and on a hub LOCATION#REPOID-VAULTID-HUB.
type Address struct {
	// Location is a directory's absolute path, or an http or https URL.
	Location string
	// Repo is the repository that the vault is for. It is zero in a bare location.
	Repo identity.RepoID
	// Vault is the ID of the first event. It is zero in a bare location.
	Vault identity.ID
	// Hub is the fingerprint of the hub's keys. It may be empty.
	Hub string
}

// ParseAddress reads an address or a bare location; [Resolve] completes the
// latter. It makes a relative path absolute.
func ParseAddress(text string) (a Address, err error) {
	text = strings.TrimSpace(text)
	if at := strings.LastIndexByte(text, '#'); at >= 0 && (isURL(text) || looksLikePin(text[at+1:])) {
		var version uint
		if _, err := fmt.Sscanf(text[at+1:], "v%3d-", &version); err == nil && version > 1 {
			return Address{}, &codec.VersionError{What: "the address", Found: version, Known: 1}
		}
		repo, vault, _ := strings.Cut(text[at+1:], "-")
		vault, hub, onHub := strings.Cut(vault, "-")
		if a.Hub = strings.ToLower(hub); onHub && !IsHubFingerprint(a.Hub) {
			return Address{}, because(ErrInvalid, "the address is damaged or cut short: it ends in the hub's fingerprint, which has %d letters and digits", hubFingerprint)
		}
		if a.Repo.UnmarshalText([]byte(repo)) != nil || a.Vault.UnmarshalText([]byte(vault)) != nil || !a.pinned() {
			return Address{}, because(ErrInvalid, "the address is damaged or cut short: after '#' come 64 hexadecimal digits, '-' and 64 more")
		}
		text = text[:at]
	}
	if a.Location, err = cleanLocation(text); err != nil {
		return Address{}, err
	}
	return a, nil
}

// IsHubFingerprint reports whether text has the form of [Address.Hub].
func IsHubFingerprint(text string) bool {
	return len(text) == hubFingerprint && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// looksLikePin tells a pin, even a damaged one, from a path that has a '#'.
func looksLikePin(text string) bool {
	const enough = 16 // hexadecimal digits in a row
	digits := strings.FieldsFunc(text, func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) })
	return slices.ContainsFunc(digits, func(run string) bool { return len(run) >= enough }) && !strings.ContainsAny(text, `/\`)
}

func isURL(location string) bool { return strings.Contains(location, "://") }

func cleanLocation(location string) (string, error) {
	if location == "" || len(location) > maxLocation || strings.ContainsFunc(location, unicode.IsControl) {
		return "", because(ErrInvalid, "a location is a directory's path or a URL, on one line of at most %d bytes", maxLocation)
	}
	if !isURL(location) {
		return filepath.Abs(location)
	}
	scheme, rest, _ := strings.Cut(location, "://")
	host, path, _ := strings.Cut(rest, "/")
	switch scheme = strings.ToLower(scheme); {
	case scheme != "http" && scheme != "https":
		return "", because(ErrInvalid, "unknown scheme %.20q: give a directory's path, or an http or https URL; for git, after oxy::", scheme)
	case host == "" || strings.Contains(host, "@") || strings.ContainsAny(rest, "?#") || strings.ContainsFunc(rest, unicode.IsSpace):
		return "", because(ErrInvalid, "a vault's URL has a host, and no user name, password, query or space")
	}
	return scheme + "://" + strings.TrimRight(strings.ToLower(host)+"/"+path, "/"), nil
}

// IsURL reports whether the location is a URL. Otherwise its store is a [Dir].
func (a Address) IsURL() bool { return isURL(a.Location) }

func (a Address) pinned() bool { return a.Vault != identity.ID{} }

// String returns what [ParseAddress] reads.
func (a Address) String() string {
	if !a.pinned() {
		return a.Location
	}
	return strings.TrimSuffix(fmt.Sprintf("%s#%s-%s-%s", a.Location, a.Repo, a.Vault, a.Hub), "-")
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}
