package main

import (
	"fmt"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hubload"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

// hubTarget is in pushes a second, on the embedded storage.
const hubTarget = 500

func (b *bench) hubEmbedded() []result {
	r, rate := b.hubLoad("bbolt and a directory", hubload.Options{}, 1, hubload.SmallPush)
	r.target, r.verdict = fmt.Sprintf("%d a second", hubTarget), judge(rate >= hubTarget)
	large, _ := b.hubLoad("bbolt and a directory", hubload.Options{}, 1, chunkedPush)
	return []result{r, large}
}

// chunkedPush is too large for an event, so it also reaches the blob store.
const chunkedPush = 100 * kilobyte

func (b *bench) hubReplicas() (results []result) {
	database := must(testserver.StartPostgres(b.ctx))
	b.afterRow(func() { check(database.Stop()) })
	bucket := must(testserver.StartS3(b.ctx))
	b.afterRow(func() { check(bucket.Stop()) })
	for _, load := range []struct {
		storage         string
		replicas, bytes int
	}{
		{"PostgreSQL and S3, one replica", 1, hubload.SmallPush},
		{"PostgreSQL and S3, two replicas", 2, hubload.SmallPush},
		{"PostgreSQL and S3, two replicas", 2, chunkedPush},
	} {
		o := hubload.Options{Database: must(database.NewDatabase(b.ctx)), Blobs: bucket.NewPrefix(), Credentials: bucket.Credentials}
		r, _ := b.hubLoad(load.storage, o, load.replicas, load.bytes)
		results = append(results, r)
	}
	return results
}

// hubLoad gives each pusher a repository. It then kills the hub, and reads every push back from a new one.
func (b *bench) hubLoad(storage string, o hubload.Options, count, bytes int) (_ result, rate float64) {
	if b.hubProgram == "" {
		b.hubProgram = must(hubload.Build(b.ctx, b.runDir()))
	}
	o.Program, o.Dir = b.hubProgram, b.rowDir()
	start := func() *hubload.Replica {
		replica := must(hubload.Start(b.ctx, o))
		b.afterRow(func() { replica.Kill() })
		return replica
	}
	var replicas []*hubload.Replica
	for range count {
		replicas = append(replicas, start())
	}
	crowd := must(hubload.NewCrowd(b.ctx, b.pushers, b.pushers, replicas...))
	rounds := b.pushes
	if bytes > hubload.SmallPush {
		rounds = max(1, rounds/5)
	}
	var took []time.Duration
	elapsed := b.timed(func() { took = must(crowd.Push(b.ctx, rounds, func(int) int { return bytes })) })
	var busy time.Duration
	for _, replica := range replicas {
		busy += replica.Kill()
	}
	successor := start()
	crowd.Use(successor)
	expect(must(crowd.Verify(b.ctx)) == len(took), "some pushes were not checked")
	successor.Kill()

	rate = float64(len(took)) / elapsed.Seconds()
	return result{
		work: fmt.Sprintf("%d pushes of %s to %d repositories at once; %s", len(took), size(int64(bytes)), b.pushers, storage),
		oxygen: fmt.Sprintf("%s a second; median %s, p99 %s; %s of the hub's CPU each",
			figure(rate), duration(took[len(took)/2]), duration(took[len(took)*99/100]), duration(busy/time.Duration(len(took)))),
	}, rate
}
