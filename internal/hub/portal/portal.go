// Package portal is a hub in the browser: sign-up and login, an account's
// repositories, and the pages of those that the hub reads. See docs/hub-web.md.
package portal

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/reader"
	"github.com/oxygen-vcs/oxy/internal/opaque/browser"
	"github.com/oxygen-vcs/oxy/internal/web"
)

//go:embed templates static
var embedded embed.FS

// Only the worker may compile WebAssembly, and the page that takes a password can submit no form.
const (
	passwordPolicy = "default-src 'none'; script-src 'self'; worker-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
	workerPolicy   = "default-src 'none'; script-src 'wasm-unsafe-eval'; connect-src 'self'; frame-ancestors 'none'"
)

type portal struct {
	server *hub.Server
	// reader is nil on a hub that reads nothing.
	reader    *reader.Reader
	templates *template.Template
}

// New returns all that a hub serves: its protocol, and the pages around that. The reader may be nil.
func New(server *hub.Server, reader *reader.Reader) http.Handler {
	p := &portal{server, reader, template.Must(template.New("").Funcs(web.Functions()).ParseFS(embedded, "templates/*.html"))}
	mux := http.NewServeMux()
	route := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := server.Admit(r, func() error { return serve(w, r) }); err != nil {
				p.fail(w, r, err)
			}
		})
	}
	route("GET /login", p.passwordPage("login", "Log in"))
	route("GET /signup", p.passwordPage("signup", "Sign up"))
	route("POST /session/{step}", p.step)
	for _, home := range []string{"", "/s/{home}"} {
		route("GET "+home+"/{$}", p.loggedIn(p.front))
		route("GET "+home+"/r/{vault}/", p.loggedIn(p.repository))
		route("POST "+home+"/logout", p.logout)
	}
	route("/", func(w http.ResponseWriter, _ *http.Request) error { return p.notFound(w, nil) })
	for name, a := range assets() {
		route("GET /static/"+name, a.serve)
	}
	pages := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" || strings.HasPrefix(r.URL.Path, "/api/") {
			server.ServeHTTP(w, r)
			return
		}
		web.Protect(w.Header())
		// Without this, a browser hides the origin of its own forms, by which an older one's are checked.
		w.Header().Set("Referrer-Policy", "same-origin")
		pages.ServeHTTP(w, r)
	})
}

type asset struct{ kind, policy, content, tag string }

func assets() map[string]*asset {
	read := func(from fs.FS, name string) string {
		data, err := fs.ReadFile(from, "static/"+name)
		if err != nil {
			panic(err) // it is embedded
		}
		return string(data)
	}
	const script, style = "text/javascript; charset=utf-8", "text/css; charset=utf-8"
	all := map[string]*asset{
		"style.css":      {kind: style, content: read(web.Static(), "style.css") + read(embedded, "portal.css")},
		"icon.svg":       {kind: "image/svg+xml", content: read(web.Static(), "icon.svg")},
		"password.js":    {kind: script, content: read(embedded, "password.js")},
		"worker.js":      {kind: script, content: browser.Worker, policy: workerPolicy},
		"module.wasm.gz": {kind: "application/gzip", content: browser.Module},
	}
	for _, a := range all {
		a.tag = fmt.Sprintf(`"%.12x"`, sha256.Sum256([]byte(a.content)))
	}
	return all
}

func (a *asset) serve(w http.ResponseWriter, r *http.Request) error {
	h := w.Header()
	h.Set("Content-Type", a.kind)
	h.Set("Cache-Control", "no-cache")
	if h.Set("ETag", a.tag); a.policy != "" {
		h.Set("Content-Security-Policy", a.policy)
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(a.content))
	return nil
}

// A frame is what every page shows.
type frame struct {
	Title string
	// Session is nil unless someone is logged in.
	Session *session
}

func render[View any](p *portal, w http.ResponseWriter, status int, name string, view View) error {
	var html bytes.Buffer
	if err := p.templates.ExecuteTemplate(&html, name, view); err != nil {
		return err
	}
	web.Send(w, status, html.Bytes())
	return nil
}

// A notice is a page with one thing to say.
type notice struct {
	frame
	Message, Command string
}

func (p *portal) notFound(w http.ResponseWriter, s *session) error {
	return render(p, w, http.StatusNotFound, "notice", notice{frame: frame{"Not found", s}, Message: "There is no such page, or it is not for this account."})
}

func (p *portal) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, message := hub.Explain(err)
	if message != err.Error() && r.Context().Err() == nil && status >= http.StatusInternalServerError {
		p.server.Logger.Error("cannot serve a page", "route", r.Pattern, "error", err)
	}
	if r.PathValue("step") != "" {
		sendJSON(w, status, refusal{message})
	} else if render(p, w, status, "notice", notice{frame: frame{Title: http.StatusText(status)}, Message: message}) != nil {
		http.Error(w, message, status)
	}
}
