package vault_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// spoiled returns a team in which "spoiler" has started epoch 2 badly.
func spoiled(t *testing.T, spoil func(*vault.Forgery)) (m *team, teammate *vault.Vault) {
	t.Helper()
	m = newTeam(t)
	m.say(m.owner, "before")
	teammate = m.join("teammate", vault.RoleWriter)
	spoiler := m.join("spoiler", vault.RoleReader)
	m.inject(spoiler.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("spoiler"), Rotate: true}}, spoil))
	return m, teammate
}

func wrongKeyFor(people ...string) func(*vault.Forgery) {
	return func(f *vault.Forgery) {
		for _, person := range people {
			f.Wrap(key(laptop(person)), vault.NewContentKey(f.Repo, [32]byte{1}))
		}
	}
}

func (m *team) requireBadWrap(v *vault.Vault, epoch uint32, by string) {
	_, err := m.publish(v, vault.Draft{Kind: vault.KindPush, Data: []byte("secret")})
	var bad *vault.BadWrapError
	require.ErrorAs(m.t, err, &bad)
	require.Equal(m.t, vault.BadWrapError{Epoch: epoch, Device: id(laptop(by)), Person: id(by)}, *bad)
}

func TestARotationMendsABadWrap(t *testing.T) {
	m, teammate := spoiled(t, wrongKeyFor("teammate"))
	m.say(m.owner, "during")
	m.requireBadWrap(teammate, 2, "spoiler")
	m.edit(vault.Edit{RemovePeople: ids("spoiler")})
	heard, err := m.hear(teammate)
	require.NoError(t, err)
	require.Equal(t, []string{"during"}, heard)
}

func TestARotationMendsABadWrapAtAdmission(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "before")
	m.inject(m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Admit: m.request("teammate", laptop("teammate"))}}, wrongKeyFor("teammate")))
	m.requireBadWrap(m.openAt(laptop("teammate"), vault.Pin{}), 1, "owner")
	m.edit(vault.Edit{Rotate: true})
	require.Equal(t, []string{"before"}, m.history(laptop("teammate")))
}

func TestRepairGivesUpAnEpochThatNobodyCanRead(t *testing.T) {
	for name, spoil := range map[string]func(*vault.Forgery){
		"wraps":        wrongKeyFor("owner", "teammate"),
		"link":         func(f *vault.Forgery) { f.Change.Epoch.Link[0]++ },
		"copied wraps": func(f *vault.Forgery) { f.Change.Epoch.Proof = identity.ID{1} },
	} {
		t.Run(name, func(t *testing.T) {
			m, teammate := spoiled(t, spoil)
			m.requireBadWrap(m.owner, 2, "spoiler")
			m.requireBadWrap(teammate, 2, "spoiler")
			require.ErrorIs(t, teammate.Repair(t.Context(), key("teammate")), vault.ErrNotAllowed)
			require.NoError(t, m.owner.Repair(t.Context(), key("owner")))
			m.edit(vault.Edit{RemovePeople: ids("spoiler")})
			m.say(teammate, "after")
			m.join("newcomer", vault.RoleReader)
			for _, person := range []string{"owner", "teammate", "newcomer"} {
				require.Equal(t, []string{"before", "void", "after"}, m.history(laptop(person)))
			}
		})
	}
}

func TestRepairNeverLeavesMembersWithDifferentHistories(t *testing.T) {
	m, teammate := spoiled(t, wrongKeyFor("owner"))
	m.say(teammate, "during")
	m.requireBadWrap(m.owner, 2, "spoiler")
	require.NoError(t, m.owner.Repair(t.Context(), key("owner")))
	m.say(m.owner, "after")
	for _, v := range []*vault.Vault{m.openAt(laptop("teammate"), teammate.Pin()), teammate} {
		require.ErrorIs(t, v.Replay(t.Context(), nil), vault.ErrAbandoned)
	}
	for _, person := range []string{"owner", "teammate"} {
		require.Equal(t, []string{"before", "void", "void", "after"}, m.history(laptop(person)))
	}
}
