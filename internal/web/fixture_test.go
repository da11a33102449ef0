package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	markup = `<img src=x onerror=alert(1)>`
	// hostile has markup, a terminal escape, a bidi override and a git trailer.
	hostile     = markup + "\x1b[31m\u202e</title><script>alert(1)</script>\n\nSigned-off-by: reviewer"
	hostilePath = `a&b #%'/` + markup + ".html"
	testBase    = "/team/project"
)

// A project has landed, conflicting and revoked agents, and a proposal. All that users can write is hostile.
type project struct {
	*testing.T
	repo          *oxygen.Repo
	vault         string
	pages         http.Handler
	landed, fixed oxygen.ChangeID
}

func emptyProject(t *testing.T) *project {
	t.Helper()
	return projectWith(t, oxygen.Options{Home: identity.Home(t.TempDir()), Owner: identity.GenerateKey(), Device: identity.GenerateKey()})
}

func projectWith(t *testing.T, options oxygen.Options) *project {
	t.Helper()
	repo, err := oxygen.Init(t.Context(), t.TempDir(), oxygen.InitOptions{Name: "<b>Owner</b>", Email: "owner@example.com", Options: options})
	require.NoError(t, err)
	t.Cleanup(func() { _ = repo.Close() })
	return &project{T: t, repo: repo, pages: New(repo, Options{Base: testBase, Name: "project"})}
}

func newProject(t *testing.T) *project {
	t.Helper()
	p, ctx := emptyProject(t), t.Context()
	p.commit("Start", map[string]string{"notes.txt": "one\ntwo\nthree\n", "icon.svg": `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`})
	writer, rival, doubted, proposer := p.start("writer"), p.start("rival"), p.start("doubted"), p.start("proposer")
	p.landed = p.edit(writer, hostile, hostilePath, hostile+"\xff\n")
	p.fixed = p.edit(writer, "Fix the second line", "notes.txt", "one\nwriter's two\nthree\n")
	landing, err := p.repo.Land(ctx, "writer", oxygen.LandOptions{})
	require.NoError(t, err)
	require.True(t, landing.Landed)
	p.edit(rival, "Rewrite the second line", "notes.txt", "one\n"+markup+"\nthree\n")
	p.edit(rival, "Share a file", "shared.txt", "same\n")
	p.edit(proposer, "Share it too", "shared.txt", "same\n")
	p.edit(doubted, "Doubtful work", "doubt.txt", "1\n")
	p.edit(doubted, "More doubtful work", "doubt.txt", "2\n")
	_, err = p.repo.Revoke(ctx, "doubted", oxygen.RevokeOptions{})
	require.NoError(t, err)

	p.vault = filepath.Join(t.TempDir(), "vault")
	_, err = p.repo.InitVault(ctx, p.vault, oxygen.InitVaultOptions{})
	require.NoError(t, err)
	_, err = p.repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
	proposals := p.repo.Proposals(oxygen.ProposalsOptions{})
	_, err = proposals.Open(ctx, "proposer", oxygen.ProposalOptions{Message: markup + "\n\n" + markup})
	require.NoError(t, err)
	_, err = proposals.Comment(ctx, "1", "Why "+markup, oxygen.CommentOptions{Path: "shared.txt", Line: 1})
	require.NoError(t, err)
	_, err = proposals.Approve(ctx, "1", oxygen.ApproveProposalOptions{})
	require.NoError(t, err)
	return p
}

func (p *project) commit(message string, files map[string]string) oxygen.ChangeID {
	for name, content := range files {
		require.NoError(p, os.WriteFile(filepath.Join(p.repo.Dir(), name), []byte(content), 0o644))
	}
	result, err := p.repo.Commit(p.Context(), oxygen.CommitOptions{Message: message})
	require.NoError(p, err)
	return result.Change
}

func (p *project) start(name string) *oxygen.Session {
	session, err := p.repo.StartAgent(p.Context(), name, oxygen.AgentOptions{InMemory: true})
	require.NoError(p, err)
	return session
}

func (p *project) edit(s *oxygen.Session, message, name, content string) oxygen.ChangeID {
	require.NoError(p, s.WriteFile(p.Context(), name, []byte(content), 0o644))
	result, err := s.Commit(p.Context(), oxygen.CommitOptions{Message: message})
	require.NoError(p, err)
	return result.Change
}

func (p *project) request(method, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	p.pages.ServeHTTP(w, httptest.NewRequest(method, testBase+strings.TrimPrefix(path, testBase), nil))
	return w
}

func (p *project) get(path string) string {
	p.Helper()
	w := p.request(http.MethodGet, path)
	for w.Header().Get("Refresh") != "" {
		w = p.request(http.MethodGet, strings.TrimPrefix(w.Header().Get("Refresh"), "1; url="))
	}
	require.Equal(p, http.StatusOK, w.Code, "%s: %s", path, w.Body)
	return w.Body.String()
}

// serve runs [Serve] until the test ends, and returns its URL.
func (p *project) serve() string {
	urls, done := make(chan string, 1), make(chan error, 1)
	go func() {
		defer close(urls)
		done <- Serve(p.Context(), p.repo, "127.0.0.1:0", func(url string) { urls <- url })
	}()
	p.Cleanup(func() { require.NoError(p, <-done) })
	return <-urls
}

func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, "line", i+1)
	}
	return text.String()
}
