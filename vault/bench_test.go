package vault_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func ledger(b *testing.B, events int) *team {
	b.Helper()
	m := newTeamIn(b, vault.Dir(b.TempDir()))
	m.join("teammate", vault.RoleWriter)
	for range events {
		m.say(m.owner, "event")
	}
	return m
}

func BenchmarkOpenAndPublish(b *testing.B) {
	for _, events := range []int{10, 3000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			m, home := ledger(b, events), identity.Home(b.TempDir())
			pin, draft := m.owner.Pin(), vault.Draft{Kind: vault.KindPush, Data: noise(1, 8000)}
			for b.Loop() {
				v, err := vault.Open(b.Context(), m.store, m.address, vault.Options{Device: key(laptop("owner")), Pin: pin, Home: home})
				require.NoError(b, err)
				event, err := m.publish(v, draft)
				require.NoError(b, err)
				pin = event.Pin()
			}
		})
	}
}

func BenchmarkReplay1000(b *testing.B) {
	m := ledger(b, 1000)
	for b.Loop() {
		m.open(laptop("teammate"))
	}
}

func BenchmarkStream(b *testing.B) {
	const size = 256 << 20
	m := ledger(b, 0)
	write := func(ctx context.Context, seed byte) vault.Stream {
		w := m.owner.NewWriter(ctx, vault.WriterOptions{})
		_, err := io.CopyN(w, rand.NewChaCha8([32]byte{seed}), size)
		require.NoError(b, err)
		stream, err := w.Finish()
		require.NoError(b, err)
		return stream
	}
	var stream vault.Stream
	b.Run("write", func(b *testing.B) {
		b.SetBytes(size)
		for seed := byte(0); b.Loop(); seed++ {
			stream = write(b.Context(), seed)
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			r := m.owner.NewReader(b.Context(), stream, vault.ReaderOptions{})
			n, err := io.Copy(io.Discard, r)
			require.NoError(b, err)
			require.EqualValues(b, size, n)
			r.Close()
		}
	})
}
