package identity

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

func TestRivalsBothCountAndRemovalWins(t *testing.T) {
	laptop := newMachine(t)
	laptop.delegate("owner", start, agent("old", start+day))
	desktop := laptop.clone()
	laptop.remove("old", start+hour)
	laptop.delegate("owner", start+hour, agent("coder", 0))
	desktop.delegate("owner", start+2*hour, agent("old", 0))
	desktop.delegate("owner", start+2*hour, agent("tester", 0))
	desktop.edit(Edit{Time: start + 2*hour, Profile: &Profile{Name: "Renamed"}})

	laptop.pull(desktop)
	for _, heads := range []int{2, 1} {
		assert.Len(t, laptop.heads(), heads)
		assert.True(t, laptop.live("coder", start) && laptop.live("tester", start))
		assert.False(t, laptop.live("old", start))
		assert.Equal(t, StatusLate, laptop.status("old", start+3*hour, start+3*hour))
		owner, _ := laptop.Member(id("owner"), id("owner"))
		assert.Equal(t, []string{"Renamed", "owner"}, []string{owner.Name, owner.Label})
		laptop.edit(Edit{Time: start + 3*hour})
	}
}

func TestConcurrentSuccessors(t *testing.T) {
	m := newMachine(t)
	var group sync.WaitGroup
	const agents = 20
	for i := range agents {
		group.Go(func() {
			name := fmt.Sprint("agent", i)
			introduction, err := m.Introduce(key(name), Introduction{id("owner"), KindAgent, name})
			assert.NoError(t, err)
			next, err := m.Next(id("owner"), key("owner"), Edit{Time: start, Grant: []Grant{agent(name, 0)}})
			assert.NoError(t, err)
			assert.NoError(t, m.Add(next.Data, introduction.Data))
			assert.Len(t, m.Named(id("owner"), name, start), 1)
		})
	}
	group.Wait()
	assert.Len(t, m.Delegates(id("owner")), agents)
}

func TestOldIdentityServedAgain(t *testing.T) {
	m := newMachine(t)
	granting := m.delegate("owner", start, agent("coder", 0))
	head := m.remove("coder", start+hour)
	require.NoError(t, m.Add(granting.Data, m.records[0]))
	assert.Equal(t, []ID{head.ID}, m.heads())
	assert.False(t, m.live("coder", start))

	partial := emptyMachine(t)
	require.NoError(t, partial.Restore(head.Data, m.records[1]))
	assert.ErrorIs(t, partial.Add(granting.Data), ErrMissingRecord)
	assert.ErrorIs(t, partial.Add(m.records[0]), ErrMissingRecord)
	assert.Equal(t, []ID{head.ID}, partial.heads())

	assert.ErrorIs(t, NewDirectory(RepoID{2}).Add(m.records[0]), ErrOtherRepo)
	assert.ErrorIs(t, NewDirectory(RepoID{2}).Restore(m.records[0]), ErrOtherRepo)
}

func TestForgedRecords(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	m.remove("coder", start+hour)
	heads := m.heads()
	for name, test := range map[string]struct {
		change func(*identityBody)
		want   error
	}{
		"drops a removal":   {func(b *identityBody) { b.Delegates = nil }, ErrInvalidEdit},
		"rewinds a removal": {func(b *identityBody) { b.Delegates[0].Removed = 0 }, ErrInvalidEdit},
		"changes a kind":    {func(b *identityBody) { b.Delegates[0].Kind = KindDevice; b.Delegates[0].Stamp++ }, ErrInvalidEdit},
		"changes the label": {func(b *identityBody) { b.Label = "reviewer" }, ErrInvalidEdit},
		"repeats a key":     {func(b *identityBody) { b.Delegates = append(b.Delegates, b.Delegates...) }, ErrMalformed},
		"skips ahead":       {func(b *identityBody) { b.Generation++ }, ErrMalformed},
		"swaps the key":     {func(b *identityBody) { b.Public = key("reviewer").Public().Bytes() }, ErrMalformed},
		"invents a parent":  {func(b *identityBody) { b.Predecessors = []ID{{9}} }, ErrMissingRecord},
		"claims another's key": {func(b *identityBody) {
			b.Public, b.Rotations = key("reviewer").Public().Bytes(), line{{Key: id("reviewer"), Time: b.Time}}
		}, ErrMissingRecord},
	} {
		assert.ErrorIs(t, m.Add(m.forge("owner", test.change)), test.want, name)
	}
	first := func(b *identityBody) { b.Predecessors, b.Generation = nil, 0 }
	assert.ErrorIs(t, m.Add(m.forge("stranger", first)), ErrBadSignature)

	introduction := introductionBody{m.header(TypeIntroduction, id("reviewer")), key("reviewer").Public().Bytes(), id("owner"), KindAgent, "reviewer", KeyID{}}
	assert.ErrorIs(t, m.Add(m.signed("owner", introduction.header, codec.Encode(&introduction))), ErrBadSignature)
	longer := codec.Encode(&introduction)
	longer[0]++
	assert.ErrorIs(t, m.Add(m.signed("reviewer", introduction.header, append(longer, 20, 0))), ErrMalformed)

	stripped, err := ParseSigned(m.records[0])
	require.NoError(t, err)
	stripped.Signature = nil
	assert.ErrorIs(t, m.Add(stripped.Encode()), ErrBadSignature, "even of a record that is loaded")
	assert.Equal(t, heads, m.heads())
}

func TestEditsThatAreRefused(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	renamed := agent("coder", 0)
	renamed.Name = "other"
	for name, edit := range map[string]Edit{
		"no time":         {},
		"past expiry":     {Time: start, Grant: []Grant{agent("tester", start)}},
		"new name":        {Time: start, Grant: []Grant{renamed}},
		"own key":         {Time: start, Grant: []Grant{agent("owner", 0)}},
		"same owner":      {Time: start, NewOwner: key("owner").Public()},
		"delegate as own": {Time: start, NewOwner: key("coder").Public()},
	} {
		_, err := m.Next(id("owner"), key("owner"), edit)
		assert.ErrorIs(t, err, ErrInvalidEdit, name)
	}
	_, err := m.Next(id("owner"), key("owner"), Edit{Time: start, Remove: []KeyID{id("tester")}})
	assert.ErrorIs(t, err, ErrNoKey)
}

func TestDroppedGrantStillExplainsOldWork(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", start+hour))
	m.delegate("owner", start, agent("shortened", 0))
	stale := m.clone()
	m.delegate("owner", start, agent("shortened", start+hour))
	m.edit(Edit{Time: start + 30*day})
	assert.Len(t, m.people[id("owner")].current.Delegates, 1)
	assert.Equal(t, StatusValid, m.clone().status("coder", start, start))

	stale.edit(Edit{Time: start + 1})
	m.pull(stale)
	assert.False(t, m.live("shortened", start+30*day))
}

func TestRotation(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	m.delegate("owner", start, agent("tester", 0))
	thief, rival := m.clone(), m.clone()
	m.rotate("new", start+hour)
	assert.Equal(t, StatusValid, m.status("owner", start, start))
	assert.Equal(t, StatusLate, m.status("owner", start, start+day))
	assert.Equal(t, StatusValid, m.status("new", start+day, start+day))
	_, err := m.Next(id("owner"), key("owner"), Edit{Time: start + day})
	assert.ErrorIs(t, err, ErrNotAuthorized)
	body := revocationBody{m.header(TypeRevocation, id("new")), start, id("owner"), id("owner")}
	assert.ErrorIs(t, m.Add(m.signed("owner", body.header, codec.Encode(&body))), ErrNotAuthorized)

	rival.rotate("other", start+hour)
	assert.ErrorIs(t, m.Add(rival.records...), ErrRivalRotation)

	thief.delegate("owner", start, agent("evil", 0))
	thief.remove("tester", start+hour)
	m.pull(thief)
	for range 2 {
		for _, view := range []*machine{m, m.clone()} {
			assert.Equal(t, StatusUnknown, view.status("evil", start, start), "a replaced key adds nobody")
			assert.False(t, view.live("tester", start+day))
			assert.True(t, view.live("coder", start+day))
		}
		m.load(m.Next(id("owner"), key("new"), Edit{Time: start + day}))
	}
}

func TestViewsAgree(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		first := newMachine(t)
		machines := []*machine{first, first.clone()}
		now, pulls := start, 0
		// A removal stands unless the key is granted afterwards.
		removedLast := map[string]bool{}
		for range rapid.IntRange(1, 10).Draw(t, "steps") {
			now += hour
			i := rapid.IntRange(0, 1).Draw(t, "machine")
			m, name := machines[i], rapid.SampledFrom(names).Draw(t, "name")
			switch action := rapid.IntRange(0, 3).Draw(t, "action"); {
			case action == 0 && pulls < 2:
				m.pull(machines[1-i])
				pulls++
			case action == 1 && m.live(name, now):
				m.remove(name, now)
				removedLast[name] = true
			default:
				if member, known := m.Member(id("owner"), id(name)); !known || member.Removed != 0 {
					removedLast[name] = false
				}
				grant := agent(name, rapid.SampledFrom([]Time{0, now + hour + 1, now + day}).Draw(t, "expires"))
				grant.Scope = Scope(rapid.IntRange(1, int(allScopes)).Draw(t, "scope"))
				m.delegate("owner", now, grant)
			}
		}
		first.pull(machines[1])

		shuffled, headsOnly := emptyMachine(t), emptyMachine(t)
		for _, data := range rapid.Permutation(first.records).Draw(t, "order") {
			require.NoError(t, shuffled.Restore(data))
			record, err := ParseRecord(data)
			require.NoError(t, err)
			if record.Type != TypeIdentity || slices.Contains(first.heads(), record.ID) {
				require.NoError(t, headsOnly.Restore(data))
			}
		}
		want := first.Delegates(id("owner"))
		require.Equal(t, want, shuffled.Delegates(id("owner")))
		require.Equal(t, want, headsOnly.Delegates(id("owner")))
		for _, name := range names {
			require.False(t, removedLast[name] && first.live(name, now), name)
			for at := start + hour/2; at < now+day; at += hour {
				require.Equal(t, first.status(name, at, at), shuffled.status(name, at, at))
				if headsOnly.status(name, at, at) == StatusValid {
					require.Equal(t, StatusValid, first.status(name, at, at))
				}
			}
		}
		first.load(headsOnly.Next(id("owner"), key("owner"), Edit{Time: now}))
		require.Equal(t, want, first.Delegates(id("owner")))
	})
}
