package cli

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/gitconfig"
)

type initCmd struct {
	Dir      string `arg:"" optional:"" help:"Where to make it. The default is the current directory."`
	Bookmark string `placeholder:"NAME" help:"The first bookmark, where work lands. The default is git's branch, or else main."`
}

type initResult struct {
	// Dir is the new repository.
	Dir string `json:"dir"`
	// Bookmark is its first.
	Bookmark string `json:"bookmark"`
	// NewKeys is the directory of the keys, if they were made just now.
	NewKeys oxygen.NullString `json:"new_keys"`
}

func (c *initCmd) run(a *app) (err error) {
	dir := cmp.Or(a.path(c.Dir), a.dir)
	options := oxygen.InitOptions{Bookmark: c.Bookmark}
	if options.Options, err = a.options(dir); err != nil {
		return err
	}
	fresh, err := a.expectKeys(dir, "")
	if err != nil {
		return err
	}
	var result initResult
	if fresh != nil {
		result.NewKeys, options.Name, options.Email = oxygen.NullString(options.Home), fresh.Name, fresh.Email
		defer a.warnIfUnlocked(options.Home) // the keys stay even if the rest fails
	}
	if a.repo, err = oxygen.Init(a.ctx, dir, options); err != nil {
		return err
	}
	defer a.repo.Close()
	result.Dir, result.Bookmark = a.repo.Dir(), a.repo.Bookmark()
	return report(a, result, nil, func(r initResult) {
		if fresh != nil {
			showNewKeys(a.chat, *fresh)
		}
		a.chat.line("Made a repository in %s, on %s.", r.Dir, bold.of(r.Bookmark))
		a.chat.hint("Next: `oxy agent start NAME` gives an agent a workspace, and `oxy hook install claude` lets Claude Code start its own.")
		if a.repo.BesideGit() {
			a.chat.hint("For your own work, go on using git.")
		} else {
			a.chat.hint("`oxy commit -m MSG` records your own edits.")
		}
	})
}

// expectKeys readies for the library to make keys, and returns whose they will be: nil if there are some already.
func (a *app) expectKeys(dir, name string) (*identity.Profile, error) {
	home := keyHome()
	if home == "" {
		return nil, failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	if _, err := home.Profile(); !errors.Is(err, identity.ErrNoKey) {
		return nil, nil
	}
	usual, email := newProfile(dir)
	if name = cmp.Or(name, usual); name == "" {
		return nil, failf(codeConfig, "your keys need a name: set OXY_NAME")
	}
	// The library asks once to lock the new key, and again to use it.
	a.newPassphrase = sync.OnceValues(a.choosePassphrase)
	return &identity.Profile{Name: name, Email: email}, nil
}

func showNewKeys(p *printer, owner identity.Profile) {
	p.line("Made keys for %s in %s.", nameAndEmail(owner.Name, owner.Email), keyHome())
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
		a.errOut.line("`oxy identity rotate` replaces it with a locked one: on a terminal, or with %s set.", passphraseVariable)
	}
	a.errOut.flush()
}

func newProfile(dir string) (name, email string) {
	if git, err := gitconfig.Read(dir, gitconfig.Options{LookupEnv: os.LookupEnv}); err == nil {
		name, _ = git.Get("user.name")
		email, _ = git.Get("user.email")
	}
	return cmp.Or(os.Getenv("OXY_NAME"), name, accountName()), cmp.Or(os.Getenv("OXY_EMAIL"), email)
}

// accountName returns the system's full name for this user, or else their login, or else "".
func accountName() string {
	account, err := user.Current()
	if err != nil {
		return cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"))
	}
	return cmp.Or(account.Name, account.Username)
}

func nameAndEmail(name, email string) string {
	if email == "" {
		return name
	}
	return name + " <" + email + ">"
}
