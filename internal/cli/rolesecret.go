package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/role"
)

type roleSealCmd struct {
	roleArg
	File    string `arg:"" optional:"" help:"A file that holds the secret. The default is a prompt, or standard input."`
	Need    string `placeholder:"TEXT" help:"What the session needs it for. The default is what its request says of that name. Every member can read this."`
	Name    string `placeholder:"NAME" help:"Which secret it is. The default is the need."`
	Session string `placeholder:"SESSION" help:"Refuse unless this session holds the role."`
	QR      string `name:"qr" placeholder:"FILE" help:"Also write the ticket as a QR code, to a new PNG file."`
}

func (c *roleSealCmd) run(a *app) error {
	if c.Need == "" && c.Name == "" {
		return failf(codeUsage, "give --name for a secret that the session has asked for, or else say with --need what it is for")
	}
	if c.QR == "-" {
		return failf(codeUsage, "name a file for the image")
	} else if c.QR != "" {
		if _, err := findSibling(qrProgram); err != nil {
			return err
		}
	}
	image, err := a.createOutput(c.QR)
	if err != nil {
		return err
	}
	defer image.finish()
	secret, err := a.readSecret(c.File, "Secret: ")
	if err != nil {
		return err
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.SealedSecret, error) {
		sealed, err := v.SealSecret(a.ctx, c.Role, []byte(secret), oxygen.SealSecretOptions{Need: c.Need, Name: c.Name, Session: c.Session})
		if err != nil || image == nil {
			return sealed, err
		}
		png, err := a.filterQR("encode", []byte(sealed.Ticket.String()))
		if err == nil {
			err = image.save(png)
		}
		if err != nil {
			err = fmt.Errorf("the secret is sealed, with the ticket %s, but its image was not written: %s", sealed.Ticket, oneLine(err))
		}
		return sealed, err
	}, func(s oxygen.SealedSecret) {
		a.out.line("%s", s.Ticket.String())
		aside := a.aside()
		defer aside.flush()
		aside.line("Sealed %s to session %s of %s, as of event %d.", bold.of(s.Name), s.Session.Short(), s.Role, s.Head.Event)
		aside.hint("Give it that ticket, for `oxy role open`. Only its key opens it.")
	})
}

type roleOpenCmd struct {
	Ticket string `arg:"" default:"-" help:"The ticket, a text or PNG file that holds it, or - for standard input."`
	Output string `short:"o" placeholder:"FILE" help:"Write the secret to a new file that only you can read."`
	vaultFlag
}

type openResult struct {
	role.Handover
	*catResult
}

func (c *roleOpenCmd) run(a *app) error {
	ticket, err := a.textOrFile(c.Ticket, "oxy-handover-1:")
	if err == nil && bytes.HasPrefix(ticket, []byte(pngSignature)) {
		ticket, err = a.filterQR("decode", ticket)
	}
	if err != nil {
		return err
	}
	file, err := a.createSecret(c.Output)
	if err != nil {
		return err
	}
	defer file.finish()
	var secret []byte
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (r openResult, err error) {
		opened, err := v.OpenSecret(a.ctx, string(ticket), oxygen.OpenSecretOptions{})
		secret, r.Handover = opened.Secret, opened.Handover
		switch {
		case err != nil:
		case file != nil:
			err = file.save(secret)
		case utf8.Valid(secret):
			r.catResult = &catResult{"utf-8", string(secret)}
		default:
			r.catResult = &catResult{"base64", base64.StdEncoding.EncodeToString(secret)}
		}
		return r, err
	}, func(r openResult) {
		aside := a.aside()
		aside.line("Opened %s, which key %s of %s sealed at event %d: %s", bold.of(r.Name), r.Sender.Short(), r.Person.Short(), r.Logged.Event, r.Need)
		aside.flush()
		if file != nil {
			return
		}
		if a.out.terminal {
			for line := range bytes.Lines(secret) {
				a.out.line("%s", withoutLineEnd(string(line)))
			}
			return
		}
		a.out.raw(string(secret))
	})
}

type roleRotatedCmd struct {
	Secret string `arg:"" help:"The secret's name, or a handover's ID."`
	vaultFlag
}

func (c *roleRotatedCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.MarkSecretRotatedResult, error) {
		return v.MarkSecretRotated(a.ctx, c.Secret, oxygen.MarkSecretRotatedOptions{})
	}, func(r oxygen.MarkSecretRotatedResult) { a.showHandovers(r.Handovers) })
}
