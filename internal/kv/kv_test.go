package kv_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/postgres"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

var errRefused = errors.New("refused")

func TestFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "hub.db")
	db, err := kv.OpenFile(path)
	require.NoError(t, err)
	testDB(t, db, db)

	_, err = kv.OpenFile(path)
	require.ErrorContains(t, err, "another process has")
	require.NoError(t, db.Update(t.Context(), put("kept", "yes")))
	require.NoError(t, db.Close())
	require.ErrorIs(t, db.Update(t.Context(), put("kept", "no")), kv.ErrClosed)
	db, err = kv.OpenFile(path)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"kept": "yes"}, contents(t, db, "kept"))
	require.NoError(t, db.Close())
}

func TestForeignFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	file, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, file.Update(func(tx *bbolt.Tx) error { _, err := tx.CreateBucket([]byte("meta")); return err }))
	require.NoError(t, file.Close())
	_, err = kv.OpenFile(path)
	require.ErrorContains(t, err, "not a hub's")
}

func TestPostgres(t *testing.T) {
	url := testserver.Postgres(t)
	replicas := make([]*kv.DB, 6)
	var starts errgroup.Group
	for i := range replicas {
		starts.Go(func() (err error) {
			if replicas[i], err = postgres.Open(t.Context(), url); err == nil {
				t.Cleanup(func() { require.NoError(t, replicas[i].Close()) })
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())
	testDB(t, replicas[0], replicas[1])
}

func put(key, value string) func(kv.Writer) error {
	return func(w kv.Writer) error { w.Put(key, []byte(value)); return nil }
}

func contents(t *testing.T, db *kv.DB, prefix string) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, db.View(t.Context(), func(r kv.Reader) error {
		entries, err := r.Scan(kv.Range{Prefix: prefix})
		for _, entry := range entries {
			all[entry.Key] = string(entry.Value)
		}
		return err
	}))
	return all
}

// testDB takes two views of one empty database, as two replicas have.
func testDB(t *testing.T, db, replica *kv.DB) {
	t.Helper()
	ctx, both := t.Context(), []*kv.DB{db, replica}
	t.Run("like a map", func(t *testing.T) { testAgainstMap(t, both) })

	t.Run("writers take turns, and fail alone", func(t *testing.T) {
		want := map[string]string{"count": "200"}
		var all errgroup.Group
		for i := range 400 {
			name := "count/" + strconv.Itoa(i)
			if i%4 < 2 {
				want[name] = ""
			}
			all.Go(func() error {
				err := both[i%2].Update(ctx, func(w kv.Writer) error {
					value, err := w.Get("count")
					count, _ := strconv.Atoi(string(value))
					w.Put("count", []byte(strconv.Itoa(count+1)))
					w.Put(name, nil)
					switch i % 4 {
					case 2:
						return errRefused
					case 3:
						panic(errRefused)
					}
					return err
				})
				if i%4 < 2 {
					return err
				} else if err == nil || !strings.Contains(err.Error(), errRefused.Error()) {
					return errors.Join(errors.New("a failure was lost"), err)
				}
				return nil
			})
		}
		require.NoError(t, all.Wait())
		require.Equal(t, want, contents(t, db, "count"))
	})

	t.Run("a snapshot stays", func(t *testing.T) {
		require.NoError(t, db.Update(ctx, put("view/a", "old")))
		require.NoError(t, db.View(ctx, func(r kv.Reader) error {
			_, err := r.Get("view/other")
			require.NoError(t, err)
			require.NoError(t, replica.Update(ctx, put("view/a", "new")))
			value, err := r.Get("view/a")
			require.Equal(t, "old", string(value))
			return err
		}))
		require.Equal(t, map[string]string{"view/a": "new"}, contents(t, db, "view/"))
	})

	t.Run("a reader sees every write that has returned", func(t *testing.T) {
		var all errgroup.Group
		for i := range 100 {
			all.Go(func() (err error) {
				key := "fresh/" + strconv.Itoa(i)
				for n := 0; n < 10 && err == nil; n++ {
					err = errors.Join(both[i%2].Update(ctx, put(key, strconv.Itoa(n))), replica.View(ctx, func(r kv.Reader) error {
						value, err := r.Get(key)
						if err == nil && string(value) != strconv.Itoa(n) {
							return errors.New("a stale read")
						}
						return err
					}))
				}
				return err
			})
		}
		require.NoError(t, all.Wait())
	})

	t.Run("limits", func(t *testing.T) {
		longest := "size/" + strings.Repeat("k", kv.MaxKey-5)
		large := bytes.Repeat([]byte{1}, 9<<20)
		require.NoError(t, db.Update(ctx, put(longest, string(large))))
		for key, size := range map[string]int{"": 1, longest + "k": 1, "size/value": kv.MaxValue + 1} {
			require.ErrorIs(t, db.Update(ctx, func(w kv.Writer) error {
				w.Put("size/beside", nil)
				w.Put(key, make([]byte, size))
				return nil
			}), kv.ErrSize)
		}
		require.True(t, maps.Equal(map[string]string{longest: string(large)}, contents(t, replica, "size/")))
	})

	t.Run("a caller can stop waiting for its turn", func(t *testing.T) {
		waiting, stop := context.WithCancel(ctx)
		left := make(chan error)
		require.NoError(t, db.Update(waiting, func(w kv.Writer) error {
			go func() { left <- db.Update(waiting, put("wait/second", "")) }()
			go stop()
			if err := <-left; !errors.Is(err, context.Canceled) {
				return errRefused
			}
			return put("wait/first", "")(w)
		}))
		require.Equal(t, map[string]string{"wait/first": ""}, contents(t, db, "wait/"))
	})
}

func testAgainstMap(t *testing.T, replicas []*kv.DB) {
	t.Helper()
	text := func(least, most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'A', 0xfe, 0xff}), least, most), func(b []byte) string { return string(b) })
	}
	type step struct {
		Key, Value string
		Delete     bool
		Keys       []string
		Range      kv.Range
	}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			text(1, 3).Draw(t, "key"), text(0, 2).Draw(t, "value"), rapid.Bool().Draw(t, "delete"), rapid.SliceOfN(text(0, 3), 0, 4).Draw(t, "keys"),
			kv.Range{Prefix: text(0, 2).Draw(t, "prefix"), From: text(0, 2).Draw(t, "from"), Limit: rapid.IntRange(0, 4).Draw(t, "limit")},
		}
	}), 1, 12)
	agrees := func(r kv.Reader, model map[string][]byte, s step) error {
		values, err := r.GetMany(s.Keys)
		if err != nil {
			return err
		}
		same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
		if !slices.EqualFunc(s.Keys, values, func(key string, value []byte) bool { return same(model[key], value) }) {
			return errors.New("GetMany differs")
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
			return !strings.HasPrefix(key, s.Range.Prefix) || key < s.Range.From
		})
		if s.Range.Limit > 0 {
			want = want[:min(len(want), s.Range.Limit)]
		}
		entries, err := r.Scan(s.Range)
		if err == nil && !slices.EqualFunc(want, entries, func(key string, e kv.Entry) bool { return key == e.Key && same(model[key], e.Value) }) {
			return errors.New("Scan differs")
		}
		return err
	}
	stored := map[string][]byte{}
	rapid.Check(t, func(t *rapid.T) {
		steps, model := steps.Draw(t, "steps"), maps.Clone(stored)
		outcome := rapid.SampledFrom([]error{nil, nil, errRefused}).Draw(t, "outcome")
		require.Equal(t, outcome, rapid.SampledFrom(replicas).Draw(t, "writer").Update(t.Context(), func(w kv.Writer) error {
			for _, s := range steps {
				if s.Delete {
					w.Delete(s.Key)
					delete(model, s.Key)
				} else {
					w.Put(s.Key, []byte(s.Value))
					model[s.Key] = []byte(s.Value)
				}
				if err := agrees(w, model, s); err != nil {
					return err
				}
			}
			return outcome
		}))
		if outcome == nil {
			stored = model
		}
		require.NoError(t, rapid.SampledFrom(replicas).Draw(t, "reader").View(t.Context(), func(r kv.Reader) error {
			return errors.Join(agrees(r, stored, steps[0]), agrees(r, stored, step{Keys: slices.Collect(maps.Keys(model))}))
		}))
	})
}
