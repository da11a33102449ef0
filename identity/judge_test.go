package identity

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

func TestBackdatedWorkIsLate(t *testing.T) {
	const during, end, after = start + hour, start + 2*hour, start + 3*hour
	m := newMachine(t)
	m.delegate("owner", start, agent("expired", end))
	m.delegate("owner", start, agent("removed", 0))
	m.remove("removed", end)
	for _, name := range []string{"expired", "removed"} {
		assert.Equal(t, StatusValid, m.status(name, during, during), name)
		assert.Equal(t, StatusLate, m.status(name, during, after), name)
		assert.Equal(t, StatusLate, m.status(name, during, 0), name)
		assert.Equal(t, StatusLate, m.status(name, after, during), name)
		assert.Equal(t, StatusLate, m.status(name, start-1, during), name)
		assert.False(t, m.live(name, end), name)
	}
	assert.Equal(t, StatusValid, m.status("expired", end-1, end-1))
	assert.Equal(t, StatusLate, m.status("expired", end-1, end))
	assert.Equal(t, StatusValid, m.status("owner", -day, 0), "a first owner key has no beginning")
}

func TestVerdictNamesTheGrantOfItsTime(t *testing.T) {
	m := newMachine(t)
	trusted := agent("coder", 0)
	trusted.Scope |= ScopeRefs
	m.delegate("owner", start, trusted)
	m.delegate("owner", start+day, agent("coder", 0))

	act := Act{Key: id("coder"), Author: id("owner"), Scope: ScopeRefs, Time: start + hour, Seen: start + hour}
	verdict := m.Judge(act)
	assert.Equal(t, StatusValid, verdict.Status)
	assert.Equal(t, trusted.Scope, verdict.Member.Scope)
	act.Seen = start + 2*day
	assert.Equal(t, StatusLate, m.Judge(act).Status)
	act.Scope = ScopeChanges
	assert.Equal(t, StatusValid, m.Judge(act).Status)
	act.Scope = ScopeSeal
	assert.Equal(t, StatusInvalid, m.Judge(act).Status)
}

func TestRenewalLeavesItsGap(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", start+hour))
	m.delegate("owner", start+3*hour, agent("coder", start+day))
	assert.Equal(t, StatusValid, m.status("coder", start, start))
	assert.Equal(t, StatusLate, m.status("coder", start+2*hour, start+4*hour))
	assert.Equal(t, StatusValid, m.status("coder", start+4*hour, start+4*hour))
}

func TestEditsWithinOneMillisecond(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	m.remove("coder", start)
	assert.False(t, m.live("coder", start))
	assert.Equal(t, StatusValid, m.status("coder", start, start))
	m.delegate("owner", start, agent("coder", 0))
	assert.True(t, m.live("coder", start))
	assert.Equal(t, StatusValid, m.status("coder", start, start+day))
}

func TestPersonsExpiryEndsTheirDelegates(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	m.edit(Edit{Time: start, Profile: &Profile{Name: "owner", Expires: start + hour}})
	for _, name := range []string{"owner", "coder"} {
		assert.False(t, m.live(name, start+hour))
		assert.Equal(t, StatusLate, m.status(name, start, start+hour))
	}
}

func TestGrantNeedsBothSides(t *testing.T) {
	m := newMachine(t)
	m.person("reviewer")
	m.load(m.Introduce(key("eager"), Introduction{id("owner"), KindAgent, "eager"}))
	m.load(m.Introduce(key("posing"), Introduction{id("owner"), KindDevice, "posing"}))
	m.edit(Edit{Time: start, Grant: []Grant{agent("reviewer", 0), agent("silent", 0), agent("posing", 0)}})
	for _, name := range []string{"eager", "silent", "posing"} {
		assert.Equal(t, StatusUnknown, m.status(name, start, start), name)
		assert.Empty(t, m.Lookup(id(name)), name)
	}
	assert.Equal(t, StatusInvalid, m.status("reviewer", start, start))
	assert.Empty(t, m.Delegates(id("owner")))
	assert.Equal(t, []Introduction{{id("owner"), KindAgent, "eager"}}, m.Introductions(id("eager")))
	assert.Empty(t, m.Introductions(id("silent")))
}

func TestDelegationHasOneLevel(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	m.person("coder")
	m.delegate("coder", start, agent("helper", 0))
	assert.Equal(t, StatusInvalid, m.status("helper", start, start))
	_, err := m.Next(id("owner"), key("coder"), Edit{Time: start})
	assert.ErrorIs(t, err, ErrNotAuthorized)
	assert.ErrorIs(t, m.Add(m.forge("coder", func(*identityBody) {})), ErrNotAuthorized)
}

func TestWhoMayRevoke(t *testing.T) {
	base := newMachine(t)
	base.delegate("owner", start, agent("coder", 0))
	base.delegate("owner", start, agent("tester", 0))
	base.person("root")
	base.person("stranger")
	base.load(base.Next(id("stranger"), key("stranger"), Edit{Time: start, Grant: []Grant{agent("coder", 0)}}))

	for _, signer := range []string{"coder", "owner", "root"} {
		m := base.clone()
		m.SetRoots([]KeyID{id("root")})
		m.load(m.Revoke(key(signer), id("coder"), start+day))
		assert.Equal(t, StatusRevoked, m.status("coder", start, start), signer)
		assert.False(t, m.live("coder", start), signer)
		assert.True(t, m.live("tester", start), signer)
	}
	for _, signer := range []string{"tester", "stranger", "root"} {
		_, err := base.Revoke(key(signer), id("coder"), start)
		assert.ErrorIs(t, err, ErrNotAuthorized, signer)
		for _, person := range []KeyID{{}, id("owner"), id(signer)} {
			for _, by := range []KeyID{{}, id("owner"), id(signer)} {
				body := revocationBody{base.header(TypeRevocation, id("coder")), start, person, by}
				assert.ErrorIs(t, base.Add(base.signed(signer, body.header, codec.Encode(&body))), ErrNotAuthorized, signer)
			}
		}
	}
}

func TestDelegatorRevokesOnlyItsOwnGrant(t *testing.T) {
	m := newMachine(t)
	m.person("reviewer")
	host := Grant{Key: id("hub"), Kind: KindHost, Name: "hub", Scope: ScopeChanges}
	m.delegate("owner", start, host)
	m.delegate("reviewer", start, host)
	m.load(m.Revoke(key("reviewer"), id("hub"), start))
	require.Len(t, m.Lookup(id("hub")), 2)
	for _, role := range m.Lookup(id("hub")) {
		assert.Equal(t, role.Person == id("owner"), role.Live(start))
	}
}

func TestRevokedOwnerKeyEndsEverything(t *testing.T) {
	m := newMachine(t)
	m.delegate("owner", start, agent("coder", 0))
	successor := m.forge("owner", func(*identityBody) {})
	m.load(m.Revoke(key("owner"), id("owner"), start))
	assert.Equal(t, StatusRevoked, m.status("coder", start, start))
	assert.ErrorIs(t, m.Add(successor), ErrNotAuthorized)
	assert.Equal(t, StatusRevoked, m.clone().status("owner", start, start))
}
