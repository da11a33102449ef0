// Package grace lets a call that has taken effect finish, although its context has ended.
// Otherwise its caller would take it for one that has changed nothing.
package grace

import (
	"context"
	"time"
)

// Period is how long such a call may go on. Tests of what is then left undone set it to zero.
var Period = 10 * time.Second

// Extend returns a context that ends a Period after ctx does. Call stop when the work is done.
func Extend(ctx context.Context) (_ context.Context, stop func()) {
	period := Period
	if period == 0 || ctx.Done() == nil {
		return ctx, func() {}
	}
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(period):
			cancel()
		case <-extended.Done():
		}
	})
	return extended, func() {
		unwatch()
		cancel()
	}
}
