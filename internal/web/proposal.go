package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// remotes are the repository's, and the one that a page is about.
type remotes struct {
	All    []oxygen.Remote
	Remote string
	Page   string
}

// Flag names the remote in a command, if it must.
func (r remotes) Flag() string {
	if len(r.All) < 2 {
		return ""
	}
	return " --remote " + shellWord(r.Remote)
}

// chosenRemote leaves Remote empty if there is none.
func (s *site) chosenRemote(r *http.Request, page string) (chosen remotes, err error) {
	chosen = remotes{Remote: r.URL.Query().Get("remote"), Page: page}
	if chosen.All, err = s.repo.Remotes(r.Context()); err != nil {
		return chosen, err
	}
	named := func(name string) int {
		return slices.IndexFunc(chosen.All, func(r oxygen.Remote) bool { return r.Name == name })
	}
	if chosen.Remote == "" && len(chosen.All) > 0 {
		chosen.Remote = chosen.All[max(named(oxygen.DefaultRemote), 0)].Name
	} else if chosen.Remote != "" && named(chosen.Remote) < 0 {
		return chosen, fmt.Errorf("the remote %q is %w", chosen.Remote, oxygen.ErrNotFound)
	}
	return chosen, nil
}

type proposalsView struct {
	Remotes   remotes
	Proposals paged[oxygen.Proposal]
}

func (proposalsView) title() string { return "Proposals" }

func (s *site) fetched(from remotes) *oxygen.Proposals {
	return s.repo.Proposals(oxygen.ProposalsOptions{Remote: from.Remote, Offline: true})
}

func (s *site) proposals(r *http.Request) (v proposalsView, err error) {
	if v.Remotes, err = s.chosenRemote(r, "/proposals"); err != nil || v.Remotes.Remote == "" {
		return v, err
	}
	list, err := s.fetched(v.Remotes).List(r.Context(), oxygen.ListProposalsOptions{All: true})
	if err != nil {
		return v, err
	}
	slices.SortStableFunc(list, func(a, b oxygen.Proposal) int {
		return rank(b.State == oxygen.ProposalOpen) - rank(a.State == oxygen.ProposalOpen)
	})
	v.Proposals, err = paginate(r, "page", rowsPerPage, list)
	return v, err
}

type proposalView struct {
	oxygen.ProposalDetail
	Remotes remotes
	Rows    paged[row]
	Entries paged[oxygen.ProposalEntry]
	Files   paged[fileDiff]
}

func (v proposalView) title() string { return v.Title }

// Pinned ties a requirement's command to this page's remote, and to the revision that it shows.
func (v proposalView) Pinned(command string) string {
	switch {
	case strings.HasPrefix(command, "oxy proposal "):
		return fmt.Sprint(command, " --revision ", v.Revision, v.Remotes.Flag())
	case strings.HasPrefix(command, "oxy runner "):
		return command + v.Remotes.Flag()
	}
	return command
}

func (s *site) showProposal(r *http.Request, options oxygen.ShowProposalOptions) (v proposalView, err error) {
	if v.Remotes, err = s.chosenRemote(r, "/proposals"); err != nil {
		return v, err
	} else if v.Remotes.Remote == "" {
		return v, errNoPage
	}
	v.ProposalDetail, err = s.fetched(v.Remotes).Show(r.Context(), r.PathValue("number"), options)
	return v, err
}

func (s *site) proposal(r *http.Request) (proposalView, error) {
	files, err := newPager(r, "page", filesPerPage)
	if err != nil {
		return proposalView{}, err
	}
	v, err := s.showProposal(r, oxygen.ShowProposalOptions{ShowOptions: oxygen.ShowOptions{Page: files.Page, MaxSize: maxFile}})
	if err != nil {
		return v, err
	}
	slices.SortStableFunc(v.Requirements, func(a, b oxygen.Requirement) int { return rank(a.Met) - rank(b.Met) })
	if v.Entries, err = paginate(r, "timeline", rowsPerPage, v.Timeline); err != nil {
		return v, err
	}
	changes, err := paginate(r, "changes", rowsPerPage, v.Changes)
	if err != nil {
		return v, err
	}
	if err := files.of(v.DiffTotal); err != nil {
		return v, err
	}
	v.Files = paged[fileDiff]{layOut(v.Diff, func(d oxygen.FileDiff) (raw, view string) {
		return s.link(fmt.Sprintf("/proposals/%d/patch", v.Number), "remote", v.Remotes.Remote, "path", string(d.Path)), ""
	}), files}
	v.Rows.Pager = changes.Pager
	v.Rows.Items, err = s.verified(r.Context(), changes.Items)
	return v, err
}

func (s *site) proposalPatch(w http.ResponseWriter, r *http.Request) error {
	v, err := s.showProposal(r, oxygen.ShowProposalOptions{ShowOptions: oxygen.ShowOptions{Paths: r.URL.Query()["path"]}})
	if err == nil {
		writePatch(w, r, v.Diff)
	}
	return err
}
