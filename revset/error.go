package revset

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/prose"
)

// The kinds of [Error], for [errors.Is].
var (
	// ErrSyntax is text that does not parse.
	ErrSyntax = errors.New("syntax error")
	// ErrInvalid is an unknown function, a wrong argument or a faulty alias.
	ErrInvalid = errors.New("invalid expression")
	// ErrNotFound is a name that stands for nothing. A [View] returns it too.
	ErrNotFound = errors.New("not found")
	// ErrAmbiguous is a prefix of several change IDs.
	ErrAmbiguous = errors.New("ambiguous change ID")
	// ErrCount is a failed exactly().
	ErrCount = errors.New("wrong number of changes")
	// ErrLimit is an expression that is too large or too deep.
	ErrLimit = errors.New("expression too large")
)

// An Error is a mistake at a place in an expression.
type Error struct {
	Kind       error  // one of this package's Err values, or errors.ErrUnsupported
	Message    string // what is wrong
	Suggestion string // what was probably meant at Column, or empty
	Source     string // the expression, or the text of Alias
	Alias      string // the declaration of the alias that holds the mistake, or empty
	Column     int    // in characters from the start of Source, counting from 1
}

func (e *Error) Error() string {
	place := "revset"
	if e.Alias != "" {
		place = fmt.Sprintf("revset alias %q", e.Alias)
	}
	text := fmt.Sprintf("%s, column %d: %s", place, e.Column, e.Message)
	if e.Suggestion != "" {
		text += "; did you mean " + e.Suggestion + "?"
	}
	return text
}

// Unwrap returns e.Kind.
func (e *Error) Unwrap() error { return e.Kind }

// Caret returns two lines: the source near the mistake, and a caret under it.
func (e *Error) Caret() string {
	const reach = 60
	source := []rune(prose.Blank(e.Source))
	at := min(max(e.Column-1, 0), len(source))
	before, after := string(source[:at]), string(source[at:])
	if at > reach {
		before = "…" + string(source[at-reach:at])
	}
	if len(source) > at+reach {
		after = string(source[at:at+reach]) + "…"
	}
	return before + after + "\n" + strings.Repeat(" ", utf8.RuneCountInString(before)) + "^"
}

func (e *Error) suggesting(text string) *Error {
	e.Suggestion = text
	return e
}

// A position is a place in an expression or in the text of an alias.
type position struct {
	source string
	alias  string
	offset int
}

func (p position) errorf(kind error, format string, args ...any) *Error {
	return &Error{
		Kind:    kind,
		Message: fmt.Sprintf(format, args...),
		Source:  p.source,
		Alias:   p.alias,
		Column:  utf8.RuneCountInString(p.source[:p.offset]) + 1,
	}
}
