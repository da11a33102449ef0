// Package hub is the client of a hub: a server that stores vaults, and proves
// every answer. It never prints, prompts or reads the environment.
//
// Make a [Client] with a transport from package hubhttp, and sign up or log in
// with package hubaccount. Those two are apart so that a program which starts
// often need not link HTTP or OPAQUE. Then give the client to oxygen.Options,
// or use [Client.Store] with package vault.
//
// docs/hub.md is the manual, and docs/hub-protocol.md lists the encodings.
//
// The protocol is versioned, and the API stays compatible as the module's does.
package hub

import (
	"context"
	"errors"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A Transport posts a body, with a bearer token unless that is empty, and
// returns the answer's body. It follows no redirect. An error that matches
// [ErrUnavailable] is worth another try.
type Transport func(ctx context.Context, url, token string, body []byte) ([]byte, error)

// Options say how a client reaches hubs, and as whom.
type Options struct {
	// Transport carries the requests. Package hubhttp makes one.
	Transport Transport
	// Home keeps each hub's pinned keys, how far its log was verified, sessions
	// and agents' tokens. Without it, they last as long as the client.
	Home identity.Home
	// Token is an agent token. It takes the place of every session and kept token.
	Token string
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// A Client reaches any number of hubs. It holds nothing that needs closing, and
// is safe for concurrent use.
//
// Where a method takes a URL, that is a hub's, which may end in '#' and its
// fingerprint, or the address of one of its vaults.
type Client struct{ shared }

// shared is embedded so that this module's other packages can use [conn.Of].
type shared = conn.Holder

// New returns a client. It reads and sends nothing.
func New(options Options) *Client {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Client{conn.Hold(&conn.Client{Transport: options.Transport, Home: options.Home, Token: options.Token, Now: options.Now, Unverified: unverified})}
}

// Trust returns a hub's pinned keys. At first contact it pins those that the hub
// names, if they have the URL's fingerprint or that has none.
func (c *Client) Trust(ctx context.Context, url string) (*transparency.Trust, error) {
	hub, err := conn.Of(c).Dial(url)
	if err != nil {
		return nil, err
	}
	return hub.Trust(ctx)
}

// Forget drops a hub's pinned keys, how far its log was seen, and the session.
// Call it only at the user's word, as when the hub was restored from a backup.
func (c *Client) Forget(url string) error {
	hub, err := conn.Of(c).Dial(url)
	if err != nil {
		return err
	}
	return hub.Forget()
}

// CheckEvidence says what a file proves against a log, without the network.
// If logKey is empty, it tries each log that is pinned in Home.
func (c *Client) CheckEvidence(logKey string, evidence []byte) (finding transparency.Finding, err error) {
	keys := []string{logKey}
	if logKey == "" {
		if keys, err = conn.Of(c).LogKeys(); err != nil {
			return finding, err
		}
	}
	err = errkind.New(ErrInvalid, "no hub is pinned here: give the public key of the hub's log")
	for _, key := range keys {
		if finding, err = transparency.CheckEvidence(key, evidence); !errors.Is(err, transparency.ErrNoEvidence) {
			break
		}
	}
	return finding, err
}
