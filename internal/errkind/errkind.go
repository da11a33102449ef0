// Package errkind gives an error a kind that errors.Is finds, and that its text does not show.
package errkind

import (
	"errors"
	"fmt"
	"io/fs"
)

// The kinds of a repository's errors. Package oxygen exports and describes them.
//
//nolint:errname,revive,staticcheck // the package's name says what they are
var (
	NoRepository = errors.New("not an Oxygen repository")
	NotFound     = errors.New("not found")
	Exists       = errors.New("already exists")
	Invalid      = errors.New("invalid argument")
	Refused      = errors.New("refused")
	Blocked      = errors.New("blocked")
	Partial      = errors.New("partly done")
)

type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

// New is fmt.Errorf with a kind.
func New(kind error, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

// With adds a kind to an error. It returns nil for nil.
func With(kind, err error) error {
	if err == nil {
		return nil
	}
	return kindError{err, kind}
}

// Of returns the kind that err itself was given, and not that of an error which it wraps. It may be nil.
func Of(err error) error {
	given, _ := err.(kindError) //nolint:errorlint // only the outermost is meant
	return given.kind
}

// Narrower returns a new kind of error, which matches a wider one too.
func Narrower(wider error, text string) error { return &narrowerError{wider, text} }

type narrowerError struct {
	wider error
	text  string
}

func (e *narrowerError) Error() string { return e.text }

func (e *narrowerError) Unwrap() error { return e.wider }

// UnlessAbsent returns nil if the error is that a file does not exist.
func UnlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
