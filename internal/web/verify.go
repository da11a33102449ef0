package web

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	// patience is how long a request waits for a verification.
	patience = 50 * time.Millisecond
	// neglect is how long one goes on when no page asks how it is getting on.
	neglect = 30 * time.Second
)

// A verification judges all moves again. That checks every change that they add, so it outlasts the request.
type verification struct {
	id      string
	started identity.Time
	abandon *time.Timer
	done    chan struct{}
	// These are set when done is closed.
	found     oxygen.VerifyResult
	err       error
	abandoned bool
}

func (v *verification) ended() bool {
	select {
	case <-v.done:
		return true
	default:
		return false
	}
}

// A verifier runs one verification at a time, and keeps the last.
type verifier struct {
	mu   sync.Mutex
	last *verification
}

// await returns the verification with an ID, or else one that is under way or new. It may not have ended.
func (r *verifier) await(ctx context.Context, s *site, id string) *verification {
	r.mu.Lock()
	if v := r.last; v == nil || v.ended() && (v.id != id || v.abandoned) {
		r.last = s.startVerification(context.WithoutCancel(ctx))
	}
	v := r.last
	v.abandon.Reset(neglect)
	r.mu.Unlock()
	select {
	case <-v.done:
	case <-time.After(patience):
	}
	return v
}

func (s *site) startVerification(ctx context.Context) *verification {
	ctx, cancel := context.WithCancel(ctx)
	v := &verification{id: rand.Text(), started: identity.At(time.Now()), abandon: time.AfterFunc(neglect, cancel), done: make(chan struct{})}
	verify := func(ctx context.Context) (err error) {
		v.found, err = s.repo.Verify(ctx, oxygen.VerifyOptions{Revset: "none()"})
		return err
	}
	done := func(err error) {
		v.err, v.abandoned = err, err != nil && ctx.Err() != nil
		cancel()
		close(v.done)
	}
	if s.hub != nil {
		s.hub.Go(ctx, verify, done)
	} else {
		go func() { done(verify(ctx)) }()
	}
	return v
}
