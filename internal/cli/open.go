package cli

import (
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// keyHome is empty if the environment names no place for it. Reading needs none.
func keyHome() identity.Home {
	if dir := os.Getenv("OXY_HOME"); dir != "" {
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
		return identity.Home(dir)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return identity.Home(filepath.Join(dir, "oxy"))
}

func (a *app) options() oxygen.Options {
	return oxygen.Options{
		Home: keyHome(), Passphrase: a.passphrase,
		RevsetAliases: a.revsetAliases, Progress: a.progressFunc(),
	}
}

func (a *app) open() (err error) {
	a.repo, err = oxygen.Open(a.ctx, a.dir, a.options())
	return err
}
