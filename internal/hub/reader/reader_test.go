package reader

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/pool"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestOnlyAFewMirrorsStayOpen(t *testing.T) {
	ctx, options := t.Context(), oxygen.Options{Owner: identity.GenerateKey(), Device: identity.GenerateKey()}
	repo, err := oxygen.Init(ctx, t.TempDir(), oxygen.InitOptions{Name: "Owner", Options: options})
	require.NoError(t, err)
	defer repo.Close()
	remote, err := repo.InitVault(ctx, t.TempDir(), oxygen.InitVaultOptions{})
	require.NoError(t, err)
	address, err := vault.ParseAddress(remote.URL)
	require.NoError(t, err)

	r, dir := &Reader{ctx: ctx, mirrors: map[identity.KeyID]*mirror{}}, t.TempDir()
	const all = 2 * maxIdle
	for i := range byte(all) {
		copied, err := oxygen.OpenMirror(ctx, address, dir, options)
		require.NoError(t, err)
		defer copied.Close()
		m := r.mirrorOf(identity.KeyID{i})
		if o := m.share(&opened{Mirror: copied, of: m}); i > 0 {
			m.release(o)
		}
	}
	for key, m := range r.mirrors {
		require.Equal(t, key[0] == 0 || key[0] >= all-maxIdle, m.open != nil, "mirror %d: the one in use stays, and the latest", key[0])
	}
}

func TestAJobKeepsWithinItsRoom(t *testing.T) {
	free := int64(minFree)
	m := &mirror{Reader: &Reader{Options: Options{Free: func() (int64, error) { return free, nil }}}, dir: t.TempDir()}
	job := func(ciphertext int64) error {
		_, finish := m.watchRoom(t.Context(), hub.Reading{Bytes: ciphertext})
		return finish()
	}
	file, err := os.Create(filepath.Join(m.dir, "sparse"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(slack+swelling<<20))
	require.ErrorIs(t, job(1<<19), errTooLarge)
	require.NoError(t, job(2<<20))
	free--
	require.ErrorIs(t, job(2<<20), errDiskFull)
}

func TestAFailureIsNotRetriedUnasked(t *testing.T) {
	m := (&Reader{ctx: t.Context(), mirrors: map[identity.KeyID]*mirror{}}).mirrorOf(identity.KeyID{})
	m.takeTurn(t.Context()) // so that an update would stay in sight
	m.failure, m.failedOn, m.failedAt = errTooLarge, 7, time.Now().Add(-2*retryAfter)
	m.catchUp(t.Context(), hub.Reading{Events: 7})
	require.Nil(t, m.updating)
	require.NotNil(t, m.startUpdate(hub.Reading{Events: 7}))
}

func TestAPagesBackgroundWorkWaitsItsTurnAndEndsWithTheReading(t *testing.T) {
	r := &Reader{ctx: t.Context(), mirrors: map[identity.KeyID]*mirror{}, checks: pool.New(maxChecks, checksOfAccount)}
	m := r.mirrorOf(identity.KeyID{})
	o := m.share(&opened{of: m})
	started, ended := make(chan struct{}, 2), make(chan error, 2)
	work := func(ctx context.Context) error {
		started <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}
	o.Go(t.Context(), work, func(err error) { ended <- err })
	<-started
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	o.Go(brief, work, func(err error) { ended <- err })
	require.ErrorIs(t, <-ended, context.DeadlineExceeded)
	require.Empty(t, started, "one account has one at a time")
	m.stop()
	require.ErrorIs(t, <-ended, context.Canceled)

	m = r.mirrorOf(identity.KeyID{1})
	m.share(&opened{of: m}).Go(t.Context(), func(context.Context) error { panic("out of range") }, func(err error) { ended <- err })
	require.ErrorContains(t, <-ended, "out of range")
	r.running.Wait()
}
