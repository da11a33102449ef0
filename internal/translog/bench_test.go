package translog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/translog"
)

func BenchmarkLog(b *testing.B) {
	for _, subjects := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("subjects=", subjects), func(b *testing.B) { benchmarkLog(b, subjects) })
	}
}

func benchmarkLog(b *testing.B, subjects int) {
	b.Helper()
	const state = "a ledger's head: a count and a hash....."
	engine, random := new(kvtest.Engine), rand.New(rand.NewPCG(1, 2))
	h := newHub(b, kv.New(engine))
	for batch := range slices.Chunk(changes(subjects, state), 1000) {
		h.commit(batch...)
	}
	b.Logf("%d bytes stored for each subject", int(engine.Bytes.Load())/subjects)
	pin := h.read(firstContact).Pin

	b.Run("monitor", func(b *testing.B) {
		for b.Loop() {
			must(newMonitor(kvtest.Memory(), h, "").Poll(b.Context()))
		}
		b.ReportMetric(float64(b.N*subjects)/b.Elapsed().Seconds(), "changes/s")
	})
	// Each batch is appended, signed, cosigned, published and pruned.
	for _, size := range []int{1, 32} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			batch := make([]translog.Change, size)
			engine.Reads.Store(0)
			engine.Writes.Store(0)
			before := int(engine.Bytes.Load())
			for b.Loop() {
				for i := range batch {
					batch[i] = change(random.IntN(subjects), state)
				}
				h.commit(batch...)
			}
			count := float64(b.N * size)
			b.ReportMetric(count/b.Elapsed().Seconds(), "changes/s")
			b.ReportMetric(float64(engine.Reads.Load())/count, "reads/change")
			b.ReportMetric(float64(engine.Writes.Load())/count, "writes/change")
			b.ReportMetric(float64(int(engine.Bytes.Load())-before)/count, "B-grown/change")
		})
	}
	bundle := h.bundle(pin, account(7))
	b.Run("prove", func(b *testing.B) {
		for b.Loop() {
			h.bundle(pin, account(random.IntN(subjects)))
		}
		b.ReportMetric(float64(len(bundle)), "B/bundle")
	})
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			_, err := h.trust.Verify(bundle, pin, time.Now(), account(7))
			require.NoError(b, err)
		}
	})
}
