package hub

import (
	"context"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hub/pool"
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

// pools are those of one direction.
type pools struct{ known, strangers *pool.Pool }

func newPools() pools {
	return pools{pool.New(knownBytes, knownBytes/shares), pool.New(strangerBytes, strangerBytes/shares)}
}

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

func (r *room) take(c *call, bytes int64, acquire func(*pool.Pool) (release func())) bool {
	if bytes <= r.bytes+wire.Overhead {
		return true
	}
	r.leave() // or two calls could wait for each other
	from := r.strangers
	if c.credential != nil || c.repo != nil {
		from = r.known
	}
	if r.release = acquire(from); r.release != nil {
		r.bytes = bytes
	}
	return r.release != nil
}

func (r *room) try(c *call, bytes int64) bool {
	return r.take(c, bytes, func(p *pool.Pool) func() { return p.Try(c.address, bytes) })
}

func (r *room) wait(c *call, bytes int64) error {
	if r.try(c, bytes) {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	if !r.take(c, bytes, func(p *pool.Pool) func() { return p.Wait(ctx, c.address, bytes) }) {
		return fail(wire.Unavailable, "too many large requests are under way")
	}
	return nil
}
