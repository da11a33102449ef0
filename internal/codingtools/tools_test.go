package codingtools

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/mcp"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

type isolated struct{ m *testing.M }

func (i isolated) Run() int { return runIsolated(i.m) }

func TestMain(m *testing.M) {
	testscript.Main(isolated{m}, map[string]func(){
		"oxy":     func() { os.Exit(cli.Main(os.Args[1:])) },
		"oxy-mcp": func() { os.Exit(cli.MainMCP(os.Args[1:], mcp.Serve)) },
	})
}

const codexSettings = `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
model_providers.scripted = { name = "scripted", base_url = "%s/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
`

// TestTools runs the transcripts in testdata. Each has a git checkout to make in $WORK/repo.
func TestTools(t *testing.T) {
	needIsolation(t)
	// A tool on PATH may be any version, or a wrapper that brings somebody's login.
	tools := os.Getenv("OXY_TEST_TOOLS")
	if !filepath.IsAbs(tools) {
		testenv.Missing(t, "OXY_TEST_TOOLS does not name a directory with claude and codex, as .ci/run installs them")
	}
	if err := sandbox.Available(); err != nil {
		testenv.Missing(t, err.Error())
	}
	var path []string
	for _, program := range []string{filepath.Join(tools, "claude"), filepath.Join(tools, "codex"), "oxy", "git", "bash", "bwrap", "socat"} {
		path = append(path, filepath.Dir(testenv.Program(t, program)))
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Deadline: time.Now().Add(5 * time.Minute), Setup: func(env *testscript.Env) error {
		server := httptest.NewServer((&model{dir: env.WorkDir}).handler())
		env.Defer(server.Close)
		home := filepath.Join(env.WorkDir, "home")
		env.Vars = []string{ // and nothing of this process's
			"WORK=" + env.WorkDir, "TMPDIR=" + env.Getenv("TMPDIR"), "HOME=" + home, "SHELL=" + testenv.Program(t, "bash"),
			"PATH=" + strings.Join(append(path, "/usr/bin", "/bin"), ":"), "GIT_CONFIG_NOSYSTEM=1",
			"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=none", "SCRIPTED_KEY=none",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1",
		}
		if err := os.MkdirAll(filepath.Join(home, ".codex"), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = Owner\nemail = owner@example.com\n"), 0o666); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(home, ".codex", "config.toml"), fmt.Appendf(nil, codexSettings, server.URL), 0o666)
	}})
}
