package vault_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

// story makes a ledger with every kind of object.
func story(t *testing.T) *team {
	t.Helper()
	m := newTeam(t)
	m.say(m.owner, "data")
	m.push(m.owner, noise(1, 70_000))
	m.join("leaver", vault.RoleWriter)
	m.push(m.join("teammate", vault.RoleWriter), []byte("inline"))
	m.edit(vault.Edit{RemovePeople: ids("leaver")})
	m.push(m.owner, noise(2, 70_000))
	return m
}

func (m *team) hearFresh(device string, home identity.Home) ([]string, error) {
	v, err := vault.Open(m.t.Context(), m.store, m.address, vault.Options{Device: key(device), Home: home})
	if err != nil {
		return nil, err
	}
	return m.hear(v)
}

func TestEveryFaultStopsTheReplay(t *testing.T) {
	m, home := story(t), identity.Home(t.TempDir())
	truth, err := m.hearFresh(laptop("teammate"), home)
	require.NoError(t, err)
	faults, err := storetest.Faults(t.Context(), m.store)
	require.NoError(t, err)
	require.Len(t, faults, 8*6+2*5)
	for i, fault := range faults {
		faulty, err := storetest.Misbehave(t.Context(), m.store, fault)
		require.NoError(t, err)
		var store vault.Store = faulty
		if i%5 == 0 || fault.Event == 0 {
			dir := vault.Dir(filepath.Join(t.TempDir(), "vault"))
			require.NoError(t, faulty.Save(t.Context(), dir))
			store = dir
		}
		for _, device := range []string{laptop("owner"), laptop("teammate")} {
			for _, home := range []identity.Home{"", home} {
				heard, err := m.on(store).hearFresh(device, home)
				require.True(t, slices.Equal(truth[:len(heard)], heard), "%s: only the truth is yielded", fault)
				if home == "" && fault.HidesEnd(8) {
					continue // a first clone cannot know
				}
				require.ErrorIs(t, err, vault.ErrTampered, "%s, read by %s", fault, device)
			}
		}
	}
}

func TestAFlipAnywhereInAnEventIsTampering(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "data")
	events := m.events()
	for n, event := range events {
		for offset := 0; offset < len(event); offset += 1 + offset/40 {
			faulty, err := storetest.Misbehave(t.Context(), m.store, storetest.Fault{Harm: storetest.Flip, Event: uint64(n + 1), Offset: offset})
			require.NoError(t, err)
			_, err = m.on(faulty).hearFresh(laptop("owner"), "")
			require.ErrorIs(t, err, vault.ErrTampered, "event %d, byte %d", n+1, offset)
		}
	}
}

func TestAPinCatchesARollbackOrForkWithNothingNew(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "shared")
	fork := m.on(m.copy(2))
	m.say(m.owner, "ours")
	_, err := fork.tryOpen(laptop("owner"), m.owner.Pin())
	require.ErrorIs(t, err, vault.ErrTampered)
	require.ErrorContains(t, err, "rolled back")
	for range 2 {
		fork.say(fork.open(laptop("owner")), "theirs")
		forked, err := storetest.Misbehave(t.Context(), m.store, storetest.Fault{Harm: storetest.Fork, Event: 3, Other: fork.store})
		require.NoError(t, err)
		_, err = m.on(forked).tryOpen(laptop("owner"), m.owner.Pin())
		require.ErrorIs(t, err, vault.ErrTampered)
		require.ErrorContains(t, err, "forked")
	}
	_, err = m.on(newTeam(t).store).tryOpen(laptop("owner"), vault.Pin{})
	require.ErrorIs(t, err, vault.ErrTampered)
	m.address.Repo[0]++
	_, err = m.hearFresh(laptop("owner"), "")
	require.ErrorIs(t, err, vault.ErrTampered)
}

// A turncoat is a store whose content can be exchanged while it is in use.
type turncoat struct{ vault.Store }

func TestAHiddenRevocationIsRefusedBeforeAnythingIsEncrypted(t *testing.T) {
	m, home := newTeam(t), identity.Home(t.TempDir())
	m.join("leaver", vault.RoleWriter)
	before, store := m.owner.Pin(), &turncoat{m.store}
	open := func(pin vault.Pin) (*vault.Vault, error) {
		return vault.Open(t.Context(), store, m.address, vault.Options{Device: key(laptop("owner")), Pin: pin, Home: home})
	}
	unaware, err := open(before)
	require.NoError(t, err)
	aware, err := open(before)
	require.NoError(t, err)
	require.NoError(t, m.tryEdit(aware, "owner", vault.Edit{RemovePeople: ids("leaver")}))

	rolledBack, forked := m.copy(2), m.copy(2)
	for range 2 {
		m.on(forked).say(m.on(forked).open(laptop("leaver")), "still here")
	}
	for _, hiding := range []*storetest.Memory{rolledBack, forked} {
		store.Store = hiding
		events := m.on(hiding).events()
		for _, pin := range []vault.Pin{{}, before, aware.Pin()} {
			_, err = open(pin)
			require.ErrorIs(t, err, vault.ErrTampered)
		}
		for _, v := range []*vault.Vault{aware, unaware} {
			_, err = m.tryWrite(v, noise(1, 100_000))
			require.ErrorIs(t, err, vault.ErrTampered)
			_, err = v.Append(t.Context(), vault.Draft{Kind: vault.KindPush, Data: []byte("secret")})
			require.Error(t, err)
			_, err = m.publish(v, vault.Draft{Kind: vault.KindPush, Data: []byte("secret")})
			require.ErrorIs(t, err, vault.ErrTampered)
		}
		require.Len(t, m.on(hiding).events(), len(events))
		require.Empty(t, hiding.Chunks())
	}

	require.NoError(t, vault.Forget(t.Context(), home, m.address))
	_, err = open(before)
	require.NoError(t, err, "only the user's word accepts the older state")
}

func TestAStoreCannotSignForItself(t *testing.T) {
	m := newTeam(t)
	leaver := m.join("leaver", vault.RoleWriter)
	m.edit(vault.Edit{RemoveMembers: ids(laptop("leaver"))})
	by := func(name string) func(*vault.Forgery) {
		return func(f *vault.Forgery) { f.Signer, f.Owner = key(name), key(name) }
	}
	push := vault.Draft{Kind: vault.KindPush, Data: []byte("forged")}
	for name, event := range map[string][]byte{
		"it adds a device":           m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Admit: m.request("store", "store")}}, by("store")),
		"it wraps a key of its own":  m.owner.Forge(vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Rotate: true}}, by("store")),
		"a removed device appends":   m.owner.Forge(push, func(f *vault.Forgery) { f.Signer = key(laptop("leaver")) }),
		"an event from before":       leaver.Forge(push, nil),
		"another repository's event": m.owner.Forge(push, func(f *vault.Forgery) { f.Repo[0]++ }),
		"another vault's event":      newTeam(t).owner.Forge(push, func(f *vault.Forgery) { f.Sequence = 4 }),
		"a false predecessor":        m.owner.Forge(push, func(f *vault.Forgery) { f.Previous[0]++ }),
		"a false number":             m.owner.Forge(push, func(f *vault.Forgery) { f.Sequence++ }),
		"a false keyring number":     m.owner.Forge(push, func(f *vault.Forgery) { f.Keyring-- }),
		"a body that is no event":    vault.SignBody(key(laptop("owner")), []byte("text")),
		"a stranger's newer version": m.owner.Forge(push, func(f *vault.Forgery) { f.Signer, f.Version = key("store"), 2 }),
	} {
		bad := m.on(m.copy(math.MaxUint64))
		require.NoError(t, bad.store.Append(t.Context(), 4, event))
		v := bad.openAt(laptop("owner"), m.owner.Pin())
		_, err := bad.tryWrite(v, noise(1, 100_000))
		require.ErrorIs(t, err, vault.ErrTampered, name)
		_, err = bad.publish(v, push)
		require.ErrorIs(t, err, vault.ErrTampered, name)
		require.Equal(t, m.owner.Pin(), v.Pin())
		require.Len(t, bad.events(), 4)
		require.Empty(t, bad.store.(*storetest.Memory).Chunks())
	}
}

func TestANewerVersionHasItsOwnError(t *testing.T) {
	m := newTeam(t)
	require.NoError(t, m.store.Append(t.Context(), 2, m.owner.Forge(vault.Draft{Kind: vault.KindPush}, func(f *vault.Forgery) { f.Version = 2 })))
	err := m.owner.Replay(t.Context(), nil)
	var newer *oxy.VersionError
	require.ErrorAs(t, err, &newer)
	require.NotErrorIs(t, err, vault.ErrTampered)
	require.Equal(t, uint64(1), m.owner.Pin().Sequence)
}

// A stonewall refuses every event.
type stonewall struct{ vault.Store }

func (stonewall) Append(context.Context, uint64, []byte) error { return vault.ErrBehind }

func TestPublishGivesUpOnAStoreThatOnlyRefuses(t *testing.T) {
	m := newTeam(t)
	_, err := m.publish(m.on(stonewall{m.store}).open(laptop("owner")), vault.Draft{Kind: vault.KindPush})
	require.ErrorIs(t, err, vault.ErrTampered)
}

func TestAHomeKnowsALocationOnceItsVaultIsVerified(t *testing.T) {
	m, home := newTeam(t), identity.Home(t.TempDir())
	wrong := m.on(newTeam(t).store)
	_, err := wrong.hearFresh(laptop("owner"), home)
	require.ErrorIs(t, err, vault.ErrTampered)
	_, err = vault.Resolve(t.Context(), home, "vault")
	require.ErrorIs(t, err, vault.ErrUnpinned)
	_, err = vault.Open(t.Context(), m.store, vault.Address{Location: "vault"}, vault.Options{Device: key(laptop("owner"))})
	require.ErrorIs(t, err, vault.ErrUnpinned)

	_, err = vault.Open(t.Context(), m.store, m.address, vault.Options{Device: key("not yet a member"), Home: home})
	require.NoError(t, err)
	for _, text := range []string{"vault", "./vault/", m.address.Location + "\r\n", m.address.String()} {
		address, err := vault.Resolve(t.Context(), home, text)
		require.NoError(t, err)
		require.Equal(t, m.address, address)
	}
}

func TestAnEmptiedMarkIsDamage(t *testing.T) {
	m, home := newTeam(t), identity.Home(t.TempDir())
	require.NoError(t, os.MkdirAll(vault.MarksDir(home), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(vault.MarksDir(home), m.address.Vault.String()), nil, 0o600))
	_, err := m.hearFresh(laptop("owner"), home)
	require.ErrorContains(t, err, "is damaged")
}
