package vault_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"vault" + pin, "https://hub.example/repo/" + pin, "c#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := vault.ParseAddress(text); err == nil && address.Vault != (identity.ID{}) && strings.HasSuffix(text, address.Vault.String()) {
			again, err := vault.ParseAddress(address.String())
			require.NoError(t, err)
			require.Equal(t, address, again)
		}
	})
}

func FuzzRequest(f *testing.F) {
	m := newTeam(f)
	f.Add(m.request("teammate", "phone").String())
	f.Add(m.request("", "bot").String())
	f.Fuzz(func(t *testing.T, text string) {
		if request, err := vault.ParseRequest(text); err == nil {
			require.Contains(t, []string{"phone", "bot"}, request.Label)
		}
	})
}

// FuzzEvent signs each input too, so that it reaches the checks behind the signature.
func FuzzEvent(f *testing.F) {
	m := newTeam(f)
	at, _ := m.verify()
	for _, event := range [][]byte{
		m.events()[0],
		m.owner.Forge(vault.Draft{Kind: vault.KindPush, Data: []byte("data"), Streams: make([]vault.Stream, 1)}, nil),
		m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Rotate: true, Admit: m.request("teammate", "phone")}}, nil),
	} {
		envelope, err := identity.ParseSigned(event)
		require.NoError(f, err)
		f.Add(envelope.Body)
		f.Add(event)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, from := range []vault.Verifier{{}, at} {
			for _, event := range [][]byte{data, vault.SignBody(key(laptop("owner")), data)} {
				if after, header, err := from.Next(event); err == nil {
					require.Equal(t, from.Pin().Sequence+1, header.Sequence)
					_, err = vault.NewVerifier(after.Pin())
					require.NoError(t, err)
				}
			}
		}
	})
}

func FuzzPin(f *testing.F) {
	m := newTeam(f)
	m.edit(vault.Edit{Rotate: true})
	f.Add(m.owner.Pin().Keyring)
	next := m.owner.Forge(vault.Draft{Kind: vault.KindPush}, nil)
	f.Fuzz(func(t *testing.T, keyring []byte) {
		pin := m.owner.Pin()
		pin.Keyring = keyring
		if at, err := vault.NewVerifier(pin); err == nil {
			require.NotZero(t, at.Keyring().Epoch)
			_, _, _ = at.Next(next) // it must only not panic
		}
	})
}
