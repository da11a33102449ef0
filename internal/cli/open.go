package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/gitconfig"
)

const storeDir = ".oxy"

// keyHome is empty if the environment names no place for it. Reading needs none.
func keyHome() identity.Home {
	if dir := os.Getenv("OXY_HOME"); dir != "" {
		if abs, err := filepath.Abs(expandHome(dir)); err == nil {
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

// options are for the repository whose first workspace is root.
func (a *app) options(root string) (oxygen.Options, error) {
	options := oxygen.Options{
		Home: keyHome(), Passphrase: a.passphrase, OnlyWorkspace: a.only, Hub: a.hubClient(),
		RevsetAliases: a.revsetAliases, Progress: a.progressFunc(),
	}
	if a.adjust != nil {
		a.adjust(&options)
	}
	var excludes string
	git, err := gitconfig.Read(root, gitconfig.Options{LookupEnv: os.LookupEnv})
	if err == nil {
		excludes, err = git.ExcludesFile()
	}
	if err != nil {
		// To go on would commit what the user has told git to ignore.
		return options, failf(codeConfig, "cannot tell from git's config which files to ignore: %v", err)
	}
	if excludes != "" {
		options.ExcludeFiles = []string{excludes}
	}
	return options, nil
}

// open needs the repository's root for its options, and the options to learn
// the root for certain. A guess is right except in a workspace that lies elsewhere.
func (a *app) open() error {
	root := cmp.Or(a.only.Root, likelyRoot(a.dir))
	if err := a.openWithRoot(root); err != nil || a.repo.Root() == root {
		return err
	}
	defer a.repo.Close()
	return a.openWithRoot(a.repo.Root())
}

func (a *app) openWithRoot(root string) error {
	options, err := a.options(root)
	if err == nil {
		a.repo, err = oxygen.Open(a.ctx, a.dir, options)
	}
	return err
}

func likelyRoot(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, storeDir)); err == nil {
			break
		}
	}
	return dir
}
