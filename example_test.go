package oxy_test

import (
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
)

// Data from a later release is told apart from damage in the same way in every package.
func ExampleVersionError() {
	_, err := identity.ParseRecoveryKey("OXY-RECOVERY-2:0123456789")
	if newer, ok := errors.AsType[*oxy.VersionError](err); ok {
		fmt.Println("found version", newer.Found, "and know", newer.Known)
	}
	// Output: found version 2 and know 1
}
