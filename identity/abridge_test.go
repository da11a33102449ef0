package identity

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func numbered(i int) string { return fmt.Sprint("agent", i) }

// crowded returns a machine whose owner has this many agents, and whose head is abridged.
func crowded(t require.TestingT, agents int) *machine {
	m := newMachine(t)
	for i := 0; i < agents || !m.people[id("owner")].current.isAbridged(); i++ {
		m.delegate("owner", start+Time(i), agent(numbered(i), start+day))
	}
	return m
}

// present returns the introductions, the owner's heads and their bases.
func (m *machine) present() (records [][]byte) {
	wanted := m.heads()
	for _, data := range slices.Backward(m.records) {
		r, err := ParseRecord(data)
		require.NoError(m.t, err)
		if r.Type != TypeIdentity || slices.Contains(wanted, r.ID) {
			records, wanted = append(records, data), append(wanted, r.Base)
		}
	}
	return records
}

func TestGrantsDoNotRepeatAllBeforeThem(t *testing.T) {
	const agents = 400
	m, listed := newMachine(t), 0
	for i := range agents {
		grant := Grant{Key: KeyID{byte(i), byte(i >> 8), 1}, Kind: KindAgent, Name: numbered(i), Scope: ScopeChanges}
		listed += len(m.people[id("owner")].stored(m.edit(Edit{Time: start + Time(i), Grant: []Grant{grant}}).ID).Delegates)
	}
	require.Less(t, listed, agents*20, "whole lists would take 200 entries for each grant")
	require.Len(t, m.present(), 2)
	require.Len(t, m.clone().people[id("owner")].current.Delegates, agents)
}

func TestForgedAbridgements(t *testing.T) {
	m := crowded(t, 30)
	m.remove("agent0", start+hour)
	for !m.people[id("owner")].current.isAbridged() || len(m.people[id("owner")].current.listed) > 2 {
		m.remove(numbered(len(m.records)%30), start+hour)
	}
	head := m.people[id("owner")].current
	first, err := ParseRecord(m.records[0])
	require.NoError(t, err)
	forge := func(change func(*identityBody)) error {
		body := head.after(m.heads())
		body.Time, body.Base, body.Delegates = start+2*hour, head.Base, slices.Clone(head.listed)
		change(&body)
		return m.clone().Add(m.signed("owner", body.header, codec.Encode(&body)))
	}
	require.NoError(t, forge(func(*identityBody) {}))
	unlisted := head.inherited[slices.IndexFunc(head.inherited, func(e entry) bool { _, found := search(head.listed, e.Key); return !found })]
	with := func(edit func(*entry)) func(*identityBody) {
		return func(b *identityBody) {
			e := unlisted
			edit(&e)
			b.Delegates = override(b.Delegates, []entry{e})
		}
	}
	for want, changes := range map[string][]func(*identityBody){
		"rewinds or renames":          {func(b *identityBody) { b.Delegates = nil }, with(func(e *entry) { e.Scope = allScopes })},
		"unknown scope":               {with(func(e *entry) { e.Scope, e.Revision = 1<<7, 9 })},
		"out of order":                {func(b *identityBody) { b.Delegates = append(b.Delegates, b.Delegates[0]) }},
		"shares its base":             {func(b *identityBody) { b.Base = first.ID }},
		"does not list every":         {func(b *identityBody) { b.Base = m.heads()[0] }},
		"load the earlier identities": {func(b *identityBody) { b.Base = ID{1} }},
	} {
		for _, change := range changes {
			require.ErrorContains(t, forge(change), want)
		}
	}
}

func TestAbridgedHeadsSpeakForTheChain(t *testing.T) {
	const agents = 24
	testenv.Checks(t, 20)
	rapid.Check(t, func(t *rapid.T) {
		machines, now := []*machine{crowded(t, agents)}, start+hour
		machines = append(machines, machines[0].clone())
		for range 20 {
			m, name := machines[rapid.IntRange(0, 1).Draw(t, "machine")], numbered(rapid.IntRange(0, agents+4).Draw(t, "agent"))
			now += rapid.SampledFrom([]Time{1, 1, 1, 1, hour, 3 * day}).Draw(t, "wait")
			switch action := rapid.IntRange(0, 5).Draw(t, "action"); {
			case action == 0:
				m.pull(machines[1])
			case action < 3 && m.live(name, now):
				require.NotZero(t, m.remove(name, now))
				require.False(t, m.live(name, now))
			default:
				m.delegate("owner", now, agent(name, now+day))
				require.True(t, m.live(name, now))
			}
		}
		whole, heads := machines[0].clone(), emptyMachine(t)
		require.NoError(t, heads.Restore(machines[0].present()...))
		require.Equal(t, whole.heads(), heads.heads())
		for i := range agents + 5 {
			name := numbered(i)
			require.Equal(t, whole.live(name, now), heads.live(name, now))
			for at := start + hour; at < now; at += day / 2 {
				if heads.status(name, at, at) == StatusValid && len(whole.heads()) == 1 {
					require.Equal(t, StatusValid, whole.status(name, at, at))
				}
			}
		}
	})
}

func TestRotationAfterAbridgedIdentities(t *testing.T) {
	m := crowded(t, 20)
	thief := m.clone()
	thief.delegate("owner", start+hour, agent("stolen", 0))
	m.rotate("second", start+hour)
	m.pull(thief)
	require.False(t, m.live("stolen", start+2*hour))
	require.True(t, m.clone().live("agent19", start+2*hour))
}
