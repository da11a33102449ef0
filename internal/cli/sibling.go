package cli

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// runSibling hands the process over to a program that is installed with oxy,
// and holds what would slow every start if oxy linked it.
func (a *app) runSibling(name string, args, environment []string) error {
	path, err := findSibling(name)
	if err != nil {
		return err
	}
	a.out.flush()
	if a.serving() {
		args = append([]string{oxygen.SupervisorCommand, a.only.Root, a.only.Name}, args...)
	}
	return become(path, args, environment)
}

// findSibling looks beside this program, where the versions match, and then on the PATH.
func findSibling(name string) (string, error) {
	var candidates []string
	if own, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(own); err == nil {
			candidates = append(candidates, filepath.Join(filepath.Dir(resolved), name))
		}
		candidates = append(candidates, filepath.Join(filepath.Dir(own), name))
	}
	for _, candidate := range append(candidates, name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", failf(codeNotFound, "this needs the program %s, which is neither beside oxy nor on the PATH: install it from Oxygen's source with `go install ./cmd/%[1]s`", name)
}
