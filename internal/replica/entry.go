package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// handlerOf returns what judges an event of a kind and collects its effects, or nil if
// the kind is none of a repository's business. A handler must go by the event and the
// ledger's own state alone, so that every client reaches the same answer. An
// error that [voids] picks out makes the event void.
func handlerOf(kind vault.Kind) func(*Entry) error {
	switch kind {
	case vault.KindCreate, vault.KindKeyring, vault.KindRecovery:
		return (*Entry).takeRecords
	case vault.KindPush, vault.KindAgentPush, vault.KindSettings:
		return (*Entry).takePush
	case vault.KindRole:
		return (*Entry).takeRole
	case vault.KindProposal, vault.KindComment, vault.KindReview, vault.KindMergeIntent, vault.KindRunner, vault.KindJob, vault.KindReceipt:
		return (*Entry).takeReview
	}
	return nil
}

// An Entry is one attempt to take in an entry of a ledger. Its effects are stored with the pin, or not at all.
type Entry struct {
	*work.Attempt
	*vault.Event
	From   *Ledger
	header transfer.Header
	// Trust is the ledger's policy and identities, as of just before the event until that adds to them.
	Trust *trust.View

	// direct says that it is a copy of another repository, and in no vault.
	direct   bool
	Remote   tracking.Remote
	adoption *trust.Adoption
	notices  []string
	// received counts the changes that are new to the repository.
	received int
	// checked has those whose signatures have been checked.
	checked map[history.Number]*gate.Verdict
}

func (l *Ledger) newEvent(k *work.Attempt, entry *vault.Event) *Entry {
	return &Entry{Attempt: k, Event: entry, From: l, Remote: l.Remote}
}

// Apply takes in one event or, if it is void, only moves the pin.
func (l *Ledger) Apply(entry *vault.Event) error {
	void := entry.Void
	return l.Space.Repo.Anonymous().Try(l.Ctx, func(k *work.Attempt) error {
		e := l.newEvent(k, entry)
		if void == nil && handlerOf(entry.Kind) != nil {
			switch err := e.take(); {
			case voids(err) && entry.Sequence > 1:
				void = err
				return history.ErrStale // so that nothing of it stays
			case voids(err) && len(entry.Data) == 0:
				return errkind.New(errkind.Invalid, "%s holds no Oxygen repository: if git made that vault, use `git clone oxy::ADDRESS DIR`", l.Remote.Location)
			case voids(err):
				return errkind.New(change.ErrInvalid, "%s does not begin with this repository: %w", l.Remote.Location, err)
			case err != nil:
				return fmt.Errorf("event %d of %s: %w", entry.Sequence, l.Remote.Name, err)
			}
		} else if entry.Sequence == 1 {
			return errkind.New(change.ErrInvalid, "the first event of %s is void: %w", l.Remote.Location, void)
		}
		if err := e.store(); err != nil {
			return LocalError{err}
		}
		if l.Report.Events++; void != nil {
			l.Report.Void = append(l.Report.Void, VoidEvent{entry.Sequence, entry.Signer, void.Error()})
		}
		return nil
	})
}

// voids reports whether an error is the fault of an event's signer, and of neither the store nor this machine.
func voids(err error) bool {
	is := func(kind error) bool { return errors.Is(err, kind) }
	if _, newer := errors.AsType[*codec.VersionError](err); newer || is(vault.ErrTampered) || is(store.ErrCorrupt) || is(history.ErrStale) {
		return false
	}
	if _, local := errors.AsType[LocalError](err); local {
		return false
	}
	return slices.ContainsFunc([]error{errkind.Refused, errkind.Invalid, change.ErrInvalid, codec.ErrMalformed, vault.ErrUnreadable}, is)
}

// A LocalError is about the store or the repository's own statements, and so says nothing of an event.
type LocalError struct{ error }

func (e LocalError) Unwrap() error { return e.error }

func (e *Entry) take() (err error) {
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

func (e *Entry) loadView() (err error) {
	if e.Trust, e.From.view = e.From.view, nil; e.Trust == nil {
		e.Trust, err = e.Remote.Ledger.View(e.Batch)
	}
	return err
}

// judge runs the handler of the event's kind.
func (e *Entry) judge() error {
	handle := handlerOf(e.Kind)
	editsKeyring := e.Kind == vault.KindCreate || e.Kind == vault.KindKeyring || e.Kind == vault.KindRecovery
	switch {
	case handle == nil:
		return errkind.New(errkind.Invalid, "a repository has no events of kind %q", e.Kind)
	case e.Kind != vault.KindCreate && (e.header.Genesis != nil || e.header.Trunk != ""),
		len(e.header.Records) > 0 && !editsKeyring && e.Kind != vault.KindSettings:
		return e.belied()
	}
	e.LedgerView = e.Trust
	if err := handle(e); err != nil {
		return err
	}
	if e.vouches() {
		e.Remote.Clock = e.header.Time
	}
	return nil
}

func (e *Entry) belied() error {
	return errkind.New(errkind.Refused, "it does more than an event of kind %q may", e.Kind)
}

// vouches reports whether the signer's word on time counts: it is the device of a person whom policy lists.
func (e *Entry) vouches() bool {
	rules, person := e.Trust.Policy, e.Signer.Person
	return e.direct || !e.Signer.Delegated && (slices.Contains(rules.Roots, person) ||
		slices.ContainsFunc(rules.Rules, func(r policy.Rule) bool { return slices.Contains(r.Keys, person) }))
}

// seen returns when something counts as first seen, given the signer's claim. Anybody
// but a listed person cannot go back behind the last event that one of them signed.
func (e *Entry) seen(claim identity.Time) identity.Time {
	if claim = min(cmp.Or(claim, e.header.Time), e.header.Time); e.vouches() {
		return max(claim, 1)
	}
	return max(claim, e.Remote.Clock, 1)
}

// removal returns when the ledger's identities removed or replaced a key, or zero if it stands for somebody.
func (e *Entry) removal(key identity.KeyID) (at identity.Time) {
	for _, role := range e.Trust.People.Lookup(key) {
		if role.Removed == 0 {
			return 0
		}
		at = max(at, role.Removed)
	}
	return at
}

// afterRemovals keeps any signer from dating a statement before a removal that the ledger already holds.
func (e *Entry) afterRemovals(seen identity.Time, envelope identity.Cosigned) identity.Time {
	for _, s := range envelope.Signatures {
		seen = max(seen, e.removal(s.Signer)+1)
	}
	return seen
}

func (e *Entry) takeGenesis() error {
	genesis, err := policy.ParseGenesis(e.header.Genesis)
	if err != nil {
		return errkind.With(change.ErrInvalid, err)
	}
	if genesis.Repo != e.Remote.Repo {
		return errkind.New(change.ErrInvalid, "its genesis record is not the one that the address names")
	}
	if err := policy.CheckBookmark(e.header.Trunk); err != nil || work.IsTag(e.header.Trunk) {
		return errkind.New(change.ErrInvalid, "%q cannot be its first bookmark", e.header.Trunk)
	}
	// Moves build on the first bookmark, so this repository and the vault's clones would judge them differently.
	if !e.From.cloning && e.header.Trunk != e.Meta.Trunk {
		return errkind.New(change.ErrInvalid, "its first bookmark is %q, and not %q", e.header.Trunk, e.Meta.Trunk)
	}
	if e.Trust = trust.Begin(genesis); e.From.cloning {
		e.Meta.Trunk, e.From.own = e.header.Trunk, trust.Begin(genesis)
		e.Also = append(e.Also, func(tx *store.Tx) error {
			trust.SaveGenesis(tx, genesis)
			work.SaveMeta(tx, e.Meta)
			return nil
		})
	}
	return nil
}

// takeRecords handles an event that holds at most identity records.
func (e *Entry) takeRecords() error {
	if len(e.Streams) > 0 || len(e.header.Body) > 0 {
		return e.belied()
	}
	return e.addRecords(e.header.Records)
}

// addRecords gives the ledger identity records, and the repository those of them that it can take.
func (e *Entry) addRecords(records [][]byte) error {
	if err := e.Remote.Ledger.Accept(e.Batch, e.Trust, trust.Statement{Records: records}); err != nil {
		return errkind.With(change.ErrInvalid, err)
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
		e.notice("an identity from %s is at odds with one here, and was left out: %v; `oxy identity import --pick` settles rival owner keys", e.Remote.Name, err)
	}
	return nil
}

// adopt readies the repository's own identities and policy to take the ledger's.
func (e *Entry) adopt() (err error) {
	if e.adoption != nil {
		return nil
	}
	own := e.From.own
	if e.From.own = nil; own == nil || own.Generation() != e.Generation {
		if own, err = e.Verified(); err != nil {
			return LocalError{err}
		}
	}
	e.adoption = own.Adopt()
	return nil
}

func (e *Entry) notice(format string, args ...any) {
	e.notices = append(e.notices, fmt.Sprintf(format, args...))
}

// put stores a feature's value with the pin. [Ledger.state] reads it, in this event too.
func (e *Entry) put(feature, key string, value []byte) {
	e.Put(store.Objects, e.From.FeatureKey(feature, key), value)
}

// remove deletes a key of store.Objects, once the event is stored.
func (e *Entry) remove(key []byte) {
	e.Also = append(e.Also, func(tx *store.Tx) error {
		tx.Delete(store.Objects, key)
		return nil
	})
}

// store writes the event's effects and its pin, as one transaction.
func (e *Entry) store() error {
	l, pin := e.From, e.Pin()
	if e.Remote.Sequence, e.Remote.Event = pin.Sequence, pin.Event; e.Keyring != nil {
		e.Put(store.Objects, e.Remote.Ledger.Key(tracking.KeyringTable, nil), pin.Keyring)
	}
	err := e.storeWith(func(tx *store.Tx) error {
		stored, err := tracking.Find(tx, l.Remote.Name)
		if err == nil && *stored != l.Remote {
			err = errkind.New(errkind.Blocked, "remote %q was replaced meanwhile: try again", l.Remote.Name)
		}
		tx.Put(store.Objects, tracking.Key(e.Remote.Name), codec.Encode(&e.Remote))
		return err
	})
	if err == nil {
		l.Remote = e.Remote
	}
	return err
}

func (e *Entry) storeWith(write func(*store.Tx) error) error {
	err := e.CommitIndex(func(tx *store.Tx) error {
		err := cmp.Or(write(tx), e.Save(tx, e.Keep...))
		for _, write := range e.Also {
			err = cmp.Or(err, write(tx))
		}
		if err = cmp.Or(err, work.WriteObjects(tx, e.Op.Objects)); err != nil || e.adoption == nil || !e.adoption.Changed() {
			return err
		}
		// Work under way may have relied on a right that is gone.
		m := e.Meta
		m.Epoch++
		work.SaveMeta(tx, m)
		return e.adoption.Save(tx)
	})
	if err != nil {
		return err
	}
	l := e.From
	if l.view = cmp.Or(e.Trust, l.view); e.adoption != nil {
		l.own = e.adoption.View
	}
	if l.checked == nil {
		l.checked = make(map[history.Number]*gate.Verdict, len(e.checked))
	}
	for n, v := range e.checked {
		l.checked[e.Saved(n)] = v
	}
	l.Report.Changes += e.received
	for _, text := range e.notices {
		l.Notice("%s", text)
	}
	return nil
}
