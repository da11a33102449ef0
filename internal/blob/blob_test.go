package blob_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/blob/s3"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

func TestDir(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "blobs")
	open := func() blob.Store {
		store, err := blob.OpenDir(path)
		require.NoError(t, err)
		return store
	}
	store := open()
	testStore(t, store, open())

	t.Run("only old leftovers are removed", func(t *testing.T) {
		old, recent := filepath.Join(path, "incoming", "old"), filepath.Join(path, "incoming", "recent")
		require.NoError(t, errors.Join(os.WriteFile(old, nil, 0o600), os.WriteFile(recent, nil, 0o600)))
		require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-48*time.Hour)))
		open()
		left, err := filepath.Glob(filepath.Join(path, "incoming", "*"))
		require.NoError(t, err)
		require.Equal(t, []string{recent}, left)
	})
	t.Run("a lost directory is not an empty one", func(t *testing.T) {
		require.NoError(t, os.RemoveAll(path))
		_, err := store.Has(t.Context(), "name")
		require.ErrorContains(t, err, "is gone")
		require.Error(t, store.Put(t.Context(), "name", nil))
	})
}

func TestS3(t *testing.T) {
	server := testserver.During(t, testserver.StartS3)
	url, key := server.NewPrefix(), server.Credentials
	open := func(url string, key s3.Credentials) blob.Store {
		store, err := s3.Open(t.Context(), url, key)
		require.NoError(t, err)
		return store
	}
	store := open(url, key)
	testStore(t, store, open(url+"/?region=us-east-1", s3.Credentials{AccessKey: key.AccessKey + "\r\n", SecretKey: key.SecretKey + "\n"}))

	t.Run("prefixes are apart", func(t *testing.T) {
		require.NoError(t, store.Put(t.Context(), "mine", nil))
		_, err := open(server.NewPrefix(), key).Get(t.Context(), "mine")
		require.ErrorIs(t, err, blob.ErrNotFound)
	})
	t.Run("refusals keep the secret", func(t *testing.T) {
		t.Setenv("AWS_ACCESS_KEY_ID", key.AccessKey)
		t.Setenv("AWS_SECRET_ACCESS_KEY", key.SecretKey)
		for _, c := range []struct {
			url  string
			key  s3.Credentials
			want string
		}{
			{url, s3.Credentials{}, "needs an access key"},
			{url, s3.Credentials{AccessKey: key.AccessKey, SecretKey: key.SecretKey + "x"}, "signature"},
			{strings.Replace(url, "//", "//"+key.AccessKey+":"+key.SecretKey+"@", 1), key, "no credentials in it"},
			{url + "?secret=" + key.SecretKey, key, "no credentials in it"},
		} {
			_, err := s3.Open(t.Context(), c.url, c.key)
			require.ErrorContains(t, err, c.want)
			require.NotContains(t, err.Error(), key.SecretKey)
		}
		logged, err := json.Marshal(key)
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprintf("%v %+v %#v %s", key, &key, key, logged), key.SecretKey)
	})
	t.Run("a stopped server is not an empty one", func(t *testing.T) {
		require.NoError(t, server.Stop())
		_, err := store.Has(t.Context(), "mine")
		require.Error(t, err)
		require.NotErrorIs(t, err, blob.ErrNotFound)
	})
}

// testStore takes two views of one store, as two replicas have.
func testStore(t *testing.T, store, replica blob.Store) {
	t.Helper()
	ctx := t.Context()
	t.Run("life of a blob", func(t *testing.T) {
		name := strings.Repeat("a-0", blob.MaxName)[:blob.MaxName]
		for _, size := range []int{0, 1, 17 << 20} {
			data := make([]byte, size)
			rand.Read(data)
			require.NoError(t, store.Put(ctx, name, data))
			found, err := replica.Has(ctx, name)
			require.NoError(t, err)
			require.True(t, found)
			got, err := replica.Get(ctx, name)
			require.NoError(t, err)
			require.True(t, bytes.Equal(data, got))
		}
		for range 2 {
			require.NoError(t, store.Delete(ctx, name))
			found, err := replica.Has(ctx, name)
			require.NoError(t, err)
			require.False(t, found)
			_, err = replica.Get(ctx, name)
			require.ErrorIs(t, err, blob.ErrNotFound)
		}
	})
	t.Run("never torn", func(t *testing.T) {
		const size = 100 << 10
		require.NoError(t, store.Put(ctx, "shared", make([]byte, size)))
		var all errgroup.Group
		var written atomic.Bool
		all.Go(func() (err error) {
			defer written.Store(true)
			for i := 0; i < 32 && err == nil; i++ {
				err = store.Put(ctx, "shared", bytes.Repeat([]byte{byte(i)}, size))
			}
			return err
		})
		all.Go(func() (err error) {
			for err == nil && !written.Load() {
				var got []byte
				if got, err = replica.Get(ctx, "shared"); err == nil && (len(got) != size || bytes.Count(got, got[:1]) != size) {
					return errors.New("torn")
				}
			}
			return err
		})
		require.NoError(t, all.Wait())
	})
	t.Run("refusals", func(t *testing.T) {
		calls := func(ctx context.Context, name string) []error {
			_, getErr := store.Get(ctx, name)
			_, hasErr := store.Has(ctx, name)
			return []error{getErr, hasErr, store.Put(ctx, name, nil), store.Delete(ctx, name)}
		}
		for _, name := range []string{"", "..", "a/b", "aBc", "a b", "a?b", strings.Repeat("a", blob.MaxName+1)} {
			for _, err := range calls(ctx, name) {
				require.ErrorIs(t, err, blob.ErrName, name)
			}
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		for _, err := range calls(cancelled, "name") {
			require.ErrorIs(t, err, context.Canceled)
		}
		require.ErrorIs(t, store.Put(ctx, "large", make([]byte, blob.MaxSize+1)), blob.ErrSize)
	})
}
