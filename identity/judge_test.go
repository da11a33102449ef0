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
	m.delegate("andy", start, agent("expired", end))
	m.delegate("andy", start, agent("removed", 0))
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
	assert.Equal(t, StatusValid, m.status("andy", -day, 0), "a first owner key has no beginning")
}

func TestVerdictNamesTheGrantOfItsTime(t *testing.T) {
	m := newMachine(t)
	trusted := agent("aider", 0)
	trusted.Scope |= ScopeRefs
	m.delegate("andy", start, trusted)
	m.delegate("andy", start+day, agent("aider", 0))

	act := Act{Key: id("aider"), Author: id("andy"), Scope: ScopeRefs, Time: start + hour, Seen: start + hour}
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
	m.delegate("andy", start, agent("aider", start+hour))
	m.delegate("andy", start+3*hour, agent("aider", start+day))
	assert.Equal(t, StatusValid, m.status("aider", start, start))
	assert.Equal(t, StatusLate, m.status("aider", start+2*hour, start+4*hour))
	assert.Equal(t, StatusValid, m.status("aider", start+4*hour, start+4*hour))
}

func TestEditsWithinOneMillisecond(t *testing.T) {
	m := newMachine(t)
	m.delegate("andy", start, agent("aider", 0))
	m.remove("aider", start)
	assert.False(t, m.live("aider", start))
	assert.Equal(t, StatusValid, m.status("aider", start, start))
	m.delegate("andy", start, agent("aider", 0))
	assert.True(t, m.live("aider", start))
	assert.Equal(t, StatusValid, m.status("aider", start, start+day))
}

func TestPersonsExpiryEndsTheirDelegates(t *testing.T) {
	m := newMachine(t)
	m.delegate("andy", start, agent("aider", 0))
	m.edit(Edit{Time: start, Profile: &Profile{Name: "andy", Expires: start + hour}})
	for _, name := range []string{"andy", "aider"} {
		assert.False(t, m.live(name, start+hour))
		assert.Equal(t, StatusLate, m.status(name, start, start+hour))
	}
}

func TestGrantNeedsBothSides(t *testing.T) {
	m := newMachine(t)
	m.person("sam")
	m.load(m.Introduce(key("eager"), Introduction{id("andy"), KindAgent, "eager"}))
	m.load(m.Introduce(key("posing"), Introduction{id("andy"), KindDevice, "posing"}))
	m.edit(Edit{Time: start, Grant: []Grant{agent("sam", 0), agent("silent", 0), agent("posing", 0)}})
	for _, name := range []string{"eager", "silent", "posing"} {
		assert.Equal(t, StatusUnknown, m.status(name, start, start), name)
		assert.Empty(t, m.Lookup(id(name)), name)
	}
	assert.Equal(t, StatusInvalid, m.status("sam", start, start))
	assert.Empty(t, m.Delegates(id("andy")))
}

func TestDelegationHasOneLevel(t *testing.T) {
	m := newMachine(t)
	m.delegate("andy", start, agent("aider", 0))
	m.person("aider")
	m.delegate("aider", start, agent("helper", 0))
	assert.Equal(t, StatusInvalid, m.status("helper", start, start))
	_, err := m.Next(id("andy"), key("aider"), Edit{Time: start})
	assert.ErrorIs(t, err, ErrNotAuthorized)
	assert.ErrorIs(t, m.Add(m.forge("aider", func(*identityBody) {})), ErrNotAuthorized)
}

func TestWhoMayRevoke(t *testing.T) {
	base := newMachine(t)
	base.delegate("andy", start, agent("aider", 0))
	base.delegate("andy", start, agent("codex", 0))
	base.person("root")
	base.person("mallory")
	base.load(base.Next(id("mallory"), key("mallory"), Edit{Time: start, Grant: []Grant{agent("aider", 0)}}))

	for _, signer := range []string{"aider", "andy", "root"} {
		m := base.clone()
		m.SetRoots([]KeyID{id("root")})
		m.load(m.Revoke(key(signer), id("aider"), start+day))
		assert.Equal(t, StatusRevoked, m.status("aider", start, start), signer)
		assert.False(t, m.live("aider", start), signer)
		assert.True(t, m.live("codex", start), signer)
	}
	for _, signer := range []string{"codex", "mallory", "root"} {
		_, err := base.Revoke(key(signer), id("aider"), start)
		assert.ErrorIs(t, err, ErrNotAuthorized, signer)
		for _, person := range []KeyID{{}, id("andy"), id(signer)} {
			body := revocationBody{base.header(TypeRevocation, id("aider")), start, person}
			assert.ErrorIs(t, base.Add(base.signed(signer, body.header, codec.Encode(&body))), ErrNotAuthorized, signer)
		}
	}
}

func TestDelegatorRevokesOnlyItsOwnGrant(t *testing.T) {
	m := newMachine(t)
	m.person("sam")
	host := Grant{Key: id("hub"), Kind: KindHost, Name: "hub", Scope: ScopeChanges}
	m.delegate("andy", start, host)
	m.delegate("sam", start, host)
	m.load(m.Revoke(key("sam"), id("hub"), start))
	require.Len(t, m.Lookup(id("hub")), 2)
	for _, role := range m.Lookup(id("hub")) {
		assert.Equal(t, role.Person == id("andy"), role.Live(start))
	}
}

func TestRevokedOwnerKeyEndsEverything(t *testing.T) {
	m := newMachine(t)
	m.delegate("andy", start, agent("aider", 0))
	successor := m.forge("andy", func(*identityBody) {})
	m.load(m.Revoke(key("andy"), id("andy"), start))
	assert.Equal(t, StatusRevoked, m.status("aider", start, start))
	assert.ErrorIs(t, m.Add(successor), ErrNotAuthorized)
	assert.Equal(t, StatusRevoked, m.clone().status("andy", start, start))
}
