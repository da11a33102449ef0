//go:build !unix

package cli

import (
	"errors"
	"os"
	"os/exec"
)

// become runs a program on this one's streams, and passes its exit code on.
func become(path string, args, environment []string) error {
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment, os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &failure{code: code{codeFailed.name, exit.ExitCode()}}
	}
	return err
}
