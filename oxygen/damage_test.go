package oxygen_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/history"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

var (
	damageRounds = flag.Int("damage", 1, "damage each stored file so many times as often")
	damageSeed   = flag.Uint64("damage-seed", 1, "choose other places to damage")
)

// memoryCap is far more than all commands together allocate on a specimen.
const memoryCap = 256 << 20

// An exam knows the right answers of a specimen, and those after each write.
type exam struct {
	*specimen
	tb      testing.TB
	random  *rand.Rand
	right   map[string]answer
	written map[string]answer
	after   map[string]map[string]answer
	// serve, if it is set, starts the hub for one write.
	serve func() (stop func(), err error)
}

func newExam(tb testing.TB, s *specimen, serve func() (func(), error)) *exam {
	tb.Helper()
	e := &exam{specimen: s, tb: tb, serve: serve, random: rand.New(rand.NewPCG(*damageSeed, 0)), written: map[string]answer{}, after: map[string]map[string]answer{}}
	time.Sleep(20 * time.Millisecond) // a stat cache takes only files that are older than itself
	e.right = s.ask()
	for name, a := range e.right {
		require.NoError(tb, a.err, name)
	}
	s.frozen = freeze(tb, s.base)
	return e
}

func (e *exam) run(write string) answer {
	if e.serve != nil {
		stop, err := e.serve()
		if err != nil {
			return answer{err: err}
		}
		defer stop()
	}
	return e.writes()[write]()
}

// learn runs a write on the intact specimen.
func (e *exam) learn(write string) {
	if e.after[write] == nil {
		e.written[write], e.after[write] = e.run(write), e.ask()
		require.NoError(e.tb, e.written[write].err, write)
		e.frozen.restore(e.tb)
	}
}

func (e *exam) anyWrite(among ...string) string {
	if among == nil {
		among = slices.Sorted(maps.Keys(e.writes()))
	}
	write := among[e.random.IntN(len(among))]
	e.learn(write)
	e.learn("fetch")
	return write
}

// compare returns the errors among the answers, and the names of those that are none of the right ones.
func compare(answers map[string]answer, right ...map[string]answer) (errs map[string]error, wrong []string) {
	errs = map[string]error{}
	for name, a := range answers {
		if a.err != nil {
			errs[name] = a.err
		} else if !slices.ContainsFunc(right, func(r map[string]answer) bool { return r[name].text == a.text }) {
			wrong = append(wrong, fmt.Sprintf("%s gives %.700s, and not %.700s", name, a.text, right[0][name].text))
		}
	}
	return errs, wrong
}

// A wound is damage to one file.
type wound struct {
	path, what string
	data       []byte
}

// wound cuts a file short, or changes a bit or a run of bytes in it. It seldom spends a try on a database's padding.
func (e *exam) wound(path string) wound {
	data := []byte(e.frozen.files[path].data)
	at := e.random.IntN(len(data))
	switch choice := e.random.IntN(8); {
	case choice == 0:
		at *= e.random.IntN(2)
		return wound{path, fmt.Sprintf("cut to %d bytes", at), data[:at]}
	case choice < 3 && filepath.Ext(path) == ".db":
		at = e.random.IntN(len(bytes.TrimRight(data, "\x00")))/store.PageSize*store.PageSize + e.random.IntN(80)
	default:
		for tries := 0; data[at] == 0 && tries < 100; tries++ {
			at = e.random.IntN(len(data))
		}
	}
	if e.random.IntN(8) == 0 {
		copy(data[at:], bytes.Repeat([]byte{0xff}, 8))
		return wound{path, fmt.Sprintf("with 8 bytes set from %d", at), data}
	}
	bit := e.random.IntN(8)
	data[at] ^= 1 << bit
	return wound{path, fmt.Sprintf("with bit %d of byte %d flipped", bit, at), data}
}

// try asks everything of the wounded specimen, writes, and asks again.
func (e *exam) try(w wound, write string) {
	t, where := e.tb, fmt.Sprintf("%s %s, and %s", strings.TrimPrefix(w.path, e.base), w.what, write)
	defer e.frozen.restore(t)
	require.NoError(t, os.WriteFile(w.path, w.data, 0))
	database, packs := store.Paths(e.at("repo/.oxy"))
	inStore := w.path == database || filepath.Dir(w.path) == packs
	allocated := testenv.Allocated(func() {
		errs, wrong := compare(e.ask(), e.right)
		assert.Empty(t, wrong, where)
		sound := !inStore || e.fsck(oxygen.FsckOptions{}).OK

		result := e.run(write)
		right := []map[string]answer{e.after[write]}
		if result.err == nil {
			assert.Equal(t, e.written[write].text, result.text, where)
		} else {
			errs["the write"], right = result.err, append(right, e.right, e.after["fetch"]) // with which push and pull begin
		}
		later, wrong := compare(e.ask(), right...)
		assert.Empty(t, wrong, "after "+where)
		for name, err := range later {
			// A write that is stored, and meets the damage among its files, leaves those to the next command.
			if unfinished := "the files are not all written"; result.err != nil && strings.Contains(result.err.Error(), unfinished) && strings.Contains(err.Error(), unfinished) {
				assert.ErrorIs(t, err, oxygen.ErrCorrupt, "%s: %s", where, name)
				continue
			}
			assert.False(t, result.err != nil && errs[name] == nil && errs["open"] == nil, "%s: since the write failed, so does %s: %v", where, name, err)
		}
		for _, err := range errs {
			t.Logf("%s: %v", where, err)
			break
		}
		for name, err := range errs {
			assert.NotContains(t, err.Error(), "panic", where)
			if inStore {
				assert.ErrorIs(t, err, oxygen.ErrCorrupt, "%s: %s", where, name)
				assert.False(t, sound, "%s: fsck misses what fails %s: %v", where, name, err)
			}
		}
	})
	assert.Less(t, allocated, uint64(memoryCap), where)
}

// woundAll damages each stored file below a directory, and a database more often.
func (e *exam) woundAll(dir string, inDatabase int, writes ...string) {
	tried := 0
	for _, path := range slices.Sorted(maps.Keys(e.frozen.files)) {
		file, name := e.frozen.files[path], filepath.ToSlash(path)
		// Working files, and the text of local ones and their rules, are the user's: a change there is an edit.
		edited := strings.Contains(name, "/.oxy/agents/") || strings.Contains(name, "/.oxy/local/") || strings.HasSuffix(name, "/.oxy/exclude")
		if !strings.HasPrefix(path, e.at(dir)) || !file.mode.IsRegular() || file.data == "" || edited {
			continue
		}
		tries := *damageRounds
		if filepath.Ext(path) == ".db" {
			tries *= inDatabase
		}
		for range tries {
			write := e.anyWrite(writes...)
			e.try(e.wound(path), write)
			tried++
		}
	}
	require.Positive(e.tb, tried, dir)
}

func TestADamagedFileGivesAnErrorOrTheRightAnswer(t *testing.T) {
	s := newSpecimen(t, t.TempDir(), 0)
	for table := range store.Tables {
		require.NotEmpty(t, s.keys(table), table)
	}
	e := newExam(t, s, nil)
	e.woundAll("repo/.oxy", 12)
	e.woundAll("side/.oxy", 0, "undo")
	e.woundAll("home", 0, "commit", "land", "push", "clone")
	e.woundAll("remote", 0, "pull", "push", "clone")

	require.NoError(t, e.run("gc").err)
	newExam(t, s, nil).woundAll("repo/.oxy", 8)
}

func TestADamagedHubGivesAnErrorOrTheRightAnswer(t *testing.T) {
	base := t.TempDir()
	var current atomic.Pointer[server.Server]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotPanics(t, func() { current.Load().ServeHTTP(w, r) })
	}))
	defer site.Close()
	hubs.Store(t.Name(), site.URL)
	serve := func() (stop func(), err error) {
		db, err := kv.OpenFile(filepath.Join(base, "hub/hub.db"))
		if err != nil {
			return nil, err
		}
		blobs, err := blob.OpenDir(filepath.Join(base, "hub/blobs"))
		require.NoError(t, err)
		hub, err := server.New(t.Context(), server.Options{DB: db, Blobs: blobs, Signup: server.SignupOpen})
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		current.Store(hub)
		return func() {
			hub.Close()
			require.NoError(t, db.Close())
		}, nil
	}
	stop, err := serve()
	require.NoError(t, err)
	s := newSpecimen(t, base, 0)
	stop()
	e := newExam(t, s, func() (func(), error) {
		s.options.Hub = hubClient(t, s.options.Home) // which remembers nothing
		return serve()
	})
	e.woundAll("hub", 8, "push", "clone")
	e.woundAll("home/hubs", 0, "push", "clone")
}

func (s *specimen) keys(table store.Table) (keys [][]byte) {
	db := store.Open(s.at("repo/.oxy"))
	defer db.Close()
	require.NoError(s.t, db.View(s.ctx, func(tx *store.Tx) error {
		return tx.Keys(table, nil, nil, func(key []byte) error {
			keys = append(keys, bytes.Clone(key))
			return nil
		})
	}))
	return keys
}

// repairs requires that a rebuild undoes damage to an index. It returns the answers that were not right while fsck found nothing.
func (e *exam) repairs(where string) (missed string) {
	t := e.tb
	defer e.frozen.restore(t)
	var errs map[string]error
	var wrong []string
	var found oxygen.FsckResult
	assert.Less(t, testenv.Allocated(func() {
		errs, wrong = compare(e.ask(), e.right)
		found = e.fsck(oxygen.FsckOptions{})
	}), uint64(memoryCap), where)
	if found.OK && len(errs)+len(wrong) > 0 {
		missed = fmt.Sprintf("%s: fsck misses %.300v %.300v", where, errs, wrong)
	}
	assert.Empty(t, e.fsck(oxygen.FsckOptions{Rebuild: true}).Problems, where)
	errs, wrong = compare(e.ask(), e.right)
	assert.Empty(t, errs, where)
	assert.Empty(t, wrong, where)
	return missed
}

var indexes = slices.DeleteFunc(slices.Collect(store.Tables), func(t store.Table) bool { return !t.IsIndex() })

// longSpecimen has enough changes for the indexes that begin with the 128th and the 256th.
func longSpecimen(tb testing.TB) *exam {
	tb.Helper()
	return newExam(tb, newSpecimen(tb, tb.TempDir(), 256), nil)
}

func TestRebuildRepairsEachIndex(t *testing.T) {
	e := newExam(t, newSpecimen(t, t.TempDir(), 0), nil)
	database, _ := store.Paths(e.at("repo/.oxy"))
	for _, table := range indexes {
		keys := e.keys(table)
		for _, key := range keys {
			e.plant(table, key, nil)
		}
		assert.Empty(t, e.repairs(table.String()+" emptied"))

		for range *damageRounds {
			// Each copy of a key is spoilt, in whichever table and branch page, unless that would hit more than indexes.
			data, spoilt := []byte(e.frozen.files[database].data), 0
			key := keys[e.random.IntN(len(keys))]
			entry := append(bytes.Clone(key), 0) // and the tag of a value that is not compressed
			entry = append(entry, e.stored(table, key)...)
			for _, entry := range [][]byte{entry, append(bytes.Clone(key), 1)} {
				for at := bytes.Index(data, entry); at >= 0 && (spoilt == 0 || len(entry) > len(key)+1); at = bytes.Index(data, entry) {
					data[at+e.random.IntN(len(entry))] ^= 4
					spoilt++
				}
			}
			require.NoError(t, os.WriteFile(database, data, 0))
			assert.Empty(t, e.repairs(fmt.Sprintf("entry %x of %s flipped", key, table)))
		}
	}
}

// FuzzIndex drops or alters an entry of an index, under a good checksum: as a fault of the program's own would.
func FuzzIndex(f *testing.F) {
	e := longSpecimen(f)
	// Entries of one kind are tried together, so that the rare kinds have their turn.
	type entry struct {
		table store.Table
		key   []byte
	}
	var kinds [][]entry
	for _, table := range indexes {
		byKind := map[string][]entry{}
		for _, key := range e.keys(table) {
			kind := fmt.Sprint(len(key))
			if table == store.Lookups {
				kind += string(key[:1])
			}
			byKind[kind] = append(byKind[kind], entry{table, key})
		}
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			kinds = append(kinds, byKind[kind])
		}
	}
	for i := range len(kinds) * *damageRounds {
		f.Add(uint8(i%len(kinds)), uint16(e.random.ExpFloat64()*12), uint16(e.random.Uint32()), []byte{1 << e.random.IntN(8)}[:min(e.random.IntN(5), 1)])
	}
	f.Fuzz(func(t *testing.T, kind uint8, fromLast, at uint16, flips []byte) {
		e.tb, e.t = t, t
		defer func() { e.tb, e.t = f, f }()
		entries := kinds[int(kind)%len(kinds)]
		chosen := entries[len(entries)-1-int(fromLast)%len(entries)]
		var value []byte
		if len(flips) > 0 {
			value = e.stored(chosen.table, chosen.key)
			for i, flip := range flips {
				value[(int(at)+i)%len(value)] ^= flip
			}
		}
		where := fmt.Sprintf("entry %x of %s, with %x at %d", chosen.key, chosen.table, flips, int(at)%max(len(value), 1))
		e.plant(chosen.table, chosen.key, value)
		// Inside a tree, fsck compares only the files of the states in use.
		if missed := e.repairs(where); value == nil || len(chosen.key) != len(history.StateID{}) {
			assert.Empty(t, missed)
		}
	})
}
