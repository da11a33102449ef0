// Package conn carries requests to a hub, and verifies the answers. It is the
// part of package vault/hub that vault/hub/hubaccount shares, and links no HTTP.
package conn

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/loopback"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A Transport posts a body, with a bearer token unless that is empty, and
// returns the answer's body. It follows no redirect. An error that matches
// [ErrUnavailable] is worth another try.
type Transport = func(ctx context.Context, url, token string, body []byte) ([]byte, error)

// A Client is what the connections of one user share.
type Client struct {
	Transport Transport
	Home      identity.Home
	Token     string
	Now       func() time.Time
	// Unverified makes a hub.UnverifiedError, which this package cannot import.
	Unverified func(hub, evidence string, cause error) error

	mu sync.Mutex
	// files and pins stand in for a Home.
	files map[string][]byte
	pins  map[string]transparency.Pin
}

// A Conn is one hub, as a person or one agent sees it.
type Conn struct {
	client *Client
	// Origin is the hub's URL, without a path.
	Origin string
	// wanted is the fingerprint that the caller was given, or empty.
	wanted string
	dir    string
	agent  bool
	pinned atomic.Pointer[pinnedHub]
}

type pinnedHub struct {
	*transparency.Trust
	id identity.ID
}

// A Holder keeps a Client inside a public type, and adds nothing to that type's API.
type Holder struct{ client *Client }

// Hold returns the Holder to embed.
func Hold(c *Client) Holder { return Holder{c} }

func (h Holder) held() *Client { return h.client }

// Of returns the Client in whatever embeds a [Holder].
func Of(h interface{ held() *Client }) *Client { return h.held() }

// Dial takes a hub's URL, with or without '#' and its fingerprint, or the
// address of one of its vaults. It sends nothing.
func (c *Client) Dial(text string) (*Conn, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		return nil, errkind.New(ErrInvalid, "%.200q is not a hub's URL, which begins with https://", text)
	}
	location, fingerprint, _ := strings.Cut(text, "#")
	if fingerprint = strings.ToLower(fingerprint); !vault.IsHubFingerprint(fingerprint) {
		location, fingerprint = text, ""
	}
	if _, rest, found := strings.Cut(location, "#"); found && !strings.Contains(rest, "-") {
		return nil, errkind.New(ErrInvalid, "the URL is damaged or cut short: after '#' comes the hub's fingerprint, which has 32 letters and digits")
	}
	address, err := vault.ParseAddress(location)
	if err != nil {
		return nil, errkind.With(ErrInvalid, err)
	}
	if fingerprint != "" {
		address.Hub = fingerprint
	}
	conn, _, err := c.DialVault(address)
	return conn, err
}

// DialVault also returns the repository's name.
func (c *Client) DialVault(address vault.Address) (_ *Conn, name string, _ error) {
	scheme, rest, _ := strings.Cut(address.Location, "://")
	host, name, _ := strings.Cut(rest, "/")
	u, err := url.Parse(scheme + "://" + host)
	switch {
	case !address.IsURL() || err != nil || u.Hostname() == "":
		return nil, "", errkind.New(ErrInvalid, "%s is not on a hub", address.Location)
	case u.Scheme != "https" && !loopback.Host(u.Hostname()):
		return nil, "", errkind.New(ErrInvalid, "plain HTTP is only for a hub on this machine: use https://%s", u.Host)
	}
	origin := strings.TrimSuffix(u.Scheme+"://"+u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return &Conn{client: c, Origin: origin, wanted: address.Hub, dir: hubDir(string(c.Home), origin)}, name, nil
}

// forAgent returns the hub as an agent's key sees it. All that it keeps lies
// beside that key, so it never reads its owner's session.
func (c *Conn) forAgent(key identity.KeyID) *Conn {
	return &Conn{client: c.client, Origin: c.Origin, wanted: c.wanted, dir: hubDir(c.client.Home.AgentDir(key), c.Origin), agent: true}
}

// For is forAgent if the key is kept as an agent's, and otherwise c.
func (c *Conn) For(key identity.KeyID) *Conn {
	if c.client.holds(c.client.Home.AgentDir(key)) {
		return c.forAgent(key)
	}
	return c
}

// Trust returns the hub's pinned keys. At first contact it asks for them, and pins them.
func (c *Conn) Trust(ctx context.Context) (*transparency.Trust, error) {
	pinned, err := c.hub(ctx)
	if err != nil {
		return nil, err
	}
	return pinned.Trust, nil
}

// Fingerprint is empty until the hub's keys have been needed.
func (c *Conn) Fingerprint() string {
	if pinned := c.pinned.Load(); pinned != nil {
		return pinned.Fingerprint()
	}
	return c.wanted
}

func (c *Conn) hub(ctx context.Context) (*pinnedHub, error) {
	if pinned := c.pinned.Load(); pinned != nil {
		return pinned, nil
	}
	text, err := c.read(trustFile)
	if err == nil && text == nil {
		text, err = c.meet(ctx)
	}
	if err != nil {
		return nil, err
	}
	trust, err := transparency.ParseTrust(string(text))
	if codec.IsNewer(err) {
		return nil, fmt.Errorf("%s: %w", filepath.Join(c.dir, trustFile), err)
	} else if err != nil {
		return nil, errkind.New(ErrInvalid, "%s is damaged: %v", filepath.Join(c.dir, trustFile), err)
	}
	if c.wanted != "" && c.wanted != trust.Fingerprint() {
		return nil, c.Unverified("the keys that were pinned here have the fingerprint %s, and the address has %s: find out which is right; `oxy hub forget %s` drops the pinned ones", trust.Fingerprint(), c.wanted, c.Origin)
	}
	pinned := &pinnedHub{trust, wire.HubID(trust.LogKey())}
	c.pinned.Store(pinned)
	return pinned, nil
}

// meet pins the keys that a hub names, unless another process has just pinned some.
func (c *Conn) meet(ctx context.Context) (text []byte, err error) {
	response, err := c.post(ctx, string(wire.Hello), "", &wire.Request{Version: wire.Version, Body: encode(wire.None{})})
	if err != nil {
		return nil, err
	} else if response.Code != "" {
		return nil, c.failure(response)
	}
	var greeting wire.Greeting
	if err := wire.Decode(response.Body, &greeting); err != nil {
		return nil, c.Unverified("%v", err)
	}
	trust, err := transparency.ParseTrust(greeting.Trust)
	if codec.IsNewer(err) {
		return nil, err
	} else if err != nil {
		return nil, c.Unverified("%v", err)
	}
	if c.wanted != "" && c.wanted != trust.Fingerprint() {
		return nil, c.Unverified("its keys have the fingerprint %s, and the address has %s", trust.Fingerprint(), c.wanted)
	}
	return text, c.locked(ctx, func() error {
		if text, err = c.read(trustFile); text != nil || err != nil {
			return err
		}
		text = []byte(trust.String())
		return c.write(trustFile, text)
	})
}
