package oxygen_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func (f *fixture) stored(table store.Table, key []byte) (value []byte) {
	f.t.Helper()
	db := store.Open(f.path(".oxy"))
	defer db.Close()
	require.NoError(f.t, db.View(f.ctx, func(tx *store.Tx) (err error) {
		value, err = tx.Get(table, key)
		return err
	}))
	return value
}

// plant writes to the store around the API, and returns how to take that back.
func (f *fixture) plant(table store.Table, key, value []byte) (repair func()) {
	f.t.Helper()
	original := f.stored(table, key)
	db := store.Open(f.path(".oxy"))
	defer db.Close()
	b := db.Begin(f.ctx)
	defer b.Close()
	require.NoError(f.t, b.Commit(func(tx *store.Tx) error {
		if value == nil {
			tx.Delete(table, key)
		} else {
			tx.Put(table, key, value)
		}
		return nil
	}))
	return func() { f.plant(table, key, original) }
}

// tamper plants an edited value.
func tamper[T any](f *fixture, table store.Table, key []byte, edit func(*T)) (repair func()) {
	f.t.Helper()
	value := new(T)
	require.NoError(f.t, codec.Decode(f.stored(table, key), value))
	edit(value)
	return f.plant(table, key, codec.Encode(value))
}

func moveKey(id identity.ID) []byte { return append([]byte{'m'}, id[:]...) }

func changeKey(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

func TestForgedChangeIsInvalid(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := f.agent("a")
	id := f.commit(a, files{"a": "2\n"})
	key := must(f.options.Home.Agent(a.Key()))(f)
	const edSize = 64
	for name, forge := range map[string]func(*identity.Signed){
		"no signature":       func(s *identity.Signed) { s.Signature = nil },
		"no Ed25519 half":    func(s *identity.Signed) { s.Signature = s.Signature[:len(s.Signature)-edSize] },
		"no ML-DSA half":     func(s *identity.Signed) { s.Signature = s.Signature[len(s.Signature)-edSize:] },
		"wrong Ed25519 half": func(s *identity.Signed) { s.Signature[len(s.Signature)-1]++ },
		"wrong ML-DSA half":  func(s *identity.Signed) { s.Signature[0]++ },
		"halves swapped": func(s *identity.Signed) {
			s.Signature = slices.Concat(s.Signature[len(s.Signature)-edSize:], s.Signature[:len(s.Signature)-edSize])
		},
		"another body":    func(s *identity.Signed) { s.Body = bytes.Replace(s.Body, []byte("edit"), []byte("exit"), 1) },
		"re-encoded body": func(s *identity.Signed) { s.Body = slices.Concat([]byte{0xb8, s.Body[0] - 0xa0}, s.Body[1:]) },
		"another object type": func(s *identity.Signed) {
			s.Signature = must(key.Sign(policy.MoveDomain, new(s.ID(change.Domain))[:]))(f)
		},
	} {
		repair := tamper(f, store.Changes, changeKey(2), func(h *history.Header) {
			signed := must(identity.ParseSigned(h.Envelope))(f)
			forge(&signed)
			h.Envelope = signed.Encode()
		})
		verification := must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
		require.False(t, verification.OK, name)
		require.Equal(t, id, verification.Changes[0].ID)
		require.Equal(t, identity.StatusInvalid, verification.Changes[0].Status, name)
		require.ErrorIs(t, errOf(f.Land(f.ctx, "a", oxygen.LandOptions{})), oxygen.ErrUnverified, name)
		require.ErrorIs(t, errOf(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: true})), oxygen.ErrUnverified, name)
		require.Equal(t, files{"a": "1\n"}, f.read(f))
		repair()
	}
}

func TestLateChangeLandsOnlyWhenAccepted(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := must(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{Expires: time.Hour}))(f)
	id := f.commit(a, files{"a": "2\n"})
	tamper(f, store.Changes, changeKey(2), func(h *history.Header) { h.Seen = h.Seen.Add(2 * time.Hour) })
	f.clock.Add(int64(3 * time.Hour))
	require.Equal(t, identity.StatusLate, must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f).Changes[0].Status)
	for _, fold := range []bool{false, true} {
		require.ErrorIs(t, errOf(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: fold})), oxygen.ErrRefused)
		require.True(t, must(f.Land(f.ctx, "a", oxygen.LandOptions{Fold: fold, Accept: string(id)}))(f).Landed)
		f.sound()
		f.undo()
	}
}

func TestForgedMoveIsInvalid(t *testing.T) {
	f := newFixture(t, files{"a": "1\n"})
	a := f.agent("a")
	f.commit(a, files{"a": "2\n"})
	var id identity.ID
	require.NoError(t, id.UnmarshalText([]byte(f.land("a").Move)))
	agentKey := must(f.options.Home.Agent(a.Key()))(f)
	for name, forge := range map[string]func(*trust.Move){
		"unsigned":      func(m *trust.Move) { m.Envelope.Signatures = nil },
		"damaged":       func(m *trust.Move) { m.Envelope.Signatures[0].Signature[9]++ },
		"another state": func(m *trust.Move) { m.State = history.StateID{} },
		"the agent's": func(m *trust.Move) {
			m.Envelope = must(identity.Cosigned{Body: m.Envelope.Body}.Cosign(agentKey, policy.MoveDomain))(f)
		},
	} {
		repair := tamper(f, store.Objects, moveKey(id), forge)
		verification := must(f.Verify(f.ctx, oxygen.VerifyOptions{}))(f)
		require.False(t, verification.OK, name)
		require.NotEmpty(t, verification.Moves[0].Reason, name)
		repair()
	}
}

func TestFsckFindsDamageAndRebuildsIndexes(t *testing.T) {
	var large strings.Builder
	for range 3000 {
		large.WriteString(identity.ID(codec.Sum("", []byte(large.String()[max(large.Len()-65, 0):]))).String() + "\n")
	}
	f := newFixture(t, files{"a": "1\n", "large": large.String()})
	f.commit(f, files{"a": "2\n"})
	fsck := func(options oxygen.FsckOptions) oxygen.FsckResult {
		return must(oxygen.Fsck(f.ctx, f.Dir(), options))(f)
	}

	for _, table := range []store.Table{store.ChangeNumbers, store.Records, store.Lookups} {
		b := store.Open(f.path(".oxy")).Begin(f.ctx)
		require.NoError(t, b.Commit(func(tx *store.Tx) error {
			tx.Clear(table)
			return nil
		}))
		b.Close()
		require.False(t, fsck(oxygen.FsckOptions{}).OK, table)
		require.Empty(t, fsck(oxygen.FsckOptions{Rebuild: true}).Problems, table)
		f.commit(f, files{"a": table.String()})
	}

	pack := must(filepath.Glob(f.path(".oxy/packs/*")))(f)[0]
	data := must(os.ReadFile(pack))(f)
	data[len(data)/2]++
	require.NoError(t, os.WriteFile(pack, data, 0o666))
	require.Contains(t, fsck(oxygen.FsckOptions{}).Problems[0], filepath.Base(pack))
	require.ErrorIs(t, errOf(f.StartAgent(f.ctx, "a", oxygen.AgentOptions{})), oxygen.ErrCorrupt)
	require.NoDirExists(t, f.path(".oxy/agents/a"))
	data[len(data)/2]--
	require.NoError(t, os.WriteFile(pack, data, 0o666))
}
