package hub

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/oxygen-vcs/oxy/internal/hub/wire"
)

const (
	// The bytes of large bodies that a replica holds at once, in each direction.
	// Strangers have their own, so that they cannot keep members waiting.
	knownBytes    = 512 << 20
	strangerBytes = 128 << 20
	// shares is how many addresses it takes to use up a pool.
	shares   = 4
	roomWait = 30 * time.Second
)

// A pool is room in memory.
type pool struct {
	all   *semaphore.Weighted
	share int64

	mu        sync.Mutex
	addresses map[string]*poolShare
}

type poolShare struct {
	*semaphore.Weighted
	users int
}

func newPool(bytes int64) *pool {
	return &pool{all: semaphore.NewWeighted(bytes), share: bytes / shares, addresses: map[string]*poolShare{}}
}

func (p *pool) use(address string, change int) *poolShare {
	p.mu.Lock()
	defer p.mu.Unlock()
	share := p.addresses[address]
	if share == nil {
		share = &poolShare{Weighted: semaphore.NewWeighted(p.share)}
		p.addresses[address] = share
	}
	if share.users += change; share.users == 0 {
		delete(p.addresses, address)
	}
	return share
}

// take returns the function that gives the room back, or nil if acquire gets none.
func (p *pool) take(address string, bytes int64, acquire func(*semaphore.Weighted, int64) bool) func() {
	bytes = min(bytes, p.share)
	share := p.use(address, 1)
	if acquire(share.Weighted, bytes) {
		if acquire(p.all, bytes) {
			return func() {
				p.all.Release(bytes)
				share.Release(bytes)
				p.use(address, -1)
			}
		}
		share.Release(bytes)
	}
	p.use(address, -1)
	return nil
}

// pools are those of one direction.
type pools struct{ known, strangers *pool }

func newPools() pools { return pools{newPool(knownBytes), newPool(strangerBytes)} }

// A room is what one call holds for its request, or for its answer. A small body needs none.
type room struct {
	pools
	bytes   int64
	release func()
}

func (r *room) leave() {
	if r.release != nil {
		r.release()
	}
	r.bytes, r.release = 0, nil
}

func (r *room) take(c *call, bytes int64, acquire func(*semaphore.Weighted, int64) bool) bool {
	if bytes <= r.bytes+wire.Overhead {
		return true
	}
	r.leave() // or two calls could wait for each other
	from := r.strangers
	if c.credential != nil || c.repo != nil {
		from = r.known
	}
	if r.release = from.take(c.address, bytes, acquire); r.release != nil {
		r.bytes = bytes
	}
	return r.release != nil
}

func (r *room) try(c *call, bytes int64) bool {
	return r.take(c, bytes, (*semaphore.Weighted).TryAcquire)
}

func (r *room) wait(c *call, bytes int64) error {
	if r.try(c, bytes) {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	if !r.take(c, bytes, func(s *semaphore.Weighted, n int64) bool { return s.Acquire(ctx, n) == nil }) {
		return fail(wire.Unavailable, "too many large requests are under way")
	}
	return nil
}
