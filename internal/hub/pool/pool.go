// Package pool shares out something scarce, so that no one holder can take all of it.
package pool

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Pool has a total, and a share of that for each holder.
type Pool struct {
	all   *semaphore.Weighted
	share int64

	mu      sync.Mutex
	holders map[string]*share
}

type share struct {
	*semaphore.Weighted
	users int
}

// New returns a pool of which nothing is taken.
func New(total, ofHolder int64) *Pool {
	return &Pool{all: semaphore.NewWeighted(total), share: ofHolder, holders: map[string]*share{}}
}

// Try returns the function that gives the amount back, or nil if that is not free. More than a share counts as one.
func (p *Pool) Try(holder string, amount int64) (release func()) {
	return p.take(holder, amount, (*semaphore.Weighted).TryAcquire)
}

// Wait is Try, but waits until ctx ends.
func (p *Pool) Wait(ctx context.Context, holder string, amount int64) (release func()) {
	return p.take(holder, amount, func(s *semaphore.Weighted, n int64) bool { return s.Acquire(ctx, n) == nil })
}

// Holders counts those who have something, or wait for it.
func (p *Pool) Holders() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.holders)
}

func (p *Pool) use(holder string, change int) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.holders[holder]
	if s == nil {
		s = &share{Weighted: semaphore.NewWeighted(p.share)}
		p.holders[holder] = s
	}
	if s.users += change; s.users == 0 {
		delete(p.holders, holder)
	}
	return s
}

func (p *Pool) take(holder string, amount int64, acquire func(*semaphore.Weighted, int64) bool) func() {
	amount = min(amount, p.share)
	s := p.use(holder, 1)
	if acquire(s.Weighted, amount) {
		if acquire(p.all, amount) {
			return func() {
				p.all.Release(amount)
				s.Release(amount)
				p.use(holder, -1)
			}
		}
		s.Release(amount)
	}
	p.use(holder, -1)
	return nil
}
