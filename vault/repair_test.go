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
			require.ErrorIs(t, teammate.Repair(t.Context(), vault.RepairOptions{Owner: key("teammate")}), vault.ErrNotAllowed)
			require.NoError(t, m.owner.Repair(t.Context(), vault.RepairOptions{Owner: key("owner"), RemovePeople: ids("spoiler")}))
			_, err := m.hear(m.openAt(laptop("spoiler"), vault.Pin{}))
			require.ErrorIs(t, err, vault.ErrRemoved)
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
	require.NoError(t, m.owner.Repair(t.Context(), vault.RepairOptions{Owner: key("owner")}))
	m.say(m.owner, "after")
	for _, v := range []*vault.Vault{m.openAt(laptop("teammate"), teammate.Pin()), teammate} {
		require.ErrorIs(t, v.Replay(t.Context(), nil), vault.ErrAbandoned)
	}
	for _, person := range []string{"owner", "teammate"} {
		require.Equal(t, []string{"before", "void", "void", "after"}, m.history(laptop(person)))
	}
}

func TestRepairVoidsEventsThatNobodyGetsPast(t *testing.T) {
	m := newTeam(t)
	teammate, reader := m.join("teammate", vault.RoleWriter), m.join("reader", vault.RoleReader)
	stuck := m.open(laptop("reader"))
	first, second := m.push(teammate, noise(1, 2*vault.MaxInline)), m.push(teammate, noise(2, 2*vault.MaxInline))
	m.say(teammate, "between")
	_, err := m.hear(reader)
	require.NoError(t, err)
	for _, e := range []*vault.Event{first, second} {
		require.NoError(t, m.store.DeleteChunk(t.Context(), e.Chunks[0]))
	}
	void := func(v *vault.Vault, owner string, events ...uint64) error {
		return v.Repair(t.Context(), vault.RepairOptions{Owner: key(owner), Void: events})
	}
	require.ErrorIs(t, void(teammate, "teammate", first.Sequence), vault.ErrNotAllowed)
	require.ErrorIs(t, void(m.owner, "owner", 1), vault.ErrInvalid)
	require.ErrorIs(t, void(m.owner, "owner", second.Sequence+2), vault.ErrInvalid)

	// Each replay begins from a stored pin, as an application's does.
	for i, e := range []*vault.Event{first, second} {
		stuck = m.openAt(laptop("reader"), stuck.Pin())
		heard, err := m.hear(stuck)
		require.ErrorIs(t, err, vault.ErrChunkLost)
		require.ErrorIs(t, err, vault.ErrTampered)
		require.Len(t, heard, i)
		require.NoError(t, void(m.owner, "owner", e.Sequence))
	}
	heard, err := m.hear(m.openAt(laptop("reader"), stuck.Pin()))
	require.NoError(t, err)
	require.Equal(t, []string{"void", "between"}, heard)
	require.Equal(t, []string{"void", "void", "between"}, m.history(laptop("teammate")))
	require.ErrorIs(t, reader.Replay(t.Context(), nil), vault.ErrAbandoned, "it has read them")
}

func TestOnlyAnAdminsEditVoidsAnEvent(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "stays")
	teammate := m.join("teammate", vault.RoleWriter)
	m.inject(teammate.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("teammate"), Rotate: true}}, func(f *vault.Forgery) { f.Change.Void = []uint64{2} }))
	require.Equal(t, []string{"stays", "void"}, m.history(laptop("owner")))
}

func TestAPersonWhoWasRemovedCanReturnWithANewRequest(t *testing.T) {
	m := newTeam(t)
	old := m.request("teammate", laptop("teammate"))
	m.edit(vault.Edit{Admit: old})
	m.join("other", vault.RoleReader)
	teammate := m.open(laptop("teammate"))
	m.edit(vault.Edit{RemovePeople: ids("teammate")})
	m.say(m.owner, "meanwhile")
	heard, err := m.hear(teammate)
	require.ErrorIs(t, err, vault.ErrRemoved)
	require.Empty(t, heard)
	for _, refused := range []*vault.Request{old, m.request("impostor", laptop("teammate"))} {
		require.ErrorIs(t, m.tryEdit(m.owner, "owner", vault.Edit{Admit: refused}), vault.ErrNotAllowed)
	}

	epoch := m.owner.Keyring().Epoch
	m.edit(vault.Edit{Admit: m.request("teammate", laptop("teammate")), RemovePeople: ids("other")})
	require.Equal(t, epoch+1, m.owner.Keyring().Epoch, "a return does not hide a removal")
	heard, err = m.hear(teammate)
	require.NoError(t, err)
	require.Equal(t, []string{"meanwhile"}, heard)
	m.say(teammate, "back")
	require.Equal(t, []string{"meanwhile", "back"}, m.history(laptop("teammate")))

	m.edit(vault.Edit{RemoveMembers: ids(laptop("teammate"))})
	require.ErrorIs(t, m.tryEdit(m.owner, "owner", vault.Edit{Admit: m.request("teammate", laptop("teammate"))}), vault.ErrNotAllowed)
}
