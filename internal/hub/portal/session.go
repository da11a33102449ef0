package portal

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub"
)

// maxStep is far above the size of any message of OPAQUE.
const maxStep = 8 << 10

// A session is a browser's, for one request.
type session struct {
	*hub.Visitor
	// Home is what the paths of its pages begin with.
	Home string
}

func (p *portal) isSecure(r *http.Request) bool { return r.TLS != nil || p.server.BehindProxy }

// cookie returns the one for a secret, and the session's home.
//
// A hub in plain HTTP is on loopback. Browsers send a host's cookies to all of its ports, and an
// agent's own server may be on one. So there the pages, and the cookie, are under a path that it cannot guess.
func (p *portal) cookie(r *http.Request, secret string) (c *http.Cookie, home string) {
	c = &http.Cookie{Name: "__Host-oxy", Value: secret, MaxAge: int(hub.SessionLife / time.Second), HttpOnly: true, Secure: p.isSecure(r), SameSite: http.SameSiteLaxMode}
	if !c.Secure {
		sum := codec.Sum("oxy/hub/home/v1", []byte(secret))
		c.Name, home = "oxy", fmt.Sprintf("/s/%x", sum[:12])
	}
	c.Path = home + "/"
	return c, home
}

func homeOf(r *http.Request) string {
	if home := r.PathValue("home"); home != "" {
		return "/s/" + home
	}
	return ""
}

// ownCookie returns the request's cookie for the home that it asks under, or nil.
func (p *portal) ownCookie(r *http.Request) *http.Cookie {
	for _, sent := range r.Cookies() {
		if c, home := p.cookie(r, sent.Value); c.Name == sent.Name && home == homeOf(r) {
			return c
		}
	}
	return nil
}

// loggedIn sends anyone else to log in, whatever they asked for.
func (p *portal) loggedIn(serve func(http.ResponseWriter, *http.Request, *session) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if c := p.ownCookie(r); c != nil {
			if visitor, err := p.server.Visitor(r.Context(), c.Value); err != nil {
				return err
			} else if visitor != nil {
				return serve(w, r, &session{visitor, homeOf(r)})
			}
		}
		query := url.Values{}
		if next := nextPage(strings.TrimPrefix(r.URL.RequestURI(), homeOf(r))); next != "/" {
			query.Set("next", next)
		}
		toLogin(w, r, query)
		return nil
	}
}

func toLogin(w http.ResponseWriter, r *http.Request, query url.Values) {
	if home := r.PathValue("home"); home != "" {
		query.Set("left", home) // so that the page does not lead back there
	}
	http.Redirect(w, r, (&url.URL{Path: "/login", RawQuery: query.Encode()}).String(), http.StatusSeeOther)
}

// nextPage returns where to go after a login: a repository's page on this hub, or else the front page.
func nextPage(asked string) string {
	u, err := url.Parse(asked)
	if err != nil || !strings.HasPrefix(asked, "/r/") || strings.Contains(u.Path, `\`) || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return "/"
	}
	return u.RequestURI()
}

type passwordView struct {
	frame
	// Kind is login or signup.
	Kind, Next string
	Signup     hub.Signup
	URL        string
}

func (p *portal) passwordPage(kind, title string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Content-Security-Policy", passwordPolicy)
		return render(p, w, http.StatusOK, "password", passwordView{frame{Title: title}, kind, nextPage(r.URL.Query().Get("next")), p.server.Signup, p.address(r)})
	}
}

// address is the hub's as commands take it.
func (p *portal) address(r *http.Request) string {
	return p.origin(r) + "#" + p.server.Trust().Fingerprint()
}

func (p *portal) origin(r *http.Request) string {
	if p.isSecure(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

type refusal struct {
	Error string `json:"error"`
}

type stepAnswer struct {
	hub.Step
	Home string `json:"home"`
}

func sendJSON[T any](w http.ResponseWriter, status int, v T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // a browser that has left cannot be told
}

func (p *portal) step(w http.ResponseWriter, r *http.Request) error {
	var in hub.Step
	// No other site's page can send this type without asking first.
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(http.MaxBytesReader(w, r.Body, maxStep)).Decode(&in) != nil {
		sendJSON(w, http.StatusBadRequest, refusal{fmt.Sprintf("a step is one JSON object of at most %d bytes, with that content type", maxStep)})
		return nil
	}
	out, err := p.server.TakeStep(r, r.PathValue("step"), in)
	if err != nil {
		return err
	}
	answer := stepAnswer{Step: out}
	if out.Cookie != "" {
		var c *http.Cookie
		c, answer.Home = p.cookie(r, out.Cookie)
		http.SetCookie(w, c)
	}
	sendJSON(w, http.StatusOK, answer)
	return nil
}

func (p *portal) logout(w http.ResponseWriter, r *http.Request) error {
	if c := p.ownCookie(r); c != nil {
		if err := p.server.EndSession(r.Context(), c.Value); err != nil {
			return err
		}
		c.Value, c.MaxAge = "", -1
		http.SetCookie(w, c)
	}
	toLogin(w, r, url.Values{})
	return nil
}
