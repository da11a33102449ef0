package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

var makeFixtures = flag.Bool("make-fixtures", false, "make the archives and answers in "+frozenDir+", if they are not there")

const (
	frozenDir   = "testdata/format1"
	answersFile = frozenDir + "/answers.txt"
	// The fixtures are made in this place and at this time, which say nothing of a machine.
	birthplace = "/tmp/oxy-format-1"
	birthday   = "2025-01-01T12:00:00Z"
	soonAfter  = "2025-01-01T13:00:00Z"
)

// mainInTest is main. For the fixtures, it also shifts the repository's clock, and finds remotes where they were unpacked.
func mainInTest() {
	shift, err := time.ParseDuration(os.Getenv("TEST_CLOCK_SHIFT"))
	if err != nil {
		main()
	}
	os.Exit(cli.MainWith(os.Args[1:], func(options *oxygen.Options) {
		options.Now = func() time.Time { return time.Now().Add(shift) }
		options.OpenStore = func(_ context.Context, address vault.Address) (vault.Store, error) {
			if rest, found := strings.CutPrefix(address.Location, birthplace); found {
				return vault.Dir(filepath.Join(os.Getenv("WORK"), rest)), nil
			}
			return nil, nil
		}
	}))
}

// TestFormat1 holds this version to what the first one stored.
func TestFormat1(t *testing.T) {
	answers := &txtar.Archive{}
	if *makeFixtures {
		for name := range archives {
			require.NoFileExists(t, archivePath(name), "a fixture is never overwritten")
		}
		require.NoFileExists(t, answersFile, "a fixture is never overwritten")
		require.NoError(t, os.Mkdir(birthplace, 0o700))
		t.Cleanup(func() {
			for name := range archives {
				if t.Failed() {
					_ = os.Remove(archivePath(name))
				}
			}
			require.NoError(t, os.RemoveAll(birthplace))
		})
		require.True(t, runFrozen(t, "make", birthday, nil))
		packFixtures(t)
		require.NoError(t, os.RemoveAll(birthplace)) // so that no answer can rest on it
		require.True(t, runFrozen(t, "ask", soonAfter, func(_ *testscript.TestScript, question, answer string) {
			answers.Files = append(answers.Files, txtar.File{Name: question, Data: []byte(answer)})
		}))
		require.NoError(t, os.WriteFile(answersFile, txtar.Format(answers), 0o666))
		return
	}
	answers, err := txtar.ParseFile(answersFile)
	require.NoError(t, err)
	runFrozen(t, "ask", soonAfter, func(ts *testscript.TestScript, question, answer string) {
		for _, f := range answers.Files {
			if f.Name == question {
				ts.Check(sameAnswer(string(f.Data), answer))
				return
			}
		}
		ts.Fatalf("no answer to %q was recorded", question)
	})
	runFrozen(t, "work", time.Now().Format(time.RFC3339), nil)
	runFrozen(t, "work", "2125-01-01T12:00:00Z", nil)
	runFrozen(t, "versions", soonAfter, nil)
}

// runFrozen runs a script to its end, from a date on. All but make begin with the fixtures in $WORK.
func runFrozen(t *testing.T, script, date string, answered func(ts *testscript.TestScript, question, answer string)) bool {
	t.Helper()
	start, err := time.Parse(time.RFC3339, date)
	require.NoError(t, err)
	commands := scriptCommands()
	maps.Copy(commands, map[string]func(*testscript.TestScript, bool, []string){
		"answer": func(ts *testscript.TestScript, _ bool, args []string) {
			answered(ts, strings.Join(args, " "), ask(ts, args))
		},
		"large": writeLarge, "load": loadVariable, "movehub": moveHub, "relocate": relocate,
		"stamp": stamp, "scramble": scramble, "remember": remember, "unchanged": unchanged,
	})
	return t.Run(fmt.Sprint(script, "-", start.Year()), func(t *testing.T) {
		testscript.Run(t, testscript.Params{Files: []string{frozenDir + "/" + script + ".txtar"}, Cmds: commands, Setup: func(env *testscript.Env) error {
			if err := setUp(env); err != nil {
				return err
			}
			env.Vars = append(env.Vars, "TEST_CLOCK_SHIFT="+time.Until(start).String(), "BIRTHPLACE="+birthplace, "TZ=UTC",
				"GIT_AUTHOR_NAME=Owner", "GIT_AUTHOR_EMAIL=owner@example.com", "GIT_COMMITTER_NAME=Owner", "GIT_COMMITTER_EMAIL=owner@example.com",
				"GIT_AUTHOR_DATE="+birthday, "GIT_COMMITTER_DATE="+birthday)
			if script == "make" {
				return nil
			}
			return unpackFixtures(env.WorkDir)
		}})
	})
}

// answer ARG... runs oxy, whose output must be what the first version printed.
func ask(ts *testscript.TestScript, args []string) string {
	ts.Check(ts.Exec("oxy", args...))
	out := ts.ReadFile("stdout")
	if !utf8.ValidString(out) || strings.Contains(out, "\x00") {
		return fmt.Sprintf("SHA-256 %x\n", sha256.Sum256([]byte(out)))
	}
	return strings.ReplaceAll(out, ts.Getenv("WORK"), "$WORK")
}

func sameAnswer(recorded, given string) error {
	var then, now any
	if json.Unmarshal([]byte(recorded), &then) != nil || json.Unmarshal([]byte(given), &now) != nil {
		then, now = recorded, given
	}
	return includes("the answer", then, now)
}

// includes allows for new fields, and for other words in explanations.
func includes(where string, then, now any) error {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if err := includes(where+"."+name, value, fields[name]); err != nil && name != "reason" {
				return err
			}
		}
		return nil
	case []any:
		if list, ok := now.([]any); ok && len(list) == len(then) {
			for i := range then {
				if err := includes(fmt.Sprintf("%s[%d]", where, i), then[i], list[i]); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if then == now {
			return nil
		}
	}
	return fmt.Errorf("%s was %v, and is %v", where, then, now)
}

// large FILE writes content that is stored in chunks, and takes almost no room.
func writeLarge(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat("\x00 a large file\n", 600_000)), 0o666))
}

// load NAME FILE sets a variable to a file's text.
func loadVariable(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
}

// movehub OLD NEW has the key directory's pins and session for one URL count for another.
func moveHub(ts *testscript.TestScript, _ bool, args []string) {
	dir := func(url string) string {
		return filepath.Join(ts.Getenv("OXY_HOME"), "hubs", identity.ID(codec.Sum("oxy/hub/origin/v1", []byte(url))).String()[:32])
	}
	if args[0] != args[1] {
		ts.Check(os.Rename(dir(args[0]), dir(args[1])))
	}
	ts.Setenv("HUB_PINS", dir(args[1]))
}

// relocate REPO NAME has a workspace outside .oxy, and its record, name the places where the fixtures were unpacked.
func relocate(ts *testscript.TestScript, _ bool, args []string) {
	work, err := filepath.EvalSymlinks(ts.Getenv("WORK"))
	ts.Check(err)
	moved := strings.NewReplacer(birthplace, work).Replace
	marker := filepath.Join(work, args[1], ".oxy")
	ts.Check(os.WriteFile(marker, []byte(moved(ts.ReadFile(marker))), 0o666))
	editRecord(ts, args[0], "workspaces", args[1], func(fields map[int]cbor.RawMessage) {
		for key, field := range fields {
			if text := ""; codec.Decode(field, &text) == nil && moved(text) != text {
				fields[key] = codec.Encode(new(moved(text)))
			}
		}
	})
}
