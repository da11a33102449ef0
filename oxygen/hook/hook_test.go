package hook

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

func withSettings(t *testing.T, text string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, ".claude"), 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, Claude.Settings()), []byte(text), 0o666))
	return dir
}

func TestUninstallGivesBackTheSameBytes(t *testing.T) {
	for _, text := range []string{
		"", " \r\n", "\ufeff", "{}", `{"hooks":{}}`, `{"hooks":{"Stop":[]},"z":1e999}`,
		"\ufeff{\r\n\t\"b\": \"a,b:\\\"\",\r\n\t\"a\": [ ]\r\n}\r\n",
		`{"hooks":{"Stop":1},"hook\u0073":{"Other":7}}`,
		`{"hooks":{"Stop":[3,{"hooks":[{"command":"oxy hook run"},{"command":"true && oxy hook run --tool claude"},null]}]}}`,
	} {
		dir := withSettings(t, text)
		load := func() *settings {
			s, err := loadSettings(dir, Claude)
			require.NoError(t, err, text)
			return s
		}
		before := load().found
		for _, program := range []string{"/old/oxy", "/new/it's/oxy"} {
			s := load()
			s.install(InstallOptions{Program: program}.command(Claude))
			require.NoError(t, s.save())
			require.Len(t, load().places(), len(Claude.subscriptions()), text)
		}
		s := load()
		require.NotContains(t, s.text, "/old/")
		if strings.Contains(text, "}\r\n") {
			require.Equal(t, strings.Count(s.text, "\n"), strings.Count(s.text, "\r\n"))
			require.Contains(t, s.text, "\r\n\t\t\"Stop\": [\r\n\t\t\t{")
		}
		_, err := s.takeOut(before)
		require.NoError(t, err)
		require.Equal(t, text, string(load().stored))
	}
}

func TestBadSettingsAreRefusedByTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\r\n  // note\r\n}":         "line 2, column 3: not valid JSON",
		`{"é": 1`:                     "line 1, column 7: not valid JSON",
		"{} {}":                       "line 1, column 4: not valid JSON",
		"\xff\xfe{\x00}\x00":          "not UTF-8",
		"[]":                          "line 1, column 1: the settings must be an object",
		`{"hooks": null}`:             `line 1, column 11: "hooks" must be an object`,
		"{\"hooks\":\n{\"Stop\":{}}}": `line 2, column 9: "Stop" must be a list`,
	} {
		_, err := loadSettings(withSettings(t, text), Claude)
		require.ErrorContains(t, err, want)
	}
}

func TestEveryWorktreeGetsASafeNameOfItsOwn(t *testing.T) {
	names := rapid.OneOf(rapid.StringN(1, 80, -1), rapid.StringMatching(`[aA./_ -]{1,3}`), rapid.SampledFrom([]string{"default", "con", "nul.txt", "x.lock", strings.Repeat("x", 65)}))
	rapid.Check(t, func(t *rapid.T) {
		workspaces := []oxygen.WorkspaceInfo{{Name: "default", Dir: "/"}}
		given := map[string]string{}
		for _, worktree := range rapid.SliceOf(names).Draw(t, "worktrees") {
			name, running := sessionName(worktree, workspaces)
			require.NoError(t, identity.CheckAgentName(name))
			if earlier, seen := given[worktree]; seen {
				require.True(t, running)
				require.Equal(t, earlier, name)
				continue
			}
			for _, w := range workspaces {
				require.False(t, strings.EqualFold(w.Name, name), name)
			}
			given[worktree], workspaces = name, append(workspaces, oxygen.WorkspaceInfo{Name: name, Dir: name, Agent: true})
		}
	})
}

func TestAMessageIsOneLine(t *testing.T) {
	var e event
	require.NoError(t, json.Unmarshal([]byte(`{"hook_event_name":"PostToolUse","tool_name":"a\nb"}`), &e))
	files := []oxygen.FileStatus{{Path: "x\n\nSigned-off-by: y", Status: oxygen.FileAdded}, {Path: "é", Status: oxygen.FileAdded}, {Path: "\xff", Status: oxygen.FileModified}, {}}
	require.Equal(t, `Add "x\n\nSigned-off-by: y", é, edit "\xff" and 1 more ("a\nb")`, e.describe(files))
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestAnEndlessEventIsRefused(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(`{"tool_response":"`), endless{}))
	require.ErrorContains(t, err, "larger than 128 MiB")
}
