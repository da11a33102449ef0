package vault_test

import (
	"strings"
	"testing"
	"unicode"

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

// FuzzEvent alters a pin and the event after it. It signs the event again, so
// that it reaches the checks behind the signatures.
func FuzzEvent(f *testing.F) {
	m := newTeam(f)
	m.edit(vault.Edit{Rotate: true, Admit: m.request("teammate", "phone")})
	pin := m.owner.Pin()
	for _, event := range [][]byte{
		m.events()[0],
		m.owner.Forge(vault.Draft{Kind: vault.KindPush, Data: []byte("data"), Streams: make([]vault.Stream, 1)}, nil),
		m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), RemovePeople: ids("teammate")}}, nil),
		m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Admit: m.request("", "bot"), Role: vault.RoleAgent}}, nil),
	} {
		envelope, err := identity.ParseSigned(event)
		require.NoError(f, err)
		f.Add(pin.Keyring, envelope.Body)
	}
	f.Fuzz(func(t *testing.T, keyring, body []byte) {
		event, previous := vault.SignAgain(key(laptop("owner")), key("owner"), body)
		pinned, _ := vault.NewVerifier(vault.Pin{Sequence: pin.Sequence, Event: previous, Keyring: keyring})
		for _, from := range []vault.Verifier{{}, pinned} {
			for _, event := range [][]byte{body, event} {
				if after, header, err := from.Next(event); err == nil {
					require.Equal(t, from.Pin().Sequence+1, header.Sequence)
					again, err := vault.NewVerifier(after.Pin())
					require.NoError(t, err)
					require.Equal(t, after.Keyring(), again.Keyring())
				}
			}
		}
	})
}

// FuzzSignedRequest signs any details of a request.
func FuzzSignedRequest(f *testing.F) {
	f.Add("vault", "phone", []byte("data"), []byte(nil))
	f.Add("a\nb", "\x1b", []byte(nil), []byte{1})
	f.Add("https://hub.example", "bot", []byte(nil), make([]byte, 1216))
	f.Fuzz(func(t *testing.T, location, label string, data, encryption []byte) {
		request, err := vault.ParseRequest(vault.ForgeRequest(key("phone"), location, label, data, encryption))
		if err != nil {
			require.ErrorIs(t, err, vault.ErrInvalid)
			return
		}
		require.Equal(t, []string{location, label, string(data)}, []string{request.Address.Location, request.Label, string(request.Data)})
		require.False(t, strings.ContainsFunc(location+label, unicode.IsControl))
	})
}
