package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/oxygen-vcs/oxy/internal/testserver"
)

// buildHub puts oxy-hub beside oxy. Linked into this test, it would slow every other script.
var buildHub = sync.OnceValue(func() error {
	oxy, err := exec.LookPath("oxy")
	if err != nil {
		return err
	}
	if out, err := exec.Command("go", "build", "-o", filepath.Dir(oxy), "../oxy-hub").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

type services map[string]func() error

type servicesKey struct{}

// hub start NAME [serve|witness] [FLAG...] runs a server on a free port, with its
// data in $WORK/NAME and its log in $WORK/NAME.log. $NAME is then its URL, and
// $NAME_FIELD each other field that it prints. It also sets $OXY_PASSWORD.
// hub stop NAME ends it, and it starts again on the same port. hub build only builds oxy-hub.
func runHub(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(buildHub())
	if args[0] == "build" {
		return
	}
	running, name := ts.Value(servicesKey{}).(services), args[1]
	if args[0] == "stop" {
		ts.Check(running[name]())
		return
	}
	rest, path := args[2:], filepath.Join(ts.Getenv("WORK"), name)
	if len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		rest = slices.Insert(rest, 0, "serve")
	}
	_, address, started := strings.Cut(ts.Getenv(name), "://")
	if !started {
		address = "127.0.0.1:0"
	}
	server := oxy(ts.Getenv("HOME"), ts.MkAbs("."), slices.Concat([]string{"--json", "hub", rest[0], "--listen", address, "--data", path}, rest[1:])...)
	log, err := os.Create(path + ".log")
	ts.Check(err)
	defer log.Close()
	out, err := server.StdoutPipe()
	ts.Check(err)
	server.Stderr = log
	testserver.EndWithParent(server, os.Kill)
	ts.Check(server.Start())
	running[name] = sync.OnceValue(func() error {
		if runtime.GOOS == "windows" {
			return server.Process.Kill()
		}
		return errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait())
	})
	stop := running[name]
	ts.Defer(func() {
		if err := stop(); err != nil {
			ts.Value(testKey{}).(testing.TB).Errorf("%s did not stop cleanly: %v", name, err)
		}
	})
	var line json.RawMessage
	var fields map[string]string
	if ts.Check(json.NewDecoder(out).Decode(&line)); json.Unmarshal(line, &fields) != nil {
		ts.Fatalf("%s did not start: %s", name, line)
	}
	for field, value := range fields {
		ts.Setenv(strings.TrimSuffix(name+"_"+strings.ToUpper(field), "_URL"), value)
	}
	ts.Setenv("OXY_PASSWORD", "a long password")
}

// copytree FROM TO replaces a directory with a copy of another.
func copyTree(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.RemoveAll(ts.MkAbs(args[1])))
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}
