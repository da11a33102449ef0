package portal

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/web"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

const repositoriesPerPage = 100

type listed struct {
	hub.Membership
	Label, Link, URL string
}

func (p *portal) describe(r *http.Request, s *session, m hub.Membership) listed {
	address := vault.Address{Location: strings.TrimSuffix(p.origin(r)+"/"+m.Name, "/"), Repo: m.Repo, Vault: m.Vault, Hub: p.server.Trust().Fingerprint()}
	return listed{m, cmp.Or(m.Name, m.Vault.Short()), s.Home + "/r/" + m.Vault.String(), address.String()}
}

type frontView struct {
	frame
	Origin, URL  string
	Repositories []listed
	// Reads says that the hub can be a reader at all.
	Reads          bool
	Previous, Next int
}

func (p *portal) front(w http.ResponseWriter, r *http.Request, s *session) error {
	page, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("page"), "1"), 10, 16)
	if err != nil || page == 0 {
		return p.notFound(w, s)
	}
	v := frontView{frame: frame{"Repositories", s}, Origin: p.origin(r), URL: p.address(r), Reads: p.reader != nil, Previous: int(page) - 1}
	memberships, more, err := s.Memberships(r.Context(), v.Previous*repositoriesPerPage, repositoriesPerPage)
	if err != nil {
		return err
	} else if more {
		v.Next = int(page) + 1
	}
	for _, m := range memberships {
		v.Repositories = append(v.Repositories, p.describe(r, s, m))
	}
	return render(p, w, http.StatusOK, "front", v)
}

func (p *portal) repository(w http.ResponseWriter, r *http.Request, s *session) error {
	var id identity.ID
	if text := r.PathValue("vault"); id.UnmarshalText([]byte(text)) != nil || id.String() != text {
		return p.notFound(w, s)
	}
	m, err := s.Membership(r.Context(), id)
	if err != nil {
		return err
	} else if m == nil {
		return p.notFound(w, s)
	}
	repo := p.describe(r, s, *m)
	n := notice{frame: frame{repo.Label, s}}
	if m.Reading == nil || p.reader == nil {
		n.Message, n.Command = "The hub does not read this repository, and so has no pages for it. In any clone, this shows them:", "oxy web"
		return render(p, w, http.StatusNotFound, "notice", n)
	}
	switch err := p.reader.Serve(w, r, s.Name, *m.Reading, web.Options{Base: repo.Link, Name: repo.Label, Home: s.Home + "/"}); {
	case err == nil:
		return nil
	case errors.Is(err, hub.ErrBusy):
		w.Header().Set("Refresh", "2")
		n.Message = "The hub is verifying this repository. This page will load by itself."
	case errors.Is(err, hub.ErrLimit):
		n.Message, n.Command = "The hub has no pages of this repository, for "+err.Error()+". In any clone, this shows them:", "oxy web"
	case errors.Is(err, oxygen.ErrUnverified):
		n.Message, n.Command = "The hub cannot verify this repository, and so shows none of it. In any clone, this checks it:", "oxy vault status --check"
	default:
		n.Message, n.Command = "The hub cannot read this repository now, and its operator's log says why. In any clone, this shows the same pages:", "oxy web"
	}
	return render(p, w, http.StatusServiceUnavailable, "notice", n)
}
