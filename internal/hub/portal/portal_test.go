package portal

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/blob"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv/postgres"
	"github.com/oxygen-vcs/oxy/internal/opaque"
	"github.com/oxygen-vcs/oxy/internal/testserver"
	"github.com/oxygen-vcs/oxy/internal/web"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
)

func TestOnlyMembersGetPages(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	owner, teammate := s.signup("owner"), s.signup("teammate")
	p, own, other := owner.create("team/app"), owner.visit(), teammate.visit()
	nowhere := "/r/" + strings.Repeat("0f", 32)
	isHidden := func(v *visit) {
		t.Helper()
		for _, page := range []string{"/", "/raw?path=notes.txt", "/trust/remote", "/style.css"} {
			got, none := v.get(p.path+page), v.get(nowhere+page)
			assert.NotEqual(t, http.StatusOK, got.status)
			assert.Equal(t, none.status, got.status)
			assert.Equal(t, strings.ReplaceAll(none.body, nowhere[3:], p.path[3:]), got.body)
		}
		assert.NotContains(t, v.get("/").body, "team/app")
	}

	assert.Contains(t, own.page("/"), "oxy hub reader add --fingerprint")
	assert.Contains(t, own.get(p.path+"/").body, "does not read this repository")
	assert.Empty(t, s.mirrors())
	isHidden(other)

	p.addHub()
	assert.Contains(t, own.page("/"), `href="`+own.home+p.path+`/"`)
	assert.Equal(t, "one\ntwo\n", own.page(p.path+"/raw?path=notes.txt"))
	isHidden(other)
	isHidden(s.stranger())

	agent := s.stranger()
	token := p.agent("coder", "Change the notes", "one\n2\n")
	agent.header.Set("Authorization", "Bearer "+token)
	agent.header.Set("Cookie", "oxy="+token)
	isHidden(agent)

	p.admit(teammate)
	assert.Contains(t, other.page(p.path+"/"), "agent: coder on behalf of owner")
	must(p.vault.RemovePerson(s.ctx, "teammate", oxygen.RemovePersonOptions{}))
	isHidden(other)

	// A revocation by any command ends the reading.
	require.Len(t, s.mirrors(), 1)
	must(p.vault.RevokeDevice(s.ctx, "hub", oxygen.RevokeDeviceOptions{}))
	assert.Contains(t, own.get(p.path+"/").body, "does not read this repository")
	require.Eventually(t, func() bool { return len(s.mirrors()) == 0 }, time.Minute, 5*time.Millisecond)
	assert.Empty(t, must(s.serving.Load().Readings(s.ctx)))
}

func TestACookieOnlyReadsPages(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	owner, v := s.machine("owner"), s.stranger()
	code := must(hubaccount.Signup(s.ctx, owner.options.Hub, s.url, owner.credentials())).RecoveryCode
	cookie := must(http.ParseSetCookie(v.login("owner").header.Get("Set-Cookie")))
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.Regexp(t, `^/s/[0-9a-f]{24}/$`, cookie.Path, "no other server on this machine is sent it")

	_, err := conn.Call(s.ctx, must(conn.Of(owner.options.Hub).Dial(s.url)), wire.Invite, conn.Caller{Token: cookie.Value}, wire.SecretID("code"), nil)
	require.ErrorIs(t, err, hub.ErrNeedsLogin)

	v.header.Set("Sec-Fetch-Site", "same-site")
	assert.Equal(t, http.StatusForbidden, v.send(http.MethodPost, v.home+"/logout", nil).status)
	assert.Equal(t, http.StatusForbidden, v.send(http.MethodPost, "/session/finish-login", []byte("{}")).status)
	v.header.Del("Sec-Fetch-Site")
	assert.Equal(t, http.StatusNotFound, v.get("/logout").status)
	assert.Contains(t, v.page("/"), "No repository yet")

	// The hub ends the session, whatever the browser does with its cookie.
	kept := s.stranger()
	kept.home = v.home
	kept.header.Set("Cookie", "oxy="+cookie.Value)
	kept.page("/")
	assert.Equal(t, http.StatusSeeOther, v.send(http.MethodPost, v.home+"/logout", nil).status)
	assert.Equal(t, http.StatusSeeOther, kept.get("/").status)

	v.login("owner")
	recovery := owner.credentials()
	recovery.Code = code
	must(hubaccount.Recover(s.ctx, owner.options.Hub, s.url, recovery))
	assert.Equal(t, http.StatusSeeOther, v.get("/").status)
}

func TestBehindTLSTheCookieIsSecureAndPathsArePlain(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{BehindProxy: true})
	s.signup("owner")
	v := s.stranger()
	cookie := must(http.ParseSetCookie(v.login("owner").header.Get("Set-Cookie")))
	assert.Equal(t, "__Host-oxy", cookie.Name)
	assert.True(t, cookie.Secure && cookie.HttpOnly)
	assert.Empty(t, v.home)
	v.header.Set("Cookie", cookie.Name+"="+cookie.Value)
	assert.Contains(t, v.page("/"), "oxy account login &#39;https://")
}

func TestALoginLeadsOnlyToThisHubsPages(t *testing.T) {
	for _, asked := range []string{"", "//example.com", "https://example.com/r/", "/r/../..//example.com", `/r/..\..\example.com`, "/r/%2e%2e/%2e%2e//example.com", "/r/\t/../", "/logout", "javascript:1"} {
		assert.Equal(t, "/", nextPage(asked), asked)
	}
	assert.Equal(t, "/r/0f/files?path=a%2Fb", nextPage("/r/0f/files?path=a%2Fb"))
	assert.Equal(t, "/r/0f/", nextPage("/r/0f/"))
}

func TestABrowserHasTheProtocolsRules(t *testing.T) {
	t.Parallel()
	_, request, err := opaque.StartRegistration(password)
	require.NoError(t, err)
	register := func(v *visit, name, invitation string) answer {
		_, a := v.step("register", server.Step{Name: name, Invitation: invitation, Message: request})
		return a
	}
	closed := newSite(t, server.Options{Signup: server.SignupClosed}).stranger()
	assert.NotContains(t, closed.page("/signup"), "<input")
	assert.Contains(t, register(closed, "owner", "").body, "takes no new accounts")

	s := newSite(t, server.Options{Signup: server.SignupInvite})
	v, invitation := s.stranger(), must(s.serving.Load().FirstInvitation(s.ctx))
	assert.Contains(t, v.page("/signup"), `id="invitation"`)
	assert.Contains(t, register(v, "owner", "WRONG").body, "takes an invitation")
	assert.Equal(t, http.StatusBadRequest, register(v, markup, invitation).status)
	assert.Equal(t, http.StatusOK, register(v, "owner", invitation).status)

	for step, body := range map[string]string{"enrol": "{}", "signup": "{", "register": `{"name":"` + strings.Repeat("a", maxStep) + `"}`} {
		assert.Equal(t, http.StatusBadRequest, v.send(http.MethodPost, "/session/"+step, []byte(body)).status, step)
	}

	_, first, err := opaque.StartLogin(password)
	require.NoError(t, err)
	for range 10 {
		_, a := v.step("start-login", server.Step{Name: "teammate", Message: first})
		require.Equal(t, http.StatusOK, a.status)
	}
	_, a := v.step("start-login", server.Step{Name: "teammate", Message: first})
	assert.Equal(t, http.StatusTooManyRequests, a.status)
}

func TestAMirrorIsACache(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	owner := s.signup("owner")
	p, v := owner.create("app").addHub(), owner.visit()
	v.page(p.path + "/")
	mirror := s.mirrors()[0]
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o700), must(os.Stat(s.plaintext)).Mode().Perm())
	}
	assert.Len(t, must(os.ReadDir(filepath.Dir(mirror))), 1, "there are no working files")

	restart := func(meanwhile func()) {
		s.serving.Load().stop()
		meanwhile()
		s.serving.Store(s.replica(s.options.DB))
	}
	marker := filepath.Join(mirror, "marker")
	restart(func() { require.NoError(t, os.WriteFile(marker, nil, 0o600)) })
	p.push("After a restart", "restarted\n")
	assert.Contains(t, v.page(p.path+"/"), "After a restart")
	assert.FileExists(t, marker)

	restart(func() { require.NoError(t, os.Truncate(filepath.Join(mirror, "store.db"), 100)) })
	p.push("After damage", "damaged\n")
	assert.Contains(t, v.page(p.path+"/"), "After damage")

	require.NoError(t, os.RemoveAll(filepath.Dir(mirror)))
	assert.Contains(t, v.page(p.path+"/"), "After damage")
	require.NoError(t, os.RemoveAll(filepath.Dir(mirror)))
	p.push("After a loss", "lost\n")
	assert.Equal(t, "lost\n", v.page(p.path+"/raw?path=notes.txt"))
}

func TestReplicasOnPostgreSQL(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t)
	one, two := must(postgres.Open(t.Context(), url)), must(postgres.Open(t.Context(), url))
	t.Cleanup(func() { _, _ = one.Close(), two.Close() })
	s := newSite(t, server.Options{DB: one})
	first, second := s.serving.Load(), s.replica(two)
	owner := s.signup("owner")
	p, v := owner.create("app").addHub(), owner.visit()

	p.push("Through the first", "1\n")
	s.serving.Store(second)
	assert.Contains(t, v.page(p.path+"/"), "Through the first")
	p.push("Through the second", "2\n")
	s.serving.Store(first)
	assert.Contains(t, v.page(p.path+"/"), "Through the second")

	gone := s.replica(two)
	s.serving.Store(gone)
	v.page(p.path + "/")
	gone.stop()
	require.Len(t, s.mirrors(), 3)

	s.serving.Store(first)
	must(p.vault.RemoveHubReader(s.ctx, oxygen.RemoveHubReaderOptions{}))
	s.serving.Store(second)
	assert.Equal(t, http.StatusNotFound, v.get(p.path+"/").status)
	require.NoError(t, first.reader.Sweep(s.ctx))
	require.NoError(t, second.reader.Sweep(s.ctx))
	assert.Empty(t, s.mirrors())
}

func TestRacingPushesAreAllJudged(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	owner := s.signup("owner")
	p, v := owner.create("app").addHub(), owner.visit()
	var pushes errgroup.Group
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		clone := must(oxygen.Clone(s.ctx, p.vault.URL(), t.TempDir(), oxygen.CloneOptions{Options: owner.options}))
		t.Cleanup(func() { _ = clone.Close() })
		session := must(clone.StartAgent(s.ctx, name, oxygen.AgentOptions{InMemory: true}))
		require.NoError(t, session.WriteFile(s.ctx, name, nil, 0o644))
		must(session.Commit(s.ctx, oxygen.CommitOptions{Message: "Work of " + name}))
		pushes.Go(func() error {
			_, err := clone.Push(s.ctx, oxygen.PushOptions{Bookmarks: []string{session.Bookmark()}})
			v.get(p.path + "/trust/remote")
			return err
		})
	}
	require.NoError(t, pushes.Wait())
	fleet := v.page(p.path + "/fleet")
	for _, name := range names {
		assert.Contains(t, fleet, "Work of "+name)
	}
}

// meddling stands between a hub and the chunks of one vault.
type meddling struct {
	blob.Store
	vault atomic.Pointer[string]
	get   func(context.Context) error
}

func (m *meddling) Get(ctx context.Context, name string) ([]byte, error) {
	if vault := m.vault.Load(); vault != nil && strings.HasPrefix(name, *vault) {
		return nil, m.get(ctx)
	}
	return m.Store.Get(ctx, name)
}

func TestOneRepositorysTroubleIsItsOwn(t *testing.T) {
	t.Parallel()
	asked, lose := make(chan struct{}), make(chan struct{})
	ask := sync.OnceFunc(func() { close(asked) })
	blobs := &meddling{Store: must(blob.OpenDir(t.TempDir())), get: func(ctx context.Context) error {
		ask()
		select {
		case <-lose:
		case <-ctx.Done():
		}
		return blob.ErrNotFound
	}}
	s := newSite(t, server.Options{Blobs: blobs})
	owner := s.signup("owner")
	troubled, sound, v := owner.create("troubled"), owner.create("sound").addHub(), owner.visit()
	large := make([]byte, 1<<20)
	rand.Read(large)
	troubled.push("Fill a chunk", string(large))
	blobs.vault.Store(new(strings.TrimPrefix(troubled.path, "/r/")))
	troubled.addHub()

	<-asked
	sound.push("Meanwhile", "sound\n")
	assert.Contains(t, v.page(sound.path+"/"), "Meanwhile")
	assert.Contains(t, v.send(http.MethodGet, v.home+troubled.path+"/", nil).body, "The hub is verifying")

	close(lose)
	assert.Contains(t, v.get(troubled.path+"/").body, "cannot verify this repository")
	require.NoError(t, os.WriteFile(filepath.Join(troubled.repo.Dir(), "notes.txt"), nil, 0o644))
	must(troubled.repo.Commit(s.ctx, oxygen.CommitOptions{Message: "Unjudged"}))
	_, err := troubled.repo.Push(s.ctx, oxygen.PushOptions{})
	require.ErrorContains(t, err, "could not judge the event")
	must(troubled.vault.RemoveHubReader(s.ctx, oxygen.RemoveHubReaderOptions{}))
	must(troubled.repo.Push(s.ctx, oxygen.PushOptions{}))
}

// chunked returns a repository that the hub reads, and that has an event to push whose chunks are meddled with.
func chunked(t *testing.T, memory int64, get func(context.Context) error) *project {
	t.Helper()
	blobs := &meddling{Store: must(blob.OpenDir(t.TempDir())), get: get}
	s := newSite(t, server.Options{Blobs: blobs})
	owner := s.signup("owner")
	p := owner.create("app").addHub()
	owner.visit().page(p.path + "/")
	s.serving.Load().stop()
	s.memory = memory
	s.serving.Store(s.replica(s.options.DB))
	large := make([]byte, 1<<20)
	rand.Read(large)
	require.NoError(t, os.WriteFile(filepath.Join(p.repo.Dir(), "large"), large, 0o644))
	must(p.repo.Commit(s.ctx, oxygen.CommitOptions{Message: "Fill a chunk"}))
	blobs.vault.Store(new(strings.TrimPrefix(p.path, "/r/")))
	return p
}

func TestAPanicEndsOnlyItsJob(t *testing.T) {
	t.Parallel()
	p := chunked(t, 0, func(context.Context) error { panic("on a goroutine that fetches ahead") })
	_, err := p.repo.Push(p.ctx, oxygen.PushOptions{})
	require.ErrorContains(t, err, "could not judge the event")
	assert.NotContains(t, p.visit().page(p.path+"/"), "Fill a chunk")
}

func TestAnEventPastTheLimitOfMemoryIsRefused(t *testing.T) {
	t.Parallel()
	p := chunked(t, 1e6, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	_, err := p.repo.Push(p.ctx, oxygen.PushOptions{})
	require.ErrorIs(t, err, hub.ErrRefused)
	require.ErrorContains(t, err, "more than 0.001 GB of memory")
	must(p.vault.RemoveHubReader(p.ctx, oxygen.RemoveHubReaderOptions{}))
	must(p.repo.Push(p.ctx, oxygen.PushOptions{}))
}

type timedWriter struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (w *timedWriter) SetWriteDeadline(deadline time.Time) error {
	w.deadline = deadline
	return nil
}

func TestStoredMarkupStaysTextAndFailuresStayTheHubs(t *testing.T) {
	t.Parallel()
	s := newSite(t, server.Options{})
	owner := s.signup("owner")
	p, v := owner.create("app").addHub(), owner.visit()
	const drawing = `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`
	require.NoError(t, os.WriteFile(filepath.Join(p.repo.Dir(), "a.svg"), []byte(drawing), 0o644))
	p.push(markup+"\x1b[31m", markup)
	id := string(must(p.repo.Log(s.ctx, oxygen.LogOptions{Limit: 1}))[0].ID)
	for _, path := range []string{"/raw?path=a.svg", "/raw?path=notes.txt", "/change/" + id + "/patch"} {
		a := v.get(p.path + path)
		assert.Contains(t, a.body, "alert(1)")
		assert.Equal(t, "text/plain; charset=utf-8", a.header.Get("Content-Type"))
		assert.Equal(t, "nosniff", a.header.Get("X-Content-Type-Options"))
		assert.Contains(t, a.header.Get("Content-Security-Policy"), "sandbox")
	}
	for _, path := range []string{"/", "/change/" + id, "/files?path=notes.txt", "/?q=" + markup, "/files?path=" + markup} {
		a := v.get(p.path + path)
		assert.Contains(t, a.body, "&lt;img", path)
		assert.NotRegexp(t, "<img/|<svg xmlns|\x1b", a.body, path)
		assert.NotContains(t, a.header.Get("Content-Security-Policy"), "script")
	}

	w := &timedWriter{ResponseRecorder: httptest.NewRecorder()}
	reading := must(s.serving.Load().Readings(s.ctx))[0]
	require.NoError(t, s.serving.Load().reader.Serve(w, httptest.NewRequest(http.MethodGet, "/raw?path=a.svg", nil), "owner", reading, web.Options{}))
	assert.WithinDuration(t, time.Now(), w.deadline, 2*time.Minute, "a browser that does not read loses its slot")

	if runtime.GOOS != "windows" {
		database := filepath.Join(s.mirrors()[0], "store.db")
		require.Eventually(t, func() bool {
			_, _ = os.Remove(database), os.Mkdir(database, 0o700)
			a := v.get(p.path + "/")
			assert.NotContains(t, a.body, s.plaintext)
			return strings.Contains(a.body, "log says")
		}, time.Minute, 10*time.Millisecond)
	}
}
