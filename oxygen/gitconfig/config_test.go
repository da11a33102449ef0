package gitconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// home is a home directory with a git repository in work/repo.
type home struct {
	*testing.T
	dir, repo string
}

func newHome(t *testing.T) home {
	t.Helper()
	testenv.Program(t, "git")
	dir := resolved(t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_DIR"} {
		t.Setenv(name, "")
		require.NoError(t, os.Unsetenv(name))
	}
	t.Setenv("HOME", dir)
	t.Setenv("GIT_CONFIG_SYSTEM", filepath.Join(dir, "system"))
	h := home{t, dir, filepath.Join(dir, "work", "repo")}
	h.mustGit(dir, "init", "-q", "-b", "topic/one", h.repo)
	return h
}

func (h home) git(dir string, args ...string) (string, error) {
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).Output()
	return string(out), err
}

func (h home) mustGit(dir string, args ...string) string {
	out, err := h.git(dir, args...)
	require.NoError(h, err)
	return out
}

func (h home) write(name, text string) {
	path := filepath.Join(h.dir, name)
	require.NoError(h, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(h, os.WriteFile(path, []byte(strings.ReplaceAll(text, "$HOME", h.dir)), 0o666))
}

// agree checks that the file is the one from which git takes its rule, and returns its name.
func (h home) agree(dir string) string {
	verdict, _ := h.git(dir, "check-ignore", "-v", "secret")
	want, _, _ := strings.Cut(verdict, ":")
	config, err := Read(dir, Options{LookupEnv: os.LookupEnv})
	require.NoError(h, err)
	got, err := config.ExcludesFile()
	require.NoError(h, err)
	if want == "" {
		require.Empty(h, got)
		return ""
	}
	require.Equal(h, resolved(from(dir, want)), resolved(got))
	return filepath.Base(got)
}

func (h home) writeIgnoreFiles() {
	for _, name := range []string{".config/git/ignore", "xdg/git/ignore", "a", "b", "work/repo/a"} {
		h.write(name, "secret\n")
	}
	h.write("sets-b", useB)
}

const (
	useA = "[core]\nexcludesFile = ~/a\n"
	useB = "[core]\nexcludesFile = ~/b\n"
)

func TestExcludesFileIsGits(t *testing.T) {
	type texts = map[string]string
	for name, c := range map[string]struct {
		files, env texts
		want       string
	}{
		"default":            {want: "ignore"},
		"XDG default":        {env: texts{"XDG_CONFIG_HOME": "$HOME/xdg"}, want: "ignore"},
		"system":             {files: texts{"system": useA}, want: "a"},
		"no system":          {texts{"system": useA}, texts{"GIT_CONFIG_NOSYSTEM": "1"}, "ignore"},
		"XDG over system":    {files: texts{"system": useA, ".config/git/config": useB}, want: "b"},
		"home over XDG":      {files: texts{".config/git/config": useA, ".gitconfig": useB}, want: "b"},
		"other global":       {texts{".gitconfig": useA}, texts{"GIT_CONFIG_GLOBAL": "$HOME/sets-b"}, "b"},
		"repository":         {files: texts{".gitconfig": useA, "work/repo/.git/config": useB}, want: "b"},
		"relative":           {files: texts{".gitconfig": "[core]excludesfile=a"}, want: "a"},
		"switched off":       {files: texts{".gitconfig": "[core]excludesfile="}},
		"include":            {files: texts{".gitconfig": useA + "[include]path=sets-b"}, want: "b"},
		"after an include":   {files: texts{".gitconfig": "[include]path=~/sets-b\n" + useA}, want: "a"},
		"missing include":    {files: texts{".gitconfig": useA + "[include]path=none"}, want: "a"},
		"include of include": {files: texts{".gitconfig": "[include]path=d/c", "d/c": "[include]path=../sets-b"}, want: "b"},
		"environment": {texts{".gitconfig": useA},
			texts{"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "Core.ExcludesFile", "GIT_CONFIG_VALUE_0": "~/b"}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.writeIgnoreFiles()
			for name, text := range c.files {
				h.write(name, text)
			}
			for name, value := range c.env {
				t.Setenv(name, strings.ReplaceAll(value, "$HOME", h.dir))
			}
			require.Equal(t, c.want, h.agree(h.repo))
		})
	}
}

func TestConditionsAreGits(t *testing.T) {
	h := newHome(t)
	h.writeIgnoreFiles()
	h.mustGit(h.repo, "remote", "add", "origin", "https://example.com/team/repo.git")
	for want, conditions := range map[string][]string{
		"b": {
			"gitdir:~/work/", "gitdir:$HOME/work/", "gitdir:./work/", "gitdir:repo/", "gitdir:repo/.git", "gitdir:~/w*/", "gitdir:/",
			"gitdir:$HOME/work/repo/.git", "gitdir/i:~/WORK/", "onbranch:topic/", "onbranch:topic/o*",
			"hasconfig:remote.*.url:https://example.com/**",
		},
		"a": {
			"gitdir:~/other/", "gitdir:~/work", "gitdir:~/WORK/", "gitdir:repo/.git/", "gitdir:~/{work,play}/", "onbranch:topic",
			"onbranch:topic/one/", "hasconfig:remote.*.url:https://example.com/*", "unheard:of",
		},
	} {
		for _, condition := range conditions {
			h.write(".gitconfig", useA+`[includeIf "`+condition+`"]path=sets-b`)
			require.Equal(t, want, h.agree(h.repo), condition)
		}
	}
}

func TestLinkedWorktree(t *testing.T) {
	h := newHome(t)
	h.writeIgnoreFiles()
	linked := filepath.Join(h.dir, "linked")
	h.mustGit(h.repo, "-c", "user.name=Owner", "-c", "user.email=owner@example.com", "commit", "--allow-empty", "-m", "First")
	h.mustGit(h.repo, "worktree", "add", linked)
	h.mustGit(h.repo, "config", "core.excludesFile", "~/a")
	require.Equal(t, "a", h.agree(linked))
	h.mustGit(h.repo, "config", "extensions.worktreeConfig", "true")
	h.mustGit(linked, "config", "--worktree", "core.excludesFile", "~/b")
	require.Equal(t, "b", h.agree(linked))
	require.Equal(t, "a", h.agree(h.repo))
}

func TestSyntaxIsGits(t *testing.T) {
	h := newHome(t)
	for _, text := range []string{
		"", "\ufeff[a]\r\n\tk = v\r\n", "[A]K=V", "[a] k = two words ; note\n# k = no\n", `[a]k=" #kept; " x  `, `[a]k=x ""`,
		"[a]k=one\\\n  two", "[a]k=one \\\n", "[a]k=x\\", `[a]k=\t\n\b\\\"`, `[a "Sub \"q\" \x"]k=v`, "[a.Sub]k=v", "[a]k=\n[b]k-2=1",
		"[a]k=v # \\\nj=w", "[a]k=é\xff",
		"[a", "[]", "[a b]", `[a "b" ]`, "[a \"b\n\"]", `[a]k="open`, `[a]k=\q`, "[a]\n\n1k=v", "[a]k v", "[a]k_=v",
	} {
		h.write("file", text)
		want, err := h.git(h.dir, "config", "-f", "file", "--list", "-z")
		settings, badLine := parse(text)
		if require.Equal(t, err != nil, badLine > 0, "%q", text); err == nil {
			var got strings.Builder
			for _, s := range settings {
				got.WriteString(s.key + "\n" + s.value + "\x00")
			}
			require.Equal(t, want, got.String(), "%q", text)
		}
	}
}

func TestMistakesNameTheFile(t *testing.T) {
	h := newHome(t)
	for text, want := range map[string]string{
		"[core]\n\n!":              ".gitconfig:3",
		"[include]path=.gitconfig": ".gitconfig: the includes run in a circle",
		"[include]path=~nobody-/x": `"~nobody-/x" is not known`,
	} {
		h.write(".gitconfig", text)
		_, err := Read(h.repo, Options{LookupEnv: os.LookupEnv})
		require.ErrorContains(t, err, want)
	}
}
