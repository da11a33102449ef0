package work

import (
	"context"
	"errors"
	"fmt"

	"github.com/oxygen-vcs/oxy/internal/checkout"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// MaxAttempts bounds how often work begins again. Each time, another process has made progress.
const MaxAttempts = 1000

// ErrUnfinished marks a failure that came after the command was stored.
var ErrUnfinished = errors.New("the command has taken effect, but is unfinished")

// Try runs fn on a fresh picture of the repository, until that holds still.
func (w *Space) Try(ctx context.Context, fn func(*Attempt) error) (err error) {
	for range MaxAttempts {
		k, err := w.Begin(ctx)
		if err != nil {
			return err
		}
		err = fn(k)
		stale := k.Overtaken(err)
		if k.Close(); !stale {
			return err
		}
	}
	return fmt.Errorf("%w too often: try again", history.ErrStale)
}

// Overtaken reports whether the attempt has failed only for what others did meanwhile, and should begin again.
func (k *Attempt) Overtaken(err error) bool {
	return errors.Is(err, history.ErrStale) || errors.Is(err, store.ErrCorrupt) && k.EpochChanged()
}

// Query is [Space.Try] for work that needs neither the workspace's lock nor its files.
func Query[T any](ctx context.Context, w *Space, fn func(*Attempt) (T, error)) (result T, err error) {
	err = w.Try(ctx, func(k *Attempt) (err error) {
		result, err = fn(k)
		return err
	})
	return result, err
}

// View is [Query] for work that only reads. It sees what has been done with git, without storing that.
func View[T any](ctx context.Context, w *Space, fn func(*Attempt) (T, error)) (T, error) {
	return Query(ctx, w, func(k *Attempt) (result T, err error) {
		if err := k.PreviewGit(); err != nil {
			return result, err
		}
		return fn(k)
	})
}

// Update runs fn under the workspace's lock, once its files have caught up
// with its bookmark, and then carries out the checkout that fn has recorded.
func Update[T any](ctx context.Context, w *Space, fn func(*Attempt) (T, error)) (result T, err error) {
	held, err := w.Repo.LockWorkspace(ctx, w.Name)
	if err != nil {
		return result, err
	}
	defer held.Release()
	if err := w.CheckClaim(); err != nil {
		return result, err
	}
	var pending, pendingInGit, privateLagged, privateLags bool
	var opened *gitdir.Checkout
	err = w.Try(ctx, func(k *Attempt) (err error) {
		k.Locked = true
		if err := k.catchUp(checkout.Insistent); err != nil {
			return err
		}
		privateLagged = k.Record.PrivateLags
		result, err = fn(k)
		pending, pendingInGit = k.Record.Pending != nil, k.Record.Git != nil && k.Record.Git.Pending != nil
		opened, privateLags = k.Checkout, k.Record.PrivateLags
		return err
	})
	ctx, stop := grace.Extend(ctx)
	defer stop()
	if err == nil && pending {
		if err = w.Try(ctx, (*Attempt).FinishCheckout); err != nil {
			err = fmt.Errorf("%w: %w", ErrUnfinished, err)
		}
	}
	if err == nil && pendingInGit {
		err = w.Try(ctx, func(k *Attempt) error {
			k.Checkout = opened
			return w.Repo.Git.Follow(k)
		})
	}
	if err == nil && privateLags {
		// The agent may have broken its git repository, and that must not fail every later command.
		if failure := w.Try(ctx, w.Repo.Git.FollowPrivately); !privateLagged {
			err = failure
		}
	}
	return result, err
}

// Inspect runs fn, which reads the working files. If they lag behind the
// bookmark they first catch up, unless an edit would have to be rewritten.
func Inspect[T any](ctx context.Context, w *Space, fn func(*Attempt) (T, error)) (none T, _ error) {
	if err := w.CheckClaim(); err != nil {
		return none, err
	}
	var held *lock.Lock
	defer func() {
		if held != nil {
			held.Release()
		}
	}()
	return Query(ctx, w, func(k *Attempt) (result T, err error) {
		if k.Locked = held != nil; !k.Locked && (k.Record.Pending != nil || k.Behind() || k.Record.MayHaveLostFiles()) {
			k.Yield()
			if held, err = w.Repo.LockWorkspace(ctx, w.Name); err == nil {
				err = history.ErrStale
			}
			return result, err
		}
		if err := k.catchUp(checkout.Careful); err != nil {
			return result, err
		}
		k.FilesOnly = true
		if err := k.PreviewGit(); err != nil {
			return result, err
		}
		return fn(k)
	})
}

// PreviewGit has the attempt see what has been done with git, without storing that.
func (k *Attempt) PreviewGit() error {
	err := k.Space.Repo.Git.Preview(k)
	if err == nil && k.Preview {
		k.Space.bookmark.Store(new(k.Record.Bookmark))
	}
	return err
}

// Again turns the success of a preparatory step into the request to begin again.
func Again(err error) error {
	if err == nil {
		return history.ErrStale
	}
	return err
}
