package cli

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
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
	options := oxygen.InitOptions{Options: a.options(), Bookmark: c.Bookmark}
	if options.Home == "" {
		return failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	var result initResult
	if _, err := options.Home.Profile(); errors.Is(err, identity.ErrNoKey) {
		result.NewKeys = oxygen.Name(options.Home)
		options.Name, options.Email = newProfile()
		// The library asks once to lock the new key, and again to use it.
		options.Passphrase = sync.OnceValues(a.choosePassphrase)
	}
	if a.repo, err = oxygen.Init(a.ctx, dir, options); err != nil {
		return err
	}
	defer a.repo.Close()
	result.Dir, result.Bookmark = a.repo.Dir(), a.repo.Bookmark()
	err = report(a, result, nil, func(r initResult) {
		if r.NewKeys != "" {
			a.chat.line("Made keys for %s in %s.", nameAndEmail(options.Name, options.Email), r.NewKeys)
		}
		a.chat.line("Made a repository in %s, with its files as the first change on %s.", r.Dir, bold.of(r.Bookmark))
		a.chat.hint("Next: `oxy agent start NAME` gives an agent a workspace, and `oxy commit -m MSG` records your own edits.")
	})
	if result.NewKeys != "" {
		a.warnIfUnlocked(options.Home)
	}
	return err
}

func (a *app) warnIfUnlocked(home identity.Home) {
	if key, err := home.Owner(nil); err != nil || key.Protected() || a.Quiet {
		return
	}
	a.out.flush()
	a.errOut.line("%s the owner key has no passphrase. Any program that can read %s, an agent included, can land work as you.",
		yellow.of("Warning:"), home.PersonDir())
	if !a.canPrompt() {
		a.errOut.line("A key is locked if %s is set when it is made.", passphraseVariable)
	}
	a.errOut.flush()
}

func newProfile() (name, email string) {
	name, email = os.Getenv("OXY_NAME"), os.Getenv("OXY_EMAIL")
	if account, err := user.Current(); name == "" && err == nil {
		name = cmp.Or(account.Name, account.Username)
	}
	return name, email
}

func nameAndEmail(name, email string) string {
	if email == "" {
		return name
	}
	return name + " <" + email + ">"
}
