package identity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

func answers(passphrases ...string) PassphraseFunc {
	return func() (string, error) {
		if len(passphrases) == 0 {
			return "", errors.New("asked too often")
		}
		next := passphrases[0]
		passphrases = passphrases[1:]
		return next, nil
	}
}

func TestConcurrentInitAgreesOnKeys(t *testing.T) {
	home := Home(filepath.Join(t.TempDir(), "config", "oxy"))
	seen := make([][2]KeyID, 50)
	var group sync.WaitGroup
	for i := range seen {
		group.Go(func() {
			err := home.Init(Profile{Name: "Owner"}, nil)
			owner, ownerErr := home.Owner(nil)
			device, deviceErr := home.Device()
			if assert.NoError(t, errors.Join(err, ownerErr, deviceErr)) {
				seen[i] = [2]KeyID{owner.Public().ID(), device.Public().ID()}
			}
		})
	}
	group.Wait()
	for _, keys := range seen {
		assert.Equal(t, seen[0], keys)
	}
	entries, err := os.ReadDir(string(home))
	require.NoError(t, err)
	assert.Len(t, entries, 1, "the losers leave nothing behind")

	require.NoError(t, home.Init(Profile{}, answers()))
	profile, err := home.Profile()
	require.NoError(t, err)
	assert.Equal(t, "Owner", profile.Name)
}

func TestInitKeepsWhatItFinds(t *testing.T) {
	home := Home(t.TempDir())
	require.NoError(t, os.Mkdir(home.PersonDir(), privateDir))
	require.NoError(t, home.Init(Profile{Name: "Owner"}, nil), "an empty directory is no obstacle")
	before, err := home.Owner(nil)
	require.NoError(t, err)

	require.NoError(t, os.Remove(filepath.Join(home.PersonDir(), profileFile)))
	assert.ErrorIs(t, home.Init(Profile{Name: "Owner"}, nil), ErrNoKey)
	after, err := home.Owner(nil)
	require.NoError(t, err)
	assert.Equal(t, before.Public().ID(), after.Public().ID())

	assert.ErrorIs(t, Home("").Init(Profile{Name: "Owner"}, nil), ErrNoHome)
	var bad *NameError
	assert.ErrorAs(t, Home(t.TempDir()).Init(Profile{Name: "two\nlines"}, nil), &bad)
}

func TestLockedOwnerKey(t *testing.T) {
	home := Home(t.TempDir())
	require.NoError(t, home.Init(Profile{Name: "Owner"}, answers("right")))
	silent, err := home.Owner(nil)
	require.NoError(t, err)
	assert.True(t, silent.Protected())
	assert.ErrorIs(t, silent.Unlock(), ErrNoPassphrase)

	owner, err := home.Owner(answers("wrong", "right"))
	require.NoError(t, err)
	assert.ErrorIs(t, owner.Unlock(), ErrWrongPassphrase)
	for range 2 {
		envelope, _, err := Sign(owner, testDomain, nil)
		require.NoError(t, err)
		assert.NoError(t, envelope.Verify(testDomain, silent.Public()))
	}
}

func TestDamagedKeyFile(t *testing.T) {
	seed := key("owner").seed()
	file := keyFile{Version: 1, Public: key("reviewer").Public().Bytes(), Secret: seed[:]}
	stored, err := ParseKeyFile(codec.Encode(file.summed()), nil)
	require.NoError(t, err)
	assert.ErrorIs(t, stored.Unlock(), ErrMalformed)

	for _, lock := range []keyLock{
		{Passes: 0, MemoryKiB: 8, Lanes: 1},
		{Passes: 1, MemoryKiB: 8, Lanes: 0},
		{Passes: maxLockPasses + 1, MemoryKiB: 8, Lanes: 1},
		{Passes: 1, MemoryKiB: maxLockMemoryKiB + 1, Lanes: 1},
	} {
		file.Lock = &lock
		_, err := ParseKeyFile(codec.Encode(file.summed()), nil)
		assert.ErrorIs(t, err, ErrMalformed)
	}
}

func TestAgentKeys(t *testing.T) {
	home := Home(filepath.Join(t.TempDir(), "oxy"))
	require.NoError(t, home.Init(Profile{Name: "Owner"}, nil))
	for range 2 {
		require.NoError(t, home.SaveAgent(key("coder")))
	}
	stored, err := home.Agent(id("coder"))
	require.NoError(t, err)
	assert.NoError(t, stored.Unlock())

	require.NoError(t, filepath.Walk(string(home), func(path string, info fs.FileInfo, err error) error {
		if err == nil && runtime.GOOS != "windows" {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
		return err
	}))

	require.NoError(t, os.Rename(home.AgentDir(id("coder")), home.AgentDir(id("tester"))))
	_, err = home.Agent(id("tester"))
	assert.ErrorIs(t, err, ErrMalformed)
	for range 2 {
		require.NoError(t, home.RemoveAgent(id("tester")))
	}
	_, err = home.Agent(id("tester"))
	assert.ErrorIs(t, err, ErrNoKey)
}
