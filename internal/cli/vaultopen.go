package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

// vaultFlag is for the commands that also work without a repository.
type vaultFlag struct {
	Remote string `placeholder:"REMOTE" help:"A remote's name or a vault's address. The default is the only one, or else origin, of this repository or of git's."`
}

// onVault calls do with the chosen vault, and reports its result.
func onVault[T any](a *app, f vaultFlag, do func(*oxygen.Vault) (T, error), show func(T)) error {
	v, err := a.chooseVault(f.Remote)
	if a.repo != nil {
		defer a.repo.Close()
	}
	if err != nil {
		return err
	}
	result, err := do(v)
	return report(a, result, err, show)
}

// chooseVault tries the repository's remotes, and then git's or an address. An agent has only the first.
func (a *app) chooseVault(remote string) (*oxygen.Vault, error) {
	isAddress := remote != "" && identity.CheckAgentName(remote) != nil
	if isAddress {
		remote = a.location(remote)
	}
	missing := a.open()
	if missing == nil {
		v, err := a.repo.Vault(a.ctx, remote)
		if missing = err; !errors.Is(err, oxygen.ErrNotFound) {
			return v, err
		}
	} else if !errors.Is(missing, oxygen.ErrNoRepository) || a.serving() {
		return nil, missing
	}
	if !isAddress {
		var err error
		if remote, err = a.gitVault(remote); err != nil {
			return nil, err
		} else if remote == "" && a.repo == nil {
			return nil, failf(codeNoRepository, "there is no vault here: run this in an Oxygen repository, or a git repository with an %s remote, or give --remote ADDRESS", gitURLPrefix)
		} else if remote == "" {
			return nil, missing
		}
	}
	return a.openVault(remote)
}

func (a *app) openVault(address string) (*oxygen.Vault, error) {
	options, err := a.keyOptions()
	if err != nil {
		return nil, err
	}
	return oxygen.OpenVault(a.ctx, address, options)
}

// keyOptions are for a command that opens no repository.
func (a *app) keyOptions() (oxygen.Options, error) {
	if keyHome() == "" {
		return oxygen.Options{}, failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	return a.options(a.dir)
}

// location reads an address as Oxygen or git spells it. It makes a path absolute, and leaves a URL as it is.
func (a *app) location(text string) string {
	text = expandHome(strings.TrimPrefix(strings.TrimSpace(text), gitURLPrefix))
	if text == "" || strings.Contains(text, "://") || filepath.IsAbs(text) {
		return text
	}
	return filepath.Join(a.dir, text)
}

// expandHome does what no shell does in quotes, or after "oxy::" or "--remote=".
func expandHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// gitVault returns the address of the enclosing git repository's oxy:: remote, or "".
func (a *app) gitVault(name string) (string, error) {
	home, _ := os.UserHomeDir() // without one, "~" is a name like any other
	address, err := gitremote.Find(a.ctx, a.dir, gitremote.FindOptions{Remote: name, UserHome: home})
	if errors.Is(err, gitremote.ErrAmbiguous) {
		err = failf(codeInvalid, "%v: name one with --remote", err)
	}
	return address, err
}

// textOrFile returns an argument that begins as the text itself does. Any other is a file's name, or "-".
func (a *app) textOrFile(arg string, prefixes ...string) ([]byte, error) {
	text := strings.ToLower(strings.TrimSpace(arg))
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
		return []byte(arg), nil
	}
	if err := a.checkOwnFile(arg); err != nil {
		return nil, err
	}
	return a.readInput(arg)
}

// checkOwnFile keeps a confined agent from having its supervisor open a file for it.
func (a *app) checkOwnFile(name string) error {
	if a.serving() && name != "" && name != "-" {
		return failf(codeRefused, "a confined agent cannot name a file here: use standard input and output")
	}
	return nil
}

// An outputFile is a new file for a secret or its ticket. It is begun before the work, so that
// nothing is published that could not then be saved.
type outputFile struct{ *atomicfile.Draft }

// createOutput returns nil for standard output. Only its owner can read the file.
func (a *app) createOutput(name string) (*outputFile, error) {
	if err := a.checkOwnFile(name); err != nil || name == "" || name == "-" {
		return nil, err
	}
	draft, err := atomicfile.Create(a.path(name), 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, failf(codeExists, "%s already exists: name a new file", name)
	} else if err != nil {
		return nil, err
	}
	return &outputFile{draft}, nil
}

// createSecret is createOutput for what must not be committed, as the next commit or hook would.
func (a *app) createSecret(name string) (*outputFile, error) {
	file, err := a.createOutput(name)
	if err != nil {
		return nil, err
	} else if file == nil {
		return nil, a.mayPrintSecret()
	}
	if err := a.checkUncommitted(file.Path); err != nil {
		file.finish()
		return nil, err
	}
	return file, nil
}

// mayPrintSecret refuses a standard output that leads to a working file. Only Linux says where it leads.
func (a *app) mayPrintSecret() error {
	path, _ := os.Readlink("/proc/self/fd/1")
	named, _ := os.Stat(path)
	if out, err := os.Stdout.Stat(); err == nil && out.Mode().IsRegular() && os.SameFile(named, out) {
		return a.checkUncommitted(path)
	}
	return nil
}

func (a *app) checkUncommitted(path string) error {
	around := app{globalFlags: globalFlags{Quiet: true}, ctx: a.ctx, errOut: a.errOut, dir: filepath.Dir(path), only: a.only, adjust: a.adjust}
	// A confined agent's file that is not in its own workspace is in none.
	if err := around.open(); errors.Is(err, oxygen.ErrNoRepository) || a.serving() && errors.Is(err, oxygen.ErrRefused) {
		return nil
	} else if err != nil {
		return err
	}
	defer around.repo.Close()
	if committed, err := around.repo.WouldCommit(a.ctx, path); !committed || err != nil {
		return err
	}
	// Git would commit what only .oxyignore lists.
	return failf(codeInvalid, "%s would be committed with the working files: name a file outside %s, or list it in .gitignore first", path, around.repo.Dir())
}

func (f *outputFile) save(data []byte) error {
	if f == nil {
		return nil
	}
	return f.Save(data)
}

func (f *outputFile) finish() {
	if f != nil {
		f.Close()
	}
}

// aside returns where to chat while standard output may be on its way to a file. Flush it.
func (a *app) aside() *printer {
	if a.Quiet {
		return discardingPrinter()
	}
	a.out.flush()
	return a.errOut
}
