// Package web shows a repository as pages that need no script. It only reads,
// and only through package oxygen.
//
// [New] gives the pages, for a caller that decides who may see them. [Serve]
// puts them on loopback, behind an access token. See docs/web.md.
package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

//go:embed templates static
var embedded embed.FS

const (
	pagePolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	rawPolicy  = "default-src 'none'; frame-ancestors 'none'; sandbox"
)

// Options say where the pages are, and what they are called.
type Options struct {
	// Base is the path that they are mounted at, such as /team/project. Requests must still have it.
	Base string
	// Name defaults to that of the repository's directory.
	Name string
	// Home, if it is set, is the path of the page that lists a hub's repositories.
	Home string
	// Hub is set if the repository is a hub's mirror, and not the visitor's own.
	Hub Hub
}

// A Hub serves pages to people who are elsewhere.
type Hub interface {
	// Go starts work that outlasts a request, within the hub's limits, and then calls done.
	Go(ctx context.Context, work func(context.Context) error, done func(error))
	// Explain returns what a visitor may be told of a failure that is the hub's own.
	Explain(err error) string
}

type site struct {
	repo      *oxygen.Repo
	base      string
	name      string
	home      string
	hub       Hub
	templates *template.Template
	verifier  verifier
}

// New returns a repository's pages. It checks no credential.
func New(repo *oxygen.Repo, options Options) http.Handler {
	s := &site{repo: repo, home: options.Home, hub: options.Hub, base: strings.TrimSuffix(options.Base, "/"), name: cmp.Or(options.Name, filepath.Base(repo.Root()))}
	s.templates = template.Must(template.New("").Funcs(s.functions()).ParseFS(embedded, "templates/*.html"))
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"/{$}":                      page(s, "log", "Log", s.log),
		"/fleet":                    page(s, "fleet", "Fleet", s.fleet),
		"/change/{id}":              page(s, "change", "Log", s.change),
		"/change/{id}/patch":        s.changePatch,
		"/files":                    page(s, "files", "Files", s.files),
		"/raw":                      s.raw,
		"/conflicts":                page(s, "conflicts", "Conflicts", s.conflicts),
		"/proposals":                page(s, "proposals", "Proposals", s.proposals),
		"/proposals/{number}":       page(s, "proposal", "Proposals", s.proposal),
		"/proposals/{number}/patch": s.proposalPatch,
		"/trust":                    page(s, "people", "Trust", s.people),
		"/trust/changes":            page(s, "signed", "Trust", s.agentChanges),
		"/trust/moves":              page(s, "moves", "Trust", s.moves),
		"/trust/policy":             page(s, "policy", "Trust", s.policy),
		"/trust/remote":             page(s, "remote", "Trust", s.remote),
		"/style.css":                static("style.css"),
		"/icon.svg":                 static("icon.svg"),
		"/":                         func(http.ResponseWriter, *http.Request) error { return errNoPage },
	} {
		mux.HandleFunc(s.base+pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				s.fail(w, r, err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "These pages only read. To change something, use oxy.", http.StatusMethodNotAllowed)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func protect(h http.Header) {
	h.Set("Content-Security-Policy", pagePolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

func static(name string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		http.ServeFileFS(w, r, embedded, "static/"+name)
		return nil
	}
}

// asText makes a response inert, whatever was stored.
func asText(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Security-Policy", rawPolicy)
}

// A view is a page's data.
type view interface{ title() string }

// An unfinished view may wait for work. again is then the address to ask at.
type unfinished interface{ again() string }

type frame struct {
	Title, Tab, Name, Bookmark, Home string
}

func page[V view](s *site, name, tab string, load func(*http.Request) (V, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		v, err := load(r)
		if err != nil {
			return err
		}
		if u, ok := view(v).(unfinished); ok && u.again() != "" {
			w.Header().Set("Refresh", "1; url="+u.again())
		}
		return s.render(w, http.StatusOK, name, tab, v)
	}
}

func (s *site) render(w http.ResponseWriter, status int, name, tab string, v view) error {
	var html bytes.Buffer
	if err := errors.Join(
		s.templates.ExecuteTemplate(&html, "top", frame{v.title(), tab, s.name, s.repo.Bookmark(), s.home}),
		s.templates.ExecuteTemplate(&html, name, v),
		s.templates.ExecuteTemplate(&html, "bottom", nil),
	); err != nil {
		return err
	}
	Send(w, status, html.Bytes())
	return nil
}

var errNoPage = fmt.Errorf("this page is %w", oxygen.ErrNotFound)

type failure struct{ Title, Message string }

func (f failure) title() string { return f.Title }

func (s *site) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	switch {
	case r.Context().Err() != nil:
		status, err = http.StatusServiceUnavailable, context.Cause(r.Context())
	case errors.Is(err, oxygen.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, oxygen.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, oxygen.ErrRefused):
		status = http.StatusForbidden
	}
	message := err.Error()
	if errors.Is(err, errNoPage) {
		message = "There is no such page."
	} else if s.hub != nil && status >= http.StatusInternalServerError {
		message = s.hub.Explain(err)
	}
	if err := s.render(w, status, "failure", "", failure{http.StatusText(status), message}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// link returns the address of a page, with those parameters that have a value.
func (s *site) link(path string, pairs ...string) string {
	return s.base + path + withParameters(url.Values{}, pairs...)
}

func withParameters(query url.Values, pairs ...string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}

// here returns the request's address with other parameters.
func here(r *http.Request, pairs ...string) string {
	return r.URL.EscapedPath() + withParameters(r.URL.Query(), pairs...)
}
