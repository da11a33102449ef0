package web

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

var (
	linkPattern = regexp.MustCompile(`(?:href|src)="([^"#][^"]*)"`)
	nextPattern = regexp.MustCompile(`rel="next" href="([^"]*)"`)
	tagPattern  = regexp.MustCompile(`<[^>]*>`)
)

// words returns a page's text, with single spaces.
func words(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(page, " "))), " ")
}

// crawl follows every link, and checks that each leads somewhere and that no text has become anything else.
func (p *project) crawl() (seen map[string]bool) {
	seen = map[string]bool{testBase + "/": true}
	for queue := []string{testBase + "/"}; len(queue) > 0; queue = queue[1:] {
		w := p.request(http.MethodGet, queue[0])
		page := w.Body.String()
		require.Equal(p, http.StatusOK, w.Code, "%s: %s", queue[0], page)
		require.Equal(p, "nosniff", w.Header().Get("X-Content-Type-Options"))
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/html") {
			continue
		}
		require.Equal(p, pagePolicy, w.Header().Get("Content-Security-Policy"))
		require.True(p, utf8.ValidString(page), queue[0])
		for _, active := range []string{"<script", "<img src=x", "<b>Owner", "\x1b", "\u202e", " style=", "ZgotmplZ"} {
			require.NotContains(p, page, active, queue[0])
		}
		for _, match := range linkPattern.FindAllStringSubmatch(page, -1) {
			link := html.UnescapeString(match[1])
			require.True(p, strings.HasPrefix(link, testBase+"/"), "%s leads to %s", queue[0], link)
			if !seen[link] && (!strings.Contains(link, "verify=") || strings.HasSuffix(link, "verify=all")) {
				seen[link], queue = true, append(queue, link)
			}
		}
	}
	return seen
}

func TestAnEmptyRepositoryHasEveryPage(t *testing.T) {
	t.Parallel()
	assert.Contains(t, emptyProject(t).crawl(), testBase+"/trust/remote")
}

func TestPages(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	assert.Contains(t, p.crawl(), testBase+"/proposals/1?remote=origin")
	for path, wanted := range map[string][]string{
		"/":                                    {"2 changes, 2 files Fix the second line agent: writer on behalf of <b>Owner</b>", "2 changes, 1 file More doubtful work revoked not landed"},
		"/?q=agents(rival)%26files(notes.txt)": {"In conflict Rewrite the second line not landed"},
		"/?q=nope(":                            {"column 6: expected an expression"},
		"/fleet":                               {"4 running", "1 ready to land 1 would conflict 1 cannot land as is", "revoked oxy policy explain doubted", "overlaps rival", "ready oxy land proposer", "expires in 8 hours"},
		"/change/" + p.fixed.Short():           {"valid", "of the agent writer", "with scope changes", "a root of the policy", "needs ", "1 1 one 2 two 2 writer's two 3 3 three"},
		"/change/" + string(p.landed):          {markup + `\x1b[31m\u202e</title><script>`, `reviewer\xff`, hostilePath},
		"/files":                               {"a&b #%'/ icon.svg", "notes.txt 23 B"},
		"/files?path=notes.txt&at=rival":       {"2 " + markup},
		"/files?path=notes.txt&view=blame":     {"agent: writer on behalf of <b>Owner</b> now 2 writer's two <b>Owner</b> now 3 three"},
		"/conflicts":                           {"if rival lands", "Before two", "agent: writer", "writer's two", markup, "oxy agent sync rival"},
		"/proposals/1":                         {"commented on shared.txt :1", "Why " + markup, "met rule", "unmet threshold", "Approvals <b>Owner</b> current", "oxy proposal land 1 --revision 1", "+1"},
		"/trust":                               {"policy root", "agent: doubted", "revoked"},
		"/trust/changes":                       {"Doubtful work", "agent key", "scope: changes", "revoked"},
		"/trust/moves":                         {"main", "<b>Owner</b> owner key", "stored"},
		"/trust/moves?verify=all":              {"all valid", "main", "<b>Owner</b> owner key", "valid"},
		"/trust/policy":                        {"main 1 of <b>Owner</b>"},
		"/trust/remote":                        {"Devices and keys in origin", "this key", "Epochs", "encrypts new events"},
	} {
		page := words(p.get(path))
		for _, text := range wanted {
			assert.Contains(t, page, text, path)
		}
	}

	assert.Equal(t, 3, strings.Count(p.get("/fleet"), `"2 changes over time"`), "landed work is charted too")
	assert.Equal(t, strings.Count(p.get("/trust/moves?verify=all"), ">valid<"), strings.Count(p.get("/trust/moves"), ">stored<"))

	for _, path := range []string{"icon.svg", hostilePath} {
		w := p.request(http.MethodGet, "/raw?path="+url.QueryEscape(path))
		assert.Contains(t, w.Body.String(), "alert(1)")
		assert.Equal(t, "text/plain; charset=utf-8", w.Header().Get("Content-Type"))
		assert.Equal(t, rawPolicy, w.Header().Get("Content-Security-Policy"))
	}
	for path, status := range map[string]int{
		"/nothing": 404, "/change/main": 404, "/change/" + strings.Repeat("0", 64): 404, "/files?path=missing": 404, "/raw?path=missing": 404,
		"/raw?path=../outside": 400, "/raw?path=.oxy/config.toml": 400, "/files?page=0": 400, "/files?page=2": 404, "/proposals/9": 404,
		"/proposals?remote=other": 404, "/?after=zz": 400, "/?after=" + strings.Repeat("0", 64): 404,
	} {
		assert.Equal(t, status, p.request(http.MethodGet, path).Code, path)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, p.request(http.MethodPost, "/").Code)

	require.NoError(t, os.Rename(p.vault, p.vault+"-gone"))
	assert.Contains(t, words(p.get("/trust/remote")), "Reading origin failed")
	assert.Contains(t, words(p.get("/proposals/1")), "Why "+markup)

	_, err := p.repo.Merge(t.Context(), "rival", oxygen.MergeOptions{})
	require.NoError(t, err)
	page := words(p.get("/conflicts"))
	assert.Contains(t, page, "oxy resolve ./notes.txt --take 2")
	assert.Equal(t, 1, strings.Count(page, "Side 1"), "a conflict is listed once")
	assert.Contains(t, words(p.get("/files?path=notes.txt&view=blame")), "<<<<<<<")
}

// pagesFrom returns a page and each next one.
func (p *project) pagesFrom(path string) (pages []string) {
	for {
		pages = append(pages, p.get(path))
		next := nextPattern.FindStringSubmatch(pages[len(pages)-1])
		if next == nil {
			return pages
		}
		path = html.UnescapeString(next[1])
	}
}

func TestLongListsArePagedAndLargeFilesCut(t *testing.T) {
	t.Parallel()
	p := emptyProject(t)
	files := map[string]string{"a-long": numbered(linesPerPage + 1), "b-huge": strings.Repeat("wide ", maxFile/4), "c-binary": "\x00"}
	for i := range filesPerPage {
		files[fmt.Sprint("file", i)] = "crlf\r\n"
	}
	id := p.commit("Add many", files)
	session := p.start("busy")
	for i := range changesPerPage + 5 {
		p.edit(session, fmt.Sprintf("Step %d.", i), "steps", fmt.Sprintln(i))
	}

	for _, path := range []string{"/", "/?q=agents()&path=steps"} {
		log := p.pagesFrom(path)
		require.Len(t, log, 2)
		for i := range changesPerPage + 5 {
			assert.Equal(t, 1, strings.Count(strings.Join(log, ""), fmt.Sprintf(">Step %d.</a>", i)), i)
		}
	}
	assert.Len(t, p.pagesFrom("/trust/changes"), 3)

	diff := p.pagesFrom("/change/" + string(id))
	require.Len(t, diff, 2)
	assert.Equal(t, 2, strings.Count(diff[0], "Open the whole patch"))
	assert.Contains(t, diff[0], fmt.Sprintf(">line %d<", diffLinesPerFile-1))
	assert.NotContains(t, diff[0], fmt.Sprintf(">line %d<", diffLinesPerFile))
	assert.NotContains(t, diff[0], "wide wide")
	assert.Contains(t, diff[1], `class="add cr"`)
	assert.Contains(t, p.get("/change/"+string(id)+"/patch?path=a-long"), fmt.Sprintf("+line %d\n", linesPerPage+1))

	source := p.pagesFrom("/files?path=a-long&view=blame")
	require.Len(t, source, 2)
	assert.Contains(t, words(source[1]), "1001 line 1001")
	assert.Contains(t, p.get("/files?path=b-huge"), "too large")
	assert.Contains(t, p.get("/files?path=c-binary"), "binary")
	assert.Equal(t, files["b-huge"], p.get("/raw?path=b-huge"))
}

func TestManyAgentsAndMovesArePaged(t *testing.T) {
	t.Parallel()
	p := emptyProject(t)
	p.commit("Start", map[string]string{"notes.txt": "one\n"})
	for i := range mergesPerPage + 1 {
		session, err := p.repo.StartAgent(p.Context(), fmt.Sprintf("agent%02d", i), oxygen.AgentOptions{InMemory: true})
		require.NoError(t, err)
		p.edit(session, "Add a file", session.Name(), "text\n")
		_, err = p.repo.Land(p.Context(), session.Name(), oxygen.LandOptions{})
		require.NoError(t, err)
		if i%mergesPerPage == 0 {
			p.edit(session, "Edit the notes", "notes.txt", session.Name())
		}
	}
	p.commit("Edit them too", map[string]string{"notes.txt": "two\n"})

	fleet := p.pagesFrom("/fleet")
	require.Len(t, fleet, 3)
	assert.Contains(t, words(fleet[0]), "51 running 0 ready to land on this page 1 would conflict on this page")
	assert.Contains(t, words(fleet[0]), "overlaps agent50")
	assert.Contains(t, words(p.get("/conflicts")), "agents 1–50 of 51, by name. Later agents notes.txt rival edits if agent00 lands")
	assert.Contains(t, words(p.get("/conflicts?agents=2")), "if agent50 lands")
	for _, path := range []string{"/trust/moves", "/trust/moves?verify=all"} {
		moves := p.pagesFrom(path)
		require.Len(t, moves, 2)
		assert.Equal(t, mergesPerPage+1, strings.Count(strings.Join(moves, ""), "owner key"), path)
	}
}

func TestBlameGivesNoTwoNamesOneColour(t *testing.T) {
	t.Parallel()
	lines := []sourceLine{{BlamedLine: oxygen.BlamedLine{Change: "c", AuthorName: "Owner", Agent: "writer"}}}
	for _, author := range strings.Fields("a a a b b c d e f g") {
		lines = append(lines, sourceLine{BlamedLine: oxygen.BlamedLine{Change: "c", AuthorName: author}})
	}
	var legend []string
	for _, w := range colour(lines) {
		legend = append(legend, fmt.Sprintf("%s %s: %d", w.Colour, w.Credit.Text, w.Lines))
	}
	assert.Equal(t, []string{"a0 agent: writer on behalf of Owner: 1", "p0 a: 3", "p1 b: 2", "p2 c: 1", "p3 d: 1", "p4 3 other people: 3"}, legend)
	assert.Equal(t, "p4", lines[len(lines)-1].Colour)
}

func TestWhatPolicyAsks(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), emptyProject(t)
	p.commit("Start", map[string]string{"README": "text\n"})
	_, err := p.repo.Land(ctx, "main", oxygen.LandOptions{})
	require.NoError(t, err)
	_, err = p.repo.InitVault(ctx, filepath.Join(t.TempDir(), "vault"), oxygen.InitVaultOptions{})
	require.NoError(t, err)
	_, err = p.repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
	status, err := p.repo.Policy(ctx)
	require.NoError(t, err)
	status.Rules[0].Runners, status.Rules[0].Checks.Receipts = status.Roots, []string{"tests"}
	_, err = p.repo.SetPolicy(ctx, status.Policy, oxygen.SetPolicyOptions{})
	require.NoError(t, err)
	p.edit(p.start("writer"), "Add a file", "notes.txt", "one\n")
	assert.Regexp(t, "1 held by policy .* held by policy .* oxy receipt tests writer -- COMMAND", words(p.get("/fleet")))

	_, err = p.repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
	_, err = p.repo.Proposals(oxygen.ProposalsOptions{}).Open(ctx, "writer", oxygen.ProposalOptions{Message: "Add a file"})
	require.NoError(t, err)
	assert.Contains(t, words(p.get("/proposals/1")), "unmet receipt tests:")

	_, err = p.repo.SignReceipt(ctx, "tests", "writer", func(context.Context, string) (bool, error) { return true, nil }, oxygen.ReceiptOptions{})
	require.NoError(t, err)
	_, err = p.repo.Push(ctx, oxygen.PushOptions{})
	require.NoError(t, err)
	assert.Contains(t, words(p.get("/fleet")), "ready oxy land writer")
	assert.Regexp(t, " met receipt tests: .* Receipts tests passed .* current", words(p.get("/proposals/1")))
}

func TestALateChangeIsMarked(t *testing.T) {
	t.Parallel()
	now := time.Now()
	p := projectWith(t, oxygen.Options{Home: identity.Home(t.TempDir()), Owner: identity.GenerateKey(), Device: identity.GenerateKey(), Now: func() time.Time { return now }})
	session := p.start("slow")
	p.edit(session, "In time", "notes.txt", "one\n")
	// Its clock is behind that of the machine which removed its key.
	now = now.Add(time.Minute)
	late := p.edit(session, "Too late", "notes.txt", "two\n")
	now = now.Add(-30 * time.Second)
	_, err := p.repo.RemoveDelegate(t.Context(), "slow", oxygen.RemoveDelegateOptions{})
	require.NoError(t, err)

	assert.Contains(t, words(p.get("/")), "2 changes, 1 file Too late late not landed")
	assert.Contains(t, words(p.get("/")), "In time not landed")
	assert.Contains(t, words(p.get("/fleet")), "late oxy policy explain slow")
	assert.Contains(t, p.get("/change/"+string(late)), `<span class="badge warn">late</span>`)
}

func TestOnlyTheTokenAdmits(t *testing.T) {
	t.Parallel()
	p := emptyProject(t)
	entrance := p.serve()
	origin, _, _ := strings.Cut(entrance, "/?")
	get := func(client *http.Client, address, host string) (int, http.Header) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		require.NoError(t, err)
		request.Host = host
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode, response.Header
	}
	status := func(client *http.Client, address, host string) int {
		code, _ := get(client, address, host)
		return code
	}
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	owner, stranger := &http.Client{Jar: jar}, &http.Client{}
	code, header := get(owner, entrance, "")
	require.Equal(t, http.StatusOK, code)
	assert.Equal(t, "no-referrer", header.Get("Referrer-Policy"))
	assert.Contains(t, header.Get("Set-Cookie"), "HttpOnly; SameSite=Strict")
	home := origin + strings.TrimPrefix(header.Get("Refresh"), "0; url=")
	assert.NotContains(t, home, "token")
	assert.Equal(t, http.StatusOK, status(owner, home+"fleet", ""))
	assert.Equal(t, http.StatusOK, status(stranger, entrance, "localhost:8000"))
	assert.Empty(t, jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/"}), "a server on another port gets no cookie")

	for _, address := range []string{origin, origin + "/?token=", entrance + "x", home, home + "style.css"} {
		assert.Equal(t, http.StatusForbidden, status(stranger, address, ""), address)
	}
	assert.Equal(t, http.StatusForbidden, status(owner, entrance, "rebound.example"))
	assert.Equal(t, http.StatusForbidden, status(owner, entrance, "127.0.0.1.example"))

	for _, address := range []string{"0.0.0.0:0", "[::]:0", "7430"} {
		assert.ErrorIs(t, Serve(t.Context(), p.repo, address, func(string) { t.Fatal("it listens on", address) }), oxygen.ErrInvalid)
	}
}
