package hub

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Store is one repository on a hub, as one key sees it. It is a [vault.Host],
// and returns nothing before the hub's proof of it is verified.
type Store struct {
	*repository
	hub *conn.Conn
	key identity.Signer // nil for the device in Home

	by atomic.Pointer[conn.Caller]
}

type repository struct {
	client *Client
	origin *conn.Conn
	name   string
	// id is nil until the repository is created.
	id atomic.Pointer[identity.ID]
}

// Store returns the repository at an address, as the device in Home sees it. At
// a bare location the store is empty, and its first event creates a repository.
func (c *Client) Store(address vault.Address) (*Store, error) {
	hub, name, err := conn.Of(c).DialVault(address)
	if err != nil {
		return nil, err
	}
	if err := wire.CheckRepositoryName(name); err != nil {
		return nil, errkind.New(ErrInvalid, "%v", err)
	}
	r := &repository{client: c, origin: hub, name: name}
	if address.Vault != (identity.ID{}) {
		r.id.Store(&address.Vault)
	}
	return &Store{repository: r, hub: hub}, nil
}

// OpenStore is [Client.Store] for an OpenStore option: it returns nil for a directory.
func (c *Client) OpenStore(_ context.Context, address vault.Address) (vault.Store, error) {
	if !address.IsURL() {
		return nil, nil
	}
	store, err := c.Store(address)
	if err != nil {
		return nil, err
	}
	return store, nil
}

// As implements [vault.Host].
func (s *Store) As(key vault.Key) vault.Store { return s.For(key) }

// For returns the repository as a key sees it. An agent's key uses only its
// token, and a device only the session that enrolled it.
func (s *Store) For(key identity.Signer) *Store {
	return &Store{repository: s.repository, hub: s.origin.For(key.Public().ID()), key: key}
}

// Fingerprint implements [vault.Host].
func (s *Store) Fingerprint() string { return s.origin.Fingerprint() }

func (s *Store) caller(ctx context.Context, id identity.ID) (conn.Caller, error) {
	if by := s.by.Load(); by != nil && by.Vault == id {
		return *by, nil
	}
	key := s.key
	if key == nil {
		device, err := conn.Of(s.client).Home.Device()
		if err != nil {
			return conn.Caller{}, fmt.Errorf("%w: %w", vault.ErrNotMember, err)
		}
		key = device
	}
	by, err := s.hub.Caller(ctx, key, id)
	if err == nil && by.Token != "" {
		s.by.Store(&by)
	}
	return by, err
}

type signing bool

const (
	unsigned signing = false
	signed   signing = true
)

func (s *Store) member(ctx context.Context, sign signing) (conn.Caller, error) {
	id := s.id.Load()
	if id == nil {
		return conn.Caller{}, fmt.Errorf("%w at %s/%s", vault.ErrNoVault, s.hub.Origin, s.name)
	}
	by, err := s.caller(ctx, *id)
	by.Sign = by.Sign || bool(sign)
	return by, err
}

// call asks about the repository, and has agrees compare the answer with its proven head.
func call[In, Out any](ctx context.Context, s *Store, method wire.Method[In, Out], sign signing, in In, agrees func(Out, wire.Code, wire.Head) error) (out Out, _ error) {
	by, err := s.member(ctx, sign)
	if err != nil {
		return out, err
	}
	return conn.Call(ctx, s.hub, method, by, in, headCheck(by.Vault, agrees))
}

func headCheck[Out any](id identity.ID, agrees func(Out, wire.Code, wire.Head) error) *conn.Check[Out] {
	return &conn.Check[Out]{Subject: wire.RepositorySubject(id), Agrees: func(out Out, code wire.Code, state []byte) error {
		var head wire.Head
		if wire.Decode(state, &head) != nil || head.Version != wire.Version {
			return errors.New("it answers for a repository that its log does not have")
		}
		return agrees(out, code, head)
	}}
}

var errCode = errors.New("its failure does not fit the request")

// done accepts any success.
func done[Out any](_ Out, code wire.Code, _ wire.Head) error {
	if code != "" {
		return errCode
	}
	return nil
}

// Events implements [vault.Store].
func (s *Store) Events(ctx context.Context, from uint64, limit int) ([][]byte, error) {
	if s.id.Load() == nil || limit < 1 {
		return nil, ctx.Err()
	}
	page, err := call(ctx, s, wire.Events, unsigned, wire.Range{From: from, Limit: limit}, func(page wire.Page, code wire.Code, head wire.Head) error {
		switch count := len(page.Events); {
		case code != "" || count > limit:
			return errCode
		case count == 1 && limit > 1 && from < head.Sequence:
			return fmt.Errorf("it withholds event %d of %d", from+1, head.Sequence)
		}
		return head.Check(from, page)
	})
	return page.Events, err
}

// Append implements [vault.Store]. It returns once the event is in a cosigned log.
func (s *Store) Append(ctx context.Context, sequence uint64, event []byte) error {
	if len(event) > vault.MaxEvent {
		return errkind.New(ErrInvalid, "an event has at most %d bytes", vault.MaxEvent)
	}
	acknowledges := func(page wire.Page, code wire.Code, head wire.Head) error {
		switch {
		case code == wire.Behind && head.Sequence >= sequence:
			return nil
		case code != "":
			return errCode
		}
		page.Events = [][]byte{event}
		return head.Check(sequence, page)
	}
	if s.id.Load() == nil && sequence == 1 {
		return s.create(ctx, event, acknowledges)
	}
	_, err := call(ctx, s, wire.Append, signed, wire.Entry{Sequence: sequence, Event: event}, acknowledges)
	return err
}

func (s *Store) create(ctx context.Context, event []byte, acknowledges func(wire.Page, wire.Code, wire.Head) error) error {
	_, first, err := vault.Verifier{}.Next(event)
	if err != nil {
		return err
	}
	by, err := s.caller(ctx, first.ID)
	if err != nil {
		return err
	}
	by.Sign, by.ShowKey = true, true
	_, err = conn.Call(ctx, s.hub, wire.Create, by, wire.Creation{Name: s.name, Event: event}, headCheck(first.ID, acknowledges))
	if errors.Is(err, ErrExists) {
		return vault.ErrBehind
	} else if err == nil {
		s.id.Store(&first.ID)
	}
	return err
}

// PutChunk implements [vault.Store].
func (s *Store) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	if len(data) > vault.MaxChunk || vault.ChunkName(data) != name {
		return errkind.New(ErrInvalid, "a chunk has at most %d bytes, and is named by their hash", vault.MaxChunk)
	}
	_, err := call(ctx, s, wire.PutChunk, signed, data, done)
	return err
}

// GetChunk implements [vault.Store].
func (s *Store) GetChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	return call(ctx, s, wire.GetChunk, unsigned, name, func(data []byte, code wire.Code, _ wire.Head) error {
		if code != wire.NoChunk && (code != "" || vault.ChunkName(data) != name) {
			return fmt.Errorf("chunk %s was altered", name.Short())
		}
		return nil
	})
}

// HasChunk implements [vault.Store].
func (s *Store) HasChunk(ctx context.Context, name identity.ID) (bool, error) {
	return call(ctx, s, wire.HasChunk, unsigned, name, done)
}

// ListChunks implements [vault.Store]. It takes a person's session.
func (s *Store) ListChunks(ctx context.Context, after identity.ID) ([]vault.StoredChunk, error) {
	return call(ctx, s, wire.ListChunks, unsigned, after, done)
}

// DeleteChunk implements [vault.Store]. A hub takes only the signature of a writer's
// or an admin's device, and refuses to delete a chunk that an event names.
func (s *Store) DeleteChunk(ctx context.Context, name identity.ID) error {
	_, err := call(ctx, s, wire.DeleteChunk, signed, name, done)
	return err
}
