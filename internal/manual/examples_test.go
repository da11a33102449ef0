package main

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// printsComment matches a line of an example that says what it prints.
var printsComment = regexp.MustCompile(`(?m)^(.*\S)\s+(?:#|//) prints (.*)$`)

func output(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, env
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", out, &stderr)
	return string(out)
}

// runShell runs blocks in one shell, which stops at a failure. Each line that says what it prints must do so.
func runShell(t *testing.T, dir string, env []string, blocks ...string) {
	t.Helper()
	const separator = "\x1e"
	script := strings.Join(blocks, "")
	marked := printsComment.ReplaceAllString(script, "printf '"+separator+"'; $1; printf '"+separator+"'")
	marked = strings.ReplaceAll(marked, "\n", "\ntest $? = 0\n") // -e overlooks a failure before &&
	parts := strings.Split(output(t, dir, env, "bash", "-exo", "pipefail", "-c", marked), separator)
	for i, line := range printsComment.FindAllStringSubmatch(script, -1) {
		require.Contains(t, parts[2*i+1], line[2], line[1])
	}
}

func TestTheCommandsWork(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the examples are for a Unix shell")
	}
	testenv.Program(t, "bash")
	testenv.Program(t, "git")
	readme, programs := readPage(t, "README.md").blocks["sh"], t.TempDir()
	install, rest, found := strings.Cut(readme[0], "\ngo test ./...") // which is running
	require.True(t, found)
	require.Equal(t, 1, strings.Count(rest, "\n"))
	runShell(t, root, append(os.Environ(), "GOBIN="+programs), install+"\n")

	// newUser has the programs, git's config, and scripts that stand in for coding agents.
	newUser := func(t *testing.T) (dir string, env []string) {
		t.Helper()
		home, agents := t.TempDir(), t.TempDir()
		require.NoError(t, os.CopyFS(agents, os.DirFS("testdata/agents")))
		require.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = Owner\nemail = owner@example.com\n"), 0o666))
		return t.TempDir(), []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + programs + ":" + agents + ":" + os.Getenv("PATH")}
	}
	t.Run("README", func(t *testing.T) {
		dir, env := newUser(t)
		runShell(t, dir, env, slices.Concat(
			[]string{"git init -q project && cd project && touch README && git add . && git commit -qm Start\n"},
			readme[1:],
			[]string{"git log -1 # prints Fix token refresh\ncat ../copy/auth.go # prints package auth\n"},
		)...)
	})
	t.Run("quick start", func(t *testing.T) {
		if err := sandbox.Available(); err != nil && runtime.GOOS == "linux" {
			testenv.Missing(t, err.Error())
		} else if err != nil {
			t.Skip("only Linux confines commands")
		}
		dir, env := newUser(t)
		runShell(t, dir, env, readPage(t, "docs/quick-start.md").blocks["sh"]...)
	})
}

// TestTheGoExamplesWork puts the other examples at the end of the embedding page's program.
func TestTheGoExamplesWork(t *testing.T) {
	embedding, readme := readPage(t, "docs/embedding.md").blocks["go"], readPage(t, "README.md").blocks["go"]
	require.NotEmpty(t, readme)
	additions := strings.Join(embedding[1:], "") + "{\n" + strings.Join(readme, "") + "}\n"
	var imports string
	for _, name := range []string{"errors", "fmt", "io/fs", "sync", "time"} {
		if used := path.Base(name) + "."; strings.Contains(additions, used) && !strings.Contains(embedding[0], used) {
			imports += "import " + strconv.Quote(name) + "\n"
		}
	}
	program := strings.Replace(strings.TrimSuffix(embedding[0], "}\n"), "import (", imports+"import (", 1) + additions + "}\n"
	file := filepath.Join(t.TempDir(), "main.go") // where it can import no internal package
	require.NoError(t, os.WriteFile(file, []byte(program), 0o666))

	var want string
	for _, line := range printsComment.FindAllStringSubmatch(program, -1) {
		want += line[2] + "\n"
	}
	require.Equal(t, want, output(t, root, nil, "go", "run", file))
}
