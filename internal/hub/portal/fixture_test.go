package portal

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/reader"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/opaque"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

const (
	password = "un-mot-de-passe-s\u00fbr"
	markup   = `<img/src=x/onerror=alert(1)>`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type replica struct {
	*server.Server
	reader  *reader.Reader
	handler http.Handler
	stop    func()
}

// A site is a URL on loopback, and the replica that is behind it for now.
type site struct {
	*testing.T
	ctx       context.Context
	url       string
	options   server.Options
	plaintext string
	memory    int64
	serving   atomic.Pointer[replica]
	// withhold names a path that is answered with an error.
	withhold atomic.Pointer[string]

	mu sync.Mutex
	// requests has every byte that was sent.
	requests bytes.Buffer
}

func newSite(t *testing.T, options server.Options) *site {
	t.Helper()
	s := &site{T: t, ctx: t.Context(), options: options, plaintext: filepath.Join(t.TempDir(), "plaintext")}
	if options.Blobs == nil {
		s.options.Blobs = must(blob.OpenDir(t.TempDir()))
	}
	if options.DB == nil {
		s.options.DB = kvtest.Memory()
	}
	if options.Signup == "" {
		s.options.Signup = server.SignupOpen
	}
	s.serving.Store(s.replica(s.options.DB))
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true) // a client may have hung up
		s.mu.Lock()
		s.requests.Write(dump)
		s.mu.Unlock()
		if path := s.withhold.Load(); path != nil && *path == r.URL.Path {
			http.Error(w, "withheld", http.StatusBadGateway)
			return
		}
		s.serving.Load().handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	s.url = listening.URL
	return s
}

func (s *site) replica(db *kv.DB) *replica {
	options := s.options
	options.DB = db
	r := &replica{Server: must(server.New(s.ctx, options))}
	r.reader = must(reader.New(r.Server, reader.Options{Dir: s.plaintext, Memory: s.memory}))
	r.handler, r.stop = New(r.Server, r.reader), sync.OnceFunc(func() { r.reader.Close(); r.Close() })
	s.Cleanup(r.stop)
	return r
}

func (s *site) sent() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests.String()
}

func (s *site) mirrors() []string {
	return must(filepath.Glob(filepath.Join(s.plaintext, "*", "*", ".oxy")))
}

// A person has one machine, which is logged in.
type person struct {
	*site
	name    string
	options oxygen.Options
}

func (s *site) machine(name string) *person {
	home := identity.Home(s.TempDir())
	require.NoError(s, home.Init(identity.Profile{Name: name}, nil))
	return &person{s, name, oxygen.Options{Home: home, Hub: hub.New(hub.Options{Transport: must(hubhttp.New(hubhttp.Options{})), Home: home})}}
}

func (p *person) credentials() hub.LoginOptions {
	return hub.LoginOptions{Name: p.name, Password: password, Device: must(p.options.Home.Device())}
}

func (s *site) signup(name string) *person {
	p := s.machine(name)
	must(hubaccount.Signup(s.ctx, p.options.Hub, s.url, p.credentials()))
	return p
}

type project struct {
	*person
	repo  *oxygen.Repo
	vault *oxygen.Vault
	// path is that of its pages, under a session's home.
	path string
}

func (p *person) create(name string) *project {
	repo := must(oxygen.Init(p.ctx, p.TempDir(), oxygen.InitOptions{Options: p.options}))
	p.Cleanup(func() { require.NoError(p, repo.Close()) })
	remote := must(repo.InitVault(p.ctx, p.url+"/"+name, oxygen.InitVaultOptions{}))
	made := &project{p, repo, must(repo.Vault(p.ctx, "")), "/r/" + must(vault.ParseAddress(remote.URL)).Vault.String()}
	made.push("Start", "one\ntwo\n")
	return made
}

func (p *project) push(message, notes string) {
	require.NoError(p, os.WriteFile(filepath.Join(p.repo.Dir(), "notes.txt"), []byte(notes), 0o644))
	must(p.repo.Commit(p.ctx, oxygen.CommitOptions{Message: message}))
	must(p.repo.Push(p.ctx, oxygen.PushOptions{}))
}

func (p *project) addHub() *project {
	must(p.vault.AddHubReader(p.ctx, p.serving.Load().Trust().Fingerprint(), oxygen.AddHubReaderOptions{}))
	return p
}

func (p *project) admit(other *person) {
	request := must(must(oxygen.OpenVault(p.ctx, p.vault.URL(), other.options)).RequestToJoin(p.ctx, oxygen.JoinOptions{}))
	must(p.vault.AddDevice(p.ctx, request.Text, oxygen.AddDeviceOptions{}))
}

// agent has one push a change of notes.txt, with a token, which it returns.
func (p *project) agent(name, message, notes string) string {
	session := must(p.repo.StartAgent(p.ctx, name, oxygen.AgentOptions{InMemory: true}))
	require.NoError(p, session.WriteFile(p.ctx, "notes.txt", []byte(notes), 0o644))
	must(session.Commit(p.ctx, oxygen.CommitOptions{Message: message}))
	token := must(p.vault.CreateToken(p.ctx, name, oxygen.CreateTokenOptions{}))
	must(session.Push(p.ctx, oxygen.PushOptions{}))
	return token.Secret
}

// A visit does what the page's script does, without a browser.
type visit struct {
	*site
	client *http.Client
	home   string
	header http.Header
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s *site) stranger() *visit {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &visit{site: s, client: &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: stay}, header: http.Header{"Content-Type": {"application/json"}}}
}

func (v *visit) send(method, path string, body []byte) answer {
	request := must(http.NewRequestWithContext(v.ctx, method, v.url+path, bytes.NewReader(body)))
	request.Header = v.header.Clone()
	response, err := v.client.Do(request)
	require.NoError(v, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

// get waits while the hub verifies, as a browser would.
func (v *visit) get(path string) answer {
	for {
		if a := v.send(http.MethodGet, v.home+path, nil); a.header.Get("Refresh") == "" {
			return a
		}
	}
}

func (v *visit) page(path string) string {
	v.Helper()
	a := v.get(path)
	require.Equal(v, http.StatusOK, a.status, a.body)
	return a.body
}

func (v *visit) step(name string, in server.Step) (out stepAnswer, a answer) {
	a = v.send(http.MethodPost, "/session/"+name, must(json.Marshal(in)))
	if a.status == http.StatusOK {
		require.NoError(v, json.Unmarshal([]byte(a.body), &out))
	}
	return out, a
}

func (v *visit) login(name string) answer {
	login, first, err := opaque.StartLogin(password)
	require.NoError(v, err)
	second, _ := v.step("start-login", server.Step{Name: name, Message: first})
	third, _, err := login.Finish(name, second.Message)
	require.NoError(v, err)
	last, a := v.step("finish-login", server.Step{Name: name, Login: second.Login, Message: third})
	require.Equal(v, http.StatusOK, a.status, a.body)
	v.home = last.Home
	return a
}

func (p *person) visit() *visit {
	v := p.stranger()
	v.login(p.name)
	return v
}
