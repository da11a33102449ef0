package vault_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func (m *team) openWith(recovery *identity.RecoveryKey) *vault.Vault {
	typed, err := identity.ParseRecoveryKey(recovery.Text())
	require.NoError(m.t, err)
	v, err := vault.Open(m.t.Context(), m.store, m.address, vault.Options{Device: typed})
	require.NoError(m.t, err)
	return v
}

func (m *team) replacement(person string) *vault.Request {
	request, err := vault.NewRequest(m.address, vault.RequestOptions{Device: key("new laptop"), Owner: key("new owner"), Person: id(person), Label: "new laptop"})
	require.NoError(m.t, err)
	return request
}

func TestLosingTheOnlyLaptopIsSurvivable(t *testing.T) {
	m, paper := newTeam(t), identity.GenerateRecoveryKey()
	m.say(m.owner, "work")
	m.edit(vault.Edit{Recovery: paper, Admit: m.request("", "bot"), Role: vault.RoleAgent})
	m.edit(vault.Edit{Rotate: true})

	event, err := m.publish(m.openWith(paper), vault.Draft{Data: []byte("records"), Edit: &vault.Edit{Owner: key("new owner"), Recover: m.replacement("owner")}})
	require.NoError(t, err)
	require.Equal(t, vault.KindRecovery, event.Kind)
	require.Equal(t, []vault.Person{{ID: id("owner"), OwnerKey: id("new owner"), Role: vault.RoleAdmin}}, event.Keyring.People)
	require.ElementsMatch(t, ids(laptop("owner"), "bot"), event.Keyring.Revoked)
	require.Equal(t, uint32(3), event.Epoch)

	replaced := m.open("new laptop")
	m.say(replaced, "more work")
	require.Equal(t, []string{"work", "records", "more work"}, m.history("new laptop"))
	require.ErrorIs(t, m.owner.Replay(t.Context(), nil), vault.ErrRemoved)
	require.ErrorIs(t, m.tryEdit(replaced, "owner", vault.Edit{Rotate: true}), vault.ErrNotAllowed)

	require.NoError(t, m.tryEdit(replaced, "new owner", vault.Edit{Recovery: identity.GenerateRecoveryKey()}))
	require.Equal(t, uint32(4), replaced.Keyring().Epoch, "the old recovery key held the epoch")
	require.ErrorIs(t, m.openWith(paper).Replay(t.Context(), nil), vault.ErrRemoved)
}

func TestTheRecoveryKeyDoesNothingElse(t *testing.T) {
	m, paper := newTeam(t), identity.GenerateRecoveryKey()
	m.join("teammate", vault.RoleWriter)
	m.edit(vault.Edit{Recovery: paper})
	v, events := m.openWith(paper), len(m.events())

	push := vault.Draft{Kind: vault.KindPush, Data: []byte("write")}
	_, err := m.publish(v, push)
	require.ErrorIs(t, err, vault.ErrNotAllowed)
	_, err = m.tryWrite(v, noise(1, 100_000))
	require.ErrorIs(t, err, vault.ErrNotAllowed)
	for _, edit := range []vault.Edit{
		{Rotate: true},
		{Admit: m.replacement("owner")},
		{Recover: m.replacement("teammate")},
		{Recover: m.replacement("owner"), RemovePeople: ids("teammate")},
		{Recover: m.replacement("owner"), RemoveMembers: ids(laptop("teammate"))},
		{Recover: m.replacement("owner"), Roles: roles{id("teammate"): vault.RoleAdmin}},
		{Recover: m.replacement("owner"), Recovery: identity.GenerateRecoveryKey()},
	} {
		require.ErrorIs(t, m.tryEdit(v, "new owner", edit), vault.ErrNotAllowed)
	}
	require.ErrorIs(t, m.tryEdit(m.owner, "new owner", vault.Edit{Recover: m.replacement("owner")}), vault.ErrNotAllowed)
	require.Len(t, m.events(), events)

	recovery := vault.Draft{Edit: &vault.Edit{Owner: key("new owner"), Recover: m.replacement("owner")}}
	for name, event := range map[string][]byte{
		"a write":            v.Forge(push, nil),
		"an edit":            v.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Rotate: true}}, nil),
		"old devices stay":   v.Forge(recovery, func(f *vault.Forgery) { f.Change.RemoveMembers = nil }),
		"a role with it":     v.Forge(recovery, func(f *vault.Forgery) { f.Change.People[0].Role = vault.RoleAdmin }),
		"no owner's consent": v.Forge(recovery, func(f *vault.Forgery) { f.Owner = paper }),
	} {
		bad := m.on(m.copy(math.MaxUint64))
		bad.inject(event)
		require.Equal(t, []string{"void"}, bad.history(laptop("owner")), name)
	}
}

func TestABackupRestoresOnlyAnActiveDevice(t *testing.T) {
	m, home := newTeam(t), identity.Home(t.TempDir())
	require.NoError(t, home.Init(identity.Profile{Name: "teammate"}, nil))
	device, err := home.Device()
	require.NoError(t, err)
	owner, err := home.Owner(nil)
	require.NoError(t, err)
	request, err := vault.NewRequest(m.address, vault.RequestOptions{Device: device, Owner: owner, Label: "laptop"})
	require.NoError(t, err)
	m.edit(vault.Edit{Admit: request})
	m.say(m.owner, "work")
	v, err := vault.Open(t.Context(), m.store, m.address, vault.Options{Device: device, Home: home})
	require.NoError(t, err)
	require.NoError(t, v.Replay(t.Context(), nil))
	data, err := v.Backup("passphrase")
	require.NoError(t, err)
	backup, err := identity.OpenBackup(data, "passphrase")
	require.NoError(t, err)

	refused := func(store vault.Store, want error) {
		empty := identity.Home(t.TempDir())
		require.ErrorIs(t, vault.Restore(t.Context(), store, m.address, empty, backup), want)
		require.NoDirExists(t, empty.PersonDir())
	}
	refused(m.copy(2), vault.ErrTampered)
	require.ErrorIs(t, vault.Restore(t.Context(), m.store, m.address, home, backup), identity.ErrHomeInUse)

	restored := identity.Home(t.TempDir())
	require.NoError(t, vault.Restore(t.Context(), m.store, m.address, restored, backup))
	device, err = restored.Device()
	require.NoError(t, err)
	v, err = vault.Open(t.Context(), m.store, m.address, vault.Options{Device: device, Home: restored})
	require.NoError(t, err)
	heard, err := m.hear(v)
	require.NoError(t, err)
	require.Equal(t, []string{"work"}, heard)

	m.edit(vault.Edit{RemoveMembers: []identity.KeyID{request.Key}})
	refused(m.store, vault.ErrRemoved)
}
