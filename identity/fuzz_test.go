package identity

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// FuzzSignedRecord signs any body with a key that the directory knows. What is refused must change nothing.
func FuzzSignedRecord(f *testing.F) {
	m := newMachine(f)
	m.delegate("owner", start, agent("coder", start+hour))
	m.person("teammate")
	known, later := m.records, m.clone()
	later.delegate("owner", start+1, agent("second", start+hour))
	later.remove("coder", start+2)
	later.load(later.Revoke(key("owner"), id("coder"), start))
	later.rotate("next", start+3)
	signers := []string{"owner", "coder", "second", "next", "teammate"}
	for _, data := range later.records {
		envelope, err := ParseSigned(data)
		require.NoError(f, err)
		for i, name := range signers {
			if id(name) == envelope.Signer {
				f.Add(uint8(i), envelope.Body)
			}
		}
	}
	f.Fuzz(func(t *testing.T, signer uint8, body []byte) {
		var h header
		if codec.Decode(body, &h) != nil || h.Type.domain() == "" {
			return
		}
		d := emptyMachine(t)
		require.NoError(t, d.Add(known...))
		name := signers[int(signer)%len(signers)]
		data, before := d.signed(name, h, body), d.heads()
		if d.Add(data) != nil || name == "teammate" {
			require.Equal(t, before, d.heads())
		}
		if name != "owner" && name != "next" {
			require.False(t, d.live("second", start+1), "only an owner key delegates")
		}
		d.status("coder", start, start)
	})
}

// eachDamage visits data with each byte altered, and cut short. It passes over most of a long run.
func eachDamage(data []byte, visit func([]byte)) {
	for at := range data {
		if at < 100 || at > len(data)-150 || at%41 == 0 {
			visit(data[:at])
			flipped := bytes.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			visit(flipped)
		}
	}
}

func TestADamagedKeyDirectoryNeverGivesOtherKeysOrNames(t *testing.T) {
	home, profile := Home(t.TempDir()), Profile{Name: "Owner", Email: "owner@example.com"}
	require.NoError(t, home.InitAs(id("owner"), profile, nil))
	path := filepath.Join(home.PersonDir(), profileFile)
	intact, err := os.ReadFile(path)
	require.NoError(t, err)
	eachDamage(intact, func(data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0))
		_, err := home.Profile()
		require.ErrorContains(t, err, path)
	})

	intact, err = key("owner").Export("")
	require.NoError(t, err)
	eachDamage(intact, func(data []byte) {
		_, err := ParseKeyFile(data, nil)
		require.Error(t, err)
	})
}

// sealedBackup has a lock that is quick to open.
func sealedBackup(tb testing.TB, body []byte) []byte {
	tb.Helper()
	file := backupFile{Version: 1, Lock: keyLock{Passes: 1, MemoryKiB: 8, Lanes: 1}}
	aead, err := file.Lock.cipher("passphrase")
	require.NoError(tb, err)
	file.Sealed = aead.Seal(nil, nil, body, file.header())
	return codec.Encode(&file)
}

func backupOfKeys(tb testing.TB) []byte {
	tb.Helper()
	file, err := key("owner").Export("")
	require.NoError(tb, err)
	return codec.Encode(&backupBody{Profile: profileWire{Version: 1, Profile: Profile{Name: "Owner"}}, Device: file, Owners: [][]byte{file}})
}

func TestADamagedBackupDoesNotOpen(t *testing.T) {
	intact := sealedBackup(t, backupOfKeys(t))
	_, err := OpenBackup(intact, "passphrase")
	require.NoError(t, err)
	eachDamage(intact, func(data []byte) {
		_, err := OpenBackup(data, "passphrase")
		require.Error(t, err)
	})
}

func FuzzSealedBackup(f *testing.F) {
	f.Add(backupOfKeys(f))
	f.Fuzz(func(t *testing.T, body []byte) {
		if backup, err := OpenBackup(sealedBackup(t, body), "passphrase"); err == nil {
			for name := range backup.files() {
				require.True(t, filepath.IsLocal(name), name)
			}
			require.True(t, bytes.Contains(body, backup.Device.Public().Bytes()))
		}
	})
}
