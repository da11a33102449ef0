//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

// EndWithParent does nothing: only Linux signals a process when its parent dies.
func EndWithParent(*exec.Cmd, os.Signal) {}

func unprivileged(*exec.Cmd, ...string) error { return nil }
