package hub

import (
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// Whoever has a repository's address can post, so its mailbox keeps only the newest few requests, and not for long.
const (
	mailboxSize = 8
	mailboxLife = time.Hour
)

func mailboxKey(id identity.ID) string { return temporaryKey("mailbox", id) }

func (c *call) mailbox(r kv.Reader) ([][]byte, error) {
	requests, err := loadUntil[[][]byte](r, mailboxKey(c.Vault), c.now)
	if requests == nil {
		return nil, err
	}
	return *requests, err
}

func (c *call) keepMailbox(w kv.Writer, requests [][]byte) {
	storeUntil(w, mailboxKey(c.Vault), &requests, c.now.Add(mailboxLife))
}

func postedAs(code string) func([]byte) bool {
	return func(request []byte) bool { return vault.MailboxCode(request) == code }
}

// post answers the same whether or not there is such a repository.
func (c *call) post(request []byte) (wire.None, error) {
	if !c.limits.posts.allow(c.address, time.Now()) {
		return wire.None{}, fail(wire.TooOften, "this address asks to join too often: wait a minute")
	} else if len(request) > vault.MaxPosted {
		return wire.None{}, fail(wire.TooLarge, "a request to join has at most %d bytes", vault.MaxPosted)
	} else if parsed, err := vault.ParseRequest(string(request)); err != nil || parsed.Address.Vault != c.Vault {
		return wire.None{}, fail(wire.Invalid, "that is no request to join this repository")
	}
	return wire.None{}, c.DB.Update(c.ctx, func(w kv.Writer) error {
		if repo, err := c.loadRepository(w, c.Vault); repo == nil || err != nil {
			return err
		}
		requests, err := c.mailbox(w)
		requests = append(slices.DeleteFunc(requests, postedAs(vault.MailboxCode(request))), request)
		c.keepMailbox(w, requests[max(0, len(requests)-mailboxSize):])
		return err
	})
}

// collect returns nothing if no request has the code.
func (c *call) collect(code string) (request []byte, _ error) {
	err := c.DB.View(c.ctx, func(r kv.Reader) error {
		requests, err := c.mailbox(r)
		if i := slices.IndexFunc(requests, postedAs(code)); i >= 0 {
			request = requests[i]
		}
		return err
	})
	return request, err
}

func (c *call) discard(code string) (wire.None, error) {
	return wire.None{}, c.update(func(w kv.Writer) error {
		requests, err := c.mailbox(w)
		c.keepMailbox(w, slices.DeleteFunc(requests, postedAs(code)))
		return err
	})
}
