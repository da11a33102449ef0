package vault_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

const (
	appenderVariable = "VAULT_TEST_APPENDER"
	appendsEach      = 4
)

func TestMain(m *testing.M) {
	if address := os.Getenv(appenderVariable); address != "" {
		if err := appendMany(address, identity.Home(os.Args[1]), os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testenv.Seeded(m)
}

func appendMany(text string, home identity.Home, name string) error {
	ctx := context.Background()
	address, err := vault.ParseAddress(text)
	if err != nil {
		return err
	}
	v, err := vault.Open(ctx, vault.Dir(address.Location), address, vault.Options{Device: key(laptop("owner")), Home: home})
	for i := 0; i < appendsEach && err == nil; i++ {
		_, err = v.Publish(ctx, nil, func() (*vault.Draft, error) {
			return &vault.Draft{Kind: vault.KindPush, Data: fmt.Append(nil, name, "/", i)}, nil
		})
	}
	return err
}

func TestManyProcessesAppendAtOnce(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	m := newTeamIn(t, vault.Dir(dir))
	m.address.Location = dir
	var want []string
	var processes []*exec.Cmd
	for p := range 50 {
		process := exec.CommandContext(t.Context(), os.Args[0], home, fmt.Sprint(p))
		process.Env, process.Stderr = append(os.Environ(), appenderVariable+"="+m.address.String()), os.Stderr
		require.NoError(t, process.Start())
		processes = append(processes, process)
		for i := range appendsEach {
			want = append(want, fmt.Sprint(p, "/", i))
		}
	}
	for _, process := range processes {
		require.NoError(t, process.Wait())
	}
	require.ElementsMatch(t, want, m.history(laptop("owner")))
	left, err := os.ReadDir(filepath.Join(dir, "tmp"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestStores(t *testing.T) {
	t.Run("directory", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T, _ storetest.Founder) vault.Store {
			t.Helper()
			return vault.Dir(filepath.Join(t.TempDir(), "new", "vault"))
		})
	})
	t.Run("directory without hard links", func(t *testing.T) {
		drive := testenv.ExFAT(t)
		storetest.Run(t, func(_ *testing.T, founder storetest.Founder) vault.Store {
			return vault.Dir(filepath.Join(drive, founder.Repo.String()))
		})
	})
	t.Run("memory", func(t *testing.T) {
		storetest.Run(t, func(*testing.T, storetest.Founder) vault.Store { return new(storetest.Memory) })
	})
}

func TestADirectoryNoticesAGap(t *testing.T) {
	dir := t.TempDir()
	m := newTeamIn(t, vault.Dir(dir))
	early := m.open(laptop("owner"))
	m.say(m.owner, "2")
	m.say(m.owner, "3")
	require.NoError(t, os.Remove(filepath.Join(dir, "events", "0", "2")))
	require.ErrorIs(t, early.Replay(t.Context(), nil), vault.ErrTampered)
	require.ErrorIs(t, vault.Dir(dir).Append(t.Context(), 2, []byte("filler")), vault.ErrTampered)
}

func TestAMissingDirectoryIsNotTampering(t *testing.T) {
	m := newTeam(t)
	_, err := m.on(vault.Dir(filepath.Join(t.TempDir(), "unmounted"))).tryOpen(laptop("owner"), m.owner.Pin())
	require.ErrorIs(t, err, vault.ErrNoVault)
	require.NotErrorIs(t, err, vault.ErrTampered)
}

func TestEventsGoOnInTheNextShard(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "events", "0"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "events", "0", "999"), []byte("a"), 0o600))
	require.NoError(t, vault.Dir(dir).Append(t.Context(), 1000, []byte("b")))
	require.FileExists(t, filepath.Join(dir, "events", "1", "1000"))
	events, err := vault.Dir(dir).Events(t.Context(), 999, 5)
	require.NoError(t, err)
	require.Equal(t, [][]byte{[]byte("a"), []byte("b")}, events)
}
