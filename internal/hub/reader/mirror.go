package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/web"
	"github.com/oxygen-vcs/oxy/oxygen"
	client "github.com/oxygen-vcs/oxy/vault/hub"
)

// A mirror is one repository's directory, named by the hub's key there, and the work on it.
type mirror struct {
	*Reader
	key identity.KeyID
	dir string
	// ctx ends when the key leaves the keyring.
	ctx  context.Context
	stop context.CancelFunc
	// turn is held by the one job that runs.
	turn chan struct{}

	// The rest is under Reader.mu.
	open *opened
	// events is how many this process has verified. It is zero after a restart, so the first use checks the rest.
	events uint64
	// updating is closed when the update that runs or waits has reached wanted, or failed.
	updating chan struct{}
	wanted   hub.Reading
	judging  *verdict
	failure  error
	failedAt time.Time
	failedOn uint64
}

// An opened mirror has files open, and caches.
type opened struct {
	*oxygen.Mirror
	of *mirror
	// reading is as it was at the opening.
	reading hub.Reading
	users   int
	sites   *lru.Cache[web.Options, http.Handler]
}

func (r *Reader) mirrorOf(key identity.KeyID) *mirror {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.mirrors[key]
	if m == nil {
		m = &mirror{Reader: r, key: key, dir: filepath.Join(r.own, key.String()), turn: make(chan struct{}, 1)}
		m.ctx, m.stop = context.WithCancel(r.ctx)
		r.mirrors[key] = m
	}
	return m
}

// use opens the mirror, and makes it if it is not there. Only a job may do that. Release the result.
func (m *mirror) use(ctx context.Context, reading hub.Reading) (*opened, error) {
	if o := m.share(nil); o != nil {
		return o, nil
	}
	options := oxygen.Options{Device: identity.KeyFromSeed(reading.Seed), Hub: client.New(client.Options{Transport: m.server.Post, Now: m.server.Now}), Now: m.server.Now}
	copied, err := oxygen.OpenMirror(ctx, reading.Address, m.dir, options)
	if err != nil {
		return nil, err
	}
	const sitesKept = 4
	sites, _ := lru.New[web.Options, http.Handler](sitesKept) // it fails only for no room
	return m.share(&opened{Mirror: copied, of: m, reading: reading, sites: sites}), nil
}

// reopen is use for a page.
func (m *mirror) reopen(ctx context.Context, reading hub.Reading) (o *opened, err error) {
	if o := m.share(nil); o != nil {
		return o, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pageWait)
	defer cancel()
	if !m.takeTurn(ctx) {
		return m.shareOrBusy()
	}
	defer m.endTurn()
	if m.verified() == 0 {
		return nil, hub.ErrBusy // it was deleted meanwhile
	}
	return m.use(ctx, reading)
}

func (m *mirror) shareOrBusy() (*opened, error) {
	if o := m.share(nil); o != nil {
		return o, nil
	}
	return nil, hub.ErrBusy
}

// share counts another user of what is open, or else of fresh, which may be nil.
func (m *mirror) share(fresh *opened) *opened {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open = cmp.Or(m.open, fresh); m.open != nil {
		m.open.users++
		m.idle = slices.DeleteFunc(m.idle, func(o *opened) bool { return o == m.open })
	}
	return m.open
}

func (m *mirror) release(o *opened) {
	m.mu.Lock()
	var unused *opened
	if o.users--; o.users == 0 && m.open != o {
		unused = o
	} else if o.users == 0 {
		if m.idle = append(m.idle, o); len(m.idle) > maxIdle {
			unused = m.idle[0]
			m.idle, unused.of.open = slices.Delete(m.idle, 0, 1), nil
		}
	}
	if m.mu.Unlock(); unused != nil {
		_ = unused.Close() // every write was synced by its transaction
	}
}

func (m *mirror) verified() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.events
}

func (m *mirror) takeTurn(ctx context.Context) bool {
	select {
	case m.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *mirror) endTurn() { <-m.turn }

// enter waits for the mirror's turn, and only then for a slot, so that a repository never holds two.
func (m *mirror) enter(ctx context.Context, reading hub.Reading) (leave func(), _ error) {
	if !m.takeTurn(ctx) {
		return nil, ctx.Err()
	}
	free := m.jobs.Wait(ctx, reading.Account, 1)
	if free == nil {
		m.endTurn()
		return nil, ctx.Err()
	}
	return func() { free(); m.endTurn() }, nil
}

// due reports whether an update is worth trying, and if it is not, any reason. Call it under the lock.
func (m *mirror) due(reading hub.Reading) (bool, error) {
	switch {
	case m.ctx.Err() != nil:
		return false, m.ctx.Err()
	case m.events >= reading.Events:
		return false, nil
	case m.failure != nil && m.failedOn >= reading.Events && time.Since(m.failedAt) < retryAfter:
		return false, m.failure
	}
	return true, nil
}

// catchUp leaves what has failed until someone asks for it, or it would be tried for ever.
func (m *mirror) catchUp(ctx context.Context, reading hub.Reading) {
	m.mu.Lock()
	failed := m.failure != nil && m.failedOn >= reading.Events
	if m.mu.Unlock(); !failed {
		_ = m.await(ctx, reading) // a failure has been logged
	}
}

// startUpdate returns what to wait for, or nil if there is nothing to do.
func (m *mirror) startUpdate(reading hub.Reading) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if due, _ := m.due(reading); !due {
		return nil
	}
	if reading.Events >= m.wanted.Events {
		m.wanted = reading
	}
	if m.updating == nil {
		m.updating = make(chan struct{})
		m.running.Go(m.keepUpdating)
	}
	return m.updating
}

// keepUpdating wakes those who wait after each pass, so that a busy ledger cannot keep them waiting.
func (m *mirror) keepUpdating() {
	for more := true; more; {
		m.mu.Lock()
		reading := m.wanted
		m.mu.Unlock()
		if leave, err := m.enter(m.ctx, reading); err == nil {
			_ = m.update(reading) // it is kept as the mirror's failure
			leave()
		}
		m.mu.Lock()
		close(m.updating)
		m.updating = nil
		if more, _ = m.due(m.wanted); more {
			m.updating = make(chan struct{})
		}
		m.mu.Unlock()
	}
}

// await returns nil once the mirror has all of the reading's events.
func (m *mirror) await(ctx context.Context, reading hub.Reading) error {
	ctx, cancel := context.WithTimeout(ctx, pageWait)
	defer cancel()
	if _, err := os.Stat(m.dir); err != nil {
		m.mu.Lock()
		m.events = 0 // its operator may delete it at any time
		m.mu.Unlock()
	}
	for {
		if pass := m.startUpdate(reading); pass != nil {
			select {
			case <-pass:
			case <-ctx.Done():
				return hub.ErrBusy
			}
		}
		m.mu.Lock()
		due, err := m.due(reading)
		if m.mu.Unlock(); !due {
			return err
		}
	}
}

// update is a job.
func (m *mirror) update(reading hub.Reading) error {
	m.mu.Lock()
	due, err := m.due(reading)
	if m.mu.Unlock(); !due {
		return err
	}
	var events uint64
	fetch := func(ctx context.Context, o *opened) (err error) {
		status, err := o.Update(ctx)
		events = status.Events
		return err
	}
	_, absent := os.Stat(m.dir)
	if absent != nil {
		m.forget()
	}
	if err = m.run(reading, fetch); absent == nil && isSpoilt(err) {
		m.server.Logger.Warn("making a repository's plaintext anew", "vault", reading.Address.Vault.Short(), "error", err)
		if err = m.wipe(); err == nil {
			err = m.run(reading, fetch)
		}
	}
	if errors.Is(err, errTooLarge) {
		err = cmp.Or(m.wipe(), err)
	} else if err == nil && events < reading.Events {
		err = fmt.Errorf("the ledger has %d events, and only %d could be read", reading.Events, events)
	}
	if err != nil && m.ctx.Err() == nil {
		m.server.Logger.Error("cannot read a repository", "vault", reading.Address.Vault.Short(), "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure, m.failedAt, m.failedOn = err, time.Now(), reading.Events; err == nil {
		m.events = events
	}
	return err
}

// isSpoilt reports whether a new mirror may do better: after damage, a repair of the ledger, or a restored database.
func isSpoilt(err error) bool {
	kinds := []error{oxygen.ErrCorrupt, oxygen.ErrUnverified, oxygen.ErrNoRepository, os.ErrNotExist}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// judge is a job.
func (m *mirror) judge(reading hub.Reading, event []byte) (void string, err error) {
	if err := m.update(reading); err != nil {
		return "", err
	}
	err = m.run(reading, func(ctx context.Context, o *opened) (err error) {
		judged, err := o.Judge(ctx, event)
		void = judged.Void
		return err
	})
	if errors.Is(err, oxygen.ErrCorrupt) || errors.Is(err, oxygen.ErrNoRepository) || errors.Is(err, os.ErrNotExist) {
		err = errors.Join(err, m.wipe()) // the client's next try makes it anew
	}
	return void, err
}

// run does a job's work within its limits of time, room and memory.
func (m *mirror) run(reading hub.Reading, work func(context.Context, *opened) error) error {
	ctx, cancel := context.WithTimeout(m.ctx, jobTimeout)
	defer cancel()
	ctx, finish := m.watchRoom(ctx, reading)
	err := m.memory.persist(ctx, func(ctx context.Context) error {
		o, err := m.use(ctx, reading)
		if err != nil {
			return err
		}
		defer m.release(o)
		return work(ctx, o)
	})
	return cmp.Or(finish(), err)
}

// wipe deletes the directory, during a turn. A page that is under way may fail.
func (m *mirror) wipe() error {
	m.forget()
	return os.RemoveAll(m.dir)
}

func (m *mirror) forget() {
	o := m.share(nil)
	m.mu.Lock()
	m.open, m.events = nil, 0
	if m.mu.Unlock(); o != nil {
		m.release(o)
	}
}

// end stops all work on the mirror, and deletes it.
func (m *mirror) end() error {
	m.stop()
	m.takeTurn(context.Background())
	defer m.endTurn()
	err := m.wipe()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.mirrors[m.key] == m {
		delete(m.mirrors, m.key)
	}
	return err
}
