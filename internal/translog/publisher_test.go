package translog_test

import (
	"bytes"
	"context"
	"errors"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/internal/translog/witnesstest"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// hooked runs a function before each request to a witness.
type hooked struct {
	witness.Cosigner
	before func(context.Context) error
}

func (h hooked) Cosign(ctx context.Context, old int64, proof tlog.TreeProof, checkpoint []byte) ([]byte, error) {
	if err := h.before(ctx); err != nil {
		return nil, err
	}
	return h.Cosigner.Cosign(ctx, old, proof, checkpoint)
}

func hung(calls *atomic.Int64) witness.Cosigner {
	return hooked{before: func(ctx context.Context) error {
		calls.Add(1)
		<-ctx.Done()
		return ctx.Err()
	}}
}

func serve(t *testing.T, w *witness.Witness) witness.Cosigner {
	t.Helper()
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	return must(witness.NewClient(server.URL, server.Client()))
}

func TestThirdPartyWitness(t *testing.T) {
	url, key := witnesstest.Litewitness(t, newLog().Key())
	trust, db := must(transparency.NewTrust(newLog().Key(), transparency.TrustOptions{WitnessKeys: []string{key}, Quorum: 1, MaxAge: maxAge})), kvtest.Memory()
	start := func(db *kv.DB) *hub { return newHubWith(t, db, trust, must(witness.NewClient(url, nil))) }
	h := start(db)
	h.commit()
	pin := h.read(firstContact, account(0)).Pin
	var copied *kv.DB
	for round := range 3 {
		copied = kvtest.Clone(db)
		h = start(db) // which learns the witness's size from a conflict
		h.commit(changes(19, "state")...)
		result := h.read(pin, account(0))
		require.EqualValues(t, round+1, result.States[0].Version)
		pin = result.Pin
	}
	forked := start(copied)
	require.ErrorIs(t, forked.publisher.Await(t.Context(), forked.append(changes(20, "fork")...)), witness.ErrInconsistent)
}

func TestReplicasRace(t *testing.T) {
	const writers, each = 12, 10
	db := kvtest.Memory()
	cosigners := []witness.Cosigner{serve(t, newWitness(0, kvtest.Memory())), serve(t, newWitness(1, kvtest.Memory()))}
	var replicas [3]*hub
	for i := range replicas {
		replicas[i] = newHubWith(t, db, trustIn(2, 2), cosigners...)
	}
	var mu sync.Mutex
	var shared transparency.Pin
	var group sync.WaitGroup
	for n := range writers {
		group.Go(func() {
			for i := range each {
				writer, reader := replicas[n%3], replicas[(n+i)%3]
				assert.NoError(t, writer.publisher.Await(t.Context(), writer.append(change(n, "state"))))
				mu.Lock()
				pin := shared
				mu.Unlock()
				result, err := reader.ask(pin, account(n))
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, i+1, result.States[0].Version)
				mu.Lock()
				shared, err = shared.Advance(result)
				mu.Unlock()
				assert.NoError(t, err)
			}
		})
	}
	group.Wait()
	require.EqualValues(t, writers*each, shared.Size())
}

func TestOvertakenBesideADeadWitness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, live, trust := kvtest.Memory(), newWitness(0, kvtest.Memory()), trustIn(1, 2)
		fast := newHubWith(t, db, trust, live)
		overtake := sync.OnceFunc(func() { fast.commit(change(1, "overtakes")) })
		slow := newHubWith(t, db, trust, hung(new(atomic.Int64)), hooked{live, func(context.Context) error { overtake(); return nil }})
		began := time.Now()
		slow.commit(change(0, "first"))
		require.Less(t, time.Since(began), time.Second)
		require.EqualValues(t, 2, slow.read(firstContact).Size)
		time.Sleep(time.Minute)
	})
}

func TestDeadWitness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		h := newHubWith(t, kvtest.Memory(), trustIn(1, 2), hung(&calls), newWitness(1, kvtest.Memory()))
		began := time.Now()
		for range 20 {
			h.commit(change(0, "state"))
		}
		synctest.Wait()
		require.Zero(t, time.Since(began))
		require.EqualValues(t, 1, calls.Load(), "one request at a time")

		needed := newHubWith(t, kvtest.Memory(), trustIn(2, 2), hung(&calls), newWitness(1, kvtest.Memory()))
		require.ErrorIs(t, needed.publisher.Await(t.Context(), needed.append(change(0, "state"))), witness.ErrNoQuorum)
		time.Sleep(time.Minute)
	})
}

func TestRunKeepsTheCheckpointFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		var calls, reports atomic.Int64
		h := newHubWith(t, kvtest.Memory(), trustIn(1, 1), hooked{newWitness(0, kvtest.Memory()), func(context.Context) error {
			if calls.Add(1); down.Load() {
				return errors.New("down")
			}
			return nil
		}})
		h.commit(change(0, "state"))
		go h.publisher.Run(t.Context(), func(error) { reports.Add(1) })
		time.Sleep(3*maxAge + time.Second)
		pin := h.read(firstContact).Pin
		require.EqualValues(t, 10, calls.Load(), "three times in each maximum age")

		down.Store(true)
		require.ErrorIs(t, h.publisher.Await(t.Context(), h.append(change(0, "waits"))), witness.ErrNoQuorum)
		require.EqualValues(t, 1, h.read(pin, account(0)).States[0].Version)
		time.Sleep(maxAge)
		_, err := h.ask(pin)
		require.IsType(t, new(transparency.StaleError), err)
		require.Positive(t, reports.Load())

		down.Store(false)
		time.Sleep(time.Minute)
		require.EqualValues(t, 2, h.read(pin, account(0)).States[0].Version)
	})
}

type canned []byte

func (c canned) Cosign(context.Context, int64, tlog.TreeProof, []byte) ([]byte, error) { return c, nil }

func TestUselessAnswersMakeNoQuorum(t *testing.T) {
	f := newForger()
	f.cosigned = []time.Time{{}, time.Now().Add(-time.Hour)}
	lines := bytes.SplitAfter(f.checkpoint(), []byte("\n"))
	for reason, second := range map[string]witness.Cosigner{
		"answered twice":              newWitness(0, kvtest.Memory()),
		"a key in the trust settings": newWitness(7, kvtest.Memory()),
		"no valid cosignature":        canned("nonsense"),
		"the clock of witness":        canned(lines[5]),
		"give it the log's key":       serve(t, must(witness.New("stranger", [32]byte{5}, kvtest.Memory()))),
	} {
		h := newHubWith(t, kvtest.Memory(), trustIn(2, 2), newWitness(0, kvtest.Memory()), second)
		err := h.publisher.Await(t.Context(), 0)
		require.ErrorIs(t, err, witness.ErrNoQuorum)
		require.ErrorContains(t, err, reason)
	}
	_, err := translog.NewPublisher(newLog(), nil, trustIn(2, 2), newWitness(0, nil))
	require.ErrorContains(t, err, "the quorum is 2")
}

func TestRestoredBackupIsNamed(t *testing.T) {
	db, outside := kvtest.Memory(), newWitness(0, kvtest.Memory())
	h := newHubWith(t, db, trustIn(1, 1), outside)
	h.commit(change(0, "state"))
	restored := newHubWith(t, kvtest.Clone(db), h.trust, outside)
	h.commit(changes(5, "lost")...)
	require.ErrorContains(t, restored.publisher.Await(t.Context(), restored.append(change(0, "new"))), "storage has lost changes")
}
