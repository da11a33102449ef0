package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/oxygen-vcs/oxy/identity"
)

const (
	passphraseVariable = "OXY_PASSPHRASE"
	passwordVariable   = "OXY_PASSWORD"
	passphraseTries    = 3
)

func (a *app) canPrompt() bool { return a.errOut.terminal && isTerminal(os.Stdin) }

// passphrase unlocks the owner key. The library asks only if that is locked, and needed.
func (a *app) passphrase() (string, error) {
	if a.newPassphrase != nil {
		return a.newPassphrase()
	}
	if given := os.Getenv(passphraseVariable); given != "" {
		return a.passphraseFrom(passphraseVariable, given), nil
	}
	if !a.canPrompt() {
		return "", failf(codeLocked, "this needs the owner key, which is locked: set %s, or run it on a terminal", passphraseVariable)
	}
	const question = "Passphrase for the owner key: "
	// After a rotation there are several owner keys, and only the library knows which it wants.
	if _, err := os.Stat(filepath.Join(keyHome().PersonDir(), "owners")); err == nil {
		return a.prompt(question)
	}
	// Once the library has a wrong answer, the command fails. So try each here.
	var answer string
	key, err := keyHome().Owner(func() (_ string, err error) {
		answer, err = a.prompt(question)
		return answer, err
	})
	if err != nil {
		return "", err
	}
	for range passphraseTries - 1 {
		if err := key.Unlock(); !errors.Is(err, identity.ErrWrongPassphrase) {
			return answer, err
		}
		a.errOut.line("That is not it.")
	}
	err = key.Unlock()
	return answer, err
}

// passphraseFrom notes where a passphrase came from that was not typed, in case it is wrong.
func (a *app) passphraseFrom(source, passphrase string) string {
	if a.passphraseNote = "It came from " + source + "."; passphrase != strings.TrimSpace(passphrase) {
		a.passphraseNote = "It came from " + source + ", and has white space at an end, which counts."
	}
	return passphrase
}

func (a *app) passphraseAdvice() []string {
	advice := []string{"A passphrase cannot be reset. If it is lost, `oxy help identity rotate` says what to do."}
	if a.passphraseNote == "" {
		return advice
	}
	return append([]string{a.passphraseNote}, advice...)
}

// choosePassphrase locks a new owner key, or returns "" to leave it open.
func (a *app) choosePassphrase() (string, error) {
	if given, set := os.LookupEnv(passphraseVariable); set || !a.canPrompt() {
		return given, nil
	}
	return a.askNewPassphrase()
}

func (a *app) askNewPassphrase() (string, error) {
	a.errOut.line("Your owner key lands work and delegates to agents. A passphrase keeps agents from using it.")
	for range passphraseTries {
		first, err := a.prompt("New passphrase (empty for none): ")
		if err != nil || first == "" {
			return "", err
		}
		if second, err := a.prompt("The same again: "); err != nil || second == first {
			return first, err
		}
		a.errOut.line("Those differ.")
	}
	return "", failf(codeFailed, "no passphrase was chosen, and nothing was made")
}

// prompt reads a line without echo. Ctrl-C leaves the terminal as it was.
func (a *app) prompt(question string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	a.interrupt()
	a.progress.clear()
	a.errOut.raw(question)
	a.errOut.flush()
	defer a.errOut.flush()
	defer a.errOut.raw("\n")

	var answer []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		answer, err = term.ReadPassword(terminal)
		answered <- err
	}()
	select {
	case err := <-answered:
		if errors.Is(err, io.EOF) {
			err = identity.ErrNoPassphrase
		}
		return string(answer), err
	case <-a.ctx.Done():
		return "", errors.Join(a.ctx.Err(), term.Restore(terminal, before))
	}
}
