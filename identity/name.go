package identity

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on names, in bytes.
const (
	MaxName = 256 // a person's, device's or host's name, or an email address
	// MaxAgentName is the limit of [CheckAgentName].
	MaxAgentName = 64
)

// A Profile is what a person says about themselves.
type Profile struct {
	// Name is one line of text.
	Name string `cbor:"0,keyasint" json:"name"`
	// Email may be empty.
	Email string `cbor:"1,keyasint,omitempty" json:"email"`
	// Expires ends the rights of the person and of all their delegates.
	Expires Time `cbor:"2,keyasint,omitempty" json:"expires"`
}

func (p Profile) check() error {
	if !p.Expires.inRange() {
		return malformed("the expiry is out of range")
	}
	if p.Email != "" {
		if err := checkText("email address", p.Email); err != nil {
			return err
		}
	}
	return checkText("name", p.Name)
}

// CheckAgentName returns a [*NameError] unless name is safe as one part of a
// path and of a bookmark: ASCII letters, digits, '.', '_' and '-', beginning
// with a letter or digit.
func CheckAgentName(name string) error {
	var reason string
	switch {
	case name == "" || len(name) > MaxAgentName:
		reason = fmt.Sprintf("must have 1 to %d characters", MaxAgentName)
	case strings.ContainsFunc(name, notInAgentName):
		reason = "may hold only ASCII letters, digits, '.', '_' and '-'"
	case isSeparator(rune(name[0])):
		reason = "must begin with a letter or digit"
	case strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock"):
		reason = `may not hold ".." or end in "." or ".lock"`
	case isWindowsDevice(name):
		reason = "is a device name on Windows: choose another"
	default:
		return nil
	}
	return &NameError{"agent name", name, reason}
}

func isSeparator(r rune) bool { return r == '.' || r == '_' || r == '-' }

func notInAgentName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !isSeparator(r)
}

func isWindowsDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	switch stem = strings.ToLower(stem); stem {
	case "con", "prn", "aux", "nul":
		return true
	}
	return len(stem) == len("com1") && (stem[:3] == "com" || stem[:3] == "lpt") && unicode.IsDigit(rune(stem[3]))
}

// CheckLabel returns a [*NameError] unless label could name a person or a device.
func CheckLabel(label string) error { return checkText("label", label) }

// checkText keeps a name to one line, since it goes into conflict markers.
func checkText(what, text string) error {
	switch {
	case strings.TrimSpace(text) == "" || len(text) > MaxName:
		return &NameError{what, text, fmt.Sprintf("must not be blank or longer than %d bytes", MaxName)}
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return &NameError{what, text, "must be UTF-8 without control characters"}
	}
	return nil
}
