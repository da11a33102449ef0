package vault_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func TestANewMemberReadsAllHistoryAndARemovedOneNothingNew(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "first")
	m.edit(vault.Edit{Rotate: true})
	old := m.push(m.owner, noise(1, 100_000))
	m.edit(vault.Edit{Rotate: true})
	teammate := m.join("teammate", "")
	m.say(teammate, "hello")
	before := []string{"first", string(noise(1, 100_000)), "hello"}
	require.Equal(t, before, m.history(laptop("teammate")))

	_, err := m.publish(m.owner, vault.Draft{Data: []byte("goodbye"), Edit: &vault.Edit{Owner: key("owner"), RemoveMembers: ids(laptop("teammate"))}})
	require.NoError(t, err)
	secret := m.push(m.owner, noise(2, 100_000))
	require.Equal(t, uint32(4), m.owner.Keyring().Epoch)
	require.Equal(t, ids(laptop("teammate")), m.owner.Keyring().Revoked)

	heard, err := m.hear(teammate)
	require.ErrorIs(t, err, vault.ErrRemoved)
	require.Empty(t, heard)
	heard, err = m.hear(m.openAt(laptop("teammate"), vault.Pin{}))
	require.ErrorIs(t, err, vault.ErrRemoved)
	require.Equal(t, before, heard)
	_, err = m.read(teammate, secret.Streams[0])
	require.Error(t, err)
	// Not even with the keyring of a member.
	_, err = m.read(m.openAt(laptop("teammate"), m.owner.Pin()), secret.Streams[0])
	require.Error(t, err)
	_, err = m.publish(teammate, vault.Draft{Kind: vault.KindPush})
	require.ErrorIs(t, err, vault.ErrRemoved)

	// A pin alone leads back to the key of an old stream.
	data, err := m.read(m.openAt(laptop("owner"), m.owner.Pin()), old.Streams[0])
	require.NoError(t, err)
	require.Equal(t, noise(1, 100_000), data)
}

func TestAStrangerReadsNothing(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "private")
	heard, err := m.hear(m.openAt("stranger", vault.Pin{}))
	require.ErrorIs(t, err, vault.ErrNotMember)
	require.NotErrorIs(t, err, vault.ErrRemoved)
	require.Empty(t, heard)
}

func TestReplayResumesFromThePinOfAnyEvent(t *testing.T) {
	m := newTeam(t)
	m.say(m.owner, "1")
	m.edit(vault.Edit{Rotate: true})
	m.push(m.owner, noise(1, 70_000))
	m.join("teammate", vault.RoleReader)
	m.say(m.owner, "3")
	all := m.history(laptop("teammate"))

	var heard []string
	var pin vault.Pin
	stop := errors.New("stop")
	for range len(m.events()) {
		v, first := m.openAt(laptop("teammate"), pin), true
		err := v.Replay(t.Context(), func(e *vault.Event) error {
			if !first {
				return stop
			}
			if first, pin = false, e.Pin(); len(e.Data) > 0 {
				heard = append(heard, string(e.Data))
			}
			for _, stream := range e.Streams {
				data, err := m.read(m.openAt(laptop("teammate"), pin), stream)
				require.NoError(t, err)
				heard = append(heard, string(data))
			}
			return nil
		})
		require.True(t, err == nil || errors.Is(err, stop), err)
		require.Equal(t, pin, v.Pin(), "a refused event is not passed")
	}
	require.Equal(t, all, heard)
	require.Equal(t, m.owner.Pin(), pin)
}

func TestTheSignerIsAsOfJustBeforeTheEvent(t *testing.T) {
	m := newTeam(t)
	m.say(m.join("teammate", vault.RoleWriter), "as a writer")
	m.edit(vault.Edit{RemovePeople: ids("teammate")})
	var signers []vault.Member
	require.NoError(t, m.openAt(laptop("owner"), vault.Pin{}).Replay(t.Context(), func(e *vault.Event) error {
		if e.Kind == vault.KindPush {
			signers = append(signers, e.Signer)
		}
		require.Equal(t, e.Kind != vault.KindPush, e.Keyring != nil)
		return e.Void
	}))
	require.Equal(t, []vault.Member{{Key: id(laptop("teammate")), Person: id("teammate"), Role: vault.RoleWriter, Label: laptop("teammate")}}, signers)
}

func TestAppendNeedsTheHead(t *testing.T) {
	m := newTeam(t)
	other := m.open(laptop("owner"))
	m.say(m.owner, "first")
	_, err := other.Append(t.Context(), vault.Draft{Kind: vault.KindPush, Data: []byte("second")})
	require.ErrorIs(t, err, vault.ErrBehind)

	var order []string
	builds := 0
	event, err := other.Publish(t.Context(), func(e *vault.Event) error {
		order = append(order, string(e.Data))
		return nil
	}, func() (*vault.Draft, error) {
		if builds++; builds == 1 {
			m.say(m.owner, "in between")
		}
		return &vault.Draft{Kind: vault.KindPush, Data: []byte("after " + order[len(order)-1])}, nil
	})
	require.NoError(t, err)
	require.Equal(t, "after in between", string(event.Data))
	require.Equal(t, []string{"first", "in between"}, order)

	event, err = other.Publish(t.Context(), nil, func() (*vault.Draft, error) { return nil, nil })
	require.NoError(t, err)
	require.Nil(t, event)
}

func TestBadInputAppendsNothing(t *testing.T) {
	m := newTeam(t)
	owner := key("owner")
	for name, draft := range map[string]vault.Draft{
		"no kind":             {},
		"an unknown kind":     {Kind: "poem"},
		"a keyring kind":      {Kind: vault.KindKeyring},
		"too much data":       {Kind: vault.KindPush, Data: make([]byte, vault.MaxData+1)},
		"too many streams":    {Kind: vault.KindPush, Streams: make([]vault.Stream, vault.MaxStreams+1)},
		"a made-up stream":    {Kind: vault.KindPush, Streams: []vault.Stream{{Size: 5}}},
		"an empty edit":       {Edit: &vault.Edit{Owner: owner}},
		"an edit with a kind": {Kind: vault.KindPush, Edit: &vault.Edit{Owner: owner, Rotate: true}},
		"an edit's stream":    {Streams: make([]vault.Stream, 1), Edit: &vault.Edit{Owner: owner, Rotate: true}},
		"an empty request":    {Edit: &vault.Edit{Owner: owner, Admit: &vault.Request{}}},
		"an unknown role":     {Edit: &vault.Edit{Owner: owner, Admit: m.request("teammate", "phone"), Role: "chief"}},
		"an unknown person":   {Edit: &vault.Edit{Owner: owner, Roles: map[identity.KeyID]vault.Role{id("stranger"): vault.RoleAdmin}}},
		"an unknown member":   {Edit: &vault.Edit{Owner: owner, RemoveMembers: ids("stranger")}},
	} {
		_, err := m.publish(m.owner, draft)
		require.ErrorIs(t, err, vault.ErrInvalid, name)
	}
	require.Len(t, m.events(), 1)

	_, err := vault.Create(t.Context(), m.store, "vault", vault.CreateOptions{Device: key("phone"), Owner: owner})
	require.ErrorIs(t, err, vault.ErrExists)
	_, err = m.tryOpen(laptop("owner"), newTeam(t).owner.Pin())
	require.ErrorIs(t, err, vault.ErrInvalid)
}

func TestTheLargestEventsFit(t *testing.T) {
	m := newTeam(t)
	draft := vault.Draft{Kind: vault.KindPush, Data: noise(1, vault.MaxData)}
	for range vault.MaxStreams {
		draft.Streams = append(draft.Streams, m.write(m.owner, noise(2, 64<<10)))
	}
	_, err := m.publish(m.owner, draft)
	require.NoError(t, err)
	require.Len(t, m.history(laptop("owner")), 1+vault.MaxStreams)
}

func TestTheStoreSeesNoText(t *testing.T) {
	dir := t.TempDir()
	m := newTeamIn(t, vault.Dir(dir))
	teammate := m.join("teammate", vault.RoleWriter)
	m.say(teammate, "a confidential message")
	m.push(teammate, []byte("confidential, and small"))
	m.push(teammate, append(noise(1, 100_000), "confidential, and large"...))
	m.edit(vault.Edit{RemovePeople: ids("teammate")})
	files := 0
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		data, err := os.ReadFile(path)
		for _, text := range []string{"confidential", "laptop", "teammate"} {
			require.False(t, bytes.Contains(data, []byte(text)) || strings.Contains(path[len(dir):], text), "%s holds %q", path, text)
		}
		return err
	}))
	require.Equal(t, 6+1, files, "six events and one chunk")
}

// A meter counts what passes through a store.
type meter struct {
	vault.Store
	events, puts, gets atomic.Int64
	pageLimit          int
}

func (m *meter) Events(ctx context.Context, from uint64, limit int) ([][]byte, error) {
	if m.pageLimit > 0 {
		limit = min(limit, m.pageLimit)
	}
	events, err := m.Store.Events(ctx, from, limit)
	m.events.Add(int64(len(events)))
	return events, err
}

func (m *meter) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	m.puts.Add(1)
	return m.Store.PutChunk(ctx, name, data)
}

func (m *meter) GetChunk(ctx context.Context, name identity.ID) ([]byte, error) {
	m.gets.Add(1)
	return m.Store.GetChunk(ctx, name)
}

func TestWorkDoesNotGrowWithTheLedger(t *testing.T) {
	const events = 600
	store := &meter{Store: new(storetest.Memory)}
	m := newTeamIn(t, store)
	var want []string
	for i := range events {
		if want = append(want, strconv.Itoa(i)); i%200 == 100 {
			m.edit(vault.Edit{Rotate: true})
		}
		m.say(m.owner, want[i])
	}
	m.edit(vault.Edit{Admit: m.request("teammate", laptop("teammate"))})

	store.events.Store(0)
	require.Equal(t, want, m.history(laptop("teammate")))
	require.Less(t, store.events.Load(), int64(events+40), "a late member reads the ledger once")

	store.events.Store(0)
	m.say(m.openAt(laptop("teammate"), m.owner.Pin()), "one more")
	require.LessOrEqual(t, store.events.Load(), int64(2))

	store.pageLimit = 1
	heard, err := m.hear(m.owner)
	require.NoError(t, err)
	require.Equal(t, []string{"one more"}, heard)
}
