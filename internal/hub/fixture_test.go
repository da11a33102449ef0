package hub_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/codec"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

const password = "a long password"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func embedded(tb testing.TB) server.Options {
	tb.Helper()
	dir := tb.TempDir()
	db := must(kv.OpenFile(filepath.Join(dir, "hub.db")))
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	return server.Options{DB: db, Blobs: must(blob.OpenDir(filepath.Join(dir, "blobs")))}
}

// A site is a URL on loopback, and the server that is behind it for now.
type site struct {
	t       testing.TB
	ctx     context.Context
	url     string
	close   func()
	options server.Options
	server  atomic.Pointer[server.Server]
	// ahead is added to the hub's clock.
	ahead atomic.Int64
}

func newSite(tb testing.TB, options server.Options) *site {
	tb.Helper()
	s := &site{t: tb, ctx: tb.Context(), options: options}
	s.options.Signup = server.SignupOpen
	s.options.Now = func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
	s.server.Store(s.replica(options.DB))
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.server.Load().ServeHTTP(w, r) }))
	tb.Cleanup(listening.Close)
	s.url, s.close = listening.URL, listening.Close
	return s
}

func (s *site) replica(db *kv.DB) *server.Server {
	options := s.options
	options.DB = db
	replica := must(server.New(s.ctx, options))
	s.t.Cleanup(replica.Close)
	return replica
}

// A user is one machine.
type user struct {
	*site
	*hub.Client
	home          identity.Home
	owner, device *identity.PrivateKey
	code          string
	// between, if it is set, stands between the client and the hub.
	between func(method string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error)
	// late is added to the client's clock.
	late time.Duration
}

func (s *site) machine(home identity.Home, token string) *user {
	u := &user{site: s, home: home, owner: identity.GenerateKey(), device: identity.GenerateKey()}
	post := must(hubhttp.New(hubhttp.Options{}))
	u.Client = hub.New(hub.Options{
		Home: home, Token: token, Now: func() time.Time { return time.Now().Add(u.late) },
		Transport: func(ctx context.Context, url, token string, body []byte) ([]byte, error) {
			send := func(body []byte) ([]byte, error) { return post(ctx, url, token, body) }
			if u.between == nil {
				return send(body)
			}
			return u.between(url[strings.LastIndexByte(url, '/')+1:], body, send)
		},
	})
	return u
}

func (s *site) signup(name string) *user {
	u := s.machine(identity.Home(s.t.TempDir()), "")
	u.signUp(name)
	return u
}

func (u *user) signUp(name string) {
	u.code = must(hubaccount.Signup(u.ctx, u.Client, u.url, hub.LoginOptions{Name: name, Password: password, Device: u.device})).RecoveryCode
}

func (u *user) login(password string) error {
	return errOf(hubaccount.Login(u.ctx, u.Client, u.url, hub.LoginOptions{Name: "owner", Password: password, Device: u.device}))
}

func (u *user) key() identity.KeyID { return u.device.Public().ID() }

func (u *user) create(name string) *vault.Vault {
	location := u.url + "/" + name
	return must(vault.Create(u.ctx, must(u.Store(vault.Address{Location: location})), location, vault.CreateOptions{Device: u.device, Owner: u.owner}))
}

func (u *user) store(v *vault.Vault) *hub.Store { return must(u.Store(v.Address())).For(u.device) }

func (u *user) open(v *vault.Vault) *vault.Vault {
	return must(vault.Open(u.ctx, u.store(v), v.Address(), vault.Options{Device: u.device}))
}

func (u *user) reads(v *vault.Vault) error { return errOf(u.store(v).Events(u.ctx, 1, 100)) }

func (s *site) publish(v *vault.Vault, draft vault.Draft) *vault.Event {
	return must(v.Publish(s.ctx, nil, func() (*vault.Draft, error) { return &draft, nil }))
}

func (u *user) edit(v *vault.Vault, edit vault.Edit) {
	edit.Owner = u.owner
	u.publish(v, vault.Draft{Edit: &edit})
}

func (u *user) admit(v *vault.Vault, other *user, role vault.Role) {
	u.edit(v, vault.Edit{Role: role, Admit: must(vault.NewRequest(v.Address(), vault.RequestOptions{Device: other.device, Owner: other.owner, Label: "machine"}))})
}

// agent returns a machine whose device is u's agent, with a token for an hour.
func (u *user) agent(v *vault.Vault, name string) (*user, hub.Token) {
	key := identity.GenerateKey()
	u.edit(v, vault.Edit{Role: vault.RoleAgent, Admit: must(vault.NewRequest(v.Address(), vault.RequestOptions{Device: key, Label: name}))})
	token := must(u.store(v).CreateToken(u.ctx, hub.TokenOptions{Agent: name, Key: key.Public().ID(), Expires: identity.At(time.Now().Add(time.Hour))}))
	a := u.machine("", token.Secret)
	a.device = key
	return a, token
}

// nextEvent returns the event that u would append, of any kind, and appends nothing.
func (u *user) nextEvent(v *vault.Vault, draft vault.Draft, kind vault.Kind) (sequence uint64, event []byte) {
	copied := must(storetest.Copy(u.ctx, u.store(v), uint64(len(must(u.store(v).Events(u.ctx, 1, 1000))))))
	made := u.publish(must(vault.Open(u.ctx, copied, v.Address(), vault.Options{Device: u.device})), draft)
	event = must(copied.Events(u.ctx, made.Sequence, 1))[0]
	if kind == draft.Kind {
		return made.Sequence, event
	}
	var fields map[int]cbor.RawMessage
	require.NoError(u.t, codec.Decode(must(identity.ParseSigned(event)).Body, &fields))
	fields[5] = codec.Encode(&kind)
	signed, _, err := identity.Sign(u.device, "oxy/vault/event/v1", codec.Encode(&fields))
	require.NoError(u.t, err)
	return made.Sequence, signed.Encode()
}

// caller is how u asks about a repository, for a test to alter.
func (u *user) caller(v *vault.Vault) (*conn.Conn, conn.Caller) {
	c := must(conn.Of(u).Dial(u.url))
	return c, must(c.Caller(u.ctx, u.device, v.Address().Vault))
}

// alter has a function change the answers to one method.
func alter[In, Out any](u *user, method wire.Method[In, Out], change func(*wire.Response, *Out)) {
	u.between = func(name string, request []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		data, err := send(request)
		if name != string(method) || err != nil {
			return data, err
		}
		var response wire.Response
		var out Out
		require.NoError(u.t, codec.Decode(data, &response))
		_ = codec.Decode(response.Body, &out) // a failure has none
		change(&response, &out)
		response.Body = codec.Encode(&out)
		return codec.Encode(&response), nil
	}
}
