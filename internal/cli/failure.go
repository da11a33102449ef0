package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/revset"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitRefused
	exitUnverified
)

// A code is a kind of failure. Scripts rely on both halves.
type code struct {
	name string
	exit int
}

var (
	codeFailed        = code{"failed", exitFailed}
	codeNoRepository  = code{"no_repository", exitFailed}
	codeNotFound      = code{"not_found", exitFailed}
	codeExists        = code{"exists", exitFailed}
	codeBlocked       = code{"blocked", exitFailed}
	codeCorrupt       = code{"corrupt", exitFailed}
	codeNewerFormat   = code{"newer_format", exitFailed}
	codeConfig        = code{"config", exitFailed}
	codeInterrupted   = code{"interrupted", exitFailed}
	codeCannotConfine = code{"cannot_confine", exitFailed}
	codeUnavailable   = code{"unavailable", exitFailed}
	codeUsage         = code{"usage", exitUsage}
	codeRevset        = code{"revset", exitUsage}
	codeInvalid       = code{"invalid", exitUsage}
	codeRefused       = code{"refused", exitRefused}
	codeLocked        = code{"locked", exitRefused}
	codeUnverified    = code{"unverified", exitUnverified}
)

// checked ends a check that has already printed its findings.
func checked(ok bool, otherwise code, err error) error {
	if err == nil && !ok {
		return &failure{code: otherwise}
	}
	return err
}

// A failure is an error as it is shown. Its text is not yet escaped.
type failure struct {
	code
	message      string   // empty if the result has said it all
	detail       []string // further lines, for people
	requirements []oxygen.Requirement
}

func failf(c code, format string, args ...any) *failure {
	return &failure{code: c, message: fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.message }

func (f *failure) print(p *printer) {
	if f.message != "" {
		p.line("%s %s", red.of("oxy:"), f.message)
	}
	for _, line := range f.detail {
		p.line("  %s", line)
	}
	showRequirements(p, f.requirements)
	_ = p.close() // there is nowhere left to complain to
}

type jsonFailure struct {
	Error struct {
		Code         string               `json:"code"`
		Message      string               `json:"message"`
		Requirements []oxygen.Requirement `json:"requirements,omitempty"`
	} `json:"error"`
}

func (f *failure) asJSON() (j jsonFailure) {
	lines := append([]string{f.message}, f.detail...)
	for _, r := range f.requirements {
		if !r.Met {
			lines = append(lines, r.Reason)
		}
	}
	j.Error.Code, j.Error.Message, j.Error.Requirements = f.name, strings.Join(lines, "\n"), f.requirements
	return j
}

func (a *app) describe(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{code: classify(err), message: oneLine(err)}
	if f.code == codeInterrupted && errors.Is(err, oxygen.ErrPartial) {
		f.message = strings.ReplaceAll(f.message, context.Canceled.Error(), "interrupted")
	} else if f.code == codeInterrupted {
		if f.message = "interrupted"; errors.Is(err, oxygen.ErrUnfinished) {
			f.message = "interrupted, but the command has taken effect: `oxy status` writes the rest of its files"
		}
	} else if f.code == codeCannotConfine {
		f.detail = []string{"Nothing was run. With --unconfined the command runs with all of your access, keys included."}
	} else if errors.Is(err, identity.ErrWrongPassphrase) {
		f.detail = a.passphraseAdvice()
	} else if mistake, ok := errors.AsType[*revset.Error](err); ok {
		f.detail = strings.Split(strings.TrimRight(mistake.Caret(), "\n"), "\n")
		if origin := a.aliasOrigins[mistake.Alias]; origin != "" {
			f.message = origin + ": " + f.message
		}
	} else if refusal, ok := errors.AsType[*policy.RefusedError](err); ok && len(refusal.Decision.Unmet()) > 1 {
		before, after, quoted := strings.Cut(f.message, refusal.Error())
		if !quoted {
			before = ""
		}
		f.message = before + refusalHeadline(refusal) + ":"
		f.detail = lists.Map(refusal.Decision.Unmet(), func(r policy.Requirement) string { return r.Reason })
		if advice := strings.TrimLeft(after, ";: "); advice != "" {
			f.detail = append(f.detail, advice)
		}
	}
	return f
}

func classify(err error) code {
	if _, newer := errors.AsType[*oxy.VersionError](err); newer {
		return codeNewerFormat
	}
	if mistake, ok := errors.AsType[*revset.Error](err); ok {
		if errors.Is(mistake, revset.ErrNotFound) {
			return codeNotFound
		}
		return codeRevset
	}
	for _, kind := range []struct {
		err error
		code
	}{
		{context.Canceled, codeInterrupted},
		{oxygen.ErrCannotConfine, codeCannotConfine},
		{oxygen.ErrUnverified, codeUnverified},
		{identity.ErrNoPassphrase, codeLocked},
		{identity.ErrWrongPassphrase, codeLocked},
		{oxygen.ErrRefused, codeRefused},
		{oxygen.ErrInvalid, codeInvalid},
		{identity.ErrMistyped, codeInvalid},
		{oxygen.ErrNoRepository, codeNoRepository},
		{oxygen.ErrNotFound, codeNotFound},
		{oxygen.ErrExists, codeExists},
		{oxygen.ErrBlocked, codeBlocked},
		{oxygen.ErrCorrupt, codeCorrupt},
		{transparency.ErrUnverified, codeUnverified},
		{transparency.ErrNoEvidence, codeUnverified},
		{hub.ErrRefused, codeRefused},
		{hub.ErrInvalid, codeInvalid},
		{hub.ErrExists, codeExists},
		{hub.ErrUnavailable, codeUnavailable},
		{hub.ErrUnreachable, codeUnavailable},
		{hub.ErrNotHub, codeNotFound},
	} {
		if errors.Is(err, kind.err) {
			return kind.code
		}
	}
	return codeFailed
}

// oneLine undoes the line breaks of errors.Join. Any others come from data, and get escaped.
func oneLine(err error) string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		if parts := joined.Unwrap(); strings.Join(lists.Map(parts, error.Error), "\n") == err.Error() {
			return strings.Join(lists.Map(parts, oneLine), "; ")
		}
	}
	return err.Error()
}
