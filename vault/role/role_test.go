package role

import (
	"bytes"
	"crypto/sha512"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

func key(name string) *identity.PrivateKey { return identity.KeyFromSeed(sha512.Sum512([]byte(name))) }

func id(name string) identity.KeyID { return key(name).Public().ID() }

// A team has an admin, "owner", a writer, "teammate", and a member with the agent role, "relay".
type team struct {
	*testing.T
	store   vault.Dir
	address vault.Address
	policy  policy.Policy
}

func newTeam(t *testing.T, rules ...policy.RoleRule) *team {
	t.Helper()
	t.Parallel()
	m := &team{T: t, store: vault.Dir(t.TempDir()), policy: policy.Policy{Roles: rules}}
	v, err := vault.Create(t.Context(), m.store, string(m.store), vault.CreateOptions{Device: key("owner device"), Owner: key("owner")})
	require.NoError(t, err)
	m.address = v.Address()
	for name, role := range map[string]vault.Role{"teammate": vault.RoleWriter, "relay": vault.RoleAgent} {
		request, err := vault.NewRequest(m.address, vault.RequestOptions{Device: key(name + " device"), Owner: key(name), Label: name})
		require.NoError(t, err)
		m.append("owner", vault.Draft{Edit: &vault.Edit{Owner: key("owner"), Admit: request, Role: role}})
	}
	return m
}

func (m *team) open(person string, pin vault.Pin) *vault.Vault {
	v, err := vault.Open(m.Context(), m.store, m.address, vault.Options{Device: key(person + " device"), Pin: pin})
	require.NoError(m, err)
	return v
}

func (m *team) append(person string, draft vault.Draft) {
	_, err := m.open(person, vault.Pin{}).Publish(m.Context(), nil, func() (*vault.Draft, error) { return &draft, nil })
	require.NoError(m, err)
}

// force appends a record as a client without checks would.
func (m *team) force(person string, r *Record, a *authority) {
	m.append(person, vault.Draft{Kind: vault.KindRole, Data: codec.Encode(&entry{1, 1, r.envelope.Encode(), a})})
}

func (m *team) client(person string) Client {
	return Client{
		Ledger: Follow(m.open(person, vault.Pin{}), new(Register), Rules{Policy: m.policy}),
		Signer: key(person + " device"), Authorities: []identity.Signer{key(person + " device"), key(person)},
	}
}

func (m *team) view() View {
	v, err := m.client("owner").Fetch(m.Context())
	require.NoError(m, err)
	return v
}

func (m *team) register(c Client, role, session string) (Session, error) {
	return c.Register(m.Context(), role, Registration{Key: key(session), Label: session, Replaces: m.view().Latest(role).ID})
}

// proven registers a session, which then answers a challenge.
func (m *team) proven(role, session string) Session {
	c := m.client("owner")
	_, err := m.register(c, role, session)
	require.NoError(m, err)
	_, err = c.Challenge(m.Context(), role)
	require.NoError(m, err)
	s, err := c.Answer(m.Context(), role, key(session))
	require.NoError(m, err)
	return s
}

func TestARaceLeavesOneHolder(t *testing.T) {
	m := newTeam(t, policy.RoleRule{Pattern: "*", Replace: policy.ReplaceWriters})
	for round := range 3 {
		replaces, start := m.view().Latest("conductor").ID, make(chan struct{})
		sessions, errs := make([]Session, 8), make([]error, 8)
		var group sync.WaitGroup
		for i := range sessions {
			c, name := m.client([]string{"owner", "teammate"}[i%2]), fmt.Sprint("session ", round, i)
			group.Go(func() {
				<-start
				sessions[i], errs[i] = c.Register(t.Context(), "Conductor", Registration{key(name), name, replaces})
			})
		}
		close(start)
		group.Wait()
		holder, err := m.view().Holder("conductor")
		require.NoError(t, err)
		require.Len(t, m.view().History("conductor"), round+1)
		require.Contains(t, sessions, holder)
		for i, err := range errs {
			if lost, ok := errors.AsType[*LostError](err); sessions[i].ID != holder.ID && assert.True(t, ok, err) {
				assert.Equal(t, holder, lost.Winner)
			}
		}
	}
}

func TestPolicySaysWhoReplacesAKey(t *testing.T) {
	m := newTeam(t,
		policy.RoleRule{Pattern: "listed", Owners: []identity.KeyID{id("teammate")}},
		policy.RoleRule{Pattern: "named", Replace: policy.ReplaceKeys, Keys: []identity.KeyID{id("relay device"), id("owner")}},
		policy.RoleRule{Pattern: "open", Replace: policy.ReplaceWriters},
	)
	for i, c := range []struct {
		role, person string
		allowed      bool
	}{
		{"first", "relay", false}, {"first", "teammate", true}, {"first", "owner", false}, {"first", "teammate", true},
		{"listed", "owner", false}, {"listed", "teammate", true},
		{"named", "teammate", false}, {"named", "relay", true}, {"named", "owner", true},
		{"open", "relay", false}, {"open", "teammate", true}, {"open", "owner", true},
	} {
		name := fmt.Sprint("session ", i)
		s, err := m.register(m.client(c.person), c.role, name)
		if c.allowed {
			require.NoError(t, err, c)
			require.Equal(t, id(c.person), s.Person)
			continue
		}
		require.ErrorIs(t, err, ErrNotAllowed, c)
		before := m.view()
		record, err := before.SignRegistration(c.role, Registration{key(name), name, before.Latest(c.role).ID})
		require.NoError(t, err)
		for _, claimed := range []string{c.person, "owner", "teammate"} {
			signature, err := key(c.person).Sign(authorityDomain, record.id[:])
			require.NoError(t, err)
			m.force(c.person, record, &authority{key(claimed).Public().Bytes(), signature})
		}
		require.Equal(t, before.Encode(), m.view().Encode(), c)
	}

	// The unlocked device key is not enough, and any member relays what an owner authorises.
	c := m.client("teammate")
	c.Authorities = c.Authorities[:1]
	_, err := m.register(c, "first", "by the device")
	require.ErrorIs(t, err, ErrNotAllowed)
	record, err := m.view().SignRegistration("first", Registration{key("relayed"), "relayed", m.view().Latest("first").ID})
	require.NoError(t, err)
	record, err = ParseRecord(strings.ReplaceAll(record.String(), "A", "A\r\n "))
	require.NoError(t, err)
	c = m.client("relay")
	c.Authorities = []identity.Signer{key("teammate")}
	for range 2 {
		s, err := c.Relay(t.Context(), record)
		require.NoError(t, err)
		require.Equal(t, []identity.KeyID{id("teammate"), id("relay device")}, []identity.KeyID{s.Person, s.Relay})
	}

	m.append("owner", vault.Draft{Edit: &vault.Edit{Owner: key("owner"), RemovePeople: []identity.KeyID{id("teammate")}}})
	_, err = m.client("owner").Challenge(t.Context(), "first")
	require.ErrorContains(t, err, "has been removed")
	_, err = m.register(m.client("owner"), "first", "by the admin")
	require.NoError(t, err)
}

func TestAReplacedOwnerKeyAuthorisesNothing(t *testing.T) {
	m := newTeam(t, policy.RoleRule{Pattern: "named", Replace: policy.ReplaceKeys, Keys: []identity.KeyID{id("owner")}})
	m.append("owner", vault.Draft{Edit: &vault.Edit{Owner: key("owner"), NewOwner: key("next").Public()}})
	for _, role := range []string{"named", "other"} {
		c := m.client("owner")
		_, err := m.register(c, role, "session")
		require.ErrorIs(t, err, ErrNotAllowed)
		c.Authorities = []identity.Signer{key("next")}
		_, err = m.register(c, role, "session")
		require.NoError(t, err)
	}
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	m := newTeam(t)
	c := m.client("owner")
	var s Session
	for i, clock := range []int64{1000, 3000, 2000, 5000} {
		c.Now = func() time.Time { return time.UnixMilli(clock) }
		var err error
		s, err = m.register(c, "desk", fmt.Sprint(i))
		require.NoError(t, err)
	}
	c.Now = func() time.Time { return time.UnixMilli(6000) }
	_, err := c.Retire(t.Context(), s.ID)
	require.NoError(t, err)
	v := m.view()
	for at, want := range map[identity.Time]string{999: "", 1000: "0", 2500: "0", 3000: "2", 4999: "2", 5000: "3", 6000: ""} {
		s, _ := v.HolderAt("desk", at)
		assert.Equal(t, want, s.Label, at)
	}
	for event, want := range map[uint64]string{3: "", 4: "0", 5: "1", 6: "2", 7: "3", 8: ""} {
		s, _ := v.HolderAfter("desk", event)
		assert.Equal(t, want, s.Label, event)
	}
	_, err = m.register(c, "desk", "3")
	require.ErrorContains(t, err, "has been retired")
}

func TestHandover(t *testing.T) {
	m := newTeam(t)
	sender, options := m.client("teammate"), SealOptions{Need: "publish the site", Name: "token"}
	secret := bytes.Repeat([]byte("s\x00\r\n"), MaxSecret/4)
	first, err := m.register(m.client("owner"), "desk", "first")
	require.NoError(t, err)
	_, err = sender.Seal(t.Context(), "desk", secret, options)
	require.ErrorIs(t, err, ErrUnchallenged)
	_, err = sender.Challenge(t.Context(), "desk")
	require.NoError(t, err)
	_, err = sender.Seal(t.Context(), "desk", secret, options)
	require.ErrorIs(t, err, ErrUnchallenged)
	_, err = sender.Answer(t.Context(), "desk", key("other"))
	require.ErrorIs(t, err, ErrNotAllowed)
	_, err = m.client("owner").Answer(t.Context(), "desk", key("first"))
	require.NoError(t, err)

	_, err = sender.Seal(t.Context(), "desk", secret, SealOptions{})
	require.ErrorIs(t, err, ErrInvalid)
	_, err = sender.Seal(t.Context(), "desk", append(secret, 0), options)
	require.ErrorIs(t, err, ErrInvalid)
	stale := m.view()
	given, err := sender.Seal(t.Context(), "desk", secret, options)
	h, ticket := given.Handover, given.Ticket
	require.NoError(t, err)
	require.Equal(t, stale.Head, h.Head)
	require.Equal(t, id("teammate"), h.Person)

	parsed, err := ParseTicket("\uFEFF" + strings.ToLower(ticket.String()[:50]) + "\r\n " + ticket.String()[50:] + "\n")
	require.NoError(t, err)
	v := m.view()
	v.Register, err = Parse(v.Encode())
	require.NoError(t, err)
	opened, err := v.Open(parsed, key("first"))
	require.NoError(t, err)
	require.Equal(t, secret, opened)
	_, err = v.Open(ticket, key("owner device"))
	require.ErrorIs(t, err, ErrNotAllowed)
	_, err = v.Open(Ticket{Handover: ticket.Handover}, key("first"))
	require.ErrorIs(t, err, ErrUnverified)
	_, err = stale.Open(ticket, key("first"))
	require.ErrorIs(t, err, ErrUnverified)

	// The sender has not fetched since, and still cannot seal to the old key.
	m.proven("desk", "second")
	options.Session = first.ID
	_, err = sender.Seal(t.Context(), "desk", secret, options)
	require.ErrorIs(t, err, ErrSuperseded)
	_, err = m.view().Open(ticket, key("first"))
	require.ErrorIs(t, err, ErrSuperseded)
	_, err = m.view().Open(ticket, key("second"))
	require.ErrorIs(t, err, ErrSuperseded)

	_, err = sender.Retire(t.Context(), first.ID)
	require.ErrorIs(t, err, ErrNotAllowed)
	_, err = m.client("owner").Retire(t.Context(), first.ID)
	require.NoError(t, err)
	require.Equal(t, []Handover{h}, m.view().Unrotated(first.ID))
	_, err = m.client("relay").MarkRotated(t.Context(), h.ID)
	require.ErrorIs(t, err, ErrNotAllowed)
	_, err = sender.MarkRotated(t.Context(), h.ID)
	require.NoError(t, err)
	require.Empty(t, m.view().Unrotated(first.ID))
}

func TestThePartsThatChangeMakeTheWhole(t *testing.T) {
	m := newTeam(t)
	c := m.client("owner")
	first := m.proven("desk", "first")
	var h Handover
	for range 2 {
		given, err := c.Seal(t.Context(), "desk", []byte("secret"), SealOptions{Need: "need"})
		h = given.Handover
		require.NoError(t, err)
	}
	_, err := c.MarkRotated(t.Context(), h.ID)
	require.NoError(t, err)
	m.proven("desk", "second")
	_, err = c.Retire(t.Context(), first.ID)
	require.NoError(t, err)

	live, parts, v := new(Register), map[uint64][]byte{}, m.open("owner", vault.Pin{})
	require.NoError(t, v.Replay(t.Context(), func(e *vault.Event) error {
		require.NoError(t, live.Apply(e, Rules{Keyring: v.Keyring()}))
		live.Note(first.Key, Flag{Event: e.Sequence})
		maps.Copy(parts, live.Changes())
		loaded := new(Register)
		for _, number := range slices.Sorted(maps.Keys(parts)) {
			require.NoError(t, loaded.Load(parts[number]))
		}
		require.Equal(t, live.Encode(), loaded.Encode())
		return nil
	}))
	require.Len(t, parts, 4)
}

func TestEveryTypoInATicketIsNamed(t *testing.T) {
	t.Parallel()
	text := Ticket{identity.ID{1}, [32]byte{2}}.String()
	require.Len(t, text, 127)
	for i := range text {
		for _, wrong := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:]} {
			_, err := ParseTicket(wrong)
			require.ErrorIs(t, err, ErrInvalid, wrong)
		}
	}
}

func TestACopiedEncryptionKeyCannotBeProven(t *testing.T) {
	m := newTeam(t)
	v, c := m.view(), m.client("owner")
	copied, err := encryptionKey(key("another session"))
	require.NoError(t, err)
	record, err := sign(key("copier"), statement{Vault: m.address.Vault, Role: "desk", Registration: &registration{"copier", copied.PublicKey().Bytes()}})
	require.NoError(t, err)
	s, err := c.Relay(t.Context(), record)
	require.NoError(t, err)
	_, err = c.Challenge(t.Context(), "desk")
	require.NoError(t, err)
	_, err = c.Answer(t.Context(), "desk", key("copier"))
	require.ErrorIs(t, err, ErrNotFound)

	own, guess := v.about(s), v.about(s)
	own.Challenge, guess.Answer = &challenge{challengeDigest(s.ID, [32]byte{}), make([]byte, challengeSize)}, &answer{}
	for _, body := range []statement{own, guess} {
		record, err := sign(key("copier"), body)
		require.NoError(t, err)
		m.force("owner", record, nil)
	}
	require.Zero(t, m.view().Latest("desk").Proven)
}

func TestWhatASessionSignsAfterItsWindowIsFlagged(t *testing.T) {
	m := newTeam(t)
	desk := m.proven("desk", "desk")
	m.proven("keeper", "old")
	c := m.client("relay")
	c.Signer = key("old")
	_, err := c.Seal(t.Context(), "desk", []byte("secret"), SealOptions{Need: "in time"})
	require.NoError(t, err)
	require.False(t, m.view().Note(id("old"), Flag{}))

	m.proven("keeper", "new")
	_, err = c.Seal(t.Context(), "desk", []byte("secret"), SealOptions{Need: "too late"})
	require.ErrorIs(t, err, ErrSuperseded)
	v := m.view()
	body := v.about(desk)
	body.Handover = &handover{Name: "name", Need: "too late", Head: v.Head}
	record, err := sign(key("old"), body)
	require.NoError(t, err)
	m.force("relay", record, nil)
	v = m.view()
	require.Len(t, v.Handovers("desk"), 1)
	require.Equal(t, []Flag{{v.Head.Event, "handover", record.id}}, v.History("keeper")[0].Flags)
	require.True(t, v.Note(id("old"), Flag{}))
	require.False(t, v.Note(id("stranger"), Flag{}))
}

func TestAStoredRegisterGoesOnFromItsPin(t *testing.T) {
	m := newTeam(t)
	m.proven("desk", "first")
	v := m.open("teammate", vault.Pin{})
	half, err := Client{Ledger: Follow(v, new(Register), Rules{})}.Fetch(t.Context())
	require.NoError(t, err)
	m.append("relay", vault.Draft{Kind: vault.KindRole, Data: []byte("not a record")})
	record, err := View{Rules: Rules{Keyring: &vault.Keyring{Vault: identity.ID{1}}}}.SignRegistration("desk", Registration{key("far"), "far", half.Latest("desk").ID})
	require.NoError(t, err)
	_, err = m.client("owner").Relay(t.Context(), record)
	require.ErrorContains(t, err, "another vault")
	m.proven("desk", "second")

	stored, err := Parse(half.Encode())
	require.NoError(t, err)
	c := Client{Ledger: Follow(m.open("teammate", v.Pin()), stored, Rules{})}
	whole, err := c.Fetch(t.Context())
	require.NoError(t, err)
	require.Equal(t, m.view().Encode(), whole.Encode())

	m.append("relay", vault.Draft{Kind: vault.KindRole, Data: codec.Encode(&entry{Version: 2})})
	_, err = c.Fetch(t.Context())
	require.ErrorAs(t, err, new(*oxy.VersionError))
}
