// Package testenv finds the outside programs that tests use.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of an outside program, or calls Missing.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not installed")
	}
	return path
}

// Missing skips the test and says why. Under CI=true it fails the test.
func Missing(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}
