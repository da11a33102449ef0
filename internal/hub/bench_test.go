package hub_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oxygen-vcs/oxy/vault"
)

// BenchmarkPush has 200 pushers, each with a repository, in the hub's own process.
// A push reads the ledger's end, appends 4 KiB, and verifies both proofs.
func BenchmarkPush(b *testing.B) {
	const accounts, each = 20, 10
	s := newSite(b, embedded(b))
	var vaults []*vault.Vault
	for i := range accounts {
		u := s.machine("", "")
		u.signUp(fmt.Sprint("owner", i))
		for j := range each {
			vaults = append(vaults, u.create(fmt.Sprint("app", j)))
		}
	}
	took := make([]time.Duration, b.N)
	var begun atomic.Int64
	var pushers sync.WaitGroup
	b.ResetTimer()
	for _, v := range vaults {
		pushers.Go(func() {
			for n := begun.Add(1); n <= int64(b.N); n = begun.Add(1) {
				start := time.Now()
				s.publish(v, vault.Draft{Kind: vault.KindPush, Data: make([]byte, 4<<10)})
				took[n-1] = time.Since(start)
			}
		})
	}
	pushers.Wait()
	slices.Sort(took)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "pushes/s")
	b.ReportMetric(float64(took[b.N*99/100].Milliseconds()), "p99-ms")
}
