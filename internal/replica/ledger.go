package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/grace"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Ledger is an open remote. One process has it at a time, and takes a workspace's lock only after this one's.
type Ledger struct {
	Ctx    context.Context
	Space  *work.Space
	Remote tracking.Remote
	Vault  *vault.Vault
	// cache is where downloads wait until they are stored, if they are worth keeping.
	cache string
	// cloning says that the repository is yet to get its genesis record, and is dropped on failure.
	cloning bool
	// view is the ledger's policy and identities, and own the repository's verified ones, as
	// the last event left them. An event takes them, and gives them back only if it is stored.
	view, own *trust.View
	roles     roleCache
	// checked has the changes whose signatures earlier events have had checked. A move of another bookmark may add them again.
	checked map[history.Number]*gate.Verdict
	// Attempted is the kind of the event that this key has last tried to publish.
	Attempted vault.Kind

	Report Report
	// Shared says that the ledger has been offered the statements that it lacks.
	Shared bool
	// endGrace is set by [Ledger.TookEffect].
	endGrace func()
}

// A Report says what was learnt from a remote.
type Report struct {
	Remote string
	// Events counts those that were new, and Changes the changes that they brought.
	Events, Changes int
	Void            []VoidEvent
	Notices         []string
}

// A VoidEvent is one that a member signed, and that every client skips.
type VoidEvent struct {
	Event  uint64
	Signer vault.Member
	Reason string
}

// With runs fn on a remote, which "" leaves to [tracking.Find]. Nothing has been replayed yet.
func With[T any](ctx context.Context, w *work.Space, remote string, fn func(*Ledger) (T, error)) (result T, err error) {
	key, err := MemberKey(w)
	if err != nil {
		return result, err
	}
	l, release, err := Open(ctx, w, remote, key)
	if err == nil {
		defer release()
		result, err = fn(l)
		l.reportRefusal(key, err)
	}
	if w.AgentKey != nil && errors.Is(err, vault.ErrNotMember) {
		err = errkind.New(errkind.Refused, "agent %q is no member of the vault: its owner can push for it, with `oxy push %[1]s`", w.Name)
	}
	return result, VaultError(err)
}

// Open is [With] for any key.
func Open(ctx context.Context, w *work.Space, remote string, key vault.Key) (l *Ledger, release func(), err error) {
	c := w.Repo
	l = &Ledger{Ctx: ctx, Space: w}
	var keyring []byte
	load := func(tx *store.Tx) error {
		rec, err := tracking.Find(tx, remote)
		if err == nil {
			l.Remote = *rec
			keyring, err = tx.Get(store.Objects, rec.Ledger.Key(tracking.KeyringTable, nil))
		}
		return err
	}
	if err := c.DB.View(ctx, load); err != nil {
		return nil, nil, err
	}
	remote = l.Remote.Name
	held, err := lock.Acquire(ctx, c.WorkFile(remote, ".remote"), lock.Exclusive)
	if err != nil {
		return nil, nil, err
	}
	if err = c.DB.View(ctx, load); err == nil {
		err = l.open(key, vault.Pin{Sequence: l.Remote.Sequence, Event: l.Remote.Event, Keyring: keyring})
	}
	if err != nil {
		held.Release()
		return nil, nil, err
	}
	return l, func() { l.stopGrace(); held.Release() }, nil
}

// TookEffect lets the rest of the call outlast its context, as package grace describes.
func (l *Ledger) TookEffect() {
	if l.endGrace == nil {
		l.Ctx, l.endGrace = grace.Extend(l.Ctx)
	}
}

func (l *Ledger) stopGrace() {
	if l.endGrace != nil {
		l.endGrace()
	}
}

func (l *Ledger) open(key vault.Key, pin vault.Pin) error {
	c := l.Space.Repo
	l.Report = Report{Remote: l.Remote.Name}
	storage, err := StoreAt(l.Ctx, c, l.Remote.Address())
	if err != nil {
		return err
	}
	if _, local := storage.(vault.Dir); !local {
		l.cache = c.WorkFile(l.Remote.Name, ".download")
	}
	l.Vault, err = vault.Open(l.Ctx, storage, l.Remote.Address(), vault.Options{Device: key, Pin: pin, Home: c.Home, Revoked: l.revokedMembers})
	return err
}

// Replay verifies and stores every new event. It first checks as many as it can hold, and
// their chunks, so that a store which has tampered with any of them changes nothing here.
func (l *Ledger) Replay() error {
	const atOnce = 64 << 20 // bytes
	var ahead []*vault.Event
	size := 0
	flush := func() error {
		events := ahead
		ahead, size = nil, 0
		for i := 1; i < len(events) && !l.cloning; i++ {
			if err := l.checkChunks(events[i]); err != nil {
				return err
			}
		}
		for _, e := range events {
			if err := l.Apply(e); err != nil {
				return err
			}
		}
		if l.cache != "" && len(events) > 0 {
			return os.RemoveAll(l.cache)
		}
		return nil
	}
	err := l.Vault.Replay(l.Ctx, func(e *vault.Event) error {
		ahead, size = append(ahead, e), size+len(e.Data)+len(e.Pin().Keyring)
		for _, s := range e.Streams {
			size += len(s.Inline)
		}
		if size < atOnce {
			return nil
		}
		return flush()
	})
	if errors.Is(err, vault.ErrTampered) {
		return err
	}
	if err == nil {
		_, err = l.Vault.Member() // another key here may have taken the pin past this one's removal
	}
	return cmp.Or(flush(), err)
}

func (l *Ledger) checkChunks(e *vault.Event) error {
	for _, s := range e.Streams {
		if len(s.Chunks) == 0 || handlerOf(e.Kind) == nil {
			continue
		}
		err := l.read(s, "Downloading", func(r io.Reader) error {
			_, err := io.Copy(io.Discard, r)
			return err
		})
		if err != nil && !errors.Is(err, vault.ErrUnreadable) {
			return err
		}
	}
	return nil
}

// read gives one of an event's streams to fn, and reports progress.
func (l *Ledger) read(s vault.Stream, step string, fn func(io.Reader) error) error {
	r := l.Vault.NewReader(l.Ctx, s, vault.ReaderOptions{Cache: l.cache})
	defer r.Close()
	return fn(io.TeeReader(storeReader{r}, newMeter(l.Space.Repo, step, s.Size)))
}

// A storeReader keeps a store's failures from voiding an event, whatever kind they claim to be.
type storeReader struct{ io.Reader }

func (r storeReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, vault.ErrUnreadable) {
		err = LocalError{err}
	}
	return n, err
}

// A meter reports the bytes written to it as progress, in MiB.
type meter struct {
	count       func(total int)
	done, total int64
}

func newMeter(c *work.Repo, step string, total int64) *meter {
	return &meter{count: c.Counter(step + " (MiB)"), total: total}
}

func (m *meter) Write(p []byte) (int, error) {
	before := m.done >> 20
	for m.done += int64(len(p)); before < m.done>>20; before++ {
		m.count(int(m.total >> 20))
	}
	return len(p), nil
}

// An Outgoing is an event to publish, other than a push.
type Outgoing struct {
	// kind is empty if there is an edit.
	kind vault.Kind
	Edit *vault.Edit
	// Records are identity records that take effect with it, here too. Only an edit or settings may have them.
	Records []identity.Record
	// body is for the handler of the kind.
	body []byte
}

// Publish appends the event that build describes, or none for nil, and stores its effects as
// every other client will. build sees the ledger just before that event, and runs again if another
// comes first. It must not change anything. An event that would be void is an error, and is not appended.
func (l *Ledger) Publish(build func(*Entry) (*Outgoing, error)) error {
	if err := l.Replay(); err != nil {
		return err
	}
	published, err := l.Vault.Publish(l.Ctx, l.Apply, func() (draft *vault.Draft, err error) {
		err = l.Space.Try(l.Ctx, func(k *work.Attempt) error {
			e, err := l.OwnEvent(k)
			if err != nil {
				return err
			}
			out, err := build(e)
			if draft = nil; out == nil || err != nil {
				return err
			}
			e.Kind, e.header.Body = out.kind, out.body
			e.header.Records = lists.Map(out.Records, func(r identity.Record) []byte { return r.Data })
			if out.Edit != nil {
				e.Kind = vault.KindKeyring
			}
			l.Attempted = e.Kind
			draft = &vault.Draft{Kind: out.kind, Edit: out.Edit, Data: e.header.Encode()}
			return e.judge()
		})
		return draft, err
	})
	if published == nil || err != nil {
		return err
	}
	l.TookEffect()
	return l.Apply(published)
}

// OwnEvent begins the event that this key would append next.
func (l *Ledger) OwnEvent(k *work.Attempt) (*Entry, error) {
	me, err := l.Vault.Member()
	if err != nil {
		return nil, err
	}
	e := l.newEvent(k, &vault.Event{Header: vault.Header{Sequence: l.Remote.Sequence + 1, Signer: me}})
	e.header = transfer.Header{Time: k.Now}
	return e, e.loadView()
}

// state reads what a feature's handler has stored with [Entry.put].
func (l *Ledger) state(from history.Getter, feature, key string) ([]byte, error) {
	return from.Get(store.Objects, l.FeatureKey(feature, key))
}

// eachState visits a feature's stored values whose keys have a prefix, in order.
func (l *Ledger) eachState(k *work.Attempt, feature, prefix string, visit func(key string, value []byte) error) error {
	skip := len(l.FeatureKey(feature, ""))
	return k.View(func(tx *store.Tx) error {
		return tx.Scan(store.Objects, l.FeatureKey(feature, prefix), nil, func(key, value []byte) error { return visit(string(key[skip:]), value) })
	})
}

// FeatureKey returns the key, in store.Objects, of a value that a feature keeps with the ledger.
func (l *Ledger) FeatureKey(feature, key string) []byte {
	return l.Remote.Ledger.Key(tracking.FeatureTable, []byte(feature+"\x00"+key))
}

// Notice adds a sentence to the report, unless that has it.
func (l *Ledger) Notice(format string, args ...any) {
	l.Report.Notices = lists.Set(append(l.Report.Notices, fmt.Sprintf(format, args...)))
}

// Offline returns a remote as it was last fetched, only to read. It has no vault, and takes no lock.
func Offline(ctx context.Context, w *work.Space, rec *tracking.Remote) *Ledger {
	return &Ledger{Ctx: ctx, Space: w, Remote: *rec}
}
