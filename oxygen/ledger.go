package oxygen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lock"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/vault"
)

// A ledger is an open remote. One process has it at a time, and takes a workspace's lock only after this one's.
type ledger struct {
	ctx    context.Context
	ws     *Workspace
	remote remoteRecord
	vault  *vault.Vault
	// cache is where downloads wait until they are stored, if they are worth keeping.
	cache string
	// cloning says that the repository is yet to get its genesis record, and is dropped on failure.
	cloning bool
	// view is the ledger's policy and identities, and own the repository's verified ones, as
	// the last event left them. An event takes them, and gives them back only if it is stored.
	view, own *trust.View
	roles     roleCache
	// checked has the changes whose signatures earlier events have had checked. A move of another bookmark may add them again.
	checked map[history.Number]*verdict
	// attempted is the kind of the event that this key has last tried to publish.
	attempted vault.Kind

	report RemoteReport
	// shared says that the ledger has been offered the statements that it lacks.
	shared bool
}

// A RemoteReport says what was learnt from a remote.
type RemoteReport struct {
	// Remote is its name.
	Remote string `json:"remote"`
	// Events counts those that were new, and Changes the changes that they brought.
	Events  int `json:"events"`
	Changes int `json:"changes"`
	// Void lists the new events that count for nothing.
	Void []VoidEvent `json:"void"`
	// Notices are about statements that did not pass between the repository and the remote, and what to do.
	Notices []string `json:"notices"`
}

// A VoidEvent is one that a member signed, and that every client skips.
type VoidEvent struct {
	// Sequence is its number in the ledger.
	Sequence uint64 `json:"sequence"`
	// Signer is the member that appended it.
	Signer vault.Member `json:"signer"`
	// Reason says why it counts for nothing.
	Reason string `json:"reason"`
}

// withLedger runs fn on a remote, which "" leaves to findRemote. Nothing has been replayed yet.
func withLedger[T any](ctx context.Context, w *Workspace, remote string, fn func(*ledger) (T, error)) (result T, err error) {
	key, err := w.memberKey()
	if err != nil {
		return result, err
	}
	l, release, err := w.openLedger(ctx, remote, key)
	if err == nil {
		defer release()
		result, err = fn(l)
		l.reportRefusal(key, err)
	}
	if w.agentKey != nil && errors.Is(err, vault.ErrNotMember) {
		err = errorf(ErrRefused, "agent %q is no member of the vault: its owner can push for it, with `oxy push %[1]s`", w.name)
	}
	return result, vaultError(err)
}

// openLedger is withLedger for any key.
func (w *Workspace) openLedger(ctx context.Context, remote string, key vault.Key) (l *ledger, release func(), err error) {
	c := w.core
	l = &ledger{ctx: ctx, ws: w}
	var keyring []byte
	load := func(tx *store.Tx) error {
		rec, err := findRemote(tx, remote)
		if err == nil {
			l.remote = *rec
			keyring, err = tx.Get(store.Objects, rec.Ledger.Key(keyringTable, nil))
		}
		return err
	}
	if err := c.db.View(ctx, load); err != nil {
		return nil, nil, err
	}
	remote = l.remote.Name
	held, err := lock.Acquire(ctx, c.workFile(remote, ".remote"), lock.Exclusive)
	if err != nil {
		return nil, nil, err
	}
	if err = c.db.View(ctx, load); err == nil {
		err = l.open(key, vault.Pin{Sequence: l.remote.Sequence, Event: l.remote.Event, Keyring: keyring})
	}
	if err != nil {
		held.Release()
		return nil, nil, err
	}
	return l, held.Release, nil
}

func (l *ledger) open(key vault.Key, pin vault.Pin) error {
	c := l.ws.core
	l.report = RemoteReport{Remote: l.remote.Name, Void: []VoidEvent{}, Notices: []string{}}
	storage, err := c.storeAt(l.ctx, l.remote.address())
	if err != nil {
		return err
	}
	if _, local := storage.(vault.Dir); !local {
		l.cache = c.workFile(l.remote.Name, ".download")
	}
	l.vault, err = vault.Open(l.ctx, storage, l.remote.address(), vault.Options{Device: key, Pin: pin, Home: c.home, Revoked: l.ws.revokedMembers})
	return err
}

// replay verifies and stores every new event. It first checks as many as it can hold, and
// their chunks, so that a store which has tampered with any of them changes nothing here.
func (l *ledger) replay() error {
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
			if err := l.apply(e); err != nil {
				return err
			}
		}
		if l.cache != "" && len(events) > 0 {
			return os.RemoveAll(l.cache)
		}
		return nil
	}
	err := l.vault.Replay(l.ctx, func(e *vault.Event) error {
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
		_, err = l.vault.Member() // another key here may have taken the pin past this one's removal
	}
	return cmp.Or(flush(), err)
}

func (l *ledger) checkChunks(e *vault.Event) error {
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
func (l *ledger) read(s vault.Stream, step string, fn func(io.Reader) error) error {
	r := l.vault.NewReader(l.ctx, s, vault.ReaderOptions{Cache: l.cache})
	defer r.Close()
	return fn(io.TeeReader(storeReader{r}, l.ws.core.meter(step, s.Size)))
}

// A storeReader keeps a store's failures from voiding an event, whatever kind they claim to be.
type storeReader struct{ io.Reader }

func (r storeReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, vault.ErrUnreadable) {
		err = localError{err}
	}
	return n, err
}

// A meter reports the bytes written to it as progress, in MiB.
type meter struct {
	count       func(total int)
	done, total int64
}

func (c *core) meter(step string, total int64) *meter {
	return &meter{count: c.counter(step + " (MiB)"), total: total}
}

func (m *meter) Write(p []byte) (int, error) {
	before := m.done >> 20
	for m.done += int64(len(p)); before < m.done>>20; before++ {
		m.count(int(m.total >> 20))
	}
	return len(p), nil
}

// An outgoing is an event to publish, other than a push.
type outgoing struct {
	// kind is empty if there is an edit.
	kind vault.Kind
	edit *vault.Edit
	// records are identity records that take effect with it, here too. Only an edit or settings may have them.
	records []identity.Record
	// body is for the handler of the kind.
	body []byte
}

// publish appends the event that build describes, or none for nil, and stores its effects as
// every other client will. build sees the ledger just before that event, and runs again if another
// comes first. It must not change anything. An event that would be void is an error, and is not appended.
func (l *ledger) publish(build func(*event) (*outgoing, error)) error {
	if err := l.replay(); err != nil {
		return err
	}
	published, err := l.vault.Publish(l.ctx, l.apply, func() (draft *vault.Draft, err error) {
		err = l.ws.attempt(l.ctx, func(k *work) error {
			e, err := l.ownEvent(k)
			if err != nil {
				return err
			}
			out, err := build(e)
			if draft = nil; out == nil || err != nil {
				return err
			}
			e.Kind, e.header.Body = out.kind, out.body
			e.header.Records = convert(out.records, func(r identity.Record) []byte { return r.Data })
			if out.edit != nil {
				e.Kind = vault.KindKeyring
			}
			l.attempted = e.Kind
			draft = &vault.Draft{Kind: out.kind, Edit: out.edit, Data: e.header.Encode()}
			return e.judge()
		})
		return draft, err
	})
	if published == nil || err != nil {
		return err
	}
	return l.apply(published)
}

// ownEvent begins the event that this key would append next.
func (l *ledger) ownEvent(k *work) (*event, error) {
	me, err := l.vault.Member()
	if err != nil {
		return nil, err
	}
	e := l.newEvent(k, &vault.Event{Header: vault.Header{Sequence: l.remote.Sequence + 1, Signer: me}})
	e.header = transfer.Header{Time: k.now}
	return e, e.loadView()
}

// state reads what a feature's handler has stored with [event.put].
func (l *ledger) state(from history.Getter, feature, key string) ([]byte, error) {
	return from.Get(store.Objects, l.featureKey(feature, key))
}

// eachState visits a feature's stored values whose keys have a prefix, in order.
func (l *ledger) eachState(k *work, feature, prefix string, visit func(key string, value []byte) error) error {
	skip := len(l.featureKey(feature, ""))
	return k.View(func(tx *store.Tx) error {
		return tx.Scan(store.Objects, l.featureKey(feature, prefix), nil, func(key, value []byte) error { return visit(string(key[skip:]), value) })
	})
}

func (l *ledger) featureKey(feature, key string) []byte {
	return l.remote.Ledger.Key(featureTable, []byte(feature+"\x00"+key))
}

func (l *ledger) notice(format string, args ...any) {
	l.report.Notices = sortedSet(append(l.report.Notices, fmt.Sprintf(format, args...)))
}

// The tables of a ledger, besides those of package trust.
const (
	keyringTable  = 'k'
	featureTable  = 'f'
	bookmarkTable = 'b' // name: oplog.Target
	moveTable     = 'm' // ID: nothing
	// waitingTable has, by bookmark, the envelope of the move that waits; and under "", the policy's.
	waitingTable = 'w'
	// heldTable has the states of moves that have waited, which garbage collection must keep.
	heldTable   = 'h'
	changeTable = 'c' // ID: arrival
	blobTable   = 'o' // ID: size
	// hearsayTable has the changes whose time no person has vouched for, and
	// partialTable the seals of which some changes have yet to come.
	hearsayTable = 'u'
	partialTable = 'p'
)
