package reader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/web"
)

// lastWords is how long a page that is out of time gets to say so.
const lastWords = 5 * time.Second

var errSlow = errors.New("this page takes more than a minute")

// Serve answers with one of a repository's pages, as of all of the reading's
// events, for an account that the caller has found to be a member. After an error it has written nothing.
func (r *Reader) Serve(w http.ResponseWriter, request *http.Request, account string, reading hub.Reading, options web.Options) error {
	ctx, cancel := context.WithTimeoutCause(request.Context(), pageTimeout, errSlow)
	defer cancel()
	// A browser that does not read would otherwise keep its slot.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(pageTimeout + lastWords)) // a writer without deadlines does not block
	m := r.mirrorOf(reading.Key)
	defer context.AfterFunc(m.ctx, cancel)()
	if err := m.await(ctx, reading); err != nil {
		return err
	}
	leave := r.pages.Wait(ctx, account, 1)
	if leave == nil {
		return hub.ErrBusy
	}
	defer leave()
	o, err := m.reopen(ctx, reading)
	if err != nil {
		return fmt.Errorf("open the mirror: %w", err)
	}
	ctx, done := r.memory.enter(ctx)
	defer done()
	defer m.release(o)
	o.pagesAt(options).ServeHTTP(w, request.WithContext(ctx))
	return nil
}

func (o *opened) pagesAt(options web.Options) http.Handler {
	options.Hub = o
	site, found := o.sites.Get(options)
	if !found {
		site = web.New(o.Repo(), options)
		o.sites.Add(options, site)
	}
	return site
}

// Go implements [web.Hub]. The work keeps the mirror open, and ends with the hub's reading.
func (o *opened) Go(ctx context.Context, work func(context.Context) error, done func(error)) {
	m := o.of
	m.mu.Lock()
	o.users++ // the page that asks is one, so it is not idle
	m.mu.Unlock()
	m.running.Go(func() {
		defer m.release(o)
		ctx, cancel := context.WithTimeout(ctx, jobTimeout)
		defer cancel()
		defer context.AfterFunc(m.ctx, cancel)()
		leave := m.checks.Wait(ctx, o.reading.Account, 1)
		if leave == nil {
			done(ctx.Err())
			return
		}
		defer leave()
		done(m.memory.persist(ctx, work))
	})
}

// Explain implements [web.Hub].
func (o *opened) Explain(err error) string {
	if _, crowded := errors.AsType[crowdedError](err); crowded || errors.Is(err, hub.ErrLimit) || errors.Is(err, errSlow) {
		return err.Error()
	}
	if !errors.Is(err, context.Canceled) {
		o.of.server.Logger.Error("cannot make a page", "vault", o.reading.Address.Vault.Short(), "error", err)
	}
	return "The hub has failed, and its operator's log says how."
}
