package vault_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/vault"
)

func TestAnAddressCarriesItsHubsFingerprint(t *testing.T) {
	address := newTeam(t).address
	address.Location, address.Hub = "https://hub.example/app", strings.Repeat("a2", 16)
	text := address.String()
	for _, typed := range []string{text, strings.TrimSuffix(text, address.Hub) + strings.ToUpper(address.Hub) + "\r\n"} {
		parsed, err := vault.ParseAddress(typed)
		require.NoError(t, err)
		require.Equal(t, address, parsed)
	}
	for _, damaged := range []string{text[:len(text)-1], text[:len(text)-32], text + "a", text[:len(text)-1] + "1"} {
		_, err := vault.ParseAddress(damaged)
		require.ErrorIs(t, err, vault.ErrInvalid)
	}
}

func TestAgentsLandOnlyWhileAnAdminSaysSo(t *testing.T) {
	m := newTeam(t)
	edit := func(v *vault.Vault, person string, e vault.Edit) error {
		e.Owner = key(person)
		_, err := m.publish(v, vault.Draft{Edit: &e})
		return err
	}
	require.NoError(t, edit(m.owner, "owner", vault.Edit{Admit: m.request("", "agent"), Role: vault.RoleAgent}))
	require.NoError(t, edit(m.owner, "owner", vault.Edit{Admit: m.request("teammate", laptop("teammate"))}))
	appends := func(kind vault.Kind) error {
		_, err := m.publish(m.open("agent"), vault.Draft{Kind: kind})
		return err
	}
	require.ErrorIs(t, appends(vault.KindPush), vault.ErrNotAllowed)
	require.ErrorIs(t, edit(m.open(laptop("teammate")), "teammate", vault.Edit{AgentsLand: new(true)}), vault.ErrNotAllowed)

	require.NoError(t, edit(m.owner, "owner", vault.Edit{AgentsLand: new(true)}))
	require.NoError(t, appends(vault.KindPush))
	require.NoError(t, appends(vault.KindMergeIntent))
	require.ErrorIs(t, appends(vault.KindReview), vault.ErrNotAllowed)
	require.ErrorIs(t, appends(vault.KindSettings), vault.ErrNotAllowed)
	require.True(t, m.openAt("agent", m.owner.Pin()).Keyring().AgentsLand)

	require.NoError(t, edit(m.owner, "owner", vault.Edit{AgentsLand: new(false)}))
	require.ErrorIs(t, appends(vault.KindPush), vault.ErrNotAllowed)
}
