package hub_test

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/daemon"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/internal/translog/witnesstest"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

func rows(db *kv.DB, prefix string) (entries []kv.Entry) {
	err := db.View(context.Background(), func(r kv.Reader) (err error) {
		entries, err = r.Scan(kv.Range{Prefix: prefix})
		return err
	})
	return must(entries, err)
}

// refuses checks that an answer fails verification, and that the pin stays.
func (u *user) refuses(ask func() error) hub.UnverifiedError {
	u.t.Helper()
	c := must(conn.Of(u).Dial(u.url))
	before := must(must(c.Pin()).MarshalBinary())
	err := ask()
	require.ErrorIs(u.t, err, vault.ErrTampered)
	require.ErrorIs(u.t, err, transparency.ErrUnverified)
	require.Equal(u.t, before, must(must(c.Pin()).MarshalBinary()))
	refusal, _ := errors.AsType[*hub.UnverifiedError](err)
	return *refusal
}

func (u *user) convicts(v *vault.Vault, fault transparency.Fault) {
	u.t.Helper()
	refusal := u.refuses(func() error { return u.reads(v) })
	require.Contains(u.t, (&refusal).Error(), refusal.Evidence)
	finding := must(hub.New(hub.Options{}).CheckEvidence(u.server.Load().Trust().LogKey(), must(os.ReadFile(refusal.Evidence))))
	require.Equal(u.t, fault, finding.Fault)
}

func (u *user) monitors() error {
	return daemon.Monitor(u.ctx, u.Client, launch.Monitor{URL: u.url, Data: u.t.TempDir()}, func(launch.Monitored) {})
}

func TestAForkingHubIsConvicted(t *testing.T) {
	s := newSite(t, embedded(t))
	u, teammate := s.signup("owner"), s.signup("teammate")
	v := u.create("app")
	u.admit(v, teammate, vault.RoleWriter)
	first, second := s.server.Load(), s.replica(kvtest.Clone(s.options.DB))
	u.publish(v, vault.Draft{Kind: vault.KindPush})
	s.server.Store(second)
	rollback := u.refuses(func() error { return u.reads(v) })
	require.IsType(t, new(transparency.RollbackError), rollback.Err)

	teammate.publish(teammate.open(v), vault.Draft{Kind: vault.KindPush})
	u.convicts(v, transparency.Fork)
	require.NotNil(t, transparency.EvidenceOf(u.monitors()))
	s.server.Store(first)
	teammate.convicts(v, transparency.Fork)
	require.NoError(t, u.reads(v))
}

func TestARollbackIsNotTakenForAnEndedSession(t *testing.T) {
	s := newSite(t, embedded(t))
	backup := s.replica(kvtest.Clone(s.options.DB))
	u := s.signup("owner")
	v := u.create("app")
	s.server.Store(backup)
	require.IsType(t, new(transparency.RollbackError), u.refuses(func() error { return u.reads(v) }).Err)
}

func TestLitewitnessCosignsOnlyOneHistory(t *testing.T) {
	options := embedded(t)
	url, key := witnesstest.Litewitness(t, must(server.LogKey(t.Context(), options.DB)))
	options.Witnesses = []server.Witness{{Key: key, Cosigner: must(witness.NewClient(url, http.DefaultClient))}}
	s := newSite(t, options)
	u, teammate := s.signup("owner"), s.signup("teammate")
	require.Equal(t, []string{key}, must(u.Trust(s.ctx, s.url)).WitnessKeys())
	v := u.create("app")
	u.admit(v, teammate, vault.RoleWriter)
	fork := s.replica(kvtest.Clone(options.DB))
	u.publish(v, vault.Draft{Kind: vault.KindPush})
	require.NoError(t, u.monitors())

	s.server.Store(fork)
	sequence, event := teammate.nextEvent(v, vault.Draft{Kind: vault.KindComment}, vault.KindComment)
	teammate.between = func(_ string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		var response wire.Response
		require.NoError(t, codec.Decode(must(send(request)), &response))
		return nil, errors.New(string(response.Code)) // so that it is not tried again
	}
	require.EqualError(t, teammate.store(v).Append(s.ctx, sequence, event), string(wire.Unavailable))
}

func TestAStaleCosignatureIsRefused(t *testing.T) {
	s := newSite(t, embedded(t))
	u := s.signup("owner")
	v := u.create("app")
	u.late = 9 * time.Minute
	require.NoError(t, u.reads(v))
	u.late = 11 * time.Minute
	require.IsType(t, new(transparency.StaleError), u.refuses(func() error { return u.reads(v) }).Err)
}

// The hub keeps its log's one history, so that any witness cosigns, but goes on from the map before a revocation.
func TestAMapThatHidesARevocationIsConvicted(t *testing.T) {
	s := newSite(t, embedded(t))
	u, thief := s.signup("owner"), s.signup("thief")
	v := u.create("app")
	u.admit(v, thief, vault.RoleWriter)
	rewound := kvtest.Clone(s.options.DB)
	u.edit(v, vault.Edit{RemoveMembers: []identity.KeyID{thief.key()}})

	head := func(db *kv.DB) (fields map[int]cbor.RawMessage, lastRecord string) {
		var size uint64
		require.NoError(t, errors.Join(codec.Decode(rows(db, translog.HeadKey)[0].Value, &fields), codec.Decode(fields[2], &size)))
		return fields, string(binary.BigEndian.AppendUint64([]byte("log/map/"), size))
	}
	old, oldRecord := head(rewound)
	forged, lastRecord := head(s.options.DB)
	forged[3] = old[3] // the map's root
	record := rows(rewound, oldRecord)[0].Value
	require.NoError(t, rewound.Update(s.ctx, func(w kv.Writer) error {
		for _, entry := range append(rows(s.options.DB, "log/"), rows(s.options.DB, "witness/")...) {
			w.Put(entry.Key, entry.Value)
		}
		w.Put(lastRecord, record)
		w.Put(translog.HeadKey, codec.Encode(&forged))
		return nil
	}))
	s.server.Store(s.replica(rewound))
	bystander := s.signup("bystander")

	require.NoError(t, thief.reads(v), "one who has not seen the revocation cannot tell")
	u.convicts(v, transparency.Regressed)
	evidence := transparency.EvidenceOf(bystander.monitors())
	require.Equal(t, transparency.BadStep, must(bystander.CheckEvidence("", evidence)).Fault)
}

func TestEachAnswerMustAgreeWithItsProof(t *testing.T) {
	s := newSite(t, embedded(t))
	u, quiet := s.signup("owner"), s.machine("", "")
	v, other := u.create("app"), u.create("other")
	quiet.device, quiet.owner = u.device, u.owner
	require.NoError(t, quiet.login(password))
	// The pin has room to move.
	busy := quiet.open(v)
	_, token := quiet.agent(busy, "coder")
	for range 5 {
		s.publish(busy, vault.Draft{Kind: vault.KindPush})
	}
	data := []byte("data")
	require.NoError(t, quiet.store(v).PutChunk(s.ctx, vault.ChunkName(data), data))
	var elsewhere []byte
	alter(u, wire.Events, func(r *wire.Response, _ *wire.Page) { elsewhere, r.Bundle = r.Bundle, nil })
	u.refuses(func() error { return u.reads(other) })

	store := u.store(v)
	for name, change := range map[string]func(*wire.Response, *wire.Page){
		"nothing new":       func(_ *wire.Response, p *wire.Page) { *p = wire.Page{} },
		"the tail withheld": func(_ *wire.Response, p *wire.Page) { p.Events = p.Events[:len(p.Events)-1] },
		"an event dropped": func(_ *wire.Response, p *wire.Page) {
			p.Before, p.Events = wire.Link(p.Before, p.Events[0]), p.Events[1:]
		},
		"events swapped":     func(_ *wire.Response, p *wire.Page) { p.Events[0], p.Events[1] = p.Events[1], p.Events[0] },
		"an event altered":   func(_ *wire.Response, p *wire.Page) { p.Events[0][9] ^= 1 },
		"another's proof":    func(r *wire.Response, _ *wire.Page) { r.Bundle = elsewhere },
		"said not to exist":  func(r *wire.Response, _ *wire.Page) { r.Code = wire.NotMember },
		"a stranger failure": func(r *wire.Response, _ *wire.Page) { r.Code = wire.Behind },
	} {
		for _, limit := range []int{3, 100} {
			t.Log(name, limit)
			alter(u, wire.Events, change)
			u.refuses(func() error { return errOf(store.Events(s.ctx, 2, limit)) })
		}
	}
	alter(u, wire.GetChunk, func(_ *wire.Response, chunk *[]byte) { (*chunk)[0]++ })
	u.refuses(func() error { return errOf(store.GetChunk(s.ctx, vault.ChunkName(data))) })
	alter(u, wire.HasChunk, func(r *wire.Response, _ *bool) { r.Bundle = nil })
	u.refuses(func() error { return errOf(store.HasChunk(s.ctx, identity.ID{})) })
	alter(u, wire.Audit, func(_ *wire.Response, entries *[][]byte) { *entries = (*entries)[1:] })
	u.refuses(func() error { return errOf(store.Audit(s.ctx, hub.AuditOptions{})) })
	empty := func(_ *wire.Response, d *wire.Document) { *d = nil }
	alter(u, wire.List, empty)
	u.refuses(func() error { return errOf(u.Repositories(s.ctx, s.url)) })
	alter(u, wire.ListTokens, empty)
	u.refuses(func() error { return errOf(store.Tokens(s.ctx)) })
	alter(u, wire.ShowAccount, empty)
	u.refuses(func() error { return errOf(u.Account(s.ctx, s.url)) })

	// A hub that does nothing, and answers with a true proof of that.
	pretend := func(method string, body []byte) {
		post := must(hubhttp.New(hubhttp.Options{}))
		_, by := u.caller(v)
		u.between = func(_ string, data []byte, _ func([]byte) ([]byte, error)) ([]byte, error) {
			var request wire.Request
			require.NoError(t, codec.Decode(data, &request))
			request.Body = body
			return post(s.ctx, s.url+wire.Path+method, by.Token, codec.Encode(&request))
		}
	}
	pretend(string(wire.ListTokens), codec.Encode(&wire.None{}))
	u.refuses(func() error { return errOf(store.RevokeToken(s.ctx, token.ID)) })
	sequence, event := quiet.nextEvent(v, vault.Draft{Kind: vault.KindPush}, vault.KindPush)
	pretend(string(wire.Events), codec.Encode(&wire.Range{From: sequence, Limit: 1}))
	u.refuses(func() error { return store.Append(s.ctx, sequence, event) })
	s.publish(busy, vault.Draft{Kind: vault.KindPush})
	u.refuses(func() error { return store.Append(s.ctx, sequence, event) })
}
