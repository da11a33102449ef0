package cli

import (
	"context"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// A WebServer serves a repository's pages until the context ends. It calls listening with their URL.
type WebServer func(ctx context.Context, repo *oxygen.Repo, address string, listening func(url string)) error

type webCmd struct {
	Listen string `default:"127.0.0.1:0" placeholder:"ADDR" help:"A loopback address. The default is a free port."`
}

type webServing struct {
	// URL is the one to open in a browser.
	URL string `json:"url"`
}

func (c *webCmd) run(a *app) error {
	return a.asService(func(program *HubProgram) error {
		repo, err := a.openUnattended()
		if err != nil {
			return err
		}
		defer repo.Close()
		return program.Web(a.ctx, repo, c.Listen, func(url string) {
			announce(a, func(s webServing) {
				a.out.line("%s", s.URL)
				a.chat.hint("Whoever has this address can read the repository from this machine. Ctrl-C stops the server.")
			})(webServing{url})
		})
	})
}

// openUnattended opens the workspace at its root, and never to prompt or show progress.
func (a *app) openUnattended() (*oxygen.Repo, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	defer a.repo.Close()
	options, err := a.options(a.repo.Root())
	if err != nil {
		return nil, err
	}
	options.Passphrase, options.Progress = nil, nil
	return oxygen.Open(a.ctx, a.repo.Dir(), options)
}
