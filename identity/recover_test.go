package identity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// withPaper knows an owner who has a device, an agent and a recovery key.
func withPaper(t *testing.T) *machine {
	t.Helper()
	m := newMachine(t)
	m.delegate("owner", start, Grant{Key: id("laptop"), Kind: KindDevice, Name: "laptop", Scope: ScopeChanges})
	m.delegate("owner", start, agent("coder", 0))
	m.delegate("owner", start, Grant{Key: id("paper"), Kind: KindRecovery, Name: "paper"})
	return m
}

func (m *machine) prepareRecovery() Recovery {
	m.load(m.Introduce(key("second"), Introduction{Person: id("owner"), Kind: KindOwner}))
	m.load(m.Introduce(key("spare"), Introduction{id("owner"), KindDevice, "spare"}))
	return Recovery{Time: start + day, NewOwner: key("second").Public(), Device: id("spare"), DeviceName: "spare"}
}

func (m *machine) recover() Record {
	return m.load(m.Recover(id("owner"), key("paper"), m.prepareRecovery()))
}

func (m *machine) ownerKey() KeyID {
	person, _ := m.Person(id("owner"))
	return person.OwnerKey
}

func TestRecoveryKeepsThePersonAndReplacesTheirKeys(t *testing.T) {
	m := withPaper(t)
	m.recover()
	for _, m := range []*machine{m, m.clone()} {
		require.Equal(t, id("second"), m.ownerKey())
		for name, live := range map[string]bool{"owner": false, "laptop": false, "coder": false, "paper": false, "second": true, "spare": true} {
			require.Equal(t, live, m.live(name, start+2*day), name)
		}
		require.Equal(t, StatusValid, m.status("laptop", start+hour, start+hour), "old work stays valid")
		require.Equal(t, StatusLate, m.status("laptop", start+2*day, start+2*day))
		m.load(m.Next(id("owner"), key("second"), Edit{Time: start + 2*day}))
	}
}

func TestARecoveryKeySignsNothingElse(t *testing.T) {
	m := withPaper(t)
	for _, scope := range []Scope{0, ScopeChanges, ScopeRefs, ScopeSeal} {
		require.Equal(t, StatusInvalid, m.Judge(Act{Key: id("paper"), Author: id("owner"), Scope: scope, Time: start + hour}).Status)
	}
	_, err := m.Next(id("owner"), key("owner"), Edit{Time: start + hour, Grant: []Grant{{Key: id("paper"), Kind: KindRecovery, Name: "paper", Scope: ScopeChanges}}})
	require.ErrorIs(t, err, ErrInvalidEdit)
	_, err = m.Revoke(key("paper"), id("laptop"), start+hour)
	require.ErrorIs(t, err, ErrNotAuthorized)

	recovery := m.prepareRecovery()
	forge := func(signer string, alter func(*identityBody)) []byte {
		return m.forge(signer, func(b *identityBody) {
			require.NoError(t, b.recover(id("paper"), recovery))
			alter(b)
			b.Rotations[0].Digest = b.rotationDigest()
		})
	}
	entryOf := func(b *identityBody, name string) *entry {
		i, _ := search(b.Delegates, id(name))
		return &b.Delegates[i]
	}
	for name, data := range map[string][]byte{
		"no rotation":     m.forge("paper", func(b *identityBody) { require.NoError(t, b.grant(agent("other", 0))) }),
		"a device signs":  forge("laptop", func(*identityBody) {}),
		"a further grant": forge("paper", func(b *identityBody) { require.NoError(t, b.grant(agent("other", 0))) }),
		"a wider scope":   forge("paper", func(b *identityBody) { entryOf(b, "spare").Scope |= ScopeRefs }),
		"an old device":   forge("paper", func(b *identityBody) { entryOf(b, "laptop").Removed = 0 }),
		"another profile": forge("paper", func(b *identityBody) { b.Profile.Name, b.ProfileRevision = "other", 9 }),
	} {
		require.ErrorIs(t, m.Add(data), ErrNotAuthorized, name)
	}
	good := forge("paper", func(*identityBody) {})
	good[len(good)-1]++
	require.ErrorIs(t, m.Add(good), ErrBadSignature)
	good[len(good)-1]--
	require.NoError(t, m.Add(good))
}

func TestAnEndedRecoveryKeyCannotForkAnOlderIdentity(t *testing.T) {
	for name, end := range map[string]func(*machine){
		"removed":           func(m *machine) { m.remove("paper", start+hour) },
		"revoked":           func(m *machine) { m.load(m.Revoke(key("owner"), id("paper"), start+hour)) },
		"owner key revoked": func(m *machine) { m.load(m.Revoke(key("owner"), id("owner"), start+hour)) },
	} {
		m := withPaper(t)
		finder := m.clone()
		end(m)
		_, err := m.Recover(id("owner"), key("paper"), m.prepareRecovery())
		require.ErrorIs(t, err, ErrNotAuthorized, name)
		require.ErrorIs(t, m.Add(finder.recover().Data), ErrNotAuthorized, name)
		require.Equal(t, id("owner"), m.ownerKey())
	}
}

func TestRecoveryAgainstAThief(t *testing.T) {
	t.Run("it follows the thief's rotation", func(t *testing.T) {
		m := withPaper(t)
		m.rotate("thief", start+hour)
		m.recover()
		require.Equal(t, id("second"), m.clone().ownerKey())
	})
	t.Run("the old key cannot undo it", func(t *testing.T) {
		m := withPaper(t)
		thief := m.clone()
		m.recover()
		thief.remove("paper", start+2*day)
		m.pull(thief)
		require.Equal(t, id("second"), m.clone().ownerKey())
		thief.rotate("thief", start+3*day)
		require.ErrorIs(t, m.Add(thief.records...), ErrRivalRotation)
		require.Equal(t, id("second"), m.ownerKey())
	})
	t.Run("a root's pick admits a key that the thief removed", func(t *testing.T) {
		m := withPaper(t)
		m.person("root")
		m.SetRoots([]KeyID{id("root")})
		m.remove("paper", start+hour)
		m.rotate("thief", start+hour)
		m.load(m.Pick(key("root"), id("owner"), id("second"), start+day))
		m.recover()
		require.Equal(t, id("second"), m.clone().ownerKey())
	})
}

func TestARecoveryKeyReadsAsPeopleTypeIt(t *testing.T) {
	paper := newRecoveryKey(make([]byte, recoverySecretSize))
	require.Equal(t, "OXY-RECOVERY-1:00000-00000-00000-00000-00000-00000-00000-", paper.Text()[:57])
	for _, paper := range []*RecoveryKey{paper, newRecoveryKey([]byte("any twenty-two bytes!!"))} {
		text := paper.Text()
		for _, typed := range []string{
			text, strings.ToLower(text), "\ufeff " + text + "\r\n",
			strings.TrimPrefix(text, "OXY-RECOVERY-1:"), strings.Replace(text, ":", " ", 1),
			strings.NewReplacer("-", "").Replace(text),
			strings.NewReplacer("-", " \r\n").Replace(text),
			strings.NewReplacer("-", "\u2013", "0", "o", "1", "l").Replace(text),
		} {
			parsed, err := ParseRecoveryKey(typed)
			require.NoError(t, err)
			require.Equal(t, paper.Public().ID(), parsed.Public().ID())
		}
		_, err := ParseRecoveryKey(strings.Replace(text, "-1:", "-2:any length", 1))
		require.Equal(t, &oxy.VersionError{What: "the recovery key", Found: 2, Known: 1}, err)
		for _, prefix := range []string{"OXY-RECOVERY-0:", "OXY-RECOVERY-:", "OXY-RECOVRY-1:", "1:", ":"} {
			_, err := ParseRecoveryKey(strings.Replace(text, "OXY-RECOVERY-1:", prefix, 1))
			require.ErrorIs(t, err, ErrMistyped, prefix)
		}
		text = strings.ReplaceAll(strings.TrimPrefix(text, "OXY-RECOVERY-1:"), "-", "")
		for at := range text {
			for _, other := range append(strings.Split(recoveryAlphabet+"Ué", ""), "", "77") {
				if typo := text[:at] + other + text[at+1:]; typo != text {
					_, err := ParseRecoveryKey(typo)
					require.ErrorIs(t, err, ErrMistyped)
				}
			}
		}
	}
	require.NotContains(t, fmt.Sprintf("%v %+v", paper, *paper), "0 0 0 0")
}

func TestDerivedSecretsDependOnKeyAndDomain(t *testing.T) {
	secrets := map[[32]byte]bool{}
	for _, name := range []string{"owner", "laptop"} {
		data, err := key(name).Export("")
		require.NoError(t, err)
		stored, err := ParseKeyFile(data, nil)
		require.NoError(t, err)
		for _, domain := range []string{"a", "b"} {
			for _, derive := range []func(string) ([32]byte, error){key(name).Derive, stored.Derive} {
				secret, err := derive(domain)
				require.NoError(t, err)
				secrets[secret] = true
			}
		}
	}
	require.Len(t, secrets, 4)
}

func TestAHomeForARecoveredPerson(t *testing.T) {
	home := Home(t.TempDir())
	for range 2 {
		require.NoError(t, home.InitAs(id("owner"), Profile{Name: "owner"}, nil))
	}
	person, err := home.Person()
	require.NoError(t, err)
	require.Equal(t, id("owner"), person)
	require.ErrorIs(t, home.InitAs(id("teammate"), Profile{Name: "teammate"}, nil), ErrHomeInUse)
}

func TestABackupRestoresEveryKey(t *testing.T) {
	home := Home(t.TempDir())
	require.NoError(t, home.Init(Profile{Name: "the owner's name"}, nil))
	first, err := home.Owner(nil)
	require.NoError(t, err)
	require.NoError(t, home.AddOwner(key("second"), ""))
	_, err = home.Backup("", nil)
	require.ErrorIs(t, err, ErrNoPassphrase)
	data, err := home.Backup("passphrase", []byte("note"))
	require.NoError(t, err)
	require.NotContains(t, string(data), "owner's name")
	_, err = OpenBackup(data, "guess")
	require.ErrorIs(t, err, ErrWrongPassphrase)
	backup, err := OpenBackup(data, "passphrase")
	require.NoError(t, err)
	require.Equal(t, "note", string(backup.Note))
	require.ErrorIs(t, backup.Restore(home), ErrHomeInUse)

	restored := Home(filepath.Join(t.TempDir(), "new"))
	require.NoError(t, backup.Restore(restored))
	for _, name := range []string{profileFile, deviceFile, ownerName(0), ownerName(1)} {
		want, err := os.ReadFile(filepath.Join(home.PersonDir(), name))
		require.NoError(t, err)
		got, err := os.ReadFile(filepath.Join(restored.PersonDir(), name))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	person, err := restored.Person()
	require.NoError(t, err)
	require.Equal(t, first.Public().ID(), person)
}

func FuzzRecoveryKey(f *testing.F) {
	f.Add(newRecoveryKey(make([]byte, recoverySecretSize)).Text())
	f.Fuzz(func(t *testing.T, text string) {
		if paper, err := ParseRecoveryKey(text); err == nil {
			again, err := ParseRecoveryKey(paper.Text())
			require.NoError(t, err)
			require.Equal(t, paper.secret(), again.secret())
		}
	})
}

func FuzzBackup(f *testing.F) {
	f.Add(codec.Encode(&backupFile{1, keyLock{Passes: 1, MemoryKiB: 8, Lanes: 1}, make([]byte, 40)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var file backupFile
		if codec.Decode(data, &file) == nil && file.Lock.inBounds() && file.Lock.MemoryKiB > 1024 {
			t.Skip("too slow to fuzz")
		}
		_, err := OpenBackup(data, "passphrase")
		require.Error(t, err)
	})
}
