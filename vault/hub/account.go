package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// An Account is someone who may use a hub. It gives no access to any repository.
type Account struct {
	// Name is in lower case.
	Name string `json:"name"`
	// URL is the hub's.
	URL string `json:"url"`
	// Fingerprint names the hub's pinned keys.
	Fingerprint string `json:"fingerprint"`
	// Devices are those that have logged in.
	Devices []identity.KeyID `json:"devices"`
	// Enrolled says whether the session has a device.
	Enrolled bool `json:"enrolled"`
	// RecoveryCode is set only by signing up and by recovery. Nothing keeps it.
	RecoveryCode string `json:"recovery_code,omitempty"`
}

// LoginOptions tell package hubaccount who logs in.
type LoginOptions struct {
	// Name is the account's. Its letter case does not count.
	Name string
	// Password is the new one, except for a login.
	Password string
	// Code is the recovery code for a recovery, and any invitation for a sign-up.
	Code string
	// Device is enrolled. Without one, the first device key that uses the session
	// from the client's Home is, within an hour.
	Device identity.Signer
}

func (c *Client) session(url string) (*conn.Conn, *conn.Session, error) {
	hub, err := conn.Of(c).Dial(url)
	if err != nil {
		return nil, nil, err
	}
	if hub.HasAgentToken() {
		return nil, nil, errkind.New(ErrRefused, "an agent token (OXY_TOKEN) gives no use of its owner's account")
	}
	s, err := hub.Session()
	if s == nil && err == nil {
		err = hub.NeedsLogin()
	}
	return hub, s, err
}

// Account returns the account that is logged in.
func (c *Client) Account(ctx context.Context, url string) (Account, error) {
	hub, s, err := c.session(url)
	if err != nil {
		return Account{}, err
	}
	var proven wire.Account
	_, err = conn.Call(ctx, hub, wire.ShowAccount, conn.Caller{Token: s.Secret}, wire.None{},
		conn.Document(wire.AccountSubject(s.Account), &proven, func() bool { return proven.Generation > 0 }))
	if err != nil {
		return Account{}, err
	}
	return Account{
		Name: s.Account, URL: hub.Origin, Fingerprint: hub.Fingerprint(),
		Devices: append([]identity.KeyID{}, proven.Devices...), Enrolled: s.Device != identity.KeyID{},
	}, nil
}

// A Repository is one of which a device is a member.
type Repository struct {
	// Name is its path on the hub.
	Name string `json:"name"`
	// Address is what opens it.
	Address vault.Address `json:"url"`
}

// Repositories lists those that the session's device can read, oldest first.
func (c *Client) Repositories(ctx context.Context, url string) ([]Repository, error) {
	hub, s, err := c.session(url)
	if err != nil {
		return nil, err
	}
	if device, err := conn.Of(c).Home.Device(); err == nil && s.Device == (identity.KeyID{}) {
		if _, err := hub.Enrol(ctx, s, device); err != nil {
			return nil, err
		}
	}
	var listing wire.Listing
	_, err = conn.Call(ctx, hub, wire.List, conn.Caller{Token: s.Secret}, wire.None{}, conn.Document(wire.ListingSubject(s.Device), &listing, nil))
	if err != nil {
		return nil, err
	}
	repositories := make([]Repository, len(listing))
	for i, r := range listing {
		location := strings.TrimSuffix(hub.Origin+"/"+r.Name, "/")
		repositories[i] = Repository{r.Name, vault.Address{Location: location, Repo: r.Repo, Vault: r.Vault, Hub: hub.Fingerprint()}}
	}
	return repositories, nil
}

// InviteOptions adjust [Client.Invite]. There are none yet.
type InviteOptions struct{}

// An Invitation lets one person sign up, within a week.
type Invitation struct {
	// Code is what they give when they sign up.
	Code string `json:"invitation"`
}

// Invite makes an invitation, for [LoginOptions.Code].
func (c *Client) Invite(ctx context.Context, url string, _ InviteOptions) (Invitation, error) {
	hub, s, err := c.session(url)
	if err != nil {
		return Invitation{}, err
	}
	code := rand.Text()
	if _, err := conn.Call(ctx, hub, wire.Invite, conn.Caller{Token: s.Secret}, wire.SecretID(code), nil); err != nil {
		return Invitation{}, err
	}
	return Invitation{code}, nil
}

// Logout ends the session, at the hub and here.
func (c *Client) Logout(ctx context.Context, url string) error {
	hub, s, err := c.session(url)
	if err != nil {
		return err
	}
	if _, err := conn.Call(ctx, hub, wire.Logout, conn.Caller{Token: s.Secret}, wire.None{}, nil); err != nil && !errors.Is(err, ErrNeedsLogin) {
		return err
	}
	return hub.SaveSession(nil)
}
