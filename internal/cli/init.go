package cli

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/cli/account"
	"github.com/oxygen-vcs/oxy/internal/cli/gitconfig"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type initCmd struct {
	Dir      string `arg:"" optional:"" help:"Where to make it. The default is the current directory."`
	Bookmark string `placeholder:"NAME" help:"The first bookmark, where work lands. The default is main."`
}

type initResult struct {
	Dir      string `json:"dir"`
	Bookmark string `json:"bookmark"`
	// NewKeys is the directory of the keys, if they were made just now.
	NewKeys oxygen.Name `json:"new_keys"`
}

func (c *initCmd) run(a *app) (err error) {
	dir := cmp.Or(a.path(c.Dir), a.dir)
	options := oxygen.InitOptions{Bookmark: c.Bookmark}
	if options.Options, err = a.options(dir); err != nil {
		return err
	}
	if options.Home == "" {
		return failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	var result initResult
	if _, err := options.Home.Profile(); errors.Is(err, identity.ErrNoKey) {
		result.NewKeys = oxygen.Name(options.Home)
		options.Name, options.Email = newProfile(dir)
		if options.Name == "" {
			return failf(codeConfig, "your keys need a name: set OXY_NAME")
		}
		// The library asks once to lock the new key, and again to use it.
		options.Passphrase = sync.OnceValues(a.choosePassphrase)
		defer a.warnIfUnlocked(options.Home) // the keys stay even if the rest fails
	}
	if a.repo, err = oxygen.Init(a.ctx, dir, options); err != nil {
		return err
	}
	defer a.repo.Close()
	result.Dir, result.Bookmark = a.repo.Dir(), a.repo.Bookmark()
	return report(a, result, nil, func(r initResult) {
		if r.NewKeys != "" {
			a.chat.line("Made keys for %s in %s.", nameAndEmail(options.Name, options.Email), r.NewKeys)
		}
		a.chat.line("Made a repository in %s, with its files as the first change on %s.", r.Dir, bold.of(r.Bookmark))
		a.chat.hint("Next: `oxy agent start NAME` gives an agent a workspace, and `oxy commit -m MSG` records your own edits.")
	})
}

func (a *app) warnIfUnlocked(home identity.Home) {
	if key, err := home.Owner(nil); err != nil || key.Protected() || a.Quiet {
		return
	}
	a.progress.clear()
	a.out.flush()
	a.errOut.line("%s the owner key has no passphrase. Any program that can read %s, an agent included, can land work as you.",
		yellow.of("Warning:"), home.PersonDir())
	if !a.canPrompt() {
		a.errOut.line("A key is locked if %s is set when it is made.", passphraseVariable)
	}
	a.errOut.flush()
}

func newProfile(dir string) (name, email string) {
	if git, err := gitconfig.Read(dir); err == nil {
		name, _ = git.Get("user.name")
		email, _ = git.Get("user.email")
	}
	return cmp.Or(os.Getenv("OXY_NAME"), name, account.Name()), cmp.Or(os.Getenv("OXY_EMAIL"), email)
}

func nameAndEmail(name, email string) string {
	if email == "" {
		return name
	}
	return name + " <" + email + ">"
}
