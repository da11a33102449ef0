package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// event NAME DIR [FIELDS] writes the file $WORK/event, as a coding tool in DIR would.
func writeEvent(ts *testscript.TestScript, _ bool, args []string) {
	fields := strings.Join(append([]string{fmt.Sprintf(`"hook_event_name":%q,"cwd":%q,"unknown":{"name":[1]}`, args[0], ts.MkAbs(args[1]))}, args[2:]...), ",")
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), "event"), []byte("{"+fields+"}"), 0o666))
}

type hooked struct {
	t         *testing.T
	home, dir string
}

func newHooked(t *testing.T) hooked {
	t.Helper()
	h := hooked{t, t.TempDir(), t.TempDir()}
	h.output(oxy(h.home, h.dir, "init"))
	h.output(oxy(h.home, h.dir, "hook", "install", "claude"))
	return h
}

func (h hooked) output(cmd *exec.Cmd) string {
	out, err := cmd.CombinedOutput()
	assert.NoError(h.t, err, string(out))
	return strings.TrimSpace(string(out))
}

// send leaves standard input open, as some tools do.
func (h hooked) send(cmd *exec.Cmd, name, cwd, fields string) string {
	reader, writer, err := os.Pipe()
	assert.NoError(h.t, err)
	defer reader.Close()
	defer writer.Close()
	fmt.Fprintf(writer, `{"hook_event_name":%q,"cwd":%q,%s}`, name, cwd, fields)
	cmd.Stdin = reader
	return h.output(cmd)
}

func (h hooked) run() *exec.Cmd { return oxy(h.home, h.dir, "hook", "run") }

func TestParallelHooksAllSucceed(t *testing.T) {
	h := newHooked(t)
	var hooks sync.WaitGroup
	dirs := make([]string, 8)
	for i := range dirs {
		hooks.Go(func() {
			dirs[i] = h.send(h.run(), "WorktreeCreate", h.dir, `"name":"shared"`)
			for _, dir := range []string{h.dir, dirs[i]} {
				assert.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("file", i)), fmt.Appendln(nil, i), 0o666))
				h.send(h.run(), "PostToolUse", dir, fmt.Sprintf(`"tool_name":"Write","tool_input":{"file_path":"file%d"}`, i))
			}
		})
	}
	hooks.Wait()
	for _, dir := range dirs {
		require.Equal(t, dirs[0], dir)
	}
	for _, dir := range []string{h.dir, dirs[0]} {
		require.Contains(t, h.output(oxy(h.home, dir, "status", "--json")), `"files":[]`)
	}
	for range 4 {
		hooks.Go(func() { h.send(h.run(), "WorktreeRemove", h.dir, fmt.Sprintf(`"worktree_path":%q`, dirs[0])) })
	}
	hooks.Wait()
	require.NoDirExists(t, dirs[0])
}

func TestTheInstalledCommandNeedsNothingOfTheEnvironment(t *testing.T) {
	testenv.Program(t, "sh")
	h := hooked{t, filepath.Join(t.TempDir(), "the owner's $HOME"), t.TempDir()}
	own, err := exec.LookPath("oxy")
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "it's `a` $(place); &", "oxy")
	require.NoError(t, os.Mkdir(filepath.Dir(program), 0o777))
	h.output(exec.Command("cp", own, program))
	h.output(oxy(h.home, h.dir, "init"))
	install := oxy(h.home, h.dir, "hook", "install", "claude")
	install.Path = program
	h.output(install)

	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	data, err := os.ReadFile(filepath.Join(h.dir, ".claude", "settings.local.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &settings))
	command := settings.Hooks["WorktreeCreate"][0].Hooks[0].Command
	require.Contains(t, command, "$(place)")
	shell := exec.Command("sh", "-c", command)
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	require.DirExists(t, h.send(shell, "WorktreeCreate", h.dir, `"name":"quoted"`))

	h.output(oxy(h.home, h.dir, "hook", "uninstall", "claude"))
	require.NoDirExists(t, filepath.Join(h.dir, ".claude"))
}
