package replica

import (
	"cmp"
	"io"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/vault"
)

// An intake takes a push into a ledger. The pusher runs one too, before it sends
// anything. What the repository has by other ways never stands in for what the ledger lacks.
type intake struct {
	*Entry
	// carried holds the changes that the push brings, and reached those of them that a move needs.
	carried, reached bitset.BitSet
	// unused holds the content that it brings and that no change has named yet.
	unused map[content.ID]bool
	// homes has a state for each change that is new to the repository.
	homes map[history.Number]history.StateID
	seals []*trust.Seal
	// pointers is set in a direct copy, and gets its unsigned bookmarks.
	pointers map[string]oplog.Target
	// signed lists the changes that it brings, by signer.
	signed map[identity.KeyID][]change.ID
	// held counts the bytes of the changes that are new to the repository.
	held int
	// joined counts those of the blobs that are made up of others.
	joined int64
	// footing is replaced by each step that may bear on a verdict. Until then, the judges share checkedSeals.
	footing      *gate.Footing
	checkedSeals func() ([]*gate.CheckedSeal, error)
}

// maxHeld is how many bytes of a push's changes stay in memory. The rest wait in the batch's pack, which is dropped unless the push is stored.
const maxHeld = 16 << 20

func (e *Entry) newIntake() *intake {
	e.LedgerView, e.checked = e.Trust, map[history.Number]*gate.Verdict{}
	return &intake{Entry: e, footing: &gate.Footing{}, unused: map[content.ID]bool{}, homes: map[history.Number]history.StateID{}, signed: map[identity.KeyID][]change.ID{}}
}

// has reports whether one of the ledger's tables has a key.
func (e *Entry) has(table byte, key []byte) (bool, error) {
	value, err := e.Get(store.Objects, e.Remote.Ledger.Key(table, key))
	return value != nil, err
}

func (e *Entry) mark(table byte, key []byte) {
	e.Put(store.Objects, e.Remote.Ledger.Key(table, key), []byte{1})
}

// takePush handles an event with the streams of a push.
func (e *Entry) takePush() error {
	if len(e.header.Body) > 0 || len(e.Streams) != transfer.Streams && (e.Kind != vault.KindSettings || len(e.Streams) > 0) {
		return e.belied()
	}
	if err := e.addRecords(e.header.Records); err != nil || len(e.Streams) == 0 {
		return err
	}
	in := e.newIntake()
	return in.read(func(i int, take func(io.Reader) error) error { return e.From.read(e.Streams[i], "Fetching", take) })
}

func (in *intake) read(open func(stream int, take func(io.Reader) error) error) error {
	in.Spill()
	for i, take := range [transfer.Streams]func(io.Reader) error{in.readBlobs, in.readChanges, in.readSteps} {
		if err := open(i, take); err != nil {
			return err
		}
	}
	return in.finish()
}

// numberOf returns the number of a change that the ledger must have.
func (in *intake) numberOf(id change.ID) (history.Number, error) {
	n, err := in.Number(id)
	if err != nil || in.carried.Test(uint(n)) {
		return n, err
	}
	if held, err := in.has(tracking.ChangeTable, id[:]); err != nil || !held {
		return 0, cmp.Or(err, errkind.New(change.ErrInvalid, "it refers to change %s, which the remote does not have", id.Short()))
	} else if n == 0 {
		return 0, store.Corrupt("change %s of remote %q is missing", id, in.Remote.Name)
	}
	return n, nil
}

func (in *intake) readSteps(r io.Reader) error {
	return transfer.EachStep(r, func(s *transfer.Step) error { return in.step(s, nil) })
}

// step judges one statement, and collects its effects. A pusher gives the state that its move leads to.
func (in *intake) step(s *transfer.Step, state *history.StateID) error {
	if err := s.Check(); err != nil {
		return err
	}
	isSetting := s.Records != nil || s.Policy != nil
	if in.Kind == vault.KindSettings && !isSetting || in.Kind == vault.KindAgentPush && s.Move == nil || s.Pointer != nil && in.pointers == nil {
		return in.belied()
	}
	if s.Move == nil && s.Pointer == nil {
		in.footing, in.checkedSeals = &gate.Footing{}, nil
	}
	seen := in.seen(s.Seen)
	switch {
	case s.Records != nil:
		return in.addRecords(s.Records)
	case s.Policy != nil && s.Policy.Waiting:
		return in.takeWaitingPolicy(s.Policy.Envelope, in.afterRemovals(seen, s.Policy.Envelope))
	case s.Policy != nil:
		return in.takePolicy(s.Policy.Envelope, in.afterRemovals(seen, s.Policy.Envelope))
	case s.Seal != nil:
		in.seals = append(in.seals, &trust.Seal{Envelope: *s.Seal, Seen: seen})
		return nil
	case s.Move != nil:
		return in.takeMove(s.Move, in.afterRemovals(seen, s.Move.Envelope), state)
	case s.Approval != nil:
		return in.takeApproval(*s.Approval)
	case s.Receipt != nil:
		return in.takeReceipt(*s.Receipt)
	case s.Pointer != nil:
		return in.takePointer(s.Pointer, state)
	}
	return in.takeWitness(change.ID(s.Witnessed), seen)
}

// takeWitness takes a listed person's word on when a change existed.
func (in *intake) takeWitness(id change.ID, seen identity.Time) error {
	n, err := in.numberOf(id)
	if err != nil {
		return err
	}
	a, err := tracking.ArrivalIn(in, in.Remote.Ledger, id)
	if err != nil {
		return err
	} else if !in.vouches() || !a.Hearsay {
		return errkind.New(errkind.Refused, "its word on the time of change %s is not wanted", id.Short())
	}
	a.Seen, a.Hearsay = min(a.Seen, seen), false
	in.Put(store.Objects, in.Remote.Ledger.Key(tracking.ChangeTable, id[:]), codec.Encode(a))
	in.remove(in.Remote.Ledger.Key(tracking.HearsayTable, id[:]))
	in.Also = append(in.Also, func(tx *store.Tx) error { return history.Witness(tx, n, seen) })
	return nil
}

// finish refuses a push that brings what it does not need: garbage collection would drop that in some clones and not in others.
func (in *intake) finish() error {
	if len(in.unused) > 0 || !in.reached.IsSuperSet(&in.carried) {
		return errkind.New(errkind.Invalid, "it brings changes or content that none of its moves needs")
	}
	return cmp.Or(in.flagLate(in.signed), in.takeSeals())
}

// newJudge returns one that knows only what the ledger does.
func (in *intake) newJudge() (*gate.Judge, error) {
	j, err := gate.NewLedgerJudge(in.Attempt, in.Remote.Ledger, in.Trust, in.seals, func(n history.Number) *gate.Verdict { return cmp.Or(in.checked[n], in.From.checked[n]) })
	if in.checkedSeals == nil {
		in.checkedSeals = j.Seals
	}
	j.Footing, j.Seals = in.footing, in.checkedSeals
	return j, err
}
