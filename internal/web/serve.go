package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// Serve serves a repository's pages on a loopback address until the context
// ends. It calls listening with their URL, which holds the access token.
func Serve(ctx context.Context, repo *oxygen.Repo, address string, listening func(url string)) error {
	host, port, err := net.SplitHostPort(address)
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%w: %q is not a loopback address with a port, such as 127.0.0.1:7430; from another machine, forward that port with ssh", oxygen.ErrInvalid, address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	g := &guard{token: rand.Text(), session: rand.Text(), base: "/" + strings.ToLower(rand.Text())}
	g.pages = New(repo, Options{Base: g.base})
	server := &http.Server{Handler: g, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	// With very many keys, checking the identities takes a while. It is done once, and may as well be now.
	go func() { _, _ = repo.Identities(ctx) }() // a page that needs them reports any failure
	listening("http://" + listener.Addr().String() + "/?token=" + g.token)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

const cookieName = "oxy-web"

// A guard admits those who have the token, or the cookie that it is exchanged for.
//
// Browsers send a host's cookies to all of its ports, and an agent's own server
// may be on one. So the pages, and the cookie, are under a path that it cannot guess.
type guard struct {
	token, session, base string
	pages                http.Handler
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	if !isLoopbackName(r.Host) {
		http.Error(w, "These pages are served only under a loopback address.", http.StatusForbidden)
		return
	}
	if same(r.URL.Query().Get("token"), g.token) {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = g.base+cmp.Or(strings.TrimPrefix(r.URL.Path, g.base), "/"), ""
		r.URL.RawQuery = strings.TrimPrefix(withParameters(r.URL.Query(), "token", ""), "?")
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.session, Path: g.base, HttpOnly: true, SameSite: http.SameSiteStrictMode})
		// This takes the token out of the address bar. A redirect would go without the cookie, if another site's link began it.
		w.Header().Set("Refresh", "0; url="+r.URL.RequestURI())
	} else if !g.hasSession(r) {
		http.Error(w, "Open the address that `oxy web` printed. It changes with each start.", http.StatusForbidden)
		return
	}
	g.pages.ServeHTTP(w, r)
}

func (g *guard) hasSession(r *http.Request) bool {
	for _, cookie := range r.CookiesNamed(cookieName) {
		if same(cookie.Value, g.session) {
			return true
		}
	}
	return false
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// isLoopbackName refuses a name that someone has pointed at this machine. The port may be a forwarded one.
func isLoopbackName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}
