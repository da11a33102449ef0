package web

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv/chromium"
)

func TestABrowserClicksThroughThePages(t *testing.T) {
	t.Parallel()
	ctx := chromium.Start(t)
	entrance := newProject(t).serve()
	console := chromedp.Console(ctx)
	evaluate := func(script string) string {
		result, err := chromedp.Run(ctx, chromedp.Evaluate[string](script))
		require.NoError(t, err, script)
		return result
	}
	shows := func(text string) {
		t.Helper()
		assert.Contains(t, evaluate("document.body.innerText"), text)
		assert.Equal(t, "0", evaluate(`String(document.querySelectorAll("script, [onerror], [onload], [style]").length)`))
	}
	follow := func(link, text string) {
		t.Helper()
		_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(link)))
		require.NoError(t, err, link)
		shows(text)
		assert.Equal(t, "true", evaluate("String(document.documentElement.scrollWidth <= innerWidth)"), "%s fits a phone", link)
	}

	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(390, 800), chromedp.Navigate(entrance)))
	require.Eventually(t, func() bool {
		state, err := chromedp.Run(ctx, chromedp.Evaluate[string]("location.search + document.readyState"))
		return err == nil && state == "complete"
	}, time.Minute, 20*time.Millisecond, "the token leaves the address bar")
	assert.Empty(t, evaluate("document.cookie"))
	assert.Equal(t, "flex", evaluate(`getComputedStyle(document.querySelector(".brand")).display`), "the policy admits the style sheet")

	press := func(keys, focused string) {
		t.Helper()
		require.NoError(t, chromedp.Do(ctx, chromedp.KeyEvent(keys)))
		assert.Equal(t, "true", evaluate(`String(document.activeElement.matches("`+focused+`:focus-visible"))`), focused)
	}
	press("\t", ".skip")
	press("\r\t", "input[name=q]")
	press("\t\t\t\t\t\t", ".run > summary")

	require.NoError(t, chromedp.Do(ctx, chromedp.SendKeys(chromedp.CSS("input[name=q]"), "agents(writer)")))
	follow("form button", "agent: writer on behalf of <b>Owner</b>")
	assert.NotContains(t, evaluate("document.body.innerText"), markup, "the run is folded")
	require.NoError(t, chromedp.Do(ctx, chromedp.SendKeys(chromedp.CSS(".run summary"), "\r")))
	shows(markup + `\x1b[31m\u202e`)
	follow(".run > div:last-child .subject", "Signed-off-by: reviewer")
	assert.True(t, strings.HasPrefix(evaluate("document.title"), markup))
	follow(".file .end a", "<script>alert(1)</script>")
	follow(`a[href*="view=blame"]`, "agent: writer")
	_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(`a[href*="/raw"]`)))
	require.NoError(t, err)
	assert.Contains(t, evaluate("document.body.innerText"), markup)
	assert.Equal(t, "text/plain", evaluate("document.contentType"))
	_, err = chromedp.RunResponse(ctx, chromedp.Navigate(evaluate(`new URL("fleet", location.href).href`)))
	require.NoError(t, err)
	shows("ready to land")
	follow("a.badge.bad", markup)
	follow(`a[href$="/proposals"]`, markup)
	follow(".subject", "Why "+markup)
	follow(`a[href$="/trust"]`, "agent: doubted")
	follow(`a[href$="/trust/changes"]`, "revoked")
	follow(`a[href$="/trust/moves"]`, "stored")
	follow(`a[href*="verify"]`, "Verify")
	require.NoError(t, chromedp.Do(ctx, chromedp.WaitVisible(chromedp.CSS(".meta .good"))))
	shows("all valid")
	follow(`a[href$="/trust/policy"]`, "Revision 1")
	follow(`a[href$="/trust/remote"]`, "epoch")

	// The first complaint must be about this, which shows that the policy holds, and that no page broke it.
	evaluate(`document.body.insertAdjacentHTML("beforeend", '<img src="data:,planted">'); ""`)
	for message, err := range console {
		require.NoError(t, err)
		if message.Source != "network" {
			assert.Contains(t, message.Text, "Content Security Policy")
			assert.Contains(t, message.Text, "data:")
			break
		}
	}
}
