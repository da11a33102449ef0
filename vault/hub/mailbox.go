package hub

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// Post implements [vault.Mailbox]. It needs no account. The hub keeps a repository's eight newest requests, for an hour.
func (s *Store) Post(ctx context.Context, request []byte) error {
	id := s.id.Load()
	if id == nil {
		return vault.ErrUnpinned
	}
	_, err := conn.Call(ctx, s.hub, wire.Post, conn.Caller{Vault: *id}, request, nil)
	return err
}

// Collect implements [vault.Mailbox], for a member's device.
func (s *Store) Collect(ctx context.Context, code string) ([]byte, error) {
	by, err := s.member(ctx, unsigned)
	if err != nil {
		return nil, err
	}
	code, _ = vault.ParseMailboxCode(code) // no request has the empty code
	request, err := conn.Call(ctx, s.hub, wire.Collect, by, code, nil)
	if err == nil && len(request) == 0 {
		err = vault.ErrNoRequest
	}
	return request, err
}

// Discard implements [vault.Mailbox], for a member's device.
func (s *Store) Discard(ctx context.Context, code string) error {
	by, err := s.member(ctx, signed)
	if err == nil {
		code, _ = vault.ParseMailboxCode(code)
		_, err = conn.Call(ctx, s.hub, wire.Discard, by, code, nil)
	}
	return err
}
