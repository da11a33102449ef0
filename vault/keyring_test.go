package vault_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

type roles = map[identity.KeyID]vault.Role

func (m *team) inject(event []byte) {
	require.NoError(m.t, m.store.Append(m.t.Context(), uint64(len(m.events())+1), event))
}

// verify replays as a server would: with no key, and from a stored pin each time.
func (m *team) verify() (at vault.Verifier, last vault.Header) {
	for _, event := range m.events() {
		var err error
		at, err = vault.NewVerifier(at.Pin())
		require.NoError(m.t, err)
		at, last, err = at.Next(event)
		require.NoError(m.t, err)
	}
	return at, last
}

func TestRolesAllowTheirKinds(t *testing.T) {
	all := []vault.Kind{
		vault.KindSettings, vault.KindPush, vault.KindAgentPush, vault.KindGitRefs, vault.KindProposal, vault.KindComment,
		vault.KindReview, vault.KindMergeIntent, vault.KindRunner, vault.KindJob, vault.KindReceipt, vault.KindRole,
	}
	for role, allowed := range map[vault.Role][]vault.Kind{
		vault.RoleAdmin:  all,
		vault.RoleWriter: all,
		vault.RoleAgent:  {vault.KindAgentPush, vault.KindProposal, vault.KindComment, vault.KindRole},
		vault.RoleRunner: {vault.KindRunner, vault.KindJob, vault.KindReceipt, vault.KindRole},
		vault.RoleReader: nil,
	} {
		m := newTeam(t)
		v := m.join("teammate", role)
		var want []string
		for _, kind := range all {
			draft := vault.Draft{Kind: kind, Data: []byte(kind)}
			_, err := m.publish(v, draft)
			if slices.Contains(allowed, kind) {
				require.NoError(t, err)
				want = append(want, string(kind))
				continue
			}
			require.ErrorIs(t, err, vault.ErrNotAllowed)
			m.inject(v.Forge(draft, nil))
			want = append(want, "void")
		}
		require.Equal(t, want, m.history(laptop("owner")), role)
	}
}

func TestADelegatedKeyHasNoMoreRightsThanItsPerson(t *testing.T) {
	m := newTeam(t)
	teammate := m.join("teammate", vault.RoleWriter)
	require.ErrorIs(t, m.tryEdit(teammate, "teammate", vault.Edit{Admit: m.request("", "bot")}), vault.ErrInvalid, "the role must be named")
	require.ErrorIs(t, m.tryEdit(teammate, "teammate", vault.Edit{Admit: m.request("", "bot"), Role: vault.RoleAdmin}), vault.ErrInvalid)
	require.NoError(t, m.tryEdit(teammate, "teammate", vault.Edit{Admit: m.request("", "bot"), Role: vault.RoleAgent}))
	bot := m.open("bot")
	event, err := m.publish(bot, vault.Draft{Kind: vault.KindComment})
	require.NoError(t, err)
	require.Equal(t, vault.Member{Key: id("bot"), Person: id("teammate"), Role: vault.RoleAgent, Delegated: true, Label: "bot"}, event.Signer)
	require.ErrorIs(t, m.tryEdit(bot, "teammate", vault.Edit{Rotate: true}), vault.ErrNotAllowed)

	m.edit(vault.Edit{Roles: roles{id("teammate"): vault.RoleReader}})
	_, err = m.publish(bot, vault.Draft{Kind: vault.KindComment})
	require.ErrorIs(t, err, vault.ErrNotAllowed)
	_, err = m.tryWrite(bot, noise(1, 100_000))
	require.ErrorIs(t, err, vault.ErrNotAllowed)
	m.edit(vault.Edit{RemovePeople: ids("teammate")})
	require.ErrorIs(t, bot.Replay(t.Context(), nil), vault.ErrRemoved)
}

func TestPeopleManageTheirOwnKeys(t *testing.T) {
	m := newTeam(t)
	reader := m.join("reader", vault.RoleReader)
	require.NoError(t, m.tryEdit(reader, "reader", vault.Edit{Admit: m.request("", "phone"), Role: vault.RoleReader}))
	phone := m.open("phone")
	require.NoError(t, m.tryEdit(phone, "reader", vault.Edit{RemoveMembers: ids(laptop("reader")), NewOwner: key("second").Public()}))
	require.ErrorIs(t, m.tryEdit(phone, "reader", vault.Edit{Rotate: true}), vault.ErrNotAllowed, "that owner key is replaced")
	require.NoError(t, m.tryEdit(phone, "second", vault.Edit{Rotate: true}))

	// An admin admits a further device only under the pinned owner key.
	request := func(owner string) *vault.Request {
		r, err := vault.NewRequest(m.address, vault.RequestOptions{Device: key("tablet"), Owner: key(owner), Person: id("reader"), Label: "tablet"})
		require.NoError(t, err)
		return r
	}
	for _, other := range []string{"reader", "stranger", "owner"} {
		require.ErrorIs(t, m.tryEdit(m.owner, "owner", vault.Edit{Admit: request(other)}), vault.ErrNotAllowed)
	}
	m.edit(vault.Edit{Admit: request("second")})
	person, _ := m.owner.Keyring().Person(id("reader"))
	require.Equal(t, vault.Person{ID: id("reader"), OwnerKey: id("second"), Role: vault.RoleReader}, person)
	require.Equal(t, m.owner.Keyring(), m.open("tablet").Keyring())

	unlabelled := m.owner.Keyring()
	for i := range unlabelled.Members {
		require.NotEmpty(t, unlabelled.Members[i].Label)
		unlabelled.Members[i].Label = ""
	}
	server, _ := m.verify()
	require.Equal(t, unlabelled, server.Keyring())
	_, _, err := server.Member(id(laptop("reader")))
	require.ErrorIs(t, err, vault.ErrRemoved)
}

func TestTheLastAdminStays(t *testing.T) {
	m := newTeam(t)
	teammate := m.join("teammate", vault.RoleWriter)
	for _, edit := range []vault.Edit{
		{Roles: roles{id("owner"): vault.RoleWriter}},
		{RemovePeople: ids("owner")},
		{RemoveMembers: ids(laptop("owner"))},
		{Roles: roles{id("owner"): vault.RoleWriter, id("teammate"): vault.RoleAdmin}, RemoveMembers: ids(laptop("teammate"))},
	} {
		require.ErrorIs(t, m.tryEdit(m.owner, "owner", edit), vault.ErrNotAllowed)
	}
	m.edit(vault.Edit{Roles: roles{id("owner"): vault.RoleWriter, id("teammate"): vault.RoleAdmin}})
	require.NoError(t, m.tryEdit(teammate, "teammate", vault.Edit{RemovePeople: ids("owner")}))
	require.NoError(t, m.tryEdit(teammate, "teammate", vault.Edit{Admit: m.request("owner", "phone")}))
}

func TestAForbiddenEditIsVoidForClientAndServer(t *testing.T) {
	m := newTeam(t)
	m.join("other", vault.RoleWriter)
	writer := m.join("writer", vault.RoleWriter)
	require.NoError(t, m.tryEdit(writer, "writer", vault.Edit{Admit: m.request("", "bot"), Role: vault.RoleAgent}))
	oldHead := writer.Keyring().Head
	m.edit(vault.Edit{Rotate: true})
	require.NoError(t, writer.Replay(t.Context(), nil))
	forge := func(v *vault.Vault, owner string, edit vault.Edit, alter func(*vault.Forgery)) []byte {
		edit.Owner = key(owner)
		return v.Forge(vault.Draft{Edit: &edit, Data: []byte("records")}, alter)
	}
	rotate, remove := vault.Edit{Rotate: true}, vault.Edit{RemovePeople: ids("other")}
	own := func() vault.Edit { return vault.Edit{Admit: m.request("", "phone"), Role: vault.RoleWriter} }
	for name, event := range map[string][]byte{
		"a writer admits a person":     forge(writer, "writer", vault.Edit{Admit: m.request("stranger", "phone")}, nil),
		"a writer admits for another":  forge(writer, "writer", vault.Edit{Admit: m.request("other", "phone")}, nil),
		"a writer promotes themselves": forge(writer, "writer", vault.Edit{Roles: roles{id("writer"): vault.RoleAdmin}}, nil),
		"a writer removes a person":    forge(writer, "writer", remove, nil),
		"a writer removes a device":    forge(writer, "writer", vault.Edit{RemoveMembers: ids(laptop("other"))}, nil),
		"a writer gives up an epoch":   forge(writer, "writer", rotate, func(f *vault.Forgery) { f.Change.Epoch.Follows = 1 }),
		"a delegate edits":             forge(m.open("bot"), "writer", rotate, nil),
		"a device key alone":           forge(m.owner, laptop("owner"), remove, nil),
		"no owner signature":           forge(m.owner, "owner", remove, func(f *vault.Forgery) { f.Owner, f.Authority = nil, nil }),
		"altered after the owner key":  forge(m.owner, "owner", remove, func(f *vault.Forgery) { f.Owner, f.Data = nil, nil }),
		"another's owner key":          forge(writer, "owner", rotate, nil),
		"a parallel head":              forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Change.Previous = oldHead }),
		"a removal in the same epoch":  forge(m.owner, "owner", remove, func(f *vault.Forgery) { f.Change.Epoch, f.Change.Wraps, f.Epoch = nil, nil, 2 }),
		"a member is left out":         forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Change.Wraps = f.Change.Wraps[1:] }),
		"a wrap for a stranger":        forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Change.Wraps[0].Key = id("stranger") }),
		"the wrong epoch":              forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Epoch++ }),
		"a second first event":         forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Kind = vault.KindCreate }),
		"a device that recovers":       forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Kind = vault.KindRecovery }),
		"an edit in a push":            forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Kind, f.Epoch = vault.KindPush, 2 }),
		"no edit":                      forge(m.owner, "owner", rotate, func(f *vault.Forgery) { f.Change = nil }),
		"another's owner key replaced": forge(m.owner, "owner", vault.Edit{NewOwner: key("second").Public()}, func(f *vault.Forgery) { f.Change.People[0].ID = id("writer") }),
		"another's recovery key":       forge(m.owner, "owner", vault.Edit{Admit: m.request("writer", "phone")}, func(f *vault.Forgery) { f.Change.Admit[0].Role = vault.RoleRecovery }),
		"a key that did not consent":   forge(writer, "writer", own(), func(f *vault.Forgery) { f.Change.Admit[0].Consent.Signature[0]++ }),
		"a key that takes no wrap": forge(writer, "writer", own(), func(f *vault.Forgery) {
			f.Admit(m.address, key("phone"), func(public []byte) { clear(public[len(public)-32:]) })
		}),
	} {
		bad := m.on(m.copy(math.MaxUint64))
		bad.inject(event)
		server, header := bad.verify()
		require.Error(t, header.Void, name)
		require.Equal(t, m.owner.Keyring().Head, server.Keyring().Head, name)
		v := bad.open(laptop("other"))
		require.Equal(t, m.owner.Keyring(), v.Keyring(), name)
		bad.say(v, "next")
		require.Equal(t, []string{"void", "next"}, bad.history(laptop("owner")), name)
	}
}

func TestWhatDoesNotOpenIsVoid(t *testing.T) {
	m := newTeam(t)
	m.edit(vault.Edit{Rotate: true})
	writer := m.join("writer", vault.RoleWriter)
	draft := vault.Draft{Kind: vault.KindPush, Data: []byte("text"), Streams: []vault.Stream{m.write(writer, noise(1, 70_000))}}
	for name, alter := range map[string]func(*vault.Forgery){
		"damaged data":         func(f *vault.Forgery) { f.Data[200]++ },
		"a newer envelope":     func(f *vault.Forgery) { f.Data[2]++ },
		"another's ciphertext": func(f *vault.Forgery) { f.Signer = key(laptop("owner")) },
		"another kind's data":  func(f *vault.Forgery) { f.Kind = vault.KindAgentPush },
		"an unknown kind":      func(f *vault.Forgery) { f.Kind = "poem" },
		"an old epoch":         func(f *vault.Forgery) { f.Epoch-- },
		"no manifest":          func(f *vault.Forgery) { f.Manifest = nil },
		"too few chunks":       func(f *vault.Forgery) { f.Chunks = nil },
		"too many chunks":      func(f *vault.Forgery) { f.Chunks = append(f.Chunks, f.Chunks...) },
	} {
		bad := m.on(m.copy(math.MaxUint64))
		bad.inject(writer.Forge(draft, alter))
		bad.say(bad.open(laptop("writer")), "next")
		require.Equal(t, []string{"void", "next"}, bad.history(laptop("owner")), name)
	}
}

func TestASnapshotCountsOnlyIfItEqualsTheReplay(t *testing.T) {
	m := newTeam(t)
	writer := m.join("writer", vault.RoleWriter)
	label := func(text string) func(*vault.Keyring) {
		return func(k *vault.Keyring) {
			for i := range k.Members {
				k.Members[i].Label = text
			}
		}
	}
	for name, claim := range map[string]func(*vault.Keyring){
		"a further device": func(k *vault.Keyring) { k.Members = append(k.Members, vault.Member{Key: id("stranger")}) },
		"another role":     func(k *vault.Keyring) { k.People[0].Role, k.People[1].Role = vault.RoleAdmin, vault.RoleAdmin },
		"a revocation":     func(k *vault.Keyring) { k.Revoked = ids(laptop("owner")) },
		"another head":     func(k *vault.Keyring) { k.Head[0]++ },
		"an unsafe label":  label("\x1b[2J"),
		"renamed":          label("renamed"),
	} {
		bad := m.on(m.copy(math.MaxUint64))
		edit := vault.Edit{Owner: key("writer"), Admit: m.request("writer", "phone")}
		bad.inject(writer.Forge(vault.Draft{Edit: &edit, Data: []byte("records")}, func(f *vault.Forgery) { f.Claim(claim) }))
		v := bad.openAt(laptop("owner"), m.owner.Pin())
		heard, err := bad.hear(v)
		require.NoError(t, err)
		require.Equal(t, name != "renamed", slices.Equal(heard, []string{"void"}), name)
		require.Len(t, v.Keyring().Members, 3, "the signed edit stands")
		owner, _ := v.Keyring().Member(id(laptop("owner")))
		require.Equal(t, laptop("owner"), owner.Label)
	}
}
