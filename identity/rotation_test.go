package identity

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// dispute returns two machines on which the owner, a root, has rotated to "good"
// and to "bad". The thief has used the bad key to do what harm it can.
func dispute(t require.TestingT) (honest, thief *machine) {
	honest = newMachine(t)
	honest.person("root")
	honest.SetRoots([]KeyID{id("owner"), id("root")})
	honest.delegate("owner", start, agent("coder", 0))
	thief = honest.clone()
	honest.rotate("good", start+hour)
	honest.load(honest.Next(id("owner"), key("good"), Edit{Time: start + day}))

	thief.rotate("bad", start+hour)
	thief.load(thief.Introduce(key("evil"), Introduction{id("owner"), KindAgent, "evil"}))
	thief.load(thief.Next(id("owner"), key("bad"), Edit{Time: start + hour, Grant: []Grant{agent("evil", 0)}, Remove: []KeyID{id("coder")}}))
	for _, name := range []string{"owner", "coder", "good", "evil"} {
		thief.load(thief.Revoke(key("bad"), id(name), start+hour))
	}
	return honest, thief
}

func (m *machine) pick(name string) []byte {
	record, err := m.Pick(key("root"), id("owner"), id(name), start+day)
	require.NoError(m.t, err)
	return record.Data
}

func (m *machine) requireSameOwner(want *machine) {
	require.Equal(m.t, want.heads(), m.heads())
	require.Equal(m.t, want.Delegates(id("owner")), m.Delegates(id("owner")))
	for _, name := range []string{"owner", "good", "bad", "evil", "coder"} {
		require.Equal(m.t, want.Lookup(id(name)), m.Lookup(id(name)), name)
	}
}

func TestPickSettlesRivalRotations(t *testing.T) {
	honest, m := dispute(t)
	var rival *RivalRotationError
	require.ErrorAs(t, honest.Add(m.records...), &rival)
	assert.Equal(t, RivalRotationError{id("owner"), id("good"), id("bad")}, *rival)
	assert.ErrorIs(t, honest.Add(m.records...), ErrRivalRotation, "again")
	assert.True(t, honest.live("good", start+day), "a refused key revokes nothing")

	pick := m.pick("good")
	require.NoError(t, m.Add(append(slices.Clone(honest.records), pick)...), "though the thief has revoked both signers")
	require.NoError(t, m.Add(m.records...))
	require.NoError(t, honest.Add(pick))
	m.requireSameOwner(honest)
	assert.Empty(t, m.Lookup(id("bad")))
	assert.True(t, m.live("coder", start+day))
	_, err := m.Revoke(key("bad"), id("coder"), start+day)
	assert.ErrorIs(t, err, ErrNotAuthorized)

	headsOnly := emptyMachine(t)
	for _, data := range slices.Concat(m.records, honest.records, [][]byte{pick}) {
		record, err := ParseRecord(data)
		require.NoError(t, err)
		if record.Type != TypeIdentity || slices.Contains(m.heads(), record.ID) {
			require.NoError(t, headsOnly.Restore(data))
		}
	}
	headsOnly.requireSameOwner(m)
	m.load(headsOnly.Next(id("owner"), key("good"), Edit{Time: start + day}))
	assert.Len(t, m.heads(), 1)
}

func TestPickInAnyOrder(t *testing.T) {
	honest, thief := dispute(t)
	all := slices.Concat(honest.records, thief.records, [][]byte{honest.pick("good")})
	rapid.Check(t, func(t *rapid.T) {
		whole, added, restored := emptyMachine(t), emptyMachine(t), emptyMachine(t)
		whole.SetRoots(honest.roots)
		added.SetRoots(honest.roots)
		shuffled := rapid.Permutation(all).Draw(t, "order")
		require.NoError(t, whole.Add(shuffled...))
		whole.requireSameOwner(honest)

		batches := slices.Collect(slices.Chunk(shuffled, rapid.IntRange(1, 8).Draw(t, "size")))
		for _, batch := range batches {
			if err := restored.Restore(batch...); err != nil {
				require.ErrorIs(t, err, ErrRivalRotation)
			}
			_ = added.Add(batch...) // a batch may lack what it depends on
		}
		restored.requireSameOwner(honest)
		if err := added.Add(shuffled...); err != nil {
			require.ErrorIs(t, err, ErrNotAuthorized, "only a revocation by the loser may be refused")
		}
		added.requireSameOwner(honest)
	})
}

func TestWhoMayPick(t *testing.T) {
	m, thief := dispute(t)
	m.person("reviewer")
	m.delegate("root", start, agent("helper", 0))
	require.ErrorIs(t, m.Add(thief.records...), ErrRivalRotation)
	refused := func(signer string) {
		_, err := m.Pick(key(signer), id("owner"), id("bad"), start)
		assert.ErrorIs(t, err, ErrNotAuthorized, signer)
		body := pickBody{m.header(TypePick, id("owner")), start, id("bad")}
		assert.ErrorIs(t, m.Add(m.signed(signer, body.header, codec.Encode(&body))), ErrNotAuthorized, signer)
	}
	for _, signer := range []string{"owner", "good", "bad", "reviewer", "helper"} {
		refused(signer)
	}
	_, err := m.Pick(key("bad"), id("reviewer"), id("next"), start)
	assert.ErrorIs(t, err, ErrNotAuthorized, "a root's refused key")
	assert.ErrorIs(t, NewDirectory(RepoID{2}).Restore(m.pick("good")), ErrOtherRepo)

	m.load(m.Introduce(key("next"), Introduction{Person: id("root"), Kind: KindOwner}))
	m.load(m.Next(id("root"), key("root"), Edit{Time: start, NewOwner: key("next").Public()}))
	refused("root")
	m.load(m.Revoke(key("next"), id("next"), start))
	refused("next")
}

func TestContradictoryPicksFailClosed(t *testing.T) {
	m, thief := dispute(t)
	picks := [][]byte{m.pick("good"), m.pick("bad")}
	all := slices.Concat(m.records, thief.records, picks)
	restored := emptyMachine(t)
	assert.ErrorIs(t, restored.Restore(all...), ErrRivalRotation)

	whole := emptyMachine(t)
	whole.SetRoots(m.roots)
	assert.ErrorIs(t, whole.Add(all...), ErrRivalRotation)

	thief.pull(&machine{records: append(m.records, picks[0])})
	_, err := thief.Pick(key("root"), id("owner"), id("bad"), start)
	assert.ErrorIs(t, err, ErrInvalidEdit)
	assert.ErrorIs(t, thief.Add(picks[1]), ErrRivalRotation)
	for _, view := range []*machine{restored, whole, thief} {
		for _, name := range []string{"owner", "good", "bad", "coder", "evil"} {
			assert.False(t, view.live(name, start+day), name)
		}
	}
}

func TestOldKeyCannotCopyRotation(t *testing.T) {
	m := newMachine(t)
	thief := m.clone()
	m.rotate("good", start+hour)
	genuine := m.people[id("owner")].current
	require.NoError(t, thief.Add(m.records[1]))
	m.load(m.Introduce(key("evil"), Introduction{id("owner"), KindAgent, "evil"}))

	twin, err := thief.Next(id("owner"), key("owner"), Edit{Time: start + hour, NewOwner: key("good").Public(), Grant: []Grant{agent("evil", 0)}})
	require.NoError(t, err)
	assert.ErrorIs(t, m.Add(twin.Data), ErrRivalRotation)
	assert.ErrorIs(t, m.Add(thief.forge("owner", func(b *identityBody) {
		*b = *genuine
		b.Delegates = []entry{{Grant: agent("evil", 0)}}
	})), ErrMalformed)
	assert.False(t, m.live("evil", start+day))

	thief.rotate("bad", start)
	moved, err := thief.Next(id("owner"), key("bad"), Edit{Time: start, NewOwner: key("good").Public()})
	require.NoError(t, err)
	assert.ErrorIs(t, thief.Add(moved.Data), ErrMissingRecord, "the good key never agreed to follow the bad one")
}

func TestLoserCannotJoinTheWinner(t *testing.T) {
	m, thief := dispute(t)
	thief.pull(&machine{records: append(m.records, m.pick("good"))})
	body, _, err := thief.successor(id("owner"), key("good").Public())
	require.NoError(t, err)
	for loser := range thief.people[id("owner")].rivals {
		body.Predecessors = including(body.Predecessors, loser, ID.Compare)
	}
	assert.ErrorIs(t, thief.Add(thief.signed("good", body.header, codec.Encode(body))), ErrMalformed)
}

// Whatever two machines make, and a third accepts record by record, it accepts
// again from scratch.
func TestStepsReplayAsOneBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		judge := newMachine(t)
		judge.person("root")
		judge.SetRoots([]KeyID{id("root"), id("owner")})
		machines := []*machine{judge.clone(), judge.clone()}
		owners := []string{"a", "b", "c", "d"}
		names := map[KeyID]string{}
		for _, name := range append([]string{"owner"}, owners...) {
			names[id(name)] = name
		}
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			m, now := rapid.SampledFrom(machines).Draw(t, "machine"), start+Time(step)
			offer := func(record Record, err error) {
				if err == nil && m.Add(record.Data) == nil {
					m.records = append(m.records, record.Data)
				}
			}
			person, _ := m.Person(id("owner"))
			signer, name := key(names[person.OwnerKey]), rapid.SampledFrom(owners).Draw(t, "key")
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0, 1:
				offer(m.Introduce(key(name), Introduction{Person: id("owner"), Kind: KindOwner}))
				offer(m.Next(id("owner"), signer, Edit{Time: now, NewOwner: key(name).Public()}))
			case 2:
				offer(m.Pick(key("root"), id("owner"), id(name), now))
			case 3:
				offer(m.Introduce(key("coder"), Introduction{id("owner"), KindAgent, "coder"}))
				offer(m.Next(id("owner"), signer, Edit{Time: now, Grant: []Grant{agent("coder", 0)}}))
			default:
				offer(m.Revoke(signer, id(rapid.SampledFrom([]string{"coder", "owner", name}).Draw(t, "revoked")), now))
			}
			for _, data := range m.records {
				// A caller that is refused keeps nothing, not even in memory.
				trial := emptyMachine(t)
				trial.SetRoots(judge.roots)
				require.NoError(t, trial.Restore(judge.records...))
				if record, _ := ParseRecord(data); !trial.loaded[record.ID] && trial.Add(data) == nil {
					judge.Directory, judge.records = trial.Directory, append(judge.records, data)
				}
			}
		}
		judge.records = rapid.Permutation(judge.records).Draw(t, "order")
		judge.clone().requireSameOwner(judge)
	})
}
