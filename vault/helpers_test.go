package vault_test

import (
	"bytes"
	"crypto/sha512"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

var testKeys sync.Map

// key returns the same key for the same name.
func key(name string) *identity.PrivateKey {
	k, _ := testKeys.LoadOrStore(name, identity.KeyFromSeed(sha512.Sum512([]byte(name))))
	return k.(*identity.PrivateKey)
}

func id(name string) identity.KeyID { return key(name).Public().ID() }

func ids(names ...string) (list []identity.KeyID) {
	for _, name := range names {
		list = append(list, id(name))
	}
	return list
}

// laptop names a person's device. The person's owner key has their own name.
func laptop(person string) string { return person + "'s laptop" }

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// A team is a vault that "owner" has created.
type team struct {
	t       testing.TB
	store   vault.Store
	address vault.Address
	owner   *vault.Vault
}

func newTeam(tb testing.TB) *team {
	tb.Helper()
	return newTeamIn(tb, new(storetest.Memory))
}

func newTeamIn(tb testing.TB, store vault.Store) *team {
	tb.Helper()
	v, err := vault.Create(tb.Context(), store, "vault", vault.CreateOptions{Device: key(laptop("owner")), Owner: key("owner"), Label: laptop("owner")})
	require.NoError(tb, err)
	return &team{tb, store, v.Address(), v}
}

func (m *team) tryOpen(device string, pin vault.Pin) (*vault.Vault, error) {
	return vault.Open(m.t.Context(), m.store, m.address, vault.Options{Device: key(device), Pin: pin})
}

func (m *team) openAt(device string, pin vault.Pin) *vault.Vault {
	v, err := m.tryOpen(device, pin)
	require.NoError(m.t, err)
	return v
}

// open returns a device's vault, caught up.
func (m *team) open(device string) *vault.Vault {
	v := m.openAt(device, vault.Pin{})
	require.NoError(m.t, v.Replay(m.t.Context(), nil))
	return v
}

// on returns the same team with another store.
func (m *team) on(store vault.Store) *team { return &team{m.t, store, m.address, nil} }

func (m *team) copy(events uint64) *storetest.Memory {
	copied, err := storetest.Copy(m.t.Context(), m.store, events)
	require.NoError(m.t, err)
	return copied
}

func (m *team) events() [][]byte {
	events, err := m.store.Events(m.t.Context(), 1, math.MaxInt32)
	require.NoError(m.t, err)
	return events
}

// request is signed by the person's owner key, unless person is empty.
func (m *team) request(person, device string) *vault.Request {
	options := vault.RequestOptions{Device: key(device), Label: device}
	if person != "" {
		options.Owner = key(person)
	}
	request, err := vault.NewRequest(m.address, options)
	require.NoError(m.t, err)
	return request
}

func (m *team) publish(v *vault.Vault, draft vault.Draft) (*vault.Event, error) {
	return v.Publish(m.t.Context(), nil, func() (*vault.Draft, error) { return &draft, nil })
}

func (m *team) tryEdit(v *vault.Vault, owner string, edit vault.Edit) error {
	edit.Owner = key(owner)
	_, err := m.publish(v, vault.Draft{Edit: &edit})
	return err
}

func (m *team) edit(edit vault.Edit) { require.NoError(m.t, m.tryEdit(m.owner, "owner", edit)) }

func (m *team) join(person string, role vault.Role) *vault.Vault {
	m.edit(vault.Edit{Admit: m.request(person, laptop(person)), Role: role})
	return m.open(laptop(person))
}

func (m *team) say(v *vault.Vault, text string) {
	_, err := m.publish(v, vault.Draft{Kind: vault.KindPush, Data: []byte(text)})
	require.NoError(m.t, err)
}

func (m *team) tryWrite(v *vault.Vault, data []byte) (vault.Stream, error) {
	w := v.NewWriter(m.t.Context(), vault.WriterOptions{})
	_, _ = io.Copy(w, bytes.NewReader(data)) // Finish reports it
	return w.Finish()
}

func (m *team) write(v *vault.Vault, data []byte) vault.Stream {
	stream, err := m.tryWrite(v, data)
	require.NoError(m.t, err)
	return stream
}

func (m *team) push(v *vault.Vault, data []byte) *vault.Event {
	require.NoError(m.t, v.Replay(m.t.Context(), nil))
	event, err := m.publish(v, vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{m.write(v, data)}})
	require.NoError(m.t, err)
	return event
}

func (m *team) read(v *vault.Vault, stream vault.Stream) ([]byte, error) {
	r := v.NewReader(m.t.Context(), stream, vault.ReaderOptions{})
	defer r.Close()
	return io.ReadAll(r)
}

// hear replays, and lists the data and streams of each event, or "void".
func (m *team) hear(v *vault.Vault) (heard []string, err error) {
	err = v.Replay(m.t.Context(), func(e *vault.Event) error {
		if e.Void != nil {
			heard = append(heard, "void")
		}
		if len(e.Data) > 0 {
			heard = append(heard, string(e.Data))
		}
		for _, stream := range e.Streams {
			data, err := m.read(v, stream)
			if err != nil {
				return err
			}
			heard = append(heard, string(data))
		}
		return nil
	})
	return heard, err
}

// history is all that a device hears from the start.
func (m *team) history(device string) []string {
	heard, err := m.hear(m.openAt(device, vault.Pin{}))
	require.NoError(m.t, err)
	return heard
}
