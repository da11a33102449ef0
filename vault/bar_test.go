package vault_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestNothingIsEncryptedForABarredMember(t *testing.T) {
	t.Parallel()
	teammate := id(laptop("teammate"))
	for name, prefix := range map[string]string{"key": strings.ToUpper(teammate.Short()), "person": id("teammate").String(), "application": ""} {
		t.Run(name, func(t *testing.T) {
			m, options := newTeam(t), vault.Options{Device: key(laptop("owner")), Home: identity.Home(t.TempDir())}
			m.join("teammate", vault.RoleWriter)
			if prefix == "" {
				options.Revoked = func(context.Context, []vault.Member) ([]identity.KeyID, error) {
					return []identity.KeyID{teammate}, nil
				}
			}
			v, err := vault.Open(t.Context(), m.store, m.address, options)
			require.NoError(t, err)
			require.ErrorIs(t, vault.Bar(options.Home, m.address, "../../x"), vault.ErrInvalid)
			if prefix != "" {
				require.NoError(t, vault.Bar(options.Home, m.address, prefix))
				require.NoError(t, vault.Unbar(options.Home, m.address, prefix))
				m.say(v, "before")
				require.NoError(t, vault.Bar(options.Home, m.address, prefix))
			}
			events := len(m.events())
			_, err = m.publish(v, vault.Draft{Kind: vault.KindPush, Data: []byte("secret")})
			require.ErrorAs(t, err, new(*vault.BarredError))
			_, err = m.tryWrite(v, noise(1, 1<<20))
			require.ErrorAs(t, err, new(*vault.BarredError))
			require.ErrorAs(t, m.tryEdit(v, "owner", vault.Edit{Rotate: true}), new(*vault.BarredError))
			require.Len(t, m.events(), events)

			require.NoError(t, m.tryEdit(v, "owner", vault.Edit{RemoveMembers: []identity.KeyID{teammate}}))
			m.say(v, "after")
		})
	}
}
