package hub

import (
	"context"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// ReaderLabel is the label of a hub's own key in a keyring.
const ReaderLabel = "hub"

// ReaderRequest returns the hub's own request to join the repository as a
// reader, which its log proves. Only an admin may ask. It is good for a day.
func (s *Store) ReaderRequest(ctx context.Context) (*vault.Request, error) {
	by, err := s.member(ctx, signed)
	if err != nil {
		return nil, err
	}
	var offer wire.Offer
	var request *vault.Request
	_, err = conn.Call(ctx, s.hub, wire.OfferReader, by, wire.None{}, conn.Document(wire.ReaderSubject(by.Vault), &offer, func() bool {
		request, _ = vault.ParseRequest(offer.Request)
		return request != nil && request.Address.Vault == by.Vault && request.Label == ReaderLabel && request.Person != identity.KeyID{}
	}))
	if err != nil {
		return nil, err
	}
	return request, nil
}
