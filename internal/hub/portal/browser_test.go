package portal

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/testenv/chromium"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the pages: light, dark and on a phone")

type tab struct {
	*testing.T
	ctx context.Context
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

func (b tab) evaluate(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	require.NoError(b, err, script)
	return result
}

func (b tab) until(condition string) {
	b.Helper()
	holds := func() bool {
		ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && `+condition)) // a page may be on its way
		return ok
	}
	if !assert.Eventually(b, holds, 40*time.Second, 20*time.Millisecond, condition) {
		b.Fatal(b.evaluate("location.href + document.body.innerText"))
	}
}

// shows also checks that users' text has stayed text, and that the page fits a phone.
func (b tab) shows(text string) {
	b.Helper()
	b.until("document.body.innerText.includes(" + strconv.QuoteToASCII(text) + ")")
	assert.Equal(b, "0", b.evaluate(`String(document.querySelectorAll("script:not([src]), [onerror], main img, [style]").length)`))
	assert.Equal(b, "true", b.evaluate("String(document.documentElement.scrollWidth <= innerWidth)"), text)
}

func (b tab) follow(link, text string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(link)))
	require.NoError(b, err, link)
	b.shows(text)
}

// fill types into each field in turn, and presses Enter.
func (b tab) fill(values ...string) {
	b.Helper()
	b.evaluate(`document.querySelector("form").reset(); ""`)
	for i, id := range []string{"#name", "#password", "#again"}[:len(values)] {
		b.do(chromedp.Focus(chromedp.CSS(id)))
		must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: values[i]}))
	}
	b.do(chromedp.KeyEvent("\r"))
}

func (b tab) submit(values ...string) {
	b.Helper()
	b.until(`document.querySelector("form[method=dialog] button:enabled") != null`)
	b.fill(values...)
}

func (b tab) picture(name string) {
	if *screenshots == "" {
		return
	}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1100}, {"dark", "dark", 1100}, {"phone", "light", 390}} {
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}))
		b.do(chromedp.EmulateViewport(look.width, 700))
		require.NoError(b, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
	}
}

func (s *site) neverGotThePassword() {
	sent := s.sent()
	for _, typed := range []string{password, norm.NFD.String(password), "un-mot-de-passe"} {
		for _, form := range []string{typed, url.QueryEscape(typed), hex.EncodeToString([]byte(typed)), base64.StdEncoding.EncodeToString([]byte(typed))[:16]} {
			assert.False(s, strings.Contains(sent, form), "a request has %q", form)
		}
	}
}

func TestABrowserSignsUpAndReads(t *testing.T) {
	t.Parallel()
	b, s := tab{t, chromium.Start(t)}, newSite(t, server.Options{})
	console := chromedp.Console(b.ctx)
	b.do(chromedp.EmulateViewport(390, 800), chromedp.Navigate(s.url))
	b.follow(`a[href="/signup"]`, "The same again")
	b.submit("Owner", password, password+"x")
	b.shows("two passwords differ")
	b.submit("Owner", "short", "short")
	b.shows("at least 8 characters and")
	b.picture("signup")
	// Another keyboard composes the accent differently.
	b.submit(" Owner", norm.NFD.String(password), norm.NFD.String(password))
	b.shows("Keep your recovery code")
	b.picture("code")
	code := b.evaluate(`document.getElementById("code").textContent`)
	b.follow("#continue", "This is a convenience account")
	b.shows("oxy account login '" + s.url + "#" + s.serving.Load().Trust().Fingerprint() + "' owner")
	assert.Empty(t, b.evaluate("document.cookie"))
	b.picture("convenience")

	owner := s.machine("owner")
	must(hubaccount.Login(s.ctx, owner.options.Hub, s.url, owner.credentials()))
	p := owner.create("team/app").addHub()
	owner.create("team/'" + markup)
	p.agent("coder", markup+"\x1b[31m", "one\n2\n")
	p.push("Reword the notes", "one\nthe second\n")
	must(p.vault.RegisterRole(s.ctx, "reviewer", oxygen.RegisterRoleOptions{Agent: "coder", Label: "first session"}))
	must(p.repo.Proposals(oxygen.ProposalsOptions{}).Open(s.ctx, "coder", oxygen.ProposalOptions{Message: "Use a digit"}))
	foreign := s.signup("teammate").create("theirs").addHub()

	b.do(chromedp.Navigate(s.url))
	b.shows("team/'" + markup)
	b.shows("oxy hub reader add")
	assert.NotContains(t, b.evaluate("document.body.innerText"), "theirs")
	b.picture("front")
	b.follow(".repository h2 a", markup+`\x1b[31m`)
	b.shows("agent: coder on behalf of owner")
	b.picture("log")
	b.follow(".subject", "the second")
	b.follow(`a[href$="/files"]`, "notes.txt")
	b.follow(".entries a", "the second")
	b.follow(`a[href*="view=blame"]`, "owner 2")
	b.follow(`a[href$="/fleet"]`, "coder/s1")
	b.picture("fleet")
	b.follow("a.badge.bad", "Side 2")
	b.follow(`a[href$="/proposals"]`, "Use a digit")
	b.follow(".subject", "Use a digit")
	b.picture("proposal")
	b.follow(`a[href$="/trust"]`, "The hub")
	assert.NotRegexp(t, `The hub\s+you`, b.evaluate("document.body.innerText"))
	b.picture("people")
	b.follow(`a[href$="/trust/changes"]`, "valid")
	b.follow(`a[href$="/trust/moves"]`, "main")
	b.follow(`a[href*="verify"]`, "valid")
	b.follow(`a[href$="/trust/policy"]`, "Revision 1")
	b.follow(`a[href$="/trust/remote"]`, "current epoch")
	for _, text := range []string{"reader", "first session", "built-in-witness", "coder on behalf of owner"} {
		b.shows(text)
	}
	assert.NotContains(t, b.evaluate("document.body.innerText"), "failed")
	b.picture("remote")

	b.follow(".brand", "Log out")
	b.follow(".account button", "Lost your password?")
	b.do(chromedp.Navigate(s.url + p.path + "/fleet"))
	b.submit("owner", "not the password")
	b.shows("name or the password is wrong")
	b.picture("login")
	b.submit("owner", password)
	b.shows("would conflict")
	b.do(chromedp.Navigate(s.url + foreign.path + "/"))
	b.shows("There is no such page")
	must(p.vault.RemoveHubReader(s.ctx, oxygen.RemoveHubReaderOptions{}))
	b.do(chromedp.Navigate(s.url + p.path + "/"))
	b.shows("does not read this repository")
	b.picture("unread")

	// The browser's code is one that the command takes, and that ends the browser's session.
	recovery := owner.credentials()
	recovery.Code = code
	must(hubaccount.Recover(s.ctx, owner.options.Hub, s.url, recovery))
	b.do(chromedp.Navigate(s.url))
	b.until(`location.search.includes("left=")`)

	assert.Contains(t, s.sent(), "POST /session/finish-login")
	s.neverGotThePassword()
	// The first complaint must be about this, which shows that the policy holds, and that no page broke it.
	b.evaluate(`document.body.insertAdjacentHTML("beforeend", '<img src="data:,planted">'); ""`)
	for message, err := range console {
		require.NoError(t, err)
		if message.Source != "network" && message.Source != "recommendation" {
			assert.Contains(t, message.Text, "Content Security Policy")
			assert.Contains(t, message.Text, "data:")
			break
		}
	}
}

func TestWithoutItsScriptThePageSendsNothing(t *testing.T) {
	t.Parallel()
	b, s := tab{t, chromium.Start(t)}, newSite(t, server.Options{})
	insist := func() {
		b.fill("owner", password)
		b.evaluate(`document.querySelector("form").submit(); ""`)
	}
	for _, path := range []string{"/static/module.wasm.gz", "/static/worker.js"} {
		s.withhold.Store(&path)
		b.do(chromedp.Navigate(s.url + "/login"))
		b.shows("Nothing was sent")
		insist()
	}
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.do(chromedp.Navigate(s.url + "/login"))
	b.shows("This page needs JavaScript")
	insist()
	b.do(chromedp.Navigate(s.url + "/signup"))
	assert.NotContains(t, s.sent(), "POST ")
	assert.NotContains(t, s.sent(), "/login?")
	s.neverGotThePassword()
}
