package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

type vaultRecoveryCmd struct {
	Create recoveryCreateCmd `cmd:"" help:"Make the key that replaces your others if they are lost."`
	Use    recoveryUseCmd    `cmd:"" help:"Replace all your keys with new ones on this machine."`
}

type recoveryCreateCmd struct {
	Output string `short:"o" placeholder:"FILE" help:"Write the key to a new file, and do not print it."`
	vaultFlag
}

type recoveryResult struct {
	oxygen.KeyringResult
	// URL is the vault's address, to keep with the key.
	URL string `json:"url"`
	// RecoveryKey is left out if it was written to a file.
	RecoveryKey string `json:"recovery_key,omitempty"`
}

func (c *recoveryCreateCmd) run(a *app) error {
	file, err := a.createSecret(c.Output)
	if err != nil {
		return err
	}
	defer file.finish()
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (r recoveryResult, err error) {
		key := identity.GenerateRecoveryKey()
		if r.URL = v.URL(); file == nil {
			r.RecoveryKey = key.Text()
		}
		if err := file.save([]byte(key.Text() + "\n")); err != nil {
			return r, err
		}
		r.KeyringResult, err = v.SetRecoveryKey(a.ctx, key, oxygen.SetRecoveryKeyOptions{})
		switch {
		case err == nil || file == nil:
		case errors.Is(err, oxygen.ErrRefused):
			_ = os.Remove(file.Path) // that key opens nothing
		default:
			// The vault may have taken it, and then no earlier one works.
			err = failf(classify(err), "%s; the key in %s may be in force all the same, so keep it until this command succeeds with another file", a.describe(err).message, c.Output)
		}
		return r, err
	}, func(r recoveryResult) {
		if r.RecoveryKey != "" {
			a.out.line("%s", r.RecoveryKey)
		}
		aside := a.aside()
		defer aside.flush()
		where := "That is"
		if file != nil {
			where = c.Output + " holds"
		}
		aside.line("%s your recovery key, in place of any earlier one. Keep it offline, with this address:", where)
		aside.line("%s", r.URL)
		aside.hint("Whoever has both can read the vault and take your place, with `oxy vault recovery use ADDRESS`.")
	})
}

type recoveryUseCmd struct {
	URL string `arg:"" help:"The vault's address."`
	Key string `arg:"" optional:"" name:"file" help:"A file that holds the recovery key. The default is a prompt, or standard input."`
}

func (c *recoveryUseCmd) run(a *app) error {
	options, err := a.keyOptions()
	if err != nil {
		return err
	}
	if info, err := os.Stat(a.location(c.URL)); err == nil && !info.IsDir() {
		return failf(codeUsage, "%s is a file: give the vault's address first, as in `oxy vault recovery use ADDRESS FILE`", c.URL)
	}
	key, err := identity.ParseRecoveryKey(c.Key)
	if errors.Is(err, identity.ErrMistyped) {
		text, err := a.readSecret(c.Key, "Recovery key: ")
		if errors.Is(err, errNoSecretFile) {
			// It may be a mistyped key, so it is not shown.
			return failf(codeInvalid, "the last argument is neither a file nor a recovery key")
		} else if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			return failf(codeInvalid, "the recovery key is empty: name a file that holds it, after the address, or run this on a terminal")
		}
		if key, err = identity.ParseRecoveryKey(text); err != nil {
			return err
		}
	} else if err != nil {
		return err
	}
	if _, err := options.Home.Profile(); errors.Is(err, identity.ErrNoKey) {
		a.newPassphrase = sync.OnceValues(a.choosePassphrase)
		defer a.warnIfUnlocked(options.Home)
	}
	return onVault(a, vaultFlag{a.location(c.URL)}, func(v *oxygen.Vault) (oxygen.RecoverResult, error) {
		return v.Recover(a.ctx, key, oxygen.RecoverOptions{})
	}, func(r oxygen.RecoverResult) {
		a.showRecovered(r)
		a.chat.hint("If anyone else may have seen the recovery key, replace it with `oxy vault recovery create`.")
	})
}

func (a *app) showRecovered(r oxygen.RecoverResult) {
	a.chat.line("The keys in %s are those of %s, with ID %s.", string(keyHome()), bold.of(nameAndEmail(r.Name, r.Email)), r.ID.Short())
	if len(r.Removed) > 0 {
		a.showEpoch(r.KeyringResult)
	} else {
		a.warn(r.Notices)
	}
	a.chat.hint("Next: `oxy pull` in a repository that you still have, or else `oxy clone %s DIR`.", shellword.Quote(r.URL))
}

var errNoSecretFile = &failure{code: codeNotFound, message: "there is no such file"}

// readSecret reads a file or standard input or, with no name on a terminal, asks.
func (a *app) readSecret(name, question string) (string, error) {
	if name == "" && a.canPrompt() {
		return a.prompt(question)
	} else if name == "" {
		name = "-"
	} else if _, err := os.Stat(a.path(name)); err != nil && name != "-" {
		return "", errNoSecretFile
	}
	text, err := a.readInput(name)
	return string(text), err
}

type passphraseFlag struct {
	PassphraseFile string `placeholder:"FILE" help:"Read the backup's passphrase from this file's first line, or from - for standard input. The default is OXY_PASSPHRASE, or a prompt."`
}

func (f passphraseFlag) read(a *app, twice bool) (string, error) {
	if f.PassphraseFile != "" {
		text, err := a.readInput(f.PassphraseFile)
		line, _, _ := strings.Cut(strings.TrimPrefix(string(text), "\uFEFF"), "\n")
		return a.passphraseFrom(inputName(f.PassphraseFile), strings.TrimSuffix(line, "\r")), err
	}
	if given := os.Getenv(passphraseVariable); given != "" {
		return a.passphraseFrom(passphraseVariable, given), nil
	} else if !a.canPrompt() {
		return "", failf(codeLocked, "a backup has a passphrase: give --passphrase-file, set %s, or run this on a terminal", passphraseVariable)
	}
	first, err := a.prompt("Passphrase for the backup: ")
	if err != nil || !twice {
		return first, err
	}
	second, err := a.prompt("The same again: ")
	if err == nil && second != first {
		err = failf(codeFailed, "those differ, and nothing was written")
	}
	return first, err
}

type vaultBackupCmd struct {
	File string `arg:"" help:"A new file to write."`
	passphraseFlag
	vaultFlag
}

type savedFile struct {
	// File is the backup's path.
	File oxygen.NullString `json:"file"`
	// URL is the vault's address, which the backup holds.
	URL string `json:"url"`
}

func (c *vaultBackupCmd) run(a *app) error {
	file, err := a.createSecret(c.File)
	if err != nil {
		return err
	} else if file == nil {
		return failf(codeUsage, "name a file for the backup")
	}
	defer file.finish()
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (savedFile, error) {
		passphrase, err := c.read(a, true)
		if err != nil {
			return savedFile{}, err
		}
		data, err := v.Backup(a.ctx, passphrase, oxygen.BackupOptions{})
		if err == nil {
			err = file.save(data)
		}
		return savedFile{oxygen.NullString(file.Path), v.URL()}, err
	}, func(savedFile) {
		a.chat.line("Wrote your keys and the vault's address to %s.", bold.of(c.File))
		a.chat.hint("Keep it away from this machine. `oxy vault restore FILE` reads it, and `oxy identity rotate` outdates it.")
	})
}

type vaultRestoreCmd struct {
	File string `arg:"" help:"The backup."`
	URL  string `arg:"" optional:"" help:"The vault's address, if that is not the one in the backup."`
	Lost bool   `help:"Someone else may have these keys: replace them with new ones, and print a new recovery key."`
	passphraseFlag
}

type restoreResult struct {
	oxygen.RecoverResult
	// RecoveryKey is the new one, after `--lost`.
	RecoveryKey string `json:"recovery_key,omitempty"`
}

func (c *vaultRestoreCmd) run(a *app) (err error) {
	var options oxygen.RestoreKeysOptions
	if options.Options, err = a.keyOptions(); err != nil {
		return err
	}
	if c.URL != "" {
		options.URL = a.location(c.URL)
	}
	data, err := a.readInput(c.File)
	if err != nil {
		return err
	}
	passphrase, err := c.read(a, false)
	if err != nil {
		return err
	}
	var result restoreResult
	if c.Lost {
		options.Lost = identity.GenerateRecoveryKey()
		result.RecoveryKey = options.Lost.Text()
		options.Passphrase = sync.OnceValues(func() (string, error) {
			if given, set := os.LookupEnv(passphraseVariable); set || !a.canPrompt() {
				return given, nil
			}
			return a.prompt("Passphrase for the owner key, old and new: ")
		})
		defer a.warnIfUnlocked(options.Home)
	}
	result.RecoverResult, err = oxygen.RestoreKeys(a.ctx, data, passphrase, options)
	if kind := classify(err); c.URL == "" && (kind == codeUnavailable || errors.Is(err, vault.ErrNoVault)) {
		err = fmt.Errorf("%w; `oxy vault restore FILE LOCATION` looks for the vault elsewhere", err)
	}
	return report(a, result, err, func(r restoreResult) {
		if a.showRecovered(r.RecoverResult); !c.Lost {
			a.chat.hint("These are the same keys as before. If someone else may have them, run this with --lost and an empty OXY_HOME.")
			return
		}
		a.chat.line("Your recovery key, in place of any earlier one, is:")
		a.out.line("%s", r.RecoveryKey)
	})
}
