package hub_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob/s3"
	"github.com/oxygen-vcs/oxy/internal/codec"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/postgres"
	"github.com/oxygen-vcs/oxy/internal/testserver"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func TestEmbedded(t *testing.T) { suite(t, embedded) }

func TestPostgresAndS3(t *testing.T) {
	database, bucket := testserver.During(t, testserver.StartPostgres), testserver.During(t, testserver.StartS3)
	suite(t, func(tb testing.TB) server.Options {
		tb.Helper()
		db := must(postgres.Open(tb.Context(), must(database.NewDatabase(tb.Context()))))
		tb.Cleanup(func() { require.NoError(tb, db.Close()) })
		return server.Options{DB: db, Blobs: must(s3.Open(tb.Context(), bucket.NewPrefix(), bucket.Credentials))}
	})
}

func suite(t *testing.T, storage func(testing.TB) server.Options) {
	t.Helper()
	t.Run("a store", func(t *testing.T) {
		s, accounts := newSite(t, storage(t)), 0
		storetest.Run(t, func(_ *testing.T, founder storetest.Founder) vault.Store {
			u := s.machine("", "")
			u.device = founder.Device
			accounts++
			u.signUp(fmt.Sprint("owner", accounts))
			return must(u.Store(vault.Address{Location: s.url + "/app"})).For(u.device)
		})
	})
	for name, test := range map[string]func(*site){
		"a token alone writes nothing":          testSignatures,
		"a repeated request does no harm":       testRepeats,
		"chunks are kept once they are named":   testChunks,
		"an operator removes a repository":      testRemovingARepository,
		"an operator removes an account":        testRemovingAnAccount,
		"strangers learn nothing":               testStrangers,
		"an agent has exactly its rights":       testAgentRights,
		"a key alone does little":               testKeysAlone,
		"tokens end":                            testTokensEnd,
		"sessions expire, and enrol one device": testSessions,
		"recovery ends sessions":                testRecovery,
		"guesses are limited":                   testGuesses,
		"replicas take turns, and lose answers": testReplicas,
		"long ledgers come in proven pages":     testPages,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, storage(t))) })
	}
}

func testSignatures(s *site) {
	t := s.t
	u := s.signup("owner")
	v, other := u.create("app"), u.create("other")
	sequence, event := u.nextEvent(v, vault.Draft{Kind: vault.KindPush}, vault.KindPush)
	c, by := u.caller(v)
	writes := func(by conn.Caller) []error {
		return []error{
			errOf(conn.Call(s.ctx, c, wire.Append, by, wire.Entry{Sequence: sequence, Event: event}, nil)),
			errOf(conn.Call(s.ctx, c, wire.PutChunk, by, []byte("data"), nil)),
			errOf(conn.Call(s.ctx, c, wire.DeleteChunk, by, identity.ID{1}, nil)),
			errOf(conn.Call(s.ctx, c, wire.CreateToken, by, wire.Grant{}, nil)),
			errOf(conn.Call(s.ctx, c, wire.Create, by, wire.Creation{Event: event}, nil)),
		}
	}
	refused := func(by conn.Caller, reason string) {
		for i, err := range writes(by) {
			require.ErrorIs(t, err, hub.ErrRefused, i)
			require.ErrorContains(t, err, reason, i)
		}
	}
	refused(by, "a token alone does nothing")
	by.Sign, by.ShowKey, by.Key = true, true, identity.GenerateKey()
	refused(by, "sign")
	by.Key, u.late = u.device, time.Hour
	refused(by, "check this machine's clock")
	u.late = 0
	for _, change := range []func(*wire.Request){
		func(r *wire.Request) { r.Vault = other.Address().Vault },
		func(r *wire.Request) { r.Signature.Time++ },
		func(r *wire.Request) { r.Signature.Value[0] ^= 1 },
		func(r *wire.Request) { r.Signature.Value[identity.SignatureSize-1] ^= 1 },
	} {
		u.between = func(_ string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
			var r wire.Request
			require.NoError(t, codec.Decode(data, &r))
			change(&r)
			return send(codec.Encode(&r))
		}
		refused(by, "signature is not that of key")
	}
	u.between = func(_ string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		return send([]byte(strings.Replace(string(data), "data", "else", 1)))
	}
	require.ErrorIs(t, errOf(conn.Call(s.ctx, c, wire.PutChunk, by, []byte("data"), nil)), hub.ErrRefused)
	u.between = nil

	event[len(event)-1] ^= 1
	require.ErrorContains(t, u.store(v).Append(s.ctx, sequence, event), "fails verification")
	event[len(event)-1] ^= 1
	require.ErrorContains(t, u.store(other).Append(s.ctx, sequence, event), "chain is broken")
	teammate := s.signup("teammate")
	u.admit(v, teammate, vault.RoleReader)
	sequence, event = u.nextEvent(v, vault.Draft{Kind: vault.KindPush}, vault.KindPush)
	require.ErrorContains(t, teammate.store(v).Append(s.ctx, sequence, event), "signed by another key")
	require.ErrorContains(t, teammate.store(v).PutChunk(s.ctx, vault.ChunkName([]byte{1}), []byte{1}), "writes nothing")
	require.Len(t, must(u.store(v).Events(s.ctx, 1, 10)), 2)
	require.False(t, must(u.store(v).HasChunk(s.ctx, vault.ChunkName([]byte("data")))))
}

func testRepeats(s *site) {
	t := s.t
	u := s.signup("owner")
	v := u.create("app")
	a, _ := u.agent(v, "coder")
	var again []func()
	u.between = func(_ string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		again = append(again, func() { must(send(request)) })
		return send(request)
	}
	store, data := u.store(v), []byte("data")
	name := vault.ChunkName(data)
	require.NoError(t, store.PutChunk(s.ctx, name, data))
	require.NoError(t, store.DeleteChunk(s.ctx, name))
	token := must(store.CreateToken(s.ctx, hub.TokenOptions{Agent: "coder", Key: a.key(), Expires: identity.At(time.Now().Add(time.Hour))}))
	u.between = nil
	require.NoError(t, store.PutChunk(s.ctx, name, data))
	must(store.RevokeToken(s.ctx, token.ID))
	for _, repeat := range again {
		repeat()
	}
	require.Equal(t, data, must(store.GetChunk(s.ctx, name)))
	tokens := must(store.Tokens(s.ctx))
	require.Len(t, tokens, 2)
	require.False(t, tokens[1].Live)
}

func testChunks(s *site) {
	t := s.t
	u := s.signup("owner")
	v, other := u.create("app"), u.create("other")
	a, _ := u.agent(v, "coder")
	w := v.NewWriter(s.ctx, vault.WriterOptions{})
	must(w.Write(make([]byte, 100<<10)))
	stream := must(w.Finish())
	store, name := u.store(v), stream.Chunks[0]
	data := must(store.GetChunk(s.ctx, name))
	require.ErrorIs(t, errOf(u.store(other).GetChunk(s.ctx, name)), vault.ErrNoChunk)
	require.NoError(t, a.store(v).PutChunk(s.ctx, vault.ChunkName(data[1:]), data[1:]))
	for _, either := range []identity.ID{name, vault.ChunkName(data[1:])} {
		require.ErrorContains(t, a.store(v).DeleteChunk(s.ctx, either), "an agent token cannot")
	}
	require.Len(t, must(store.ListChunks(s.ctx, identity.ID{})), 2)
	require.Empty(t, must(u.store(other).ListChunks(s.ctx, identity.ID{})))

	draft := vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{stream}}
	require.NoError(t, store.DeleteChunk(s.ctx, name))
	require.ErrorContains(t, errOf(v.Append(s.ctx, draft)), "has not been uploaded")
	require.NoError(t, store.PutChunk(s.ctx, name, data))
	u.publish(v, draft)
	require.ErrorContains(t, store.DeleteChunk(s.ctx, name), "cannot be deleted")
	require.Equal(t, data, must(store.GetChunk(s.ctx, name)))
}

func testStrangers(s *site) {
	t := s.t
	u, stranger := s.signup("owner"), s.signup("stranger")
	v := u.create("app")
	answers := func(id identity.ID) (all []string) {
		address := v.Address()
		address.Vault = id
		store := must(stranger.Store(address)).For(stranger.device)
		for _, err := range []error{
			errOf(store.Events(s.ctx, 1, 1)), store.Append(s.ctx, 2, []byte{1}), errOf(store.GetChunk(s.ctx, id)), store.DeleteChunk(s.ctx, id),
			errOf(store.HasChunk(s.ctx, id)), errOf(store.ListChunks(s.ctx, id)), errOf(store.Tokens(s.ctx)), errOf(store.Audit(s.ctx, hub.AuditOptions{})), store.CheckCreateToken(s.ctx),
		} {
			require.ErrorIs(t, err, vault.ErrNotMember)
		}
		stranger.between = func(_ string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
			data, err := send(request)
			all = append(all, string(data))
			return data, err
		}
		require.Error(t, errOf(store.Events(s.ctx, 1, 1)))
		stranger.between = nil
		return all
	}
	require.Equal(t, answers(identity.ID{1}), answers(v.Address().Vault), "byte for byte")
	u.admit(v, stranger, vault.RoleWriter)
	require.NoError(t, stranger.reads(v))
	require.Equal(t, []hub.Repository{{Name: "app", Address: v.Address()}}, must(stranger.Repositories(s.ctx, s.url)))
	u.edit(v, vault.Edit{RemoveMembers: []identity.KeyID{stranger.key()}})
	require.Empty(t, must(stranger.Repositories(s.ctx, s.url)))
	require.Equal(t, answers(identity.ID{1}), answers(v.Address().Vault))

	// A member without an account is asked for one.
	guest := s.machine("", "")
	require.ErrorIs(t, guest.reads(v), vault.ErrNotMember)
	u.admit(v, guest, vault.RoleWriter)
	require.ErrorIs(t, guest.reads(v), hub.ErrNeedsLogin)
}

func testAgentRights(s *site) {
	t := s.t
	u := s.signup("owner")
	v, other := u.create("app"), u.create("other")
	a, token := u.agent(v, "coder")
	appends := func(kind vault.Kind) error {
		sequence, event := a.nextEvent(v, vault.Draft{Kind: vault.KindComment}, kind)
		return a.store(v).Append(s.ctx, sequence, event)
	}
	for _, kind := range []vault.Kind{vault.KindAgentPush, vault.KindProposal, vault.KindComment} {
		require.NoError(t, appends(kind), kind)
	}
	for kind, reason := range map[vault.Kind]string{
		vault.KindPush: "land", vault.KindMergeIntent: "land", vault.KindGitRefs: "append", vault.KindReview: "approve",
		vault.KindSettings: "change settings", vault.KindKeyring: "change settings", vault.KindReceipt: "append", "\x1b[2J": "append",
	} {
		err := appends(kind)
		require.ErrorIs(t, err, hub.ErrRefused, kind)
		require.ErrorContains(t, err, "an agent cannot "+reason)
		entry := must(u.store(v).Audit(s.ctx, hub.AuditOptions{Limit: 1}))[0]
		require.Equal(t, "coder on behalf of owner", entry.Actor)
		require.Contains(t, entry.Refusal, reason)
		require.NotContains(t, fmt.Sprint(entry), "\x1b")
	}
	c, by := a.caller(v)
	by.Sign, by.ShowKey = true, true
	for i, err := range []error{
		errOf(a.store(v).CreateToken(s.ctx, hub.TokenOptions{Agent: "more", Key: a.key(), Expires: token.Expires})),
		errOf(a.store(v).RevokeToken(s.ctx, token.ID)), a.reads(other),
		errOf(conn.Call(s.ctx, c, wire.Enrol, by, wire.None{}, nil)), errOf(conn.Call(s.ctx, c, wire.Invite, by, identity.ID{1}, nil)),
		errOf(conn.Call(s.ctx, c, wire.List, by, wire.None{}, nil)), errOf(conn.Call(s.ctx, c, wire.Create, by, wire.Creation{}, nil)),
		errOf(u.store(v).CreateToken(s.ctx, hub.TokenOptions{Agent: "me", Key: u.key(), Expires: token.Expires})),
	} {
		require.ErrorIs(t, err, hub.ErrRefused, i)
	}

	u.edit(v, vault.Edit{AgentsLand: new(true)})
	require.NoError(t, appends(vault.KindPush))
	require.ErrorIs(t, appends(vault.KindReview), hub.ErrRefused)
	require.ErrorIs(t, appends(vault.KindSettings), hub.ErrRefused)
}

func testTokensEnd(s *site) {
	t := s.t
	u, teammate := s.signup("owner"), s.signup("teammate")
	v := u.create("app")
	u.admit(v, teammate, vault.RoleWriter)
	revoked, token := u.agent(v, "revoked")
	removed, _ := u.agent(v, "removed")
	expired, _ := u.agent(v, "expired")
	orphan, _ := teammate.agent(teammate.open(v), "orphan")
	require.ErrorContains(t, errOf(teammate.store(v).RevokeToken(s.ctx, token.ID)), "only an admin")
	require.ErrorContains(t, errOf(teammate.store(v).CreateToken(s.ctx, hub.TokenOptions{Agent: "theirs", Key: token.Key, Expires: token.Expires})), "of yours")
	require.ErrorIs(t, errOf(u.store(v).CreateToken(s.ctx, hub.TokenOptions{Agent: "endless", Key: token.Key})), hub.ErrInvalid)
	require.NoError(t, errors.Join(revoked.reads(v), removed.reads(v), expired.reads(v), orphan.reads(v)))

	must(u.store(v).RevokeToken(s.ctx, token.ID))
	u.edit(v, vault.Edit{RemoveMembers: []identity.KeyID{removed.key(), teammate.key()}})
	for _, a := range []*user{revoked, removed, orphan} {
		require.ErrorContains(t, a.reads(v), "was revoked")
	}
	require.NoError(t, expired.reads(v))
	s.ahead.Store(int64(time.Hour))
	require.ErrorContains(t, expired.reads(v), "expired")
	s.ahead.Store(0)

	// Neither its signature nor an account of its own gets an agent past that.
	keyed := s.machine("", "")
	keyed.device = revoked.device
	require.ErrorIs(t, keyed.reads(v), hub.ErrNeedsLogin)
	keyed.signUp("agent")
	require.ErrorContains(t, keyed.reads(v), "an agent needs a token")
	require.NotContains(t, dump(s.options.DB), token.Secret[len(token.Secret)-26:])
}

func testKeysAlone(s *site) {
	t, u, runner, restored := s.t, s.signup("owner"), s.machine("", ""), s.machine("", "")
	v := u.create("app")
	u.edit(v, vault.Edit{Role: vault.RoleRunner, Admit: must(vault.NewRequest(v.Address(), vault.RequestOptions{Device: runner.device, Label: "runner"}))})
	s.publish(runner.open(v), vault.Draft{Kind: vault.KindReceipt})
	require.NoError(t, runner.store(v).PutChunk(s.ctx, vault.ChunkName([]byte{1}), []byte{1}))
	sequence, event := runner.nextEvent(v, vault.Draft{Kind: vault.KindJob}, vault.KindPush)
	require.ErrorIs(t, runner.store(v).Append(s.ctx, sequence, event), vault.ErrNotAllowed)
	require.ErrorIs(t, runner.store(v).CheckCreateToken(s.ctx), hub.ErrRefused)

	restored.device, restored.owner = u.device, u.owner
	restored.edit(restored.open(v), vault.Edit{RemoveMembers: []identity.KeyID{runner.key()}})
	require.ErrorIs(t, runner.reads(v), vault.ErrNotMember)
	sequence, event = restored.nextEvent(v, vault.Draft{Kind: vault.KindPush}, vault.KindPush)
	require.ErrorIs(t, restored.store(v).Append(s.ctx, sequence, event), hub.ErrNeedsLogin)
	require.ErrorIs(t, restored.store(v).PutChunk(s.ctx, vault.ChunkName([]byte{2}), []byte{2}), hub.ErrNeedsLogin)

	// Its public key, without its signature, reads nothing.
	restored.between = func(_ string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		var r wire.Request
		require.NoError(t, codec.Decode(data, &r))
		r.Signature.Value[0] ^= 1
		return send(codec.Encode(&r))
	}
	require.ErrorIs(t, restored.reads(v), hub.ErrRefused)
}

func dump(db *kv.DB) string {
	var all strings.Builder
	for _, entry := range rows(db, "") {
		all.WriteString(entry.Key + string(entry.Value))
	}
	return all.String()
}

func testSessions(s *site) {
	t := s.t
	u := s.signup("owner")
	v := u.create("app")
	c := must(conn.Of(u).Dial(s.url))
	session := must(c.Session())
	require.NotContains(t, dump(s.options.DB), strings.TrimPrefix(session.Secret, "oxy_session_"))
	require.ErrorContains(t, errOf(c.Enrol(s.ctx, session, identity.GenerateKey())), "fresh proof")

	begin := func(browser bool) (*user, *conn.Conn, *conn.Session) {
		m := s.machine("", "")
		m.between = func(method string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
			if browser && method == string(wire.FinishLogin) { // as the login page asks
				var request wire.Request
				var proof wire.Exchange
				require.NoError(t, codec.Decode(data, &request))
				require.NoError(t, codec.Decode(request.Body, &proof))
				proof.Session.Native = false
				request.Body = codec.Encode(&proof)
				data = codec.Encode(&request)
			}
			return send(data)
		}
		must(hubaccount.Login(s.ctx, m.Client, s.url, hub.LoginOptions{Name: "owner", Password: password}))
		c := must(conn.Of(m).Dial(s.url))
		return m, c, must(c.Session())
	}
	browser, c, session := begin(true)
	require.Equal(t, []identity.KeyID{u.key()}, must(browser.Account(s.ctx, s.url)).Devices)
	require.ErrorContains(t, errOf(c.Enrol(s.ctx, session, u.device)), "fresh proof")
	require.ErrorContains(t, errOf(browser.Repositories(s.ctx, s.url)), "no device")
	by := conn.Caller{Vault: v.Address().Vault, Token: session.Secret, Key: u.device, Sign: true, ShowKey: true}
	require.ErrorContains(t, errOf(conn.Call(s.ctx, c, wire.Events, by, wire.Range{From: 1, Limit: 1}, nil)), "no device")
	require.ErrorContains(t, errOf(conn.Call(s.ctx, c, wire.Create, by, wire.Creation{}, nil)), "no device")

	late, c, session := begin(false)
	// The device signs by the hub's clock, and verifies by the witness's.
	late.late = 2 * time.Hour
	late.between = func(_ string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		late.late = 0
		return send(request)
	}
	s.ahead.Store(int64(late.late))
	require.ErrorContains(t, errOf(c.Enrol(s.ctx, session, late.device)), "fresh proof")
	require.NoError(t, u.reads(v))
	require.NoError(t, s.server.Load().Sweep(s.ctx))
	require.NoError(t, u.reads(v))
	s.ahead.Store(int64(31 * 24 * time.Hour))
	require.ErrorIs(t, u.reads(v), hub.ErrNeedsLogin)
	require.NotEmpty(t, rows(s.options.DB, "until/"))
	require.NoError(t, s.server.Load().Sweep(s.ctx))
	require.Empty(t, rows(s.options.DB, "until/"))
}

func testRecovery(s *site) {
	t := s.t
	u, pending, midway, heir := s.signup("owner"), s.machine("", ""), s.machine("", ""), s.machine("", "")
	v := u.create("app")
	must(hubaccount.Login(s.ctx, pending.Client, s.url, hub.LoginOptions{Name: "owner", Password: password}))
	recovers := func(code string) (hub.Account, error) {
		return hubaccount.Recover(s.ctx, heir.Client, s.url, hub.LoginOptions{Name: "owner", Password: "a new password", Code: code, Device: heir.device})
	}
	require.ErrorIs(t, errOf(recovers(identity.GenerateRecoveryKey().Text())), hub.ErrRefused)
	var next string
	midway.between = func(method string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		if method == string(wire.FinishLogin) {
			next = must(recovers(strings.ToLower(u.code))).RecoveryCode
		}
		return send(request)
	}
	require.ErrorIs(t, midway.login(password), hub.ErrRefused)
	require.ErrorIs(t, u.reads(v), hub.ErrNeedsLogin)
	c := must(conn.Of(pending).Dial(s.url))
	require.ErrorIs(t, errOf(c.Enrol(s.ctx, must(c.Session()), pending.device)), hub.ErrNeedsLogin)
	require.ErrorIs(t, heir.reads(v), vault.ErrNotMember)
	require.ErrorIs(t, errOf(recovers(u.code)), hub.ErrRefused)
	must(recovers(next))
	require.NoError(t, u.login("a new password"))
	require.NoError(t, u.reads(v))
}

func testGuesses(s *site) {
	t := s.t
	u := s.signup("owner")
	var first wire.Exchange
	u.between = func(method string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		var r wire.Request
		if require.NoError(t, codec.Decode(data, &r)); method == string(wire.StartLogin) {
			require.NoError(t, codec.Decode(r.Body, &first))
		} else if method == string(wire.FinishLogin) {
			// A proof that is seen on its way gives no second session.
			answer, err := send(data)
			var proof wire.Exchange
			require.NoError(t, codec.Decode(r.Body, &proof))
			proof.Session.ID[0]++
			require.ErrorIs(t, errOf(conn.Call(s.ctx, must(conn.Of(s.machine("", "")).Dial(s.url)), wire.FinishLogin, conn.Caller{}, proof, nil)), hub.ErrRefused)
			return answer, err
		}
		require.NotContains(t, string(data), password)
		return send(data)
	}
	require.NoError(t, u.login(password))
	u.between = nil
	c := must(conn.Of(u).Dial(s.url))
	var sizes []int
	for _, first.Name = range []string{"owner", "nobody"} {
		for range 10 {
			s.server.Store(s.replica(s.options.DB))
			sizes = append(sizes, len(must(conn.Call(s.ctx, c, wire.StartLogin, conn.Caller{}, first, nil)).Message))
		}
		require.ErrorContains(t, errOf(conn.Call(s.ctx, c, wire.StartLogin, conn.Caller{}, first, nil)), "too many tries")
	}
	require.Equal(t, sizes[:10], sizes[10:])
	for _, recovering := range []bool{false, true} {
		_, err := conn.Call(s.ctx, c, wire.Register, conn.Caller{}, wire.Registration{Name: "owner", Message: first.Message[:32], Recover: recovering}, nil)
		require.True(t, errors.Is(err, hub.ErrExists) || errors.Is(err, hub.ErrRefused), "it would test a guess: %v", err)
	}
	s.ahead.Store(int64(time.Minute))
	require.NoError(t, u.login(password))
}

func testReplicas(s *site) {
	t := s.t
	replicas := []*server.Server{s.server.Load(), s.replica(s.options.DB)}
	u, sent := s.machine(identity.Home(t.TempDir()), ""), 0
	u.between = func(_ string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		sent++
		s.server.Store(replicas[sent%2])
		if answer, err := send(request); sent%2 == 0 {
			return answer, err
		}
		return nil, hub.ErrUnavailable
	}
	u.signUp("owner")
	require.NoError(t, u.login(password))
	v := u.create("app")
	a, token := u.agent(v, "coder")
	u.publish(v, vault.Draft{Kind: vault.KindPush})
	must(u.store(v).RevokeToken(s.ctx, token.ID))
	u.between = nil
	var actions []string
	for _, e := range must(u.store(v).Audit(s.ctx, hub.AuditOptions{})) {
		actions = append(actions, e.Action+" "+e.Object+e.Refusal)
	}
	require.Equal(t, []string{"revoke-token coder", "append 3", "create-token coder", "append 2", "create 1"}, actions)
	for _, replica := range replicas {
		s.server.Store(replica)
		require.ErrorIs(t, a.reads(v), hub.ErrRefused)
		u.publish(v, vault.Draft{Kind: vault.KindPush})
	}
}

func testPages(s *site) {
	t := s.t
	u := s.signup("owner")
	v := u.create("app")
	var pushers errgroup.Group
	for range 4 {
		pushers.Go(func() error {
			own := u.open(v)
			for range 3 {
				u.publish(own, vault.Draft{Kind: vault.KindPush})
			}
			return nil
		})
	}
	require.NoError(t, pushers.Wait())
	for range 3 {
		u.publish(v, vault.Draft{Kind: vault.KindPush, Data: make([]byte, vault.MaxData)})
	}
	store := u.store(v)
	require.Len(t, must(store.Events(s.ctx, 1, 100)), 13)
	require.Len(t, must(store.Events(s.ctx, 14, 100)), 2)
	for from := range uint64(16) {
		assert.Len(t, must(store.Events(s.ctx, from+1, 1)), 1)
	}
	count := 0
	require.NoError(t, u.open(v).Replay(s.ctx, func(e *vault.Event) error { count++; return e.Void }))
	require.Equal(t, 16, count)
}
