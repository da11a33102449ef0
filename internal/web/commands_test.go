package web

import (
	"context"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"oxy": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

var commandPattern = regexp.MustCompile(`<code class="command">([^<]*)</code>`)

// A terminal is where someone pastes the commands of some pages.
type terminal struct {
	*project
	home, dir string
	// refresh brings the pages up to date.
	refresh func()
}

func (t *terminal) run(line string) string {
	t.Helper()
	shell := exec.Command(testenv.Program(t.T, "bash"), "-c", line)
	shell.Dir, shell.Env = t.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.home, "OXY_HOME=" + t.home, "OXY_NAME=Owner", "GORACE=atexit_sleep_ms=0"}
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s\n%s", line, out)
	return string(out)
}

// paste runs a page's first command that has some text.
func (t *terminal) paste(path, text string) string {
	t.Helper()
	t.refresh()
	page := t.get(path)
	for _, match := range commandPattern.FindAllStringSubmatch(page, -1) {
		if line := html.UnescapeString(match[1]); strings.Contains(line, text) {
			return t.run(line)
		}
	}
	t.Fatalf("%s has no command with %q: %s", path, text, words(page))
	return ""
}

type ownHub struct{}

func (ownHub) Go(ctx context.Context, work func(context.Context) error, done func(error)) {
	done(work(ctx))
}
func (ownHub) Explain(err error) string { return err.Error() }

func TestCommandsRunAsPasted(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"own", "hub"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			ctx, top := t.Context(), t.TempDir()
			own := &terminal{project: &project{T: t}, home: t.TempDir(), dir: top, refresh: func() {}}
			own.run(`set -e; oxy init app; cd app; oxy vault init ../vault; oxy push; oxy clone "$(oxy --json remote list | grep -o '"url":"[^"]*' | cut -c8-)" ../clone
				notes="it's  a"$'\t'note; echo one > "$notes"; oxy commit -m Start; oxy land main
				work() { oxy agent start $1; echo $1 > ".oxy/agents/$1/$2"; oxy -C .oxy/agents/$1 commit -m Work; }
				work ready a; work proposer b; work doubted c; work rival "$notes"
				echo two > "$notes"; oxy commit -m Edit; oxy land main
				oxy push --all; oxy proposal open proposer -m Title; oxy identity revoke doubted; oxy push`)
			own.dir = filepath.Join(top, "app")
			options := oxygen.Options{Home: identity.Home(own.home)}
			repo, err := oxygen.Open(ctx, own.dir, options)
			require.NoError(t, err)
			defer repo.Close()
			own.pages = New(repo, Options{Base: testBase})
			if where == "hub" {
				remotes, err := repo.Remotes(ctx)
				require.NoError(t, err)
				address, err := vault.ParseAddress(remotes[0].URL)
				require.NoError(t, err)
				mirror, err := oxygen.OpenMirror(ctx, address, t.TempDir(), options)
				require.NoError(t, err)
				defer mirror.Close()
				own.dir, own.pages = filepath.Join(top, "clone"), New(mirror.Repo(), Options{Base: testBase, Hub: ownHub{}})
				own.refresh = func() {
					_, err := mirror.Update(ctx)
					require.NoError(t, err)
				}
			}

			assert.Contains(t, own.paste("/fleet", "policy explain"), "--accept")
			assert.Contains(t, words(own.get("/conflicts")), map[string]string{"own": "if rival lands", "hub": "if rival/s1 lands"}[where])
			own.paste("/proposals/1", "approve")
			own.paste("/proposals/1", "land")
			own.paste("/fleet", "oxy land")
			own.run("oxy push && cat a b")
			own.paste("/trust/remote", "rotate")
			own.paste("/conflicts", "rival")
			if where == "own" {
				assert.Contains(t, own.run("cat .oxy/agents/rival/*note"), "<<<<<<<")
				own.paste("/proposals", "fetch")
				own.run("oxy merge rival")
				own.paste("/conflicts", "resolve")
				assert.NotContains(t, own.run("cat *note"), "<<<<<<<")
			} else {
				assert.Contains(t, own.run("cat *note"), "<<<<<<<")
			}
		})
	}
}
