package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// asdevice PERSON FILE makes a key directory whose device key is the recovery key in a file.
func asDevice(ts *testscript.TestScript, _ bool, args []string) {
	home := identity.Home(ts.Getenv("OXY_HOME"))
	person, err := identity.ParseKeyID(args[0])
	ts.Check(err)
	key, err := identity.ParseRecoveryKey(ts.ReadFile(args[1]))
	ts.Check(err)
	file, err := key.Export("")
	ts.Check(err)
	ts.Check(home.InitDevice(person, identity.Profile{Name: "Owner"}))
	ts.Check(os.WriteFile(filepath.Join(home.PersonDir(), "device.key"), file, 0o600))
}

func TestProcessesRaceForARole(t *testing.T) {
	t.Parallel()
	home, dir, storage := t.TempDir(), t.TempDir(), t.TempDir()
	run := func(args ...string) []byte {
		out, err := oxy(home, dir, args...).Output()
		require.NoError(t, err, args)
		return out
	}
	run("init")
	run("vault", "init", storage)
	run("push")
	racers := make([]*exec.Cmd, 6)
	for i := range racers {
		clone := t.TempDir()
		run("clone", storage, clone)
		racers[i] = oxy(home, clone, "role", "register", "conductor", "--label", fmt.Sprint("racer-", i))
		racers[i].Stderr = new(strings.Builder)
	}
	for _, racer := range racers {
		require.NoError(t, racer.Start())
	}
	for _, racer := range racers {
		_ = racer.Wait() // the exit code is checked below
	}
	var role oxygen.RoleStatus
	require.NoError(t, json.Unmarshal(run("role", "who", "conductor", "--json"), &role))
	require.Len(t, role.Sessions, 1)
	for i, racer := range racers {
		if role.Holder.Label == fmt.Sprint("racer-", i) {
			require.Zero(t, racer.ProcessState.ExitCode())
			continue
		}
		require.Equal(t, 3, racer.ProcessState.ExitCode())
		require.Contains(t, fmt.Sprint(racer.Stderr), role.Holder.Label)
	}
	keys, err := os.ReadDir(filepath.Join(home, "oxy", "agents"))
	require.NoError(t, err)
	require.Len(t, keys, 1, "a loser's key is of no use")
}
