package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/vault/role/qr"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"oxy":            mainInTest,
		"oxy-qr":         func() { os.Exit(cli.MainQR(os.Args[1:], qr.Encode, qr.Decode)) },
		"git-remote-oxy": func() { os.Exit(cli.MainGitRemote(os.Args[1:])) },
	})
}

// TestScripts runs the transcripts in testdata. Each starts in $WORK, keeps its
// keys in $WORK/home, and ends with `oxy fsck` in every repository that it leaves.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: setUp, Cmds: scriptCommands()})
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"exits": exits, "json": checkJSON, "capture": capture, "needs": needs, "unquoted": unquoted,
		"as": actAs, "asdevice": asDevice, "joins": joins, "expand": expand, "event": writeEvent,
		"hub": runHub, "copytree": copyTree,
	}
}

func environment(home string) []string {
	return []string{
		"HOME=" + home, "OXY_HOME=" + filepath.Join(home, "oxy"), "OXY_NAME=Owner", "GIT_CONFIG_NOSYSTEM=1",
		"GORACE=atexit_sleep_ms=0",
	}
}

type testKey struct{}

func setUp(env *testscript.Env) error {
	env.Vars = append(env.Vars, environment(filepath.Join(env.WorkDir, "home"))...)
	t := env.T().(testing.TB)
	env.Values[testKey{}], env.Values[servicesKey{}] = t, services{}
	env.Defer(func() {
		err := filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && entry.Name() == ".oxy" {
				if out, err := exec.Command("oxy", "-C", filepath.Dir(path), "fsck").CombinedOutput(); err != nil {
					t.Errorf("oxy fsck of %s: %v\n%s", path, err, out)
				}
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	return nil
}

// exits CODE COMMAND... runs a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit code %s, got: %v", args[0], err)
	}
}

// json FIELD... checks that standard output is one JSON value with no null
// list, and that it, or each of its elements, has the fields.
func checkJSON(ts *testscript.TestScript, _ bool, fields []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	checkNulls(ts, "", value)
	objects, isList := value.([]any)
	if !isList {
		objects = []any{value}
	}
	for _, field := range fields {
		lacks := func(object any) bool { _, found := object.(map[string]any)[field]; return !found }
		if len(objects) == 0 || slices.ContainsFunc(objects, lacks) {
			ts.Fatalf("no field %q", field)
		}
	}
}

func checkNulls(ts *testscript.TestScript, field string, value any) {
	optional := []string{"agent", "session", "change", "fold", "move", "git_commit", "lines", "since", "expires", "removed", "revoked", "new_keys", "waiting", "rule", "source", "seal", "holder", "runner", "intent", "registered"}
	switch value := value.(type) {
	case nil:
		if !slices.Contains(optional, field) {
			ts.Fatalf("%q is null", field)
		}
	case []any:
		for _, element := range value {
			checkNulls(ts, field, element)
		}
	case map[string]any:
		for name, member := range value {
			checkNulls(ts, name, member)
		}
	}
}

// capture NAME PATTERN sets a variable to the pattern's group in standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// unquoted NAME TEXT sets a variable to text that has Go's escapes.
func unquoted(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Setenv(args[0], text)
}

// needs PROGRAM... names the outside programs that a script runs, or landlock.
func needs(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if program == "landlock" {
			needLandlock(ts.Value(testKey{}).(testing.TB))
			continue
		}
		testenv.Program(ts.Value(testKey{}).(testing.TB), program)
	}
}

func needLandlock(tb testing.TB) {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("only Linux confines commands")
	}
	if err := sandbox.Available(); err != nil {
		testenv.Missing(tb, err.Error())
	}
}

// oxy returns a command that runs in dir, with its keys in home.
func oxy(home, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("oxy", args...)
	cmd.Dir, cmd.Env = dir, append(environment(home), "PATH="+os.Getenv("PATH"), "GOCOVERDIR="+os.Getenv("GOCOVERDIR"))
	return cmd
}
