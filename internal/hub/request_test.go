package hub_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/daemon"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func (s *site) serve(method, token string, body io.Reader) (*httptest.ResponseRecorder, wire.Response) {
	r := httptest.NewRequestWithContext(s.ctx, http.MethodPost, wire.Path+method, body)
	r.Header.Set("Content-Type", wire.ContentType)
	r.Header.Set("Authorization", "Bearer "+token)
	w := httptest.NewRecorder()
	s.server.Load().ServeHTTP(w, r)
	var response wire.Response
	return w, *must(&response, wire.Decode(w.Body.Bytes(), &response))
}

// FuzzRequests sends any bytes as a request, and as the body of one that a member has signed.
func FuzzRequests(f *testing.F) {
	options := embedded(f)
	options.DB = kvtest.Memory()
	s := newSite(f, options)
	u := s.machine("", "")
	var methods []string
	u.between = func(method string, data []byte, send func([]byte) ([]byte, error)) ([]byte, error) {
		var r wire.Request
		require.NoError(f, codec.Decode(data, &r))
		for _, seed := range [][]byte{data, r.Body, r.Body[:len(r.Body)/2], {0x9a, 0xff, 0xff, 0xff, 0xff}, {0xa2, 0, 0x1b, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 0x20}} {
			f.Add(uint8(len(methods)), seed)
		}
		methods = append(methods, method)
		return send(data)
	}
	u.signUp("owner")
	require.NoError(f, u.login(password))
	v := u.create("app")
	_, token := u.agent(v, "coder")
	store, name := u.store(v), vault.ChunkName([]byte{1})
	require.NoError(f, store.PutChunk(s.ctx, name, []byte{1}))
	must(store.GetChunk(s.ctx, name))
	require.NoError(f, store.DeleteChunk(s.ctx, name))
	require.NoError(f, store.ReportRefusal(s.ctx, vault.KindPush))
	must(store.Audit(s.ctx, hub.AuditOptions{}))
	must(store.RevokeToken(s.ctx, token.ID))
	require.NoError(f, u.monitors())
	_, by := u.caller(v)

	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		method := methods[int(choice)%len(methods)]
		signed := wire.Request{
			Version: wire.Version, Hub: wire.HubID(s.server.Load().Trust().LogKey()), Vault: by.Vault, Body: data,
			Signature: &wire.Signature{Time: identity.At(s.options.Now()), Key: u.device.Public().Bytes()},
		}
		digest := signed.Digest(method, wire.SecretID(by.Token))
		signed.Signature.Value = must(u.device.Sign(wire.SignatureDomain, digest[:]))
		for _, request := range [][]byte{data, codec.Encode(&signed)} {
			w, response := s.serve(method, by.Token, bytes.NewReader(request))
			require.Less(t, w.Code, 500, response.Message)
		}
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestLargeRequestsAreCutShort(t *testing.T) {
	s := newSite(t, embedded(t))
	u := s.signup("owner")
	_, by := u.caller(u.create("app"))
	for _, c := range []struct {
		method, token string
		code          wire.Code
		most          int
	}{
		{"signup", "", wire.TooLarge, 64 << 10},
		{"append", "", wire.TooLarge, 3 << 20},
		{"append", "unknown", wire.NeedsLogin, 0},
		{"append", by.Token, wire.TooLarge, 9 << 20},
		{"put-chunk", by.Token, wire.TooLarge, 3 << 20},
	} {
		body := new(endless)
		_, response := s.serve(c.method, c.token, body)
		require.Equal(t, c.code, response.Code, c)
		require.LessOrEqual(t, body.read, c.most, c)
	}
}

func TestHealthMetricsAndLogs(t *testing.T) {
	options, logged := embedded(t), new(bytes.Buffer)
	options.Logger = slog.New(slog.NewJSONHandler(logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s := newSite(t, options)
	u := s.signup("owner")
	v := u.create("app")
	a, _ := u.agent(v, "coder")
	require.NoError(t, a.reads(v))
	get := func(handler http.Handler, path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(s.ctx, http.MethodGet, path, nil))
		return w
	}
	require.Equal(t, "ok\n", get(s.server.Load(), "/healthz").Body.String())
	require.Contains(t, get(s.server.Load().Metrics(), "/").Body.String(), `oxy_hub_requests_total{method="append",outcome="ok"} 1`)
	s.server.Load().Close()
	require.NoError(t, options.DB.Close())
	require.Equal(t, http.StatusServiceUnavailable, get(s.server.Load(), "/healthz").Code)
	s.close()
	require.Contains(t, logged.String(), `"account":"owner"`)
	for _, secret := range []string{"oxy_session_", "oxy_agent_", password, u.code[len(u.code)-11:]} {
		require.NotContains(t, logged.String(), secret)
	}
}

func TestANewerDatabaseIsLeftAlone(t *testing.T) {
	options := embedded(t)
	require.NoError(t, options.DB.Update(t.Context(), func(w kv.Writer) error {
		w.Put("hub/secrets", codec.Encode(&map[int]int{0: server.DataFormat + 1}))
		return nil
	}))
	_, err := server.New(t.Context(), options)
	require.IsType(t, new(codec.VersionError), err)
	require.Len(t, rows(options.DB, ""), 1)
}

func TestAHubForOneMachineAnswersOnlyAsThat(t *testing.T) {
	config := launch.Serve{Storage: launch.Storage{Data: t.TempDir()}, Listener: launch.Listener{Address: "127.0.0.1:0"}}
	for _, config.BehindProxy = range []bool{false, true} {
		ctx, stop := context.WithCancel(t.Context())
		require.NoError(t, daemon.Serve(ctx, config, func(s launch.Serving) {
			defer stop()
			for host, local := range map[string]bool{"localhost:1": true, "[::1]:1": true, "127.0.0.1": true, "hub.example.com": false} {
				r := must(http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/healthz", nil))
				r.Host = host
				answer, err := http.DefaultClient.Do(r)
				require.NoError(t, err)
				require.NoError(t, answer.Body.Close())
				require.Equal(t, local || config.BehindProxy, answer.StatusCode == http.StatusOK, host)
			}
		}))
	}
}

func TestAHubsKeysAreIgnoredByARepository(t *testing.T) {
	fresh, used := filepath.Join(t.TempDir(), "hub"), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(used, ".gitignore"), []byte("*.o"), 0o600))
	for dir, want := range map[string]string{fresh: "*\n", used: "*.o\n/hub.db\n"} {
		for range 2 {
			must(daemon.LogKey(t.Context(), launch.Storage{Data: dir}))
			require.Equal(t, want, string(must(os.ReadFile(filepath.Join(dir, ".gitignore")))))
		}
	}
}

func TestServingOverTLSUntilItIsStopped(t *testing.T) {
	lender, dir := httptest.NewTLSServer(nil), t.TempDir()
	lender.Close()
	pair := lender.TLS.Certificates[0]
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})
	config := launch.Serve{
		Storage:  launch.Storage{Data: dir},
		Listener: launch.Listener{Address: "127.0.0.1:0", CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")},
	}
	require.NoError(t, errors.Join(os.WriteFile(config.CertFile, ca, 0o600), os.WriteFile(config.KeyFile, key, 0o600)))
	for _, config.BehindProxy = range []bool{false, true} {
		ctx, stop := context.WithCancel(t.Context())
		require.NoError(t, daemon.Serve(ctx, config, func(s launch.Serving) {
			defer stop()
			client := hub.New(hub.Options{Transport: must(hubhttp.New(hubhttp.Options{CA: ca}))})
			require.True(t, strings.HasPrefix(s.URL, "https://"))
			require.Equal(t, s.LogKey, must(client.Trust(ctx, s.URL+"#"+s.Fingerprint)).LogKey())
			metrics, err := must(hubhttp.NewClient(hubhttp.Options{CA: ca})).Get(s.URL + "/metrics")
			require.NoError(t, err)
			defer metrics.Body.Close()
			require.Equal(t, config.BehindProxy, metrics.StatusCode == http.StatusNotFound)
			require.Equal(t, config.BehindProxy, s.Signup == "invite")
		}))
	}
}
