//go:build !linux

package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
)

// Available returns an [ErrUnavailable] that says why.
func Available() error {
	return fmt.Errorf("%w: that takes Linux, and this is %s", ErrUnavailable, runtime.GOOS)
}

// A Domain exists only on Linux.
type Domain struct{}

// New fails.
func New(Policy) (*Domain, error) { return nil, Available() }

// AllowOutput fails.
func (*Domain) AllowOutput(io.Writer) error { return Available() }

// Start fails.
func (*Domain) Start(*exec.Cmd) error { return Available() }

// Close does nothing.
func (*Domain) Close() {}

// MaybeConfined is false.
func MaybeConfined() bool { return false }

// A Relay exists only on Linux.
type Relay struct{}

// Listen fails.
func Listen(string) (*Relay, error) { return nil, Available() }

// Serve does nothing.
func (*Relay) Serve(Handler) {}

// Close does nothing.
func (*Relay) Close() {}

// Call finds no relay.
func Call(string, Request) (int, error) { return 0, ErrNoRelay }

// Detach does nothing.
func Detach(*exec.Cmd) {}

// EndGroupWith does nothing here.
func EndGroupWith(*os.Process) {}
