package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type identityExportCmd struct {
	For string `placeholder:"PERSON" complete:"person" help:"Offer this machine's device key as that person's delegate."`
	kindFlag
	Name string `placeholder:"NAME" help:"What to call the offered key, or yourself if you are new here."`
}

func (c *identityExportCmd) run(a *app) error {
	options := oxygen.ExportIdentityOptions{Name: c.Name, Kind: c.kind()}
	if c.For != "" {
		person, err := a.repo.Identity(a.ctx, c.For)
		if err != nil {
			return err
		}
		options.For = person.ID
	} else if c.Kind != nil {
		return failf(codeUsage, "--kind describes a key that is offered to someone: add --for PERSON")
	}
	fresh, err := a.expectKeys(a.repo.Root(), c.Name)
	if err != nil {
		return err
	}
	if fresh != nil {
		options.Name, options.Email = fresh.Name, fresh.Email
		defer a.warnIfUnlocked(keyHome())
	}
	export, err := a.repo.ExportIdentity(a.ctx, options)
	return report(a, export, err, func(e oxygen.ExportIdentityResult) {
		a.out.raw(e.Text)
		if fresh != nil && !a.Quiet {
			// Standard output is on its way to a file.
			showNewKeys(a.errOut, *fresh)
			a.errOut.flush()
		}
	})
}

type identityImportCmd struct {
	File string `arg:"" help:"What 'oxy identity export' printed, or - for standard input."`
	Pick string `placeholder:"KEY" help:"As a policy root, say which of two rival owner keys stands."`
}

func (c *identityImportCmd) run(a *app) error {
	text, err := a.readInput(c.File)
	if err != nil {
		return err
	}
	result, err := a.repo.ImportIdentity(a.ctx, text, oxygen.ImportIdentityOptions{Pick: c.Pick})
	return report(a, result, err, func(r oxygen.ImportIdentityResult) {
		if r.New == 0 {
			a.chat.line("Nothing new: the repository has all of that.")
		} else {
			a.chat.line("Imported %s.", prose.Count(r.New, "record"))
		}
		for _, p := range r.People {
			a.chat.line("  %s  %s", yellow.of(p.ID.String()), nameAndEmail(p.Name, p.Email))
		}
		if r.New > 0 && len(r.People) > 0 {
			a.chat.hint("Anyone can claim a name, so check the ID with its holder. To let them land, list it with `oxy policy set`.")
		}
		for _, key := range r.Offered {
			a.chat.line("Key %s asks to be a delegate.", yellow.of(key.String()))
			a.chat.hint("The person whom it names can run `oxy identity delegate add %s`.", key.Short())
		}
	})
}

// readInput reads a file or, for "-", standard input. No policy is as large as the largest identity.
func (a *app) readInput(name string) ([]byte, error) {
	input := os.Stdin
	if name != "-" {
		file, err := os.Open(a.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, failf(codeNotFound, "there is no file %s", name)
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	text, err := untilInterrupted(a.ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(input, oxygen.MaxIdentityText+1)) })
	if len(text) > oxygen.MaxIdentityText {
		return nil, failf(codeInvalid, "%s is too large", inputName(name))
	}
	return text, err
}

func inputName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}
