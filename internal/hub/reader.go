package hub

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	offerLife = 24 * time.Hour
	// ownOrigin stands for the hub in its requests to itself, which reach no network.
	ownOrigin = "https://hub.invalid"
)

// ErrBusy means that a [Reader] has not finished yet, and goes on.
var ErrBusy = errors.New("it is still verifying this repository")

// ErrLimit means that a repository or an event takes more than a [Reader] has. Its text quotes no plaintext.
var ErrLimit = errors.New("this is too large for the hub to read")

// A Reader has the plaintext of the repositories that have admitted the hub. Package reader implements it.
type Reader interface {
	// Request returns a key's request to join a vault.
	Request(ctx context.Context, address vault.Address, key *identity.PrivateKey) (string, error)
	// Judge says why the next event would be void, or "". The error is vault.ErrBehind if it has lost a race.
	Judge(ctx context.Context, r Reading, event []byte) (void string, err error)
	// Changed says that a ledger has grown, and Ended that a key has left its keyring. Neither waits.
	Changed(r Reading)
	Ended(key identity.KeyID)
}

// A Reading is a repository that the hub is a member of.
type Reading struct {
	// Address is for [Server.Post].
	Address vault.Address
	// Account created it.
	Account string
	// Events is the length of its ledger, and Bytes what it has stored.
	Events uint64
	Bytes  int64
	// Key is the hub's for this one admission, and Seed its secret.
	Key  identity.KeyID
	Seed [identity.SeedSize]byte
}

// A readerKey is random, and not derived, so that the hub loses it with its row.
type readerKey struct {
	Key  identity.KeyID          `cbor:"1,keyasint"`
	Seed [identity.SeedSize]byte `cbor:"2,keyasint"`
}

func offerKey(id identity.ID) string { return temporaryKey("offer", id) }

// SetReader lets repositories admit the hub. Call it before the first request.
func (s *Server) SetReader(r Reader) { s.reader = r }

func (s *Server) ownAddress(p *repository) vault.Address {
	return vault.Address{Location: ownOrigin, Repo: p.Listed.Repo, Vault: p.Listed.Vault, Hub: s.trust.Fingerprint()}
}

func (s *Server) reading(p *repository) Reading {
	return Reading{s.ownAddress(p), p.Account, p.Head.Sequence, p.Bytes, p.Reader.Key, p.Reader.Seed}
}

// Readings lists the repositories that the hub is a member of.
func (s *Server) Readings(ctx context.Context) (all []Reading, _ error) {
	err := s.DB.View(ctx, func(r kv.Reader) error {
		entries, err := r.Scan(kv.Range{Prefix: readerPrefix})
		if err != nil {
			return err
		}
		keys := make([]string, len(entries))
		for i, entry := range entries {
			keys[i] = repoKeys([]byte(entry.Key[len(readerPrefix):])).head()
		}
		rows, err := r.GetMany(keys)
		for _, row := range rows {
			var p repository
			if err := codec.Decode(row, &p); err != nil {
				return err
			}
			all = append(all, s.reading(&p))
		}
		return err
	})
	return all, err
}

// offerReader makes a key for the hub, unless it has one that waits or is a member.
func (c *call) offerReader(wire.None) (wire.Document, error) {
	if c.member.Role != vault.RoleAdmin {
		return nil, fail(wire.Refused, "only an admin lets the hub read, and key %s has the role %s", c.key.Short(), c.member.Role)
	} else if c.reader == nil {
		return nil, fail(wire.Refused, "it reads no repository: its operator has given --no-reader")
	}
	var offered readerKey
	rand.Read(offered.Seed[:])
	key := identity.KeyFromSeed(offered.Seed)
	offered.Key = key.Public().ID()
	request, err := c.reader.Request(c.ctx, c.ownAddress(c.repo), key)
	if err != nil {
		return nil, err
	}
	subject := wire.ReaderSubject(c.Vault)
	err = c.update(func(w kv.Writer) error {
		waiting, err := loadUntil[readerKey](w, offerKey(c.Vault), c.now)
		if err != nil || c.repo.Reader != nil {
			return err
		} else if waiting != nil {
			storeUntil(w, offerKey(c.Vault), waiting, c.now.Add(offerLife))
			return nil
		}
		storeUntil(w, offerKey(c.Vault), &offered, c.now.Add(offerLife))
		if err := c.charge(w, c.repo, int64(len(request)), 0); err != nil {
			return err
		}
		return errors.Join(storeDocument(c, w, subject, wire.Offer{Request: request}), c.record(w, c.repo, ""))
	})
	if err != nil {
		return nil, err
	}
	return c.proveDocument(subject)
}

// followKeyring keeps the hub's key for exactly as long as that is a member.
func (c *call) followKeyring(w kv.Writer, after *vault.Keyring) error {
	p := c.repo
	if p.Reader != nil {
		if _, stays := after.Member(p.Reader.Key); !stays {
			c.ended, p.Reader = p.Reader, nil
			w.Delete(p.keys().reader())
		}
		return nil
	}
	offered, err := loadUntil[readerKey](w, offerKey(c.Vault), c.now)
	if offered == nil || err != nil {
		return err
	}
	if _, admitted := after.Member(offered.Key); admitted {
		p.Reader = offered
		w.Put(p.keys().reader(), []byte{})
		w.Delete(offerKey(c.Vault))
	}
	return nil
}

// isReader reports whether the caller is the hub itself.
func (c *call) isReader() bool { return c.repo.Reader != nil && c.repo.Reader.Key == c.key }

// judgeContent refuses what every client would skip. Nothing here stands in the
// way of a keyring's edit, so a team can always remove the hub, or repair its ledger.
func (c *call) judgeContent(header vault.Header, event []byte) error {
	const wayOut = "`oxy hub reader remove` lets events in unread"
	if c.repo.Reader == nil || editsKeyring(header.Kind) {
		return nil
	} else if c.reader == nil {
		return fail(wire.Refused, "it is a reader of this repository, and cannot judge events under --no-reader: %s", wayOut)
	}
	void, err := c.reader.Judge(c.ctx, c.reading(c.repo), event)
	switch {
	case errors.Is(err, vault.ErrBehind) || c.ctx.Err() != nil:
		return err
	case errors.Is(err, ErrBusy):
		return fail(wire.Unavailable, "%v: try again in a while", err)
	case errors.Is(err, ErrLimit):
		return fail(wire.Refused, "%v; %s", err, wayOut)
	case err != nil:
		c.Logger.Error("cannot judge an event", "vault", c.Vault.Short(), "error", err)
		return fail(wire.Unavailable, "it is a reader of this repository, and could not judge the event. Its operator's log says why. Try again later, or else %s", wayOut)
	case void != "":
		return &failure{code: wire.Refused, message: fmt.Sprintf("the event would be void: %.500s", void), audited: "the event would be void, as by failing policy"}
	}
	return nil
}

// tellReader follows an append that is committed.
func (c *call) tellReader() {
	switch {
	case c.reader == nil:
	case c.ended != nil:
		c.reader.Ended(c.ended.Key)
	case c.repo.Reader != nil:
		c.reader.Changed(c.reading(c.repo))
	}
}

// Post is a client's transport to this very server. Its requests are checked, and its answers proven, like any other.
func (s *Server) Post(ctx context.Context, url, _ string, body []byte) ([]byte, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", wire.ContentType)
	w := &ownAnswer{header: http.Header{}}
	s.ServeHTTP(w, r)
	return w.Bytes(), nil
}

type ownAnswer struct {
	bytes.Buffer
	header http.Header
}

func (a *ownAnswer) Header() http.Header { return a.header }
func (*ownAnswer) WriteHeader(int)       {}
