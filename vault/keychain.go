package vault

import (
	"crypto/hpke"
	"crypto/subtle"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/xwing"
)

const (
	encryptionDomain = "oxy/vault/x-wing/v1"
	wrapDomain       = "oxy/vault/wrap/v1"
	proofDomain      = "oxy/vault/epoch/v1"
	linkDomain       = "oxy/vault/link/v1"

	wrapSize = secretSize + xwing.Overhead
)

// A Key is a member's secret: it signs, and its X-Wing key is derived from it.
// [identity.PrivateKey], [identity.StoredKey] and [identity.RecoveryKey] are Keys.
type Key interface {
	identity.Signer
	Derive(domain string) ([32]byte, error)
}

func encryptionKey(key Key) (hpke.PrivateKey, error) {
	return xwing.Key(key.Derive, encryptionDomain)
}

func wrapInfo(repo identity.RepoID, recipient identity.KeyID) []byte {
	return slices.Concat([]byte(wrapDomain+"\x00"), repo[:], recipient[:])
}

func wrapFor(d *device, key *ContentKey) ([]byte, error) {
	return xwing.Seal(d.Encryption, wrapInfo(key.repo, d.Key), key.secret())
}

// proof ties a key to the one edit that may start an epoch with it.
func (k *ContentKey) proof(after identity.ID, by identity.KeyID) identity.ID {
	return codec.Sum(proofDomain, after[:], by[:], k.secret())
}

// link hides, or reveals, the one earlier secret that a key wraps. It needs no
// tag, since the result must hash to the earlier key's ID, and every pin holds
// all links, so it has to be small.
func (k *ContentKey) link(secret []byte) (linked [secretSize]byte) {
	subtle.XORBytes(linked[:], secret, expand(k.secret(), linkDomain, secretSize))
	return linked
}

// A keychain holds the content keys that one member has unwrapped. A key is
// named by its own hash, so it may come from anywhere: only a verified epoch
// that names it puts it to use.
type keychain struct {
	repo    identity.RepoID
	member  identity.KeyID
	private hpke.PrivateKey

	mu    sync.Mutex
	known map[identity.ID]*ContentKey
}

func newKeychain(repo identity.RepoID, key Key) (*keychain, error) {
	if key == nil {
		return nil, because(ErrInvalid, "a vault needs a device key")
	}
	private, err := encryptionKey(key)
	return &keychain{repo: repo, member: key.Public().ID(), private: private, known: map[identity.ID]*ContentKey{}}, err
}

func (c *keychain) get(id identity.ID) *ContentKey {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[id]
}

func (c *keychain) add(secret [secretSize]byte) *ContentKey {
	key := NewContentKey(c.repo, secret)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known[key.id] = key
	return key
}

func (c *keychain) unwrap(data []byte) {
	secret, err := xwing.Open(c.private, wrapInfo(c.repo, c.member), data)
	if err == nil && len(secret) == secretSize {
		c.add([secretSize]byte(secret))
	}
}

// follow returns the earlier key that an epoch's key wraps, or nil.
func (c *keychain) follow(start epochStart) *ContentKey {
	if key := c.get(start.Key); key != nil && start.Follows > 0 {
		return c.add(key.link(start.Link[:]))
	}
	return nil
}

// search looks for a key in the member's wrap, and then from epoch to epoch.
func (c *keychain) search(r *ring, id identity.ID) *ContentKey {
	if d := r.device(c.member); d != nil && c.get(id) == nil && c.get(r.current().Start.Key) == nil {
		c.unwrap(d.Wrap)
	}
	for i := len(r.Epochs) - 1; i >= 0 && c.get(id) == nil; i-- {
		c.follow(r.Epochs[i].Start)
	}
	return c.get(id)
}

// key returns the key of an epoch, unless it is unknown, is not its author's,
// or fails to wrap the key before it. Then it returns nil.
func (c *keychain) key(r *ring, number uint32) *ContentKey {
	e := r.Epochs[number-1]
	key := c.search(r, e.Start.Key)
	if key == nil || key.proof(e.After, e.By.Device) != e.Start.Proof {
		return nil
	}
	if follows := e.Start.Follows; follows > 0 {
		if follows >= number || c.follow(e.Start).id != r.Epochs[follows-1].Start.Key {
			return nil
		}
	}
	return key
}
