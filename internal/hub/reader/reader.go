// Package reader keeps a hub's plaintext: a verified mirror of each repository
// that has admitted the hub. It judges their events, and serves their pages.
//
// A mirror is a cache, which each replica has for itself. Who may read, and how
// far a ledger has come, are for the hub's database to say at each request.
package reader

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/pool"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	client "github.com/oxygen-vcs/oxy/vault/hub"
)

const (
	// Jobs update a mirror or judge an event. They count against the account that
	// created the repository, and pages against the one that asks for them.
	maxJobs, jobsOfAccount   = 8, 2
	maxPages, pagesOfAccount = 32, 8
	// Checks are the verifications that a page starts. They count as jobs do.
	maxChecks, checksOfAccount = 2, 1
	// maxIdle is how many mirrors stay open, with their caches, while nobody uses them.
	maxIdle = 16

	jobTimeout  = 30 * time.Minute
	pageTimeout = time.Minute
	// judgeWait is less than a client's patience. The job goes on, and the client asks again.
	judgeWait = 45 * time.Second
	pageWait  = 3 * time.Second
	// retryAfter is how long a mirror that has failed is left alone, unless its ledger grows.
	retryAfter = time.Minute
)

// Options say where mirrors are kept.
type Options struct {
	// Dir is made if need be, and closed to other users. Replicas may share it.
	Dir string
	// Free, if it is set, returns the bytes that are left on its disk.
	Free func() (int64, error)
	// Memory is how large the process's heap may grow while it reads, in bytes. The default is 4 GB.
	Memory int64
}

// A Reader implements [hub.Reader].
type Reader struct {
	Options
	server *hub.Server
	// own is this replica's part of Dir, for as long as it has the lock.
	own  string
	held *lock.Lock

	jobs, pages, checks *pool.Pool
	memory              heapGuard
	ctx                 context.Context
	stop                context.CancelFunc
	running             sync.WaitGroup

	mu      sync.Mutex
	mirrors map[identity.KeyID]*mirror
	idle    []*opened // the longest unused first
}

// New makes a server a reader of the repositories that admit it. Close it before the server.
func New(server *hub.Server, options Options) (*Reader, error) {
	r := &Reader{
		Options: options, server: server, mirrors: map[identity.KeyID]*mirror{},
		jobs: pool.New(maxJobs, jobsOfAccount), pages: pool.New(maxPages, pagesOfAccount), checks: pool.New(maxChecks, checksOfAccount),
	}
	r.memory = heapGuard{limit: cmp.Or(options.Memory, defaultMemory), heap: heapBytes, shed: r.closeIdle}
	if err := r.claim(); err != nil {
		return nil, err
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	server.SetReader(r)
	r.running.Go(func() { r.every(r.Sweep) })
	r.running.Go(func() { r.every(r.catchUpAll) })
	r.running.Go(func() { r.memory.watch(r.ctx) })
	return r, nil
}

// Close ends the reader's own work. End the server's requests first.
func (r *Reader) Close() {
	r.stop()
	r.running.Wait()
	r.closeIdle()
	r.held.Release()
}

func (r *Reader) closeIdle() {
	r.mu.Lock()
	idle := r.idle
	for _, o := range idle {
		o.of.open = nil
	}
	r.idle = nil
	r.mu.Unlock()
	for _, o := range idle {
		_ = o.Close() // every write was synced by its transaction
	}
}

// Request implements [hub.Reader]. The owner key signs once and is kept nowhere, so the hub can never edit a keyring.
func (*Reader) Request(ctx context.Context, address vault.Address, key *identity.PrivateKey) (string, error) {
	v, err := oxygen.OpenVault(ctx, address.String(), oxygen.Options{Owner: identity.GenerateKey(), Device: key})
	if err != nil {
		return "", err
	}
	request, err := v.RequestToJoin(ctx, oxygen.JoinOptions{Name: "The hub", Label: client.ReaderLabel})
	return request.Text, err
}

// Changed implements [hub.Reader].
func (r *Reader) Changed(reading hub.Reading) { r.mirrorOf(reading.Key).startUpdate(reading) }

// Ended implements [hub.Reader].
func (r *Reader) Ended(key identity.KeyID) {
	r.running.Go(func() {
		if err := r.mirrorOf(key).end(); err != nil {
			r.server.Logger.Error("cannot delete a repository's plaintext", "error", err)
		}
	})
}

// A verdict is ready once done is closed.
type verdict struct {
	event []byte
	done  chan struct{}
	void  string
	err   error
}

// Judge implements [hub.Reader].
func (r *Reader) Judge(ctx context.Context, reading hub.Reading, event []byte) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, judgeWait, hub.ErrBusy)
	defer cancel()
	m := r.mirrorOf(reading.Key)
	r.mu.Lock()
	v := m.judging
	r.mu.Unlock()
	if v == nil || !slices.Equal(v.event, event) {
		leave, err := m.enter(ctx, reading)
		if err != nil {
			return "", context.Cause(ctx)
		}
		v = &verdict{event: event, done: make(chan struct{})}
		r.mu.Lock()
		m.judging = v
		r.mu.Unlock()
		r.running.Go(func() {
			defer close(v.done)
			defer leave()
			v.void, v.err = m.judge(reading, event)
		})
	}
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-v.done:
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.judging == v {
		m.judging = nil
	}
	return v.void, v.err
}
