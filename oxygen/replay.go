package oxygen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// handlerOf returns what judges an event of a kind and collects its effects, or nil if
// the kind is none of a repository's business. A handler must go by the event and the
// ledger's own state alone, so that every client reaches the same answer. An
// ErrRefused, ErrInvalid, ErrUnverified or codec.ErrMalformed makes the event void.
func handlerOf(kind vault.Kind) func(*event) error {
	switch kind {
	case vault.KindCreate, vault.KindKeyring, vault.KindRecovery:
		return (*event).takeRecords
	case vault.KindPush, vault.KindAgentPush, vault.KindSettings:
		return (*event).takePush
	case vault.KindRole:
		return (*event).takeRole
	case vault.KindProposal, vault.KindComment, vault.KindReview, vault.KindMergeIntent, vault.KindRunner, vault.KindJob, vault.KindReceipt:
		return (*event).takeReview
	}
	return nil
}

// An event is one attempt to take in an entry of a ledger. Its effects are stored with the pin, or not at all.
type event struct {
	*work
	*vault.Event
	from   *ledger
	header transfer.Header
	// view is the ledger's policy and identities, as of just before the event until that adds to them.
	view *trust.View

	// direct says that it is a copy of another repository, and in no vault.
	direct   bool
	remote   remoteRecord
	adoption *trust.Adoption
	notices  []string
	// received counts the changes that are new to the repository.
	received int
	// checked has those whose signatures have been checked.
	checked map[history.Number]*verdict
}

func (l *ledger) newEvent(k *work, entry *vault.Event) *event {
	return &event{work: k, Event: entry, from: l, remote: l.remote}
}

// apply takes in one event or, if it is void, only moves the pin.
func (l *ledger) apply(entry *vault.Event) error {
	void := entry.Void
	return l.ws.core.anonymous().attempt(l.ctx, func(k *work) error {
		e := l.newEvent(k, entry)
		if void == nil && handlerOf(entry.Kind) != nil {
			if err := e.take(); voids(err) && entry.Sequence > 1 {
				void = err
				return history.ErrStale // so that nothing of it stays
			} else if voids(err) {
				return errorf(ErrUnverified, "%s does not begin with this repository: %w", l.remote.Location, err)
			} else if err != nil {
				return fmt.Errorf("event %d of %s: %w", entry.Sequence, l.remote.Name, err)
			}
		} else if entry.Sequence == 1 {
			return errorf(ErrUnverified, "the first event of %s is void: %w", l.remote.Location, void)
		}
		if err := e.store(); err != nil {
			return localError{err}
		}
		if l.report.Events++; void != nil {
			l.report.Void = append(l.report.Void, VoidEvent{entry.Sequence, entry.Signer, void.Error()})
		}
		return nil
	})
}

// voids reports whether an error is the fault of an event's signer, and of neither the store nor this machine.
func voids(err error) bool {
	is := func(kind error) bool { return errors.Is(err, kind) }
	if _, newer := errors.AsType[*codec.VersionError](err); newer || is(vault.ErrTampered) || is(ErrCorrupt) || is(history.ErrStale) {
		return false
	}
	if _, local := errors.AsType[localError](err); local {
		return false
	}
	return slices.ContainsFunc([]error{ErrRefused, ErrInvalid, ErrUnverified, codec.ErrMalformed, vault.ErrUnreadable}, is)
}

// A localError is about the store or the repository's own statements, and so says nothing of an event.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }

func (e *event) take() (err error) {
	if e.header, err = transfer.ParseHeader(e.Data); err != nil {
		return err
	}
	if e.Kind == vault.KindCreate {
		err = e.takeGenesis()
	} else {
		err = e.loadView()
	}
	if err != nil {
		return err
	}
	return e.judge()
}

func (e *event) loadView() (err error) {
	if e.view, e.from.view = e.from.view, nil; e.view == nil {
		e.view, err = e.remote.Ledger.View(e.Batch)
	}
	return err
}

// judge runs the handler of the event's kind.
func (e *event) judge() error {
	handle := handlerOf(e.Kind)
	editsKeyring := e.Kind == vault.KindCreate || e.Kind == vault.KindKeyring || e.Kind == vault.KindRecovery
	switch {
	case handle == nil:
		return errorf(ErrInvalid, "a repository has no events of kind %q", e.Kind)
	case e.Kind != vault.KindCreate && (e.header.Genesis != nil || e.header.Trunk != ""),
		len(e.header.Records) > 0 && !editsKeyring && e.Kind != vault.KindSettings:
		return e.belied()
	}
	e.ledger = e.view
	if err := handle(e); err != nil {
		return err
	}
	if e.vouches() {
		e.remote.Clock = e.header.Time
	}
	return nil
}

func (e *event) belied() error {
	return errorf(ErrRefused, "it does more than an event of kind %q may", e.Kind)
}

// vouches reports whether the signer's word on time counts: it is the device of a person whom policy lists.
func (e *event) vouches() bool {
	rules, person := e.view.Policy, e.Signer.Person
	return e.direct || !e.Signer.Delegated && (slices.Contains(rules.Roots, person) ||
		slices.ContainsFunc(rules.Rules, func(r policy.Rule) bool { return slices.Contains(r.Keys, person) }))
}

// seen returns when something counts as first seen, given the signer's claim. Anybody
// but a listed person cannot go back behind the last event that one of them signed.
func (e *event) seen(claim identity.Time) identity.Time {
	if claim = min(cmp.Or(claim, e.header.Time), e.header.Time); e.vouches() {
		return max(claim, 1)
	}
	return max(claim, e.remote.Clock, 1)
}

// removal returns when the ledger's identities removed or replaced a key, or zero if it stands for somebody.
func (e *event) removal(key identity.KeyID) (at identity.Time) {
	for _, role := range e.view.People.Lookup(key) {
		if role.Removed == 0 {
			return 0
		}
		at = max(at, role.Removed)
	}
	return at
}

// afterRemovals keeps any signer from dating a statement before a removal that the ledger already holds.
func (e *event) afterRemovals(seen identity.Time, envelope identity.Cosigned) identity.Time {
	for _, s := range envelope.Signatures {
		seen = max(seen, e.removal(s.Signer)+1)
	}
	return seen
}

func (e *event) takeGenesis() error {
	genesis, err := policy.ParseGenesis(e.header.Genesis)
	if err != nil {
		return withKind(ErrUnverified, err)
	}
	if genesis.Repo != e.remote.Repo {
		return errorf(ErrUnverified, "its genesis record is not the one that the address names")
	}
	if err := policy.CheckBookmark(e.header.Trunk); err != nil || isTag(e.header.Trunk) {
		return errorf(ErrUnverified, "%q cannot be its first bookmark", e.header.Trunk)
	}
	// Moves build on the first bookmark, so this repository and the vault's clones would judge them differently.
	if !e.from.cloning && e.header.Trunk != e.meta.Trunk {
		return errorf(ErrUnverified, "its first bookmark is %q, and not %q", e.header.Trunk, e.meta.Trunk)
	}
	if e.view = trust.Begin(genesis); e.from.cloning {
		e.meta.Trunk, e.from.own = e.header.Trunk, trust.Begin(genesis)
		e.also = append(e.also, func(tx *store.Tx) error {
			trust.SaveGenesis(tx, genesis)
			saveMeta(tx, e.meta)
			return nil
		})
	}
	return nil
}

// takeRecords handles an event that holds at most identity records.
func (e *event) takeRecords() error {
	if len(e.Streams) > 0 || len(e.header.Body) > 0 {
		return e.belied()
	}
	return e.addRecords(e.header.Records)
}

// addRecords gives the ledger identity records, and the repository those of them that it can take.
func (e *event) addRecords(records [][]byte) error {
	if err := e.remote.Ledger.Accept(e.Batch, e.view, trust.Statement{Records: records}); err != nil {
		return withKind(ErrUnverified, err)
	}
	var fresh [][]byte
	for _, data := range records {
		r, _ := identity.ParseRecord(data) // Accept has parsed it
		if held, err := trust.HasRecord(e, r.ID); err != nil {
			return err
		} else if !held {
			fresh = append(fresh, data)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	if err := e.adopt(); err != nil {
		return err
	}
	if err := e.adoption.TakeRecords(fresh); err != nil {
		e.notice("an identity from %s is at odds with one here, and was left out: %v; `oxy identity import --pick` settles rival owner keys", e.remote.Name, err)
	}
	return nil
}

// adopt readies the repository's own identities and policy to take the ledger's.
func (e *event) adopt() (err error) {
	if e.adoption != nil {
		return nil
	}
	own := e.from.own
	if e.from.own = nil; own == nil || own.Generation() != e.generation {
		if own, err = e.verified(); err != nil {
			return localError{err}
		}
	}
	e.adoption = own.Adopt()
	return nil
}

func (e *event) notice(format string, args ...any) {
	e.notices = append(e.notices, fmt.Sprintf(format, args...))
}

// put stores a feature's value with the pin. [ledger.state] reads it, in this event too.
func (e *event) put(feature, key string, value []byte) {
	e.Put(store.Objects, e.from.featureKey(feature, key), value)
}

// remove deletes a key of store.Objects, once the event is stored.
func (e *event) remove(key []byte) {
	e.also = append(e.also, func(tx *store.Tx) error {
		tx.Delete(store.Objects, key)
		return nil
	})
}

// store writes the event's effects and its pin, as one transaction.
func (e *event) store() error {
	l, pin := e.from, e.Pin()
	if e.remote.Sequence, e.remote.Event = pin.Sequence, pin.Event; e.Keyring != nil {
		e.Put(store.Objects, e.remote.Ledger.Key(keyringTable, nil), pin.Keyring)
	}
	err := e.storeWith(func(tx *store.Tx) error {
		stored, err := findRemote(tx, l.remote.Name)
		if err == nil && *stored != l.remote {
			err = errorf(ErrBlocked, "remote %q was replaced meanwhile: try again", l.remote.Name)
		}
		tx.Put(store.Objects, remoteKey(e.remote.Name), codec.Encode(&e.remote))
		return err
	})
	if err == nil {
		l.remote = e.remote
	}
	return err
}

func (e *event) storeWith(write func(*store.Tx) error) error {
	err := e.commitIndex(func(tx *store.Tx) error {
		err := cmp.Or(write(tx), e.Save(tx, e.keep...))
		for _, write := range e.also {
			err = cmp.Or(err, write(tx))
		}
		if err = cmp.Or(err, writeObjects(tx, e.op.Objects)); err != nil || e.adoption == nil || !e.adoption.Changed() {
			return err
		}
		// Work under way may have relied on a right that is gone.
		m := e.meta
		m.Epoch++
		saveMeta(tx, m)
		return e.adoption.Save(tx)
	})
	if err != nil {
		return err
	}
	l := e.from
	if l.view = cmp.Or(e.view, l.view); e.adoption != nil {
		l.own = e.adoption.View
	}
	if l.checked == nil {
		l.checked = make(map[history.Number]*verdict, len(e.checked))
	}
	for n, v := range e.checked {
		l.checked[e.Saved(n)] = v
	}
	l.report.Changes += e.received
	for _, text := range e.notices {
		l.notice("%s", text)
	}
	return nil
}
