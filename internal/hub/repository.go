package hub

import (
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
)

// maxRepositories is how many a key can be a member of, and still create one.
const maxRepositories = 10_000

// A repository goes by the ID of its vault. Its name is only a label, since a
// name that was refused as taken would show that a repository exists.
type repository struct {
	Listed wire.Repository `cbor:"1,keyasint"`
	Head   wire.Head       `cbor:"2,keyasint"`
	// Event is the ID of the last event, and Keyring that of the last to edit the keyring.
	Event   identity.ID `cbor:"3,keyasint"`
	Keyring identity.ID `cbor:"4,keyasint"`
	Edge    edge        `cbor:"5,keyasint"`
	LogSize int64       `cbor:"6,keyasint"`
	// Account created it, and its Bytes count against that one's quota.
	Account string `cbor:"7,keyasint"`
	Bytes   int64  `cbor:"8,keyasint"`
	// Reader is the hub's own key, while that is a member.
	Reader *readerKey `cbor:"9,keyasint,omitempty"`

	// verifier has the present keyring, but may stand at another event.
	verifier vault.Verifier
}

type cachedVerifier struct {
	vault.Verifier
	keyring identity.ID
}

func (p *repository) keys() repoKeys { return repoKeys(p.Listed.Vault) }

// loadRepository returns nil if there is none.
func (s *Server) loadRepository(r kv.Reader, id identity.ID) (*repository, error) {
	p, err := load[repository](r, repoKeys(id).head())
	if p == nil || err != nil {
		return nil, err
	}
	if cached, ok := s.verifiers.Get(id); ok && cached.keyring == p.Keyring {
		p.verifier = cached.Verifier
		return p, nil
	}
	keyring, err := r.Get(p.keys().keyring())
	if err != nil {
		return nil, err
	}
	if p.verifier, err = vault.NewVerifier(vault.Pin{Sequence: p.Head.Sequence, Event: p.Event, Keyring: keyring}); err != nil {
		return nil, err
	}
	s.verifiers.Add(id, cachedVerifier{p.verifier, p.Keyring})
	return p, nil
}

// atHead returns the verifier of the next event.
func (p *repository) atHead() (vault.Verifier, error) {
	if pin := p.verifier.Pin(); pin.Event != p.Event {
		return vault.NewVerifier(vault.Pin{Sequence: p.Head.Sequence, Event: p.Event, Keyring: pin.Keyring})
	}
	return p.verifier, nil
}

// record ends every change of a repository: it adds an entry to the audit log, and logs the new head.
func (c *call) record(w kv.Writer, p *repository, refusal string) (err error) {
	entry := wire.AuditEntry{
		Number: p.Head.Entries + 1, Previous: p.Head.Entry, Time: c.now, Key: c.key,
		Method: c.method, Kind: c.kind, Object: c.object, Refusal: refusal,
	}
	if c.credential != nil {
		entry.Account, entry.Agent = c.credential.Account, c.credential.Agent
	}
	if err := c.charge(w, p, rowBytes, c.overdraft(refusal != "")); err != nil {
		return err
	}
	data := codec.Encode(&entry)
	w.Put(p.keys().entry(entry.Number), data)
	p.Head.Entries, p.Head.Entry = entry.Number, wire.EntryID(data)
	p.LogSize, err = c.logChange(w, wire.RepositorySubject(p.Listed.Vault), codec.Encode(&p.Head))
	store(w, p.keys().head(), p)
	return err
}

func (c *call) create(in wire.Creation) (wire.Page, error) {
	if c.key == (identity.KeyID{}) {
		return wire.Page{}, errNoDevice()
	}
	if err := wire.CheckRepositoryName(in.Name); err != nil {
		return wire.Page{}, fail(wire.Invalid, "%v", err)
	}
	if public, err := c.shownKey(); err != nil {
		return wire.Page{}, err
	} else if public.ID() != c.key {
		return wire.Page{}, fail(wire.Refused, "the request is not signed by this session's device")
	}
	after, header, err := c.judge(vault.Verifier{}, in.Event)
	if err != nil {
		return wire.Page{}, err
	} else if header.ID != c.Vault {
		return wire.Page{}, fail(wire.Invalid, "the event begins another vault than the request names")
	}
	c.log.Prepare(wire.RepositorySubject(c.Vault), wire.ListingSubject(c.key))
	err = c.update(func(w kv.Writer) error {
		if exists, err := w.Get(repoKeys(c.Vault).head()); err != nil {
			return err
		} else if exists != nil {
			return c.enter(w) // the request is a repeat
		}
		removed, removedErr := w.Get(repoKeys(c.Vault).removed())
		listing, err := loadDocument[wire.Listing](w, wire.ListingSubject(c.key))
		switch err = errors.Join(err, removedErr); {
		case err != nil:
			return err
		case removed != nil:
			return fail(wire.Refused, "its operator has removed this repository: make a new vault")
		case len(listing) >= maxRepositories:
			return fail(wire.Refused, "a device is in at most %d repositories", maxRepositories)
		case in.Name != "" && slices.ContainsFunc(listing, func(r wire.Repository) bool { return r.Name == in.Name }):
			return fail(wire.Exists, "this device already has a repository called %q", in.Name)
		}
		c.repo = &repository{
			Listed: wire.Repository{Name: in.Name, Repo: after.Keyring().Repo, Vault: c.Vault},
			Head:   wire.Head{Version: wire.Version}, Account: c.credential.Account,
		}
		return c.extend(w, after, header, in.Event)
	})
	if err != nil {
		return wire.Page{}, err
	}
	return c.acknowledge(wire.Entry{Sequence: 1, Event: in.Event})
}

// judge verifies the event that follows, as every client will.
func (c *call) judge(at vault.Verifier, event []byte) (vault.Verifier, vault.Header, error) {
	after, header, err := at.Next(event)
	if codec.IsNewer(err) {
		return at, header, fail(wire.Invalid, "the hub is too old for this event: %v", err)
	} else if err != nil {
		return at, header, fail(wire.Refused, "the event fails verification: %.200v", err)
	}
	c.kind = coarse(header.Kind)
	switch {
	case header.Signer.Key != c.key:
		err = fail(wire.Refused, "the event is signed by another key than the request")
	case c.credential == nil && !c.isRunner() && !editsKeyring(header.Kind):
		err = errNotLoggedIn()
	case header.Signer.Role == vault.RoleAgent && !header.Signer.Allows(header.Kind) && header.Void != nil:
		err = fail(wire.Refused, "%s", agentRefusal(c.kind))
	case header.Void != nil:
		err = fail(wire.Refused, "%.300v", header.Void)
	}
	return after, header, err
}

func editsKeyring(kind vault.Kind) bool {
	return kind == vault.KindCreate || kind == vault.KindKeyring || kind == vault.KindRecovery
}

// coarse keeps a signer's own text out of the audit log.
func coarse(kind vault.Kind) vault.Kind {
	if vault.RoleAdmin.Allows(kind) || editsKeyring(kind) {
		return kind
	}
	return "unknown"
}

func agentRefusal(kind vault.Kind) string {
	what := fmt.Sprintf("append a %s event", kind)
	switch kind {
	case vault.KindPush, vault.KindMergeIntent:
		what = "land, or move a bookmark outside agents/, unless an admin turns that on"
	case vault.KindReview:
		what = "approve or review"
	case vault.KindSettings, vault.KindKeyring:
		what = "change settings, policy or membership"
	}
	return "an agent cannot " + what
}

// relist brings the listings and the tokens in line with a new keyring.
func (c *call) relist(w kv.Writer, before, after *vault.Keyring, kind vault.Kind) error {
	change := func(key identity.KeyID, joins bool) error {
		listing, err := loadDocument[wire.Listing](w, wire.ListingSubject(key))
		if err != nil {
			return err
		}
		if listing = slices.DeleteFunc(listing, func(r wire.Repository) bool { return r.Vault == c.Vault }); joins {
			listing = append(listing, c.repo.Listed)
		}
		return storeDocument(c, w, wire.ListingSubject(key), listing)
	}
	for _, m := range after.Members {
		if _, known := before.Member(m.Key); known {
			continue
		}
		if kind == vault.KindRecovery {
			w.Put(deviceKey(m.Key), []byte{})
		}
		if err := change(m.Key, true); err != nil {
			return err
		}
	}
	for _, m := range before.Members {
		if _, stays := after.Member(m.Key); !stays {
			if err := change(m.Key, false); err != nil {
				return err
			}
		}
	}
	return c.endTokens(w, func(t wire.Token) bool {
		_, agent := after.Member(t.Key)
		_, device := after.Member(t.Device)
		return !agent || !device
	})
}

func lists(document wire.Document, id identity.ID) bool {
	var listing wire.Listing
	return codec.Decode(document, &listing) == nil && slices.ContainsFunc(listing, func(r wire.Repository) bool { return r.Vault == id })
}

func (c *call) list(wire.None) (wire.Document, error) {
	if c.key == (identity.KeyID{}) {
		return nil, errNoDevice()
	}
	return c.proveDocument(wire.ListingSubject(c.key))
}
