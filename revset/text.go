package revset

import (
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	textKinds     = "exact glob regex substring"
	globOperators = `*?[]{}\`
	// maxGlobChoices bounds the backtracking through {a,b} alternatives.
	maxGlobChoices = 1024
	// shortestKeyPrefix keeps names such as "dba" from matching keys by chance.
	shortestKeyPrefix = 6
)

// textPattern compiles the kinds that every string takes. The kinds that the
// caller has tried are for the error.
func textPattern(p pattern, tried string) (func(string) bool, error) {
	kind, fold := p.caseRule()
	value := fold(p.value)
	switch kind {
	case "exact":
		return func(text string) bool { return fold(text) == value }, nil
	case "substring":
		return func(text string) bool { return strings.Contains(fold(text), value) }, nil
	case "glob":
		// Outside paths a slash is an ordinary character, so hide it from the matcher.
		hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\U0010FFFF") }
		match, err := p.compileGlob(hideSlashes(value))
		return func(text string) bool { return match(hideSlashes(fold(text))) }, err
	case "regex":
		re, err := regexp.Compile(p.value)
		if err == nil && kind != p.kind {
			re, err = regexp.Compile("(?i)" + p.value)
		}
		if err != nil {
			return nil, p.at.errorf(ErrInvalid, "%v", err)
		}
		return re.MatchString, nil
	}
	return nil, p.unknownKind(textKinds + " " + tried)
}

func (p pattern) compileGlob(glob string) (func(string) bool, error) {
	if !doublestar.ValidatePattern(glob) {
		return nil, p.at.errorf(ErrInvalid, "%q is not a valid glob", p.value)
	}
	choices := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		if choices *= strings.Count(group, ",") + 1; choices > maxGlobChoices {
			return nil, p.at.errorf(ErrLimit, "the glob has more than %d alternatives", maxGlobChoices)
		}
	}
	return func(text string) bool { return doublestar.MatchUnvalidated(glob, text) }, nil
}

func namePattern(p pattern) (func(string) bool, error) {
	return textPattern(p.withKind("glob"), "")
}

// searchKind is the kind of a bare string that is looked for in a text. A star
// in quotes is literal, so that "*ptr" finds what it says.
func searchKind(p pattern) string {
	switch {
	case p.value == "":
		return "exact"
	case !p.quoted && strings.Contains(p.value, "*"):
		return "glob"
	default:
		return "substring"
	}
}

func descriptionPattern(p pattern) (func(string) bool, error) {
	return linePattern(p.withKind(searchKind(p) + "-i"))
}

func linePattern(p pattern) (func(string) bool, error) {
	match, err := textPattern(p.withKind(searchKind(p)), "")
	return func(text string) bool { return match(strings.TrimRight(text, "\r\n")) }, err
}

func authorPattern(p pattern) (func(Identity) bool, error) {
	return identityPattern(p.withKind(searchKind(p) + "-i"))
}

// signerPattern takes a bare string for a whole name, or the start of a key ID.
func signerPattern(p pattern) (func(Identity) bool, error) {
	match, err := identityPattern(p.withKind("glob"))
	if p.kind != "" || len(p.value) < shortestKeyPrefix {
		return match, err
	}
	return func(id Identity) bool { return match(id) || id.hasKeyPrefix(p.value) }, err
}

func identityPattern(p pattern) (func(Identity) bool, error) {
	if p.kind == "key" {
		return func(id Identity) bool { return id.hasKeyPrefix(p.value) }, nil
	}
	match, err := textPattern(p, "key")
	return func(id Identity) bool { return match(id.Name) || id.Email != "" && match(id.Email) }, err
}

func (id Identity) hasKeyPrefix(prefix string) bool {
	return prefix != "" && strings.HasPrefix(id.KeyID, strings.ToLower(prefix))
}
