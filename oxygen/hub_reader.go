package oxygen

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

// AddHubReaderOptions adjust [Vault.AddHubReader]. There are none yet.
type AddHubReaderOptions struct{}

// AddHubReader admits the vault's hub as a reader. The hub and its operator can
// then read all history. It shows the repository to members in the browser, and
// refuses events that would be void. It takes an admin.
//
// The fingerprint is the hub's, as its operator gives it. The key that is admitted is proven under that.
func (v *Vault) AddHubReader(ctx context.Context, fingerprint string, _ AddHubReaderOptions) (Admission, error) {
	if err := v.personOnly("change who is in a vault"); err != nil {
		return Admission{}, err
	}
	request, err := onHub(ctx, v, func(s *hub.Store) (*vault.Request, error) {
		// Once an answer is verified, the store's fingerprint is that of the keys which prove the next.
		if _, err := s.Events(ctx, 1, 1); err != nil {
			return nil, err
		} else if lettersOf(fingerprint) != lettersOf(s.Fingerprint()) {
			return nil, errkind.New(ErrUnverified, "the hub at %s has another fingerprint, so nothing was admitted: check what you typed against what its operator gave you", v.address.Location)
		}
		return s.ReaderRequest(ctx)
	})
	if err != nil {
		return Admission{}, err
	}
	records, _, err := readRequest(request)
	if err != nil {
		return Admission{}, err
	}
	admission, err := v.admit(ctx, request, func(c *keyringEdit) error {
		if c.people == nil {
			return errkind.New(ErrInvalid, "a hub reads only a vault that holds an Oxygen repository, and this one is git's")
		}
		if _, known := c.people.Person(request.Person); known {
			return errkind.New(ErrUnverified, "the hub asks to join as %s, who is known here already", request.Person.Short())
		}
		if slices.ContainsFunc(c.ring.Members, isHubReader) {
			return ErrExists
		}
		c.Role = vault.RoleReader
		return c.admitPerson(records)
	})
	if errors.Is(err, ErrExists) {
		err = errkind.New(ErrExists, "the hub is a reader already: `oxy hub reader remove` ends that")
	}
	admission.Fingerprint = strings.ToLower(lettersOf(fingerprint))
	return admission, err
}

func isHubReader(m vault.Member) bool {
	return m.Label == hub.ReaderLabel && m.Role == vault.RoleReader && !m.Delegated
}

// RemoveHubReaderOptions adjust [Vault.RemoveHubReader]. There are none yet.
type RemoveHubReaderOptions struct{}

// RemoveHubReader removes the hub from the keyring, and starts a new epoch. An honest hub then
// deletes its key and its copy. It goes by the keyring alone, and is otherwise [Vault.RemovePerson].
func (v *Vault) RemoveHubReader(ctx context.Context, _ RemoveHubReaderOptions) (KeyringResult, error) {
	find := func(ring *vault.Keyring, _ *identity.Directory, me vault.Member) (identity.KeyID, error) {
		if me.Role != vault.RoleAdmin {
			return identity.KeyID{}, errkind.New(ErrRefused, "only an admin of the vault removes the hub from it")
		}
		m, err := findOne(ring.Members, "reader", hub.ReaderLabel, func(m vault.Member) (identity.KeyID, bool) { return m.Person, isHubReader(m) })
		return m.Person, err
	}
	return v.remove(ctx, hub.ReaderLabel, find, func(c *keyringEdit, id identity.KeyID) error {
		c.RemovePeople = []identity.KeyID{id}
		return nil
	})
}
